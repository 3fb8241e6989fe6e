#include "trace/stops/lifecycle.h"

#include "base/clock.h"
#include "lang/engine/heap_census.h"
#include "trace/linux/access.h"
#include "trace/match/enable.h"
#include "trace/patch/inheritance.h"
#include "trace/patch/mapper.h"
#include "trace/patch/overwrites.h"
#include "trace/patch/slots.h"
#include "trace/patch/undo.h"
#include "trace/process/confinement.h"
#include "trace/process/continuation.h"
#include "trace/process/hold.h"
#include "trace/process/inject.h"
#include "trace/process/launch.h"
#include "trace/process/source.h"
#include "trace/stops/interpret.h"
#include "trace/stops/privilege.h"
#include "trace/stops/watched_calls.h"

#include <sched.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

// By id: the new tracees that have stopped before their parents have reported them.
PRIVATE_DATA(tracer, struct map, strays, map_deinit(data))

// The child has a copy of the patches, which the session's loop settles before it runs.
static struct process *create_child(const struct process *parent, pid_t pid)
{
    struct process *child = process_add(parent->tracer, pid, target_memory_open(pid));
    if (child->memory < 0) { // it can only be muted
        mapper_claim(child, CLAIM_ARENA, mapper_of(parent)->claims[CLAIM_ARENA]);
        slots_inherit(child, parent);
    }
    process_enter_phase(child, parent->phase);
    hold_from_birth(child);
    if (child->memory < 0 || !parent->tracer->settings.follow || parent->is_leaving)
        process_leave(child);
    if (!child->is_leaving && descriptors_are_scarce()) {
        tracer_notify(parent->tracer, "not following process %d: " DESCRIPTORS_ADVICE, pid);
        process_leave(child);
    }
    undo_expect_frames(child, parent);
    injection_set_pad(child, injection_of(parent)->pad);
    continuation_inherit(child, parent);
    mapper_claim(child, CLAIM_GLOBALS, mapper_of(parent)->claims[CLAIM_GLOBALS]);
    journal_adopt(child, &journal_of(parent)->entries, true);
    return child;
}

// If the thread stopped before its parent reported it, that stop has been consumed, so it is made
// to stop again.
static void announce(struct thread *thread, const struct thread *parent, enum birth birth)
{
    SOURCES_CALL(thread->process->tracer, on_birth, thread, parent, birth);
    if (map_remove(strays(thread->process->tracer), thread->tid)) {
        thread_want_pause(thread, true);
        thread_resume(thread, 0);
    }
}

// A child that its parent does not report may have been made at any time.
static void add_child(const struct thread *parent, pid_t pid, bool is_reported)
{
    struct thread *thread = thread_create(create_child(parent->process, pid), pid);
    if (is_reported && !enable_is_pending(parent->process))
        inheritance_bequeath(parent, thread->process);
    confinement_inherit(thread, parent);
    announce(thread, parent, BIRTH_FORK);
}

// clone3 has its flags in memory, which a process can keep sonde from reading.
static uint64_t clone_flags(const struct thread *parent, pid_t child)
{
    const uint64_t flags = context_clone_flags(&parent->context, parent->tid);
    struct proc_status status;
    if (!flags && procfs_status(child, &status) && status.process != child)
        return CLONE_VM | CLONE_THREAD;
    return flags;
}

// sonde's list still has the threads that have just ended, so the kernel's count decides.
static void leave_if_crowded(struct process *process)
{
    struct proc_status status;
    if (process->threads.count <= MOST_THREADS || process->is_leaving ||
        !procfs_status(process->pid, &status) || status.threads <= MOST_THREADS)
        return;
    tracer_notify(process->tracer, "no longer tracing process %d: it has more than %d threads",
                  process->pid, MOST_THREADS);
    process_leave(process);
    tracer_note_failure(process->tracer);
}

static void add_thread(const struct thread *parent, pid_t tid, uint64_t flags)
{
    struct thread *thread = thread_create(parent->process, tid);
    thread->is_guest = parent->is_guest || !(flags & CLONE_THREAD);
    thread->vfork_parent = flags & CLONE_VFORK ? parent->tid : 0;
    confinement_inherit(thread, parent);
    if (thread->is_guest)
        watched_calls_on_guest(thread);
    announce(thread, parent, BIRTH_THREAD);
    leave_if_crowded(parent->process);
}

