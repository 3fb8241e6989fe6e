#include "disasm/aarch64/assembler.h"

#include "disasm/aarch64/encoding.h"

#define WORD_B UINT32_C(0x14000000)
#define WORD_BL UINT32_C(0x94000000)

void asm_word(struct assembler *as, uint32_t word)
{
    asm_integer(as, word, sizeof word);
}

void asm_move(struct assembler *as, enum reg to, enum reg from)
{
    if (to == SP || from == SP)
        asm_word(as, 0x91000000 | from << 5 | to);
    else if (to != from)
        asm_alu(as, ALU_OR, to, XZR, from);
}

void asm_constant(struct assembler *as, enum reg to, uint64_t value)
{
    const uint32_t movn = 0x92800000, movz = 0xd2800000, movk = 0xf2800000;
    const uint64_t background = value >> 48 == UINT16_MAX ? UINT64_MAX : 0;
    bool is_first = true;
    for (unsigned half = 0; half < 4; half++) {
        const uint16_t part = value >> 16 * half, inverse = ~part;
        if (part == (uint16_t)background && (value != background || half))
            continue;
        const uint32_t word = !is_first    ? movk | part << 5
                              : background ? movn | inverse << 5
                                           : movz | part << 5;
        asm_word(as, word | half << 21 | to);
        is_first = false;
    }
}

void asm_add(struct assembler *as, enum reg to, enum reg from, int64_t amount)
{
    const uint32_t opcode = amount < 0 ? 0xd1000000 : 0x91000000;
    const uint64_t size = amount < 0 ? -(uint64_t)amount : (uint64_t)amount;
    as->out_of_reach |= size >> 24 != 0;
    if (size >> 12) {
        asm_word(as, opcode | 1 << 22 | field(size, 12, 12) << 10 | from << 5 | to);
        from = to;
    }
    if (field(size, 0, 12) || from != to)
        asm_word(as, opcode | field(size, 0, 12) << 10 | from << 5 | to);
}

void asm_alu_shifted(struct assembler *as, enum alu kind, enum reg to, enum reg left,
                     enum reg right, unsigned shift)
{
    asm_word(as, (uint32_t)kind << 16 | right << 16 | shift << 10 | left << 5 | to);
}

void asm_alu(struct assembler *as, enum alu kind, enum reg to, enum reg left, enum reg right)
{
    if (kind <= ALU_SHIFT_SIGNED)
        asm_word(as, 0x9ac00000 | right << 16 | kind << 10 | left << 5 | to);
    else // a product has a zero added to it
        asm_alu_shifted(as, kind, to, left, right, kind == ALU_MULTIPLY ? XZR : 0);
}

void asm_multiply_high(struct assembler *as, enum reg to, enum reg left, enum reg right)
{
    asm_word(as, 0x9bc07c00 | right << 16 | left << 5 | to);
}

void asm_leading_zeros(struct assembler *as, enum reg to, enum reg from)
{
    asm_word(as, 0xdac01000 | from << 5 | to);
}

void asm_extract(struct assembler *as, enum reg to, enum reg from, unsigned low, unsigned width,
                 bool is_signed)
{
    asm_word(as, (is_signed ? 0x93400000 : 0xd3400000) | low << 16 | (low + width - 1) << 10 |
                     from << 5 | to);
}

void asm_compare(struct assembler *as, enum reg left, enum reg right)
{
    asm_word(as, 0xeb000000 | right << 16 | left << 5 | XZR);
}

void asm_set(struct assembler *as, enum reg to, enum condition condition)
{
    asm_word(as, 0x9a9f07e0 | (condition ^ 1) << 12 | to);
}

void asm_read_flags(struct assembler *as, enum reg to)
{
    asm_word(as, 0xd53b4200 | to);
}

void asm_write_flags(struct assembler *as, enum reg from)
{
    asm_word(as, 0xd51b4200 | from);
}

enum transfer_opcode { STORE, LOAD, LOAD_SIGNED };

static void transfer(struct assembler *as, enum transfer_opcode opcode, size_t size, enum reg reg,
                     struct operand place, enum reg spare)
{
    const unsigned scale = __builtin_ctzl(size);
    const uint32_t word = 0x38000000 | scale << 30 | opcode << 22 | reg;
    const int64_t offset = place.displacement;
    if (offset >= 0 && offset % (int64_t)size == 0 && offset >> scale < 1 << 12) {
        asm_word(as, word | 1 << 24 | offset >> scale << 10 | place.base << 5);
    } else if (offset >= -256 && offset < 256) {
        asm_word(as, word | field(offset, 0, 9) << 12 | place.base << 5);
    } else if (spare == place.base) {
        asm_add(as, spare, spare, offset);
        asm_word(as, word | 1 << 24 | spare << 5);
    } else if (spare != NO_REG) {
        asm_constant(as, spare, offset);
        asm_word(as, word | 0x206800 | spare << 16 | place.base << 5);
    } else {
        as->out_of_reach = true;
    }
}

