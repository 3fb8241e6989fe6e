#include "lang/runtime/firing.h"

#include "lang/runtime/calls.h"
#include "lang/runtime/catalog.h"
#include "lang/runtime/host.h"
#include "lang/runtime/queue.h"
#include "lang/runtime/spaces.h"
#include "lang/runtime/strings.h"

#include <string.h>

const uint8_t *firing_given_places(void)
{
    static const uint8_t places[ARGUMENT_COUNT] = {
        VALUE_GIVEN,     VALUE_GIVEN + 1, VALUE_GIVEN + 2, VALUE_GIVEN + 3, VALUE_GIVEN + 4,
        VALUE_GIVEN + 5, VALUE_ZERO,      VALUE_ZERO,      VALUE_ZERO,      VALUE_ZERO,
    };
    return places;
}

static void firing_release_time(struct context *context)
{
    atomic_store_explicit(&context->block->records.pending_time, 0, memory_order_release);
}

// Runs ERROR's clauses in the middle of the faulting probe's. A fault in them fires nothing more.
static void firing_run_error(struct context *context)
{
    const uint32_t probe = context->probe, next_token = context->next_token;
    if (probe == PROBE_ERROR)
        return;
    const uint8_t *places = context->argument_places;
    uint64_t *arguments = &context->values[VALUE_GIVEN], given[REGISTER_ARGUMENTS];
    memcpy(given, arguments, sizeof given);
    arguments[0] = 0;
    arguments[1] = probe;
    arguments[2] = context_clause(context)->origin;
    arguments[3] = context->fault.operation;
    arguments[4] = context->fault.fault;
    arguments[5] = context->fault.value;
    context->argument_places = firing_given_places();
    firing_run(context, PROBE_ERROR, NEEDS_ENTRY);

    memcpy(arguments, given, sizeof given);
    context->argument_places = places;
    context->probe = probe;
    context->next_token = next_token;
}

static void firing_exit(struct context *context)
{
    struct globals_head *globals = context->env->globals;
    atomic_store_explicit(&globals->exited, CANARY, memory_order_release);
    // Released after `exited`, or sonde could take the closed gate for damage, and open it.
    atomic_store_explicit(&globals->signals.gate, GATE_CLOSED, memory_order_release);
    host_ring_doorbell(context);
}

// A thread that sees this only stops, and reads nothing that came before it.
ALWAYS_INLINE bool firing_has_exited(const struct context *context)
{
    return atomic_load_explicit(&context->env->globals->exited, memory_order_relaxed) == CANARY;
}

static __attribute__((noinline)) void firing_finish_clause(struct context *context)
{
    const struct clause_state state = context->state;
    if (state.faulted)
        queue_publish_fault(context);
    else if (state.record_size)
        queue_publish_record(context);
    firing_release_time(context);
    if (state.faulted)
        firing_run_error(context);
    else if (state.exiting)
        firing_exit(context);
}

static bool firing_has_clause(const struct context *context, uint32_t probe)
{
    const struct catalog_entry entry = catalog_find(context, probe);
    for (uint32_t i = 0; i < entry.clause_count; i++)
        if (catalog_with(context->env, probe)[entry.clauses + i] == context->clause)
            return true;
    return false;
}

ALWAYS_INLINE void firing_run_clauses(struct context *context, uint32_t probe, unsigned missing,
                                      unsigned wanted, uint32_t earlier)
{
    const struct catalog_entry entry = catalog_find(context, probe);
    context->probe = probe;
    context->next_token = 0;
    for (uint32_t i = 0; i < entry.clause_count; i++) {
        if (RARELY(firing_has_exited(context)) && probe != PROBE_END && probe != PROBE_ERROR)
            return;
        const struct clause_code *clause = catalog_select(context, entry, i);
        if (!clause)
            return;
        _Atomic uint8_t *marks = block_marks(context->block, &context->env->settings);
        atomic_store_explicit(&marks[clause->mark], true, memory_order_relaxed);
        if (clause->needs & missing || wanted & ~clause->needs ||
            (earlier && clause->needs & NEEDS_ENTRY && !firing_has_clause(context, earlier)))
            continue;
        context->state = (struct clause_state){0};
        host_run(context, clause->body);
        const struct clause_state *state = &context->state;
        if (state->timestamp | state->record_size | state->faulted | state->exiting)
            firing_finish_clause(context);
    }
}

