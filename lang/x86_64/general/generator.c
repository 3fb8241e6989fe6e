// Turns the steps of a routine (lang/native/steps.h) into x86-64 code, in one pass and with no
// scheduling. Each bytecode register has a home: the five busiest are in the registers that calls
// preserve, and the rest are on the stack. A step loads its inputs into scratch registers and
// leaves its result in rax, which is then stored in the result's home. Branches only go forward, so
// each is completed when the pass reaches its destination.
//
// What takes a few instructions is done inline, and the rest calls the runtime, which is the same C
// that the interpreter calls. Inline code must agree with that C, and the differential tests of
// tests/unit/lang compare the two. A struct tier says how a call is made, and may do steps itself.
#include "lang/x86_64/general/generator.h"

void generator_deinit(struct generator *generator)
{
    vector_deinit(&generator->branches);
    vector_deinit(&generator->failures);
}

// Homes

void generator_assign_homes(struct generator *generator, const struct step *steps, size_t count,
                            int64_t stack_offset)
{
    uint8_t ranked[BYTECODE_MAX_REGISTERS];
    const size_t used = steps_rank_registers(steps, count, ranked);
    for (size_t i = 0; i < used; i++) {
        const size_t reg = ranked[i];
        if (generator->homes_in_registers < HOME_REGISTERS)
            generator->homes[reg] = in_reg(home_register(generator->homes_in_registers++));
        else
            generator->homes[reg] =
                at_reg(RSP, stack_offset + 8 * (int64_t)generator->homes_on_stack++);
    }
}

void generator_load(struct generator *generator, enum reg to, struct step_input input)
{
    if (input.is_constant)
        asm_constant(generator->as, to, input.constant);
    else
        asm_load(generator->as, to, generator->homes[input.reg]);
}

enum reg generator_register(struct generator *generator, struct step_input input, enum reg spare)
{
    if (!input.is_constant && !generator->homes[input.reg].is_memory)
        return generator->homes[input.reg].base;
    generator_load(generator, spare, input);
    return spare;
}

// What the runtime does too

void generator_hash(struct generator *generator)
{
    asm_constant(generator->as, RDX, HASH_MULTIPLIER);
    emit_multiply_wide(generator->as, RDX);
    emit_arithmetic(generator->as, ALU_XOR, RAX, in_reg(RDX));
}

struct pending_jump generator_check_mapped(struct generator *generator, const struct pool *pool,
                                           unsigned unit, uint64_t size, enum reg spare)
{
    struct assembler *as = generator->as;
    const struct pending_jump is_outside = asm_branch_forward(as, CC_AE);
    asm_constant(as, spare, (uintptr_t)pool->zone.mapped);
    asm_load(as, spare, at_reg(spare, 0));
    emit_arithmetic_immediate(as, 8, ALU_SUBTRACT, in_reg(spare),
                              (int32_t)(align_up(size, unit) - unit));
    emit_shift(as, SHIFT_RIGHT, spare, __builtin_ctz(unit));
    emit_arithmetic(as, ALU_COMPARE, RAX, in_reg(spare));
    asm_land(as, is_outside);
    return asm_branch_forward(as, CC_AE);
}

struct pending_jump generator_resolve(struct generator *generator, const struct pool *pool,
                                      uint64_t size)
{
    struct assembler *as = generator->as;
    const uint64_t places = pool->zone.size < size ? 0 : (pool->zone.size - size) / POOL_UNIT + 1;
    emit_arithmetic_immediate(as, 4, ALU_SUBTRACT, in_reg(RAX), 1);
    emit_arithmetic_immediate(as, 4, ALU_COMPARE, in_reg(RAX), (int32_t)places);
    const struct pending_jump is_outside =
        generator_check_mapped(generator, pool, POOL_UNIT, size, RDX);
    asm_constant(as, RDX, (uintptr_t)pool->zone.start);
    asm_lea(as, RAX, at_index(RDX, RAX, POOL_UNIT, 0));
    return is_outside;
}

// Calls

void generator_call(struct generator *generator, const struct step *step)
{
    static const enum reg registers[CALL_MAX_ARGUMENTS] = {RSI, RDX, RCX, R8, R9};
    for (size_t i = 0; i < step->input_count; i++)
        generator_load(generator, registers[i], step->inputs[i]);
    generator->tier->call_runtime(generator, (enum image_export)step->operation.immediate);
}

