// The layouts are moduledata, pcHeader, functab and _func in Go's runtime package.
#include "probes/elf/go.h"

#include "base/map.h"
#include "base/text.h"

#include <string.h>

#define MAGIC_1_2 0xfffffffbU
#define MAGIC_1_16 0xfffffffaU
#define MAGIC_1_18 0xfffffff0U
#define MAGIC_1_20 0xfffffff1U
#define OLD_CONVENTION_SUFFIX ".abi0"

enum { LONGEST_OLD_NAME = 4096 };

struct go_pc_header {
    uint32_t magic, sizes;
    uint64_t function_count, file_count, text;
    uint64_t names, units, files, values, functions; // offsets from the header
};

struct go_index_entry {
    uint32_t start, record;
};

struct go_func_record {
    uint32_t start, name, argument_size, defer_return, stack_table, file_table, line_table;
    uint32_t table_count, unit;
    uint8_t tail[8]; // a line number from 1.20 on, then a kind and flags
};

struct go_reader {
    const struct elf_file *file;
    const struct relocations *relocations;
    uint64_t address, text;
    uint64_t module_data; // if it has been looked for
    struct go_pc_header header;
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
    const struct elf_symbol *symbol = symbols_find(symbols, name);
    return symbol ? symbol->value : 0;
}

// The runtime's own description of the module starts with the address of the table, and then slices
// of it. Only that says where the text starts, from 1.26 on, and where the table is if a C linker
// has merged its section with another.
static bool read_module_data(struct go_reader *reader, uint64_t address)
{
    enum { WORD = sizeof(uint64_t), NAMES_AT = WORD, TEXT_AT = 22 * WORD };
    const struct elf_file *file = reader->file;
    uint64_t table, names;
    struct go_pc_header header;
    if (!relocations_pointer_at(reader->relocations, file, address, &table) ||
        !relocations_pointer_at(reader->relocations, file, address + NAMES_AT, &names) ||
        !elf_file_copy(file, table, &header, sizeof header) || header.magic < MAGIC_1_18)
        return false;
    // Before 1.18 the header has one word less.
    if (names != table + (header.magic == MAGIC_1_16 ? header.text : header.names))
        return false;
    reader->module_data = address;
    reader->address = table;
    reader->header = header;
    return relocations_pointer_at(reader->relocations, file, address + TEXT_AT, &reader->text);
}

static bool search_module_data(struct go_reader *reader, struct range range)
{
    struct {
        uint64_t table;
        struct {
            uint64_t address, length, capacity;
        } names, units;
    } start;
    for (uint64_t at = align_up(range.start, sizeof at);
         at < range.end && elf_file_copy(reader->file, at, &start, sizeof start); at += sizeof at)
        if (start.names.length && start.names.length == start.names.capacity &&
            start.units.length == start.units.capacity && read_module_data(reader, at))
            return true;
    return false;
}

static bool find_module_data(struct go_reader *reader)
{
    const struct section *own = elf_file_section(reader->file, ".go.module");
    own = own ? own : elf_file_section(reader->file, ".noptrdata");
    if (own && search_module_data(reader, section_range(own)))
        return true;
    vector_each(segment, &reader->file->segments)
        if (segment->writable && search_module_data(reader, segment->range))
            return true;
    return false;
}

static void find_table(struct go_reader *reader, const struct symbols *symbols)
{
    const struct elf_file *file = reader->file;
    reader->address = symbol_value(symbols, "runtime.pclntab");
    vector_each(section, &file->sections)
        if (string_ends_with(section->name, ".gopclntab"))
            reader->address = section->header.sh_addr;
    if (reader->address)
        elf_file_copy(file, reader->address, &reader->header, sizeof reader->header);
    reader->text =
        reader->header.text ? reader->header.text : symbol_value(symbols, "runtime.text");
    if (!reader->address || !reader->text)
        find_module_data(reader);
}

uint64_t go_types_address(const struct elf_file *file, const struct relocations *relocations,
                          const struct symbols *symbols)
{
    enum { TYPES_WORD_1_18 = 35, TYPES_WORD_1_20 = 37 };
    struct go_reader reader = {.file = file, .relocations = relocations};
    uint64_t types = symbol_value(symbols, "runtime.types");
    if (types || !find_module_data(&reader))
        return types;
    const uint64_t word = reader.header.magic == MAGIC_1_20 ? TYPES_WORD_1_20 : TYPES_WORD_1_18;
    return relocations_pointer_at(relocations, file, reader.module_data + word * sizeof word,
                                  &types)
               ? types
               : 0;
}

