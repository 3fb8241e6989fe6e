// Finds every way into an inlined copy. Its own entry in the debug information names at most one.
#pragma once

#include "probes/dwarf/inlined.h"

// The copies of one function within one other.
struct siblings {
    struct inlined_copy **items;
    size_t count;
};

// Corrects the copies' addresses, and appends one more copy for each further entry.
void entries_complete(struct debug_info *info, Dwarf_Die *origin, struct siblings siblings,
                      inlined_vector *further);
