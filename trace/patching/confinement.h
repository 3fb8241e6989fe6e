// Whether a process's seccomp filters allow the system calls of probe code. It can gain a filter at
// any time, and the verdict is then unchecked again.
#pragma once

#include "trace/state.h"

// These two only notice a new filter: in a status that has just been read, and by reading one.
void confinement_note(struct process *process, const struct proc_status *status);
void confinement_review(struct process *process);
// A thread can install a filter for itself alone. The second of these takes the threads in turn.
void confinement_review_thread(struct thread *thread);
void confinement_review_some_threads(struct process *process);
// For a held process: settles the verdict, and forbids jumps unless it is good.
void confinement_check(struct process *process);
