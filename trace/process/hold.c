#include "trace/process/hold.h"

#include "base/clock.h"
#include "trace/linux/access.h"
#include "trace/linux/activity.h"
#include "trace/process/confinement.h"
#include "trace/process/events.h"

#include <errno.h>

READABLE_DATA(process, struct hold, hold_of, own_hold)

void hold_from_birth(struct process *process)
{
    own_hold(process)->is_on = true;
}

void hold_mark_awaited(struct process *process)
{
    own_hold(process)->is_awaited = true;
}

void hold_allow_stuck(struct process *process)
{
    own_hold(process)->may_leave_stuck = true;
}

// A thread in uninterruptible sleep may be waiting for one that is held, so the others are kept
// stopped only so long, and then run for a while before the next try.
#define PATIENCE (200 * MILLISECOND)
#define RESPITE (300 * MILLISECOND)
enum { ATTEMPTS = 20 };

void hold_begin(struct process *process)
{
    own_hold(process)->requests++;
    if (own_hold(process)->is_on || !process->is_attached)
        return;
    own_hold(process)->is_on = true;
    confinement_review(process);
    process_each_thread(thread, process)
        process->tracer->handlers->before_hold(thread);
    own_hold(process)->began_at = clock_now();
    process_each_thread(thread, process)
        if (thread->state == THREAD_RUNNING && thread->pending == PENDING_NONE)
            thread_interrupt(thread);
}

static bool is_moving(const struct thread *thread)
{
    return thread->state == THREAD_RUNNING && !thread->is_in_vfork;
}

bool hold_is_still(const struct process *process)
{
    process_each_thread(thread, process)
        if (is_moving(thread) && thread->pending == PENDING_NONE)
            return false;
    return true;
}

static size_t count_moving(const struct process *process, const struct thread **one)
{
    size_t count = 0;
    *one = NULL;
    process_each_thread(thread, process) {
        if (is_moving(thread)) {
            *one = thread;
            count++;
        }
    }
    return count;
}

// Each thread is asked by its id, since asking for any event takes time in proportion to the number
// of tracees.
bool hold_poll_moving(struct process *process)
{
    bool has_handled = false;
    for (size_t i = 0; i < process->threads.count; i++)
        if (is_moving(process->threads.items[i]))
            has_handled |= events_handle_thread(process->tracer, process->threads.items[i]->tid);
    return has_handled;
}

// Returns a thread that is still moving when no other has stopped for a while, or NULL.
static const struct thread *wait_until_held(struct process *process)
{
    const struct thread *straggler;
    uint64_t deadline = 0;
    size_t fewest = SIZE_MAX;
    for (size_t moving; (moving = count_moving(process, &straggler));) {
        if (moving < fewest)
            deadline = clock_now() + PATIENCE;
        fewest = min_u64(fewest, moving);
        if (hold_is_still(process))
            process->tracer->handlers->serve_requests(process);
        if ((!hold_poll_moving(process) && !events_handle_one(process->tracer, deadline)) ||
            clock_now() > deadline + PATIENCE)
            break;
    }
    count_moving(process, &straggler);
    return straggler;
}

static bool only_stuck_threads_are_left(const struct process *process)
{
    process_each_thread(thread, process)
        if (is_moving(thread) && activity_state(thread->tid) != 'D')
            return false;
    return true;
}

// An exec by a thread that is not yet seized removes the leader, with no event but its last stop.
// That one is lost if it comes just as the stop before it is being handled. The other threads are
// kept, since one that has been renamed is still to report its exec.
static void forget_vanished_leader(const struct process *process)
{
    struct thread *leader = map_get(&process->tracer->threads, process->pid);
    if (leader && leader->process == process && !tracee_is_ours(leader->tid))
        thread_forget(leader);
}

bool hold_process(struct process *process, struct error *error)
{
    for (int attempt = 1;; attempt++) {
        hold_begin(process);
        const struct thread *straggler = wait_until_held(process);
        if (straggler)
            forget_vanished_leader(process);
        if (process->is_gone)
            return error_set(error, "process %d has exited", process->pid);
        if (!straggler ||
            (own_hold(process)->may_leave_stuck && only_stuck_threads_are_left(process)))
            return true;
        if (own_hold(process)->is_awaited)
            tracer_notify(process->tracer,
                          "thread %d is slow to stop, so new probes may miss their first hits",
                          straggler->tid);
        hold_release(process);
        if (attempt == ATTEMPTS)
            return error_set(error,
                             "thread %d of process %d does not stop; it is probably waiting for a "
                             "disk or a network file system, so try again later",
                             straggler->tid, process->pid);
        events_handle_for(process->tracer, RESPITE);
    }
}

void hold_release_others(struct process *process, pid_t kept)
{
    own_hold(process)->is_on = own_hold(process)->is_awaited = false;
    process_each_held(thread, process)
        if (!thread->halt && thread->tid != kept)
            thread_release(thread);
}

void hold_release(struct process *process)
{
    hold_release_others(process, 0);
    process->tracer->handlers->serve_requests(process);
}

// A zombie, or a thread that has just exited, refuses to be seized just as a forbidden one does.
static bool has_ended(pid_t tid)
{
    struct proc_status status;
    return !procfs_status(tid, &status) || status.state == 'Z' || status.state == 'X' ||
           status.has_no_memory;
}

// Returns 0 if the thread needs no seizing, and otherwise 1 or minus an errno.
static int seize(struct process *process, pid_t tid)
{
    for (int refusals = 0;;) {
        // One that came already traced is announced by its parent.
        if (process->is_gone || tracee_is_ours(tid))
            return 0;
        if (tracee_seize_sibling(tid))
            return 1;
        const int cause = errno;
        if (cause == ESRCH || (cause != EINTR && has_ended(tid)))
            return 0;
        if (cause != EINTR && ++refusals == ACCESS_REFUSALS_TO_BELIEVE)
            return -cause;
        while (events_handle_next(process->tracer))
            continue;
    }
}

// If the thread was in an exec, it now has the id of the leader, which may have vanished unseen.
static void add_seized(struct process *process, pid_t listed)
{
    const pid_t tid = tracee_is_ours(listed) ? listed : process->pid;
    struct thread *thread = thread_create(process, tid);
    if (own_hold(process)->is_on)
        thread_interrupt(thread);
}

static bool seize_new_threads(struct process *process, size_t *seized, struct error *error)
{
    SCOPED_VECTOR pid_vector tids = {0};
    while (events_handle_next(process->tracer))
        continue;
    procfs_threads(process->pid, &tids);
    *seized = 0;
    vector_each(tid, &tids) {
        const int outcome = seize(process, *tid);
        if (outcome < 0)
            return access_explain(process->pid, -outcome, error);
        if (outcome == 0)
            continue;
        add_seized(process, *tid);
        ++*seized;
    }
    forget_vanished_leader(process);
    if (!process->is_attached)
        process_forget(process);
    return !process->is_gone || error_set(error, "process %d has exited", process->pid);
}

// A thread that was being created as its parent was seized comes untraced, so the list is read
// until it has nothing new while everything in it is stopped.
bool hold_attach(struct process *process, struct error *error)
{
    for (;;) {
        size_t seized;
        if (!seize_new_threads(process, &seized, error))
            return false;
        if (!seized && own_hold(process)->is_on)
            return true;
        if (!hold_process(process, error))
            return false;
    }
}

void hold_to_leave(struct process *process, const char *reason)
{
    if (!process->is_leaving)
        tracer_notify(process->tracer, "no longer tracing process %d: %s", process->pid, reason);
    process_leave(process);
    hold_begin(process);
}
