// The defined symbols of a file, from all of its tables. One may appear more than once.
#pragma once

#include "base/arena.h"
#include "probes/elf/file.h"

struct elf_symbol {
    const char *name; // without a version
    uint64_t value, size;
    uint8_t type, binding; // STT_ and STB_ values
    uint8_t other;         // STO_ flags
};

struct symbols {
    VECTOR(struct elf_symbol) all;
    struct arena names;
    bool has_full_table; // there are more than the exported ones
};

void symbols_read(struct symbols *symbols, const struct elf_file *file);
// Adds the full table of a file, if it has one. The names last as long as `elf`.
void symbols_add_table(struct symbols *symbols, Elf *elf);
void symbols_deinit(struct symbols *symbols);

// A global one if there is a choice, or NULL.
const struct elf_symbol *symbols_find(const struct symbols *symbols, const char *name);
// Negative if `a` is the name that people would sooner know the same address by.
int symbol_compare_aliases(const struct elf_symbol *a, const struct elf_symbol *b);
// If it names a cold part, the length of its function's name; otherwise 0.
size_t symbol_cold_stem(const char *name);
// The same for a copy that the compiler has specialised, such as "f.constprop.0".
size_t symbol_clone_stem(const char *name);