void asm_load_sized(struct assembler *as, enum reg to, struct operand from, size_t size,
                    bool is_signed)
{
    if (from.is_memory)
        transfer(as, is_signed && size < sizeof(uint64_t) ? LOAD_SIGNED : LOAD, size, to, from, to);
    else if (size < sizeof(uint64_t))
        asm_extract(as, to, from.base, 0, 8 * size, is_signed);
    else
        asm_move(as, to, from.base);
}

void asm_load(struct assembler *as, enum reg to, struct operand from)
{
    asm_load_sized(as, to, from, sizeof(uint64_t), false);
}

void asm_store_sized(struct assembler *as, struct operand to, enum reg from, size_t size,
                     enum reg spare)
{
    transfer(as, STORE, size, from, to, spare);
}

void asm_store(struct assembler *as, struct operand to, enum reg from)
{
    if (to.is_memory)
        transfer(as, STORE, sizeof(uint64_t), from, to, NO_REG);
    else
        asm_move(as, to.base, from);
}

static void transfer_pair(struct assembler *as, enum transfer_opcode opcode, enum reg first,
                          enum reg second, struct operand place, enum indexing indexing)
{
    as->out_of_reach |=
        place.displacement < -512 || place.displacement >= 512 || place.displacement % 8;
    asm_word(as, 0xa8000000 | indexing << 23 | opcode << 22 |
                     field(place.displacement / 8, 0, 7) << 15 | second << 10 | place.base << 5 |
                     first);
}

void asm_load_pair(struct assembler *as, enum reg first, enum reg second, struct operand from,
                   enum indexing indexing)
{
    transfer_pair(as, LOAD, first, second, from, indexing);
}

void asm_store_pair(struct assembler *as, struct operand to, enum reg first, enum reg second,
                    enum indexing indexing)
{
    transfer_pair(as, STORE, first, second, to, indexing);
}

void asm_load_acquire(struct assembler *as, enum reg to, enum reg address, size_t size)
{
    asm_word(as, 0x08dffc00 | (uint32_t)__builtin_ctzl(size) << 30 | address << 5 | to);
}

void asm_store_release(struct assembler *as, enum reg address, enum reg from, size_t size)
{
    asm_word(as, 0x089ffc00 | (uint32_t)__builtin_ctzl(size) << 30 | address << 5 | from);
}

// Gives a branch or a literal load its distance.
static uint32_t reaching(struct assembler *as, uint32_t word, uint64_t from, uint64_t to)
{
    const unsigned low = is_b_or_bl(word) ? 0 : 5, width = is_b_or_bl(word) ? 26
                                                           : is_tbz(word)   ? 14
                                                                            : 19;
    word |= field((to - from) / 4, 0, width) << low;
    as->out_of_reach |= encoding_target(word, from) != to;
    return word;
}

void asm_branch(struct assembler *as, uint32_t branch, uint64_t address)
{
    asm_word(as, reaching(as, branch, asm_here(as), address));
}

void asm_load_literal(struct assembler *as, enum reg to, uint64_t address)
{
    asm_branch(as, 0x58000000 | to, address);
}

void asm_jump(struct assembler *as, uint64_t address)
{
    asm_branch(as, WORD_B, address);
}

void asm_call(struct assembler *as, uint64_t address)
{
    asm_branch(as, WORD_BL, address);
}

void asm_call_far(struct assembler *as, uint64_t address, enum reg spare)
{
    asm_constant(as, spare, address);
    asm_word(as, 0xd63f0000 | spare << 5);
}

void asm_return(struct assembler *as, enum reg through)
{
    asm_word(as, 0xd65f0000 | through << 5);
}

void asm_system_call(struct assembler *as, long number)
{
    asm_constant(as, X8, number);
    asm_word(as, WORD_SVC);
}

struct pending_jump asm_branch_forward(struct assembler *as, uint32_t branch)
{
    asm_word(as, branch);
    return (struct pending_jump){as->bytes.count, sizeof branch};
}

struct pending_jump asm_jump_forward(struct assembler *as)
{
    return asm_branch_forward(as, WORD_B);
}

void asm_land(struct assembler *as, struct pending_jump jump)
{
    const size_t at = jump.end - jump.width;
    const uint32_t word =
        reaching(as, word_in(as->bytes.items + at), as->origin + at, asm_here(as));
    memcpy(as->bytes.items + at, &word, sizeof word);
}