static bool open_table(struct go_reader *reader)
{
    const struct go_pc_header *header = &reader->header;
    if (header->magic != MAGIC_1_18 && header->magic != MAGIC_1_20)
        return false;
    reader->names_size = header->units - header->names;
    reader->names = (const char *)elf_file_bytes(reader->file, reader->address + header->names,
                                                 reader->names_size);
    while (reader->names && reader->names_size && reader->names[reader->names_size - 1])
        reader->names_size--;
    return reader->names && elf_file_is_code(reader->file, reader->text);
}

static bool read_function(const struct go_reader *reader, size_t index, struct go_table *table)
{
    enum { FLAG_OUTERMOST = 1, FLAG_WRITES_SP = 2, FLAG_ASSEMBLY = 4 };
    const uint64_t base = reader->address + reader->header.functions;
    struct go_index_entry entries[2];
    struct go_func_record record;
    // The last record may end where its segment does.
    const size_t line_size = reader->header.magic == MAGIC_1_18 ? 0 : sizeof(uint32_t);
    const size_t size = sizeof record - sizeof(uint32_t) + line_size;
    if (!elf_file_copy(reader->file, base + index * sizeof *entries, entries, sizeof entries) ||
        !elf_file_copy(reader->file, base + entries[0].record, &record, size) ||
        record.name >= reader->names_size || entries[1].start < entries[0].start)
        return false;
    const uint8_t flags = record.tail[line_size + 1];
    const struct range range = {reader->text + entries[0].start, reader->text + entries[1].start};
    if (record.stack_table && range.end > range.start)
        vector_push(
            &table->functions,
            (struct go_function){range, reader->names + record.name, flags & FLAG_ASSEMBLY,
                                 flags & FLAG_OUTERMOST, flags & FLAG_WRITES_SP,
                                 reader->address + reader->header.values + record.stack_table,
                                 record.argument_size});
    return true;
}

// A function and the wrapper that converts its calling convention have one name in the table, and
// the wrapper comes later. The symbol table would mark whichever uses the old convention.
static void add_symbols(const struct go_table *table, struct symbols *symbols)
{
    struct map compiled = {0};
    vector_each(function, &table->functions) {
        const char *name = function->name;
        const uint64_t hash = hash_string(name);
        if (!function->is_assembly && map_get(&compiled, hash) && !strchr(name, '['))
            name = arena_printf(&symbols->names, "%s" OLD_CONVENTION_SUFFIX, name);
        if (!function->is_assembly)
            map_put(&compiled, hash, function);
        vector_push(&symbols->all, (struct elf_symbol){name, function->range.start,
                                                       function->range.end - function->range.start,
                                                       STT_FUNC, STB_GLOBAL, 0});
    }
    map_deinit(&compiled);
    symbols->has_full_table = true;
}

// A table from before 1.18 does not say which functions are assembly, so it gives only names.
static void add_old_symbols(const struct go_reader *reader, struct symbols *symbols)
{
    enum { WORD = sizeof(uint64_t) };
    const struct elf_file *file = reader->file;
    const struct go_pc_header *header = &reader->header;
    const struct load_segment *segment = elf_file_segment_at(file, reader->address);
    const bool is_flat = header->magic == MAGIC_1_2;
    if (!segment || (!is_flat && header->magic != MAGIC_1_16))
        return;
    // With no word for the text in 1.16, each offset is in the member before its own.
    const uint64_t names = reader->address + (is_flat ? 0 : header->text);
    const uint64_t records = reader->address + (is_flat ? 0 : header->values);
    uint64_t at = is_flat ? records + 2 * WORD : records, start, end, record;
    uint32_t name;
    for (size_t i = 0; i < header->function_count; i++, at += 2 * WORD) {
        if (!relocations_pointer_at(reader->relocations, file, at, &start) ||
            !relocations_pointer_at(reader->relocations, file, at + 2 * WORD, &end) ||
            !elf_file_copy(file, at + WORD, &record, sizeof record) ||
            !elf_file_copy(file, records + record + WORD, &name, sizeof name) || end < start)
            return;
        const size_t room = min_u64(LONGEST_OLD_NAME, segment->range.end - (names + name));
        const char *text = (const char *)elf_file_bytes(file, names + name, room);
        if (text && memchr(text, 0, room))
            vector_push(&symbols->all,
                        (struct elf_symbol){text, start, end - start, STT_FUNC, STB_GLOBAL, 0});
    }
}

