// A system call's result takes the place of its first argument, and ptrace does not show the
// kernel's copy. But to repeat a call that a stop has ended, or to finish it, sonde must have that
// argument. These are the ways to it, for a thread that is just past its SVC. Each fails unless it
// is certain.
#pragma once

#include "trace/process/context.h"

// From what /proc showed just before the stop.
bool first_argument_as_seen(const struct blockage *seen, const struct thread_context *context,
                            uint64_t *argument);
// From the kernel's copy. At a pause, newer kernels overwrite that when it is asked for.
bool first_argument_in_kernel(pid_t tid, const struct thread_context *context, uint64_t *argument);
// From where the code copied it from, or because only one descriptor would do.
bool first_argument_inferred(pid_t tid, const struct thread_context *context, uint64_t *argument);
