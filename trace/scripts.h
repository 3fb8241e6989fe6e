// The Python and Lua interpreters of a session's processes.
#pragma once

#include "lang/runtime/scripts/runtimes.h"
#include "trace/session.h"

struct process;

// Whether its stacks have script frames. Those are on the heap, so a copy of a thread's stack is
// not enough: the thread has to be stopped, or asleep, while it is walked. Give the walk the
// thread's fs_base if that is known, and otherwise 0.
bool session_has_scripts(struct session *session, pid_t pid);

// Those of its present modules. The user is told, once, of any whose frames cannot be read.
const struct script_runtimes *scripts_of(struct process *process);
