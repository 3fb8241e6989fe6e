// Makes an instruction do at another address what it did at its own. Nothing emitted here changes
// a flag or a register that the original would not, or writes to the red zone unless it is a call.
// A displacement that does not fit sets the assembler's `out_of_reach`.
//
// Only the first instruction emitted can fault on the original's operands, before any change.
#pragma once

#include "disasm/instruction.h"
#include "disasm/x86_64/assembler.h"

// The whole of any instruction that is not pinned. A call pushes its original return address.
void relocate(struct assembler *as, const struct instruction *instruction);

// The parts, for callers that send control somewhere of their own.

// For a call: pushes the original return address. It does not jump.
void relocate_call_frame(struct assembler *as, const struct instruction *instruction);

// Where an indirect call's target can then be read.
static inline struct operand relocated_callee(void)
{
    return at_reg(RSP, -8);
}

// For a FLOW_RETURN: how many bytes it pops beyond the return address.
unsigned relocate_return_extra(const struct instruction *instruction);

// For a pc-relative FLOW_NEXT instruction far from its operand: emits it addressing through a
// register that it does not otherwise use, and returns that register. It must hold
// instruction_end() while the code runs.
enum reg relocate_through_register(struct assembler *as, const struct instruction *instruction);
