// Compiles a routine to a function that takes a context, as C would.
#pragma once

#include "lang/engine/layout.h"

// Where the things that code refers to are, in the target.
struct linkage {
    const struct layout *layout;
    uint64_t image, variables;
};

// Returns the function's address. The image must be within reach.
uint64_t routine_emit(struct assembler *as, const struct linkage *linkage,
                      const struct routine *routine);
