// Lua's own debug hooks belong to each coroutine and to the program, so sonde leaves them alone and
// hooks the interpreter's code, mostly where that looks whether to call one. A call is known by its
// state, and by how high on that state's stack its function is.
//
// Errors and yields leave by longjmp. They are seen where the protected call returns, at which time
// the calls that they left are still on the state's list.
//
// A function that makes a tail call loses its frame. Its call stays open, and ends with the one
// that took its place, which need not be probed itself.
#include "lang/runtime/lua_hooks.h"

#include "lang/runtime/lua_hit.h"

enum {
    LUA_YIELDED = 1,
    LUA_NO_MEMORY = 4,
    LUA_STATUS_PROTECTS = 1 << 4, // of a call of pcall that may be yielded across, from 5.2
    LUA_MOST_UNWOUND = 1 << 20,   // Lua's stack has at most a million values
};

// Of a function's names, it takes the first for which there is a probe.
static __attribute__((noinline)) uint32_t lua_adopt(const struct lua_hit *hit, uint64_t proto)
{
    struct script_walk walk = lua_begin_reading(hit);
    struct lua_identity found;
    lua_identify_function(&walk, hit->state, proto, &found);
    struct script_identity identity = {
        .language = SCRIPT_LUA,
        .module = lua_string_of(walk.name.file + found.file_start,
                                walk.name.file_length - found.file_start),
        .module_alias = lua_string_of(walk.name.file, walk.name.file_length),
        .function_alias = lua_string_of(found.line.bytes, found.line.length),
        .file = lua_string_of(walk.name.file, walk.name.file_length),
        .first_line = found.first_line,
        .last_line = found.last_line,
    };
    for (size_t i = 0;; i++) {
        identity.function = lua_string_of(found.names[i].bytes, found.names[i].length);
        const bool is_last = i + 1 >= found.name_count;
        const uint32_t function = is_last ? 0 : script_adopt(hit->context, 0, &identity);
        if (is_last ||
            (function && script_function_events(hit->context, function) & ~(1U << SCRIPT_LINE)))
            return script_adopt(hit->context, proto, &identity);
    }
}

uint32_t lua_function_of(const struct lua_hit *hit, uint64_t proto)
{
    uint32_t function;
    return script_cache_find(hit->context, proto, 0, &function) ? function : lua_adopt(hit, proto);
}

static void lua_set_idle(const struct lua_hit *hit, bool is_idle)
{
    _Atomic uint64_t *word =
        &hit->process->idle_states[(hit->state >> LUA_STATE_SHIFT) % LUA_STATE_WORDS];
    if (is_idle || atomic_load_explicit(word, memory_order_relaxed) == hit->state)
        atomic_store_explicit(word, is_idle ? hit->state : 0, memory_order_relaxed);
}

// The state must be running, so that its calls would be the thread's innermost.
static void lua_note_if_idle(const struct lua_hit *hit)
{
    struct script_activation innermost;
    if (!script_innermost(hit->context, SCRIPT_LUA, &innermost))
        lua_set_idle(hit, true);
}

// Calls

static uint64_t lua_caller_of(const struct lua_hit *hit, uint64_t call)
{
    const struct lua_layout *layout = hit->layout;
    return layout->call_size ? call - layout->call_size
                             : lua_word(hit, call + layout->call_previous);
}

// Whether the call stands for the host.
static bool lua_is_base(const struct lua_hit *hit, uint64_t call)
{
    const uint64_t place = hit->state + hit->layout->state_base_call;
    return call == (hit->layout->call_size ? lua_word(hit, place) : place);
}

// Whether it is of a Lua function, which is at `place`.
static bool lua_is_script_call(const struct lua_hit *hit, uint64_t call, uint64_t place)
{
    const struct lua_layout *layout = hit->layout;
    if (layout->closure_is_c)
        return !lua_is_base(hit, call) &&
               !lua_part(hit, lua_word(hit, place) + layout->closure_is_c, 1);
    const uint32_t status = lua_part(hit, call + layout->call_status, 1);
    return layout->status_lua ? status & layout->status_lua : !(status & layout->status_c);
}

