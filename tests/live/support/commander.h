// Driving `sonde shell` through a pipe.
#pragma once

#include "tests/live/support/sonde.h"

// Attaches with -w, and waits until the shell is ready.
struct program *commander_attach(struct program *target, enum mode mode);
// Sends commands, and waits for text on stdout.
void commander_expect(struct program *shell, const char *commands, const char *text);
// Ends the input, and expects that status.
void commander_leave(struct program *shell, int status);
