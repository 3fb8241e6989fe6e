// The syscall provider. Its probes fire in the target, at the hooks of trace/plan/call_hooks.h.
// This fires them at ptrace's system-call stops, wherever those hooks are not enough:
//
//   - throughout, with -x mode=breakpoint, in the shell, and if some site cannot be hooked;
//   - while the loader starts a program, and in a thread that runs no probe code;
//   - for a call that was under way at the attach, or that a signal handler interrupts;
//   - for rt_sigreturn and exit.
//
// No call fires twice. An entry hook notes the call in the thread's block, and only then does the
// return hook fire. A stop leaves such a call alone, or else takes it over by clearing the note.
//
// A call that sonde's own stop makes the kernel repeat is still one call, so an interrupted call's
// return waits until it is known whether the target will see it.
#include "disasm/idioms.h"
#include "trace/linux/memory.h"
#include "trace/patch/code.h"
#include "trace/plan/call_hooks.h"
#include "trace/process/hold.h"
#include "trace/sources/call_coverage.h"
#include "trace/sources/sources.h"
#include "trace/stops/interpret.h"
#include "trace/stops/overrides.h"
#include "trace/stops/waits.h"

#include <errno.h>
#include <sys/syscall.h>

enum { NO_CALL = -1 };

// A probed call whose return is to fire at a stop.
struct open_system_call {
    enum call_state { CALL_NONE, CALL_RUNNING, CALL_INTERRUPTED } state;
    long number;
    uint64_t pc, sp;
};

// A signal handler whose end is awaited, and what it has interrupted.
struct signal_handler {
    uint64_t sp; // at its start
    uint64_t interrupted_pc, interrupted_sp;
    long hooked_call; // that the thread was just before or after, between its hooks; or NO_CALL
    bool may_restart; // a call, without passing its entry hook
};

struct thread_calls {
    struct open_system_call open;
    bool is_in_exec;   // which is yet to be seen to return
    long last_call;    // of the thread that has gone, or that this one was before the exec
    bool watches_next; // its next call may pass no entry hook
    bool is_signalled; // its next stop shows whether a handler has interrupted that context:
    struct thread_context interrupted;
    VECTOR(struct signal_handler) handlers;
    bool is_in_sigreturn; // of the last of those
};

struct enabled_calls {
    struct call_table table;
    size_t count;
};

PRIVATE_DATA(tracer, struct enabled_calls, enabled_of)
PRIVATE_DATA(thread, struct thread_calls, calls_of, vector_deinit(&data->handlers))

static struct open_system_call *call_of(const struct thread *thread)
{
    return &calls_of(thread)->open;
}

static bool is_probed(const struct thread *thread, long number)
{
    return call_table_has(&enabled_of(thread->process->tracer)->table, number);
}

// A thread's system calls are watched, or not, from its next stop on.
static bool enable(struct tracer *tracer, const enabling_vector *probes, struct error *error)
{
    struct enabled_calls *enabled = enabled_of(tracer);
    const bool is_switched = !enabled->count != !probes->count,
               has_grown = probes->count > enabled->count;
    (void)error;
    *enabled = (struct enabled_calls){.count = probes->count};
    vector_each(enabling, probes) {
        struct call_probes *call = &enabled->table.calls[enabling->address];
        if (!enabling->refusal)
            *(enabling->kind == POINT_CALL_ENTRY ? &call->entry : &call->exit) = enabling->probe;
    }
    tracer->hooked_calls = tracer->hooks_calls && probes->count ? &enabled->table : NULL;
    if (!tracer->is_armed || !(is_switched || has_grown))
        return true;
    tracer_each_process(process, tracer) {
        for (size_t i = 0; is_switched && i < process->threads.count; i++)
            call_of(process->threads.items[i])->state = CALL_NONE;
        hold_begin(process);
    }
    return true;
}

static void on_armed(struct tracer *tracer)
{
    if (enabled_of(tracer)->count && !tracer->hooked_calls)
        tracer_notify(tracer,
                      "%s, syscall probes stop the target twice at every system call, named or not",
                      tracer->program->is_interactive ? "in the shell" : "with -x mode=breakpoint");
}

