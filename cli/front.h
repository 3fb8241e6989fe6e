// The process that the user sees. It forks the holder, prints what that sends, tells it when to
// stop, and restores the targets if it dies.
#pragma once

#include "cli/arguments.h"

// Returns the exit status, in both processes.
int front_run(const struct arguments *arguments, const struct program *program);
