#include "trace/stops/detach.h"

#include "trace/patch/blocks.h"
#include "trace/patch/code.h"
#include "trace/patch/resumers.h"
#include "trace/patch/slots.h"
#include "trace/process/continuation.h"
#include "trace/process/events.h"
#include "trace/process/hold.h"
#include "trace/stops/transfers.h"
#include "trace/stops/waits.h"

#include <unistd.h>

#define LINGER (200 * MILLISECOND)

PRIVATE_DATA(tracer, uint64_t, lingered_at)     // when a detach last waited for a transfer in vain
PRIVATE_DATA(process, pid_t, continuation_user) // a thread that was let go while it needed the code
PRIVATE_DATA(thread, bool, has_paused)          // since its vfork

// Only while there was no tracer can a signal handler have interrupted a continuation.
static void find_interrupted_continuation(struct process *process)
{
    SCOPED_MAPS struct maps maps = {0};
    if (!continuation_of(process)->is_inherited || !maps_read(process_proc_id(process), &maps))
        return;
    process_each_held(thread, process) {
        SCOPED_VECTOR interrupted_vector frames = {0};
        resumers_signal_frames(thread, &maps, &frames);
        vector_each(frame, &frames)
            if (continuation_contains(process, frame->pc))
                *continuation_user(process) = thread->tid;
    }
}

static void detach_held_threads(struct process *process, bool may_linger)
{
    process_each_held(thread, process) {
        block_finder_clear(thread); // it may have stopped only after the undo
        if (transfers_linger(thread, may_linger)) {
            thread_resume(thread, 0);
            continue;
        }
        waits_before_detach(thread);
        if (continuation_contains(process, thread->context.cpu.pc))
            *continuation_user(process) = thread->tid;
        tracee_detach(thread->tid);
        thread_forget(thread);
    }
}

static void detach_until(struct process *process, uint64_t deadline, bool may_linger)
{
    do
        detach_held_threads(process, may_linger);
    while (!process->is_gone && clock_now() < deadline &&
           (hold_poll_moving(process) || events_handle_one(process->tracer, deadline)));
}

static bool stop_lingering(struct process *process)
{
    bool has_lingerer = false;
    process_each_thread(thread, process) {
        if (thread->state == THREAD_RUNNING && transfer_of(thread)->lingers) {
            transfers_linger(thread, false);
            tracee_interrupt(thread->tid);
            has_lingerer = true;
        }
    }
    return has_lingerer;
}

// A continuation can finish by itself, but then its code has to stay. So it is given a moment,
// unless that has just been in vain for another process.
static void detach_all(struct process *process)
{
    struct tracer *tracer = process->tracer;
    // A vfork parent stops only once its child, which is detached first, has moved on.
    const uint64_t patience = hold_of(process)->may_leave_stuck ? 0 : SECOND;
    if (!hold_of(process)->may_leave_stuck && clock_now() - *lingered_at(tracer) > SECOND)
        detach_until(process, clock_now() + LINGER, true);
    if (stop_lingering(process))
        *lingered_at(tracer) = clock_now();
    detach_until(process, clock_now() + patience, false);
}

void detach_process(struct process *process)
{
    process_leave(process);
    if (process->is_attached && !process->is_gone) {
        hold_begin(process);
        find_interrupted_continuation(process);
        detach_all(process);
        if (process->is_gone || hold_of(process)->may_leave_stuck)
            continuation_remove(process, *continuation_user(process));
    }
    process_forget(process);
}

// The guest is then no longer traced, so a hold has to wait until its parent can stop.
bool detach_guest(struct thread *guest)
{
    struct process *process = guest->process;
    struct thread *parent = map_get(&process->tracer->threads, guest->vfork_parent);
    if (slots_of(process)->has_breakpoints || !parent)
        return false;
    if (code_of(process)->native)
        blocks_mute(guest);
    thread_note_vfork(parent, false);
    if (hold_of(process)->is_on)
        tracee_interrupt(parent->tid);
    tracee_detach(guest->tid);
    thread_forget(guest);
    return true;
}

// Only root can trace an exec without taking away the privilege of a set-user-ID program.
bool detach_new_guest(struct thread *guest)
{
    const struct process *process = guest->process;
    const bool is_new = !*has_paused(guest);
    *has_paused(guest) = true;
    return is_new && geteuid() != 0 && !process->tracer->settings.follow &&
           !hold_of(process)->is_on && detach_guest(guest);
}