static bool is_traced(const struct thread *thread)
{
    const struct process *process = thread->process;
    return enabled_of(process->tracer)->count && process->tracer->has_begun &&
           (!thread->is_guest || process->tracer->settings.follow) && !process->is_leaving;
}

static bool runs_hooks(const struct thread *thread)
{
    return call_coverage_is_whole(thread->process) && !thread->is_guest && thread->block &&
           engine_thread_address(thread->block);
}

static bool watches_calls(const struct thread *thread)
{
    if (!is_traced(thread))
        return false;
    const struct thread_calls *calls = calls_of(thread);
    return !runs_hooks(thread) || calls->open.state != CALL_NONE || calls->watches_next ||
           calls->handlers.count;
}

// Firing

static void fire_call(struct thread *thread, const struct thread_context *context,
                      enum hook_kind kind, int64_t result)
{
    const struct tracer *tracer = thread->process->tracer;
    const struct open_system_call *call = call_of(thread);
    if (!tracer->has_begun || !is_probed(thread, call->number))
        return;
    const struct image *image = images_at(thread->process, call->pc);
    const enum convention convention =
        image ? call_convention_at(image->module, call->pc - 1 - image->bias) : CONVENTION_KERNEL;
    const struct hook hook =
        call_table_hook(&enabled_of(tracer)->table, call->number, kind, convention, call->pc);
    struct thread_context seen = *context;
    context_show_call(&seen, call->sp, kind == HOOK_RETURN, result);
    const bool can_override =
        context == &thread->context && overrides_are_possible(thread, &hook, result);
    overrides_apply(thread, interpret_hook_with(thread, &hook, &seen.cpu, can_override));
}

static void finish_call_in(struct thread *thread, const struct thread_context *context,
                           int64_t result)
{
    fire_call(thread, context, HOOK_RETURN, result);
    call_of(thread)->state = CALL_NONE;
}

static void finish_call(struct thread *thread, int64_t result)
{
    finish_call_in(thread, &thread->context, result);
}

static void note_call_in(struct thread *thread, const struct thread_context *context, long number,
                         enum call_state state)
{
    *call_of(thread) = (struct open_system_call){is_probed(thread, number) ? state : CALL_NONE,
                                                 number, context->cpu.pc, context_sp(context)};
}

static void note_call(struct thread *thread, enum call_state state)
{
    note_call_in(thread, &thread->context, thread->context.system_call, state);
}

// Calls that a hook has opened

static long hooked_call(const struct thread *thread)
{
    return thread->block ? engine_thread_system_call(thread->block) : NO_CALL;
}

static void set_hooked_call(struct thread *thread, long number)
{
    if (thread->block)
        engine_set_system_call(thread->block, number);
}

static bool is_in_hooked_call(const struct thread *thread, const struct thread_context *context)
{
    const long number = hooked_call(thread);
    return number != NO_CALL &&
           (context->system_call == number || context->system_call == SYS_restart_syscall);
}

static void take_over(struct thread *thread, const struct thread_context *context,
                      enum call_state state)
{
    note_call_in(thread, context, hooked_call(thread), state);
    set_hooked_call(thread, NO_CALL);
}

// Signal handlers. One may make calls of its own, so it must not find another open.

static void on_delivery(struct thread *thread, int signal)
{
    struct thread_calls *calls = calls_of(thread);
    (void)signal;
    const bool is_in_call = hooked_call(thread) != NO_CALL || calls->open.state != CALL_NONE;
    const bool needs_stops = calls->watches_next || is_probed(thread, SYS_rt_sigreturn);
    if (!is_traced(thread) || !(is_in_call || (needs_stops && runs_hooks(thread))))
        return;
    calls->is_signalled = true;
    calls->interrupted = thread->context;
    thread_want_pause(thread, true);
}

static void forget_abandoned_handlers(struct thread_calls *calls,
                                      const struct thread_context *context)
{
    while (calls->handlers.count &&
           !context_is_within_handler(context, vector_last(&calls->handlers).sp))
        calls->handlers.count--;
}

