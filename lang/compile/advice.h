// What to tell someone who uses a name that sonde does not have.
#pragma once

#include "lang/compile/syntax.h"

// Defines DTrace's variables that sonde lacks, so that a script cannot take them for its own.
void advice_reserve_names(struct compiler *compiler);
_Noreturn void reject_unknown_variable(struct compiler *compiler, const struct node *node);
_Noreturn void reject_unknown_function(struct compiler *compiler, const struct node *node);
