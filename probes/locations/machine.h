// What debug information leaves to the processor's conventions: the numbers of registers, where
// arguments and results go, and where a thread keeps its variables.
#pragma once

#include "probes/dwarf/info.h"
#include "probes/elf/cpu.h"
#include "probes/elf/go.h"
#include "probes/locations/byte_sources.h"
#include "probes/locations/flatten.h"

// Word `word` of the register that DWARF numbers so, or NULL if a probe cannot read it.
const struct term *machine_register(struct arena *arena, uint64_t number, unsigned word);
// The number of the register that the term is a word of, or -1.
int machine_number_of(const struct term *term);
// The frame address, as it is found at a function's first byte.
const struct term *machine_entry_frame(struct arena *arena);
// A system call's argument, and at its return its result.
const struct term *machine_system_call_argument(struct arena *arena, size_t index);
const struct term *machine_system_call_result(struct arena *arena);
// The address of the current thread's copy of a thread-local variable, or NULL if it is not known.
const struct term *machine_thread_variable(struct arena *arena, const struct loaded_module *loaded,
                                           uint64_t offset);

// Whether, at a function's first byte, it is somewhere that the C convention puts arguments.
bool machine_may_bring_argument(struct byte_source source);
// Whether the C convention would use the place of `later` before that of `earlier`, or with it.
bool machine_is_misordered(struct byte_source earlier, struct byte_source later);

// Of the Windows convention: whether a function may keep a register there, and whether a struct of
// the size goes by its address.
bool machine_may_be_spill_slot(struct byte_source source);
bool machine_may_pass_by_address(uint64_t size);

struct placement {
    const char *obstacle; // why the place is not known, or NULL
    int first_register;   // as DWARF numbers it, or -1 if it takes none
    struct target_value value;
};

// Where the C convention has each parameter at the function's first byte.
void machine_place_arguments(struct debug_info *info, struct arena *arena, Dwarf_Die *function,
                             const die_vector *parameters, struct placement *placements);
// Where it has the function's result at a return.
struct placement machine_place_result(struct debug_info *info, struct arena *arena,
                                      Dwarf_Die *function);
// Where a result is that has the address of its memory returned, or a register for each number.
void machine_place_in_memory(struct arena *arena, struct placement *placement);
void machine_place_scalars(struct arena *arena, const struct leaf *leaves, size_t count,
                           struct placement *placement);

// The same in Go's register convention.
void machine_place_go_arguments(struct debug_info *info, struct arena *arena,
                                const die_vector *parameters, struct placement *placements);
// A result on the stack lies past the parameters, which debug information may leave some out of.
// So it is placed only if those that are described account for the function's `argument_size`.
void machine_place_go_results(struct debug_info *info, struct arena *arena,
                              const die_vector *parameters, const die_vector *results,
                              const struct go_function *function, struct placement *placements);
