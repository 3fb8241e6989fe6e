#include "disasm/aarch64/encoding.h"

uint64_t encoding_target(uint32_t word, uint64_t address)
{
    const int64_t relative = signed_field(word, 5, 19) * 4;
    if (is_b_or_bl(word))
        return address + signed_field(word, 0, 26) * 4;
    if (is_b_cond(word) || is_cbz(word) || is_literal_load(word))
        return address + relative;
    if (is_tbz(word))
        return address + signed_field(word, 5, 14) * 4;
    if (is_adr(word))
        return address + relative + field(word, 29, 2);
    if (is_adrp(word))
        return (address & ~UINT64_C(0xfff)) + (relative + field(word, 29, 2)) * 0x1000;
    return 0;
}

// A run of ones is rotated within an element, which is then repeated.
uint64_t encoding_bit_mask(uint32_t word)
{
    const unsigned size_bits = field(word, 22, 1) << 6 | (~field(word, 10, 6) & 0x3f);
    const unsigned size = size_bits > 1 ? 1U << (31 - __builtin_clz(size_bits)) : 64;
    const unsigned ones = field(word, 10, 6) % size + 1, rotation = field(word, 16, 6) % size;
    uint64_t mask = 0;
    for (unsigned bit = 0; bit < (is_wide(word) ? 64 : 32); bit++)
        mask |= (uint64_t)((bit + rotation) % size < ones) << bit;
    return mask;
}

static uint32_t bit(enum reg reg)
{
    return UINT32_C(1) << reg;
}

static struct register_use use_by_transfer(uint32_t word)
{
    const bool is_plain = is_pair(word) || has_unsigned_offset(word) || has_register_offset(word) ||
                          (is_single(word) && !field(word, 21, 1));
    const uint32_t moved =
        moves_vector(word) ? 0 : bit(rd(word)) | (is_pair(word) ? bit(ra(word)) : 0);
    const uint32_t address = bit(rn(word)) | (has_register_offset(word) ? bit(rm(word)) : 0);
    if (is_literal_load(word))
        return (struct register_use){0, field(word, 30, 2) == 3 ? 0 : moved};
    if (!is_plain) // it may name a pair by its first register
        return (struct register_use){
            bit(rn(word)) | bit(ra(word)) | 3U << rd(word) | 3U << rm(word), 0};
    return field(word, 22, 1) ? (struct register_use){address, moved}
                              : (struct register_use){address | moved, 0};
}

struct register_use encoding_register_use(uint32_t word)
{
    const uint32_t first = bit(rd(word)), others = bit(rn(word)) | bit(rm(word));
    if (is_load_or_store(word))
        return use_by_transfer(word);
    if (is_adr(word) || is_adrp(word) || (is_move_wide(word) && !is_movk(word)))
        return (struct register_use){0, first};
    if (is_add_immediate(word) || is_logical_immediate(word) ||
        (is_bitfield(word) && field(word, 29, 2) != 1))
        return (struct register_use){bit(rn(word)), first};
    // Those with a shifted register, and the conditional selects.
    if ((word & 0x1e000000) == 0x0a000000 || (word & 0x1fe00000) == 0x1a800000)
        return (struct register_use){others, first};
    if (is_b_or_bl(word) || is_b_cond(word) || word == WORD_NOP || is_bti(word))
        return (struct register_use){0, 0};
    if (is_cbz(word) || is_tbz(word) || is_movk(word) || (is_system(word) && !is_hint(word)))
        return (struct register_use){first, 0};
    if (is_hint(word)) // pointer authentication
        return (struct register_use){bit(X30) | (field(word, 9, 1) ? 0 : bit(X16) | bit(X17)), 0};
    if (is_register_branch(word))
        return (struct register_use){bit(rn(word)) | bit(X30) | first, 0};
    if (word == WORD_SVC)
        return (struct register_use){bit(X9) - 1, 0};
    return (struct register_use){first | others | bit(ra(word)), 0};
}
