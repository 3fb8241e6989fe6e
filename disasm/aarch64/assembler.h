// The instructions of AArch64 that sonde writes. Only those that compare change the flags.
#pragma once

#include "disasm/assembler.h"

// In encoding order; flipping the lowest bit negates one.
enum condition { CC_EQ, CC_NE, CC_HS, CC_LO, CC_HI = 8, CC_LS, CC_GE, CC_LT, CC_GT, CC_LE };

// With registers of 64 bits.
enum alu {
    ALU_AND = 0x8a00,
    ALU_ADD = 0x8b00,
    ALU_MULTIPLY = 0x9b00,
    ALU_OR = 0xaa00,
    ALU_XOR = 0xca00,
    ALU_SUBTRACT = 0xcb00,
    // Those that the manual lists as having two sources.
    ALU_DIVIDE = 2,
    ALU_DIVIDE_SIGNED,
    ALU_SHIFT_LEFT = 8,
    ALU_SHIFT_RIGHT,
    ALU_SHIFT_SIGNED,
};

// How a pair's address is used: as it is, or with the register moved to it before or after.
enum indexing { INDEX_AFTER = 1, INDEX_OFFSET, INDEX_BEFORE };

void asm_word(struct assembler *as, uint32_t word);

// Either may be SP.
void asm_move(struct assembler *as, enum reg to, enum reg from);
void asm_constant(struct assembler *as, enum reg to, uint64_t value);
// Either may be SP. The amount is less than 2^24 either way.
void asm_add(struct assembler *as, enum reg to, enum reg from, int64_t amount);
void asm_alu(struct assembler *as, enum alu kind, enum reg to, enum reg left, enum reg right);
// With `right` shifted to the left first. Only for those up to ALU_SUBTRACT, but not to multiply.
void asm_alu_shifted(struct assembler *as, enum alu kind, enum reg to, enum reg left,
                     enum reg right, unsigned shift);
// The upper half of an unsigned product.
void asm_multiply_high(struct assembler *as, enum reg to, enum reg left, enum reg right);
void asm_leading_zeros(struct assembler *as, enum reg to, enum reg from);
// Takes `width` bits from bit `low` on, and extends them.
void asm_extract(struct assembler *as, enum reg to, enum reg from, unsigned low, unsigned width,
                 bool is_signed);
void asm_compare(struct assembler *as, enum reg left, enum reg right);
// Sets a register to 0 or 1.
void asm_set(struct assembler *as, enum reg to, enum condition condition);
void asm_read_flags(struct assembler *as, enum reg to);
void asm_write_flags(struct assembler *as, enum reg from);

// A displacement that no instruction can hold takes `to`, or `spare`, to reach.
void asm_load_sized(struct assembler *as, enum reg to, struct operand from, size_t size,
                    bool is_signed);
void asm_load(struct assembler *as, enum reg to, struct operand from);
void asm_store_sized(struct assembler *as, struct operand to, enum reg from, size_t size,
                     enum reg spare);
// These need a near displacement.
void asm_store(struct assembler *as, struct operand to, enum reg from);
void asm_load_pair(struct assembler *as, enum reg first, enum reg second, struct operand from,
                   enum indexing indexing);
void asm_store_pair(struct assembler *as, struct operand to, enum reg first, enum reg second,
                    enum indexing indexing);
void asm_load_acquire(struct assembler *as, enum reg to, enum reg address, size_t size);
void asm_store_release(struct assembler *as, enum reg address, enum reg from, size_t size);
// Of the word at an address within a megabyte.
void asm_load_literal(struct assembler *as, enum reg to, uint64_t address);

void asm_call(struct assembler *as, uint64_t address);
// At any distance.
void asm_call_far(struct assembler *as, uint64_t address, enum reg spare);
void asm_return(struct assembler *as, enum reg through);
void asm_system_call(struct assembler *as, long number);

// A branch is given as an instruction with no distance, such as these make.
static inline uint32_t branch_if(enum condition condition)
{
    return 0x54000000 | condition;
}

static inline uint32_t branch_if_zero(enum reg reg, bool is_zero)
{
    return 0xb4000000 | !is_zero << 24 | reg;
}

static inline uint32_t branch_if_bit(enum reg reg, unsigned bit, bool is_set)
{
    return 0x36000000 | (bit >> 5) << 31 | is_set << 24 | (bit & 31) << 19 | reg;
}

struct pending_jump asm_branch_forward(struct assembler *as, uint32_t branch);
void asm_branch(struct assembler *as, uint32_t branch, uint64_t address);