void firing_run(struct context *context, uint32_t probe, unsigned missing)
{
    firing_run_clauses(context, probe, missing, 0, 0);
}

void firing_run_only(struct context *context, uint32_t probe, unsigned wanted)
{
    firing_run_clauses(context, probe, 0, wanted, 0);
}

__attribute__((noinline)) void firing_run_successor(struct context *context, uint32_t probe,
                                                    uint32_t earlier, unsigned missing,
                                                    unsigned wanted)
{
    firing_run_clauses(context, probe, missing, wanted, earlier);
}

__attribute__((noinline)) void firing_send_signals(struct context *context)
{
    for (size_t i = 0; i < min_u64(context->signal_count, COUNT_OF(context->signals)); i++)
        host_raise(context, context->signals[i]);
    context->signal_count = 0;
}

// The present clause's part of the frame, if it has `size` bytes at `offset`.
static struct capture *firing_capture_at(struct context *context, uint64_t offset, uint64_t size)
{
    const struct clause_code *clause = context_clause(context);
    if (!context->frame || offset > clause->capture_size || size > clause->capture_size - offset) {
        context_fault(context, FAULT_ILLOP, 0);
        return NULL;
    }
    return (struct capture *)(context->frame->captures + clause->capture_offset);
}

void firing_capture(struct context *context, uint32_t probe)
{
    const struct catalog_entry entry = catalog_find(context, probe);
    context->probe = probe;
    context->next_token = 0;
    for (uint32_t i = 0; i < entry.clause_count; i++) {
        const struct clause_code *clause = catalog_select(context, entry, i);
        if (!clause)
            break;
        if (!clause->capture)
            continue;
        context->state = (struct clause_state){0};
        struct capture *capture = firing_capture_at(context, 0, 0);
        capture->saved = 0;
        host_run(context, clause->capture);
        capture->fault = context->state.faulted ? context->fault.fault + 1 : 0;
        capture->value = context->fault.value;
    }
    firing_release_time(context);
}

HOT uint64_t call_capture_save(struct context *context, uint64_t offset, uint64_t from,
                               uint64_t size)
{
    struct capture *capture = firing_capture_at(context, offset, size);
    if (capture && space_read(context, from, capture->bytes + offset, size))
        capture->saved = offset + size;
    return 0;
}

HOT uint64_t call_capture_load(struct context *context, uint64_t offset, uint64_t to, uint64_t size)
{
    const struct capture *capture = firing_capture_at(context, offset, size);
    if (!capture)
        return 0;
    const uint32_t fault = capture->fault;
    if (fault && offset >= capture->saved)
        return context_fault(context, (enum fault)(fault - 1), capture->value);
    uint8_t *place = space_writable(context, to, size);
    if (place && size == sizeof(loose_word))
        *(loose_word *)place = *(const loose_word *)(capture->bytes + offset);
    else if (place)
        memcpy(place, capture->bytes + offset, size);
    return to;
}

// In whole words. An empty string's second byte may be the mark of NULL.
static uint64_t firing_stored_size(const uint8_t *string, uint64_t size)
{
    return min_u64(align_up(strnlen((const char *)string, size) + 1, sizeof(uint64_t)), size);
}

uint64_t call_capture_save_string(struct context *context, uint64_t offset, uint64_t from,
                                  uint64_t size)
{
    const struct span string = space_rest(context, from);
    return call_capture_save(context, offset, from,
                             string.size < size ? size : firing_stored_size(string.bytes, size));
}

uint64_t call_capture_load_string(struct context *context, uint64_t offset, uint64_t to,
                                  uint64_t size)
{
    const struct capture *capture = firing_capture_at(context, offset, size);
    return capture ? call_capture_load(context, offset, to,
                                       firing_stored_size(capture->bytes + offset, size))
                   : 0;
}
