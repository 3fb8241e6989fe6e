// disasm/cpu.h for x86-64.
#pragma once

enum {
    INSTRUCTION_MAX_LENGTH = 15,
    JUMP_LENGTH = 5,
    SHORT_JUMP_LENGTH = 2,
    SHORT_BRANCH_REACH = 128, // either way, from the end of the branch
    LONG_REFERENCE_SIZE = 6,  // the most bytes that idiom_scan_long needs to see at once
    THREAD_MEMBER_CODE_SIZE = 18,
    BREAKPOINT_CODE = 0xcc,
    BREAKPOINT_LENGTH = 1,
    SYSTEM_CALL_LENGTH = 2,
    RED_ZONE = 128,
    CONVENTION_HAS_RED_ZONE = true,
    STACK_GRAIN = 8,         // by which the stack pointer may move
    RETURN_SLOT_SIZE = 8,    // that a call pushes
    DESCRIPTOR_REACH = 0,    // pthread_self() is the thread pointer
    STUBS_REACH_DATA = true, // a displaced instruction needs its data to be near
    ADDRESS_BITS = 47,       // Linux maps higher only for a process that asks
    LARGEST_PAGE_SIZE = 4096,
};

// Of a 32-bit displacement, less a margin.
#define JUMP_REACH ((UINT64_C(2) << 30) - (1 << 20))

// In encoding order.
enum reg {
    RAX,
    RCX,
    RDX,
    RBX,
    RSP,
    RBP,
    RSI,
    RDI,
    R8,
    R9,
    R10,
    R11,
    R12,
    R13,
    R14,
    R15,
    REG_COUNT,
    REG_STACK = RSP,
    REG_FRAME = RBP,
    REG_GOROUTINE = R14,
    NO_REG = REG_COUNT,
    RIP, // as a base: the displacement is the absolute address meant
};

enum segment { SEGMENT_NONE, SEGMENT_FS, SEGMENT_GS };

// The register `base`, or the memory at segment:[base + index * scale + displacement].
struct operand {
    bool is_memory;
    uint8_t segment, base, index;
    uint32_t scale; // so wide that there is no padding, and operands can be compared as bytes
    int64_t displacement;
};

static inline struct operand in_reg(enum reg reg)
{
    return (struct operand){.base = reg, .index = NO_REG};
}

static inline struct operand at_reg(enum reg base, int64_t displacement)
{
    return (struct operand){true, SEGMENT_NONE, base, NO_REG, 1, displacement};
}

static inline struct operand at_gs(int64_t offset)
{
    return (struct operand){true, SEGMENT_GS, NO_REG, NO_REG, 1, offset};
}

static inline struct operand at_address(uint64_t address)
{
    return at_reg(RIP, (int64_t)address);
}

// Whether it depends on more than the general registers.
static inline bool operand_has_segment(struct operand operand)
{
    return operand.segment != SEGMENT_NONE;
}

// Whether it is the memory at the address in its displacement, whatever the registers hold.
static inline bool operand_is_fixed(struct operand operand)
{
    return operand.is_memory && operand.base >= REG_COUNT && operand.index == NO_REG &&
           operand.segment == SEGMENT_NONE;
}

struct registers {
    uint64_t general[REG_COUNT];
    uint64_t pc, flags, thread_pointer, gs_base;
};

// Return addresses are not signed.
static inline uint64_t address_unsigned(uint64_t address)
{
    return address;
}

enum dwarf_register {
    NUMBER_RAX,
    NUMBER_RDX,
    NUMBER_RCX,
    NUMBER_RBX,
    NUMBER_RSI,
    NUMBER_RDI,
    NUMBER_RBP,
    NUMBER_RSP,
    NUMBER_R8,
    NUMBER_R9,
    NUMBER_R10,
    NUMBER_R11,
    NUMBER_R12,
    NUMBER_R15 = 15,
    NUMBER_XMM0 = 17,
    NUMBER_XMM15 = 32,
    REGISTER_NUMBERS,
    REGISTER_BITS = REGISTER_NUMBERS, // that register_bit() uses
    NUMBER_STACK = NUMBER_RSP,
    NUMBER_FRAME = NUMBER_RBP,
    NUMBER_FIRST_VECTOR = NUMBER_XMM0,
    NUMBER_SYSTEM_CALL = NUMBER_RAX, // which has the call's number
};

#define ARGUMENT_NUMBERS NUMBER_RDI, NUMBER_RSI, NUMBER_RDX, NUMBER_RCX, NUMBER_R8, NUMBER_R9
#define PRESERVED_REGISTERS                                                                        \
    (UINT64_C(1) << NUMBER_RBX | 1 << NUMBER_RBP | 1 << NUMBER_RSP | 0xf << NUMBER_R12)

static inline uint64_t register_bit(int number)
{
    return number >= 0 && number < REGISTER_NUMBERS ? UINT64_C(1) << number : 0;
}

// `number` is below REG_COUNT.
static inline enum reg register_of_number(unsigned number)
{
    static const uint8_t first[] = {RAX, RDX, RCX, RBX, RSI, RDI, RBP, RSP};
    return number < sizeof first ? first[number] : number;
}
