// ptrace and wait, as typed events. Requests fail quietly on a thread that has been killed, since
// the event that says so is then on its way.
//
// A stop is only looked at, not consumed, unless the thread is to stay in it. The kernel delivers
// an unconsumed signal if the tracer dies, and discards a consumed one.
#pragma once

#include "base/vector.h"

#include "trace/linux/procfs.h"
#include <linux/filter.h>
#include <signal.h>
#include <sys/types.h>

enum event_kind {
    EVENT_PAUSE,       // interrupted, newly created, or stopped by `signal` with its whole process
    EVENT_SIGNAL,      // about to receive `signal`
    EVENT_SYSTEM_CALL, // entering or leaving one
    EVENT_SPAWN,       // has made a thread or process, whose id is the message
    EVENT_VFORK_DONE,
    EVENT_EXEC,    // the message is the id that the thread had before
    EVENT_EXITING, // the message is the status
    EVENT_GONE,    // already consumed
};

struct event {
    enum event_kind kind;
    pid_t tid;
    int signal;
    int status;        // EVENT_GONE: as wait(2) gives it
    uint64_t cpu_time; // EVENT_GONE: all that the thread used
};

// Does not wait. A `tid` of 0 means any thread.
bool tracee_next_event(pid_t tid, struct event *event);
bool tracee_is_ours(pid_t tid);
void tracee_consume_stop(pid_t tid);
pid_t tracee_event_message(pid_t tid);

bool tracee_seize(pid_t tid);
// For one of several threads. Fails with EINTR when a tracee has a new event, which may be what the
// kernel is waiting for. All earlier events must have been handled.
bool tracee_seize_sibling(pid_t tid);
void tracee_interrupt(pid_t tid);
void tracee_continue(pid_t tid, int signal, bool stop_at_system_calls);
// To continue a thread cancels a step that the kernel has begun for itself. This renews it instead,
// and the kernel takes the trap, so the thread runs on whether or not sonde is still there.
void tracee_finish_step(pid_t tid, int signal);
// Leaves a thread in its process's group stop, but hears when that ends.
void tracee_listen(pid_t tid);
void tracee_detach(pid_t tid);

uint64_t tracee_mask(pid_t tid);
void tracee_set_mask(pid_t tid, uint64_t mask);
bool tracee_signal_info(pid_t tid, siginfo_t *info);
void tracee_set_signal_info(pid_t tid, const siginfo_t *info);
// Whether a signal that was sent to this thread alone is waiting, and is not blocked. For
// SIGTRAP, that is whether it has run a breakpoint instruction that it has yet to report.
bool tracee_has_pending(pid_t tid, int signal);

// Whether it is stopped, and not by an exec that has given it other memory.
bool tracee_is_stopped_in_place(pid_t tid);
// A word at a time, whatever the pages' protection.
bool tracee_write(pid_t tid, uint64_t address, const void *bytes, size_t size);

// The address of the thread's pointer to its present restartable sequence, or 0.
uint64_t tracee_rseq_slot(pid_t tid);

typedef VECTOR(struct sock_filter) filter_program;

// Both need CAP_SYS_ADMIN. Reading past the last filter fails with ENOENT.
bool tracee_read_filter(pid_t tid, size_t index, filter_program *program);
bool tracee_suspend_seccomp(pid_t tid, bool suspend);
