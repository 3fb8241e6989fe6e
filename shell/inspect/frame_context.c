#include "shell/inspect/frame_context.h"

#include "lang/compile/compile.h"
#include "probes/providers/match.h"
#include "probes/search/search.h"

#include <inttypes.h>
#include <string.h>

struct placed_point_search {
    struct arena *arena;
    const struct probe *probe;
    struct module *module;
    const struct placed_point *found;
};

static void keep_point(void *context, const struct point *point)
{
    struct placed_point_search *search = context;
    const struct probe *probe = search->probe;
    if (strcmp(point->module_name, probe->module) != 0 ||
        strcmp(point->function_name, probe->function) != 0 || strcmp(point->name, probe->name) != 0)
        return;
    struct placed_point placed = {search->module, *point, search->found};
    placed.point.provider = arena_copy_string(search->arena, point->provider);
    placed.point.module_name = arena_copy_string(search->arena, point->module_name);
    placed.point.function_name = arena_copy_string(search->arena, point->function_name);
    placed.point.name = arena_copy_string(search->arena, point->name);
    placed.point.refusal = placed.point.note = NULL;
    search->found = arena_copy(search->arena, &placed, sizeof placed);
}

const struct placed_point *point_cache_find(struct point_cache *cache,
                                            const struct module_map *module_map,
                                            const struct probe *probe)
{
    SCOPED_TEXT struct text names = {0};
    text_printf(&names, "%s:%s:%s:%s", probe->provider, probe->module, probe->function,
                probe->name);
    const uint64_t key = hash_bytes(names.bytes, names.length);
    struct placed_point_search search = {&cache->arena, probe,
                                         .found = map_get(&cache->points, key)};
    if (search.found)
        return search.found;
    const struct description by_names = {probe->provider, probe->module, probe->function,
                                         probe->name, .text = names.bytes};
    const struct description *description =
        probe->clause_count ? &probe->clauses[0]->description : &by_names;
    struct error ignored;
    providers_match(description, NULL, keep_point, &search, &ignored);
    vector_each(loaded, &module_map->modules) {
        search.module = loaded->module;
        if (*probe->module && search_module(loaded, probe->module))
            providers_match(description, loaded, keep_point, &search, &ignored);
    }
    if (search.found)
        map_put(&cache->points, key, (void *)search.found);
    return search.found;
}

// After a tail call, a function returns from another's code.
static void find_probed(struct frame_context *context, const struct placed_point *placed)
{
    const uint64_t pc = context->snapshot->registers.pc;
    for (; placed; placed = placed->next) {
        const struct point *point = &placed->point;
        if (!placed->module)
            context->probed = *point;
        vector_each(loaded, &context->module_map.modules) {
            if (loaded->module != placed->module)
                continue;
            const bool is_here = point->kind == POINT_RETURN
                                     ? !context->probed.provider ||
                                           range_contains(point->function->range, pc - loaded->bias)
                                     : point->address == pc - loaded->bias;
            if (is_here) {
                context->probed = *point;
                context->probed_module = loaded;
            }
        }
    }
}

static size_t read_memory(void *context, uint64_t address, void *buffer, size_t size)
{
    return frame_context_read(context, address, buffer, size);
}

struct frame_context *frame_context_create(struct session *session, struct program *program,
                                           struct point_cache *cache,
                                           struct thread_snapshot *snapshot)
{
    struct frame_context *context = memory_zeroed(sizeof *context);
    *context = (struct frame_context){.session = session, .program = program, .snapshot = snapshot};
    context->memory =
        (struct value_memory){{read_memory, context}, .module_map = &context->module_map};
    module_map_init(&context->module_map, session, snapshot ? snapshot->pid : 0,
                    context->memory.reader);
    if (snapshot)
        context->runtimes = session_script_runtimes(session, snapshot->pid);
    if (snapshot && snapshot->probe && !snapshot->script.is_set)
        find_probed(context, point_cache_find(cache, &context->module_map, snapshot->probe));
    if (snapshot)
        frame_context_reset_frames(context);
    return context;
}

void frame_context_destroy(struct frame_context *context)
{
    if (!context)
        return;
    vector_deinit(&context->frames);
    vector_deinit(&context->scripts);
    module_map_deinit(&context->module_map);
    if (context->is_in_history)
        arena_adopt(&context->history->arena, &context->arena);
    arena_deinit(&context->arena);
    free(context);
}

size_t frame_context_read(struct frame_context *context, uint64_t address, void *buffer,
                          size_t size)
{
    const pid_t pid = (pid_t)context->module_map.facts.pid;
    const struct memory_reader *memory =
        context->snapshot ? &context->snapshot->access.memory : NULL;
    size = min_u64(size, -address);
    const size_t got = memory ? memory->read(memory->context, address, buffer, size)
                              : inspection_read(context->session, pid, address, buffer, size);
    if (!context->memory.is_copy)
        inspection_unpatch(context->session, pid, address, buffer, got);
    return context->history ? history_filter_read(context->history, address, buffer, size, got)
                            : got;
}

bool frame_context_explain_unread(const struct frame_context *context, uint64_t address,
                                  struct error *error)
{
    if (!context->snapshot && !context->module_map.modules.count)
        return error_set(error, "the target has ended, so its memory cannot be read");
    if (address < LEAST_PAGE_SIZE)
        return error_set(error, "cannot read memory at 0x%" PRIx64 ": a pointer is null", address);
    if (context->memory.is_copy)
        return error_set(error,
                         "the memory at 0x%" PRIx64 " was not copied; break stops the thread, so "
                         "that all of it can be read",
                         address);
    return error_set(error, "cannot read memory at 0x%" PRIx64, address);
}

bool frame_context_explain_no_thread(struct error *error)
{
    return error_set(error, "no thread is stopped; use break or snap first");
}

// The executable's comes first.
const struct function *frame_context_find_function(struct frame_context *context, const char *name,
                                                   const struct loaded_module **loaded)
{
    const struct function *found = NULL;
    // A star in a signature or a Go method is no wildcard, and *:: stands for any namespace.
    const bool is_wild = scan_to_sign(name + string_starts_with(name, "*::"), "*?[");
    if (!*name || is_wild || string_starts_with(name, "0x"))
        return NULL;
    vector_each(each, &context->module_map.modules) {
        if (found && !each->is_executable)
            continue;
        SCOPED_SEARCH struct function_search search = {0};
        search_functions(each, name, &search);
        if (search.matches.count) {
            found = search.matches.items->function;
            *loaded = each;
        }
    }
    return found;
}
