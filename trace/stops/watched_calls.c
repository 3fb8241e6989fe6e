#include "trace/stops/watched_calls.h"

#include "trace/images/images.h"
#include "trace/linux/access.h"
#include "trace/patch/code.h"
#include "trace/patch/growth.h"
#include "trace/patch/journal.h"
#include "trace/patch/replan.h"
#include "trace/process/confinement.h"
#include "trace/process/hold.h"
#include "trace/stops/detach.h"
#include "trace/stops/forced.h"

#include <limits.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>

enum { MOST_STOPS = 256 };

enum call_verdict {
    UNRELATED, // to any internal hook
    PROCEED,
    POSTPONE,
    DISMISS, // a guest
};

struct call_watch {
    unsigned stops_left; // of its next system calls
    bool has_seen_call, outlasts_call, is_for_start;
    long postponed; // the call that a harmless one is standing in for, or 0
    uint64_t postponed_argument;
    const struct filter *new_filters; // if the call succeeds
    bool is_for_all_threads;
};

PRIVATE_DATA(thread, struct call_watch, watch_of)

// The kernel's step past a watchpoint cannot be combined with stops at system calls. A thread that
// has hit one is in the program's own code, so the C library has started.
bool watched_calls_are_on(const struct thread *thread)
{
    const struct call_watch *watch = watch_of(thread);
    return watch->stops_left && !(WATCHPOINT_TRAPS_EARLY && watch->is_for_start &&
                                  context_is_stepping(&thread->context));
}

// Signal handlers may make calls of their own before the one that is wanted, and any number of exit
// handlers may run before a leak check.
void watched_calls_on_hook(struct thread *thread, const struct internal_hook *internal_hook)
{
    watch_of(thread)->outlasts_call |= !internal_hook->count;
    watch_of(thread)->is_for_start = false;
    watch_of(thread)->stops_left = watch_of(thread)->outlasts_call ? UINT_MAX : MOST_STOPS;
}

void watched_calls_on_guest(struct thread *guest)
{
    if (images_of(guest->process)->uses_ptrace)
        watched_calls_on_hook(guest, &(const struct internal_hook){0});
}

// The C library turns a shadow stack on among its first calls once the libraries are loaded.
void watched_calls_on_start(struct process *process)
{
    enum { FIRST_STOPS = 24 };
    process_each_thread(thread, process)
        if (process_needs_patches(process) && !watch_of(thread)->stops_left) {
            watch_of(thread)->stops_left = FIRST_STOPS;
            watch_of(thread)->is_for_start = true;
        }
}

// A call is postponed by having the thread make the stand-in, and then going back.
static void postpone(struct thread *thread)
{
    struct thread_context *context = &thread->context;
    if (!confinement_allows(thread, STAND_IN_CALL))
        return;
    watch_of(thread)->postponed = context->system_call;
    watch_of(thread)->postponed_argument = context_argument(context, STAND_IN_SIZE);
    context->system_call = STAND_IN_CALL;
    context_set_argument(context, STAND_IN_SIZE, 0);
    thread_store(thread);
    hold_begin(thread->process);
}

static void rewind_postponed(struct thread *thread)
{
    struct thread_context *context = &thread->context;
    struct system_call call = context_call(context);
    call.arguments[STAND_IN_SIZE] = watch_of(thread)->postponed_argument;
    context_prepare_call(context, context->cpu.pc - SYSTEM_CALL_LENGTH, watch_of(thread)->postponed,
                         call.arguments);
    thread_store(thread);
    watch_of(thread)->postponed = 0;
}

static enum call_verdict leave_first(struct thread *thread, const char *reason)
{
    if (thread->is_guest)
        return DISMISS;
    hold_to_leave(thread->process, reason);
    return POSTPONE;
}

static enum call_verdict before_filter(struct thread *thread, bool is_strict, uint64_t flags)
{
    // A program with no steps allows nothing.
    static const struct filter strict = {.kind = FILTER_PROGRAM, .count = FILTERS_STRICT};
    struct process *process = thread->process;
    struct error reason;
    watch_of(thread)->is_for_all_threads = flags & SECCOMP_FILTER_FLAG_TSYNC;
    watch_of(thread)->new_filters =
        is_strict ? &strict
                  : filters_add(confinement_filters(thread), process->memory,
                                context_argument(&thread->context, 2), &process->tracer->arena);
    if (!code_of(process)->native || replan_of(process)->why_no_jumps)
        return PROCEED;
    if (confinement_would_allow_jumps(thread, watch_of(thread)->new_filters, &reason))
        return growth_minds_filters(thread, watch_of(thread)->new_filters) ? POSTPONE : PROCEED;
    if (thread->is_guest || (tracer_options(process->tracer)->mode != MODE_AUTO &&
                             !tracer_only_hooks_calls(process->tracer))) {
        struct error advice;
        error_set(&advice, "it is confining itself, and %s; -x mode=auto goes on with breakpoints",
                  reason.text);
        return leave_first(thread, advice.text);
    }
    replan_forbid_jumps(process, reason.text);
    return POSTPONE;
}

// libseccomp learns what the kernel has from calls that must fail.
static enum call_verdict before_seccomp(struct thread *thread)
{
    const uint32_t operation = context_argument(&thread->context, 0);
    const uint32_t flags = context_argument(&thread->context, 1);
    const bool is_strict = operation == SECCOMP_SET_MODE_STRICT && !flags;
    return is_strict || operation == SECCOMP_SET_MODE_FILTER
               ? before_filter(thread, is_strict, flags)
               : PROCEED;
}

