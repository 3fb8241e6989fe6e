#include "probes/contents.h"

#include "base/text.h"
#include "disasm/idioms.h"
#include "probes/dwarf/info.h"
#include "probes/elf/x86_64/machine.h"

#include <string.h>

static struct module *finish_opening(struct module *module, bool is_open, const char *path,
                                     struct error *error)
{
    module->path = arena_copy_string(&module->arena, path);
    if (is_open)
        return module;
    error_prefix(error, "%s: ", path);
    module_close(module);
    return NULL;
}

struct module *module_open(int fd, const char *path, struct error *error)
{
    struct module *module = memory_zeroed(sizeof *module);
    return finish_opening(module, elf_file_open(&module->file, fd, error), path, error);
}

struct module *module_open_image(const void *image, size_t size, const char *path,
                                 struct error *error)
{
    struct module *module = memory_zeroed(sizeof *module);
    return finish_opening(module, elf_file_open_image(&module->file, image, size, error), path,
                          error);
}

void module_close(struct module *module)
{
    if (!module)
        return;
    info_destroy(module->info);
    vector_deinit(&module->functions);
    code_deinit(&module->code);
    unwind_deinit(&module->unwind);
    relocations_deinit(&module->relocations);
    vector_deinit(&module->usdt.all);
    map_deinit(&module->searches);
    go_table_deinit(&module->go);
    symbols_deinit(&module->symbols);
    debug_file_close(&module->debug);
    vector_deinit(&module->debug_directories);
    arena_deinit(&module->arena);
    elf_file_close(&module->file);

    free(module);
}

void module_add_debug_directory(struct module *module, const char *directory)
{
    vector_push(&module->debug_directories, arena_copy_string(&module->arena, directory));
}

const char *module_path(const struct module *module)
{
    return module->path;
}

const char *module_name(const struct module *module)
{
    const char *slash = strrchr(module->path, '/');
    return slash ? slash + 1 : module->path;
}

const char *module_soname(const struct module *module)
{
    const uint64_t offset = elf_file_dynamic(&module->file, DT_SONAME);
    return offset ? elf_file_dynamic_string(&module->file, offset) : NULL;
}

bool module_is_go(const struct module *module)
{
    return go_is_program(&module->file);
}

const struct load_segment *module_segments(const struct module *module, size_t *count)
{
    *count = module->file.segments.count;
    return module->file.segments.items;
}

const uint8_t *module_bytes(const struct module *module, uint64_t address, size_t size)
{
    return elf_file_bytes(&module->file, address, size);
}

bool module_may_have_debug_file(const struct module *module)
{
    return module->file.fd >= 0 || module->debug_directories.count;
}

static void add_debug_symbols(struct module *module)
{
    if (module->debug.elf)
        symbols_add_table(&module->symbols, module->debug.elf);
    debug_file_finish_reading(&module->debug);
}

const struct symbols *module_symbols(struct module *module)
{
    if (module->has_symbols)
        return &module->symbols;
    module->has_symbols = true;
    symbols_read(&module->symbols, &module->file);
    if (!module->symbols.has_full_table && module_may_have_debug_file(module)) {
        debug_file_open_local(&module->debug, &module->file, module->path,
                              &module->debug_directories);
        add_debug_symbols(module);
    }
    if (module_is_go(module))
        go_table_read(&module->go, &module->file, &module->symbols);
    return &module->symbols;
}

void module_fetch_symbols(struct module *module)
{
    if (module_symbols(module)->has_full_table || module->has_fetched ||
        !module_may_have_debug_file(module))
        return;
    module->has_fetched = true;
    debug_file_close(&module->debug);
    debug_file_open(&module->debug, &module->file, module->path, &module->debug_directories);
    add_debug_symbols(module);
}

const struct relocations *module_relocations(struct module *module)
{
    if (!module->has_relocations)
        relocations_read(&module->relocations, &module->file);
    module->has_relocations = true;
    return &module->relocations;
}

bool module_symbol(struct module *module, const char *name, uint64_t *value)
{
    const struct symbol *symbol = symbols_find(module_symbols(module), name);
    if (symbol)
        *value = symbol->value;
    return symbol != NULL;
}

bool module_symbol_ending(struct module *module, const char *ending, uint64_t *value)
{
    const struct symbols *symbols = module_symbols(module);
    vector_each(symbol, &symbols->all) {
        if (string_ends_with(symbol->name, ending)) {
            *value = symbol->value;
            return true;
        }
    }
    return false;
}

