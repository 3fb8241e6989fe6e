// rbx holds the context. The busiest bytecode registers live in the other registers that calls
// keep, and the rest on the stack. An operation works in rax, rcx and rdx.
#include "lang/x86_64/routine.h"

#include "lang/engine/steps.h"
#include "lang/x86_64/image.h"
#include "lang/x86_64/instructions.h"

#define CONTEXT RBX
#define IN_CONTEXT(field) at_reg(CONTEXT, offsetof(struct context, field))

static const enum reg home_registers[] = {RBP, R12, R13, R14, R15};
static const enum reg argument_registers[CALL_MAX_ARGUMENTS] = {RSI, RDX, RCX, R8, R9};

struct open_jump {
    struct pending_jump jump;
    size_t step; // that it goes to, or that faulted
};

struct generator {
    struct assembler *as;
    const struct linkage *linkage;
    const struct settings *settings;
    struct operand homes[BYTECODE_MAX_REGISTERS];
    size_t saved_count, stack_size;
    size_t at;
    VECTOR(struct open_jump) branches, faults;
};

// Homes

static size_t busiest(const size_t *uses)
{
    size_t best = 0;
    for (size_t reg = 1; reg < BYTECODE_MAX_REGISTERS; reg++)
        best = uses[reg] > uses[best] ? reg : best;
    return best;
}

static void assign_homes(struct generator *generator, const struct step *steps, size_t count)
{
    size_t uses[BYTECODE_MAX_REGISTERS] = {0};
    for (const struct step *step = steps; step < steps + count; step++) {
        for (size_t i = 0; step->is_needed && i < step->input_count; i++)
            uses[step->inputs[i].reg] += !step->inputs[i].is_constant;
        uses[step->operation.to] += step->is_needed && step->result_is_used;
    }
    size_t slots = 0;
    for (size_t reg = busiest(uses); uses[reg]; reg = busiest(uses)) {
        uses[reg] = 0;
        generator->homes[reg] = generator->saved_count < COUNT_OF(home_registers)
                                    ? in_reg(home_registers[generator->saved_count++])
                                    : at_reg(RSP, (int64_t)(slots++ * sizeof(uint64_t)));
    }
    // With the return address and rbx, this keeps the stack aligned for calls.
    generator->stack_size = (slots + (slots + generator->saved_count) % 2) * sizeof(uint64_t);
}

static void load_input(struct generator *generator, enum reg to, struct input input)
{
    if (input.is_constant)
        asm_constant(generator->as, to, input.constant);
    else
        asm_load(generator->as, to, generator->homes[input.reg]);
}

// The register that has an input: its home, or else `spare`.
static enum reg input_register(struct generator *generator, struct input input, enum reg spare)
{
    if (!input.is_constant && !generator->homes[input.reg].is_memory)
        return generator->homes[input.reg].base;
    load_input(generator, spare, input);
    return spare;
}

// Calls

static void call_runtime(struct generator *generator, enum image_export function)
{
    asm_load(generator->as, RDI, in_reg(CONTEXT));
    emit_call(generator->as, generator->linkage->image + image_offset(function));
    emit_arithmetic_immediate(generator->as, 1, ALU_COMPARE, IN_CONTEXT(state.faulted), 0);
    vector_push(&generator->faults, {asm_branch_forward(generator->as, CC_NE), generator->at});
}

static struct operand in_block(struct generator *generator, size_t offset)
{
    return at_reg(CONTEXT, (int64_t)offset - (int64_t)generator->linkage->layout->block.context);
}

static bool emit_push_word(struct generator *generator, const struct step *step)
{
    const struct extent tuples = generator->settings->tuples;
    const int64_t end = step->tuple_depth + (int64_t)sizeof(uint64_t);
    if (step->tuple_depth < 0 || end > (int64_t)tuples.size)
        return false;
    asm_store(generator->as, at_reg(CONTEXT, (int64_t)tuples.offset + step->tuple_depth),
              input_register(generator, step->inputs[0], RAX));
    emit_store_immediate(generator->as, IN_CONTEXT(state.tuples_used), (int32_t)end, 4);
    return true;
}

static bool emit_self_word(struct generator *generator, const struct step *step)
{
    const int index = step_self_index(step);
    if (index < 0)
        return false;
    const struct operand place =
        in_block(generator, offsetof(struct block, self) + index * sizeof(uint64_t));
    if (step_is_call(step, CALL_ELEMENT_GET))
        asm_load(generator->as, RAX, place);
    else
        asm_store(generator->as, place, input_register(generator, step->inputs[2], RAX));
    return true;
}

