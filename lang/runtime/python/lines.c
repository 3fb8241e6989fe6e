// A line begins where sys.settrace would say so: at an instruction whose line is not that of the
// one before it to run, or that a loop has jumped back to.
#include "lang/runtime/python/firing.h"

static _Atomic uint64_t *python_line_word(const struct python_firing *firing, uint64_t unit)
{
    const uint64_t start = firing->code * UINT64_C(0x9e3779b97f4a7c15) >> 32;
    return &firing->context->env->scripts->python_lines[(start + unit) % PYTHON_LINE_WORDS];
}

static uint64_t python_line_tag(const struct python_firing *firing)
{
    return firing->code / sizeof(uint64_t);
}

static __attribute__((noinline)) uint32_t python_learn_line(const struct python_firing *firing,
                                                            int64_t unit)
{
    const uint32_t line = python_decode_line(firing, unit);
    if (unit < PYTHON_LINE_WORDS && line >> PYTHON_LINE_BITS == 0)
        atomic_store_explicit(python_line_word(firing, unit),
                              python_line_tag(firing) << PYTHON_LINE_BITS | line,
                              memory_order_relaxed);
    return line;
}

// Gives 0 for none.
static uint32_t python_line_of(const struct python_firing *firing, int64_t unit)
{
    if (unit < 0)
        return 0;
    const uint64_t word =
        atomic_load_explicit(python_line_word(firing, unit), memory_order_relaxed);
    return unit < PYTHON_LINE_WORDS && word >> PYTHON_LINE_BITS == python_line_tag(firing)
               ? word % (1 << PYTHON_LINE_BITS)
               : python_learn_line(firing, unit);
}

void python_forget_lines(const struct python_firing *firing)
{
    const struct python_layout *layout = firing->layout;
    if (!atomic_load_explicit(&firing->context->env->scripts->has_python_lines,
                              memory_order_relaxed))
        return;
    const uint64_t holder = python_has_frame_objects(layout)
                                ? python_peek(firing, firing->code + layout->code_bytecode)
                                : firing->code;
    const uint64_t units = python_peek(firing, holder + layout->object_head);
    for (uint64_t unit = 0; unit < min_u64(units, PYTHON_LINE_WORDS); unit++) {
        _Atomic uint64_t *word = python_line_word(firing, unit);
        if (atomic_load_explicit(word, memory_order_relaxed) >> PYTHON_LINE_BITS ==
            python_line_tag(firing))
            atomic_store_explicit(word, 0, memory_order_relaxed);
    }
}

static void python_tell_line(const struct python_firing *firing, int64_t unit, int64_t before,
                             bool has_looped)
{
    struct context *context = firing->context;
    const uint32_t line = python_line_of(firing, unit);
    if (!line || (!has_looped && line == python_line_of(firing, before)))
        return;
    context->script.position = unit + 1;
    script_line(context, firing->function, line, context->values[VALUE_STACK_POINTER]);
}

// Two instructions set the frame back to an earlier one, which does not run for that. 3.9 has no
// event for a jump forwards into the middle of a line, and gives a block's cleanup its last line.
static void python_step_in_loop(const struct python_firing *firing)
{
    enum { YIELD_FROM = 72, RERAISE_IN_3_10 = 119 };
    static const uint8_t jumps[] = {93, 110, 111, 112, 113, 114, 115, 121};
    static const uint8_t cleanups[] = {49, 54}; // of `with` and `async for`
    const bool is_oldest = firing->layout->minor == 9;
    const int64_t next =
        (int32_t)python_fetch(firing, firing->hook.instruction) / (is_oldest ? PYTHON_UNIT : 1);
    const int64_t last = python_noted_unit(firing);
    const uint64_t ran = python_bytecode(firing) + last * PYTHON_UNIT;
    const uint8_t opcode = last < 0 ? 0 : python_opcode_at(firing, ran);
    if ((opcode == YIELD_FROM && next == last - 1) ||
        (opcode == RERAISE_IN_3_10 && !is_oldest && python_argument_at(firing, ran)))
        return;
    const uint8_t coming = python_opcode_at(firing, python_bytecode(firing) + next * PYTHON_UNIT);
    if (is_oldest && PYTHON_OPCODE_IS(coming, cleanups))
        return;
    const bool starts_line =
        is_oldest && python_line_of(firing, next - 1) != python_line_of(firing, next);
    if (starts_line || next < last || !is_oldest || !PYTHON_OPCODE_IS(opcode, jumps))
        python_tell_line(firing, next, last, starts_line || next < last);
}

void python_step(const struct python_firing *firing)
{
    const struct python_opcodes *opcodes = python_opcodes_of(firing->layout->minor);
    if (!(script_function_events(firing->context, firing->function) & 1 << SCRIPT_LINE))
        return;
    if (!atomic_load_explicit(&firing->context->env->scripts->has_python_lines,
                              memory_order_relaxed))
        atomic_store_explicit(&firing->context->env->scripts->has_python_lines, true,
                              memory_order_relaxed);
    if (firing->hook.role == PYTHON_LOOP_STEP) {
        python_step_in_loop(firing);
        return;
    }
    const uint64_t noted = python_peek(firing, firing->frame + firing->layout->frame_instruction);
    const int64_t unit = python_unit_at(firing, python_fetch(firing, firing->hook.instruction));
    const int64_t first = python_first_unit(firing);
    int64_t last = python_unit_at(firing, noted);
    if (unit <= first)
        return;
    const uint8_t opcode = last > first ? python_opcode_at(firing, noted) : 0;
    if (unit == last + 2 && PYTHON_OPCODE_IS(opcode, opcodes->pairs)) {
        python_tell_line(firing, last + 1, last, false);
        last++;
    }
    python_tell_line(firing, unit, last > first ? last : -1,
                     unit < last && opcode != opcodes->send_loop);
}
