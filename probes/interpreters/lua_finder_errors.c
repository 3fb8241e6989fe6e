// The sites where errors are caught, and where coroutines stop and go on.
#include "probes/interpreters/lua_finder.h"
#include "probes/module/contents.h"

// Whether the instruction tells a state where on the stack the record of a protected call is.
static bool begins_try(const struct finder *finder, const struct function *function,
                       const struct instruction *store, struct path_word *state)
{
    const uint16_t member = finder->layout->state_recovery;
    const struct effect_place to = finder_member_written(finder, store, member);
    struct path path;
    struct path_word record;
    if (!to.kind || !finder_reach_from_entry(finder, function, store, &path) ||
        !path_writes_member(&path, member, &record))
        return false;
    *state = path_address(&path, to);
    state->offset -= member;
    return path_is_on_stack(record);
}

static bool has_try(const struct finder *finder, const struct function *function)
{
    struct path_word state;
    return vector_find(each, &module_flow(finder->module, function)->instructions,
                       begins_try(finder, function, each, &state));
}

// luaD_rawrunprotected, unlike the functions that it may be inlined into, does not look at the
// state's call. It is NULL if it has been inlined everywhere.
static const struct function *find_protection(const struct finder *finder, const char *name)
{
    SCOPED_VECTOR function_vector reached = {0};
    finder_add_named(finder, &reached, name);
    finder_add_callees(finder, &reached, 2);
    vector_each(function, &reached) {
        if (!vector_find(each, &module_flow(finder->module, *function)->instructions,
                         finder_member_read(finder, each, finder->layout->state_call).kind) &&
            has_try(finder, *function))
            return *function;
    }
    return NULL;
}

enum protector { IN_RESUME, IN_PCALL, ELSEWHERE };

// Finds the spot's places, at a call during which the state's errors are caught. What catches them
// holds on to the state's call, in order to go back to it. In 5.1 it holds an offset, and
// luaD_pcall's fourth argument serves instead.
static bool locate_catcher(const struct finder *finder, const struct path *path,
                           struct path_word state, enum protector role, struct spot *spot)
{
    struct path_word survivor = path_first_argument(3);
    if (!path_locate(path, state, true, &spot->state))
        return false;
    if (role == IN_RESUME)
        return true;
    return (finder->layout->minor == 1
                ? role == IN_PCALL
                : path_find_member(path, state, finder->layout->state_call, &survivor)) &&
           path_locate(path, survivor, true, &spot->operand);
}

static bool hook_catcher(const struct finder *finder, enum protector role, struct spot spot)
{
    if (!spot.at)
        return false;
    return role == IN_RESUME ? finder_add_hook(finder, LUA_HOOK_FAILED, spot) &&
                                   finder_add_hook(finder, LUA_HOOK_STOPPED, spot)
                             : finder_add_hook(finder, LUA_HOOK_CAUGHT, spot);
}

struct catchers {
    unsigned hooked, missed;
};

static void hook_protected_calls(const struct finder *finder, const struct function *function,
                                 const struct function *protect, enum protector role,
                                 struct catchers *tally)
{
    const struct flow *flow = module_flow(finder->module, function);
    vector_each(call, &flow->instructions) {
        if (call->flow != FLOW_CALL || call->target != protect->range.start)
            continue;
        struct path path;
        struct spot spot = {flow_instruction_at(flow, instruction_end(call)), .edge = EDGE_BEFORE};
        const bool is_hooked =
            finder_reach_from_entry(finder, function, call, &path) &&
            locate_catcher(finder, &path, path_argument(&path, 0), role, &spot) &&
            hook_catcher(finder, role, spot);
        ++*(is_hooked ? &tally->hooked : &tally->missed);
    }
}

static bool is_same_place(struct operand a, struct operand b)
{
    return a.is_memory == b.is_memory && a.base == b.base && a.displacement == b.displacement;
}

