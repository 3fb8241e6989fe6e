#include "trace/stops/dispatch.h"

#include "trace/images/unwinding.h"
#include "trace/patch/blocks.h"
#include "trace/patch/code.h"
#include "trace/patch/growth.h"
#include "trace/patch/resumers.h"
#include "trace/patch/slots.h"
#include "trace/process/confinement.h"
#include "trace/process/events.h"
#include "trace/process/hold.h"
#include "trace/process/inject.h"
#include "trace/process/source.h"
#include "trace/stops/breakpoint.h"
#include "trace/stops/detach.h"
#include "trace/stops/detour.h"
#include "trace/stops/faults.h"
#include "trace/stops/halts.h"
#include "trace/stops/lifecycle.h"
#include "trace/stops/overrides.h"
#include "trace/stops/pauses.h"
#include "trace/stops/requests.h"
#include "trace/stops/transfers.h"
#include "trace/stops/waits.h"
#include "trace/stops/watched_calls.h"

// To park is to leave a stub through its twin, which ends in a system call that seccomp must allow.
// A thread that waits for an answer from sonde is making such calls already.
static bool may_park(struct thread *thread)
{
    confinement_review_thread(thread);
    return confinement_of(thread->process)->verdict == FILTERS_ALLOW ||
           (thread->block && engine_thread_request(thread->block).kind != REQUEST_NONE);
}

static void pause_again_shortly(struct thread *thread)
{
    const struct timespec moment = clock_timespec(20 * MICROSECOND);
    pauses_on_resume(thread, 0);
    thread_continue(thread, 0, false);
    nanosleep(&moment, NULL);
    thread_interrupt(thread);
}

// Holds the thread if nothing of sonde's is left for it to finish.
static void settle(struct thread *thread)
{
    const bool in_code = code_contains(thread->process, thread->context.cpu.pc);
    if (((in_code || slots_of(thread->process)->has_breakpoints) &&
         tracee_has_pending(thread->tid, SIGTRAP)) ||
        (!thread->is_group_stopped &&
         SOURCES_ANY(thread->process->tracer, awaits_signal, thread))) {
        // The trap comes next, and must be met while sonde still knows whose it is.
        pauses_on_resume(thread, 0);
        tracee_continue(thread->tid, 0, false);
    } else if ((!in_code || may_park(thread)) && detour_begin(thread)) {
        thread_resume(thread, 0);
    } else if (in_code) {
        pause_again_shortly(thread); // since it cannot park
    } else {
        thread_hold(thread);
    }
}

// The kernel is left to finish a step of its own, which anything that sonde did would cancel.
// A thread that asks to be halted would wait for ever, so that comes before even a detour, which
// must otherwise end before anything else is done. The thread gets its block next, since what
// follows may fire probes. A fault's handler is noted, and an internal hook answered, while the
// registers are as the kernel left them. Then waits settles the result of an interrupted call,
// which sources must see only afterwards, and their clauses may ask for the halt that comes last.
static void on_pause(struct thread *thread)
{
    if (context_is_stepping(&thread->context) && thread->pending == PENDING_NONE) {
        thread_want_pause(thread, false);
        if (halts_on_pause(thread))
            return;
        if (hold_of(thread->process)->is_on || thread->is_group_stopped || halts_is_asking(thread))
            pause_again_shortly(thread);
        else
            thread_resume(thread, 0);
        return;
    }
    if (halts_on_request(thread))
        return;
    if (thread->pending != PENDING_NONE) {
        thread_resume(thread, 0);
        return;
    }
    thread_want_pause(thread, false);
    if (!tracee_has_pending(thread->tid, SIGTRAP))
        thread_note_mask(thread, tracee_mask(thread->tid));
    if (growth_holds_for_block(thread))
        return;
    blocks_give(thread);
    faults_on_pause(thread);
    requests_on_pause(thread);
    waits_on_interruption(thread);
    SOURCES_CALL(thread->process->tracer, on_pause, thread);
    if (thread->vfork_parent && detach_new_guest(thread))
        return;
    if (halts_on_pause(thread))
        return;
    if (hold_of(thread->process)->is_on && !transfer_of(thread)->lingers)
        settle(thread);
    else
        thread_release(thread);
}

// A breakpoint's trap looks like a fault, and a fault in sonde's code like any signal that arrives
// there. So the narrowest test comes first, and only what is left is the target's to receive.
static void on_signal(struct thread *thread)
{
    siginfo_t info;
    if (!tracee_signal_info(thread->tid, &info))
        return;
    struct tracer *tracer = thread->process->tracer;
    if (SOURCES_ANY(tracer, takes_signal, thread, &info)) {
        events_expect(tracer);
        waits_on_interruption(thread);
        if (!halts_after_instruction(thread))
            thread_resume(thread, 0);
    } else if (breakpoint_on_signal(thread, &info)) {
        events_expect(tracer);
    } else if (!faults_on_signal(thread, &info)) {
        detour_on_signal(thread, &info);
    }
}

