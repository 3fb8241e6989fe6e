#include "lang/runtime/python.h"
#include "lang/runtime/python/firing.h"

enum {
    PYTHON_IS_AWAITABLE = 0x180, // of a code's flags: a coroutine, or a generator used as one
    PYTHON_IS_ASYNC_GENERATOR = 0x200,
    PYTHON_OWNED_BY_GENERATOR = 1,
    PYTHON_OWNED_BY_OBJECT = 2, // as the frames are that Cython makes up; later owners are loops

    // Of RESUME's argument.
    PYTHON_RESUME_KIND = 3,
    PYTHON_AT_START = 0,
    PYTHON_AFTER_YIELD = 1,
    PYTHON_AFTER_AWAIT = 3,
    PYTHON_OUTSIDE_TRY = 4, // from 3.13

    PYTHON_OBJECT_FRAME = 8, // past the head of a frame object
};

ALWAYS_INLINE volatile struct python_thread *python_own(const struct python_firing *firing)
{
    return &firing->context->block->python;
}

ALWAYS_INLINE uint8_t python_owner(const struct python_firing *firing)
{
    return python_peek_small(firing, firing->frame + firing->layout->frame_owner, 1);
}

ALWAYS_INLINE uint64_t python_height(const struct python_firing *firing)
{
    // At a function's entry, the caller's stack pointer is just above any return address.
    const bool is_called = firing->hook.role == PYTHON_TRACEBACK;
    return firing->context->values[VALUE_STACK_POINTER] + (is_called ? RETURN_SLOT_SIZE : 0);
}

// The instruction that is about to run.
ALWAYS_INLINE uint64_t python_next_instruction(const struct python_firing *firing)
{
    return python_fetch(firing, firing->hook.instruction);
}

// The instruction that the frame has noted, which is the last to have begun.
ALWAYS_INLINE uint64_t python_last_instruction(const struct python_firing *firing)
{
    return python_peek(firing, firing->frame + firing->layout->frame_instruction);
}

ALWAYS_INLINE uint64_t python_top_value(const struct python_firing *firing)
{
    return python_peek_reference(firing,
                                 python_fetch(firing, firing->hook.other) - sizeof(uint64_t));
}

// An object is made awaitable by a plain generator that has this name.
static __attribute__((noinline)) bool python_is_await_method(const struct python_firing *firing)
{
    static const char wanted[] = "__await__";
    enum { LENGTH = sizeof wanted - 1 };
    const struct python_layout *layout = firing->layout;
    // A code's bare name follows its file's.
    const uint64_t name = python_peek(firing, firing->code + layout->code_file + sizeof name);
    char text[LENGTH];
    return python_peek(firing, name + layout->object_head) == LENGTH &&
           host_read(firing->context, name + layout->ascii_size, text, LENGTH) &&
           !__builtin_memcmp(text, wanted, LENGTH);
}

ALWAYS_INLINE bool python_is_awaitable(const struct python_firing *firing, uint32_t flags)
{
    return flags & PYTHON_IS_GENERATOR &&
           (flags & PYTHON_IS_AWAITABLE || python_is_await_method(firing));
}

// Events

ALWAYS_INLINE void python_tell_start(const struct python_firing *firing, bool is_first,
                                     int64_t unit)
{
    struct context *context = firing->context;
    if (RARELY(context->site->fired_count))
        python_fire_static(firing, 0, context->site->fired_count, unit);
    if (!firing->function)
        return;
    if (!is_first) {
        script_resume(context, firing->frame, python_height(firing));
        return;
    }
    const uint32_t flags = python_flags(firing);
    const struct script_activation activation = {
        .stack = firing->frame,
        .height = python_height(firing),
        .is_async = flags & PYTHON_IS_ASYNC_GENERATOR || python_is_awaitable(firing, flags),
    };
    script_enter(context, firing->function, &activation);
}

// Returns whether the function has probes. In 3.11 a generator goes on with no RESUME, if the one
// that it delegated to has answered a throw() by returning.
ALWAYS_INLINE bool python_tell_stop(const struct python_firing *firing, int64_t unit)
{
    struct context *context = firing->context;
    const struct site *site = context->site;
    python_own(firing)->resumed = 0;
    if (RARELY(site->return_count))
        python_fire_static(firing, site->fired_count, site->return_count, unit);
    if (firing->function && firing->layout->minor == 11 &&
        python_owner(firing) == PYTHON_OWNED_BY_GENERATOR)
        script_resume(context, firing->frame, python_height(firing));
    return firing->function;
}

ALWAYS_INLINE void python_tell_return(const struct python_firing *firing, int64_t unit,
                                      uint64_t result)
{
    if (!python_tell_stop(firing, unit))
        return;
    firing->context->script.result = result;
    firing->context->script.result_count = 1;
    script_return(firing->context, firing->function, firing->frame, 0);
}

