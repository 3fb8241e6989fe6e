// What the shell's `dump` shares with `sonde dump`.
#pragma once

#include "trace/dump.h"

// Appends two lines, the second without its newline.
void dump_describe(const struct dump_outcome *outcome, pid_t pid, const char *path,
                   struct text *out);
