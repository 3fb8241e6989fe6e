#include "probes/interpreters/lua_finder.h"

#include "probes/module/contents.h"

// Hooks

static bool encode_place(struct operand operand, struct lua_place *place)
{
    const int64_t offset = operand.displacement / (operand.is_memory ? (int)sizeof(uint64_t) : 1);
    *place = (struct lua_place){operand.base, operand.is_memory, (int16_t)offset};
    return place->offset == offset;
}

static struct hook_filter filter_for(const struct lua_layout *layout, enum lua_hook_kind kind,
                                     struct operand state, struct operand operand)
{
    const int16_t call = (int16_t)layout->state_call;
    struct hook_filter filter = {.start = state};
    if (kind <= LUA_HOOK_SHORT_RETURN) {
        filter = (struct hook_filter){
            4, state,
            .path = {call, (int16_t)layout->call_function, 0, (int16_t)layout->closure_body}};
        if (kind != LUA_HOOK_ENTRY) {
            filter.tail_member = layout->call_tail_count ?: layout->call_status;
            filter.tail_bits = layout->call_tail_count ? UINT32_MAX : layout->status_tail;
        }
    } else if (kind == LUA_HOOK_CAUGHT || kind == LUA_HOOK_FAILED) {
        filter.kind = FILTER_LUA_STATUS;
    } else if (kind == LUA_HOOK_INSTRUCTION) {
        filter = layout->minor == 2 || layout->minor == 3
                     ? (struct hook_filter){2, state, .path = {call, (int16_t)layout->call_pc}}
                     : (struct hook_filter){.start = operand};
        filter.kind = FILTER_LUA_PC;
    } else if (kind != LUA_HOOK_FREE) {
        filter.kind = FILTER_LUA_STATE;
    }
    return filter;
}

bool finder_add_hook(const struct finder *finder, enum lua_hook_kind kind, struct spot spot)
{
    union lua_hook lua = {.kind = kind, .is_thrown = spot.is_thrown, .frame_size = spot.frame_size};
    if (!encode_place(spot.state, &lua.state) || !encode_place(spot.operand, &lua.operand))
        return false;
    struct hook hook = {.kind = HOOK_LUA, .address = spot.at->address, .offset = lua.word};
    if (!spot.is_thrown)
        hook.filter = filter_for(finder->layout, kind, spot.state, spot.operand);
    const struct flow *flow = module_flow_at(finder->module, hook.address);
    const uint64_t next = spot.edge == EDGE_BEFORE  ? hook.address
                          : spot.edge == EDGE_TAKEN ? spot.at->target
                                                    : instruction_end(spot.at);
    hook.filter.keeps_flags = !path_flags_are_dead(flow, flow_instruction_at(flow, next));
    if (!vector_find(site, finder->sites,
                     site->hook.address == hook.address && site->edge == spot.edge &&
                         site->hook.offset == hook.offset))
        vector_push(finder->sites, {.hook = hook, .edge = spot.edge});
    return true;
}

bool finder_hook_entry(const struct finder *finder, enum lua_hook_kind kind,
                       const struct function *function, unsigned state)
{
    const struct instruction *first =
        function ? flow_instruction_at(module_flow(finder->module, function), function->range.start)
                 : NULL;
    return first && finder_add_hook(finder, kind,
                                    (struct spot){first, EDGE_BEFORE, path_argument_place(state),
                                                  .operand = path_argument_place(1)});
}

// Functions

const struct function *finder_callee(const struct finder *finder,
                                     const struct instruction *instruction)
{
    if (instruction->flow != FLOW_CALL && !instruction_is_direct_jump(instruction))
        return NULL;
    const struct function *callee = module_function_at(finder->module, instruction->target);
    return callee && callee->range.start == instruction->target ? callee : NULL;
}

void finder_add_callees(const struct finder *finder, function_vector *functions, unsigned depth)
{
    for (size_t next = 0; depth-- > 0;) {
        for (const size_t end = functions->count; next < end; next++) {
            vector_each(each, &module_flow(finder->module, functions->items[next])->instructions) {
                const struct function *callee = finder_callee(finder, each);
                if (callee && callee != finder->loop &&
                    !vector_find(known, functions, *known == callee))
                    vector_push(functions, callee);
            }
        }
    }
}

void finder_add_named(const struct finder *finder, function_vector *functions, const char *name)
{
    const struct function *function = module_function_named(finder->module, name);
    if (function)
        vector_push(functions, function);
}

// Paths

static struct effect_place find_member(const struct finder *finder,
                                       const struct instruction *instruction, uint16_t member,
                                       bool is_written)
{
    const struct effect effect = module_effect_of(finder->module, instruction);
    struct effect parts[EFFECT_PARTS];
    const size_t count = effect_split(&effect, parts);
    for (size_t i = 0; i < count; i++) {
        const struct effect_place place = is_written ? parts[i].to : parts[i].memory;
        if (place.kind == PLACE_MEMORY && place.number != NUMBER_STACK && place.offset == member)
            return place;
    }
    return (struct effect_place){0};
}

struct effect_place finder_member_read(const struct finder *finder,
                                       const struct instruction *instruction, uint16_t member)
{
    return find_member(finder, instruction, member, false);
}

struct effect_place finder_member_written(const struct finder *finder,
                                          const struct instruction *instruction, uint16_t member)
{
    return find_member(finder, instruction, member, true);
}

static enum path_verdict judge_goal(void *context, const struct path *path)
{
    struct goal *goal = context;
    if ((path->calls && !goal->may_call) || (path->branches && !goal->may_branch))
        return PATH_GIVE_UP;
    if (goal->read && !goal->holder.origin)
        path_reads_member(path, goal->read, &goal->holder);
    if (goal->written && !goal->word.origin)
        path_writes_member(path, goal->written, &goal->word);
    const enum flow_kind flow = instruction_is_call(path->at) ? FLOW_CALL : path->at->flow;
    return (goal->address ? path->at->address == goal->address : flow == goal->flow) ? PATH_FOUND
                                                                                     : PATH_GO_ON;
}

bool finder_reach(const struct flow *flow, uint64_t start, struct goal *goal, struct path *path)
{
    return path_find(&(struct path_search){flow, judge_goal, goal}, start, path);
}

bool finder_reach_from_entry(const struct finder *finder, const struct function *function,
                             const struct instruction *instruction, struct path *path)
{
    struct goal goal = {instruction->address, .may_call = true, .may_branch = true};
    return finder_reach(module_flow(finder->module, function), function->range.start, &goal, path);
}
