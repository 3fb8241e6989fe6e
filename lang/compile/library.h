// Everything that a script can use without declaring it.
#pragma once

#include "lang/compile/compiler.h"

struct constant {
    const char *name;
    int value;
};

struct constant_table {
    const struct constant *rows;
    size_t count;
};

extern const struct constant_table system_constants;
extern const struct constant_table register_constants; // the indexes of uregs[]

// The types that are built into the C compiler, and differ from one processor to another.
extern const char machine_declarations[];

void library_load(struct compiler *compiler);
