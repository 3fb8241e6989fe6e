// The system calls that sonde acts on when an internal hook has it watch a thread. Some cannot go
// ahead in a traced or patched process, and are put off until sonde has got out of their way.
#pragma once

#include "trace/plan/patch.h"
#include "trace/process/inject.h"
#include "trace/process/process.h"

#include <sys/syscall.h>

// At each system-call stop. Returns whether it has let the thread go.
bool watched_calls_on_stop(struct thread *thread);
bool watched_calls_are_on(const struct thread *thread);

// For a thread that has reached an internal hook, and will be resumed before it goes on.
void watched_calls_on_hook(struct thread *thread, const struct internal_hook *internal_hook);
// A guest is muted, and passes the hooks unseen, so all its calls may have to be watched.
void watched_calls_on_guest(struct thread *guest);
// For a process whose program is about to start.
void watched_calls_on_start(struct process *process);