static enum call_verdict before_prctl(struct thread *thread)
{
    enum { SET_SHADOW_STACK_STATUS = 75 }; // Linux 6.13; older headers lack it
    const uint32_t option = context_argument(&thread->context, 0);
    const uint64_t value = context_argument(&thread->context, 1);
    if (option == PR_SET_SECCOMP && (value == SECCOMP_MODE_STRICT || value == SECCOMP_MODE_FILTER))
        return before_filter(thread, value == SECCOMP_MODE_STRICT, 0);
    if (option == SET_SHADOW_STACK_STATUS && value & 1)
        return leave_first(thread, ACCESS_SHADOW_STACK);
    if (option == PR_SET_DUMPABLE && !value && journal_of(thread->process)->entries.length &&
        !access_is_privileged())
        return leave_first(thread, "it will no longer be dumpable, and then only root could take "
                                   "the probes out; run sonde as root");
    return PROCEED;
}

static void after_filter(struct thread *thread)
{
    const struct filter *filters = watch_of(thread)->new_filters;
    struct proc_status status;
    watch_of(thread)->new_filters = NULL;
    if (filters && procfs_status(thread->tid, &status) &&
        filters_count(&status) == filters->count && context_result(&thread->context) >= 0)
        confinement_adopt(thread, filters, watch_of(thread)->is_for_all_threads);
}

static enum call_verdict before_mlockall(struct thread *thread)
{
    if (thread->is_guest || !(context_argument(&thread->context, 0) & MCL_CURRENT) ||
        !growth_prevents_locking(thread))
        return PROCEED;
    return leave_first(thread, "it is locking its memory, and with sonde's that would pass its "
                               "limit; raise that (prlimit --memlock), or attach afterwards");
}

// A thread can have only one tracer.
static enum call_verdict before_ptrace(struct thread *thread)
{
    static const char reason[] = "the target means to trace it, and it can have only one tracer";
    const uint64_t request = context_argument(&thread->context, 0);
    const pid_t tid = (pid_t)context_argument(&thread->context, 1);
    const struct thread *subject = map_get(&thread->process->tracer->threads, tid);
    if (request == PTRACE_TRACEME)
        return leave_first(thread, reason);
    if ((request != PTRACE_ATTACH && request != PTRACE_SEIZE) || !subject || subject->is_guest)
        return PROCEED;
    hold_to_leave(subject->process, reason);
    return POSTPONE;
}

// LeakSanitizer stops the threads from a process that shares their memory, and hides that process
// from tracers.
static enum call_verdict before_clone(struct thread *thread)
{
    if (!(context_argument(&thread->context, 0) & CLONE_UNTRACED))
        return UNRELATED;
    return leave_first(thread, "its leak check is starting, and cannot run under a tracer");
}

#ifdef SYS_arch_prctl
static void after_arch_prctl(struct thread *thread)
{
    enum { ARCH_SHSTK_ENABLE = 0x5001, ARCH_SHSTK_SHSTK = 1 }; // Linux 6.6; older headers lack them
    const struct thread_context *context = &thread->context;
    if (context_argument(context, 0) == ARCH_SHSTK_ENABLE &&
        context_argument(context, 1) == ARCH_SHSTK_SHSTK && context_result(context) == 0)
        hold_to_leave(thread->process, ACCESS_SHADOW_STACK);
}
#endif

static enum call_verdict before_sigaction(struct thread *thread)
{
    forced_on_sigaction(thread);
    return PROCEED;
}

static const struct watched_call {
    long number;
    enum call_verdict (*before)(struct thread *thread);
    void (*after)(struct thread *thread);
} rows[] = {
    {SYS_seccomp, before_seccomp, after_filter},
    {SYS_prctl, before_prctl, after_filter},
    {SYS_mlockall, before_mlockall, NULL},
    {SYS_ptrace, before_ptrace, NULL},
    {SYS_clone, before_clone, NULL},
#ifdef SYS_arch_prctl
    {SYS_arch_prctl, NULL, after_arch_prctl},
#endif
    {SYS_rt_sigaction, before_sigaction, forced_on_sigaction},
};

static const struct watched_call *find_row(long number)
{
    static const struct watched_call nothing;
    for (const struct watched_call *row = rows; row < rows + COUNT_OF(rows); row++)
        if (row->number == number)
            return row;
    return &nothing;
}

// The watch ends only as a call returns, so that none is left half seen.
static void on_return(struct thread *thread, const struct watched_call *row)
{
    struct call_watch *watch = watch_of(thread);
    if (row->after)
        row->after(thread);
    const bool is_done = watch->has_seen_call && !watch->outlasts_call;
    watch->stops_left = is_done || watch->stops_left <= 2 ? 0 : watch->stops_left - 2;
    watch->has_seen_call = false;
}

bool watched_calls_on_stop(struct thread *thread)
{
    const struct thread_context *context = &thread->context;
    const struct watched_call *row = find_row(context->system_call);
    if (!watch_of(thread)->stops_left || code_contains(thread->process, context->cpu.pc))
        return false;
    if (watch_of(thread)->postponed) {
        rewind_postponed(thread);
        return false;
    }
    if (!context_is_entering_call(context)) {
        on_return(thread, row);
        return false;
    }
    // However many handlers come first, the wanted call must not be missed.
    if (context->system_call == SYS_rt_sigreturn && !watch_of(thread)->is_for_start)
        watch_of(thread)->stops_left = max_u64(watch_of(thread)->stops_left, MOST_STOPS);
    const enum call_verdict outcome = row->before ? row->before(thread) : UNRELATED;
    watch_of(thread)->has_seen_call = outcome == PROCEED;
    if (outcome == POSTPONE)
        postpone(thread);
    return outcome == DISMISS && detach_guest(thread);
}
