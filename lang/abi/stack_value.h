// A stack as a value: a run of frame words, innermost first. In a key or a record it is a bytes
// field of just those words. In a variable, zeros follow them. Freestanding.
//
// A word does not depend on where a module was loaded, so equal stacks of different processes have
// equal bytes, and a word can be named after its process has gone (probes/symbolizer/symbolizer.h).
//
//                  63 62  61       60 ............................................. 0
//   FRAME_MODULE    0  0  returns  module id (21 bits), offset from its start (40)
//   FRAME_LOOSE     0  1  returns  address space id, address (ADDRESS_BITS)
//   FRAME_SCRIPT    1  0  0        an interned function, file and line
//   FRAME_OTHER     1  1  returns  0, enum stack_end; or a name's id (29), an offset (32)
#pragma once

#include "base/util.h"
#include "lang/abi/cpu.h"

enum frame_kind { FRAME_MODULE, FRAME_LOOSE, FRAME_SCRIPT, FRAME_OTHER };

// Unless a stack is whole, its last word is a mark that says why not.
enum stack_end {
    STACK_WHOLE,
    STACK_CUT,    // it has more frames than were asked for
    STACK_BROKEN, // the last frame's caller could not be found
};

enum {
    STACK_MOST_FRAMES = 4096, // in a value, not counting the mark
    FRAME_KIND_SHIFT = 62,
    FRAME_OFFSET_BITS = 40,
    FRAME_ADDRESS_BITS = ADDRESS_BITS,
    FRAME_NAME_OFFSET_BITS = 32,
    FRAME_MOST_MODULES = (1 << 21) - 1,
    FRAME_MOST_SPACES = (1 << (61 - ADDRESS_BITS)) - 1,
};

// The address is one that a call returns to, so it is the byte before that belongs to the frame.
#define FRAME_RETURNS (UINT64_C(1) << 61)

static inline uint64_t frame_word(enum frame_kind kind, uint64_t payload)
{
    return (uint64_t)kind << FRAME_KIND_SHIFT | payload % FRAME_RETURNS;
}

static inline enum frame_kind frame_kind_of(uint64_t word)
{
    return (enum frame_kind)(word >> FRAME_KIND_SHIFT);
}

static inline uint64_t frame_payload(uint64_t word)
{
    return word % FRAME_RETURNS;
}

// Ids start at 1, so no frame's word is 0.
static inline uint64_t frame_in_module(uint64_t module, uint64_t offset)
{
    return frame_word(FRAME_MODULE, module << FRAME_OFFSET_BITS | offset);
}

// An address that no module holds. Space 0 is nobody's, and is given addresses that are too wide.
static inline uint64_t frame_loose(uint64_t space, uint64_t address)
{
    const uint64_t low = address % (UINT64_C(1) << FRAME_ADDRESS_BITS);
    return frame_word(FRAME_LOOSE, (low == address ? space << FRAME_ADDRESS_BITS : 0) | low);
}

static inline uint64_t frame_mark(enum stack_end end)
{
    return frame_word(FRAME_OTHER, end);
}

static inline bool frame_is_mark(uint64_t word)
{
    return word == frame_mark(STACK_CUT) || word == frame_mark(STACK_BROKEN);
}
