#include "lang/x86_64/general/instructions.h"
#include "tests/unit/support/cpu.h"

#include <asm/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

void driver_set_block(uint64_t address)
{
    syscall(SYS_arch_prctl, ARCH_SET_GS, address);
}

// The driver keeps its own state in the words of the block that are the caller's.
static struct operand driver_word(size_t index)
{
    return at_gs((int64_t)(offsetof(struct block_head, reserved) + index * sizeof(uint64_t)));
}

static struct operand register_at(size_t offset)
{
    return at_reg(RDI, (int64_t)offset);
}

void driver_emit(struct assembler *as, const struct native *native, const struct hook *hook)
{
    enum { OWN_STACK, REGISTERS, RDI_AFTER };
    static const enum reg kept[] = {RBX, RBP, R12, R13, R14, R15};
    for (size_t i = 0; i < COUNT_OF(kept); i++)
        asm_push(as, in_reg(kept[i]));
    asm_code(as, OPCODE_PUSHF);
    asm_store(as, driver_word(OWN_STACK), RSP);
    asm_store(as, driver_word(REGISTERS), RDI);
    asm_push(as, register_at(offsetof(struct registers, flags)));
    asm_code(as, OPCODE_POPF);
    for (unsigned i = 1; i <= REG_COUNT; i++)
        asm_load(as, (RDI + i) % REG_COUNT, register_at((RDI + i) % REG_COUNT * sizeof(uint64_t)));

    const int64_t red_zone = convention_has_go_stack(hook->convention) ? 0 : RED_ZONE;
    asm_lea(as, RSP, at_reg(RSP, -red_zone));
    asm_push(as, in_reg(RCX));
    native_emit_body(native, as, hook, red_zone + sizeof(uint64_t));
    asm_pop(as, in_reg(RCX));
    asm_lea(as, RSP, at_reg(RSP, red_zone));

    asm_store(as, driver_word(RDI_AFTER), RDI);
    asm_load(as, RDI, driver_word(REGISTERS));
    for (unsigned reg = 0; reg < REG_COUNT; reg++)
        asm_store(as, register_at(reg * sizeof(uint64_t)), reg);
    asm_load(as, RAX, driver_word(RDI_AFTER));
    asm_store(as, register_at(RDI * sizeof(uint64_t)), RAX);
    asm_load(as, RSP, driver_word(OWN_STACK));
    asm_code(as, OPCODE_PUSHF);
    asm_pop(as, register_at(offsetof(struct registers, flags)));
    asm_code(as, OPCODE_POPF);
    for (size_t i = COUNT_OF(kept); i-- > 0;)
        asm_pop(as, in_reg(kept[i]));
    asm_code(as, OPCODE_RET);
}

#define EACH_VECTOR(instruction)                                                                   \
    ".irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15\n" instruction "\n.endr"

__attribute__((target("general-regs-only"), noinline, no_sanitize("undefined"))) void
driver_run_with_vectors(void (*driver)(struct registers *), struct registers *registers,
                        uint64_t *words)
{
    __asm__ volatile(EACH_VECTOR("movups 16 * \\n(%0), %%xmm\\n") : : "r"(words) : "memory");
    driver(registers);
    __asm__ volatile(EACH_VECTOR("movups %%xmm\\n, 16 * \\n(%0)") : : "r"(words) : "memory");
}

// In the order of enum reg.
static const int saved_places[REG_COUNT] = {REG_RAX, REG_RCX, REG_RDX, REG_RBX, REG_RSP, REG_RBP,
                                            REG_RSI, REG_RDI, REG_R8,  REG_R9,  REG_R10, REG_R11,
                                            REG_R12, REG_R13, REG_R14, REG_R15};

struct registers signal_context_registers(const ucontext_t *context)
{
    struct registers registers = {.pc = context->uc_mcontext.gregs[REG_RIP]};
    for (unsigned reg = 0; reg < REG_COUNT; reg++)
        registers.general[reg] = context->uc_mcontext.gregs[saved_places[reg]];
    return registers;
}

void signal_context_set(ucontext_t *context, const struct registers *registers)
{
    context->uc_mcontext.gregs[REG_RIP] = (greg_t)registers->pc;
    for (unsigned reg = 0; reg < REG_COUNT; reg++)
        context->uc_mcontext.gregs[saved_places[reg]] = (greg_t)registers->general[reg];
}

void registers_enter_call(struct registers *registers, uint64_t sp)
{
    registers->general[RSP] = sp;
}

struct operand table_operand(void)
{
    return (struct operand){true, SEGMENT_NONE, FIRST_SPARE, SECOND_SPARE, 8, -8};
}

void table_operand_aim(struct registers *registers, const uint64_t *table, uint64_t index)
{
    registers->general[FIRST_SPARE] = (uintptr_t)table;
    registers->general[SECOND_SPARE] = index + 1;
}
