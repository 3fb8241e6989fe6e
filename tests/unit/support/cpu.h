// What the portable tests need of the processor. Each processor's header defines:
//
// - the registers of the first two arguments, with their uregs[], and three that have no role;
// - PLAIN_FLAGS, and the VARIED_FLAGS that a program may have set or clear;
// - GUARD_SHIFT and GUARD_SAVED: how far a guard lowers the stack pointer, and what it writes
// there;
// - the sizes that hooks' bodies must keep to, and whether any clause that can be lean is;
// - CODE_ pieces of assembly, among which CODE_STEP is one ordinary instruction of four bytes;
// - LOADER, and what its compilers and its C library do differently.
#pragma once

#include "lang/native/native.h"

#include <elf.h>
#include <ucontext.h>

// clang-format off
#include CPU_HEADER(tests/unit/support)
// clang-format on

// A function that loads a struct registers, passes the hook as a stub would, and stores them again.
void driver_emit(struct assembler *as, const struct native *native, const struct hook *hook);
// Gives the drivers that the calling thread runs their block.
void driver_set_block(uint64_t address);
// Loads the vector registers from `words`, runs the driver, and stores them there again.
void driver_run_with_vectors(void (*driver)(struct registers *), struct registers *registers,
                             uint64_t *words);

// The general registers and the pc.
struct registers signal_context_registers(const ucontext_t *context);
void signal_context_set(ucontext_t *context, const struct registers *registers);

// Where a call that was entered with that stack pointer keeps its return address.
static inline uint64_t *return_address_of(uint64_t sp)
{
    return (uint64_t *)(uintptr_t)(sp + RETURN_SLOT_SIZE - sizeof sp);
}

// Sets the registers of that call, at its entry or its exit.
void registers_enter_call(struct registers *registers, uint64_t sp);

// An operand for a word of a table. It has as many parts as a jump's can, and uses the first two
// spare registers, which the second function sets.
struct operand table_operand(void);
void table_operand_aim(struct registers *registers, const uint64_t *table, uint64_t index);
