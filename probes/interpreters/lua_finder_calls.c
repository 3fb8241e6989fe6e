// The sites of calls, returns and lines. The interpreter reads a state's `hookmask` just where a
// debug hook would be told of one.
#include "disasm/idioms.h"
#include "probes/interpreters/lua_finder.h"
#include "probes/module/contents.h"

static bool reads_hook_mask(const struct finder *finder, const struct instruction *instruction)
{
    const uint16_t member = finder->layout->state_hook_mask;
    if (!idiom_may_use_offset(instruction, member))
        return false;
    const struct effect_place place = finder_member_read(finder, instruction, member);
    return place.kind && place.size <= sizeof(int) &&
           module_effect_of(finder->module, instruction).kind != EFFECT_ADDRESS;
}

static bool changes_calls(const struct finder *finder, const struct function *function)
{
    const struct flow *flow = module_flow(finder->module, function);
    return vector_find(each, &flow->instructions, reads_hook_mask(finder, each)) &&
           vector_find(each, &flow->instructions,
                       finder_member_written(finder, each, finder->layout->state_call).kind);
}

static bool is_jumped_to(const struct flow *flow, const struct instruction *instruction)
{
    return vector_find(jump, &flow->instructions,
                       instruction_is_direct_jump(jump) && jump->target == instruction->address);
}

// Calls before 5.4

// One hook before such a test is cheaper than one on each edge of the branch.
static bool is_bare_test(const struct finder *finder, const struct flow *flow,
                         const struct instruction *read, const struct instruction *branch)
{
    return instruction_end(read) == branch->address && !is_jumped_to(flow, branch) &&
           module_effect_of(finder->module, read).to.kind == PLACE_NONE;
}

// luaD_precall tests the mask once for a C function, which it then calls, and once for a Lua one.
// All of the call has been stored by the time that it branches.
static bool hook_old_entries(const struct finder *finder, const struct function *begin_call)
{
    const struct flow *flow = module_flow(finder->module, begin_call);
    bool is_found = false;
    vector_each(read, &flow->instructions) {
        struct path path, whole;
        struct goal leave = {.flow = FLOW_RETURN, .may_branch = true};
        struct goal branch = {.flow = FLOW_BRANCH, .read = finder->layout->state_hook_mask};
        if (!reads_hook_mask(finder, read) || !finder_reach(flow, read->address, &leave, &path))
            continue;
        struct spot spot = {.edge = EDGE_TAKEN};
        if (!finder_reach(flow, read->address, &branch, &path) ||
            !path_locate(&path, branch.holder, false, &spot.state) ||
            !finder_reach_from_entry(finder, begin_call, path.at, &whole) ||
            path_stack_depth(&whole) < 0)
            return false;
        spot.at = path.at;
        spot.frame_size = path_stack_depth(&whole) + RETURN_SLOT_SIZE;
        if (is_bare_test(finder, flow, read, path.at)) {
            spot.at = read;
            spot.edge = EDGE_BEFORE;
        } else if (finder_add_hook(finder, LUA_HOOK_ENTRY, spot)) {
            spot.edge = EDGE_AFTER;
        }
        is_found = true;
        if (!finder_add_hook(finder, LUA_HOOK_ENTRY, spot))
            return false;
    }
    return is_found;
}

// Of the loop's callees, two read the mask and change the state's call. luaD_precall is the larger.
static bool find_old_calls(struct finder *finder)
{
    SCOPED_VECTOR function_vector callees = {0}, found = {0};
    vector_push(&callees, finder->loop);
    finder_add_callees(finder, &callees, 1);
    vector_each(callee, &callees)
        if (*callee != finder->loop && changes_calls(finder, *callee))
            vector_push(&found, *callee);
    if (found.count != 2)
        return false;
    const struct range first = found.items[0]->range, second = found.items[1]->range;
    const size_t larger = second.end - second.start > first.end - first.start;
    finder->finish_call = found.items[!larger];
    return hook_old_entries(finder, found.items[larger]);
}

// Calls in 5.4

static const struct instruction *start_of_handler(const struct flow *flow,
                                                  const struct instruction *instruction)
{
    while (instruction > flow->instructions.items && instruction[-1].flow == FLOW_NEXT &&
           instruction_end(instruction - 1) == instruction->address)
        instruction--;
    return instruction;
}

