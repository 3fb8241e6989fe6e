// The instructions of x86-64 that sonde writes.
#pragma once

#include "disasm/assembler.h"

// In encoding order; flipping the lowest bit negates one.
enum condition {
    CC_O,
    CC_NO,
    CC_B,
    CC_AE,
    CC_E,
    CC_NE,
    CC_BE,
    CC_A,
    CC_S,
    CC_NS,
    CC_P,
    CC_NP,
    CC_L,
    CC_GE,
    CC_LE,
    CC_G,
};

// Whether a 32-bit displacement in the next instruction reaches the address.
bool asm_reaches(const struct assembler *as, uint64_t address);

#define asm_code(as, ...)                                                                          \
    asm_bytes(as, (const uint8_t[]){__VA_ARGS__}, sizeof((const uint8_t[]){__VA_ARGS__}))
// Any instruction with a ModRM byte. `width` is the operand size in bytes and picks the prefixes.
// An opcode above 0xff has two bytes. `reg` is a register or an opcode extension.
void asm_modrm(struct assembler *as, size_t width, unsigned opcode, unsigned reg,
               struct operand operand);
void asm_modrm_immediate(struct assembler *as, size_t width, unsigned opcode, unsigned reg,
                         struct operand operand, int64_t immediate, size_t immediate_size);

// These work on 64 bits, and none of them changes the flags.
void asm_load(struct assembler *as, enum reg to, struct operand from);
void asm_store(struct assembler *as, struct operand to, enum reg from);
void asm_lea(struct assembler *as, enum reg to, struct operand address);
void asm_constant(struct assembler *as, enum reg to, uint64_t value);
// Stores two halves, and so needs no register.
void asm_store_constant(struct assembler *as, struct operand to, uint64_t value);
void asm_push(struct assembler *as, struct operand operand);
void asm_pop(struct assembler *as, struct operand operand);

void asm_jump_indirect(struct assembler *as, struct operand operand);
struct pending_jump asm_branch_forward(struct assembler *as, enum condition condition);
// A two-byte branch: jmp, jcc, jrcxz or a loop, by its opcode.
struct pending_jump asm_short_forward(struct assembler *as, uint8_t opcode);

enum {
    OPCODE_RET = 0xc3,
    OPCODE_INT3 = 0xcc,
    OPCODE_JRCXZ = 0xe3,
    OPCODE_JMP = 0xe9,
    OPCODE_JMP_SHORT = 0xeb
};
