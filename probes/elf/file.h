// The headers and bytes of an ELF file. Bytes are read on first use and never mapped, so a file
// that shrinks under us makes a read fail instead of raising a signal.
#pragma once

#include "base/error.h"
#include "base/vector.h"

#include <gelf.h>

struct load_segment {
    struct range range; // of the bytes that the file holds
    uint64_t memory_end, file_offset;
    bool executable, writable;
};

struct section {
    const char *name;
    GElf_Shdr header;
};

struct elf_file {
    int fd; // -1 for an image
    Elf *elf;
    uint64_t size;
    uint8_t *contents; // indexed by file offset, as far as the segments go
    bool *chunk_is_read;
    bool is_fixed; // not position-independent
    VECTOR(struct load_segment) segments;
    VECTOR(struct section) sections;
    VECTOR(Elf64_Dyn) dynamic;
    uint64_t entry, dynamic_address, eh_frame_header, relro_page;
};

// These keep their own descriptor or copy. After a failure the file must still be closed.
bool elf_file_open(struct elf_file *file, int fd, struct error *error);
bool elf_file_open_image(struct elf_file *file, const void *image, size_t size,
                         struct error *error);
void elf_file_close(struct elf_file *file);

const struct load_segment *elf_file_segment_at(const struct elf_file *file, uint64_t address);
bool elf_file_is_code(const struct elf_file *file, uint64_t address);
// NULL unless one segment holds them all.
const uint8_t *elf_file_bytes(const struct elf_file *file, uint64_t address, size_t size);
// The same, as a callback for disasm/.
const uint8_t *elf_file_source(void *file, uint64_t address, size_t size);
// The same into a buffer, for data that may be unaligned.
bool elf_file_copy(const struct elf_file *file, uint64_t address, void *buffer, size_t size);
// Reads by file offset, and keeps nothing.
bool elf_file_read(const struct elf_file *file, uint64_t offset, void *buffer, size_t size);

const struct section *elf_file_section(const struct elf_file *file, const char *name);
// The executable section that holds the address, or NULL.
const struct section *elf_file_code_section(const struct elf_file *file, uint64_t address);
// The segment of its thread-local variables, if it has any.
bool elf_file_thread_segment(const struct elf_file *file, GElf_Phdr *header);
// The value of the first dynamic entry with the tag, or 0.
uint64_t elf_file_dynamic(const struct elf_file *file, int64_t tag);
// A string of the dynamic string table, or NULL.
const char *elf_file_dynamic_string(const struct elf_file *file, uint64_t offset);

static inline struct range section_range(const struct section *section)
{
    return (struct range){section->header.sh_addr,
                          section->header.sh_addr + section->header.sh_size};
}
// Whether an indirect branch into its code may have to arrive at a landing pad.
bool elf_file_guards_branches(const struct elf_file *file);
