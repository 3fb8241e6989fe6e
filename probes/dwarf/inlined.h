// The copies of functions that the compiler has inlined.
#pragma once

#include "probes/dwarf/info.h"

// A function or an inlined copy of one, as the owner of a point.
struct instance {
    Dwarf_Die die;
    bool is_entry; // the point is where an inlined copy begins
};

struct inlined_copy {
    struct instance instance;
    uint64_t address;
    Dwarf_Die *function; // that it is in
    const char *name;    // as it is shown
};

typedef VECTOR(struct inlined_copy *) inlined_vector;

// Appends the copies of the functions that match, by address. Each stands for one call.
void inlined_find(struct debug_info *info, const char *pattern, inlined_vector *copies);
// Where an inlined copy begins, or 0 if it has no code.
uint64_t inlined_entry(Dwarf_Die *copy);
// Whether gcc split the function in two, and this is the second part inlined back into the first.
bool inlined_is_own_part(Dwarf_Die *copy);
void inlined_destroy(struct inlined_index *index);
