// The variables and functions of call trees.
#pragma once

#include "lang/compile/functions.h"

extern const struct function_table tree_table;

void trees_define_names(struct compiler *compiler);
// The enum clause_need of an expression, apart from those of its operands.
unsigned trees_needs_of(const struct expression *expression);
