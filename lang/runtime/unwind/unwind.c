#include "lang/runtime/unwind/unwind.h"

#include <string.h>

enum {
    UNWIND_WORD = sizeof(uint64_t),
    UNWIND_MOST_SWITCHES = 8,        // to a stack that lies lower, in one walk
    UNWIND_LARGEST_FRAME = 16 << 20, // that a frame pointer is believed about
};

// The caller's registers, as they are worked out.
struct unwind_caller {
    uint64_t registers[UNWIND_COLUMNS];
    uint64_t known, in_memory;
    bool was_interrupted;
};

static bool unwind_load(const struct unwind_cursor *cursor, uint64_t address, uint64_t *word)
{
    return cursor->unwinder->read(cursor->unwinder->context, address, word);
}

bool unwind_register(const struct unwind_cursor *cursor, unsigned number, uint64_t *value)
{
    if (number >= UNWIND_REGISTERS || !(cursor->known >> number & 1))
        return false;
    *value = cursor->registers[number];
    return !(cursor->in_memory >> number & 1) || unwind_load(cursor, *value, value);
}

void unwind_begin(struct unwind_cursor *cursor, const struct unwinder *unwinder,
                  const uint64_t *registers, uint64_t pc, bool is_at_edge)
{
    unwind_refresh(unwinder);
    *cursor = (struct unwind_cursor){
        .unwinder = unwinder,
        .pc = pc,
        .sp = registers[UNWIND_STACK_POINTER],
        .memo = *unwind_recall(unwinder, unwind_key(pc, false)),
        .known = (UINT64_C(1) << UNWIND_REGISTERS) - 1,
        .is_at_edge = is_at_edge,
    };
    cursor->word = cursor->memo.word;
    memcpy(cursor->registers, registers, sizeof cursor->registers);
}

static void unwind_set(struct unwind_caller *caller, unsigned column, uint64_t value,
                       bool is_in_memory)
{
    caller->registers[column] = value;
    caller->known |= UINT64_C(1) << column;
    caller->in_memory = (caller->in_memory & ~(UINT64_C(1) << column)) | (uint64_t)is_in_memory
                                                                             << column;
}

// Gives the value, or for the methods that name a word in memory its address.
static bool unwind_take_step(const struct unwind_cursor *cursor, struct unwind_step step,
                             const uint64_t *cfa, uint64_t *value)
{
    if (step.method == METHOD_EXPRESSION || step.method == METHOD_AT_EXPRESSION) {
        const volatile uint8_t *code =
            unwind_bytes(cursor->unwinder, cursor->memo.rule + step.value, step.size);
        return code && unwind_evaluate(cursor, code, step.size, cfa, value);
    }
    if (cfa && (step.method == METHOD_CFA || step.method == METHOD_AT_CFA))
        *value = *cfa;
    else if (step.method != METHOD_REGISTER || !unwind_register(cursor, step.base, value))
        return false;
    *value += step.value;
    return true;
}

static bool unwind_by_rule(const struct unwind_cursor *cursor, struct unwind_caller *caller,
                           enum stack_end *end)
{
    size_t count;
    uint64_t cfa, value;
    const volatile struct unwind_rule *rule =
        unwind_rule_at(cursor->unwinder, cursor->memo.rule, &count);
    if (!rule || !unwind_take_step(cursor, rule->steps[0], NULL, &cfa)) {
        *end = rule && rule->may_be_outermost ? STACK_WHOLE : STACK_BROKEN;
        return false;
    }
    caller->was_interrupted = rule->is_signal_frame;
    unwind_set(caller, UNWIND_STACK_POINTER, cfa, false);
    for (size_t i = 1; i < count; i++) {
        const struct unwind_step step = rule->steps[i];
        if (step.column >= UNWIND_COLUMNS)
            return false;
        if (unwind_take_step(cursor, step, &cfa, &value))
            unwind_set(caller, step.column, value,
                       step.method == METHOD_AT_CFA || step.method == METHOD_AT_EXPRESSION);
        else
            caller->known &= ~(UINT64_C(1) << step.column);
    }
    return true;
}

// How many words lie above the return address of a function that has no frame just now; else -1.
static int unwind_words_pushed(const struct unwind_cursor *cursor)
{
    uint64_t code;
    if (cursor->returns)
        return -1;
    // Control comes to what is not code by a call through a bad pointer.
    if (cursor->is_at_edge || cursor->memo.shape == SHAPE_NOT_CODE ||
        !unwind_may_be_code(cursor->pc))
        return 0;
    return unwind_load(cursor, cursor->pc, &code) ? unwinding_words_pushed(code) : -1;
}

