// disasm/cpu.h for AArch64.
#pragma once

enum {
    INSTRUCTION_MAX_LENGTH = 4,
    JUMP_LENGTH = 4,
    SHORT_JUMP_LENGTH = 4,
    SHORT_BRANCH_REACH = 0, // every branch reaches so far that it counts as a long one
    LONG_REFERENCE_SIZE = 4,
    THREAD_MEMBER_CODE_SIZE = 16,
    BREAKPOINT_LENGTH = 4,
    SYSTEM_CALL_LENGTH = 4,
    // The convention has none, but Go keeps a frame pointer there, and a new thread's arguments.
    RED_ZONE = 32,
    CONVENTION_HAS_RED_ZONE = false,
    STACK_GRAIN = 16,
    RETURN_SLOT_SIZE = 0,
    DESCRIPTOR_REACH = 2560,  // pthread_self() is at most this far below the thread pointer
    STUBS_REACH_DATA = false, // a displaced instruction needs its data to be near
    ADDRESS_BITS = 48,        // Linux maps higher only for a process that asks
    LARGEST_PAGE_SIZE = 64 << 10,
};

#define BREAKPOINT_CODE UINT32_C(0xd4200000) // brk #0
// Of a B, less a margin.
#define JUMP_REACH ((UINT64_C(128) << 20) - (1 << 20))

// In encoding order, which is DWARF's too. Most instructions take the number of SP for a zero.
// clang-format off
enum reg {
    X0, X1, X2, X3, X4, X5, X6, X7, X8, X9, X10, X11, X12, X13, X14, X15,
    X16, X17, X18, X19, X20, X21, X22, X23, X24, X25, X26, X27, X28, X29, X30, SP,
    REG_COUNT,
    XZR = SP,
    REG_STACK = SP,
    REG_FRAME = X29,
    REG_GOROUTINE = X28,
    NO_REG = REG_COUNT,
};
// clang-format on

// The register `base`, or the memory at a displacement from it. With NO_REG, that is an address.
struct operand {
    uint32_t is_memory,
        base; // so wide that there is no padding, and operands can be compared as bytes
    int64_t displacement;
};

static inline struct operand in_reg(enum reg reg)
{
    return (struct operand){.base = reg};
}

static inline struct operand at_reg(enum reg base, int64_t displacement)
{
    return (struct operand){true, base, displacement};
}

static inline struct operand at_address(uint64_t address)
{
    return at_reg(NO_REG, (int64_t)address);
}

// Whether it depends on more than the general registers.
static inline bool operand_has_segment(struct operand operand)
{
    (void)operand;
    return false;
}

// Whether it is the memory at the address in its displacement, whatever the registers hold.
static inline bool operand_is_fixed(struct operand operand)
{
    return operand.is_memory && operand.base == NO_REG;
}

struct registers {
    uint64_t general[REG_COUNT];
    uint64_t pc, flags, thread_pointer;
    uint64_t call_errno; // no register, but what a probe of a system call is to see
};

// Strips the signature that pointer authentication puts in an address of code. How many bits that
// takes depends on the kernel. XPACLRI knows, and does nothing on a processor that cannot sign.
static inline uint64_t address_unsigned(uint64_t address)
{
    register uint64_t link __asm__("x30") = address;
    __asm__("hint #7" : "+r"(link));
    return link;
}

// Probes can read the first sixteen vector registers, which is as many as any convention uses.
enum dwarf_register {
    NUMBER_X0,
    NUMBER_X1,
    NUMBER_X8 = 8,
    NUMBER_V0 = 64,
    REGISTER_NUMBERS = NUMBER_V0 + 16,
    REGISTER_BITS = REG_COUNT + 16, // that register_bit() uses
    NUMBER_STACK = SP,
    NUMBER_FRAME = X29,
    NUMBER_FIRST_VECTOR = NUMBER_V0,
    NUMBER_SYSTEM_CALL = NUMBER_X8, // which has the call's number
};

#define ARGUMENT_NUMBERS 0, 1, 2, 3, 4, 5, 6, 7
// x19 to x29, the stack pointer, and the low halves of v8 to v15.
#define PRESERVED_REGISTERS (UINT64_C(0x7ff) << X19 | UINT64_C(1) << SP | UINT64_C(0xff) << 40)

static inline uint64_t register_bit(int number)
{
    if (number >= NUMBER_V0 && number < REGISTER_NUMBERS)
        return UINT64_C(1) << (REG_COUNT + number - NUMBER_V0);
    return number >= 0 && number < REG_COUNT ? UINT64_C(1) << number : 0;
}

// `number` is below REG_COUNT.
static inline enum reg register_of_number(unsigned number)
{
    return (enum reg)number;
}
