// The stacks that have allocated, each kept once, with the bytes that it has ever asked for.
#pragma once

#include "lang/runtime/context.h"

// The id of the stack from the firing function's caller outwards. Returns HEAP_NO_STACK, and counts
// that, if there is no room.
uint32_t heap_origin_here(struct context *context);
// The sum wraps, so a charge can be taken back.
void heap_origin_charge(struct context *context, uint32_t id, uint64_t bytes);
