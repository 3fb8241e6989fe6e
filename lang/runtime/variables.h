#pragma once

#include "lang/runtime/context.h"

// Whether a variable, when it has no key and holds a word, is kept in its thread's block.
static inline bool variable_is_in_block(uint64_t variable)
{
    return variable - VARIABLE_PER_THREAD < SELF_WORDS;
}
