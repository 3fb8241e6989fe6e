// Turns the steps of a routine (lang/native/steps.h) into a C function of the context, in one pass.
// Registers that have no home in the processor have one on the stack. Branches only go forward.
// Lean code has its steps written here too.
//
// What takes a few instructions is done inline, and the rest calls the runtime, which is the same C
// that the interpreter calls. Inline code must agree with that C, and the differential tests of
// tests/unit/lang compare the two.
#include "lang/aarch64/writer.h"

#include <inttypes.h>

enum { WORD = sizeof(uint64_t), HALF = sizeof(uint32_t), HOME_REGISTERS = 9 };

void writer_load(const struct writer *writer, enum reg to, struct step_input input)
{
    if (input.is_constant)
        asm_constant(writer->as, to, input.constant);
    else
        asm_load(writer->as, to, writer->homes[input.reg]);
}

enum reg writer_register(const struct writer *writer, struct step_input input, enum reg spare)
{
    if (!input.is_constant && !writer->homes[input.reg].is_memory)
        return writer->homes[input.reg].base;
    writer_load(writer, spare, input);
    return spare;
}

void writer_store(const struct writer *writer, struct operand to, enum reg from, size_t size)
{
    asm_store_sized(writer->as, to, from, size, FAR);
}

void writer_literal(struct writer *writer, enum reg to, uint64_t value)
{
    if (writer->is_long)
        asm_constant(writer->as, to, value);
    else
        vector_push(&writer->literals,
                    {asm_branch_forward(writer->as, 0x58000000 | to), value}); // ldr
}

void writer_land(const struct writer *writer, jump_vector *jumps)
{
    vector_each(jump, jumps)
        asm_land(writer->as, *jump);
    vector_deinit(jumps);
}

void writer_finish(struct writer *writer)
{
    vector_each(literal, &writer->literals) {
        asm_align(writer->as, WORD);
        asm_land(writer->as, literal->load);
        asm_integer(writer->as, literal->value, WORD);
    }
    vector_deinit(&writer->literals);
    vector_deinit(&writer->branches);
    vector_deinit(&writer->failures);
}

static struct pending_jump branch_on_zero(const struct writer *writer, enum reg reg, bool is_zero)
{
    if (!writer->is_long)
        return asm_branch_forward(writer->as, branch_if_zero(reg, is_zero));
    const struct pending_jump stays = asm_branch_forward(writer->as, branch_if_zero(reg, !is_zero));
    const struct pending_jump jump = asm_jump_forward(writer->as);
    asm_land(writer->as, stays);
    return jump;
}

// Its arguments after the context are in their registers.
static void call_runtime(struct writer *writer, enum image_export function)
{
    if (writer->lean) {
        lean_call_runtime(writer, function);
        return;
    }
    asm_move(writer->as, X0, CONTEXT);
    asm_call(writer->as, writer->linkage->image + image_offset(function));
    asm_load_sized(writer->as, LEFT, IN_CONTEXT(state.faulted), 1, false);
    vector_push(&writer->failures, {branch_on_zero(writer, LEFT, false), writer->at});
}

void writer_call(struct writer *writer, const struct step *step)
{
    for (size_t i = 0; i < step->input_count; i++)
        writer_load(writer, X1 + i, step->inputs[i]);
    call_runtime(writer, (enum image_export)step->operation.immediate);
}

// As opcode_calculate(). The processor gives what that does for INT64_MIN / -1.
static void emit_division(struct writer *writer, const struct step *step, enum reg left,
                          enum reg right)
{
    struct assembler *as = writer->as;
    if (!step->inputs[1].is_constant || !step->inputs[1].constant) {
        const struct pending_jump is_fine = asm_branch_forward(as, branch_if_zero(right, false));
        asm_constant(as, X1, FAULT_DIVZERO);
        asm_constant(as, X2, 0);
        call_runtime(writer, (enum image_export)CALL_FAULT);
        asm_land(as, is_fine);
    }
    asm_alu(as, step->operation.is_signed ? ALU_DIVIDE_SIGNED : ALU_DIVIDE, X0, left, right);
    if (step->operation.opcode == OP_REMAINDER) {
        asm_alu(as, ALU_MULTIPLY, X0, X0, right);
        asm_alu(as, ALU_SUBTRACT, X0, left, X0);
    }
}

