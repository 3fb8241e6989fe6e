// Line probes in Lua. As for Lua's own hook, a line starts with an instruction that follows one of
// another line, or that is reached by a jump back. A step says which instruction of a probed line a
// call has just run. So that it can be erased, the instruction after that is never passed over.
#include "lang/runtime/lua_hit.h"

// Opcodes of 5.4.
enum { LUA_OP_FOR_PREPARE = 75, LUA_OP_VARARG_PREPARE = 81 };

// The keys of one state's calls are close together, so that they do not share words.
static uint64_t lua_call_key(const struct lua_hit *hit, uint64_t call)
{
    const uint64_t depth = lua_depth_of(hit, lua_word(hit, call + hit->layout->call_function));
    return hash_word(hit->state) + depth + (depth / LUA_STEP_WORDS << 32);
}

static _Atomic uint64_t *lua_step_word(const struct lua_hit *hit, uint64_t key)
{
    return &hit->process->steps[key % LUA_STEP_WORDS];
}

// The low bit says that other functions have run since.
static uint64_t lua_step(uint64_t key, uint32_t pc)
{
    return key >> 32 << 32 | pc;
}

static bool lua_starts_line(struct script_walk *walk, const struct lua_call *call, uint64_t key,
                            uint64_t step, uint32_t line)
{
    // The preparation of variable arguments belongs to no line.
    if (call->pc == 0 ||
        (call->pc == 1 && lua_fetch(walk, call->code, 0).opcode == LUA_OP_VARARG_PREPARE))
        return true;
    // Another call has taken the word, so a return from it is the likely way here.
    if (step && step >> 32 != key >> 32)
        return lua_line(walk, call->body, call->pc - 1) != line;
    const uint32_t last = (uint32_t)(step - call->code) / LUA_INSTRUCTION_SIZE - 1;
    if (!(uint32_t)step || last >= call->pc || lua_line(walk, call->body, last) != line)
        return true;
    // Only an iterator and a comparison go on elsewhere than at the next instruction once they have
    // called. In 5.4 a loop's preparation goes straight on to its iterator, which is at its end.
    const struct lua_instruction before = lua_fetch(walk, call->code, last);
    if (before.opcode == LUA_OP_FOR_PREPARE)
        return call->pc == last + 1;
    return step & 1 && last + 1 != call->pc && before.operation < LUA_OP_EQ &&
           before.operation != LUA_OP_ITERATE;
}

// Returns the step that the call had, and leaves it none.
static uint64_t lua_take_step(const struct lua_hit *hit, uint64_t key)
{
    struct block *block = hit->context->block;
    const uint64_t stepped = block->lua_stepping;
    if (stepped) {
        block->lua_stepping = 0;
        atomic_fetch_sub_explicit(&hit->process->stepping, 1, memory_order_relaxed);
        if (stepped != key)
            atomic_fetch_or_explicit(lua_step_word(hit, stepped), 1, memory_order_relaxed);
    }
    _Atomic uint64_t *word = lua_step_word(hit, key);
    const uint64_t step = atomic_load_explicit(word, memory_order_relaxed);
    if (step >> 32 == key >> 32)
        atomic_store_explicit(word, lua_step(key, 0), memory_order_relaxed);
    return step;
}

static _Atomic uint64_t *lua_pc_word(const struct lua_hit *hit, uint64_t pc)
{
    return &hit->process->idle_pcs[(pc >> LUA_PC_SHIFT) % LUA_PC_WORDS];
}

static __attribute__((noinline)) void
lua_run_instruction(const struct lua_hit *hit, uint64_t address, uint64_t pc, uint64_t step)
{
    struct context *context = hit->context;
    struct script_walk walk = lua_begin_reading(hit);
    struct lua_call call = {
        .body = lua_proto_at(hit, lua_word(hit, address + hit->layout->call_function))};
    call.code = lua_word(hit, call.body + hit->layout->proto_code);
    call.count = lua_part(hit, call.body + hit->layout->proto_code_size, sizeof call.count);
    if (!lua_set_pc(&call, pc))
        return;
    const uint32_t function = lua_function_of(hit, call.body);
    const uint32_t line = function ? lua_line(&walk, call.body, call.pc) : 0;
    const struct lua_instruction instruction = lua_fetch(&walk, call.code, call.pc);
    if (!line || instruction.opcode == LUA_OP_VARARG_PREPARE ||
        !script_has_line(context, function, line)) {
        atomic_store_explicit(lua_pc_word(hit, pc), pc, memory_order_relaxed);
        return;
    }
    context->script =
        (struct script_values){.frame = address, .state = hit->state, .position = call.pc + 1};
    const uint64_t key = lua_call_key(hit, address);
    if (lua_starts_line(&walk, &call, key, step, line))
        script_line(context, function, line, context->values[VALUE_STACK_POINTER]);
    // A call may wait for long, and other threads would meanwhile pass over nothing.
    const bool leaves = instruction.operation == LUA_OP_CALL ||
                        instruction.operation == LUA_OP_TAIL_CALL ||
                        instruction.operation == LUA_OP_RETURN;
    atomic_store_explicit(lua_step_word(hit, key), lua_step(key, pc) | leaves,
                          memory_order_relaxed);
    if (!leaves) {
        context->block->lua_stepping = key;
        atomic_fetch_add_explicit(&hit->process->stepping, 1, memory_order_relaxed);
    }
}

void lua_follow_instruction(const struct lua_hit *hit)
{
    const struct lua_layout *layout = hit->layout;
    const uint64_t call = lua_word(hit, hit->state + layout->state_call);
    const uint64_t pc = layout->minor == 2 || layout->minor == 3
                            ? lua_word(hit, call + layout->call_pc)
                            : lua_value_in(hit, hit->hook.operand);
    const uint64_t step = lua_take_step(hit, lua_call_key(hit, call));
    if (atomic_load_explicit(lua_pc_word(hit, pc), memory_order_relaxed) != pc)
        lua_run_instruction(hit, call, pc, step);
}

void lua_forget_instructions(const struct lua_hit *hit, uint64_t proto)
{
    const uint64_t code = lua_word(hit, proto + hit->layout->proto_code);
    const uint64_t count = lua_part(hit, proto + hit->layout->proto_code_size, sizeof(uint32_t));
    for (uint64_t i = 1; i <= min_u64(count, LUA_PC_WORDS); i++) {
        _Atomic uint64_t *word = lua_pc_word(hit, code + i * LUA_INSTRUCTION_SIZE);
        if (atomic_load_explicit(word, memory_order_relaxed))
            atomic_store_explicit(word, 0, memory_order_relaxed);
    }
}
