// The fields and the classes of A64 instructions, as the architecture's manual lays them out. They
// are read here because capstone lacks the newer instructions, and its versions give operands in
// different ways. Any instruction that is not in these classes can run anywhere.
#pragma once

#include "disasm/instruction.h"

#include <string.h>

#define WORD_NOP UINT32_C(0xd503201f)
#define WORD_PACIASP UINT32_C(0xd503233f)
#define WORD_PACIBSP UINT32_C(0xd503237f)
#define WORD_SVC UINT32_C(0xd4000001)
#define WORD_RET UINT32_C(0xd65f03c0)
#define WORD_READ_THREAD_POINTER UINT32_C(0xd53bd040) // mrs x0, tpidr_el0

enum { AUTHENTICATES = 1 << 7 }; // turns PACIASP into AUTIASP, and likewise for the other key

static inline uint32_t word_in(const uint8_t *bytes)
{
    uint32_t word;
    memcpy(&word, bytes, sizeof word);
    return word;
}

static inline uint32_t word_of(const struct instruction *instruction)
{
    return word_in(instruction->bytes);
}

static inline uint32_t field(uint32_t word, unsigned low, unsigned width)
{
    return word >> low & ((UINT32_C(1) << width) - 1);
}

static inline int64_t signed_field(uint32_t word, unsigned low, unsigned width)
{
    return (int32_t)(word << (32 - low - width)) >> (32 - width);
}

// clang-format off
static inline enum reg rd(uint32_t word) { return field(word, 0, 5); }
static inline enum reg rn(uint32_t word) { return field(word, 5, 5); }
static inline enum reg ra(uint32_t word) { return field(word, 10, 5); } // or a pair's second
static inline enum reg rm(uint32_t word) { return field(word, 16, 5); }
static inline bool is_wide(uint32_t word) { return word >> 31; }
static inline bool moves_vector(uint32_t word) { return field(word, 26, 1); }

static inline bool is_b_or_bl(uint32_t word) { return (word & 0x7c000000) == 0x14000000; }
static inline bool is_b_cond(uint32_t word) { return (word & 0xff000000) == 0x54000000; }
static inline bool is_cbz(uint32_t word) { return (word & 0x7e000000) == 0x34000000; }
static inline bool is_tbz(uint32_t word) { return (word & 0x7e000000) == 0x36000000; }
static inline bool is_register_branch(uint32_t word) { return (word & 0xfe000000) == 0xd6000000; }
static inline bool is_exception(uint32_t word) { return (word & 0xff000000) == 0xd4000000; }
static inline bool is_system(uint32_t word) { return (word & 0xffc00000) == 0xd5000000; }
static inline bool is_hint(uint32_t word) { return (word & 0xfffff01f) == WORD_NOP; }
static inline bool is_bti(uint32_t word) { return (word & 0xffffff3f) == 0xd503241f; }
static inline bool signs_return(uint32_t word) { return word == WORD_PACIASP || word == WORD_PACIBSP; }

static inline bool is_immediate_data(uint32_t word) { return (word & 0x1c000000) == 0x10000000; }
static inline bool is_adr(uint32_t word) { return (word & 0x9f000000) == 0x10000000; }
static inline bool is_adrp(uint32_t word) { return (word & 0x9f000000) == 0x90000000; }
static inline bool is_add_immediate(uint32_t word) { return (word & 0x1f800000) == 0x11000000; }
static inline bool is_logical_immediate(uint32_t word) { return (word & 0x1f800000) == 0x12000000; }
static inline bool is_move_wide(uint32_t word) { return (word & 0x1f800000) == 0x12800000; }
static inline bool is_movk(uint32_t word) { return (word & 0x7f800000) == 0x72800000; }
static inline bool is_bitfield(uint32_t word) { return (word & 0x1f800000) == 0x13000000; }

static inline bool is_register_data(uint32_t word) { return (word & 0x0e000000) == 0x0a000000; }
static inline bool is_add_register(uint32_t word) { return (word & 0x1f000000) == 0x0b000000; }
static inline bool is_move_register(uint32_t word) { return (word & 0x7fe0ffe0) == 0x2a0003e0; }
static inline bool is_vector_data(uint32_t word) { return (word & 0x0e000000) == 0x0e000000; }
// SVE and SME.
static inline bool is_scalable(uint32_t word) { return field(word, 25, 4) == 2 || (word & 0x9e000000) == 0x80000000; }

static inline bool is_load_or_store(uint32_t word) { return (word & 0x0a000000) == 0x08000000; }
static inline bool is_literal_load(uint32_t word) { return (word & 0x3b000000) == 0x18000000; }
static inline bool is_pair(uint32_t word) { return (word & 0x3a000000) == 0x28000000; }
static inline bool is_single(uint32_t word) { return (word & 0x3a000000) == 0x38000000; }
static inline bool has_unsigned_offset(uint32_t word) { return (word & 0x3b000000) == 0x39000000; }
static inline bool has_register_offset(uint32_t word) { return (word & 0x3b200c00) == 0x38200800; }
static inline bool is_atomic(uint32_t word) { return (word & 0x3f200c00) == 0x38200000; }
static inline bool is_ordered(uint32_t word) { return (word & 0x3f000000) == 0x08000000; }
// clang-format on

// An LDXR or STXR, of any size or as a pair.
static inline bool is_exclusive(uint32_t word)
{
    return is_ordered(word) && !field(word, 23, 1) && (is_wide(word) || !field(word, 21, 1));
}

// Of an ADD or a SUB with an immediate.
static inline int64_t added_immediate(uint32_t word)
{
    const int64_t amount = (int64_t)field(word, 10, 12) << 12 * field(word, 22, 1);
    return field(word, 30, 1) ? -amount : amount;
}

// The logarithm of the bytes that a load or store of one register moves.
static inline unsigned single_scale(uint32_t word)
{
    return moves_vector(word) && field(word, 23, 1) ? 4 : field(word, 30, 2);
}

// What an ADR, an ADRP, a literal load or a direct branch at that address refers to; otherwise 0.
uint64_t encoding_target(uint32_t word, uint64_t address);
// The constant of a logical instruction.
uint64_t encoding_bit_mask(uint32_t word);

// A bit for each general register that the instruction may read, and for those that it is sure to
// replace.
struct register_use {
    uint32_t reads, replaces;
};

struct register_use encoding_register_use(uint32_t word);
