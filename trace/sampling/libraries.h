// Sampling alone puts no hook on the loader, so libraries are found by reading the process's
// mappings again when a sample suggests that they have changed.
#pragma once

#include "trace/state.h"

// Returns whether any has come or gone. It does nothing if it has looked too lately.
bool libraries_look(struct process *process);
// For when the kernel has reported a new mapping of code.
void libraries_note_change(struct process *process);
// Before a sample: looks if there has been such a change, or has been no look for a while.
void libraries_refresh(struct process *process);
