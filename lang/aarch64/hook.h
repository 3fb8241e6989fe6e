// How a stub and the shared code divide a hook between them.
//
// No register is spare, so a stub's guard first saves four on the thread's stack, below the red
// zone. It then calls the finder, which leaves the thread's block in x16. A body may change the
// other three: x15, x17 and x30.
#pragma once

#include "disasm/aarch64/assembler.h"
#include "lang/native/backend.h"

// From the stack pointer, while they are saved.
enum {
    SAVED_X16 = 0,
    SAVED_X15 = 16,
    SAVED_X30 = 24,
    SAVED_SPARE = 32,
    SAVED_SIZE = 48 + RED_ZONE
};

#define IN_BLOCK(field) at_reg(X16, offsetof(struct block, field))

static inline void hook_emit_save(struct assembler *as)
{
    asm_store_pair(as, at_reg(SP, -SAVED_SIZE), X16, X17, INDEX_BEFORE);
    asm_store_pair(as, at_reg(SP, SAVED_X15), X15, X30, INDEX_OFFSET);
}

// Its last instruction gives the stack back.
static inline void hook_emit_restore(struct assembler *as)
{
    asm_load_pair(as, X15, X30, at_reg(SP, SAVED_X15), INDEX_OFFSET);
    asm_load_pair(as, X16, X17, at_reg(SP, SAVED_SIZE), INDEX_AFTER);
}

// Does to a stopped thread's registers what that would.
void hook_restore(struct memory_reader memory, struct registers *registers);

// The address of code that a guard calls. It gives 0 if the hook is to be passed over, and then
// counts that for a muted thread if `counts` is set.
uint64_t hook_finder(const struct native *native, bool counts);

// For the operations from OP_EQUAL to OP_GREATER_EQUAL.
static inline enum condition condition_of(enum opcode comparison, bool is_signed)
{
    static const enum condition conditions[][2] = {
        {CC_EQ, CC_EQ}, {CC_NE, CC_NE}, {CC_LO, CC_LT},
        {CC_LS, CC_LE}, {CC_HI, CC_GT}, {CC_HS, CC_GE},
    };
    return conditions[comparison - OP_EQUAL][is_signed];
}
