// What scripts and the runtime know of the processor. Each processor's header defines:
//
//   enum ureg            the indexes of uregs[], with UREG_COUNT and names for those that all have
//   enum machine_value   the indexes of a context's `values`, and ARGUMENT_PLACES in terms of them
//   UNWIND_ constants    what the unwinder needs, with unwinding_words_pushed()
//   machine_ticks()      the clock, which the kernel calls MACHINE_CLOCK_SOURCE
//   BLOCK_TABLE_SLOTS    the size of the table by which threads find their blocks, if they need one
#pragma once

#include "disasm/cpu.h"

enum { ARGUMENT_COUNT = 10, REGISTER_ARGUMENTS = 6 };

#include CPU_HEADER(lang)

// Registers are numbered as in struct registers.
enum {
    UNWIND_REGISTERS = REG_COUNT,
    UNWIND_STACK_POINTER = REG_STACK,
    UNWIND_FRAME_POINTER = REG_FRAME,
};
