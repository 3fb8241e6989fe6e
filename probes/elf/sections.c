#include "probes/elf/sections.h"

#include "base/memory.h"
#include "base/text.h"
#include "probes/elf/cpu.h"

#include <string.h>
#include <sys/mman.h>
#include <zstd.h>

enum { COMPRESSION_ZSTD = 2 }; // ELFCOMPRESS_ZSTD

const char *section_name(Elf *elf, Elf_Scn *section)
{
    size_t names;
    GElf_Shdr header;
    const char *name = elf_getshdrstrndx(elf, &names) == 0 && gelf_getshdr(section, &header)
                           ? elf_strptr(elf, names, header.sh_name)
                           : NULL;
    return name ? name : "";
}

Elf_Scn *section_named(Elf *elf, const char *name)
{
    GElf_Shdr header;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));)
        if (strcmp(section_name(elf, section), name) == 0 && gelf_getshdr(section, &header) &&
            header.sh_type != SHT_NOBITS)
            return section;
    return NULL;
}

// Some versions of libdw ask for the raw data, and some for the translated.
void section_replace(Elf_Scn *section, void *bytes, size_t size)
{
    Elf_Data *const views[] = {elf_rawdata(section, NULL), elf_getdata(section, NULL)};
    for (size_t i = 0; i < COUNT_OF(views); i++) {
        if (!views[i])
            continue;
        views[i]->d_buf = bytes;
        views[i]->d_size = size;
        views[i]->d_type = ELF_T_BYTE;
    }
}

static bool is_zstd(Elf_Scn *section)
{
    GElf_Chdr compression;
    return gelf_getchdr(section, &compression) && compression.ch_type == COMPRESSION_ZSTD;
}

// The ratio keeps a small file from claiming all of memory. It is about the most that zlib allows.
static bool expand_zstd(Elf_Scn *section, struct arena *arena)
{
    enum { SMALL_SIZE = 16 << 20, RATIO_LIMIT = 1024 };
    GElf_Shdr header;
    GElf_Chdr compression;
    const Elf_Data *packed = elf_getdata(section, NULL);
    if (!gelf_getshdr(section, &header) || !gelf_getchdr(section, &compression) || !packed ||
        compression.ch_size > min_u64(UINT32_MAX, SMALL_SIZE + packed->d_size * RATIO_LIMIT))
        return false;
    void *bytes = arena_allocate(arena, compression.ch_size);
    if (ZSTD_decompress(bytes, compression.ch_size, (char *)packed->d_buf + sizeof compression,
                        packed->d_size - sizeof compression) != compression.ch_size)
        return false;
    section_replace(section, bytes, compression.ch_size);
    header.sh_flags &= ~(uint64_t)SHF_COMPRESSED;
    return gelf_update_shdr(section, &header);
}

Elf_Data *section_contents(Elf *elf, Elf_Scn *section, struct arena *arena)
{
    GElf_Shdr header;
    if (!gelf_getshdr(section, &header) || gelf_getclass(elf) != ELFCLASS64)
        return NULL;
    if (header.sh_flags & SHF_COMPRESSED &&
        !(is_zstd(section) ? expand_zstd(section, arena) : elf_compress(section, 0, 0) >= 0))
        return NULL;
    if (string_starts_with(section_name(elf, section), ".zdebug"))
        elf_compress_gnu(section, 0, 0); // which fails if it has been done
    Elf_Data *data = elf_getdata(section, NULL);
    return data && (data->d_buf || !data->d_size) ? data : NULL;
}

const char *sections_expand_zstd(Elf *elf, struct arena *arena)
{
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        const char *name = section_name(elf, section);
        if (string_starts_with(name, ".debug_") && is_zstd(section) && !expand_zstd(section, arena))
            return name;
    }
    return NULL;
}

static bool add_section(Elf *elf, size_t name, uint32_t type, void *bytes, size_t size)
{
    Elf_Scn *section = elf_newscn(elf);
    Elf64_Shdr *header = elf64_getshdr(section);
    Elf_Data *data = elf_newdata(section);
    if (!header || !data)
        return false;
    header->sh_name = name;
    header->sh_type = type;
    data->d_buf = bytes;
    data->d_size = size;
    data->d_align = 1;
    return true;
}

static bool write_sections(Elf *elf, const struct new_section *sections, size_t count)
{
    SCOPED_TEXT struct text names = {0};
    Elf64_Ehdr *header = elf64_newehdr(elf);
    if (!header)
        return false;
    header->e_type = ET_REL;
    header->e_machine = MACHINE_ELF;
    header->e_shstrndx = 1; // the names come last
    text_repeat(&names, '\0', 1);
    for (const struct new_section *each = sections; each < sections + count; each++) {
        if (!each->size)
            continue;
        if (!add_section(elf, names.length, SHT_PROGBITS, each->bytes, each->size))
            return false;
        text_append(&names, each->name, strlen(each->name) + 1);
        header->e_shstrndx++;
    }
    return add_section(elf, 0, SHT_STRTAB, names.bytes, names.length) &&
           elf_update(elf, ELF_C_WRITE) > 0;
}

int sections_make_file(const struct new_section *sections, size_t count)
{
    int fd = memfd_create("sections", MFD_CLOEXEC);
    Elf *elf = fd < 0 ? NULL : elf_begin(fd, ELF_C_WRITE, NULL);
    const bool is_written = elf && write_sections(elf, sections, count);
    elf_end(elf);
    if (!is_written)
        release_fd(&fd);
    return fd;
}
