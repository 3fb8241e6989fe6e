// Nothing global leads to a state, so the heap is searched for one. From there only what is in use
// is followed, which a running program is slow to free.
#include "probes/interpreters/lua_list.h"

#include "base/map.h"
#include "lang/runtime/interpreters/lua.h"
#include "probes/interpreters/lua.h"

#include <inttypes.h>
#include <string.h>

enum {
    MOST_SEARCHED = 256 << 20, // bytes
    MOST_PAGES = 1 << 16,
    MOST_OBJECTS = 1 << 19,
    MOST_OF_ONE_OBJECT = 1 << 14,
    MOST_INSTRUCTIONS = 1 << 20,
};

struct lua_lister {
    struct memory_reader memory;
    struct map pages; // copies, by number
    struct script_walk walk;
    address_vector queue;
    struct map seen;
    script_function_callback *found;
    void *context;
    bool has_gap;
};

static void lister_deinit(struct lua_lister *lister)
{
    map_each(page, &lister->pages)
        free(page->value);
    map_deinit(&lister->pages);
    map_deinit(&lister->seen);
    vector_deinit(&lister->queue);
}

static bool read_cached(void *context, uint64_t address, void *buffer, size_t size)
{
    struct lua_lister *lister = context;
    const struct memory_reader memory = lister->memory;
    uint8_t *page = map_get(&lister->pages, address / LEAST_PAGE_SIZE);
    if (size > LEAST_PAGE_SIZE - address % LEAST_PAGE_SIZE ||
        (!page && lister->pages.count == MOST_PAGES))
        return memory.read(memory.context, address, buffer, size) == size;
    if (!page) {
        page = memory_zeroed(LEAST_PAGE_SIZE);
        if (memory.read(memory.context, address / LEAST_PAGE_SIZE * LEAST_PAGE_SIZE, page,
                        LEAST_PAGE_SIZE) != LEAST_PAGE_SIZE) {
            free(page);
            return false;
        }
        map_put(&lister->pages, address / LEAST_PAGE_SIZE, page);
    }
    memcpy(buffer, page + address % LEAST_PAGE_SIZE, size);
    return true;
}

static void enqueue(struct lua_lister *lister, uint64_t object)
{
    if (!object || lister->queue.count == MOST_OBJECTS || map_get(&lister->seen, object))
        return;
    map_put(&lister->seen, object, lister);
    vector_push(&lister->queue, object);
}

static void meet(void *context, struct lua_reference reference)
{
    enqueue(context, reference.object);
    enqueue(context, reference.proto);
}

static void append_parameters(struct script_walk *walk, uint64_t proto, struct text *text)
{
    const struct lua_layout *layout = lua_layout_of(walk);
    const unsigned count = script_byte(walk, proto + layout->proto_parameter_count);
    for (unsigned i = 0; i < count; i++) {
        const struct script_text name = script_begin_function(walk);
        lua_append_string(walk, name, lua_local_name(walk, proto, 0, i));
        text_printf(text, "%s%.*s", i ? ", " : "", *name.length, name.bytes);
    }
    if (script_byte(walk, proto + layout->proto_is_vararg))
        text_printf(text, "%s...", count ? ", " : "");
}

static void report(struct lua_lister *lister, uint64_t state, uint64_t proto)
{
    struct script_walk *walk = &lister->walk;
    const struct lua_layout *layout = lua_layout_of(walk);
    SCOPED_VECTOR VECTOR(uint32_t) lines = {0};
    SCOPED_TEXT struct text file = {0}, parameters = {0};
    struct lua_identity identity;
    const uint64_t children = script_pointer(walk, proto + layout->proto_children);
    for (uint64_t i = script_int(walk, proto + layout->proto_child_count);
         i-- > 0 && !walk->has_failed && i < MOST_OBJECTS;)
        enqueue(lister, script_pointer(walk, children + i * sizeof children));
    const uint32_t count =
        min_u64(script_int(walk, proto + layout->proto_code_size), MOST_INSTRUCTIONS);
    for (uint32_t pc = 0; pc < count && !walk->has_failed; pc++) {
        const uint32_t line = lua_line(walk, proto, pc);
        if (line && (!lines.count || vector_last(&lines) != line))
            vector_push(&lines, line);
    }
    append_parameters(walk, proto, &parameters);
    lua_identify_function(walk, state, proto, &identity);
    text_append(&file, walk->name.file, walk->name.file_length);
    char line[sizeof identity.line.bytes + 1], name[sizeof line], alias[sizeof line];
    const struct lua_name *other = &identity.names[identity.name_count > 1];
    snprintf(line, sizeof line, "%.*s", identity.line.length, identity.line.bytes);
    snprintf(name, sizeof name, "%.*s", identity.names->length, identity.names->bytes);
    snprintf(alias, sizeof alias, "%.*s", other->length, other->bytes);
    struct script_function function = {
        .module = text_string(&file) + identity.file_start,
        .function = name,
        .module_alias = text_string(&file),
        .function_alias = line,
        .file = text_string(&file),
        .first_line = identity.first_line,
        .last_line = identity.last_line,
        .lines = lines.items,
        .line_count = lines.count,
        .parameters = text_string(&parameters),
    };
    lister->found(lister->context, &function);
    function.function_alias = alias;
    if (identity.name_count > 1)
        lister->found(lister->context, &function);
}

