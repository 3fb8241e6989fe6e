// probes/elf/cpu.h for x86-64.
#pragma once

#define MACHINE_NAME "x86-64"

enum {
    MACHINE_ELF = EM_X86_64,
    RELOCATION_RELATIVE = R_X86_64_RELATIVE,
    RELOCATION_IFUNC = R_X86_64_IRELATIVE,
    RELOCATION_FUNCTION = R_X86_64_JUMP_SLOT,
    RELOCATION_GLOBAL = R_X86_64_GLOB_DAT,
    RELOCATION_COPY = R_X86_64_COPY,
    RELOCATION_THREAD_OFFSET = R_X86_64_TPOFF64,
    SYMBOL_HAS_OWN_CONVENTION = 0, // no flag says so
    ARGUMENT_REGISTERS = 6,        // for integers and pointers
    VECTOR_ARGUMENTS = 8,
    GO_VECTOR_ARGUMENTS = 15,
    GO_ARGUMENTS_OFFSET = 0, // from the frame address to those on the stack
    GO_CODE_UNIT = 1,        // in which its tables give lengths of code
    RESULT_ADDRESS_IS_RETURNED = true,
    NUMBER_RESULT = NUMBER_RAX,
    NUMBER_SECOND_RESULT = NUMBER_RDX,
    NUMBER_RESULT_ADDRESS = NUMBER_RDI,  // which brings the address for a result in memory
    NUMBER_FOREIGN_ADDRESS = NUMBER_RCX, // likewise, in Windows' convention
};

#define GO_ARGUMENT_NUMBERS                                                                        \
    NUMBER_RAX, NUMBER_RBX, NUMBER_RCX, NUMBER_RDI, NUMBER_RSI, NUMBER_R8, NUMBER_R9, NUMBER_R10,  \
        NUMBER_R11
#define RESULT_NUMBERS NUMBER_RAX, NUMBER_RDX
#define SYSTEM_CALL_NUMBERS NUMBER_RDI, NUMBER_RSI, NUMBER_RDX, NUMBER_R10, NUMBER_R8, NUMBER_R9
#define UREGS_BY_NUMBER                                                                            \
    UREG_RAX, UREG_RDX, UREG_RCX, UREG_RBX, UREG_RSI, UREG_RDI, UREG_RBP, UREG_RSP, UREG_R8,       \
        UREG_R9, UREG_R10, UREG_R11, UREG_R12, UREG_R13, UREG_R14, UREG_R15

// Linux guards no indirect branches of programs.
#define GUARD_PROPERTY 0
#define GUARD_PROPERTY_BIT 0

// From the thread pointer to the executable's thread-local variables, which end there but for
// alignment.
static inline uint64_t machine_thread_block_offset(const Elf64_Phdr *segment)
{
    return segment->p_vaddr -
           align_up(segment->p_vaddr + segment->p_memsz, max_u64(segment->p_align, 1));
}