static void emit_arithmetic(struct writer *writer, const struct step *step)
{
    static const enum alu kinds[] = {[OP_ADD] = ALU_ADD,
                                     [OP_SUBTRACT] = ALU_SUBTRACT,
                                     [OP_MULTIPLY] = ALU_MULTIPLY,
                                     [OP_AND] = ALU_AND,
                                     [OP_OR] = ALU_OR,
                                     [OP_XOR] = ALU_XOR,
                                     [OP_SHIFT_LEFT] = ALU_SHIFT_LEFT,
                                     [OP_SHIFT_RIGHT] = ALU_SHIFT_RIGHT};
    const enum opcode opcode = step->operation.opcode;
    const bool is_signed = step->operation.is_signed;
    const enum reg left = writer_register(writer, step->inputs[0], LEFT),
                   right = writer_register(writer, step->inputs[1], RIGHT);
    if (opcode >= OP_EQUAL) {
        asm_compare(writer->as, left, right);
        asm_set(writer->as, X0, condition_of(opcode, is_signed));
    } else if (opcode == OP_DIVIDE || opcode == OP_REMAINDER) {
        emit_division(writer, step, left, right);
    } else {
        asm_alu(writer->as,
                opcode == OP_SHIFT_RIGHT && is_signed ? ALU_SHIFT_SIGNED : kinds[opcode], X0, left,
                right);
    }
}

static void emit_access(struct writer *writer, const struct step *step)
{
    struct assembler *as = writer->as;
    const struct operation *operation = &step->operation;
    asm_constant(as, X1, operation->immediate);
    asm_alu(as, ALU_ADD, X1, X1, writer_register(writer, step->inputs[0], LEFT));
    if (operation->opcode == OP_LOAD) {
        asm_constant(as, X2, operation->size);
        call_runtime(writer, IMAGE_LOAD);
        asm_load_sized(as, X0, in_reg(X0), operation->size, operation->is_signed);
    } else {
        writer_load(writer, X2, step->inputs[1]);
        asm_constant(as, X3, operation->size);
        call_runtime(writer, IMAGE_STORE);
    }
}

// May use RIGHT.
static struct operand variable_place(const struct writer *writer, const struct operation *operation)
{
    const struct runtime_env *env = &writer->linkage->env;
    switch (operation->space) {
    case SPACE_CONSTANTS:
        asm_load(writer->as, RIGHT, IN_CONTEXT(constants));
        return at_reg(RIGHT, operation->immediate);
    case SPACE_FRAME:
        return in_context(env->settings.frame.offset + operation->immediate);
    case SPACE_SCRATCH:
        return in_context(env->settings.scratch.offset + operation->immediate);
    case SPACE_LOCALS:
        return in_context(env->settings.locals.offset + operation->immediate);
    default:
        asm_constant(writer->as, RIGHT, (uintptr_t)env->variables + operation->immediate);
        return at_reg(RIGHT, 0);
    }
}

// A script may use it as a lock, so it orders what comes before and after.
static void emit_atomic_add(const struct writer *writer, struct operand place, enum reg amount,
                            size_t size)
{
    struct assembler *as = writer->as;
    const uint32_t scale = (uint32_t)__builtin_ctzl(size) << 30;
    asm_constant(as, FAR, place.displacement);
    asm_alu(as, ALU_ADD, RIGHT, place.base, FAR);
    const uint64_t again = asm_here(as);
    asm_word(as, 0x085ffc00 | scale | RIGHT << 5 | X0); // ldaxr
    asm_alu(as, ALU_ADD, FAR, X0, amount);
    asm_word(as, 0x0800fc00 | scale | X1 << 16 | RIGHT << 5 | FAR); // stlxr
    asm_branch(as, branch_if_zero(X1, false), again);
}

static void emit_variable(const struct writer *writer, const struct step *step)
{
    const struct operation *operation = &step->operation;
    const struct operand place = variable_place(writer, operation);
    if (operation->opcode == OP_GET) {
        asm_load_sized(writer->as, X0, place, operation->size, operation->is_signed);
    } else if (operation->opcode == OP_SET) {
        writer_store(writer, place, writer_register(writer, step->inputs[0], LEFT),
                     operation->size);
    } else {
        emit_atomic_add(writer, place, writer_register(writer, step->inputs[0], LEFT),
                        operation->size);
        asm_load_sized(writer->as, X0, in_reg(X0), operation->size, operation->is_signed);
    }
}

// `builtin` is an enum builtin, or BUILTIN_FUNCTION_KEY.
static void emit_builtin(struct writer *writer, int64_t builtin)
{
    struct assembler *as = writer->as;
    if (builtin == BUILTIN_RETVAL) {
        asm_load(as, X0, IN_CONTEXT(values[VALUE_RESULT]));
    } else if (builtin == BUILTIN_DURATION) {
        asm_load(as, X0, IN_CONTEXT(duration));
    } else if (builtin == BUILTIN_SELFTIME) {
        asm_load(as, X0, IN_CONTEXT(selftime));
    } else if (builtin == BUILTIN_FUNCTION_KEY) {
        asm_load_sized(as, X0, IN_CONTEXT(probe), HALF, false);
        asm_constant(as, LEFT, ROW_FUNCTION_KEY);
        asm_alu(as, ALU_OR, X0, X0, LEFT);
    } else if (builtin < BUILTIN_ARG0 + REGISTER_ARGUMENTS) {
        asm_load(as, X0, IN_CONTEXT(argument_places));
        asm_load_sized(as, X0, at_reg(X0, builtin - BUILTIN_ARG0), 1, false);
        asm_alu_shifted(as, ALU_ADD, X0, CONTEXT, X0, __builtin_ctz(WORD));
        asm_load(as, X0, at_reg(X0, offsetof(struct context, values)));
    } else {
        asm_constant(as, X1, builtin);
        call_runtime(writer, IMAGE_BUILTIN);
    }
}

