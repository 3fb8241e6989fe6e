#include "trace/control/lookouts.h"

#include "trace/control/forced.h"
#include "trace/control/hold.h"
#include "trace/patching/code.h"
#include "trace/patching/images.h"
#include "trace/patching/plan.h"

#include <sys/prctl.h>
#include <sys/syscall.h>

enum { WATCHES_HANDLERS = 1, WATCHES_FILTERS = 2 };

static const struct row {
    const char *names[2]; // the first that is there
    unsigned purpose;
    struct lookout lookout;
} rows[] = {
    {{"__libc_sigaction", "sigaction"}, WATCHES_HANDLERS, {3, {SIGTRAP, SIGSEGV, SIGBUS}}},
    {{"prctl"}, WATCHES_FILTERS, {1, {PR_SET_SECCOMP}}},
    {{"syscall"}, WATCHES_FILTERS, {2, {SYS_seccomp, SYS_prctl}}},
};

static bool plans_breakpoints(const struct process *process)
{
    vector_each(image, &process->images)
        if (plan_has_breakpoints(&(*image)->next_plan))
            return true;
    return process->has_breakpoints;
}

// Programs confine themselves as they start, and only probe code minds.
static unsigned purposes_of(const struct process *process)
{
    const struct session *session = process->session;
    if (!session->program || !session->needs_processes || process->phase != PHASE_RUNNING)
        return 0;
    const bool jumps = plan_may_jump(process);
    return (plans_breakpoints(process) || (jumps && session->reads_targets) ? WATCHES_HANDLERS
                                                                            : 0) |
           (jumps && process->is_young ? WATCHES_FILTERS : 0);
}

static bool has_c_library(const struct image *image)
{
    return image_is_libc(image) || (image->is_executable && image->is_loader);
}

void lookouts_review(struct process *process)
{
    const unsigned purposes = purposes_of(process);
    if (purposes == process->lookout_purposes)
        return;
    process->lookout_purposes = purposes;
    vector_each(image, &process->images)
        (*image)->is_stale |= has_c_library(*image);
}

static const struct function *find_function(const struct image *image, const struct row *row)
{
    for (size_t i = 0; i < COUNT_OF(row->names) && row->names[i]; i++) {
        const struct function *function = image_function_named(image, row->names[i]);
        if (function && !function->refusal)
            return function;
    }
    return NULL;
}

void lookouts_choose(const struct process *process, const struct image *image,
                     lookout_place_vector *places)
{
    for (const struct row *row = rows; has_c_library(image) && row < rows + COUNT_OF(rows); row++) {
        const struct function *function =
            row->purpose & process->lookout_purposes ? find_function(image, row) : NULL;
        if (function)
            vector_push(places, {function, &row->lookout});
    }
}

void lookouts_on_hit(struct thread *thread)
{
    // Signal handlers may make calls of their own before the one that is wanted.
    enum { MOST_STOPS = 256 };
    thread->stops_to_watch = thread->is_guest ? 0 : MOST_STOPS;
}

static bool installs_filter(const struct context *context)
{
    return context->system_call == SYS_seccomp ||
           (context->system_call == SYS_prctl && context_argument(context, 0) == PR_SET_SECCOMP);
}

void lookouts_on_system_call(struct thread *thread)
{
    const struct context *context = &thread->context;
    struct process *process = thread->process;
    if (!thread->stops_to_watch || code_contains(process, context->cpu.pc))
        return;
    if (!installs_filter(context) && context->system_call != SYS_rt_sigaction &&
        context->system_call != SYS_prctl) {
        thread->stops_to_watch--;
        return;
    }
    // The filter may be for every thread, so none runs until it has been checked.
    if (installs_filter(context)) {
        process->filters = FILTERS_UNCHECKED;
        hold_begin(process);
    }
    if (context->system_call == SYS_rt_sigaction)
        forced_on_sigaction(thread);
    if (!context_is_entering_call(context))
        thread->stops_to_watch = 0;
}
