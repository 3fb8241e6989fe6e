// The process that the user sees. It forks the holder, prints what that sends, tells it when to
// stop, and restores the targets if it dies.
#pragma once

#include "cli/script.h"

// Returns the exit status, in both processes. With no program, the holder compiles the script.
int front_run(const struct script *script, struct program *program);