// A full stack is the runtime's to report, as a missing row is its to make.
static void emit_push_word_anywhere(struct generator *generator, const struct step *step)
{
    struct assembler *as = generator->as;
    const struct extent tuples = generator->linkage->env.settings.tuples;
    const struct operand start = in_context(generator, tuples.offset - sizeof(uint64_t));
    emit_load_half(as, RCX, IN_CONTEXT(generator, state.tuples_used));
    asm_lea(as, RCX, at_reg(RCX, sizeof(uint64_t)));
    emit_arithmetic_immediate(as, 8, ALU_COMPARE, in_reg(RCX), (int32_t)tuples.size);
    const struct pending_jump has_room = asm_branch_forward(as, CC_BE);
    generator->tier->leave_to_runtime(generator, step);
    const struct pending_jump is_done = asm_jump_forward(as);
    asm_land(as, has_room);
    asm_store(as, at_index(start.base, RCX, 1, start.displacement),
              generator_register(generator, step->inputs[0], RAX));
    emit_store_sized(as, IN_CONTEXT(generator, state.tuples_used), RCX, 4);
    asm_land(as, is_done);
}

static bool emit_push_word(struct generator *generator, const struct step *step)
{
    if (step->tuple_depth == DEPTH_UNKNOWN) {
        emit_push_word_anywhere(generator, step);
        return true;
    }
    const struct extent tuples = generator->linkage->env.settings.tuples;
    const int64_t end = step->tuple_depth + (int64_t)sizeof(uint64_t);
    if (end > (int64_t)tuples.size)
        return false;
    asm_store(generator->as, in_context(generator, tuples.offset + step->tuple_depth),
              generator_register(generator, step->inputs[0], RAX));
    if (generator->tracks_tuples)
        emit_store_immediate(generator->as, IN_CONTEXT(generator, state.tuples_used), (int32_t)end,
                             4);
    return true;
}

static bool emit_self_word(struct generator *generator, const struct step *step)
{
    const int index = step_self_index(step);
    if (index < 0)
        return false;
    const struct operand place =
        in_block(generator, offsetof(struct block, self) + index * sizeof(uint64_t));
    if (step_is_call(step, CALL_ELEMENT_SET)) {
        asm_store(generator->as, place, generator_register(generator, step->inputs[2], RAX));
        return true;
    }
    asm_load(generator->as, RAX, place);
    if (step_is_call(step, CALL_ELEMENT_ADD)) {
        const int64_t size = (int64_t)step->inputs[3].constant;
        generator_load(generator, RCX, step->inputs[2]);
        emit_arithmetic(generator->as, ALU_ADD, RCX, in_reg(RAX));
        emit_load_extended(generator->as, RCX, in_reg(RCX), size < 0 ? -size : size, size < 0);
        asm_store(generator->as, place, RCX);
    }
    return true;
}

// rax points to the call.
static void emit_fact_of_call(struct generator *generator, enum tree_fact fact)
{
    static const struct extent fields[] = {
        [FACT_ID] = {offsetof(struct open_call, id), 8},
        [FACT_PARENT] = {offsetof(struct open_call, parent_id), 8},
        [FACT_DEPTH] = {offsetof(struct open_call, depth), 4},
        [FACT_TAIL] = {offsetof(struct open_call, is_tail), 1},
        [FACT_START] = {offsetof(struct open_call, start), 8},
    };
    struct assembler *as = generator->as;
    if (fact == FACT_PARENT)
        emit_arithmetic_immediate(as, 4, ALU_COMPARE,
                                  at_reg(RAX, offsetof(struct open_call, depth)), 1);
    if (fact == FACT_OUTCOME)
        emit_load_half(as, RAX, IN_CONTEXT(generator, outcome));
    else
        emit_load_extended(as, RAX, at_reg(RAX, (int64_t)fields[fact].offset), fields[fact].size,
                           false);
    if (fact == FACT_PARENT) {
        const struct pending_jump has_parent = asm_branch_forward(as, CC_A);
        asm_constant(as, RAX, 0);
        asm_land(as, has_parent);
    }
}

static bool emit_tree_fact(struct generator *generator, const struct step *step)
{
    struct assembler *as = generator->as;
    const struct step_input fact = step->inputs[0];
    if (!fact.is_constant || fact.constant > FACT_OUTCOME)
        return false;
    asm_load(as, RAX, IN_CONTEXT(generator, call));
    emit_arithmetic_immediate(as, 8, ALU_COMPARE, in_reg(RAX), 0);
    const struct pending_jump has_none = asm_branch_forward(as, CC_E);
    emit_fact_of_call(generator, (enum tree_fact)fact.constant);
    asm_land(as, has_none);
    return true;
}

// A negative one is that of a signed type.
static bool is_size_of_integer(struct step_input size)
{
    const uint64_t bytes = (int64_t)size.constant < 0 ? -size.constant : size.constant;
    return size.is_constant && bytes <= sizeof(uint64_t) && __builtin_popcountll(bytes) == 1;
}

