// Keeps sonde's stops from showing in system calls. A few calls fail with EINTR after any stop, or
// after a signal that an untraced process would have ignored. sonde has the kernel repeat them,
// which it still does not do if a handler runs. A repeat starts its timeout afresh, so sonde
// watches the call and ends it at the first deadline. The same is done for a call that the kernel
// would resume in a way that a seccomp filter may forbid.
#pragma once

#include "trace/linux/activity.h"
#include "trace/process/process.h"

// Notes since when a thread has been asleep, which cannot be found out once it has been woken.
void waits_look_at(struct thread *thread);
// Before interrupting a thread that is runnable: it may have left its sleep, and be starting
// another.
void waits_before_sample(struct thread *thread);
// At a pause, and before a signal is delivered.
void waits_on_interruption(struct thread *thread);
// At the end of a call: whether the pause that follows may have it repeated.
bool waits_may_repeat(const struct thread_context *context);
void waits_on_system_call(struct thread *thread);

// For a call that has been cut short: whether its time is up. If not, the thread is interrupted
// when it is, unless the call is forgotten first.
bool waits_has_timed_out(struct thread *thread);
// When the interrupted call of a stopped thread times out, if the kernel resumes it; or 0.
uint64_t waits_kernel_deadline(struct thread *thread);
void waits_forget(struct thread *thread);

// A system call that sonde made the kernel repeat, and when its first timeout runs out.
struct thread_wait {
    uint64_t deadline; // 0 if there is none; otherwise the thread's calls must be watched
    uint64_t pc;
    struct sleep sleep; // as sonde last saw it
    struct system_call asleep_in;
    uint64_t entered_at; // its latest call, if sonde has stopped it at each since; or 0
};

const struct thread_wait *waits_of(const struct thread *thread);

void waits_on_unwatched(struct thread *thread);
void waits_on_spawn(const struct thread *thread);
// As sleep_began, with the clock readings that the threads share.
uint64_t waits_sleep_began(const struct thread *thread, struct sleep sleep);
// A thread whose deadline was being ignored runs again.
void waits_reconsider(struct tracer *tracer);

// Interrupts the threads whose time is up, and looks at a few others, since a signal may wake them
// without notice. Returns when to call it next, or NEVER.
uint64_t waits_run(struct tracer *tracer);
// Nobody will be there to end the call, so it is given only the time that it has left.
void waits_before_detach(struct thread *thread);
// For a thread that is about to get those signals, or with none named, any that are pending. If it
// has a handler for one, its interrupted call must end.
void waits_before_signals(struct thread *thread, uint64_t signals);
