// Access by D address: bounded in sonde's own spaces, and safe in the target.
#pragma once

#include "lang/runtime/context.h"

struct span {
    uint8_t *bytes;
    uint64_t size;
};

// For an address that is in a space.
static inline bool space_is_writable(uint64_t address)
{
    return address >= space_address(SPACE_CONSTANTS + 1, 0);
}

// The whole of a space.
struct span space_span(struct context *context, enum space space);
// From an address to the end of its space. `bytes` is NULL if the address is in none.
struct span space_rest(struct context *context, uint64_t address);

// These fault, and return NULL or false, unless all the bytes are there.
uint8_t *space_writable(struct context *context, uint64_t address, uint64_t size);
bool space_read(struct context *context, uint64_t address, void *buffer, uint64_t size);