bool module_exports(struct module *module, const char *name)
{
    const struct symbol *symbol = symbols_find(module_symbols(module), name);
    return symbol && symbol->binding != STB_LOCAL && module_is_code_symbol(module, symbol);
}

bool module_implements(struct module *module, const char *name)
{
    return module_exports(module, name) &&
           symbols_find(module_symbols(module), name)->type != STT_GNU_IFUNC;
}

// The linker may store a name as the tail of another, but then it ends alike.
bool module_mentions(const struct module *module, const char *name)
{
    const char *string;
    for (uint64_t at = 0; (string = elf_file_dynamic_string(&module->file, at));
         at += strlen(string) + 1)
        if (string_ends_with(string, name))
            return true;
    return false;
}

uint64_t module_debug_slot(struct module *module)
{
    const struct elf_file *file = &module->file;
    for (size_t i = 0; i < file->dynamic.count; i++)
        if (file->dynamic.items[i].d_tag == DT_DEBUG)
            return file->dynamic_address + i * sizeof(Elf64_Dyn) + offsetof(Elf64_Dyn, d_un);
    return 0;
}

// Decodes without the cost of laying out the whole module.
static bool decode_at(const struct module *module, uint64_t address,
                      struct instruction *instruction)
{
    const struct load_segment *segment = elf_file_segment_at(&module->file, address);
    if (!segment || !segment->executable)
        return false;
    const size_t size = min_u64(INSTRUCTION_MAX_LENGTH, segment->range.end - address);
    const uint8_t *bytes = module_bytes(module, address, size);
    if (bytes && module->has_code)
        return decoder_decode(module->code.decoder, bytes, size, address, instruction);
    return bytes && instruction_decode(bytes, size, address, instruction);
}

enum { STUB_LIMIT = 8 }; // instructions

uint64_t module_errno_slot(struct module *module)
{
    uint64_t at;
    struct instruction next;
    if (!module_symbol(module, "__errno_location", &at))
        return 0;
    for (size_t i = 0; i < STUB_LIMIT && decode_at(module, at, &next) && next.flow == FLOW_NEXT;
         i++) {
        if (next.relative_at && relocations_type_at(module_relocations(module), next.target) ==
                                    RELOCATION_THREAD_OFFSET)
            return next.target;
        at += next.length;
    }
    return 0;
}

static bool follow_stub(const struct module *module, uint64_t address, uint64_t *slot, bool *pushes)
{
    struct instruction next;
    *pushes = false;
    for (size_t i = 0; i < STUB_LIMIT && decode_at(module, address, &next); i++) {
        if (next.flow == FLOW_JUMP_INDIRECT && next.relative_at) {
            *slot = next.target;
            return true;
        }
        if (next.flow != FLOW_NEXT && next.flow != FLOW_JUMP)
            return false;
        *pushes |= idiom_is_push(&next);
        address = next.flow == FLOW_JUMP ? next.target : instruction_end(&next);
    }
    return false;
}

// With no sections to go by, a PLT entry is nameless code that starts by pushing or by jumping
// through a word, and leaves through one that the loader fills with a function.
static bool looks_like_plt(struct module *module, uint64_t address)
{
    uint64_t slot;
    bool pushes;
    struct instruction first;
    const struct piece *piece = code_piece_at(module_code(module), address);
    if ((piece && piece->is_named) || !follow_stub(module, address, &slot, &pushes))
        return false;
    if (pushes)
        return slot == elf_file_dynamic(&module->file, DT_PLTGOT) + 2 * sizeof(uint64_t);
    if (!decode_at(module, address, &first) ||
        (first.flow != FLOW_JUMP_INDIRECT && !first.is_filler))
        return false;
    const unsigned type = relocations_type_at(module_relocations(module), slot);
    return type == RELOCATION_FUNCTION || type == RELOCATION_GLOBAL || type == RELOCATION_IFUNC;
}

bool module_is_plt(struct module *module, uint64_t address)
{
    vector_each(section, &module->file.sections)
        if (section->header.sh_flags & SHF_EXECINSTR &&
            range_contains(section_range(section), address))
            return string_starts_with(section->name, ".plt") || strcmp(section->name, ".iplt") == 0;
    return !module->file.sections.count && looks_like_plt(module, address);
}

bool module_plt_slot(struct module *module, uint64_t address, uint64_t *slot, bool *binds)
{
    return module_is_plt(module, address) && follow_stub(module, address, slot, binds);
}
