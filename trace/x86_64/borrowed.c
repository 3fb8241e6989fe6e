#include "trace/process/borrowed.h"

#include "disasm/x86_64/relocate.h"
#include "trace/linux/memory.h"
#include "trace/process/process.h"

#include <signal.h>
#include <sys/syscall.h>

// Does what the kernel would on leaving an interrupted call with no handler to run.
static struct registers restarted(const struct thread_context *context)
{
    struct registers registers = context->cpu;
    const int64_t code = context->system_call >= 0 ? -context_result(context) : 0;
    if ((code >= ERESTARTSYS && code <= ERESTARTNOHAND) || code == ERESTART_RESTARTBLOCK) {
        registers.general[RAX] =
            code == ERESTART_RESTARTBLOCK ? SYS_restart_syscall : context->system_call;
        registers.pc -= SYSTEM_CALL_LENGTH;
    }
    return registers;
}

uint64_t borrowed_emit_system_call(struct assembler *as, const struct thread *thread, uint64_t mask)
{
    static const enum reg changed[] = {RAX, RCX, RDX, RSI, RDI, R8, R9, R10, R11};
    const struct registers registers = restarted(&thread->context);
    const uint64_t mask_address = asm_here(as);
    asm_integer(as, mask, sizeof mask);
    const uint64_t start = asm_here(as);
    asm_code(as, 0x0f, 0x05); // syscall
    asm_constant(as, RAX, SYS_rt_sigprocmask);
    asm_constant(as, RDI, SIG_SETMASK);
    asm_lea(as, RSI, at_address(mask_address));
    asm_constant(as, RDX, 0);
    asm_constant(as, R10, sizeof mask);
    asm_code(as, 0x0f, 0x05);
    for (size_t i = 0; i < COUNT_OF(changed); i++)
        asm_constant(as, changed[i], registers.general[changed[i]]);
    asm_jump(as, registers.pc);
    return start;
}

static struct range emit_copy(struct assembler *as, const struct instruction *instruction)
{
    const uint64_t start = asm_here(as);
    relocate(as, instruction);
    return (struct range){start, asm_here(as)};
}

struct displaced borrowed_emit_displaced(struct assembler *as,
                                         const struct instruction *instruction)
{
    struct displaced displaced = {.borrowed = NO_REG};
    if (instruction->flow != FLOW_NEXT && instruction->flow != FLOW_STOP) {
        displaced.free = emit_copy(as, instruction);
        return displaced;
    }
    const bool near =
        !instruction->relative_at || (asm_reaches(as, instruction->target + DISPLACED_MAX_LENGTH) &&
                                      asm_reaches(as, instruction->target - DISPLACED_MAX_LENGTH));
    if (near) {
        displaced.free = emit_copy(as, instruction);
        asm_jump(as, instruction_end(instruction));
        displaced.trapping = emit_copy(as, instruction);
    } else {
        displaced.trapping.start = asm_here(as);
        displaced.borrowed = relocate_through_register(as, instruction);
        displaced.trapping.end = asm_here(as);
    }
    asm_code(as, OPCODE_INT3);
    return displaced;
}

void displaced_enter(const struct displaced *displaced, const struct instruction *instruction,
                     struct registers *registers, uint64_t *kept)
{
    registers->pc = displaced->trapping.start;
    if (displaced->borrowed != NO_REG) {
        *kept = registers->general[displaced->borrowed];
        registers->general[displaced->borrowed] = instruction_end(instruction);
    }
}

void displaced_leave(const struct displaced *displaced, struct registers *registers, uint64_t kept)
{
    if (displaced->borrowed != NO_REG)
        registers->general[displaced->borrowed] = kept;
}

static size_t load_for_thread(void *tid, uint64_t address, void *buffer, size_t size)
{
    return target_load(*(const pid_t *)tid, address, buffer, size);
}

bool borrowed_emulate(const struct instruction *instruction, pid_t tid, struct registers *registers)
{
    const enum flow_kind flow = instruction->flow;
    const struct memory_reader memory = {load_for_thread, &tid};
    const uint64_t next = instruction_end(instruction);
    uint64_t pc = instruction->is_filler ? next : instruction->target;
    uint64_t sp = registers->general[RSP];
    if ((flow == FLOW_NEXT && !instruction->is_filler) || flow == FLOW_STOP)
        return false;
    if (flow == FLOW_BRANCH && !instruction_take_branch(instruction, registers))
        pc = next;
    if ((flow == FLOW_JUMP_INDIRECT || flow == FLOW_CALL_INDIRECT) &&
        !operand_evaluate(instruction->operand, registers, memory, &pc))
        return false;
    if (flow == FLOW_RETURN) {
        if (!operand_evaluate(at_reg(RSP, 0), registers, memory, &pc))
            return false;
        sp += sizeof pc + relocate_return_extra(instruction);
    }
    if (flow == FLOW_CALL || flow == FLOW_CALL_INDIRECT) {
        sp -= sizeof next;
        if (!target_store(tid, sp, &next, sizeof next))
            return false;
    }
    registers->pc = pc;
    registers->general[RSP] = sp;
    return true;
}
