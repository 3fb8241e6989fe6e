#include "trace/control/lifecycle.h"

#include "trace/control/kernel_probes.h"
#include "trace/control/process.h"

#include <errno.h>
#include <sched.h>
#include <string.h>

// The child has a copy of the patches, which the session's loop takes out before it runs.
static struct process *create_child(const struct process *parent, pid_t pid)
{
    struct process *child = process_create(parent->session, pid, pid);
    if (!child)
        return NULL;
    child->phase = parent->phase;
    child->is_holding = true;
    child->is_leaving = !parent->session->settings.follow || parent->is_leaving;
    child->frames_may_refer = parent->frames_may_refer;
    child->injection_pad = parent->injection_pad;
    child->foothold.globals = parent->foothold.globals;
    child->journal_is_inherited = true;
    text_append(&child->journal, parent->journal.bytes, parent->journal.length);
    return child;
}

// A stray's first stop has been consumed, so it is made to stop again.
static void announce(struct thread *thread, enum birth birth)
{
    thread->birth = birth;
    if (map_remove(&thread->process->session->strays, thread->tid)) {
        thread->wants_pause = true;
        thread_resume(thread, 0);
    }
}

static void add_child(const struct process *parent, pid_t pid)
{
    struct process *child = create_child(parent, pid);
    if (child) {
        announce(thread_create(child, pid), BIRTH_FORK);
    } else if (errno != ENOENT && errno != ESRCH) {
        session_notify(parent->session,
                       "cannot take the probes out of new process %d: %s; run `sonde repair -p %d`",
                       pid, strerror(errno), pid);
        map_remove(&parent->session->strays, pid);
        tracee_detach(pid);
    }
}

void lifecycle_on_spawn(struct thread *parent)
{
    struct process *process = parent->process;
    const pid_t tid = tracee_event_message(parent->tid);
    const uint64_t flags = context_clone_flags(&parent->context, process->memory);
    // A child that was killed at birth may have been seen to end already.
    if (tid && tracee_is_ours(tid)) {
        if (flags & CLONE_VM) {
            struct thread *thread = thread_create(process, tid);
            thread->is_guest = parent->is_guest || !(flags & CLONE_THREAD);
            announce(thread, BIRTH_THREAD);
        } else {
            add_child(process, tid);
        }
    }
    if (tid && !(flags & CLONE_THREAD))
        kernel_probes_on_fork(parent, tid);
    parent->is_in_vfork = flags & CLONE_VFORK;
    thread_resume(parent, 0);
}

void lifecycle_on_stray(struct session *session, pid_t tid)
{
    tracee_consume_stop(tid);
    map_put(&session->strays, tid, session);
}

// Takes on the children whose parent was killed before it could report them.
static void adopt_orphans(struct session *session, const struct process *parent)
{
    SCOPED_VECTOR pid_vector orphans = {0};
    map_each(stray, &session->strays) {
        struct proc_status status;
        if (procfs_status((pid_t)stray->key, &status) && status.process == (pid_t)stray->key &&
            !process_find(session, status.parent))
            vector_push(&orphans, status.process);
    }
    vector_each(orphan, &orphans)
        add_child(parent, *orphan);
}

static void trace_new_program(struct session *session, pid_t pid)
{
    struct context context;
    if (!context_load(pid, &context))
        return;
    struct process *process =
        context_is_64_bit(&context) ? process_create(session, pid, pid) : NULL;
    if (!process) {
        session_notify(session, "process %d now runs a %s, and is no longer traced", pid,
                       context_is_64_bit(&context) ? "program that this user may not inspect"
                                                   : "32-bit program");
        tracee_detach(pid);
        return;
    }
    process->phase = PHASE_LOADING;
    process->is_holding = true;
    struct thread *thread = thread_create(process, pid);
    thread->birth = BIRTH_EXEC;
    thread_resume(thread, 0);
}

// The thread that called exec has taken the leader's id, and the patches went with the old memory.
void lifecycle_on_exec(struct session *session, pid_t pid)
{
    tracee_consume_stop(pid); // until then, the kernel refuses requests under a changed id
    struct thread *caller = map_get(&session->threads, tracee_event_message(pid));
    struct thread *leader = map_get(&session->threads, pid);
    const bool is_wanted = caller && (!caller->is_guest || session->settings.follow);
    if (leader)
        thread_forget(leader);
    if (caller)
        thread_forget(caller);
    if (is_wanted)
        trace_new_program(session, pid);
    else
        tracee_detach(pid);
}

// An exiting thread is let go at once. A traced leader's death would not be reported until every
// other thread's had been.
void lifecycle_on_end(struct session *session, struct event event)
{
    struct thread *thread = map_get(&session->threads, event.tid);
    map_remove(&session->strays, event.tid);
    if (event.kind == EVENT_EXITING)
        event.status = tracee_event_message(event.tid);
    if (thread && (event.kind == EVENT_GONE || context_load(event.tid, &thread->context)))
        kernel_probes_on_exit(thread, event.status);
    if (event.kind == EVENT_EXITING)
        tracee_detach(event.tid);
    for (size_t i = 0; event.kind == EVENT_GONE && i < session->launched.count; i++)
        if (session->launched.items[i] == event.tid)
            vector_remove(&session->launched, i);
    if (!thread)
        return;
    thread_forget(thread);
    if (thread->process->is_gone)
        adopt_orphans(session, thread->process);
}
