// Splits an instruction into its fields, up to the immediate. It does not know which opcodes exist.
// This is not left to capstone, which is slow over a whole module, lacks newer instructions, and
// does not say where all the fields lie that relocation has to rewrite.
#pragma once

#include "disasm/instruction.h"
#include "disasm/x86_64/assembler.h"

enum scheme { SCHEME_LEGACY, SCHEME_VEX2, SCHEME_VEX3, SCHEME_EVEX }; // XOP is laid out as VEX3

// Opcodes are written with their map in the high byte.
enum { MAP_0F = 0x100, MAP_0F38 = 0x200, MAP_0F3A = 0x300, MAP_MASK = 0xff00 };

struct encoding {
    enum scheme scheme;
    unsigned opcode;
    uint8_t rex, segment;
    bool is_wide, operand16, address32, repeats;
    uint8_t extension; // the ModRM reg field alone, for opcodes that it extends
    uint8_t reg;       // the register in the ModRM reg field
    uint8_t vex_reg;   // the extra register of VEX and EVEX, or NO_REG
    struct operand rm; // with RIP as its base, the displacement is still relative

    // Offsets into the instruction; `modrm_at` and `displacement_at` are 0 if there is none.
    uint8_t scheme_at; // the REX, VEX or EVEX prefix
    uint8_t modrm_at, displacement_at, immediate_at;
    uint8_t form_length; // the prefixes, opcode and ModRM, which fix the size of the immediate
};

bool encoding_parse(const uint8_t *bytes, size_t available, struct encoding *encoding);
struct encoding encoding_of(const struct instruction *instruction);
// Sign-extended, or 0 if there is none.
int64_t encoding_immediate(const struct encoding *encoding, const struct instruction *instruction);