// Before 5.4, a tail call is set up above its caller and then moved down. Gives the place of the
// caller's function if this is one, or else 0.
static uint64_t lua_tail_caller(const struct lua_hit *hit, uint64_t call, uint64_t function)
{
    const struct lua_layout *layout = hit->layout;
    const uint64_t caller = lua_caller_of(hit, call);
    const uint64_t place = lua_word(hit, caller + layout->call_function);
    if (!lua_is_script_call(hit, caller, place))
        return 0;
    const uint64_t pc = lua_word(hit, caller + layout->call_pc) - LUA_INSTRUCTION_SIZE;
    const uint32_t word = lua_part(hit, pc, LUA_INSTRUCTION_SIZE);
    if (lua_decode(layout->minor, word).operation != LUA_OP_TAIL_CALL)
        return 0;
    // Whatever else is called meanwhile, such as a finalizer, is higher on the stack.
    const uint64_t called = lua_word(hit, caller + layout->call_base) +
                            (uint64_t)lua_decode(layout->minor, word).a * LUA_VALUE_SIZE;
    return function == called ? place : 0;
}

static void lua_enter(const struct lua_hit *hit)
{
    const struct lua_layout *layout = hit->layout;
    struct context *context = hit->context;
    const uint64_t call = lua_word(hit, hit->state + layout->state_call);
    const uint64_t place = lua_word(hit, call + layout->call_function);
    const uint64_t proto = lua_proto_at(hit, place);
    const uint32_t function = lua_function_of(hit, proto);
    if (!function)
        return;
    struct script_activation activation = {
        .stack = hit->state, .height = context->values[VALUE_STACK_POINTER] + hit->hook.frame_size};
    uint64_t replaced = 0;
    if (layout->minor < 4) {
        replaced = lua_tail_caller(hit, call, place);
    } else {
        // A coroutine that is resumed comes this way too.
        const uint32_t status = lua_part(hit, call + layout->call_status, 1);
        if (status & layout->status_hook_yield ||
            lua_word(hit, call + layout->call_pc) != lua_word(hit, proto + layout->proto_code))
            return;
        replaced = status & layout->status_tail ? place : 0;
    }
    activation.is_tail = replaced;
    activation.depth = lua_depth_of(hit, replaced ? replaced : place);
    context->script = (struct script_values){.frame = call, .state = hit->state};
    lua_set_idle(hit, false);
    script_enter(context, function, &activation);
}

// The results are where the arguments of luaD_poscall say, which differ by version.
static void lua_find_results(const struct lua_hit *hit, struct script_values *values)
{
    const uint64_t top = lua_word(hit, hit->state + hit->layout->state_top);
    if (hit->layout->minor < 3) {
        values->result = lua_argument(hit, 1);
        values->result_count = (top - values->result) / LUA_VALUE_SIZE;
    } else if (hit->layout->minor == 3) {
        values->result = lua_argument(hit, 2);
        values->result_count = lua_argument(hit, 3);
    } else {
        values->result_count = lua_argument(hit, 2);
        values->result = top - (uint64_t)values->result_count * LUA_VALUE_SIZE;
    }
}

static void lua_find_short_result(const struct lua_hit *hit, uint64_t place, uint64_t proto,
                                  struct script_values *values)
{
    enum { RETURN_ONE = 72 };
    const uint64_t pc = lua_value_in(hit, hit->hook.operand);
    const struct lua_instruction instruction =
        lua_decode(4, lua_part(hit, pc - LUA_INSTRUCTION_SIZE, LUA_INSTRUCTION_SIZE));
    values->position = (pc - lua_word(hit, proto + hit->layout->proto_code)) / LUA_INSTRUCTION_SIZE;
    values->result = place + (1 + (uint64_t)instruction.a) * LUA_VALUE_SIZE;
    values->result_count = instruction.opcode == RETURN_ONE;
}