static bool emit_total(struct generator *generator, const struct step *step)
{
    if (!step->inputs[1].is_constant)
        return false;
    const struct aggregation_code *code =
        &generator->linkage->layout->aggregations[step->inputs[1].constant];
    if (code->totals == NO_TOTALS || code->shape.function > AGGREGATE_SUM)
        return false;
    const size_t updates = offsetof(struct block, totals) + code->totals * sizeof(uint64_t);
    const struct operand value = in_block(generator, updates + sizeof(uint64_t));
    if (code->shape.function == AGGREGATE_COUNT) {
        emit_arithmetic_immediate(generator->as, 8, ALU_ADD, value, 1);
    } else {
        asm_modrm(generator->as, 8, 0x01, input_register(generator, step->inputs[2], RAX), value);
        emit_arithmetic_immediate(generator->as, 8, ALU_ADD, in_block(generator, updates), 1);
    }
    return true;
}

// Returns whether the call could be done in a few instructions.
static bool emit_inline_call(struct generator *generator, const struct step *step)
{
    switch (step->operation.immediate) {
    case CALL_MARK:
        emit_load_extended(generator->as, RAX, IN_CONTEXT(state.tuples_used), 4, false);
        return true;
    case CALL_ELEMENT_GET:
        return emit_self_word(generator, step);
    case CALL_ELEMENT_SET:
        return !step->result_is_used && emit_self_word(generator, step);
    case CALL_PUSH_WORD:
        return !step->result_is_used && emit_push_word(generator, step);
    case CALL_AGGREGATE:
        return !step->result_is_used && emit_total(generator, step);
    default:
        return false;
    }
}

static void emit_runtime_call(struct generator *generator, const struct step *step)
{
    if (emit_inline_call(generator, step))
        return;
    for (size_t i = 0; i < step->input_count; i++)
        load_input(generator, argument_registers[i], step->inputs[i]);
    call_runtime(generator, image_export_of((enum call)step->operation.immediate));
}

static void emit_builtin(struct generator *generator, enum builtin builtin)
{
    struct assembler *as = generator->as;
    if (builtin < BUILTIN_ARG0 + REGISTER_ARGUMENTS) {
        asm_load(as, RAX, IN_CONTEXT(argument_places));
        emit_load_extended(as, RAX, at_reg(RAX, builtin - BUILTIN_ARG0), 1, false);
        asm_load(as, RAX, at_index(CONTEXT, RAX, 8, offsetof(struct context, values)));
    } else if (builtin == BUILTIN_RETVAL) {
        asm_load(as, RAX, IN_CONTEXT(values[VALUE_RESULT]));
    } else if (builtin == BUILTIN_DURATION) {
        asm_load(as, RAX, IN_CONTEXT(duration));
    } else {
        asm_constant(as, RSI, builtin);
        call_runtime(generator, IMAGE_BUILTIN);
    }
}

// Memory

static void emit_access(struct generator *generator, const struct step *step)
{
    struct assembler *as = generator->as;
    const struct operation *operation = &step->operation;
    asm_constant(as, RSI, operation->immediate);
    emit_arithmetic(as, ALU_ADD, RSI, in_reg(input_register(generator, step->inputs[0], RAX)));
    if (operation->opcode == OP_LOAD) {
        asm_constant(as, RDX, operation->size);
        call_runtime(generator, IMAGE_LOAD);
        emit_load_extended(as, RAX, in_reg(RAX), operation->size, operation->is_signed);
    } else {
        load_input(generator, RDX, step->inputs[1]);
        asm_constant(as, RCX, operation->size);
        call_runtime(generator, IMAGE_STORE);
    }
}

// May use rcx.
static struct operand variable_place(struct generator *generator, const struct operation *operation)
{
    const struct settings *settings = generator->settings;
    switch (operation->space) {
    case SPACE_CONSTANTS:
        asm_load(generator->as, RCX, IN_CONTEXT(constants));
        return at_reg(RCX, operation->immediate);
    case SPACE_FRAME:
        return at_reg(CONTEXT, (int64_t)settings->frame.offset + operation->immediate);
    case SPACE_SCRATCH:
        return at_reg(CONTEXT, (int64_t)settings->scratch.offset + operation->immediate);
    case SPACE_LOCALS:
        return at_reg(CONTEXT, (int64_t)settings->locals.offset + operation->immediate);
    default:
        asm_constant(generator->as, RCX, generator->linkage->variables + operation->immediate);
        return at_reg(RCX, 0);
    }
}

