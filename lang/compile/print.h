// What print() records.
#pragma once

#include "lang/compile/expression.h"

struct printed {
    const struct expression *source; // the address of the bytes, which is parameter 0 of the fields
    expression_list fields;          // of ACTION_PRINT
};

struct printed print_prepare(struct compiler *compiler, const struct expression *value);
