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

// Whether the system's struct of this tag is packed. Its header says so only to GNU C.
bool system_packs_struct(const char *tag);

void library_load(struct compiler *compiler);