static void begin_handler(struct thread *thread)
{
    struct thread_calls *calls = calls_of(thread);
    const struct thread_context *interrupted = &calls->interrupted;
    const int64_t result = context_result(interrupted);
    struct signal_handler handler = {context_sp(&thread->context), interrupted->cpu.pc,
                                     context_sp(interrupted), .may_restart = calls->watches_next};
    if (is_in_hooked_call(thread, interrupted))
        take_over(thread, interrupted,
                  context_result_means_restart(result) ? CALL_INTERRUPTED : CALL_RUNNING);
    if (calls->open.state != CALL_NONE) {
        handler.may_restart = result != -ERESTARTNOHAND && result != -ERESTART_RESTARTBLOCK;
        finish_call_in(thread, interrupted, calls->open.state == CALL_RUNNING ? result : -EINTR);
    }
    handler.hooked_call = hooked_call(thread);
    set_hooked_call(thread, NO_CALL);
    calls->watches_next = false;
    forget_abandoned_handlers(calls, interrupted);
    if (handler.hooked_call != NO_CALL || handler.may_restart ||
        is_probed(thread, SYS_rt_sigreturn))
        vector_push(&calls->handlers, handler);
}

static void end_handler(struct thread *thread)
{
    struct thread_calls *calls = calls_of(thread);
    const struct signal_handler handler = calls->handlers.items[--calls->handlers.count];
    calls->is_in_sigreturn = false;
    calls->watches_next = handler.may_restart;
    if (thread->context.cpu.pc == handler.interrupted_pc &&
        context_sp(&thread->context) == handler.interrupted_sp)
        set_hooked_call(thread, handler.hooked_call);
}

static void follow_handlers(struct thread *thread)
{
    struct thread_calls *calls = calls_of(thread);
    if (calls->is_in_sigreturn) {
        end_handler(thread);
        return;
    }
    forget_abandoned_handlers(calls, &thread->context);
    calls->is_in_sigreturn =
        calls->handlers.count &&
        context_is_leaving_handler(&thread->context, vector_last(&calls->handlers).sp);
}

// Stops

static void on_stop(struct thread *thread, struct event event)
{
    (void)event;
    if (!enabled_of(thread->process->tracer)->count)
        return;
    struct thread_calls *calls = calls_of(thread);
    if (!thread->process->tracer->has_begun) // it has run unwatched since its last stop
        calls->open.state = CALL_NONE;
    if (calls->is_signalled && context_sp(&thread->context) != context_sp(&calls->interrupted))
        begin_handler(thread);
    calls->is_signalled = false;
}

static void on_entry(struct thread *thread)
{
    const struct thread_context *context = &thread->context;
    const bool is_resumed = context->system_call == SYS_restart_syscall;
    const bool is_repeat = call_of(thread)->state == CALL_INTERRUPTED &&
                           call_of(thread)->pc == context->cpu.pc &&
                           call_of(thread)->sp == context_sp(context) &&
                           (context->system_call == call_of(thread)->number || is_resumed);
    calls_of(thread)->watches_next = false;
    if (is_repeat) {
        call_of(thread)->state = CALL_RUNNING;
        return;
    }
    if (call_of(thread)->state == CALL_INTERRUPTED)
        finish_call(thread, -EINTR);
    if (is_resumed || is_in_hooked_call(thread, context))
        return;
    set_hooked_call(thread, NO_CALL);
    note_call(thread, CALL_RUNNING);
    fire_call(thread, context, HOOK_ENTRY, 0);
}

static void on_return(struct thread *thread)
{
    const struct thread_context *context = &thread->context;
    if (waits_may_repeat(context)) {
        call_of(thread)->state = CALL_INTERRUPTED;
        thread_want_pause(thread, true);
    } else if (context_result_means_restart(context_result(context))) {
        call_of(thread)->state = CALL_INTERRUPTED;
    } else {
        finish_call(thread, context_result(context));
    }
}

static void on_system_call(struct thread *thread)
{
    const struct thread_context *context = &thread->context;
    if (!is_traced(thread) || code_contains(thread->process, context->cpu.pc))
        return;
    // Its return hook may have been taken out.
    if (!runs_hooks(thread) && is_in_hooked_call(thread, context))
        take_over(thread, context,
                  context_is_entering_call(context) ? CALL_INTERRUPTED : CALL_RUNNING);
    if (call_of(thread)->state == CALL_RUNNING)
        on_return(thread);
    else if (context_is_entering_call(context))
        on_entry(thread);
    follow_handlers(thread);
}

