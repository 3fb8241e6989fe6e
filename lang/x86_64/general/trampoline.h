// The general way from a hook's body into the runtime and back.
//
// The body moves to the block's stack, placed so that its call pushes the return address into
// `stub_return`. What describes the hook follows the call, where that address finds it:
//
//     mov gs:[thread_stack], rsp
//     mov rsp, gs:[stack_top]
//     mov rcx, entry
//     call rcx
//     mov rsp, gs:[thread_stack]
//     jmp past the stack shift and the struct site
//
// Lean code runs with the target's alignment-check flag, so the site's words are aligned. The
// padding is split around the site, which keeps a body's size the same at any address.
#pragma once

#include "disasm/assembler.h"
#include "lang/runtime/context.h"

enum {
    // The direction and alignment-check flags, which C code needs clear. They nearly always are,
    // and then the slow popf is not needed.
    UNUSUAL_FLAGS = 1 << 10 | 1 << 18,
    TRAMPOLINE_CALL_LENGTH = 2,
    RETURN_SLOT = offsetof(struct block, head.stub_return),
    // From the return address: past the load of rsp and the jump.
    SHIFT_OFFSET = 9 + JUMP_LENGTH,
};

struct trampoline {
    uint64_t enter;
    // With rsp at the block, this goes back to the body with the registers that were saved.
    uint64_t abandon;
};

// `runtime` takes a context and a site. Each block has its context at `context_offset`.
struct trampoline trampoline_emit(struct assembler *as, uint64_t runtime, uint64_t env,
                                  uint64_t context_offset);
// Where the site is, for the body whose return address is in `reg`. Changes that and the flags.
struct operand trampoline_emit_site(struct assembler *as, enum reg reg);
// `entry` is the trampoline's, or that of lean code.
void trampoline_emit_call(struct assembler *as, uint64_t entry, const struct hook *hook,
                          unsigned stack_shift);
