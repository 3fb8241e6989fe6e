// Branches only go forward, so one pass each way is enough.
#include "lang/native/steps.h"

#include "lang/abi/shared.h"
#include "lang/program/operations.h"

struct register_set {
    uint64_t bits[BYTECODE_MAX_REGISTERS / 64];
};

// What holds on every path to some step.
struct facts {
    bool is_reached;
    int64_t tuple_depth;
    struct register_set known;
    uint64_t values[BYTECODE_MAX_REGISTERS];
};

static bool set_has(const struct register_set *set, unsigned reg)
{
    return set->bits[reg / 64] >> reg % 64 & 1;
}

static void set_put(struct register_set *set, unsigned reg, bool is_member)
{
    const uint64_t bit = UINT64_C(1) << reg % 64;
    set->bits[reg / 64] = is_member ? set->bits[reg / 64] | bit : set->bits[reg / 64] & ~bit;
}

static bool is_arithmetic(enum opcode opcode)
{
    return opcode >= OP_ADD && opcode <= OP_GREATER_EQUAL;
}

static bool has_result(const struct step *step)
{
    return !step_is_branch(step) && step->operation.opcode != OP_STORE &&
           step->operation.opcode != OP_SET;
}

static size_t input_count(const struct operation *operation)
{
    static const uint8_t call_arguments[CALL_COUNT] = {
#define ROW(call, function, arguments, traits) arguments,
#include "lang/abi/calls.def"
    };
    switch (operation->opcode) {
    case OP_CONSTANT:
    case OP_JUMP:
    case OP_GET:
    case OP_BUILTIN:
        return 0;
    case OP_CALL:
        return call_arguments[operation->immediate];
    default:
        return is_arithmetic(operation->opcode) || operation->opcode == OP_STORE ? 2 : 1;
    }
}

static void find_inputs(struct step *step, const struct facts *facts)
{
    const struct operation *operation = &step->operation;
    step->input_count = input_count(operation);
    for (size_t i = 0; i < step->input_count; i++) {
        const uint8_t reg =
            i == 1 && operation->opcode != OP_CALL ? operation->b : operation->a + i;
        step->inputs[i] = (struct step_input){set_has(&facts->known, reg), reg, facts->values[reg]};
    }
    if (is_arithmetic(operation->opcode) && operation->b_is_immediate)
        step->inputs[1] =
            (struct step_input){.is_constant = true, .constant = operation->immediate};
}

static bool may_divide_by_zero(const struct step *step)
{
    return (step->operation.opcode == OP_DIVIDE || step->operation.opcode == OP_REMAINDER) &&
           !(step->inputs[1].is_constant && step->inputs[1].constant != 0);
}

static void become(struct step *step, enum opcode opcode, uint64_t immediate)
{
    step->operation.opcode = opcode;
    step->operation.immediate = (int64_t)immediate;
    step->input_count = 0;
}

static void fold(struct step *step)
{
    const struct operation operation = step->operation;
    const uint64_t a = step->inputs[0].constant, b = step->inputs[1].constant;
    if (step_is_call(step, CALL_MARK) && step->tuple_depth != DEPTH_UNKNOWN)
        become(step, OP_CONSTANT, step->tuple_depth);
    if (step->input_count == 0 || !step->inputs[0].is_constant)
        return;
    if (operation.opcode == OP_MOVE)
        become(step, OP_CONSTANT, a);
    else if (operation.opcode == OP_EXTEND)
        become(step, OP_CONSTANT, extend_word(a, operation.size, operation.is_signed));
    else if (is_arithmetic(operation.opcode) && step->inputs[1].is_constant &&
             !may_divide_by_zero(step))
        become(step, OP_CONSTANT, opcode_calculate(operation.opcode, operation.is_signed, a, b));
    else if (step_is_branch(step) && (a == 0) == (operation.opcode == OP_JUMP_IF_ZERO))
        become(step, OP_JUMP, operation.immediate);
    else if (step_is_branch(step))
        step->is_needed = false;
}

static bool pops_tuple(const struct step *step)
{
    return operation_traits(&step->operation) & CALL_POPS;
}

// Whether the tuple that is being built at a step is an aggregation's key.
static bool builds_row_key(const struct step *step, const struct step *end)
{
    for (size_t inner = 0; step < end; step++) {
        inner += step_is_call(step, CALL_MARK);
        if (pops_tuple(step) && inner-- == 0)
            return step_is_call(step, CALL_AGGREGATE);
    }
    return false;
}