static void lua_return(const struct lua_hit *hit)
{
    const struct lua_layout *layout = hit->layout;
    struct script_values *values = &hit->context->script;
    const uint64_t call = lua_word(hit, hit->state + layout->state_call);
    const uint64_t place = lua_word(hit, call + layout->call_function);
    const uint64_t proto = lua_proto_at(hit, place);
    const uint32_t function = lua_function_of(hit, proto);
    *values = (struct script_values){.frame = call, .state = hit->state};
    if (hit->hook.kind == LUA_HOOK_SHORT_RETURN) {
        lua_find_short_result(hit, place, proto, values);
    } else {
        lua_find_results(hit, values);
        // The call no longer says where its variables were moved to.
        if (layout->minor >= 4 && lua_part(hit, proto + layout->proto_is_vararg, 1))
            values->frame = 0;
    }
    script_return(hit->context, function, hit->state, lua_depth_of(hit, place));
    if (!function)
        lua_note_if_idle(hit);
}

// Errors

// Lua 5.4 moves a function above its extra arguments. This is where it was called.
static uint64_t lua_first_place(struct script_walk *walk, uint64_t address,
                                const struct lua_call *call)
{
    const struct lua_layout *layout = lua_layout_of(walk);
    if (!layout->call_extra_count || !call->pc ||
        !script_byte(walk, call->body + layout->proto_is_vararg))
        return call->function;
    const uint64_t moved = 1 + (uint64_t)script_int(walk, address + layout->call_extra_count) +
                           script_byte(walk, call->body + layout->proto_parameter_count);
    return call->function - moved * LUA_VALUE_SIZE;
}

// Whether the call is the one that goes on after the error. In 5.1 the operand is the offset on the
// stack of the function that was protected.
static bool lua_survives(const struct lua_hit *hit, uint64_t call, uint64_t place)
{
    const struct lua_layout *layout = hit->layout;
    if (lua_is_base(hit, call))
        return true;
    if (hit->hook.kind == LUA_HOOK_FAILED)
        return layout->call_status &&
               lua_part(hit, call + layout->call_status, 1) & LUA_STATUS_PROTECTS;
    const uint64_t operand = lua_value_in(hit, hit->hook.operand);
    return layout->minor == 1 ? lua_depth_of(hit, place) < operand / LUA_VALUE_SIZE
                              : call == operand;
}

// Of the protected call that is ending. An exception that is not Lua's own leaves it at 0.
static int32_t lua_final_status(const struct lua_hit *hit)
{
    enum { STATUS_IN_RECORD = 12 }; // of a struct lua_longjmp, in C++
    if (!hit->hook.is_thrown)
        return (int32_t)hit->context->values[VALUE_RESULT];
    const uint64_t record = lua_word(hit, hit->state + hit->layout->state_recovery);
    return (int32_t)lua_part(hit, record + STATUS_IN_RECORD, sizeof(int32_t));
}

// Returns the place of the error's value, or 0 if it has none yet.
static uint64_t lua_describe_error(const struct lua_hit *hit, int32_t status,
                                   struct script_text text, struct script_walk *walk)
{
    const int32_t in_handler = hit->layout->minor == 2 || hit->layout->minor == 3 ? 6 : 5;
    if (status == 0) {
        SCRIPT_APPEND(text, "(C++ exception)");
        return 0;
    }
    if (status == LUA_NO_MEMORY) {
        SCRIPT_APPEND(text, "not enough memory");
        return 0;
    }
    if (status == in_handler) {
        SCRIPT_APPEND(text, "error in error handling");
        return 0;
    }
    const uint64_t value = lua_word(hit, hit->state + hit->layout->state_top) - LUA_VALUE_SIZE;
    lua_append_message(walk, text, value);
    return value;
}

