// From checked expressions to bytecode.
#pragma once

#include "lang/compile/expression.h"

// Returns a clause that lacks only its index and its description.
struct clause emit_clause(struct compiler *compiler, const struct expression *body);
