// From the command line's scripts to a program: reading, decoding, preprocessing and compiling.
#pragma once

#include "cli/arguments.h"

// A description's `source` is an index into arguments->scripts.
struct program *script_compile(const struct arguments *arguments, struct error *error);