// A child's registers show the call that made it, once it has come to its first stop.
static bool shares_memory(pid_t child)
{
    const uint64_t deadline = clock_now() + SECOND;
    const struct timespec moment = clock_timespec(50 * MICROSECOND);
    struct thread_context context = {0};
    while (!context_load(child, &context)) {
        struct proc_status status;
        if (!procfs_status(child, &status) || status.has_no_memory || clock_now() > deadline)
            return false;
        nanosleep(&moment, NULL);
    }
    return context_clone_flags(&context, child) & CLONE_VM;
}

// A child is traced from its birth, but a parent that is killed in the fork never reports it. The
// child may not have come to its first stop yet, so the strays are not all.
static void adopt_orphans(const struct thread *thread)
{
    const struct process *parent = thread->process;
    struct tracer *tracer = parent->tracer;
    SCOPED_VECTOR pid_vector pids = {0};
    procfs_processes(&pids);
    vector_each(pid, &pids) {
        struct proc_status status;
        if (!tracee_is_ours(*pid) || map_get(&tracer->threads, *pid) ||
            process_find(tracer, *pid) || !procfs_status(*pid, &status) ||
            status.tracer != syscall(SYS_gettid))
            continue;
        if (status.parent != parent->pid && process_find(tracer, status.parent))
            continue;
        if (shares_memory(*pid))
            add_thread(thread, *pid, CLONE_VM);
        else
            add_child(thread, *pid, false);
    }
}

// Many threads can fork faster than sonde can unpatch the children, which would pile up until the
// target ran out of process ids. The session's loop releases the parent once it has caught up.
static void slow_down_forks(struct process *parent)
{
    enum { MOST_WAITING = 16 };
    size_t waiting = 0;
    tracer_each_process(process, parent->tracer)
        waiting += journal_of(process)->is_inherited && !process->is_gone;
    if (waiting >= MOST_WAITING && parent->tracer->has_begun && !parent->is_leaving)
        hold_begin(parent);
}

void lifecycle_on_spawn(struct thread *parent)
{
    const pid_t tid = tracee_event_message(parent->tid);
    const uint64_t flags = clone_flags(parent, tid);
    // A child that was killed at birth may have been seen to end already.
    const bool is_new =
        tid && tracee_is_ours(tid) && !map_get(&parent->process->tracer->threads, tid);
    if (is_new && flags & CLONE_VM)
        add_thread(parent, tid, flags);
    else if (is_new)
        add_child(parent, tid, true);
    else // it may have been killed since; once resumed, its children pass to another process
        adopt_orphans(parent);
    if (!(flags & CLONE_VM))
        slow_down_forks(parent->process);
    if (tid && !(flags & CLONE_THREAD))
        SOURCES_CALL(parent->process->tracer, on_fork, parent, tid);
    thread_note_vfork(parent, flags & CLONE_VFORK);
    thread_resume(parent, 0);
}

void lifecycle_on_stray(struct tracer *tracer, pid_t tid)
{
    tracee_consume_stop(tid);
    map_put(strays(tracer), tid, tracer);
}

static void trace_new_program(struct tracer *tracer, pid_t pid, const struct thread *caller,
                              bool lacks_privilege)
{
    struct thread_context context = {0};
    if (!context_load(pid, &context))
        return;
    struct process *process = context_is_64_bit(&context) ? process_create(tracer, pid, pid) : NULL;
    if (!process) {
        tracer_notify(tracer, "process %d now runs a %s, and is no longer traced", pid,
                      context_is_64_bit(&context)
                          ? "program that this user may not inspect (it has gained no privilege)"
                          : "32-bit program");
        tracee_detach(pid);
        return;
    }
    process_enter_phase(process, PHASE_LOADING);
    hold_from_birth(process);
    struct thread *thread = thread_create(process, pid);
    confinement_inherit(thread, caller);
    SOURCES_CALL(tracer, on_birth, thread, caller, BIRTH_EXEC);
    process->lacks_privilege = lacks_privilege;
    if (caller->is_guest && !tracer->settings.follow)
        process_leave(process);
    if (lacks_privilege && caller->process->phase != PHASE_FORKED) // else the launch fails
        hold_to_leave(process, PRIVILEGE_REASON);
    thread_resume(thread, 0);
}

