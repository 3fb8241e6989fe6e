// The process that owns ptrace. It leaves the front's session, so that what stops or kills the
// user's job does not reach it, and it detaches as soon as the front is gone.
#pragma once

#include "cli/arguments.h"

#include <signal.h>

struct holder_settings {
    const struct arguments *arguments;
    const struct program *program;
    int channel, ledger;
    int stop; // gets a byte when tracing should end, and is closed if the front dies
    sigset_t command_mask;
    bool output_is_terminal;
};

int holder_run(const struct holder_settings *settings);
