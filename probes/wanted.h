// Asks debuginfod for symbols, but only those that a description is likely to be missing.
#pragma once

#include "probes/provider.h"

// Does nothing unless the description names a function that none of the scopes has. Then it tries
// the modules that the description names, or else the executable.
void wanted_fetch_symbols(const struct description *description, const struct scope *scopes,
                          size_t scope_count);
