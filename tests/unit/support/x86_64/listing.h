// Instructions as objdump sees them.
#pragma once

#include "tests/unit/support/binaries.h"

struct listed_instruction {
    uint64_t address;
    size_t length;
    uint64_t target;  // of a direct branch or call, or 0
    uint64_t operand; // what a pc-relative operand refers to, or 0
};

typedef VECTOR(struct listed_instruction) listing;

// What objdump makes of a file's code.
void binary_list(const char *path, listing *instructions);
