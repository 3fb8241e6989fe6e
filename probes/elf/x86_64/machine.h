// What ELF and DWARF call this machine's things.
#pragma once

#include "base/util.h"

#include <elf.h>

#define MACHINE_NAME "x86-64"

enum {
    MACHINE_ELF = EM_X86_64,
    RELOCATION_RELATIVE = R_X86_64_RELATIVE,
    RELOCATION_IFUNC = R_X86_64_IRELATIVE,
    RELOCATION_FUNCTION = R_X86_64_JUMP_SLOT,
    RELOCATION_GLOBAL = R_X86_64_GLOB_DAT,
    RELOCATION_COPY = R_X86_64_COPY,
    RELOCATION_THREAD_OFFSET = R_X86_64_TPOFF64,
    DWARF_FRAME_POINTER = 6,
    DWARF_STACK_POINTER = 7,
    ARGUMENT_REGISTERS = 6, // for integers and pointers
    ENTRY_FRAME_SIZE = 8, // from the stack pointer to the frame address, at a function's first byte
};

// From the thread pointer to the executable's thread-local variables, which end there but for
// alignment.
static inline uint64_t machine_thread_block_offset(const Elf64_Phdr *segment)
{
    return segment->p_vaddr -
           align_up(segment->p_vaddr + segment->p_memsz, max_u64(segment->p_align, 1));
}
