// lang/abi/cpu.h for x86-64.
#pragma once

// These are in the order of Linux's struct pt_regs.
enum ureg {
    UREG_R15,
    UREG_R14,
    UREG_R13,
    UREG_R12,
    UREG_RBP,
    UREG_RBX,
    UREG_R11,
    UREG_R10,
    UREG_R9,
    UREG_R8,
    UREG_RAX,
    UREG_RCX,
    UREG_RDX,
    UREG_RSI,
    UREG_RDI,
    UREG_ORIG_RAX,
    UREG_RIP,
    UREG_CS,
    UREG_FLAGS,
    UREG_RSP,
    UREG_SS,
    // These follow it in DTrace.
    UREG_DS,
    UREG_ES,
    UREG_FS,
    UREG_GS,
    UREG_TRAPNO,
    UREG_COUNT,
    UREG_RESULT = UREG_RAX, // of a function that returns one word
    UREG_PC = UREG_RIP,
    UREG_STACK = UREG_RSP,
    UREG_FRAME = UREG_RBP,
};

enum { VECTOR_WORDS = 32, BLOCK_TABLE_SLOTS = 0 };

// The indexes of a context's `values`. The general registers come first.
enum machine_value {
    VALUE_STACK_POINTER = RSP,
    VALUE_RESULT = RAX,
    VALUE_CALL_ERRNO = RCX, // for CONVENTION_KERNEL; a system call destroys that register anyway
    VALUE_FLAGS = REG_COUNT,
    VALUE_EXIT_OFFSET,
    VALUE_GIVEN, // up to VALUE_GIVEN + 5: arguments that the runtime makes up
    VALUE_ZERO = VALUE_GIVEN + REGISTER_ARGUMENTS,
    VALUE_COUNT,
    // Not an index: as an argument's place, the first word above the return address, and so on.
    VALUE_STACK = VALUE_COUNT,
};

enum cpu_source { CPU_FROM_KERNEL, CPU_FROM_RDTSCP, CPU_FROM_RDPID };

// The kernel keeps the processor's number in the low bits of what both instructions give.
enum { MACHINE_CPU_BITS = 0xfff };

enum { UNNAMED_BIT_FIELDS_ALIGN = false }; // the struct that holds them

// From the stack pointer at an entry to the first argument on the stack.
enum { STACK_ARGUMENTS_OFFSET = 8, GO_STACK_ARGUMENTS_OFFSET = 8 };

// At an entry, and at a return.
#define ARGUMENT_PLACES                                                                            \
    [CONVENTION_C] = {{RDI, RSI, RDX, RCX, R8, R9, STACK, STACK + 1, STACK + 2, STACK + 3},        \
                      {VALUE_EXIT_OFFSET, RAX, RDX, NONE, NONE, NONE, NONE, NONE, NONE, NONE}},    \
    [CONVENTION_GO] = {{RAX, RBX, RCX, RDI, RSI, R8, R9, R10, R11, STACK},                         \
                       {VALUE_EXIT_OFFSET, RAX, RBX, NONE, NONE, NONE, NONE, NONE, NONE, NONE}},   \
    [CONVENTION_KERNEL] = {{RDI, RSI, RDX, R10, R8, R9, NONE, NONE, NONE, NONE},                   \
                           {RAX, RAX, NONE, NONE, NONE, NONE, NONE, NONE, NONE, NONE}}

// Where a hook of CONVENTION_KERNEL that is interpreted finds errno.
static inline uint64_t registers_call_errno(const struct registers *registers)
{
    return registers->general[VALUE_CALL_ERRNO];
}

// The kernel's name for the clock that machine_ticks() reads.
#define MACHINE_CLOCK_SOURCE "tsc"

static inline uint64_t machine_ticks(void)
{
    return __builtin_ia32_rdtsc();
}

enum { UNWIND_DWARF_PC = 16, UNWIND_RETURN_REGISTER = NO_REG };
#define UNWIND_PRESERVED (1 << RBX | 1 << RBP | 1 << R12 | 1 << R13 | 1 << R14 | 1 << R15)

// For code that keeps a frame pointer and has no table: how many words the function has pushed, if
// the bytes at its pc show that its frame is not yet made or is already gone; otherwise -1.
static inline int unwinding_words_pushed(uint64_t code)
{
    enum { PUSH_RBP = 0x55, RET = 0xc3, RET_AND_POP = 0xc2 };
    const uint32_t end_branch = 0xfa1e0ff3, set_rbp = 0xe58948, set_rbp_reversed = 0xec8b48;
    const uint8_t first = (uint8_t)((uint32_t)code == end_branch ? code >> 32 : code);
    if (first == PUSH_RBP || first == RET || first == RET_AND_POP)
        return 0;
    return (code & 0xffffff) == set_rbp || (code & 0xffffff) == set_rbp_reversed ? 1 : -1;
}
