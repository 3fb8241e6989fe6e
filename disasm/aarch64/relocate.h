// Makes an instruction do at another address what it did at its own. Nothing emitted here changes a
// flag or a register that the original would not, but that a call through x30 changes x17, as any
// call may.
#pragma once

#include "disasm/aarch64/assembler.h"
#include "disasm/instruction.h"

// Any instruction that is not pinned, and is no direct jump or branch; of a call, all but its jump.
void relocate(struct assembler *as, const struct instruction *instruction);
// The register that then has an indirect call's target, and the jump there.
enum reg relocated_callee(const struct instruction *call);
void relocate_call_jump(struct assembler *as, const struct instruction *call);