static __attribute__((noinline)) void lua_raise(const struct lua_hit *hit, int32_t status,
                                                uint64_t address, uint32_t function)
{
    struct script_walk walk = lua_begin_reading(hit);
    const struct script_text message = script_begin_file(&walk);
    const struct lua_call call = lua_read_call(&walk, hit->state, address);
    hit->context->script =
        (struct script_values){.frame = address,
                               .state = hit->state,
                               .exception = lua_describe_error(hit, status, message, &walk)};
    script_raise(hit->context, function, hit->state,
                 lua_depth_of(hit, lua_first_place(&walk, address, &call)),
                 lua_string_of(message.bytes, *message.length));
}

// A call with no probe matters only if it may have taken the place of one that is open.
static void lua_unwind(const struct lua_hit *hit)
{
    const struct lua_layout *layout = hit->layout;
    const int32_t status = lua_final_status(hit);
    if (status <= LUA_YIELDED && !(status == 0 && hit->hook.is_thrown))
        return;
    uint64_t call = lua_word(hit, hit->state + layout->state_call);
    for (size_t i = 0; call && i < LUA_MOST_UNWOUND; i++, call = lua_caller_of(hit, call)) {
        const uint64_t place = lua_word(hit, call + layout->call_function);
        if (lua_survives(hit, call, place))
            break;
        if (!lua_is_script_call(hit, call, place))
            continue;
        const uint32_t function = lua_function_of(hit, lua_proto_at(hit, place));
        const bool is_tail =
            layout->call_tail_count
                ? lua_part(hit, call + layout->call_tail_count, sizeof(uint32_t))
                : lua_part(hit, call + layout->call_status, 1) & layout->status_tail;
        if (function || (is_tail && hit->context->block->innermost_script))
            lua_raise(hit, status, call, function);
    }
}

// Coroutines

static bool lua_has_yielded(const struct lua_hit *hit)
{
    return lua_part(hit, hit->state + hit->layout->state_status, 1) == LUA_YIELDED;
}

// One that has not yielded is either new, or is about to be refused.
static void lua_resume(const struct lua_hit *hit)
{
    struct context *context = hit->context;
    struct script_activation innermost;
    if (!lua_has_yielded(hit)) {
        lua_set_idle(hit, lua_is_base(hit, lua_word(hit, hit->state + hit->layout->state_call)));
        return;
    }
    script_resume(context, hit->state, context->values[VALUE_STACK_POINTER]);
    if (!script_innermost(context, SCRIPT_LUA, &innermost) || innermost.stack != hit->state)
        lua_set_idle(hit, true);
}

static void lua_forget(const struct lua_hit *hit)
{
    const uint64_t proto = lua_value_in(hit, hit->hook.operand);
    script_cache_forget(hit->context, proto, false);
    lua_forget_instructions(hit, proto);
}

HOT __attribute__((noinline)) void lua_hooks_run(struct context *context, const struct site *site)
{
    if (!context->env->scripts || !script_runtimes_of(context)->lua_loop.end)
        return;
    struct lua_hit hit = {context, &script_runtimes_of(context)->lua, &context->env->scripts->lua,
                          .hook.word = site->offset};
    hit.state = lua_value_in(&hit, hit.hook.state);
    const enum lua_hook_kind kind = (enum lua_hook_kind)hit.hook.kind;
    if (kind == LUA_HOOK_ENTRY) {
        lua_enter(&hit);
    } else if (kind == LUA_HOOK_RETURN || kind == LUA_HOOK_SHORT_RETURN) {
        lua_return(&hit);
    } else if (kind == LUA_HOOK_CAUGHT || kind == LUA_HOOK_FAILED) {
        lua_unwind(&hit);
    } else if (kind == LUA_HOOK_RESUME) {
        lua_resume(&hit);
    } else if (kind == LUA_HOOK_INSTRUCTION) {
        lua_follow_instruction(&hit);
    } else if (kind == LUA_HOOK_FREE) {
        lua_forget(&hit);
    } else if (kind == LUA_HOOK_ABANDON) {
        context->script = (struct script_values){0};
        script_abandon(context, hit.state);
    } else if (lua_has_yielded(&hit)) {
        script_suspend(context, hit.state, false);
    }
}
