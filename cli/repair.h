// sonde repair, and what the front does when the holder has died.
#pragma once

#include "cli/arguments.h"

// Returns the exit status.
int repair_run(const struct arguments *arguments);
void repair_from_ledger(int ledger);
