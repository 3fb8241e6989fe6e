#include "trace/process/continuation_frame.h"
#include "disasm/x86_64/assembler.h"
#include "trace/x86_64/context.h"

#include <string.h>

enum { OPCODE_JCC_SHORT = 0x70 };

static void pop_call(struct assembler *as, enum reg number)
{
    asm_pop(as, in_reg(number));
    for (size_t i = 0; i < SYSTEM_CALL_ARGUMENTS; i++)
        asm_pop(as, in_reg(system_call_registers[i]));
}

// rcx is free, since the kernel overwrites it in any call.
void continuation_emit(struct assembler *as)
{
    const uint64_t start = asm_here(as);
    asm_code(as, 0x0f, 0x05);                                                          // syscall
    asm_modrm(as, 8, 0x3b, RAX, at_reg(RSP, offsetof(struct stacked_outcome, whole))); // cmp
    const struct pending_jump is_last = asm_short_forward(as, OPCODE_JCC_SHORT | CC_NE);
    asm_lea(as, RSP, at_reg(RSP, sizeof(struct stacked_outcome)));
    pop_call(as, RAX);
    asm_jump(as, start);

    asm_land(as, is_last);
    asm_load(as, RCX, at_reg(RSP, offsetof(struct stacked_outcome, done)));
    asm_modrm(as, 8, 0x85, RAX, in_reg(RAX)); // test
    const struct pending_jump has_failed = asm_short_forward(as, OPCODE_JCC_SHORT | CC_S);
    asm_modrm(as, 8, 0x0f44, RCX, at_reg(RSP, offsetof(struct stacked_outcome, if_zero))); // cmove
    asm_modrm(as, 8, 0x03, RCX, in_reg(RAX));                                              // add
    const struct pending_jump has_succeeded = asm_short_forward(as, OPCODE_JMP_SHORT);
    asm_land(as, has_failed);
    const struct pending_jump keeps_error = asm_short_forward(as, OPCODE_JRCXZ);
    asm_land(as, has_succeeded);
    asm_load(as, RAX, in_reg(RCX));

    asm_land(as, keeps_error);
    asm_load(as, RSP, at_reg(RSP, offsetof(struct stacked_outcome, origin)));
    pop_call(as, RCX);
    asm_code(as, 0x9d);              // popf
    asm_code(as, 0xc2, RED_ZONE, 0); // ret RED_ZONE
}

bool continuation_can_return(const struct thread *thread)
{
    (void)thread;
    return true;
}