static bool emit_push_word(const struct writer *writer, const struct step *step)
{
    const struct extent tuples = writer->linkage->env.settings.tuples;
    const int64_t end = step->tuple_depth + WORD;
    if (step->tuple_depth == DEPTH_UNKNOWN || end > (int64_t)tuples.size)
        return false;
    writer_store(writer, in_context(tuples.offset + step->tuple_depth),
                 writer_register(writer, step->inputs[0], LEFT), WORD);
    if (!writer->lean) {
        asm_constant(writer->as, LEFT, end);
        writer_store(writer, IN_CONTEXT(state.tuples_used), LEFT, HALF);
    }
    return true;
}

static bool emit_self_word(const struct writer *writer, const struct step *step)
{
    const int index = step_self_index(step);
    if (index < 0)
        return false;
    const struct operand place =
        writer_in_block(writer, offsetof(struct block, self) + (size_t)index * WORD);
    if (step_is_call(step, CALL_ELEMENT_SET)) {
        writer_store(writer, place, writer_register(writer, step->inputs[2], LEFT), WORD);
        return true;
    }
    asm_load(writer->as, X0, place);
    if (step_is_call(step, CALL_ELEMENT_ADD)) {
        const int64_t size = (int64_t)step->inputs[3].constant;
        asm_alu(writer->as, ALU_ADD, LEFT, X0, writer_register(writer, step->inputs[2], LEFT));
        asm_load_sized(writer->as, LEFT, in_reg(LEFT), imaxabs(size), size < 0);
        writer_store(writer, place, LEFT, WORD);
    }
    return true;
}

// CALL_ELEMENT_ADD's is negative if the integer is signed.
static bool is_size_of_integer(struct step_input size)
{
    const uint64_t bytes = (int64_t)size.constant < 0 ? -size.constant : size.constant;
    return size.is_constant && bytes <= WORD && __builtin_popcountll(bytes) == 1;
}

// Fails, having emitted nothing, for a call that is left to the runtime.
static bool emit_inline_call(struct writer *writer, const struct step *step)
{
    switch (step->operation.immediate) {
    case CALL_MARK:
        asm_load_sized(writer->as, X0, IN_CONTEXT(state.tuples_used), HALF, false);
        return true;
    case CALL_ELEMENT_GET:
        return emit_self_word(writer, step);
    case CALL_ELEMENT_SET:
        return !step->result_is_used && emit_self_word(writer, step);
    case CALL_ELEMENT_ADD:
        return is_size_of_integer(step->inputs[3]) && emit_self_word(writer, step);
    case CALL_AGGREGATE:
        aggregate_emit(writer, step);
        return true;
    case CALL_BAND:
        aggregate_emit_band(writer, step);
        return true;
    case CALL_PUSH_WORD:
        return !step->result_is_used && emit_push_word(writer, step);
    default:
        return false;
    }
}

static void emit_branch(struct writer *writer, const struct step *step)
{
    const enum opcode opcode = step->operation.opcode;
    const struct pending_jump jump =
        opcode == OP_JUMP ? asm_jump_forward(writer->as)
                          : branch_on_zero(writer, writer_register(writer, step->inputs[0], LEFT),
                                           opcode == OP_JUMP_IF_ZERO);
    vector_push(&writer->branches, {jump, step->operation.immediate});
}

static void emit_step(struct writer *writer, const struct step *step)
{
    const struct operation *operation = &step->operation;
    const enum opcode opcode = operation->opcode;
    if (opcode == OP_CONSTANT)
        asm_constant(writer->as, X0, operation->immediate);
    else if (opcode == OP_MOVE)
        writer_load(writer, X0, step->inputs[0]);
    else if (opcode == OP_EXTEND)
        asm_load_sized(writer->as, X0, writer->homes[step->inputs[0].reg], operation->size,
                       operation->is_signed);
    else if (step_is_branch(step))
        emit_branch(writer, step);
    else if (opcode == OP_LOAD || opcode == OP_STORE)
        emit_access(writer, step);
    else if (step_is_variable(step))
        emit_variable(writer, step);
    else if (opcode == OP_BUILTIN)
        emit_builtin(writer, operation->immediate);
    else if (opcode != OP_CALL)
        emit_arithmetic(writer, step);
    else if (!emit_inline_call(writer, step))
        writer_call(writer, step);
}

