// What the calling conventions have in common: handing out registers and stack in turn.
#pragma once

#include "probes/locations/machine.h"

#define PLACE_IS_LOST "its place depends on a type whose passing is not certain"

// The registers and stack that are still free.
struct free_registers {
    const enum dwarf_register *integers;
    size_t integer_count;
    unsigned next_vector, vector_count;
    uint64_t stack_used;
};

// The next integer register, or the low word of the next vector register. There must be one.
const struct term *supply_take_register(struct arena *arena, struct free_registers *supply,
                                        bool is_vector, struct placement *placement);
// Returns the address.
const struct term *supply_take_stack(struct arena *arena, struct free_registers *supply,
                                     uint64_t size, uint64_t alignment);
struct placement placement_begin(struct debug_info *info, Dwarf_Die *die);
// An argument that is passed by its address has the place of that.
struct byte_source source_carrier(struct byte_source source);
