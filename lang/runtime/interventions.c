#include "lang/runtime/interventions.h"

#include "lang/runtime/calls.h"
#include "lang/runtime/hooks.h"
#include "lang/runtime/host.h"

enum { HIGHEST_ERRNO = 4095 };

_Static_assert(RESULT_PLACES <= 128, "`given` has a bit for each");

static bool interventions_are_returning(const struct context *context)
{
    return context->site->kind != HOOK_ENTRY || context->block->head.skips_call;
}

static void interventions_place_result(struct context *context)
{
    struct override *override = &context->override;
    for (unsigned place = 0; place < RESULT_PLACES; place++)
        if (override->given >> place & 1)
            machine_set_result(context, place, override->words[place]);
    override->given = 0;
}

// Clauses see a failure as -1 and errno, and the thread is to get it as the kernel would give it.
static void interventions_place_kernel_result(struct context *context)
{
    const int64_t result = (int64_t)context->block->system_call.result;
    const bool has_failed = result < 0 && result >= -HIGHEST_ERRNO;
    context->values[VALUE_RESULT] = has_failed ? -1 : result;
    context->values[VALUE_CALL_ERRNO] = has_failed ? -result : 0;
    context->override.given = 0;
}

uint64_t call_result_word(struct context *context, uint64_t place, uint64_t word)
{
    if (place >= RESULT_PLACES)
        return context_fault(context, FAULT_ILLOP, 0);
    context->override.words[place] = word;
    context->override.given |= (unsigned __int128)1 << place;
    return 0;
}

static bool interventions_set_errno(struct context *context, int32_t number)
{
    const int64_t offset = context->env->facts->errno_offset;
    const uint64_t address = offset ? host_thread_pointer(context) + offset : 0;
    return (address && host_write_mapped(context, address, &number, sizeof number)) ||
           context_fault(context, FAULT_BADADDR, address);
}

// A clause that reads `outcome` also runs for calls that have been unwound, or are still open.
static bool interventions_can_override(struct context *context)
{
    const struct site *site = context->site;
    const bool is_at_edge = site && (context_clause(context)->needs & NEEDS_OUTCOME
                                         ? interventions_are_returning(context) &&
                                               context->outcome == CALL_OUTCOME_RETURNED
                                         : site->kind == HOOK_ENTRY || site->kind == HOOK_RETURN);
    return (is_at_edge && host_can_override(context)) || context_fault(context, FAULT_TOOLATE, 0);
}

uint64_t call_override(struct context *context, uint64_t sets_errno, uint64_t number)
{
    struct override *override = &context->override;
    if (sets_errno && number > HIGHEST_ERRNO)
        context_fault(context, FAULT_ILLOP, 0);
    if (context->state.faulted || !interventions_can_override(context))
        return override->given = 0;
    const bool is_kernel = convention_is_kernel(context->site->convention);
    if (sets_errno && !is_kernel && !interventions_set_errno(context, (int32_t)number))
        return override->given = 0;
    if (is_kernel)
        context->block->system_call.result =
            sets_errno && number ? -number : override->words[UREG_RESULT];
    if (!override->is_made)
        context_lose(context, LOSS_OVERRIDDEN);
    override->is_made = true;
    if (interventions_are_returning(context))
        (is_kernel ? interventions_place_kernel_result : interventions_place_result)(context);
    return 0;
}

__attribute__((noinline)) void interventions_skip_call(struct context *context)
{
    if (convention_is_kernel(context->site->convention))
        context->override.words[UREG_RESULT] = context->block->system_call.result;
    interventions_place_result(context);
    context->block->head.skips_call = true;
}

uint64_t call_chill(struct context *context, uint64_t nanoseconds)
{
    const uint64_t sum = context->block->chill + nanoseconds;
    if ((int64_t)(nanoseconds | sum) < 0)
        return context_fault(context, FAULT_ILLOP, 0);
    if (!context->block->chill && nanoseconds)
        context_lose(context, LOSS_CHILLED);
    context->block->chill = sum;
    return 0;
}
