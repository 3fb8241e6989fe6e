// A function's arguments at its first byte, and its result at a return. The calling convention
// places them unless the compiler was free to depart from it.
#pragma once

#include "probes/dwarf/expression.h"

// The parameters of a function or inlined copy, as they were declared. Where the compiler has kept
// one, the entry is that copy's own.
void call_parameters(Dwarf_Die *function, die_vector *parameters);

// `symbol` is the function's, or NULL.
bool call_argument(const struct site *site, const char *symbol, const die_vector *parameters,
                   size_t index, struct target_value *value, struct error *error);
bool call_result(const struct site *site, const char *symbol, struct target_value *value,
                 struct error *error);
// Finds the first result of a Go function.
bool call_go_result(Dwarf_Die *function, Dwarf_Die *result);
// Whether clang says that it optimised the function.
bool call_is_optimised_by_llvm(Dwarf_Die *function);
// By any compiler, as far as its debug information shows.
bool call_is_optimised(Dwarf_Die *function);