static void python_tell_yield(const struct python_firing *firing, int64_t unit, bool awaits)
{
    if (python_tell_stop(firing, unit))
        script_suspend(firing->context, firing->frame,
                       awaits || python_is_awaitable(firing, python_flags(firing)));
}

// From 3.11

// RESUME is dispatched twice if it has its code instrumented anew, or moves to its thread's own
// copy.
ALWAYS_INLINE void python_on_resume(const struct python_firing *firing, uint64_t next, int64_t unit)
{
    volatile struct python_thread *own = python_own(firing);
    const struct python_layout *layout = firing->layout;
    if (layout->minor > 11) {
        const uint64_t version = layout->code_lines + (layout->minor == 12 ? 3 : 4) * sizeof next;
        const uint64_t form = next + python_peek(firing, firing->code + version);
        const bool is_repeated = own->resumed == firing->frame &&
                                 own->resumed_code == firing->code && own->resumed_form != form;
        own->resumed = firing->frame;
        own->resumed_code = firing->code;
        own->resumed_form = form;
        if (is_repeated)
            return;
    }
    if (own->closed == firing->frame)
        own->closed = 0;
    python_tell_start(
        firing, (python_argument_at(firing, next) & PYTHON_RESUME_KIND) == PYTHON_AT_START, unit);
}

// A prefix that extends the argument is the instruction that ran last. If monitoring has hidden
// which opcode that was, the result is not known.
static uint64_t python_returned_constant(const struct python_firing *firing, uint64_t next)
{
    enum { MOST_WITH_ONE_PREFIX = 1 << 16, FIRST_INSTRUMENTED = 236 };
    const struct python_layout *layout = firing->layout;
    const uint64_t constants = python_peek(firing, firing->code + layout->code_constants);
    const uint64_t count = python_peek(firing, constants + layout->object_head);
    const uint64_t last = python_last_instruction(firing);
    uint64_t index = python_argument_at(firing, next);
    if (count > UINT8_MAX + 1 && (last == next || last == next - PYTHON_UNIT)) {
        const uint8_t opcode = python_opcode_at(firing, next - PYTHON_UNIT);
        if (last == next || opcode >= FIRST_INSTRUMENTED || count > MOST_WITH_ONE_PREFIX)
            return 0;
        if (PYTHON_OPCODE_IS(opcode, python_opcodes_of(layout->minor)->extended))
            index |= python_argument_at(firing, last) << 8;
    }
    return index < count
               ? python_peek(firing, constants + layout->tuple_items + index * sizeof(uint64_t))
               : 0;
}

// Returns whether the frame is being left, and the function's probes are yet to be told.
static bool python_unwinds(const struct python_firing *firing, int64_t unit)
{
    if (python_has_handler(firing, unit) || !python_tell_stop(firing, unit))
        return false;
    if (python_own(firing)->closed != firing->frame)
        return true;
    python_own(firing)->closed = 0;
    return false;
}

static __attribute__((noinline)) void python_on_reraise(const struct python_firing *firing,
                                                        uint64_t next, int64_t unit)
{
    const bool is_bare = firing->hook.role == PYTHON_RAISE;
    if (is_bare && python_argument_at(firing, next))
        return;
    const uint64_t exception =
        is_bare ? python_being_handled(firing, python_thread_of(firing)) : python_top_value(firing);
    if (!exception || (firing->hook.role == PYTHON_END_ASYNC_FOR &&
                       python_ends_async_iteration(firing, exception)))
        return;
    if (python_unwinds(firing, unit))
        python_tell_raise(firing, exception);
}

// Whether a generator that has started was suspended until this exception came.
static bool python_is_thrown_into(const struct python_firing *firing, uint64_t last)
{
    const struct python_opcodes *opcodes = python_opcodes_of(firing->layout->minor);
    const uint8_t opcode = python_opcode_at(firing, last);
    if (firing->layout->minor >= 13)
        return PYTHON_OPCODE_IS(opcode, opcodes->resume) &&
               python_own(firing)->resumed != firing->frame;
    return PYTHON_OPCODE_IS(opcode, opcodes->yield) || opcode == opcodes->send_loop;
}

// Before 3.13 a loop looks for signals once it has jumped, and the handler that counts is that of
// the instruction before its target.
static int64_t python_blamed_unit(const struct python_firing *firing, uint64_t last, int64_t unit)
{
    const struct python_opcodes *opcodes = python_opcodes_of(firing->layout->minor);
    if (unit <= 0 || !PYTHON_OPCODE_IS(python_opcode_at(firing, last), opcodes->loop))
        return unit;
    int64_t distance = python_argument_at(firing, last);
    if (PYTHON_OPCODE_IS(python_opcode_at(firing, last - PYTHON_UNIT), opcodes->extended))
        distance |= python_argument_at(firing, last - PYTHON_UNIT) << 8;
    return distance <= unit ? unit - distance : unit;
}