static void emit_variable(struct generator *generator, const struct step *step)
{
    enum { LOCK = 0xf0, XADD_BYTE = 0x0fc0, XADD = 0x0fc1 };
    struct assembler *as = generator->as;
    const size_t size = step->operation.size;
    const struct operand place = variable_place(generator, &step->operation);
    if (step->operation.opcode == OP_GET) {
        emit_load_extended(as, RAX, place, size, step->operation.is_signed);
    } else if (step->operation.opcode == OP_SET) {
        emit_store_sized(as, place, input_register(generator, step->inputs[0], RAX), size);
    } else {
        load_input(generator, RAX, step->inputs[0]);
        asm_code(as, LOCK);
        asm_modrm(as, size, size == 1 ? XADD_BYTE : XADD, RAX, place);
        emit_load_extended(as, RAX, in_reg(RAX), size, step->operation.is_signed);
    }
}

// Arithmetic

static void emit_divisor_check(struct generator *generator)
{
    struct assembler *as = generator->as;
    emit_arithmetic_immediate(as, 8, ALU_COMPARE, in_reg(RCX), 0);
    const struct pending_jump is_fine = asm_branch_forward(as, CC_NE);
    asm_constant(as, RSI, FAULT_DIVZERO);
    asm_constant(as, RDX, 0);
    call_runtime(generator, IMAGE_CALL_FAULT);
    asm_land(as, is_fine);
}

// Divides rax by rcx. The processor would trap on INT64_MIN / -1, so for -1 both are negated first.
static void emit_division(struct generator *generator, const struct step *step)
{
    enum { UNARY = 0xf7, NEGATE = 3, DIVIDE = 6, DIVIDE_SIGNED = 7 };
    struct assembler *as = generator->as;
    const struct input divisor = step->inputs[1];
    if (!divisor.is_constant || divisor.constant == 0)
        emit_divisor_check(generator);
    if (step->operation.is_signed) {
        emit_arithmetic_immediate(as, 8, ALU_COMPARE, in_reg(RCX), -1);
        const struct pending_jump is_other = asm_branch_forward(as, CC_NE);
        asm_modrm(as, 8, UNARY, NEGATE, in_reg(RAX));
        asm_modrm(as, 8, UNARY, NEGATE, in_reg(RCX));
        asm_land(as, is_other);
        asm_code(as, 0x48, 0x99); // cqo
    } else {
        asm_constant(as, RDX, 0);
    }
    asm_modrm(as, 8, UNARY, step->operation.is_signed ? DIVIDE_SIGNED : DIVIDE, in_reg(RCX));
    if (step->operation.opcode == OP_REMAINDER)
        asm_load(as, RAX, in_reg(RDX));
}