// Lua moves a stack as it grows or shrinks, and may have been preempted halfway, for as long as all
// the listings take. Then the base call or the top does not point into the stack.
static bool is_stack_in_place(struct script_walk *walk, uint64_t state)
{
    const struct lua_layout *layout = lua_layout_of(walk);
    const uint64_t stack = script_pointer(walk, state + layout->state_stack);
    return script_pointer(walk, lua_base_call(walk, state) + layout->call_function) == stack &&
           script_pointer(walk, state + layout->state_top) >= stack && !walk->has_failed;
}

static void list_state(struct lua_lister *lister, uint64_t state)
{
    struct script_walk *walk = &lister->walk;
    const struct lua_layout *layout = lua_layout_of(walk);
    size_t next = lister->queue.count;
    enqueue(lister, state);
    enqueue(lister, script_pointer(walk, script_pointer(walk, state + layout->state_global) +
                                             layout->global_registry));
    for (; next < lister->queue.count; next++) {
        const uint64_t object = lister->queue.items[next];
        walk->has_failed = false;
        if (lua_is_proto(walk, object))
            report(lister, state, object);
        else
            lua_each_reference(walk, object, MOST_OF_ONE_OBJECT, meet, lister);
        lister->has_gap |=
            lua_tag_at(walk, object) == LUA_THREAD && !is_stack_in_place(walk, object);
    }
}

// A main state is allocated together with what all its coroutines share, which comes right after.
static size_t search_range(struct lua_lister *lister, struct range range)
{
    enum { PIECE = 1 << 18, LARGEST_STATE = 256 };
    struct script_walk *walk = &lister->walk;
    const struct lua_layout *layout = lua_layout_of(walk);
    SCOPED_MEMORY uint64_t *words = memory_zeroed(PIECE);
    size_t states = 0;
    for (uint64_t start = range.start; start < range.end; start += PIECE) {
        const size_t size = lister->memory.read(lister->memory.context, start, words,
                                                min_u64(PIECE, range.end - start));
        for (size_t i = 0; i < size / sizeof *words; i++) {
            const uint64_t state = start + i * sizeof *words - layout->state_global;
            if (words[i] - state > LARGEST_STATE || words[i] - state < layout->state_recovery ||
                lua_tag_at(walk, state) != LUA_THREAD ||
                lua_tag_at(walk, words[i] + layout->global_registry) != LUA_TABLE ||
                lua_main_state(walk, state) != state)
                continue;
            list_state(lister, state);
            states++;
        }
    }
    return states;
}

// The list is whole only if all the heap could be searched, and every stack read.
bool lua_list(const struct loaded_module *loaded, script_function_callback *found, void *context)
{
    struct lua_build build;
    struct script_runtimes runtimes = {0};
    char path[64], line[512];
    snprintf(path, sizeof path, "/proc/%" PRIu32 "/smaps", loaded->pid);
    SCOPED_FILE FILE *maps = fopen(path, "re");
    if (!maps || !loaded->memory.read || !lua_identify(loaded->module, &build))
        return false;
    lua_add_runtime(loaded->module, loaded->bias, &build, &runtimes);
    SCOPED(lister_deinit)
    struct lua_lister lister = {
        loaded->memory, .walk = {.runtimes = &runtimes, .read = read_cached, .context = &lister},
        .found = found, .context = context};
    struct range range = {0};
    size_t states = 0;
    uint64_t left = MOST_SEARCHED;
    bool is_whole = true;
    while (fgets(line, sizeof line, maps)) {
        char *end;
        const uint64_t start = strtoull(line, &end, 16);
        if (*end == '-') {
            range = (struct range){start, strtoull(end + 1, &end, 16)};
            if (!string_starts_with(end, " rw-p") || strchr(end, '/') || strstr(end, "[stack]"))
                range.end = range.start;
        } else if (string_starts_with(line, "Anonymous:") &&
                   strtoull(line + strlen("Anonymous:"), NULL, 10)) {
            const uint64_t size = min_u64(range.end - range.start, left);
            is_whole &= size == range.end - range.start;
            states += search_range(&lister, (struct range){range.start, range.start + size});
            left -= size;
        }
    }
    return states > 0 && is_whole && !lister.has_gap && lister.queue.count < MOST_OBJECTS;
}
