#include "disasm/aarch64/encoding.h"
#include "lang/aarch64/hook.h"
#include "tests/unit/support/cpu.h"

#include <string.h>

enum { WORD = sizeof(uint64_t), PAIR = 2 * WORD };

// No register is spare, so a driver finds these by the thread pointer.
static __thread struct {
    uint64_t block, own_stack, registers;
} driver_state;

void driver_set_block(uint64_t address)
{
    driver_state.block = address;
}

static struct operand emit_find(struct assembler *as, enum reg base, const uint64_t *word)
{
    asm_word(as, WORD_READ_THREAD_POINTER | base);
    asm_add(as, base, base, (const char *)word - (const char *)__builtin_thread_pointer());
    return at_reg(base, 0);
}

static struct operand register_at(enum reg base, unsigned reg)
{
    return at_reg(base, (int64_t)reg * WORD);
}

static void emit_load_all(struct assembler *as)
{
    asm_load(as, X1, at_reg(X0, offsetof(struct registers, flags)));
    asm_write_flags(as, X1);
    asm_load(as, X1, register_at(X0, SP));
    asm_move(as, SP, X1);
    for (unsigned reg = SP; reg-- > X0;)
        asm_load(as, reg, register_at(X0, reg));
}

// It uses only the stack that the guard has used.
static void emit_store_all(struct assembler *as)
{
    asm_store(as, at_reg(SP, -SAVED_SIZE), X16);
    asm_load(as, X16, emit_find(as, X16, &driver_state.registers));
    for (unsigned reg = X0; reg < SP; reg++)
        asm_store(as, register_at(X16, reg), reg);
    asm_load(as, X0, at_reg(SP, -SAVED_SIZE));
    asm_store(as, register_at(X16, X16), X0);
    asm_move(as, X0, SP);
    asm_store(as, register_at(X16, SP), X0);
    asm_read_flags(as, X0);
    asm_store(as, at_reg(X16, offsetof(struct registers, flags)), X0);
}

void driver_emit(struct assembler *as, const struct native *native, const struct hook *hook)
{
    for (unsigned reg = X19; reg < X30; reg += 2)
        asm_store_pair(as, at_reg(SP, -PAIR), reg, reg + 1, INDEX_BEFORE);
    asm_move(as, X2, SP);
    asm_store(as, emit_find(as, X1, &driver_state.own_stack), X2);
    asm_store(as, emit_find(as, X1, &driver_state.registers), X0);
    emit_load_all(as);

    hook_emit_save(as);
    asm_load(as, X16, emit_find(as, X16, &driver_state.block));
    native_emit_body(native, as, hook, SAVED_SIZE);
    hook_emit_restore(as);

    emit_store_all(as);
    asm_load(as, X0, emit_find(as, X0, &driver_state.own_stack));
    asm_move(as, SP, X0);
    for (unsigned reg = X29; reg >= X19; reg -= 2)
        asm_load_pair(as, reg, reg + 1, at_reg(SP, PAIR), INDEX_AFTER);
    asm_return(as, X30);
}

#define EACH_VECTOR(instruction)                                                                   \
    ".irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15\n" instruction "\n.endr"
#define PRESERVED_VECTORS "v8", "v9", "v10", "v11", "v12", "v13", "v14", "v15"

__attribute__((noinline, no_sanitize("undefined"))) void
driver_run_with_vectors(void (*driver)(struct registers *), struct registers *registers,
                        uint64_t *words)
{
    __asm__ volatile(EACH_VECTOR("ldr q\\n, [%0, 16 * \\n]")
                     :
                     : "r"(words)
                     : "memory", PRESERVED_VECTORS);
    driver(registers);
    __asm__ volatile(EACH_VECTOR("str q\\n, [%0, 16 * \\n]") : : "r"(words) : "memory");
}

struct registers signal_context_registers(const ucontext_t *context)
{
    const mcontext_t *saved = &context->uc_mcontext;
    struct registers registers = {.general[SP] = saved->sp, .pc = saved->pc};
    memcpy(registers.general, saved->regs, sizeof saved->regs);
    return registers;
}

void signal_context_set(ucontext_t *context, const struct registers *registers)
{
    mcontext_t *saved = &context->uc_mcontext;
    memcpy(saved->regs, registers->general, sizeof saved->regs);
    saved->sp = registers->general[SP];
    saved->pc = registers->pc;
}

void registers_enter_call(struct registers *registers, uint64_t sp)
{
    registers->general[SP] = sp;
    registers->general[X30] = *return_address_of(sp);
}

struct operand table_operand(void)
{
    return at_reg((enum reg)FIRST_SPARE, WORD);
}

void table_operand_aim(struct registers *registers, const uint64_t *table, uint64_t index)
{
    registers->general[FIRST_SPARE] = (uintptr_t)table + (index - 1) * WORD;
}
