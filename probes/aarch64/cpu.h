// probes/elf/cpu.h for AArch64.
#pragma once

#define MACHINE_NAME "AArch64"

enum {
    MACHINE_ELF = EM_AARCH64,
    RELOCATION_RELATIVE = R_AARCH64_RELATIVE,
    RELOCATION_IFUNC = R_AARCH64_IRELATIVE,
    RELOCATION_FUNCTION = R_AARCH64_JUMP_SLOT,
    RELOCATION_GLOBAL = R_AARCH64_GLOB_DAT,
    RELOCATION_COPY = R_AARCH64_COPY,
    RELOCATION_THREAD_OFFSET = R_AARCH64_TLS_TPREL,
    SYMBOL_HAS_OWN_CONVENTION = STO_AARCH64_VARIANT_PCS,
    ARGUMENT_REGISTERS = 8, // for integers and pointers
    VECTOR_ARGUMENTS = 8,
    GO_VECTOR_ARGUMENTS = 16,
    GO_ARGUMENTS_OFFSET = 8, // from the frame address to those on the stack
    GO_CODE_UNIT = 4,        // in which its tables give lengths of code
    NUMBER_RESULT = NUMBER_X0,
    NUMBER_SECOND_RESULT = NUMBER_X1,
    NUMBER_RESULT_ADDRESS = NUMBER_X8, // which brings the address for a result in memory
    RESULT_ADDRESS_IS_RETURNED = false,
    NUMBER_FOREIGN_ADDRESS = -1, // no compiler here has Windows' convention
};

#define GO_ARGUMENT_NUMBERS 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15
#define RESULT_NUMBERS NUMBER_X0, NUMBER_X1
#define SYSTEM_CALL_NUMBERS 0, 1, 2, 3, 4, 5
#define UREGS_BY_NUMBER                                                                            \
    GO_ARGUMENT_NUMBERS, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31

// The property by which a file has the loader guard its code against stray indirect branches.
#define GUARD_PROPERTY GNU_PROPERTY_AARCH64_FEATURE_1_AND
#define GUARD_PROPERTY_BIT GNU_PROPERTY_AARCH64_FEATURE_1_BTI

// From the thread pointer to the executable's thread-local variables, which follow two words there.
static inline uint64_t machine_thread_block_offset(const Elf64_Phdr *segment)
{
    const uint64_t alignment = max_u64(segment->p_align, 1), skew = segment->p_vaddr % alignment;
    const uint64_t control_block = 2 * sizeof(uint64_t);
    return control_block + (skew + alignment - control_block % alignment) % alignment;
}
