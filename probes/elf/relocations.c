#include "probes/elf/relocations.h"

#include "probes/elf/cpu.h"

enum { TAG_PACKED_RELOCATIONS = 36 }; // DT_RELR, which older headers lack

static void add_table(struct relocations *relocations, const struct elf_file *file,
                      uint64_t address, uint64_t size)
{
    const struct load_segment *segment = elf_file_segment_at(file, address);
    const size_t count = size / sizeof(Elf64_Rela), known = relocations->all.count;
    if (!segment || size > segment->range.end - address || known * sizeof(Elf64_Rela) > file->size)
        return;
    vector_reserve(&relocations->all, known + count);
    if (elf_file_read(file, segment->file_offset + (address - segment->range.start),
                      relocations->all.items + known, count * sizeof(Elf64_Rela)))
        relocations->all.count += count;
}

void relocations_read(struct relocations *relocations, const struct elf_file *file)
{
    add_table(relocations, file, elf_file_dynamic(file, DT_RELA),
              elf_file_dynamic(file, DT_RELASZ));
    add_table(relocations, file, elf_file_dynamic(file, DT_JMPREL),
              elf_file_dynamic(file, DT_PLTRELSZ));
    // A static executable relocates its own IFUNC slots.
    vector_each(section, &file->sections)
        if (!file->dynamic.count && section->header.sh_type == SHT_RELA &&
            section->header.sh_flags & SHF_ALLOC)
            add_table(relocations, file, section->header.sh_addr, section->header.sh_size);
    vector_sort(&relocations->all, compare_by_address);
    relocations->has_packed = elf_file_dynamic(file, TAG_PACKED_RELOCATIONS) != 0;
}

const Elf64_Rela *relocations_find(const struct relocations *relocations, uint64_t address)
{
    const size_t count = relocations->all.count;
    return count ? bsearch(&address, relocations->all.items, count, sizeof(Elf64_Rela),
                           compare_by_address)
                 : NULL;
}

unsigned relocations_type_at(const struct relocations *relocations, uint64_t address)
{
    const Elf64_Rela *relocation = relocations_find(relocations, address);
    return relocation ? ELF64_R_TYPE(relocation->r_info) : 0;
}

static bool read_symbol(const Elf64_Rela *relocation, const struct elf_file *file,
                        Elf64_Sym *symbol)
{
    const uint64_t index = ELF64_R_SYM(relocation->r_info);
    return index && elf_file_copy(file, elf_file_dynamic(file, DT_SYMTAB) + index * sizeof *symbol,
                                  symbol, sizeof *symbol);
}

const char *relocation_symbol(const Elf64_Rela *relocation, const struct elf_file *file)
{
    Elf64_Sym symbol;
    return read_symbol(relocation, file, &symbol) ? elf_file_dynamic_string(file, symbol.st_name)
                                                  : NULL;
}

bool relocation_names_own(const Elf64_Rela *relocation, const struct elf_file *file,
                          uint64_t address)
{
    Elf64_Sym symbol;
    return read_symbol(relocation, file, &symbol) && symbol.st_shndx != SHN_UNDEF &&
           symbol.st_value == address;
}

bool relocations_pointer_at(const struct relocations *relocations, const struct elf_file *file,
                            uint64_t address, uint64_t *value)
{
    const Elf64_Rela *relocation = relocations_find(relocations, address);
    if (!relocation)
        return (file->is_fixed || relocations->has_packed) &&
               elf_file_copy(file, address, value, sizeof *value);
    *value = relocation->r_addend;
    return ELF64_R_TYPE(relocation->r_info) == RELOCATION_RELATIVE;
}