// As "go1.17.13". The section is there from 1.13 on, and holds the string itself from 1.18 on.
static const char *read_version(const struct go_reader *reader, struct arena *arena)
{
    enum { FLAGS_AT = 15, POINTER_AT = 16, STRING_AT = 32, FLAG_HOLDS_STRING = 2, LONGEST = 32 };
    const struct elf_file *file = reader->file;
    const struct section *section = elf_file_section(file, ".go.buildinfo");
    const uint64_t start = section ? section->header.sh_addr : 0;
    const uint8_t *info = section ? elf_file_bytes(file, start, STRING_AT) : NULL;
    uint64_t string, address = start + STRING_AT + 1;
    uint8_t length = 0;
    if (info && info[FLAGS_AT] & FLAG_HOLDS_STRING)
        elf_file_copy(file, start + STRING_AT, &length, sizeof length);
    else if (info &&
             relocations_pointer_at(reader->relocations, file, start + POINTER_AT, &string) &&
             relocations_pointer_at(reader->relocations, file, string, &address))
        elf_file_copy(file, string + sizeof address, &length, sizeof length);
    char text[LONGEST + 1] = "";
    elf_file_copy(file, address, text, min_u64(length, LONGEST));
    text[strspn(text, "abcdefghijklmnopqrstuvwxyz0123456789.-")] = '\0';
    return *text                               ? arena_copy_string(arena, text)
           : reader->header.magic == MAGIC_1_2 ? "a Go from before 1.16"
                                               : "an unknown version of Go";
}

static void refuse_all(struct go_table *table, const struct go_reader *reader,
                       struct symbols *symbols)
{
    const uint32_t magic = reader->header.magic;
    const struct section *text = elf_file_section(reader->file, ".text");
    table->functions.count = 0;
    table->text = (struct range){symbol_value(symbols, "runtime.text"),
                                 symbol_value(symbols, "runtime.etext")};
    if (!table->text.end && text)
        table->text = section_range(text);
    table->refusal = arena_printf(
        &symbols->names, "the program was built with %s, %s", read_version(reader, &symbols->names),
        magic == MAGIC_1_2 || magic == MAGIC_1_16
            ? "and probes need Go 1.18 or later"
            : "and its table of functions is damaged, or in a form that sonde does not know");
}

void go_table_read(struct go_table *table, const struct elf_file *file,
                   const struct relocations *relocations, struct symbols *symbols)
{
    struct go_reader reader = {.file = file, .relocations = relocations};
    find_table(&reader, symbols);
    bool is_sound = open_table(&reader);
    for (size_t i = 0; is_sound && i < reader.header.function_count; i++)
        is_sound = read_function(&reader, i, table);
    if (!is_sound)
        refuse_all(table, &reader, symbols);
    if (symbols->has_full_table)
        return;
    if (is_sound)
        add_symbols(table, symbols);
    else
        add_old_symbols(&reader, symbols);
}

const struct go_function *go_function_at(const struct go_table *table, uint64_t address)
{
    const size_t count =
        vector_count_leading(each, &table->functions, each->range.start <= address);
    const struct go_function *function = count ? &table->functions.items[count - 1] : NULL;
    return function && address < function->range.end ? function : NULL;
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
    return array_find(each, names, strcmp(name, *each) == 0);
}

const char *go_refusal(const struct go_table *table, uint64_t address, const char *name)
{
    if (range_contains(table->text, address))
        return table->refusal;
    const struct go_function *function = go_function_at(table, address);
    if (!function)
        return NULL;
    if ((name && string_ends_with(name, OLD_CONVENTION_SUFFIX)) ||
        (function->is_assembly && !is_well_behaved(function->name)))
        return "it is Go assembly, or called from it, and may run with no goroutine or between "
               "stacks";
    return NULL;
}
