// The layouts are pcHeader, functab and _func in Go's runtime package, from version 1.18 on.
#include "probes/elf/go.h"

#include "base/map.h"
#include "base/text.h"

#include <string.h>

#define MAGIC_1_18 0xfffffff0U
#define MAGIC_1_20 0xfffffff1U
#define OLD_CONVENTION_SUFFIX ".abi0"

struct header {
    uint32_t magic, sizes;
    uint64_t function_count, file_count, text;
    uint64_t names, units, files, values, functions; // offsets from the header
};

struct index_entry {
    uint32_t start, record;
};

struct record {
    uint32_t start, name, argument_size, defer_return, stack_table, file_table, line_table;
    uint32_t table_count, unit;
    uint8_t tail[8]; // a line number from 1.20 on, then a kind and flags
};

struct reader {
    const struct elf_file *file;
    uint64_t address, text;
    struct header header;
    const char *names;
    size_t names_size;
};

bool go_is_program(const struct elf_file *file)
{
    return elf_file_section(file, ".go.buildinfo") || elf_file_section(file, ".note.go.buildid") ||
           elf_file_section(file, ".gopclntab");
}

static uint64_t symbol_value(const struct symbols *symbols, const char *name)
{
    const struct symbol *symbol = symbols_find(symbols, name);
    return symbol ? symbol->value : 0;
}

static bool open_table(struct reader *reader, const struct symbols *symbols)
{
    const struct header *header = &reader->header;
    reader->address = symbol_value(symbols, "runtime.pclntab");
    vector_each(section, &reader->file->sections)
        if (string_ends_with(section->name, ".gopclntab"))
            reader->address = section->header.sh_addr;
    if (!elf_file_copy(reader->file, reader->address, &reader->header, sizeof *header) ||
        (header->magic != MAGIC_1_18 && header->magic != MAGIC_1_20))
        return false;
    reader->text = header->text ? header->text : symbol_value(symbols, "runtime.text");
    reader->names_size = header->units - header->names;
    reader->names = (const char *)elf_file_bytes(reader->file, reader->address + header->names,
                                                 reader->names_size);
    while (reader->names && reader->names_size && reader->names[reader->names_size - 1])
        reader->names_size--;
    return reader->names && elf_file_is_code(reader->file, reader->text);
}

static bool read_function(const struct reader *reader, size_t index, struct go_table *table)
{
    enum { FLAG_OUTERMOST = 1, FLAG_WRITES_SP = 2, FLAG_ASSEMBLY = 4 };
    const uint64_t base = reader->address + reader->header.functions;
    struct index_entry entries[2];
    struct record record;
    if (!elf_file_copy(reader->file, base + index * sizeof *entries, entries, sizeof entries) ||
        !elf_file_copy(reader->file, base + entries[0].record, &record, sizeof record) ||
        record.name >= reader->names_size || entries[1].start < entries[0].start)
        return false;
    const uint8_t flags = record.tail[reader->header.magic == MAGIC_1_18 ? 1 : 5];
    const struct range range = {reader->text + entries[0].start, reader->text + entries[1].start};
    if (record.stack_table && range.end > range.start)
        vector_push(
            &table->functions,
            (struct go_function){range, reader->names + record.name, flags & FLAG_ASSEMBLY,
                                 flags & FLAG_OUTERMOST, flags & FLAG_WRITES_SP,
                                 reader->address + reader->header.values + record.stack_table});
    return true;
}

// A function and the wrapper that converts its calling convention have one name in the table, and
// the wrapper comes later. The symbol table would mark whichever uses the old convention.
static void add_symbols(const struct go_table *table, struct symbols *symbols)
{
    struct map compiled = {0};
    vector_each(function, &table->functions) {
        const char *name = function->name;
        const uint64_t hash = hash_bytes(name, strlen(name));
        if (!function->is_assembly && map_get(&compiled, hash) && !strchr(name, '['))
            name = arena_printf(&symbols->names, "%s" OLD_CONVENTION_SUFFIX, name);
        if (!function->is_assembly)
            map_put(&compiled, hash, function);
        vector_push(&symbols->all, (struct symbol){name, function->range.start,
                                                   function->range.end - function->range.start,
                                                   STT_FUNC, STB_GLOBAL});
    }
    map_deinit(&compiled);
    symbols->has_full_table = true;
}

void go_table_read(struct go_table *table, const struct elf_file *file, struct symbols *symbols)
{
    struct reader reader = {.file = file};
    bool is_sound = open_table(&reader, symbols);
    for (size_t i = 0; is_sound && i < reader.header.function_count; i++)
        is_sound = read_function(&reader, i, table);
    if (!is_sound) {
        table->functions.count = 0;
        table->text = (struct range){symbol_value(symbols, "runtime.text"),
                                     symbol_value(symbols, "runtime.etext")};
    } else if (!symbols->has_full_table) {
        add_symbols(table, symbols);
    }
}

void go_table_deinit(struct go_table *table)
{
    vector_deinit(&table->functions);
}

static int compare_with_function(const void *key, const void *item)
{
    const uint64_t address = *(const uint64_t *)key;
    const struct range range = ((const struct go_function *)item)->range;
    return address < range.start ? -1 : address >= range.end;
}

const struct go_function *go_function_at(const struct go_table *table, uint64_t address)
{
    if (!table->functions.count)
        return NULL;
    return bsearch(&address, table->functions.items, table->functions.count,
                   sizeof(struct go_function), compare_with_function);
}

// Assembly that is called like compiled code, returns like it, and keeps the goroutine's register.
static bool is_well_behaved(const char *name)
{
    static const char *const names[] = {
        "runtime.memmove",   "runtime.memclrNoHeapPointers",
        "runtime.memequal",  "runtime.memequal_varlen",
        "runtime.cmpstring", "runtime.memhash",
        "runtime.memhash32", "runtime.memhash64",
        "runtime.strhash",   "internal/bytealg.Compare",
        "aeshashbody",       "cmpbody",
        "memeqbody",
    };
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (strcmp(name, names[i]) == 0)
            return true;
    return false;
}

const char *go_refusal(const struct go_table *table, uint64_t address, const char *name)
{
    if (range_contains(table->text, address))
        return "Go's table of functions is damaged, or from a version before 1.18";
    const struct go_function *function = go_function_at(table, address);
    if (!function)
        return NULL;
    if ((name && string_ends_with(name, OLD_CONVENTION_SUFFIX)) ||
        (function->is_assembly && !is_well_behaved(function->name)))
        return "it is Go assembly, or called from it, and may run with no goroutine or between "
               "stacks";
    return NULL;
}
