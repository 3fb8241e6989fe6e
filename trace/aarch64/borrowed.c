#include "trace/process/borrowed.h"

#include "disasm/aarch64/encoding.h"
#include "disasm/aarch64/relocate.h"
#include "trace/aarch64/context.h"
#include "trace/linux/memory.h"

#include <sys/syscall.h>

enum { WORD = sizeof(uint64_t) };

// The way back takes a register. One that is dead can nearly always be found, and otherwise this
// takes the one that compilers use least.
uint64_t borrowed_emit_system_call(struct assembler *as, const struct thread *thread, uint64_t mask)
{
    static const enum reg changed[] = {X0, X1, X2, X3, X4, X5, X8};
    struct user_regs_struct saved = context_saved_registers(&thread->context);
    if (context_needs_reentry(&thread->context) &&
        context_result(&thread->context) == -ERESTART_RESTARTBLOCK)
        saved.regs[X8] = SYS_restart_syscall;
    const uint32_t dead = context_dead_registers(thread, saved.pc);
    const enum reg link = dead ? (enum reg)__builtin_ctz(dead) : X17;
    const uint64_t data = asm_here(as);
    asm_integer(as, mask, WORD);
    for (size_t i = 0; i < COUNT_OF(changed); i++)
        asm_integer(as, saved.regs[changed[i]], WORD);

    const uint64_t start = asm_here(as);
    asm_word(as, WORD_SVC);
    asm_constant(as, X0, SIG_SETMASK);
    asm_constant(as, X1, data);
    asm_constant(as, X2, 0);
    asm_constant(as, X3, sizeof mask);
    asm_system_call(as, SYS_rt_sigprocmask);
    for (size_t i = 0; i < COUNT_OF(changed); i++)
        asm_load_literal(as, changed[i], data + (i + 1) * WORD);
    asm_constant(as, link, saved.pc);
    asm_return(as, link);
    return start;
}

static struct range emit_copy(struct assembler *as, const struct instruction *instruction)
{
    const uint64_t start = asm_here(as);
    relocate(as, instruction);
    return (struct range){start, asm_here(as)};
}

// Every jump, call and return is emulated, so none comes here.
struct displaced borrowed_emit_displaced(struct assembler *as,
                                         const struct instruction *instruction)
{
    struct displaced displaced = {.borrowed = NO_REG};
    if (max_u64(asm_here(as), instruction->address) - min_u64(asm_here(as), instruction->address) <
        JUMP_REACH) {
        displaced.free = emit_copy(as, instruction);
        asm_jump(as, instruction_end(instruction));
    }
    displaced.trapping = emit_copy(as, instruction);
    asm_word(as, BREAKPOINT_CODE);
    return displaced;
}

void displaced_enter(const struct displaced *displaced, const struct instruction *instruction,
                     struct registers *registers, uint64_t *kept)
{
    (void)instruction;
    *kept = 0;
    registers->pc = displaced->trapping.start;
}

void displaced_leave(const struct displaced *displaced, struct registers *registers, uint64_t kept)
{
    (void)displaced, (void)registers, (void)kept;
}

bool borrowed_emulate(const struct instruction *instruction, pid_t tid, struct registers *registers)
{
    (void)tid;
    const uint32_t word = word_of(instruction);
    uint64_t pc = instruction_end(instruction);
    if (is_register_branch(word))
        pc = address_unsigned(registers->general[instruction->operand.base]);
    else if (instruction->flow == FLOW_BRANCH)
        pc = instruction_take_branch(instruction, registers) ? instruction->target : pc;
    else if (instruction->flow == FLOW_JUMP || instruction->flow == FLOW_CALL)
        pc = instruction->target;
    else if ((is_adr(word) || is_adrp(word)) && rd(word) != XZR)
        registers->general[rd(word)] = encoding_target(word, instruction->address);
    else if (!instruction->is_filler)
        return false;
    if (instruction_is_call(instruction))
        registers->general[X30] = instruction_end(instruction);
    registers->pc = pc;
    return true;
}
