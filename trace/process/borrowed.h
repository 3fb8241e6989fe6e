// Code that sonde puts in the target's executable padding, where it needs no mapping of its own.
#pragma once

#include "disasm/assembler.h"
#include "disasm/instruction.h"
#include "trace/process/context.h"

struct thread;

// A system call, then code that puts the thread back as it was. sonde never lets the thread get
// that far, so it runs only if sonde has died. Returns the address of the system call.
uint64_t borrowed_emit_system_call(struct assembler *as, const struct thread *thread,
                                   uint64_t mask);

// The instruction under a breakpoint, in a form that goes back by itself and a form that traps.
struct displaced {
    struct range free, trapping; // each form's copy of the instruction; empty if there is none
    enum reg borrowed; // stands in for the program counter in the trapping form, or NO_REG
};

enum { DISPLACED_MAX_LENGTH = 64 };

struct displaced borrowed_emit_displaced(struct assembler *as,
                                         const struct instruction *instruction);
// Before and after the trapping form. `kept` holds the borrowed register's own value meanwhile.
void displaced_enter(const struct displaced *displaced, const struct instruction *instruction,
                     struct registers *registers, uint64_t *kept);
void displaced_leave(const struct displaced *displaced, struct registers *registers, uint64_t kept);

// Does a jump, call, return or no-op in the registers and on the stack. Returns false, having
// changed nothing, for any other instruction or where memory refuses.
bool borrowed_emulate(const struct instruction *instruction, pid_t tid,
                      struct registers *registers);