// No branch may come to the step after this one.
static void fold_function_key(struct step *name, const struct step *end)
{
    struct step *push = name + 1;
    const struct step_input out = name->inputs[0], kind = name->inputs[1];
    const bool is_temporary =
        out.is_constant && out.constant - space_address(SPACE_FRAME, 0) <= UINT32_MAX;
    if (step_is_call(name, CALL_NAME) && kind.is_constant && kind.constant == NAME_FUNCTION &&
        is_temporary && step_is_call(push, CALL_PUSH_STRING) &&
        push->operation.a == name->operation.to && push->operation.to == name->operation.to &&
        builds_row_key(push, end)) {
        become(name, OP_BUILTIN, BUILTIN_FUNCTION_KEY);
        push->operation.immediate = CALL_PUSH_WORD;
    }
}

static int64_t depth_after(const struct step *step)
{
    const int64_t depth = step->tuple_depth, call = step->operation.immediate;
    if (step->operation.opcode != OP_CALL)
        return depth;
    if (call == CALL_PUSH_WORD && depth != DEPTH_UNKNOWN)
        return depth + (int64_t)sizeof(uint64_t);
    if (call == CALL_PUSH_STRING || call == CALL_PUSH_BYTES || call == CALL_PUSH_STACK ||
        call == CALL_PUSH_NEW_STACK || call == CALL_PUSH_WALK)
        return DEPTH_UNKNOWN;
    if (pops_tuple(step))
        return step->inputs[0].is_constant ? (int64_t)step->inputs[0].constant : DEPTH_UNKNOWN;
    return depth;
}

static void merge_facts(struct facts *into, const struct facts *from)
{
    if (!into->is_reached) {
        *into = *from;
        return;
    }
    if (into->tuple_depth != from->tuple_depth)
        into->tuple_depth = DEPTH_UNKNOWN;
    for (unsigned reg = 0; reg < BYTECODE_MAX_REGISTERS; reg++)
        if (!set_has(&from->known, reg) || from->values[reg] != into->values[reg])
            set_put(&into->known, reg, false);
}

// `arriving` has, for each step, the facts of the branches to it so far.
static void learn(struct facts *facts, const struct step *step, struct facts **arriving)
{
    const struct operation *operation = &step->operation;
    facts->tuple_depth = depth_after(step);
    if (has_result(step)) {
        set_put(&facts->known, operation->to, operation->opcode == OP_CONSTANT);
        facts->values[operation->to] = operation->immediate;
    } else if (step_is_branch(step) && step->is_needed) {
        if (!arriving[operation->immediate])
            arriving[operation->immediate] = memory_zeroed(sizeof *facts);
        merge_facts(arriving[operation->immediate], facts);
        facts->is_reached = operation->opcode != OP_JUMP;
    }
}

static void propagate(struct step *steps, const struct routine *routine)
{
    SCOPED_MEMORY struct facts **arriving = memory_zeroed((routine->length + 1) * sizeof(void *));
    struct facts facts = {.is_reached = true};
    for (size_t i = 0; i < routine->length; i++) {
        if (arriving[i])
            merge_facts(&facts, arriving[i]);
        free(arriving[i]);
        steps[i].is_needed = facts.is_reached;
        steps[i].tuple_depth = facts.tuple_depth;
        if (facts.is_reached) {
            find_inputs(&steps[i], &facts);
            fold(&steps[i]);
            if (!arriving[i + 1])
                fold_function_key(&steps[i], steps + routine->length);
            learn(&facts, &steps[i], arriving);
        }
    }
    free(arriving[routine->length]);
}

static bool has_effect(const struct step *step)
{
    const enum opcode opcode = step->operation.opcode;
    return opcode == OP_GET ? false : opcode >= OP_JUMP || may_divide_by_zero(step);
}

// Finds, from the end back, the registers that each step's successors read.
static void prune(struct step *steps, size_t count)
{
    SCOPED_MEMORY struct register_set *live = memory_zeroed((count + 1) * sizeof *live);
    for (size_t i = count; i-- > 0;) {
        struct step *step = &steps[i];
        live[i] = live[i + 1];
        if (step->is_needed && step->operation.opcode == OP_JUMP)
            live[i] = (struct register_set){0};
        for (size_t j = 0; step->is_needed && step_is_branch(step) && j < COUNT_OF(live->bits); j++)
            live[i].bits[j] |= live[step->operation.immediate].bits[j];
        step->is_last_use = step_is_branch(step) && !set_has(&live[i], step->inputs[0].reg);
        step->result_is_used = has_result(step) && set_has(&live[i], step->operation.to);
        step->is_needed &= step->result_is_used || has_effect(step);
        if (!step->is_needed)
            continue;
        if (has_result(step))
            set_put(&live[i], step->operation.to, false);
        for (size_t j = 0; j < step->input_count; j++)
            if (!step->inputs[j].is_constant)
                set_put(&live[i], step->inputs[j].reg, true);
    }
}