// If a hook is set, OP_RETURN0 and OP_RETURN1 store their pc and call luaD_poscall after all. That
// shows where the pc and the state are, on that edge of their branch and so on the other.
static bool try_short_return(struct finder *finder, const struct instruction *read,
                             const struct instruction *branch, bool is_taken, struct spot *spot)
{
    const struct flow *flow = finder->loop_flow;
    struct goal call = {.flow = FLOW_CALL, .written = finder->layout->call_pc};
    struct path path, head;
    *spot = (struct spot){branch, .edge = is_taken ? EDGE_AFTER : EDGE_TAKEN};
    if (!finder_reach(flow, is_taken ? branch->target : instruction_end(branch), &call, &path) ||
        !path_source_of(call.word, &spot->operand) ||
        !path_source_of(path_argument(&path, 0), &spot->state))
        return false;
    finder->finish_call = finder_callee(finder, path.at);
    struct goal test = {.address = branch->address};
    if (finder_reach(flow, start_of_handler(flow, read)->address, &test, &head) &&
        path_source_of(path_word_at(&head, spot->state), &finder->state) &&
        path_source_of(path_word_at(&head, spot->operand), &finder->pc))
        finder->knows_dispatch = true;
    return true;
}

// Wherever else the loop reads the mask, it is starting a function.
static bool find_new_calls(struct finder *finder)
{
    const struct flow *flow = finder->loop_flow;
    size_t entries = 0, returns = 0;
    vector_each(read, &flow->instructions) {
        struct goal branch = {.flow = FLOW_BRANCH, .read = finder->layout->state_hook_mask};
        struct path path;
        struct spot spot;
        if (!reads_hook_mask(finder, read))
            continue;
        if (finder_reach(flow, read->address, &branch, &path) &&
            (try_short_return(finder, read, path.at, true, &spot) ||
             try_short_return(finder, read, path.at, false, &spot))) {
            returns += finder_add_hook(finder, LUA_HOOK_SHORT_RETURN, spot);
            continue;
        }
        spot = (struct spot){read, .edge = EDGE_BEFORE};
        if (!path_source_of(branch.holder, &spot.state) ||
            !finder_add_hook(finder, LUA_HOOK_ENTRY, spot))
            return false;
        entries++;
    }
    return entries > 0 && returns == 2;
}

// A call that is moved into a stub is slow, so the hook is after the instruction before it if it
// can be.
static bool find_returns(const struct finder *finder)
{
    const struct flow *flow = finder->loop_flow;
    bool is_found = false;
    vector_each(call, &flow->instructions) {
        if (call->flow != FLOW_CALL || call->target != finder->finish_call->range.start)
            continue;
        const bool is_joined = start_of_handler(flow, call) == call || is_jumped_to(flow, call);
        is_found =
            finder_add_hook(finder, LUA_HOOK_RETURN,
                            (struct spot){call - !is_joined, is_joined ? EDGE_BEFORE : EDGE_AFTER,
                                          .state = path_argument_place(0)});
    }
    return is_found;
}

bool finder_find_calls(struct finder *finder)
{
    return (finder->layout->minor < 4 ? find_old_calls(finder) : find_new_calls(finder)) &&
           finder->finish_call && find_returns(finder);
}

// Lines. The hook is on the jump to an instruction's handler, which is after any debug hook.

// Lua 5.1 stores its pc on the way to a hook.
static bool hook_old_dispatch(const struct finder *finder, const struct instruction *read)
{
    const struct lua_layout *layout = finder->layout;
    struct goal jump = {.flow = FLOW_JUMP_INDIRECT,
                        .may_branch = true,
                        .read = layout->state_hook_mask,
                        .written = layout->state_pc};
    struct goal call = {.flow = FLOW_CALL, .may_branch = true, .written = layout->state_pc};
    struct path path, to_hook;
    struct spot spot = {.edge = EDGE_BEFORE};
    if (!finder_reach(finder->loop_flow, read->address, &jump, &path) ||
        !path_locate(&path, jump.holder, false, &spot.state))
        return false;
    if (layout->state_pc && !(finder_reach(finder->loop_flow, read->address, &call, &to_hook) &&
                              path_locate(&path, call.word, false, &spot.operand)))
        return false;
    spot.at = path.at;
    return finder_add_hook(finder, LUA_HOOK_INSTRUCTION, spot);
}

bool finder_find_lines(const struct finder *finder)
{
    size_t jumps = 0;
    const size_t before = finder->sites->count;
    vector_each(each, &finder->loop_flow->instructions) {
        jumps += each->flow == FLOW_JUMP_INDIRECT;
        if (finder->layout->minor < 4 && reads_hook_mask(finder, each))
            hook_old_dispatch(finder, each);
        else if (finder->knows_dispatch && each->flow == FLOW_JUMP_INDIRECT)
            finder_add_hook(finder, LUA_HOOK_INSTRUCTION,
                            (struct spot){each, EDGE_BEFORE, finder->state, .operand = finder->pc});
    }
    return jumps > 0 && finder->sites->count - before == jumps;
}
