#include "probes/module/contents.h"

#include "base/page_size.h"
#include "base/text.h"
#include "probes/elf/debuginfod.h"
#include "probes/module/demangle.h"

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
    map_each(entry, &module->caches)
        if (((const struct module_cache *)entry->key)->deinit)
            ((const struct module_cache *)entry->key)->deinit(entry->value);
    map_deinit(&module->caches);
    map_deinit(&module->aliases);
    vector_deinit(&module->functions);
    code_deinit(&module->code);
    if (module->effects)
        effects_destroy(module->effects);
    unwind_deinit(&module->unwind);
    vector_deinit(&module->relocations.all);
    vector_deinit(&module->go.functions);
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

void *module_cache(struct module *module, const struct module_cache *cache)
{
    void *state = map_get(&module->caches, (uintptr_t)cache);
    if (!state) {
        state = arena_allocate(&module->arena, cache->size);
        map_put(&module->caches, (uintptr_t)cache, state);
    }
    return state;
}

const char *module_path(const struct module *module)
{
    return module->path;
}

const char *module_name(const struct module *module)
{
    return basename(module->path);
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

bool module_is_loader(const struct module *module)
{
    return !module->file.is_fixed && !(elf_file_dynamic(&module->file, DT_FLAGS_1) & DF_1_PIE) &&
           module_mentions(module, "_dl_debug_state");
}

uint64_t module_entry(const struct module *module)
{
    return module->file.entry;
}

uint64_t module_relro_page(const struct module *module)
{
    return module->file.relro_page;
}

uint64_t module_dynamic_address(const struct module *module)
{
    return module->file.dynamic_address;
}

const struct load_segment *module_segments(const struct module *module, size_t *count)
{
    *count = module->file.segments.count;
    return module->file.segments.items;
}

struct range module_next_stretch(const struct module *module, uint64_t address)
{
    size_t count;
    const struct load_segment *segments = module_segments(module, &count);
    struct range stretch = {0};
    for (const struct load_segment *each = segments; each < segments + count; each++) {
        const uint64_t start = align_down(each->range.start, page_size());
        if (start > stretch.end && stretch.end > address)
            break;
        if (start > stretch.end)
            stretch.start = start;
        stretch.end = max_u64(stretch.end, align_up(each->memory_end, page_size()));
    }
    return stretch.end > address ? stretch : (struct range){0};
}

const uint8_t *module_bytes(const struct module *module, uint64_t address, size_t size)
{
    return elf_file_bytes(&module->file, address, size);
}

bool module_may_have_debug_file(const struct module *module)
{
    return module->file.fd >= 0 || module->debug_directories.count;
}

static void add_debug_symbols(struct module *module, bool may_download)
{
    debug_file_open(&module->debug, &module->file, module->path, &module->debug_directories,
                    may_download);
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
    if (!module->symbols.has_full_table && module_may_have_debug_file(module))
        add_debug_symbols(module, false);
    if (module_is_go(module))
        go_table_read(&module->go, &module->file, module_relocations(module), &module->symbols);
    return &module->symbols;
}

void module_fetch_symbols(struct module *module)
{
    const struct download *pending = module->debug.pending;
    if (pending && !debuginfod_is_pending(pending))
        module->has_fetched = false;
    if (module_symbols(module)->has_full_table || module->has_fetched ||
        !module_may_have_debug_file(module))
        return;
    module->has_fetched = true;
    debug_file_close(&module->debug);
    add_debug_symbols(module, true);
}

const struct relocations *module_relocations(struct module *module)
{
    if (!module->has_relocations)
        relocations_read(&module->relocations, &module->file);
    module->has_relocations = true;
    return &module->relocations;
}

// What a name has been found to be, in the module's table as it was.
struct lookup {
    const char *name;
    const struct elf_symbol *table, *symbol;
    size_t table_size;
};

static void lookups_deinit(void *lookups)
{
    map_deinit(lookups);
}

// Each new plan asks for the same names, while a thread waits.
static bool look_up(struct module *module, const char *name, bool is_ending, uint64_t *value)
{
    static const struct module_cache cache = {sizeof(struct map), lookups_deinit};
    const struct symbols *symbols = module_symbols(module);
    struct map *lookups = module_cache(module, &cache);
    const uint64_t key = hash_string(name) + is_ending;
    struct lookup *known = map_get(lookups, key);
    if (!known || known->table != symbols->all.items || known->table_size != symbols->all.count ||
        strcmp(known->name, name) != 0) {
        known = arena_new(&module->arena, struct lookup);
        *known = (struct lookup){
            arena_copy_string(&module->arena, name), symbols->all.items,
            is_ending ? vector_find(each, &symbols->all, string_ends_with(each->name, name))
                      : symbols_find(symbols, name),
            symbols->all.count};
        map_put(lookups, key, known);
    }
    if (known->symbol)
        *value = known->symbol->value;
    return known->symbol != NULL;
}

bool module_symbol(struct module *module, const char *name, uint64_t *value)
{
    return look_up(module, name, false, value);
}

bool module_symbol_ending(struct module *module, const char *ending, uint64_t *value)
{
    return look_up(module, ending, true, value);
}

bool module_has_rust(struct module *module)
{
    struct verdict {
        bool is_known, has_rust;
    };
    static const struct module_cache cache = {.size = sizeof(struct verdict)};
    struct verdict *verdict = module_cache(module, &cache);
    if (!verdict->is_known)
        *verdict = (struct verdict){
            true, vector_find(each, &module_symbols(module)->all, demangle_is_rust(each->name))};
    return verdict->has_rust;
}

bool module_exports(struct module *module, const char *name)
{
    const struct elf_symbol *symbol = symbols_find(module_symbols(module), name);
    return symbol && symbol->binding != STB_LOCAL && module_is_code_symbol(module, symbol);
}

bool module_implements(struct module *module, const char *name)
{
    return module_exports(module, name) &&
           symbols_find(module_symbols(module), name)->type != STT_GNU_IFUNC;
}

// The linker may store a name as the tail of a longer one, so it is endings that are compared.
bool module_mentions(const struct module *module, const char *name)
{
    const struct elf_file *file = &module->file;
    const size_t size = elf_file_dynamic(file, DT_STRSZ);
    const uint8_t *strings =
        size ? elf_file_bytes(file, elf_file_dynamic(file, DT_STRTAB), size) : NULL;
    return strings && memmem(strings, size, name, strlen(name) + 1);
}

uint64_t module_debug_slot(struct module *module)
{
    const struct elf_file *file = &module->file;
    for (size_t i = 0; i < file->dynamic.count; i++)
        if (file->dynamic.items[i].d_tag == DT_DEBUG)
            return file->dynamic_address + i * sizeof(Elf64_Dyn) + offsetof(Elf64_Dyn, d_un);
    return 0;
}

// A stripped Go program has no symbol for its list of goroutines. The function that appends to it
// refers to its address, length and capacity, and to no other three words in a row.
static bool find_goroutines_by_use(struct module *module, uint64_t *list)
{
    const struct function *function = module_function_named(module, "runtime.allgadd");
    if (!function)
        return false;
    SCOPED_VECTOR address_vector words = {0};
    vector_each(instruction, &module_flow(module, function)->instructions)
        if (instruction->relative_at)
            vector_push(&words, instruction->target);
    addresses_sort(&words);
    size_t found = 0;
    vector_each(word, &words) {
        if (addresses_contain(&words, *word + sizeof *word) &&
            addresses_contain(&words, *word + 2 * sizeof *word)) {
            *list = *word;
            found++;
        }
    }
    return found == 1;
}

bool module_goroutine_list(struct module *module, uint64_t *list)
{
    return module_is_go(module) &&
           (module_symbol(module, "runtime.allgs", list) || find_goroutines_by_use(module, list));
}

uint64_t module_go_types(struct module *module)
{
    return go_types_address(&module->file, module_relocations(module), module_symbols(module));
}