// Whether a step's operands could lead to the temporaries from `place` on.
static bool mentions(const struct step *step, uint64_t place)
{
    const struct operation *operation = &step->operation;
    const struct range later = {place, space_address(SPACE_FRAME, UINT32_MAX)};
    for (size_t i = 0; i < step->input_count; i++)
        if (step->inputs[i].is_constant && range_contains(later, step->inputs[i].constant))
            return true;
    return operation->opcode == OP_CONSTANT
               ? range_contains(later, operation->immediate)
               : operation->opcode == OP_GET && operation->space == SPACE_FRAME &&
                     range_contains(later, space_address(SPACE_FRAME, operation->immediate));
}

// Temporaries are a stack, so those after the copy are newer ones or hold nothing any more. An
// address that is needed in a register could be kept for any time.
static void find_sole_reader(struct step *copy, const struct step *steps, size_t count)
{
    const bool loads = step_is_call(copy, CALL_CAPTURE_LOAD_STRING);
    const struct step_input place = copy->inputs[loads];
    const struct step *reader = copy + 1, *end = steps + count;
    if (!copy->is_needed || !(loads || step_is_call(copy, CALL_STRING_STORE)) ||
        copy->result_is_used || !place.is_constant)
        return;
    while (reader < end && !reader->is_needed)
        reader++;
    const bool saves = reader < end && step_is_call(reader, CALL_CAPTURE_SAVE_STRING);
    if (reader == end || reader - copy > UINT8_MAX || reader->result_is_used ||
        !(saves || step_is_call(reader, CALL_PUSH_STRING)) || !reader->inputs[saves].is_constant ||
        reader->inputs[saves].constant != place.constant)
        return;
    for (const struct step *step = steps; step < end; step++) {
        const struct step *to = step_is_branch(step) ? steps + step->operation.immediate : steps;
        const bool may_keep = step > reader || step->operation.opcode == OP_CONSTANT;
        if (step->is_needed &&
            ((to > copy && to <= reader) || (may_keep && mentions(step, place.constant))))
            return;
    }
    copy->to_sole_reader = reader - copy;
}

struct step *steps_prepare(const struct routine *routine)
{
    struct step *steps = memory_zeroed((routine->length + 1) * sizeof *steps);
    for (size_t i = 0; i < routine->length; i++)
        steps[i].operation = routine->operations[i];
    propagate(steps, routine);
    prune(steps, routine->length);
    for (size_t i = 0; i < routine->length; i++)
        find_sole_reader(&steps[i], steps, routine->length);
    return steps;
}

int step_self_index(const struct step *step)
{
    const struct step_input mark = step->inputs[0], variable = step->inputs[1];
    if (!mark.is_constant || (int64_t)mark.constant != step->tuple_depth || !variable.is_constant ||
        !variable_is_in_block(variable.constant))
        return -1;
    return (int)(variable.constant - VARIABLE_PER_THREAD);
}

static size_t busiest(const size_t *uses)
{
    size_t best = 0;
    for (size_t reg = 1; reg < BYTECODE_MAX_REGISTERS; reg++)
        best = uses[reg] > uses[best] ? reg : best;
    return best;
}

size_t steps_rank_registers(const struct step *steps, size_t count,
                            uint8_t ranked[BYTECODE_MAX_REGISTERS])
{
    size_t uses[BYTECODE_MAX_REGISTERS] = {0};
    for (const struct step *step = steps; step < steps + count; step++) {
        for (size_t i = 0; step->is_needed && i < step->input_count; i++)
            uses[step->inputs[i].reg] += !step->inputs[i].is_constant;
        uses[step->operation.to] += step->is_needed && step->result_is_used;
    }
    size_t used = 0;
    for (size_t reg = busiest(uses); uses[reg]; reg = busiest(uses)) {
        uses[reg] = 0;
        ranked[used++] = reg;
    }
    return used;
}