// Fails, having emitted nothing, for a call that is wholly left to the runtime.
static bool emit_inline_call(struct generator *generator, const struct step *step)
{
    switch (step->operation.immediate) {
    case CALL_MARK:
        emit_load_half(generator->as, RAX, IN_CONTEXT(generator, state.tuples_used));
        return true;
    case CALL_ELEMENT_GET:
        return emit_self_word(generator, step);
    case CALL_ELEMENT_ADD:
        return is_size_of_integer(step->inputs[3]) && emit_self_word(generator, step);
    case CALL_ELEMENT_SET:
        return !step->result_is_used && emit_self_word(generator, step);
    case CALL_TREE_FACT:
        return emit_tree_fact(generator, step);
    case CALL_AGGREGATE:
        aggregate_emit(generator, step);
        return true;
    case CALL_BAND:
        aggregate_emit_band(generator, step);
        return true;
    case CALL_PUSH_WORD:
        return !step->result_is_used && emit_push_word(generator, step);
    default:
        return false;
    }
}

void generator_make_function_key(struct generator *generator)
{
    asm_constant(generator->as, RCX, ROW_FUNCTION_KEY);
    emit_arithmetic(generator->as, ALU_OR, RAX, in_reg(RCX));
}

// `builtin` is an enum builtin, or BUILTIN_FUNCTION_KEY.
static void emit_builtin(struct generator *generator, int64_t builtin)
{
    struct assembler *as = generator->as;
    if (builtin == BUILTIN_RETVAL) {
        asm_load(as, RAX, IN_CONTEXT(generator, values[VALUE_RESULT]));
    } else if (builtin == BUILTIN_DURATION) {
        asm_load(as, RAX, IN_CONTEXT(generator, duration));
    } else if (builtin == BUILTIN_SELFTIME) {
        asm_load(as, RAX, IN_CONTEXT(generator, selftime));
    } else if (builtin == BUILTIN_ID || builtin == BUILTIN_FUNCTION_KEY) {
        emit_load_half(as, RAX, IN_CONTEXT(generator, probe));
        if (builtin == BUILTIN_FUNCTION_KEY)
            generator_make_function_key(generator);
    } else if (builtin == BUILTIN_TID) {
        emit_load_half(as, RAX, IN_BLOCK(generator, tid));
    } else if (builtin == BUILTIN_PID || builtin == BUILTIN_TARGET) {
        asm_constant(as, RAX, (uintptr_t)generator->linkage->env.facts);
        emit_load_half(as, RAX, at_reg(RAX, offsetof(struct process_facts, pid)));
    } else if (builtin < BUILTIN_ARG0 + REGISTER_ARGUMENTS) {
        const struct operand values = IN_CONTEXT(generator, values);
        asm_load(as, RAX, IN_CONTEXT(generator, argument_places));
        emit_load_extended(as, RAX, at_reg(RAX, builtin - BUILTIN_ARG0), 1, false);
        asm_load(as, RAX, at_index(values.base, RAX, 8, values.displacement));
    } else {
        asm_constant(as, RSI, builtin);
        generator->tier->call_runtime(generator, IMAGE_BUILTIN);
    }
}

// Memory

static void emit_access(struct generator *generator, const struct step *step)
{
    struct assembler *as = generator->as;
    const struct operation *operation = &step->operation;
    asm_constant(as, RSI, operation->immediate);
    emit_arithmetic(as, ALU_ADD, RSI, in_reg(generator_register(generator, step->inputs[0], RAX)));
    if (operation->opcode == OP_LOAD) {
        asm_constant(as, RDX, operation->size);
        generator->tier->call_runtime(generator, IMAGE_LOAD);
        emit_load_extended(as, RAX, in_reg(RAX), operation->size, operation->is_signed);
    } else {
        generator_load(generator, RDX, step->inputs[1]);
        asm_constant(as, RCX, operation->size);
        generator->tier->call_runtime(generator, IMAGE_STORE);
    }
}

// May use rcx.
static struct operand variable_place(struct generator *generator, const struct operation *operation)
{
    const struct runtime_env *env = &generator->linkage->env;
    switch (operation->space) {
    case SPACE_CONSTANTS:
        asm_load(generator->as, RCX, IN_CONTEXT(generator, constants));
        return at_reg(RCX, operation->immediate);
    case SPACE_FRAME:
        return in_context(generator, env->settings.frame.offset + operation->immediate);
    case SPACE_SCRATCH:
        return in_context(generator, env->settings.scratch.offset + operation->immediate);
    case SPACE_LOCALS:
        return in_context(generator, env->settings.locals.offset + operation->immediate);
    default:
        asm_constant(generator->as, RCX, (uintptr_t)env->variables + operation->immediate);
        return at_reg(RCX, 0);
    }
}

