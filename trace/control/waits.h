// Keeps sonde's stops from showing in system calls. A few calls fail with EINTR after any stop, or
// after a signal that an untraced process would have ignored. sonde has the kernel repeat them,
// which it still does not do if a handler runs. A repeat starts its timeout afresh, so sonde
// watches the call and ends it at the first deadline. The same is done for a call that the kernel
// would resume in a way that a seccomp filter may forbid.
#pragma once

#include "trace/state.h"

// Before interrupting a thread that is running or asleep.
void waits_before_interrupt(struct thread *thread);
// At a pause, and before a signal is delivered.
void waits_on_interruption(struct thread *thread);
// At the end of a call: whether the pause that follows may have it repeated.
bool waits_may_repeat(const struct context *context);
// The timeout of the call that the thread is in, or NEVER.
uint64_t waits_timeout(const struct thread *thread);
void waits_on_system_call(struct thread *thread);
// Interrupts the threads whose time is up. Returns the next deadline, or NEVER.
uint64_t waits_expire(struct session *session);
void waits_before_detach(struct thread *thread);