static void emit_binary(struct generator *generator, const struct step *step)
{
    enum { MULTIPLY = 0x0faf, SHIFT = 0xd3, LEFT = 4, RIGHT = 5, RIGHT_SIGNED = 7 };
    static const enum arithmetic simple[] = {[OP_ADD] = ALU_ADD,
                                             [OP_SUBTRACT] = ALU_SUBTRACT,
                                             [OP_AND] = ALU_AND,
                                             [OP_OR] = ALU_OR,
                                             [OP_XOR] = ALU_XOR};
    struct assembler *as = generator->as;
    const enum opcode opcode = step->operation.opcode;
    const bool is_signed = step->operation.is_signed;
    load_input(generator, RAX, step->inputs[0]);
    load_input(generator, RCX, step->inputs[1]);
    if (opcode >= OP_EQUAL) {
        emit_arithmetic(as, ALU_COMPARE, RAX, in_reg(RCX));
        emit_set(as, condition_of(opcode, is_signed), RAX);
    } else if (opcode == OP_MULTIPLY) {
        asm_modrm(as, 8, MULTIPLY, RAX, in_reg(RCX));
    } else if (opcode == OP_DIVIDE || opcode == OP_REMAINDER) {
        emit_division(generator, step);
    } else if (opcode == OP_SHIFT_LEFT) {
        asm_modrm(as, 8, SHIFT, LEFT, in_reg(RAX));
    } else if (opcode == OP_SHIFT_RIGHT) {
        asm_modrm(as, 8, SHIFT, is_signed ? RIGHT_SIGNED : RIGHT, in_reg(RAX));
    } else {
        emit_arithmetic(as, simple[opcode], RAX, in_reg(RCX));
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

static void land_branches(struct generator *generator)
{
    for (size_t i = generator->branches.count; i-- > 0;) {
        if (generator->branches.items[i].step == generator->at) {
            asm_land(generator->as, generator->branches.items[i].jump);
            vector_remove(&generator->branches, i);
        }
    }
}

// Leaves any result in rax.
static void emit_step(struct generator *generator, const struct step *step)
{
    const struct operation *operation = &step->operation;
    switch (operation->opcode) {
    case OP_CONSTANT:
        asm_constant(generator->as, RAX, operation->immediate);
        break;
    case OP_MOVE:
        load_input(generator, RAX, step->inputs[0]);
        break;
    case OP_EXTEND:
        emit_load_extended(generator->as, RAX, generator->homes[step->inputs[0].reg],
                           operation->size, operation->is_signed);
        break;
    case OP_JUMP:
    case OP_JUMP_IF_ZERO:
    case OP_JUMP_IF_SET:
        emit_branch(generator, step);
        break;
    case OP_LOAD:
    case OP_STORE:
        emit_access(generator, step);
        break;
    case OP_GET:
    case OP_SET:
    case OP_ATOMIC_ADD:
        emit_variable(generator, step);
        break;
    case OP_BUILTIN:
        emit_builtin(generator, (enum builtin)operation->immediate);
        break;
    case OP_CALL:
        emit_runtime_call(generator, step);
        break;
    default:
        emit_binary(generator, step);
    }
}

static void emit_prologue(struct generator *generator, uint64_t constants, uint32_t constants_size)
{
    struct assembler *as = generator->as;
    asm_push(as, in_reg(CONTEXT));
    for (size_t i = 0; i < generator->saved_count; i++)
        asm_push(as, in_reg(home_registers[i]));
    if (generator->stack_size)
        asm_lea(as, RSP, at_reg(RSP, -(int64_t)generator->stack_size));
    asm_load(as, CONTEXT, in_reg(RDI));
    emit_store_immediate(as, IN_CONTEXT(constants_size), (int32_t)constants_size, 8);
    if (constants_size) {
        asm_lea(as, RAX, at_address(constants));
        asm_store(as, IN_CONTEXT(constants), RAX);
    }
}

static void emit_epilogue(struct generator *generator)
{
    struct assembler *as = generator->as;
    const uint64_t end = asm_here(as);
    if (generator->stack_size)
        asm_lea(as, RSP, at_reg(RSP, (int64_t)generator->stack_size));
    for (size_t i = generator->saved_count; i-- > 0;)
        asm_pop(as, in_reg(home_registers[i]));
    asm_pop(as, in_reg(CONTEXT));
    asm_code(as, OPCODE_RET);
    vector_each(fault, &generator->faults) {
        asm_land(as, fault->jump);
        emit_store_immediate(as, IN_CONTEXT(fault.operation), (int32_t)fault->step, 4);
        asm_jump(as, end);
    }
}

uint64_t routine_emit(struct assembler *as, const struct linkage *linkage,
                      const struct routine *routine)
{
    enum { FUNCTION_ALIGNMENT = 16 };
    SCOPED_MEMORY struct step *steps = steps_prepare(routine);
    struct generator generator = {
        .as = as, .linkage = linkage, .settings = &linkage->layout->settings};
    assign_homes(&generator, steps, routine->length);

    const uint64_t constants = asm_here(as);
    asm_bytes(as, routine->constants, routine->constants_size);
    asm_align(as, FUNCTION_ALIGNMENT);
    const uint64_t address = asm_here(as);
    emit_prologue(&generator, constants, routine->constants_size);
    for (; generator.at < routine->length; generator.at++) {
        const struct step *step = &steps[generator.at];
        land_branches(&generator);
        if (step->is_needed)
            emit_step(&generator, step);
        if (step->is_needed && step->result_is_used)
            asm_store(as, generator.homes[step->operation.to], RAX);
    }
    land_branches(&generator);
    emit_epilogue(&generator);
    vector_deinit(&generator.branches);
    vector_deinit(&generator.faults);
    return address;
}