static void land_branches(struct writer *writer)
{
    for (size_t i = writer->branches.count; i-- > 0;) {
        if (writer->branches.items[i].step == writer->at) {
            asm_land(writer->as, writer->branches.items[i].jump);
            vector_remove(&writer->branches, i);
        }
    }
}

void writer_emit_steps(struct writer *writer, const struct step *steps, size_t count)
{
    for (writer->at = 0; writer->at < count; writer->at++) {
        const struct step *step = &steps[writer->at];
        land_branches(writer);
        if (!step->is_needed)
            continue;
        if (!writer->lean || !lean_emit_step(writer, step))
            emit_step(writer, step);
        if (step->result_is_used)
            asm_store(writer->as, writer->homes[step->operation.to], X0);
    }
    land_branches(writer);
}

// What a routine keeps on the stack.
struct routine_frame {
    size_t saved_pairs; // of homes
    int64_t size;       // of the homes that are there
};

static struct routine_frame assign_homes(struct writer *writer, const struct step *steps,
                                         size_t count)
{
    uint8_t busiest[BYTECODE_MAX_REGISTERS];
    const size_t used = steps_rank_registers(steps, count, busiest);
    const size_t in_registers = min_u64(used, HOME_REGISTERS);
    for (size_t i = 0; i < used; i++)
        writer->homes[busiest[i]] = i < HOME_REGISTERS
                                        ? in_reg(FIRST_HOME - i)
                                        : at_reg(SP, WORD * (int64_t)(i - HOME_REGISTERS));
    return (struct routine_frame){(in_registers + 1) / 2,
                                  (int64_t)align_up((used - in_registers) * WORD, STACK_GRAIN)};
}

// The last home may be paired with x18, which does no harm.
static void emit_prologue(const struct writer *writer, struct routine_frame frame,
                          uint64_t constants, uint32_t constants_size)
{
    struct assembler *as = writer->as;
    asm_store_pair(as, at_reg(SP, -STACK_GRAIN), CONTEXT, X30, INDEX_BEFORE);
    for (size_t i = 0; i < frame.saved_pairs; i++)
        asm_store_pair(as, at_reg(SP, -STACK_GRAIN), FIRST_HOME - 2 * i, FIRST_HOME - 2 * i - 1,
                       INDEX_BEFORE);
    asm_add(as, SP, SP, -frame.size);
    asm_move(as, CONTEXT, X0);
    asm_constant(as, LEFT, constants_size);
    writer_store(writer, IN_CONTEXT(constants_size), LEFT, WORD);
    if (constants_size) {
        asm_constant(as, LEFT, constants);
        writer_store(writer, IN_CONTEXT(constants), LEFT, WORD);
    }
}

static void emit_epilogue(const struct writer *writer, struct routine_frame frame)
{
    struct assembler *as = writer->as;
    const uint64_t end = asm_here(as);
    asm_add(as, SP, SP, frame.size);
    for (size_t i = frame.saved_pairs; i-- > 0;)
        asm_load_pair(as, FIRST_HOME - 2 * i, FIRST_HOME - 2 * i - 1, at_reg(SP, STACK_GRAIN),
                      INDEX_AFTER);
    asm_load_pair(as, CONTEXT, X30, at_reg(SP, STACK_GRAIN), INDEX_AFTER);
    asm_return(as, X30);
    vector_each(fault, &writer->failures) {
        asm_land(as, fault->jump);
        asm_constant(as, LEFT, fault->step);
        writer_store(writer, IN_CONTEXT(fault.operation), LEFT, HALF);
        asm_jump(as, end);
    }
}

uint64_t routine_emit(struct assembler *as, const struct linkage *linkage,
                      const struct routine *routine)
{
    enum { BRANCH_REACH = 1 << 20, LONGEST_STEP = 1024, ALIGNMENT = 16 };
    SCOPED_MEMORY struct step *steps = steps_prepare(routine);
    struct writer writer = {as, linkage, .is_long = routine->length > BRANCH_REACH / LONGEST_STEP};
    const struct routine_frame frame = assign_homes(&writer, steps, routine->length);
    const uint64_t constants = asm_here(as);
    asm_bytes(as, routine->constants, routine->constants_size);
    asm_align(as, ALIGNMENT);
    const uint64_t address = asm_here(as);
    emit_prologue(&writer, frame, constants, routine->constants_size);
    writer_emit_steps(&writer, steps, routine->length);
    emit_epilogue(&writer, frame);
    writer_finish(&writer);
    return address;
}
