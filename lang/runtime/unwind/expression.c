// Evaluates the DWARF expressions of unwind rules: those of PLTs, signal frames and realigned
// stacks. libdw cannot do it, since this also runs inside targets.
#include "lang/abi/abi.h"
#include "lang/runtime/unwind/unwind.h"

#include <dwarf.h>

enum { EVALUATION_DEPTH = 8 };

// After a failure, every operation is harmless and gives 0.
struct cfi_evaluation {
    const struct unwind_cursor *cursor;
    const volatile uint8_t *code, *end;
    uint64_t stack[EVALUATION_DEPTH];
    size_t depth;
    bool failed;
};

static uint64_t evaluation_fixed(struct cfi_evaluation *run, unsigned size, bool is_signed)
{
    uint64_t value = 0;
    run->failed |= (size_t)(run->end - run->code) < size;
    for (unsigned i = 0; i < size && !run->failed; i++)
        value |= (uint64_t)*run->code++ << 8 * i;
    return extend_word(value, size, is_signed);
}

static uint64_t evaluation_leb128(struct cfi_evaluation *run, bool is_signed)
{
    uint64_t value = 0;
    for (unsigned bits = 0; bits < 63; bits += 7) {
        const uint64_t byte = evaluation_fixed(run, 1, false);
        value |= (byte & 0x7f) << bits;
        if (!(byte & 0x80))
            return is_signed && byte & 0x40 ? value | UINT64_MAX << (bits + 7) : value;
    }
    run->failed = true;
    return 0;
}

static void evaluation_push(struct cfi_evaluation *run, uint64_t value)
{
    run->failed |= run->depth == EVALUATION_DEPTH;
    if (!run->failed)
        run->stack[run->depth++] = value;
}

static uint64_t evaluation_peek(struct cfi_evaluation *run, size_t below_top)
{
    run->failed |= below_top >= run->depth;
    return run->failed ? 0 : run->stack[run->depth - 1 - below_top];
}

static uint64_t evaluation_pop(struct cfi_evaluation *run)
{
    const uint64_t value = evaluation_peek(run, 0);
    run->depth -= !run->failed;
    return value;
}

static uint64_t evaluation_register(struct cfi_evaluation *run, unsigned number)
{
    uint64_t value = run->cursor->pc;
    if (number != UNWIND_DWARF_PC)
        run->failed |= number >= UNWIND_REGISTERS ||
                       !unwind_register(run->cursor, register_of_number(number), &value);
    return value;
}

static uint64_t evaluation_load(struct cfi_evaluation *run)
{
    const struct unwinder *unwinder = run->cursor->unwinder;
    const uint64_t address = evaluation_pop(run);
    uint64_t value = 0;
    run->failed = run->failed || !unwinder->read(unwinder->context, address, &value);
    return value;
}

static uint64_t evaluation_binary(struct cfi_evaluation *run, uint8_t operation)
{
    const uint64_t b = evaluation_pop(run), a = evaluation_pop(run);
    switch (operation) {
    case DW_OP_and:
        return a & b;
    case DW_OP_or:
        return a | b;
    case DW_OP_plus:
        return a + b;
    case DW_OP_minus:
        return a - b;
    case DW_OP_mul:
        return a * b;
    case DW_OP_shl:
        return b < 64 ? a << b : 0;
    case DW_OP_shr:
        return b < 64 ? a >> b : 0;
    case DW_OP_ge:
        return (int64_t)a >= (int64_t)b;
    case DW_OP_gt:
        return (int64_t)a > (int64_t)b;
    case DW_OP_le:
        return (int64_t)a <= (int64_t)b;
    case DW_OP_lt:
        return (int64_t)a < (int64_t)b;
    case DW_OP_eq:
        return a == b;
    case DW_OP_ne:
        return a != b;
    default:
        run->failed = true;
        return 0;
    }
}

// Takes the operands of an operation that leaves one value, and returns that.
static uint64_t evaluation_value(struct cfi_evaluation *run, uint8_t operation)
{
    if (operation >= DW_OP_lit0 && operation <= DW_OP_lit31)
        return operation - DW_OP_lit0;
    if (operation >= DW_OP_breg0 && operation <= DW_OP_breg31)
        return evaluation_register(run, operation - DW_OP_breg0) + evaluation_leb128(run, true);
    if (operation >= DW_OP_const1u && operation <= DW_OP_const8s) {
        const unsigned form = operation - DW_OP_const1u;
        return evaluation_fixed(run, 1U << form / 2, form % 2);
    }
    switch (operation) {
    case DW_OP_constu:
    case DW_OP_consts:
        return evaluation_leb128(run, operation == DW_OP_consts);
    case DW_OP_plus_uconst:
        return evaluation_pop(run) + evaluation_leb128(run, false);
    case DW_OP_deref:
        return evaluation_load(run);
    case DW_OP_dup:
    case DW_OP_over:
        return evaluation_peek(run, operation == DW_OP_over);
    case DW_OP_neg:
        return -evaluation_pop(run);
    default:
        return evaluation_binary(run, operation);
    }
}

bool unwind_evaluate(const struct unwind_cursor *cursor, const volatile uint8_t *code, size_t size,
                     const uint64_t *cfa, uint64_t *result)
{
    struct cfi_evaluation run = {.cursor = cursor, .code = code, .end = code + size};
    if (cfa)
        evaluation_push(&run, *cfa);
    while (run.code < run.end && !run.failed) {
        const uint8_t operation = *run.code++;
        if (operation == DW_OP_drop)
            evaluation_pop(&run);
        else if (operation != DW_OP_nop)
            evaluation_push(&run, evaluation_value(&run, operation));
    }
    *result = evaluation_pop(&run);
    return !run.failed;
}