// throw() and close() run no RESUME, so this is the first that is seen of them.
static __attribute__((noinline)) void python_on_traceback(const struct python_firing *firing)
{
    const uint64_t last = python_last_instruction(firing);
    const int64_t unit = python_unit_at(firing, last);
    const bool is_first = unit < python_first_unit(firing);
    if (python_owner(firing) == PYTHON_OWNED_BY_GENERATOR) {
        if (is_first)
            python_own(firing)->closed = 0;
        if (is_first || python_is_thrown_into(firing, last))
            python_tell_start(firing, is_first, unit);
        else if (firing->function)
            script_resume(firing->context, firing->frame, python_height(firing));
    }
    if (python_unwinds(firing, python_blamed_unit(firing, last, unit)))
        python_tell_raise(firing, python_being_raised(firing, python_thread_of(firing)));
}

// Some releases do not run a generator to close it, if it has yielded outside any try statement.
// It ends in the same way whether they do or not, so that is told now. An async generator is closed
// later, by its event loop.
static __attribute__((noinline)) void python_on_close(const struct python_firing *firing)
{
    const uint8_t argument = python_argument_at(firing, python_last_instruction(firing));
    if (!firing->function || argument != (PYTHON_AFTER_YIELD | PYTHON_OUTSIDE_TRY) ||
        python_own(firing)->closed == firing->frame ||
        python_flags(firing) & PYTHON_IS_ASYNC_GENERATOR)
        return;
    static const uint8_t name[] = PYTHON_CLOSING;
    python_own(firing)->closed = firing->frame;
    script_resume(firing->context, firing->frame, python_height(firing));
    script_close(firing->context, firing->function, firing->frame,
                 (struct string){name, sizeof name - 1});
}

ALWAYS_INLINE void python_on_instruction(const struct python_firing *firing)
{
    const enum python_role role = firing->hook.role;
    const uint64_t next = python_next_instruction(firing);
    const int64_t unit = python_unit_at(firing, next);
    firing->context->script.position = unit + 1;
    if (role == PYTHON_RESUME)
        python_on_resume(firing, next, unit);
    else if (role == PYTHON_RETURN_VALUE)
        python_tell_return(firing, unit, python_top_value(firing));
    else if (role == PYTHON_RETURN_CONSTANT)
        python_tell_return(firing, unit, python_returned_constant(firing, next));
    else if (role == PYTHON_YIELD) // the RESUME that follows says what for
        python_tell_yield(firing, unit,
                          (python_argument_at(firing, next + PYTHON_UNIT) & PYTHON_RESUME_KIND) ==
                              PYTHON_AFTER_AWAIT);
    else
        python_on_reraise(firing, next, unit);
}

// Before 3.11. These offsets are the same in both versions.

enum {
    PYTHON_THREAD_INTERPRETER = 16,
    PYTHON_THREAD_DEPTH = 32,
    PYTHON_THREAD_MAY_OVERFLOW = 36,
    PYTHON_INTERPRETER_MOST_DEPTH = 64,
    PYTHON_FRAME_VALUES = 64,
    PYTHON_FRAME_IS_SUSPENDED = 0xff, // its state, in 3.10
};

// The loop leaves at once, with the frame untouched, if it would go too deep.
static void python_on_loop_entry(const struct python_firing *firing)
{
    const uint64_t thread = python_fetch(firing, firing->hook.other);
    const uint64_t interpreter = python_peek(firing, thread + PYTHON_THREAD_INTERPRETER);
    const int64_t unit = python_noted_unit(firing);
    if ((int32_t)python_peek_small(firing, thread + PYTHON_THREAD_DEPTH, 4) <
            (int32_t)python_peek_small(firing, interpreter + PYTHON_INTERPRETER_MOST_DEPTH, 4) ||
        python_peek_small(firing, thread + PYTHON_THREAD_MAY_OVERFLOW, 2))
        python_tell_start(firing, unit < 0, unit);
}