// The calls of a detour are sonde's own, and nobody else hears of them. Only sources hear of one
// that a clause has skipped. They see a call as the target made it, before watched_calls may put
// another in its place or let the thread go. faults may move a thread that has left a handler, so a
// halt, which keeps the registers, comes after it.
static void on_system_call(struct thread *thread)
{
    if (thread->pending == PENDING_LEAVE_STUB) {
        detour_on_system_call(thread);
        thread_resume(thread, 0);
        return;
    }
    const bool was_skipping = overrides_are_skipping(thread);
    if (was_skipping)
        overrides_end_skip(thread);
    SOURCES_CALL(thread->process->tracer, on_system_call, thread);
    if (!was_skipping && !overrides_are_skipping(thread)) {
        requests_on_system_call(thread);
        if (watched_calls_on_stop(thread))
            return;
        waits_on_system_call(thread);
        faults_on_system_call(thread);
        if (context_is_entering_call(&thread->context) && halts_on_pause(thread))
            return;
    }
    thread_resume(thread, 0);
}

// A thread that is running an injected call has sonde's registers, and nobody else may see it.
// Otherwise the stop is timed first, so that all the rest counts as part of it, and a slot that the
// thread has left is freed. Sources see where it really is. Then transfers takes it out of a
// continuation, so that the handlers below find the target's own call.
static void on_stop(struct thread *thread, struct event event)
{
    if (thread->pending == PENDING_SYSTEM_CALL || thread->pending == PENDING_PAUSE) {
        injection_on_stop(thread, event);
        return;
    }
    pauses_on_stop(thread, event);
    slots_release_if_left(thread);
    SOURCES_CALL(thread->process->tracer, on_stop, thread, event);
    if (transfers_on_stop(thread, event))
        return;
    switch (event.kind) {
    case EVENT_PAUSE:
        on_pause(thread);
        break;
    case EVENT_SIGNAL:
        on_signal(thread);
        break;
    case EVENT_SYSTEM_CALL:
        on_system_call(thread);
        break;
    case EVENT_SPAWN:
        waits_on_spawn(thread);
        lifecycle_on_spawn(thread);
        break;
    default:
        thread_note_vfork(thread, false);
        thread_want_pause(thread, true);
        thread_resume(thread, 0);
    }
}

static void dispatch(struct tracer *tracer, struct event event)
{
    struct thread *thread = map_get(&tracer->threads, event.tid);
    if (event.kind == EVENT_GONE || event.kind == EVENT_EXITING)
        lifecycle_on_end(tracer, event);
    else if (event.kind == EVENT_EXEC)
        lifecycle_on_exec(tracer, event.tid);
    else if (!thread)
        lifecycle_on_stray(tracer, event.tid);
    else if (thread_note_stop(thread, event))
        on_stop(thread, event);
}

static bool must_pause(const struct thread *thread)
{
    return halts_is_asking(thread) ||
           (thread->pending == PENDING_NONE && hold_of(thread->process)->is_on &&
            !transfer_of(thread)->lingers);
}

static void on_resume(struct thread *thread, int signal)
{
    if (signal)
        resumers_note_signal(thread);
    pauses_on_resume(thread, signal);
}

// Each handler of on_system_call says whether it has a call to see through.
static bool watches_calls(struct thread *thread)
{
    const bool for_safety = thread->pending == PENDING_LEAVE_STUB || waits_of(thread)->deadline ||
                            transfer_of(thread)->state || faults_watch_calls(thread) ||
                            watched_calls_are_on(thread) || overrides_are_skipping(thread) ||
                            requests_come_as_calls(thread->process) || pauses_watch_calls(thread);
    if (for_safety || SOURCES_ANY(thread->process->tracer, watches_calls, thread))
        return true;
    waits_on_unwatched(thread);
    return false;
}

static void on_thread_end(struct thread *thread)
{
    halts_on_thread_end(thread);
    slots_release(thread);
    blocks_forget(thread);
}

const struct tracer_handlers dispatch_handlers = {
    .dispatch = dispatch,
    .serve_requests = requests_serve,
    .before_hold = waits_look_at,
    .must_pause = must_pause,
    .on_resume = on_resume,
    .watches_calls = watches_calls,
    .on_thread_end = on_thread_end,
    .on_scan = unwinding_update,
    .place_halted = halts_place,
};
