// lang/abi/cpu.h for AArch64.
#pragma once

// These are in the order of Linux's struct user_pt_regs, which starts with the general registers.
enum ureg {
    UREG_RESULT = X0, // of a function that returns one word
    UREG_FRAME = X29,
    UREG_LINK = X30,
    UREG_STACK = SP,
    UREG_PC,
    UREG_FLAGS,
    UREG_COUNT,
};

// A search of the table of blocks starts at one of the first 2^BLOCK_TABLE_BITS slots.
enum {
    VECTOR_WORDS = 32,
    BLOCK_TABLE_BITS = 16,
    BLOCK_TABLE_SLOTS = (1 << BLOCK_TABLE_BITS) + 256
};

// The indexes of a context's `values`. The general registers come first.
enum machine_value {
    VALUE_STACK_POINTER = SP,
    VALUE_RESULT = X0,
    VALUE_FLAGS = REG_COUNT,
    VALUE_CALL_ERRNO, // for CONVENTION_KERNEL
    VALUE_EXIT_OFFSET,
    VALUE_GIVEN, // up to VALUE_GIVEN + 5: arguments that the runtime makes up
    VALUE_ZERO = VALUE_GIVEN + REGISTER_ARGUMENTS,
    VALUE_COUNT,
    // Not an index: as an argument's place, the first one on the stack, and so on.
    VALUE_STACK = VALUE_COUNT,
};

enum cpu_source { CPU_FROM_KERNEL };

enum { UNNAMED_BIT_FIELDS_ALIGN = true }; // the struct that holds them

// From the stack pointer at an entry to the first argument on the stack.
enum { STACK_ARGUMENTS_OFFSET = 0, GO_STACK_ARGUMENTS_OFFSET = 8 };

// A frame that is larger is not searched for its return address.
enum { RETURN_ADDRESS_REACH = 512 };

// At an entry, and at a return.
// clang-format off
#define ARGUMENT_PLACES                                                                            \
    [CONVENTION_C] = {{X0, X1, X2, X3, X4, X5, X6, X7, STACK, STACK + 1},                          \
                      {VALUE_EXIT_OFFSET, X0, X1, NONE, NONE, NONE, NONE, NONE, NONE, NONE}},      \
    [CONVENTION_GO] = {{X0, X1, X2, X3, X4, X5, X6, X7, X8, X9},                                   \
                       {VALUE_EXIT_OFFSET, X0, X1, NONE, NONE, NONE, NONE, NONE, NONE, NONE}},     \
    [CONVENTION_KERNEL] = {{X0, X1, X2, X3, X4, X5, NONE, NONE, NONE, NONE},                       \
                           {X0, X0, NONE, NONE, NONE, NONE, NONE, NONE, NONE, NONE}}
// clang-format on

// Where a hook of CONVENTION_KERNEL that is interpreted finds errno.
static inline uint64_t registers_call_errno(const struct registers *registers)
{
    return registers->call_errno;
}

// The kernel's name for the clock that machine_ticks() reads.
#define MACHINE_CLOCK_SOURCE "arch_sys_counter"

// Without the barrier, the counter could be read long before the instructions that come first.
static inline uint64_t machine_ticks(void)
{
    uint64_t ticks;
    __asm__ volatile("isb; mrs %0, cntvct_el0" : "=r"(ticks));
    return ticks;
}

// A call leaves the return address in a register, where it stays until the callee saves it.
enum { UNWIND_DWARF_PC = 32, UNWIND_RETURN_REGISTER = X30 };
#define UNWIND_PRESERVED (UINT32_C(0x7ff) << X19)

// For code that keeps a frame pointer and has no table: 0 if the bytes at its pc show that its
// frame is not yet made or is already gone; otherwise -1.
static inline int unwinding_words_pushed(uint64_t code)
{
    const uint32_t word = (uint32_t)code, bti = 0xd503245f, paciasp = 0xd503233f, ret = 0xd65f03c0;
    const bool makes_frame = (word & 0xffc07fff) == 0xa9807bfd; // stp x29, x30, [sp, #-N]!
    return word == bti || word == paciasp || word == ret || makes_frame ? 0 : -1;
}