// The result was the only value on the stack, and is still there, though it has been popped.
static void python_on_loop_exit(const struct python_firing *firing)
{
    const struct python_layout *layout = firing->layout;
    const uint64_t frame = firing->frame, thread = python_fetch(firing, firing->hook.other);
    const int64_t unit = python_noted_unit(firing);
    const uint64_t exception = python_being_raised(firing, thread);
    if (exception) {
        if (python_tell_stop(firing, unit))
            python_tell_raise(firing, exception);
    } else if (layout->minor == 9 ? python_peek(firing, frame + layout->frame_stack_top) != 0
                                  : python_peek_small(firing, frame + layout->frame_state, 1) ==
                                        PYTHON_FRAME_IS_SUSPENDED) {
        // An async generator delegates only in order to await.
        const uint8_t opcode =
            python_opcode_at(firing, python_bytecode(firing) + unit * PYTHON_UNIT);
        python_tell_yield(firing, unit,
                          python_flags(firing) & PYTHON_IS_ASYNC_GENERATOR &&
                              !PYTHON_OPCODE_IS(opcode, python_opcodes_of(layout->minor)->yield));
    } else {
        python_tell_return(firing, unit,
                           python_peek(firing, python_peek(firing, frame + PYTHON_FRAME_VALUES)));
    }
}

// All versions

// Returns 0 if the hook has none to speak of.
ALWAYS_INLINE uint64_t python_frame_of(const struct python_firing *firing)
{
    const struct python_layout *layout = firing->layout;
    const uint64_t given = python_fetch(firing, firing->hook.frame);
    if (firing->hook.role == PYTHON_TRACEBACK)
        return python_peek(firing, given + layout->object_head + PYTHON_OBJECT_FRAME);
    if (firing->hook.role != PYTHON_CLOSE)
        return given;
    const int8_t state = (int8_t)python_peek_small(firing, given + layout->generator_state, 1);
    enum { SUSPENDED = -2 };
    return state == SUSPENDED ? given + layout->generator_frame : 0;
}

// The interpreter has frames of its own, as for checking what __init__ returns. Only their code is
// set, and they never reach a RESUME.
static bool python_is_shim(const struct python_firing *firing)
{
    const enum python_role role = firing->hook.role;
    if (python_has_frame_objects(firing->layout) || role == PYTHON_RESUME ||
        python_flags(firing) & PYTHON_IS_GENERATOR)
        return false;
    const uint64_t at = role <= PYTHON_INSTRUCTION ? python_next_instruction(firing)
                                                   : python_last_instruction(firing);
    const uint64_t name = python_peek(firing, firing->code + firing->layout->code_name);
    const uint64_t file = python_peek(firing, firing->code + firing->layout->code_file);
    return name == file && python_unit_at(firing, at) < python_first_unit(firing);
}

// Fails if the frame is no function's.
ALWAYS_INLINE bool python_find_function(struct python_firing *firing)
{
    const struct python_layout *layout = firing->layout;
    const struct site *site = firing->context->site;
    firing->code = python_peek_reference(firing, firing->frame + layout->frame_code);
    const uint64_t globals = python_peek(firing, firing->frame + layout->frame_globals);
    const bool is_cached =
        script_cache_find(firing->context, firing->code, globals, &firing->function);
    if (is_cached && firing->function && firing->hook.role != PYTHON_TRACEBACK)
        return true;
    if (layout->frame_owner && python_owner(firing) >= PYTHON_OWNED_BY_OBJECT)
        return false;
    if (python_is_shim(firing)) {
        script_cache_pass(firing->context, firing->code, globals);
        return false;
    }
    if (!is_cached)
        firing->function = python_adopt(firing);
    return firing->function || site->fired_count || site->return_count;
}

HOT __attribute__((noinline)) void python_run_hook(struct context *context, const struct site *site)
{
    struct python_firing firing = {
        .context = context,
        .layout = &script_runtimes_of(context)->python,
        .hook.word = site->offset,
    };
    const enum python_role role = firing.hook.role;
    if (RARELY(role == PYTHON_CODE_FREED)) {
        firing.code = python_fetch(&firing, firing.hook.frame);
        script_cache_forget(context, firing.code, true);
        python_forget_lines(&firing);
        return;
    }
    if (RARELY(role == PYTHON_ENTER_JIT)) {
        context_lose(context, LOSS_JIT);
        return;
    }
    firing.frame = python_frame_of(&firing);
    if (!firing.frame || !python_find_function(&firing))
        return;
    if (RARELY(atomic_load_explicit(&context->env->scripts->has_greenlets, memory_order_relaxed)) &&
        firing.function && role != PYTHON_CLOSE)
        python_follow_greenlets(&firing);
    context->script = (struct script_values){.frame = firing.frame};
    if (role < PYTHON_INSTRUCTION)
        python_on_instruction(&firing);
    else if (role == PYTHON_LOOP_ENTRY)
        python_on_loop_entry(&firing);
    else if (role == PYTHON_LOOP_EXIT)
        python_on_loop_exit(&firing);
    else if (role == PYTHON_TRACEBACK)
        python_on_traceback(&firing);
    else if (role == PYTHON_CLOSE)
        python_on_close(&firing);
    else
        python_step(&firing);
}