static void on_pause(struct thread *thread)
{
    const struct thread_context *context = &thread->context;
    if (context->system_call < 0 || !enabled_of(thread->process->tracer)->count ||
        hooked_call(thread) != NO_CALL || code_contains(thread->process, context->cpu.pc))
        return;
    // A call that was waiting when sonde attached has had its entry.
    if (context_result_means_restart(context_result(context)) &&
        call_of(thread)->state == CALL_NONE)
        note_call(thread, CALL_INTERRUPTED);
    else if (!context_result_means_restart(context_result(context)) &&
             call_of(thread)->state != CALL_NONE)
        finish_call(thread, context_result(context));
}

// The call stays open while a continuation finishes it, even if it began before the attach.
static void on_short_transfer(struct thread *thread)
{
    if (hooked_call(thread) == NO_CALL)
        note_call(thread, CALL_RUNNING);
}

// An exec may clear the register that has its number.
static void on_forget(struct thread *thread)
{
    calls_of(thread)->last_call =
        call_of(thread)->state != CALL_NONE ? call_of(thread)->number : hooked_call(thread);
}

static void on_birth(struct thread *thread, const struct thread *parent, enum birth birth)
{
    if (birth != BIRTH_EXEC)
        return;
    calls_of(thread)->is_in_exec = true;
    calls_of(thread)->last_call = calls_of(parent)->last_call;
}

static bool is_about_to_call(struct thread *thread)
{
    uint8_t bytes[SYSTEM_CALL_LENGTH];
    return thread->context.system_call < 0 &&
           target_read(thread->process->memory, thread->context.cpu.pc, bytes, sizeof bytes) ==
               sizeof bytes &&
           idiom_find_system_call(bytes, sizeof bytes) == 0;
}

static void on_patched(struct thread *thread)
{
    const struct thread_context *context = &thread->context;
    struct thread_calls *calls = calls_of(thread);
    if (calls->is_in_exec) {
        note_call_in(thread, context,
                     context->system_call >= 0 ? context->system_call : calls->last_call,
                     CALL_RUNNING);
        finish_call(thread, 0);
        calls->is_in_exec = false;
    }
    if (!thread->process->tracer->hooked_calls)
        return;
    calls->watches_next |= hooked_call(thread) == NO_CALL && is_about_to_call(thread);
    if (!runs_hooks(thread) && is_in_hooked_call(thread, context)) {
        take_over(thread, context, CALL_INTERRUPTED);
        on_pause(thread);
    }
}

// A thread that unmaps its own stack passes no hook from there on.
static void on_thread_exit(struct thread *thread, int status)
{
    (void)status;
    if (thread->stop != EVENT_EXITING || !is_traced(thread))
        return;
    call_coverage_on_exit(thread);
    if (thread->context.system_call != SYS_exit || call_of(thread)->state != CALL_NONE)
        return;
    if (hooked_call(thread) == SYS_munmap) {
        take_over(thread, &thread->context, CALL_RUNNING);
        finish_call(thread, 0);
    }
    note_call(thread, CALL_RUNNING);
    fire_call(thread, &thread->context, HOOK_ENTRY, 0);
}

const struct event_source syscall_source = {
    .kinds = POINT_BIT(POINT_CALL_ENTRY) | POINT_BIT(POINT_CALL_RETURN),
    .needs_target = KERNEL_PROBES_NEED_TARGET,
    .enable = enable,
    .on_armed = on_armed,
    .finish = call_coverage_finish,
    .poll = call_coverage_poll,
    .watches_calls = watches_calls,
    .on_stop = on_stop,
    .on_pause = on_pause,
    .on_system_call = on_system_call,
    .on_short_transfer = on_short_transfer,
    .on_delivery = on_delivery,
    .on_birth = on_birth,
    .on_forget = on_forget,
    .on_process_patched = call_coverage_review,
    .on_patched = on_patched,
    .on_exit = on_thread_exit,
};
