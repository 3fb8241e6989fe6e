// Makes a process's patches those of its plans, in one hold.
#pragma once

#include "trace/state.h"

// Leaves the process held. After a failure it must be undone.
bool apply_plans(struct process *process, struct error *error);