static void emit_variable(struct generator *generator, const struct step *step)
{
    enum { XADD_BYTE = 0x0fc0, XADD = 0x0fc1 };
    struct assembler *as = generator->as;
    const size_t size = step->operation.size;
    const struct operand place = variable_place(generator, &step->operation);
    if (step->operation.opcode == OP_GET) {
        emit_load_extended(as, RAX, place, size, step->operation.is_signed);
    } else if (step->operation.opcode == OP_SET) {
        emit_store_sized(as, place, generator_register(generator, step->inputs[0], RAX), size);
    } else {
        generator_load(generator, RAX, step->inputs[0]);
        asm_code(as, PREFIX_LOCK);
        asm_modrm(as, size, size == 1 ? XADD_BYTE : XADD, RAX, place);
        emit_load_extended(as, RAX, in_reg(RAX), size, step->operation.is_signed);
    }
}

// Control

static void emit_branch(struct generator *generator, const struct step *step)
{
    struct assembler *as = generator->as;
    struct open_jump branch = {.step = step->operation.immediate};
    if (step->operation.opcode == OP_JUMP) {
        branch.jump = asm_jump_forward(as);
    } else {
        emit_arithmetic_immediate(as, 8, ALU_COMPARE, generator->homes[step->inputs[0].reg], 0);
        branch.jump =
            asm_branch_forward(as, step->operation.opcode == OP_JUMP_IF_ZERO ? CC_E : CC_NE);
    }
    vector_push(&generator->branches, branch);
}

// Returns whether any comes to the present step.
static bool land_branches(struct generator *generator)
{
    const size_t open = generator->branches.count;
    for (size_t i = generator->branches.count; i-- > 0;) {
        if (generator->branches.items[i].step == generator->at) {
            asm_land(generator->as, generator->branches.items[i].jump);
            vector_remove(&generator->branches, i);
        }
    }
    return generator->branches.count < open;
}

void generator_emit_step(struct generator *generator, const struct step *step)
{
    const struct operation *operation = &step->operation;
    const enum opcode opcode = operation->opcode;
    if (opcode == OP_CONSTANT)
        asm_constant(generator->as, RAX, operation->immediate);
    else if (opcode == OP_MOVE)
        generator_load(generator, RAX, step->inputs[0]);
    else if (opcode == OP_EXTEND)
        emit_load_extended(generator->as, RAX, generator->homes[step->inputs[0].reg],
                           operation->size, operation->is_signed);
    else if (step_is_branch(step))
        emit_branch(generator, step);
    else if (opcode == OP_LOAD || opcode == OP_STORE)
        emit_access(generator, step);
    else if (step_is_variable(step))
        emit_variable(generator, step);
    else if (opcode == OP_BUILTIN)
        emit_builtin(generator, operation->immediate);
    else if (opcode != OP_CALL)
        arithmetic_emit(generator, step);
    else if (!emit_inline_call(generator, step))
        generator_call(generator, step);
}

// Emits a comparison and the branch after it as one, if nothing else wants its 0 or 1.
static bool emit_compared_branch(struct generator *generator, const struct step *step)
{
    const struct operation *operation = &step->operation;
    const struct step *next = step + 1;
    const struct step_input right = step->inputs[1];
    if (operation->opcode < OP_EQUAL || operation->opcode > OP_GREATER_EQUAL || !next->is_needed ||
        !next->is_last_use || next->input_count != 1 || next->inputs[0].reg != operation->to ||
        vector_find(open, &generator->branches, open->step == generator->at + 1))
        return false;
    struct assembler *as = generator->as;
    const enum reg left = generator_register(generator, step->inputs[0], RAX);
    if (right.is_constant && fits_immediate(right.constant))
        emit_arithmetic_immediate(as, 8, ALU_COMPARE, in_reg(left), (int32_t)right.constant);
    else
        emit_arithmetic(as, ALU_COMPARE, left, in_reg(generator_register(generator, right, RCX)));
    const enum condition holds = condition_of(operation->opcode, operation->is_signed);
    const bool is_negated = next->operation.opcode == OP_JUMP_IF_ZERO;
    vector_push(&generator->branches,
                {asm_branch_forward(as, holds ^ is_negated), next->operation.immediate});
    return true;
}

void generator_emit_steps(struct generator *generator, const struct step *steps, size_t count)
{
    bool is_reached = true;
    for (generator->at = 0; generator->at < count; generator->at++) {
        const struct step *step = &steps[generator->at];
        is_reached |= land_branches(generator);
        if (!is_reached || !step->is_needed)
            continue;
        if (generator->at + 1 < count && emit_compared_branch(generator, step)) {
            generator->at++;
            continue;
        }
        is_reached = generator->tier->emit_step(generator, step);
        if (is_reached && step->result_is_used)
            asm_store(generator->as, generator->homes[step->operation.to], RAX);
    }
    land_branches(generator);
}
