#include "lang/native/shortcut.h"

// Each register is followed as a term, or as the 0 or 1 that a test of one gives.

struct tracked_value {
    struct shortcut_test test;
    bool is_test;
};

static struct tracked_value plain(struct simple_value value)
{
    return (struct tracked_value){.test = {value, .comparison = OP_NOT_EQUAL}};
}

static struct tracked_value tracked_of(const struct tracked_value *registers,
                                       struct step_input input)
{
    if (input.is_constant)
        return plain((struct simple_value){SIMPLE_CONSTANT, (int64_t)input.constant, 8, false});
    return registers[input.reg];
}

static struct tracked_value extended(struct tracked_value tracked,
                                     const struct operation *operation)
{
    struct simple_value *value = &tracked.test.value;
    const bool changes_nothing = operation->size == 8 || (operation->size > value->size &&
                                                          operation->is_signed >= value->is_signed);
    if (tracked.is_test || changes_nothing)
        return tracked;
    if (operation->size > value->size)
        return (struct tracked_value){0};
    value->size = operation->size;
    value->is_signed = operation->is_signed;
    return tracked;
}

static struct tracked_value compared(struct tracked_value tracked, const struct step *step)
{
    const enum opcode opcode = step->operation.opcode;
    const struct step_input other = step->inputs[1];
    if (!other.is_constant || other.constant + INT32_MAX > 2 * (uint64_t)INT32_MAX)
        return (struct tracked_value){0};
    if (!tracked.is_test)
        return (struct tracked_value){
            {tracked.test.value, opcode, step->operation.is_signed, false, (int32_t)other.constant},
            true};
    if (other.constant != 0 || opcode > OP_NOT_EQUAL)
        return (struct tracked_value){0};
    tracked.test.is_negated ^= opcode == OP_EQUAL;
    return tracked;
}

// SIMPLE_NONE unless the step only computes something that can be followed.
static struct tracked_value follow(const struct tracked_value *registers, const struct step *step)
{
    const struct operation *operation = &step->operation;
    const int64_t number = operation->immediate;
    const struct tracked_value first = tracked_of(registers, step->inputs[0]);
    if (operation->opcode == OP_MOVE)
        return first;
    if (operation->opcode == OP_EXTEND)
        return extended(first, operation);
    if (operation->opcode >= OP_EQUAL && operation->opcode <= OP_GREATER_EQUAL)
        return compared(first, step);
    if (operation->opcode == OP_BUILTIN &&
        (number < BUILTIN_ARG0 + REGISTER_ARGUMENTS || number == BUILTIN_RETVAL))
        return plain((struct simple_value){SIMPLE_BUILTIN, number, 8, false});
    if (operation->opcode == OP_GET && operation->space == SPACE_GLOBALS)
        return plain(
            (struct simple_value){SIMPLE_GLOBAL, number, operation->size, operation->is_signed});
    if (step_is_call(step, CALL_ELEMENT_GET) && step_self_index(step) >= 0)
        return plain((struct simple_value){SIMPLE_SELF, step_self_index(step), 8, false});
    return (struct tracked_value){0};
}

struct shortcut_search {
    const struct step *steps;
    size_t count, at;
    struct tracked_value registers[BYTECODE_MAX_REGISTERS];
};

// Goes on to the next step that cannot be followed, and past it. NULL at the end.
static const struct step *next_effect(struct shortcut_search *search)
{
    while (search->at < search->count) {
        const struct step *step = &search->steps[search->at++];
        if (!step->is_needed)
            continue;
        const struct tracked_value tracked = follow(search->registers, step);
        if (tracked.test.value.source == SIMPLE_NONE)
            return step;
        search->registers[step->operation.to] = tracked;
    }
    return NULL;
}

static void find_addition(struct shortcut *shortcut, const struct layout *layout,
                          const struct shortcut_search *search, const struct step *step)
{
    if (!step_is_call(step, CALL_AGGREGATE) || !step->inputs[1].is_constant)
        return;
    const struct aggregation_code *code =
        &layout->clause_table->aggregation_codes[step->inputs[1].constant];
    const struct tracked_value value = tracked_of(search->registers, step->inputs[2]);
    shortcut->totals = code->totals;
    if (code->totals != NO_TOTALS && code->shape.function == AGGREGATE_COUNT)
        shortcut->addend = (struct simple_value){SIMPLE_CONSTANT, 1, 8, false};
    else if (code->totals != NO_TOTALS && code->shape.function == AGGREGATE_SUM && !value.is_test)
        shortcut->addend = value.test.value;
}

struct shortcut shortcut_find(const struct layout *layout, const struct clause *clause)
{
    if (!clause_table_admits(layout->clause_table, clause))
        return (struct shortcut){0};
    SCOPED_MEMORY struct step *steps = steps_prepare(clause->body);
    struct shortcut_search search = {.steps = steps, .count = clause->body->length};
    struct shortcut shortcut = {.mark = layout_mark_of(layout, clause)};
    const struct step *step = next_effect(&search);
    if (step && step_is_branch(step) && step->input_count == 1 &&
        (size_t)step->operation.immediate == search.count) {
        shortcut.test = search.registers[step->inputs[0].reg].test;
        shortcut.test.is_negated ^= step->operation.opcode == OP_JUMP_IF_SET;
        step = shortcut.test.value.source == SIMPLE_NONE ? NULL : next_effect(&search);
    }
    if (step && !(clause->needs & NEEDS_ENTRY))
        find_addition(&shortcut, layout, &search, step);
    if (next_effect(&search))
        shortcut.addend.source = SIMPLE_NONE;
    return shortcut;
}

struct shortcut_list shortcuts_at(const struct shortcut *shortcuts, const struct hook *hook)
{
    const bool is_plain = hook->kind == HOOK_POINT ||
                          (hook->kind == HOOK_ENTRY && !hook->framed && !hook->may_loop) ||
                          (hook->kind == HOOK_RETURN && !hook->framed);
    const struct probe_list probes = hook->kind == HOOK_RETURN ? hook->returns : hook->fired;
    struct shortcut_list list = {.only_adds = true, .is_filtered = true};
    for (size_t i = 0; is_plain && i < probes.count; i++) {
        for (size_t j = 0; j < probes.items[i]->clause_count; j++) {
            if (list.count == MOST_SHORTCUTS)
                return (struct shortcut_list){0};
            const struct shortcut *shortcut = &shortcuts[probes.items[i]->clauses[j]->index];
            list.items[list.count++] = shortcut;
            list.is_filtered &= shortcut->test.value.source != SIMPLE_NONE;
            list.only_adds &= shortcut->addend.source != SIMPLE_NONE;
        }
    }
    return list.count ? list : (struct shortcut_list){0};
}

unsigned shortcut_place(const struct hook *hook, int64_t builtin)
{
    return builtin == BUILTIN_RETVAL
               ? VALUE_RESULT
               : machine_argument_places(hook->convention, hook->kind == HOOK_RETURN)[builtin];
}
