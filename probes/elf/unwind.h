// What .eh_frame and the exception tables say about a file's code.
#pragma once

#include "disasm/code.h"
#include "probes/elf/file.h"

#include <elfutils/libdw.h>

struct unwind_entry {
    struct range range;
    uint64_t exception_table; // or 0
    uint64_t previous;        // the start of the entry before it in the file, or 0
    bool is_signal_frame;
};

struct unwind {
    VECTOR(struct unwind_entry) entries; // by address
    Dwarf_CFI *rules;
};

void unwind_read(struct unwind *unwind, const struct elf_file *file);
void unwind_deinit(struct unwind *unwind);

// The entry that holds the address, or NULL.
const struct unwind_entry *unwind_entry_at(const struct unwind *unwind, uint64_t address);
enum frame_state unwind_frame_at(const struct unwind *unwind, uint64_t address);
// Adds the landing pads of the entries that start in the range. Fails if a table is damaged.
bool unwind_landing_pads(const struct unwind *unwind, const struct elf_file *file,
                         struct range range, address_vector *pads);
