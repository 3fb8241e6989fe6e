// The sites where functions and coroutines are freed, after which their addresses may be reused.
#include "probes/interpreters/lua_finder.h"

struct members {
    const uint16_t *offsets;
    size_t count;
    unsigned seen; // a bit for each
};

static enum path_verdict judge_members(void *context, const struct path *path)
{
    struct members *members = context;
    struct path_word holder;
    for (size_t i = 0; i < members->count; i++)
        if (path_reads_word(path, members->offsets[i], &holder) && !holder.offset &&
            holder.origin == path_first_argument(1).origin)
            members->seen |= 1U << i;
    return members->seen == (1U << members->count) - 1 ? PATH_FOUND : PATH_GO_ON;
}

// Whether it is small, and loads all those pointers from its second argument.
static bool takes_apart(const struct finder *finder, const struct function *function,
                        const uint16_t *offsets, size_t count)
{
    enum { LARGEST = 640 };
    struct path path;
    struct members members = {offsets, count, 0};
    return function->range.end - function->range.start <= LARGEST &&
           path_find(&(struct path_search){module_flow(finder->module, function), judge_members,
                                           &members},
                     function->range.start, &path);
}

// luaE_freethread is called from where luaF_freeproto is. Without it, the calls of a coroutine that
// is never finished would stay open.
static void find_abandoning(const struct finder *finder, const function_vector *reached,
                            const struct function *free_proto)
{
    SCOPED_VECTOR function_vector neighbours = {0};
    vector_each(function, reached)
        if (vector_find(each, &module_flow(finder->module, *function)->instructions,
                        finder_callee(finder, each) == free_proto))
            vector_push(&neighbours, *function);
    const size_t callers = neighbours.count;
    finder_add_callees(finder, &neighbours, 1);
    const uint16_t stack = finder->layout->state_stack;
    for (size_t i = callers; i < neighbours.count; i++)
        if (neighbours.items[i] != free_proto &&
            takes_apart(finder, neighbours.items[i], &stack, 1))
            finder_hook_entry(finder, LUA_HOOK_ABANDON, neighbours.items[i], 1);
    finder_hook_entry(finder, LUA_HOOK_ABANDON,
                      module_function_named(finder->module, "lua_resetthread"), 0);
    finder_hook_entry(finder, LUA_HOOK_ABANDON,
                      module_function_named(finder->module, "lua_closethread"), 0);
}

bool finder_find_freeing(const struct finder *finder)
{
    enum { MOST_CALLS = 5 };
    const struct lua_layout *layout = finder->layout;
    const uint16_t parts[] = {layout->proto_code, layout->proto_children, layout->proto_constants,
                              layout->proto_locals, layout->proto_upvalues};
    SCOPED_VECTOR function_vector reached = {0};
    finder_add_named(finder, &reached, "lua_close");
    finder_add_callees(finder, &reached, MOST_CALLS);
    const struct function **found =
        vector_find(each, &reached, takes_apart(finder, *each, parts, COUNT_OF(parts)));
    if (found)
        find_abandoning(finder, &reached, *found);
    return found && finder_hook_entry(finder, LUA_HOOK_FREE, *found, 0);
}