static bool unwind_by_frame_pointer(struct unwind_cursor *cursor, struct unwind_caller *caller,
                                    enum stack_end *end)
{
    const int pushed = unwind_words_pushed(cursor);
    uint64_t frame = cursor->sp + (uint64_t)(pushed - 1) * UNWIND_WORD;
    if (pushed >= 0 && !RETURN_SLOT_SIZE) {
        const bool is_known = unwind_register(cursor, UNWIND_RETURN_REGISTER, &frame);
        unwind_set(caller, COLUMN_RETURN_ADDRESS, frame, false);
        unwind_set(caller, UNWIND_STACK_POINTER, cursor->sp, false);
        return is_known;
    }
    if (pushed < 0) {
        if (!unwind_register(cursor, UNWIND_FRAME_POINTER, &frame))
            return false;
        // A zero ends a chain. In code that keeps none, it is only a number.
        if (!frame && cursor->follows_chain)
            *end = STACK_WHOLE;
        if (frame % UNWIND_WORD || frame - cursor->sp > UNWIND_LARGEST_FRAME)
            return false;
        caller->known = 0;
        unwind_set(caller, UNWIND_FRAME_POINTER, frame, true);
        cursor->follows_chain = true;
    }
    unwind_set(caller, COLUMN_RETURN_ADDRESS, frame + UNWIND_WORD, true);
    unwind_set(caller, UNWIND_STACK_POINTER, frame + 2 * sizeof(uint64_t), false);
    return true;
}

static bool unwind_settle(const struct unwind_cursor *cursor, struct unwind_caller *caller,
                          unsigned column)
{
    uint64_t value = caller->registers[column];
    if (!(caller->known >> column & 1) ||
        (caller->in_memory >> column & 1 && !unwind_load(cursor, value, &value)))
        return false;
    unwind_set(caller, column, value, false);
    return true;
}

static bool unwind_move(struct unwind_cursor *cursor, const struct unwind_caller *caller)
{
    const uint64_t pc = address_unsigned(caller->registers[COLUMN_RETURN_ADDRESS]);
    const uint64_t sp = caller->registers[UNWIND_STACK_POINTER];
    const bool returns = !caller->was_interrupted;
    const struct unwind_memo *memo = unwind_recall(cursor->unwinder, unwind_key(pc, returns));
    if (returns && (!unwind_may_be_code(pc) || memo->shape == SHAPE_NOT_CODE))
        return false;
    if (sp <= cursor->sp && ++cursor->switches > UNWIND_MOST_SWITCHES)
        return false;
    cursor->pc = pc;
    cursor->sp = sp;
    cursor->word = memo->word;
    cursor->returns = returns;
    cursor->memo = *memo;
    cursor->known = caller->known;
    cursor->in_memory = caller->in_memory;
    cursor->is_at_edge = false;
    memcpy(cursor->registers, caller->registers, sizeof cursor->registers);
    return true;
}

bool unwind_next(struct unwind_cursor *cursor, enum stack_end *end)
{
    struct unwind_caller caller;
    *end = cursor->memo.shape == SHAPE_OUTERMOST ? STACK_WHOLE : STACK_BROKEN;
    if (*end == STACK_WHOLE)
        return false;
    memcpy(caller.registers, cursor->registers, sizeof cursor->registers);
    caller.registers[COLUMN_RETURN_ADDRESS] = 0;
    caller.known = cursor->known & UNWIND_PRESERVED;
    caller.in_memory = cursor->in_memory & UNWIND_PRESERVED;
    caller.was_interrupted = false;
    const bool has_rule = cursor->memo.rule;
    cursor->follows_chain &= !has_rule;
    if (!(has_rule ? unwind_by_rule(cursor, &caller, end)
                   : unwind_by_frame_pointer(cursor, &caller, end)) ||
        !unwind_settle(cursor, &caller, UNWIND_STACK_POINTER) ||
        !unwind_settle(cursor, &caller, COLUMN_RETURN_ADDRESS))
        return false;
    // Libraries of coroutines start a stack with a return address of zero.
    if (has_rule && !caller.registers[COLUMN_RETURN_ADDRESS])
        *end = STACK_WHOLE;
    return unwind_move(cursor, &caller);
}
