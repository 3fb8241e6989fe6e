// The processor's types and constants, as portable code sees them. Each processor's header defines:
//
// - enum reg: REG_COUNT general registers, among them REG_STACK, REG_FRAME and REG_GOROUTINE;
// - struct operand: a register `base`, or if it `is_memory` the word `displacement` past that;
// - struct registers: `general`, `pc`, `flags` and `thread_pointer`;
// - the sizes of instructions, jumps, pages, addresses, the red zone and a return slot;
// - DWARF's numbers of the registers that portable code names.
#pragma once

#include "base/memory_reader.h"
#include "base/util.h"

#include CPU_HEADER(disasm)

// What a register operand holds, or the word that a memory operand points to.
bool operand_evaluate(struct operand operand, const struct registers *registers,
                      struct memory_reader memory, uint64_t *value);

// The registers that calls leave as they were, with a bit for each number of DWARF's.
static inline bool register_is_preserved(uint64_t number)
{
    return number < REGISTER_NUMBERS && PRESERVED_REGISTERS & register_bit((int)number);
}

// Whether that is the pthread_self() of the thread with that pointer.
static inline bool is_descriptor_of(uint64_t descriptor, uint64_t thread_pointer)
{
    return thread_pointer - descriptor <= DESCRIPTOR_REACH;
}