// Compiled as C++, Lua catches with `try`, and may inline that. It is not known which landing pad
// belongs to which, so all of a function's must keep things in the same places.
static void hook_landing_pads(const struct finder *finder, const struct function *function,
                              enum protector role, struct catchers *tally)
{
    const struct flow *flow = module_flow(finder->module, function);
    const struct code *code = module_code(finder->module);
    SCOPED_VECTOR address_vector pads = {0};
    struct spot spot = {.edge = EDGE_BEFORE, .is_thrown = true};
    size_t tries = 0;
    bool is_sure = code->source->landing_pads(code->context, function->range, &pads);
    for (size_t i = 0; pads.count && i < flow->instructions.count; i++) {
        const struct spot last = spot;
        const struct instruction *store = &flow->instructions.items[i];
        struct goal call = {.flow = FLOW_CALL, .may_branch = true};
        struct path_word state;
        struct path path;
        if (!begins_try(finder, function, store, &state))
            continue;
        const bool is_located = finder_reach(flow, store->address, &call, &path) &&
                                finder_reach_from_entry(finder, function, path.at, &path) &&
                                locate_catcher(finder, &path, state, role, &spot);
        is_sure &= is_located && (!tries++ || (is_same_place(last.state, spot.state) &&
                                               is_same_place(last.operand, spot.operand)));
    }
    vector_each(pad, &pads) {
        spot.at = flow_instruction_at(flow, *pad);
        ++*(is_sure && tries && hook_catcher(finder, role, spot) ? &tally->hooked : &tally->missed);
    }
}

// Whether there are places where the functions catch errors, and all have been hooked.
static bool hook_catchers(const struct finder *finder, const function_vector *functions,
                          const struct function *protect, enum protector role)
{
    struct catchers tally = {0};
    vector_each(function, functions) {
        if (protect)
            hook_protected_calls(finder, *function, protect, role, &tally);
        if (*function != protect)
            hook_landing_pads(finder, *function, role, &tally);
    }
    return tally.hooked && !tally.missed;
}

// Lua 5.1 throws nothing for a yield, which is certain once it has set the state's status.
static bool hook_yield(const struct finder *finder)
{
    const struct function *yield = module_function_named(finder->module, "lua_yield");
    bool is_found = false;
    if (!yield)
        return false;
    vector_each(store, &module_flow(finder->module, yield)->instructions) {
        struct spot spot = {store, .edge = EDGE_AFTER};
        struct path path;
        if (finder_member_written(finder, store, finder->layout->state_status).kind)
            is_found = finder_reach_from_entry(finder, yield, store, &path) &&
                       path_locate(&path, path_first_argument(0), false, &spot.state) &&
                       finder_add_hook(finder, LUA_HOOK_STOPPED, spot);
    }
    return is_found;
}

// The other protected calls are of finalizers, of the handlers that close variables, and of the
// function that gives a chunk to load(). Most go through luaD_pcall too.
bool finder_find_unwinding(const struct finder *finder)
{
    const char *pcall = finder->layout->minor == 1 ? "lua_pcall" : "lua_pcallk";
    SCOPED_VECTOR function_vector resumers = {0}, callers = {0};
    finder_add_named(finder, &resumers, "lua_resume");
    finder_add_named(finder, &callers, pcall);
    if (!resumers.count)
        return false;
    const struct function *protect = find_protection(finder, pcall);
    finder_add_callees(finder, &resumers, 1);
    finder_add_callees(finder, &callers, 1);
    if (!hook_catchers(finder, &resumers, protect, IN_RESUME) ||
        !hook_catchers(finder, &callers, protect, IN_PCALL) ||
        (finder->layout->minor == 1 && has_try(finder, resumers.items[0]) && !hook_yield(finder)))
        return false;
    finder_add_named(finder, &callers, "lua_load");
    finder_add_callees(finder, &callers, 1);
    hook_catchers(finder, &callers, protect, ELSEWHERE);
    return finder_hook_entry(finder, LUA_HOOK_RESUME, resumers.items[0], 0);
}
