#include "disasm/x86_64/assembler.h"

#include <string.h>

enum { LONGEST_INSTRUCTION = 15, REX = 0x40, REX_W = 8, REX_R = 4, REX_X = 2, REX_B = 1 };

bool asm_reaches(const struct assembler *as, uint64_t address)
{
    const int64_t distance = (int64_t)(address - asm_here(as));
    return distance <= INT32_MAX && distance >= (int64_t)INT32_MIN + LONGEST_INSTRUCTION;
}

static void displacement32(struct assembler *as, int64_t value)
{
    as->out_of_reach |= value != (int32_t)value;
    asm_integer(as, value, 4);
}

static bool is_extended(unsigned reg)
{
    return reg >= R8 && reg <= R15;
}

static void prefixes(struct assembler *as, size_t width, unsigned reg, struct operand operand)
{
    if (operand.segment != SEGMENT_NONE)
        asm_code(as, operand.segment == SEGMENT_FS ? 0x64 : 0x65);
    if (width == 2)
        asm_code(as, 0x66);
    const unsigned rex = (width == 8 ? REX_W : 0) | (is_extended(reg) ? REX_R : 0) |
                         (is_extended(operand.index) ? REX_X : 0) |
                         (is_extended(operand.base) ? REX_B : 0);
    // Without a REX prefix, byte registers 4 to 7 would mean ah, ch, dh and bh.
    if (rex || width == 1)
        asm_code(as, REX | rex);
}

static void memory_operand(struct assembler *as, unsigned reg_bits, struct operand operand)
{
    enum { USE_SIB = 4, NO_INDEX = 4, NO_BASE = 5, WITH_BYTE = 0x40, WITH_WORD = 0x80 };
    const unsigned base = operand.base == NO_REG ? NO_BASE : operand.base & 7;
    const unsigned index = operand.index == NO_REG
                               ? NO_INDEX << 3
                               : __builtin_ctz(operand.scale) << 6 | (operand.index & 7) << 3;
    unsigned mode = WITH_WORD;
    if (operand.base == NO_REG || (operand.displacement == 0 && base != NO_BASE))
        mode = 0;
    else if (operand.displacement == (int8_t)operand.displacement)
        mode = WITH_BYTE;

    if (operand.index != NO_REG || operand.base == NO_REG || base == USE_SIB)
        asm_code(as, mode | reg_bits | USE_SIB, index | base);
    else
        asm_code(as, mode | reg_bits | base);
    if (mode == WITH_BYTE)
        asm_integer(as, operand.displacement, 1);
    else if (mode == WITH_WORD || operand.base == NO_REG)
        displacement32(as, operand.displacement);
}

void asm_modrm_immediate(struct assembler *as, size_t width, unsigned opcode, unsigned reg,
                         struct operand operand, int64_t immediate, size_t immediate_size)
{
    prefixes(as, width, reg, operand);
    if (opcode > 0xff)
        asm_code(as, opcode >> 8);
    asm_code(as, opcode & 0xff);
    const unsigned reg_bits = (reg & 7) << 3;
    if (!operand.is_memory) {
        asm_code(as, 0xc0 | reg_bits | (operand.base & 7));
    } else if (operand.base == RIP) {
        asm_code(as, reg_bits | 5);
        displacement32(as, (int64_t)(operand.displacement - (asm_here(as) + 4 + immediate_size)));
    } else {
        memory_operand(as, reg_bits, operand);
    }
    asm_integer(as, immediate, immediate_size);
}

void asm_modrm(struct assembler *as, size_t width, unsigned opcode, unsigned reg,
               struct operand operand)
{
    asm_modrm_immediate(as, width, opcode, reg, operand, 0, 0);
}

void asm_load(struct assembler *as, enum reg to, struct operand from)
{
    asm_modrm(as, 8, 0x8b, to, from);
}

void asm_store(struct assembler *as, struct operand to, enum reg from)
{
    asm_modrm(as, 8, 0x89, from, to);
}

void asm_lea(struct assembler *as, enum reg to, struct operand address)
{
    asm_modrm(as, 8, 0x8d, to, address);
}

// An instruction that holds its register in the opcode's low bits.
static void register_opcode(struct assembler *as, size_t width, unsigned opcode, enum reg reg)
{
    prefixes(as, width, 0, in_reg(reg));
    asm_code(as, opcode | (reg & 7));
}

void asm_constant(struct assembler *as, enum reg to, uint64_t value)
{
    if (value > UINT32_MAX && (int64_t)value == (int32_t)value) {
        asm_modrm_immediate(as, 8, 0xc7, 0, in_reg(to), (int64_t)value, 4);
        return;
    }
    const size_t width = value > UINT32_MAX ? 8 : 4;
    register_opcode(as, width, 0xb8, to);
    asm_integer(as, value, width);
}

void asm_store_constant(struct assembler *as, struct operand to, uint64_t value)
{
    asm_modrm_immediate(as, 4, 0xc7, 0, to, (uint32_t)value, 4);
    to.displacement += 4;
    asm_modrm_immediate(as, 4, 0xc7, 0, to, (uint32_t)(value >> 32), 4);
}

void asm_push(struct assembler *as, struct operand operand)
{
    if (operand.is_memory)
        asm_modrm(as, 4, 0xff, 6, operand);
    else
        register_opcode(as, 4, 0x50, operand.base);
}

void asm_pop(struct assembler *as, struct operand operand)
{
    if (operand.is_memory)
        asm_modrm(as, 4, 0x8f, 0, operand);
    else
        register_opcode(as, 4, 0x58, operand.base);
}

void asm_jump(struct assembler *as, uint64_t address)
{
    if (asm_reaches(as, address)) {
        asm_code(as, OPCODE_JMP);
        displacement32(as, (int64_t)(address - (asm_here(as) + 4)));
    } else {
        // Aligned, since the target may have set the alignment-check flag.
        asm_jump_indirect(as, at_address(align_up(asm_here(as) + 6, sizeof address)));
        asm_align(as, sizeof address);
        asm_integer(as, address, 8);
    }
}

void asm_jump_indirect(struct assembler *as, struct operand operand)
{
    asm_modrm(as, 4, 0xff, 4, operand);
}

static struct pending_jump leave_open(struct assembler *as, uint8_t width)
{
    asm_integer(as, 0, width);
    return (struct pending_jump){as->bytes.count, width};
}

struct pending_jump asm_jump_forward(struct assembler *as)
{
    asm_code(as, OPCODE_JMP);
    return leave_open(as, 4);
}

struct pending_jump asm_branch_forward(struct assembler *as, enum condition condition)
{
    asm_code(as, 0x0f, 0x80 | condition);
    return leave_open(as, 4);
}

struct pending_jump asm_short_forward(struct assembler *as, uint8_t opcode)
{
    asm_code(as, opcode);
    return leave_open(as, 1);
}

void asm_land(struct assembler *as, struct pending_jump jump)
{
    const uint64_t distance = as->bytes.count - jump.end;
    as->out_of_reach |= jump.width == 1 && distance > INT8_MAX;
    memcpy(as->bytes.items + jump.end - jump.width, &distance, jump.width);
}
