#include "probes/elf/symbols.h"

#include "base/text.h"

#include <ctype.h>
#include <string.h>

struct raw_symbol_table {
    const uint8_t *entries;
    size_t count;
    const char *names;
    size_t names_size;
    bool has_versions; // in the names
};

static void add_entries(struct symbols *symbols, struct raw_symbol_table table)
{
    while (table.names_size && table.names[table.names_size - 1])
        table.names_size--;
    vector_reserve(&symbols->all, symbols->all.count + table.count);
    for (size_t i = 0; i < table.count; i++) {
        Elf64_Sym entry;
        memcpy(&entry, table.entries + i * sizeof entry, sizeof entry);
        const uint8_t type = ELF64_ST_TYPE(entry.st_info);
        if (entry.st_shndx == SHN_UNDEF || entry.st_name >= table.names_size || type == STT_FILE ||
            type == STT_SECTION || !table.names[entry.st_name])
            continue;
        const char *name = table.names + entry.st_name,
                   *version = table.has_versions ? strchr(name + 1, '@') : NULL;
        if (version && !strchr(version, '/'))
            name = arena_copy_substring(&symbols->names, name, version - name);
        vector_push(&symbols->all,
                    (struct elf_symbol){name, entry.st_value, entry.st_size, type,
                                        ELF64_ST_BIND(entry.st_info), entry.st_other});
    }
}

static bool add_section(struct symbols *symbols, Elf *elf, unsigned type)
{
    GElf_Shdr header;
    Elf_Scn *section = NULL;
    do
        section = elf_nextscn(elf, section);
    while (section && !(gelf_getshdr(section, &header) && header.sh_type == type));
    const Elf_Data *entries = section ? elf_rawdata(section, NULL) : NULL;
    const Elf_Data *names = entries ? elf_rawdata(elf_getscn(elf, header.sh_link), NULL) : NULL;
    if (!names || !names->d_buf || !entries->d_buf)
        return false;
    add_entries(symbols,
                (struct raw_symbol_table){entries->d_buf, entries->d_size / sizeof(Elf64_Sym),
                                          names->d_buf, names->d_size, type == SHT_SYMTAB});
    return true;
}

// A GNU hash table has no count of symbols. The last is at the end of the chain that starts
// highest.
static size_t count_by_gnu_hash(const struct elf_file *file, uint64_t address)
{
    struct {
        uint32_t bucket_count, first_symbol, filter_words, shift;
    } header;
    if (!elf_file_copy(file, address, &header, sizeof header))
        return 0;
    address += sizeof header + header.filter_words * sizeof(uint64_t);
    uint32_t word = 0;
    uint64_t last = 0;
    for (size_t i = 0; i < header.bucket_count; i++, address += sizeof word) {
        if (!elf_file_copy(file, address, &word, sizeof word))
            return 0;
        last = max_u64(last, word);
    }
    if (last < header.first_symbol)
        return 0;
    while (elf_file_copy(file, address + (last - header.first_symbol) * sizeof word, &word,
                         sizeof word) &&
           !(word & 1))
        last++;
    return last + 1;
}

static size_t count_dynamic(const struct elf_file *file)
{
    const uint64_t hash = elf_file_dynamic(file, DT_HASH),
                   gnu_hash = elf_file_dynamic(file, DT_GNU_HASH);
    uint32_t chain_count;
    if (hash && elf_file_copy(file, hash + sizeof(uint32_t), &chain_count, sizeof chain_count))
        return chain_count;
    return gnu_hash ? count_by_gnu_hash(file, gnu_hash) : 0;
}

// For a file without section headers.
static void add_dynamic(struct symbols *symbols, const struct elf_file *file)
{
    struct raw_symbol_table table = {.count = count_dynamic(file),
                                     .names_size = elf_file_dynamic(file, DT_STRSZ)};
    table.entries =
        elf_file_bytes(file, elf_file_dynamic(file, DT_SYMTAB), table.count * sizeof(Elf64_Sym));
    table.names =
        (const char *)elf_file_bytes(file, elf_file_dynamic(file, DT_STRTAB), table.names_size);
    if (table.entries && table.names)
        add_entries(symbols, table);
}

void symbols_add_table(struct symbols *symbols, Elf *elf)
{
    symbols->has_full_table |= add_section(symbols, elf, SHT_SYMTAB);
}

void symbols_read(struct symbols *symbols, const struct elf_file *file)
{
    if (!add_section(symbols, file->elf, SHT_DYNSYM))
        add_dynamic(symbols, file);
    symbols_add_table(symbols, file->elf);
}

void symbols_deinit(struct symbols *symbols)
{
    vector_deinit(&symbols->all);
    arena_deinit(&symbols->names);
}

const struct elf_symbol *symbols_find(const struct symbols *symbols, const char *name)
{
    const struct elf_symbol *local = NULL;
    vector_each(symbol, &symbols->all) {
        if (strcmp(symbol->name, name) != 0)
            continue;
        if (symbol->binding != STB_LOCAL)
            return symbol;
        local = local ? local : symbol;
    }
    return local;
}

int symbol_compare_aliases(const struct elf_symbol *a, const struct elf_symbol *b)
{
    const int by_text = strcmp(a->name, b->name);
    if (by_text == 0 && a->size == b->size && a->binding == b->binding)
        return 0; // the usual case: one symbol, from two tables
    const int orders[] = {
        compare_u64(a->size == 0, b->size == 0),
        compare_u64(a->binding == STB_LOCAL, b->binding == STB_LOCAL),
        compare_u64(strspn(a->name, "_"), strspn(b->name, "_")),
        compare_u64(a->binding == STB_WEAK, b->binding == STB_WEAK),
        compare_u64(strlen(a->name), strlen(b->name)),
    };
    const int *first = array_find(order, orders, *order);
    return first ? *first : by_text;
}

size_t symbol_cold_stem(const char *name)
{
    // Each may have a number after it. BOLT makes warm parts, and LLVM's basic-block sections the
    // last two.
    static const char *const suffixes[] = {".cold", ".warm", ".__part", ".eh"};
    for (const char *dot = name; (dot = strchr(dot, '.')); dot++) {
        for (size_t i = 0; i < COUNT_OF(suffixes); i++) {
            if (!string_starts_with(dot, suffixes[i]))
                continue;
            const char *rest = dot + strlen(suffixes[i]);
            if (!rest[0] || (rest[0] == '.' && isdigit((unsigned char)rest[1])))
                return dot - name;
        }
    }
    return 0;
}

size_t symbol_clone_stem(const char *name)
{
    static const char *const marks[] = {".constprop.", ".isra.",  ".part.",        ".lto_priv.",
                                        ".llvm.",      ".clone.", ".specialized.", ".__uniq."};
    for (const char *dot = name; (dot = strchr(dot, '.')); dot++)
        for (size_t i = 0; i < COUNT_OF(marks); i++)
            if (string_starts_with(dot, marks[i]) && isdigit((unsigned char)dot[strlen(marks[i])]))
                return dot - name;
    return 0;
}
