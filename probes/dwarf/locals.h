// The arguments, variables and result of the function that a point is in.
#pragma once

#include "probes/dwarf/die.h"
#include "probes/sight.h"

// For every kind of value but VALUE_GLOBAL.
enum answer locals_find(const struct sight *sight, const struct value_query *query,
                        struct target_value *value, struct error *error);
// The function or inlined copy whose parameters the point sees, or NULL.
Dwarf_Die *locals_function(const struct sight *sight);
