// The way back takes x17, so only a thread that has no more use for that can have a continuation.
// That leaves it free for the rest of the code too.
#include "trace/process/continuation_frame.h"

#include "disasm/aarch64/assembler.h"
#include "disasm/aarch64/encoding.h"
#include "trace/aarch64/context.h"

#define OUTCOME(field) at_reg(SP, offsetof(struct stacked_outcome, field))

// Takes the argument registers from the struct system_call at an offset from the stack pointer.
static void load_call(struct assembler *as, int64_t at, enum reg first)
{
    asm_load_pair(as, X8, first, at_reg(SP, at), INDEX_OFFSET);
    asm_load_pair(as, X1, X2, at_reg(SP, at + 16), INDEX_OFFSET);
    asm_load_pair(as, X3, X4, at_reg(SP, at + 32), INDEX_OFFSET);
    asm_load(as, X5, at_reg(SP, at + 48));
}

void continuation_emit(struct assembler *as)
{
    const uint64_t start = asm_here(as);
    asm_word(as, WORD_SVC);
    asm_load(as, X17, OUTCOME(whole));
    asm_alu(as, ALU_XOR, X17, X17, X0);
    const struct pending_jump is_last = asm_branch_forward(as, branch_if_zero(X17, false));
    load_call(as, sizeof(struct stacked_outcome), X0);
    asm_add(as, SP, SP,
            (int64_t)(sizeof(struct stacked_outcome) +
                      align_up(sizeof(struct system_call), STACK_GRAIN)));
    asm_jump(as, start);

    asm_land(as, is_last);
    asm_load_pair(as, X17, X1, OUTCOME(done), INDEX_OFFSET);
    asm_compare(as, X0, XZR);
    asm_alu(as, ALU_ADD, X2, X0, X17);
    asm_word(as, 0x9a820022); // csel x2, x1, x2, eq
    const struct pending_jump has_succeeded = asm_branch_forward(as, branch_if(CC_GE));
    asm_compare(as, X17, XZR);
    asm_word(as, 0x9a910002); // csel x2, x0, x17, eq
    asm_land(as, has_succeeded);
    asm_move(as, X0, X2);

    asm_load(as, X17, OUTCOME(origin));
    asm_move(as, SP, X17);
    asm_load_pair(as, X1, X17, at_reg(SP, offsetof(struct stacked_origin, flags)), INDEX_OFFSET);
    asm_write_flags(as, X1);
    load_call(as, 0, XZR);
    asm_add(as, SP, SP, (int64_t)align_up(sizeof(struct stacked_origin), STACK_GRAIN) + RED_ZONE);
    asm_return(as, X17);
}

bool continuation_can_return(const struct thread *thread)
{
    return context_dead_registers(thread, thread->context.cpu.pc) >> X17 & 1;
}