// A thread that is killed in an exec may have taken the leader's id, and then ends under that.
static void forget_renamed_threads(struct tracer *tracer, pid_t pid)
{
    const struct process *process = process_find(tracer, pid);
    for (size_t i = 0; process && i < process->threads.count; i++) {
        struct thread *thread = process->threads.items[i];
        if (thread->state != THREAD_GONE && !tracee_is_ours(thread->tid))
            thread_forget(thread);
    }
}

// The thread that called exec has taken the leader's id, and the patches went with the old memory.
void lifecycle_on_exec(struct tracer *tracer, pid_t pid)
{
    tracee_consume_stop(pid); // until then, the kernel refuses requests under a changed id
    struct thread *caller = map_get(&tracer->threads, tracee_event_message(pid));
    struct thread *leader = map_get(&tracer->threads, pid);
    const bool lacks_privilege = privilege_was_withheld(pid);
    const bool is_wanted =
        caller && (!caller->is_guest || tracer->settings.follow || lacks_privilege);
    if (caller && !caller->is_guest && caller->process->engine)
        engine_discard_heap(caller->process->engine);
    if (leader && leader != caller) { // its last stop was lost
        adopt_orphans(leader);
        SOURCES_CALL(tracer, on_displaced, leader);
    }
    if (leader)
        thread_forget(leader);
    if (caller)
        thread_forget(caller);
    forget_renamed_threads(tracer, pid);
    if (is_wanted)
        trace_new_program(tracer, pid, caller, lacks_privilege);
    else
        tracee_detach(pid);
}

static void tell_of_crash(const struct process *process, int status)
{
    const int signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
    if (signal == SIGSEGV || signal == SIGBUS || signal == SIGILL || signal == SIGFPE ||
        signal == SIGABRT || signal == SIGSYS || signal == SIGTRAP)
        tracer_notify(process->tracer, "process %d was ended by signal %d (%s)", process->pid,
                      signal, strsignal(signal));
}

// An exiting thread is let go at once. A traced leader's death would not be reported until every
// other thread's had been. A source may keep the last one, to see how long the exit takes.
void lifecycle_on_end(struct tracer *tracer, struct event event)
{
    struct thread *thread = map_get(&tracer->threads, event.tid);
    map_remove(strays(tracer), event.tid);
    if (event.kind == EVENT_EXITING)
        event.status = tracee_event_message(event.tid);
    const bool has_context =
        thread && event.kind == EVENT_EXITING && thread_note_stop(thread, event);
    if (has_context || (thread && event.kind == EVENT_GONE))
        SOURCES_CALL(tracer, on_exit, thread, event.status);
    if (thread && (!has_context || context_is_spawning(&thread->context)))
        adopt_orphans(thread);
    if (thread && event.kind == EVENT_EXITING)
        interpret_thread_end(thread);
    if (thread && event.kind == EVENT_EXITING && thread->process->engine &&
        event.tid == thread->process->pid)
        engine_measure_exit(thread->process->engine, event.tid, procfs_anonymous_bytes);
    if (has_context && !thread->is_guest &&
        (thread->tid == thread->process->pid || thread->process->threads.count == 1))
        overwrites_review_last(thread->process);
    // Once the leader is let go, a thread whose exec succeeds is renamed too.
    forget_renamed_threads(tracer, event.tid);
    if (has_context && SOURCES_ANY(tracer, awaits_end, thread, event))
        tracee_continue(event.tid, 0, false);
    else if (event.kind == EVENT_EXITING)
        tracee_detach(event.tid);
    if (event.kind == EVENT_GONE) {
        launch_note_end(tracer, event.tid, event);
        SOURCES_CALL(tracer, on_gone, tracer, event);
    }
    if (!thread)
        return;
    injection_on_death(thread, event.status);
    thread_forget(thread);
    if (!thread->process->is_gone)
        return;
    if (event.kind == EVENT_EXITING && !thread->is_guest)
        launch_note_end(tracer, thread->process->pid, event);
    if (!thread->is_guest && !journal_of(thread->process)->is_inherited)
        tell_of_crash(thread->process, event.status);
}
