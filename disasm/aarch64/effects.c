// Each class of instruction says in fixed fields what it reads and writes.
#include "disasm/effects.h"

#include "disasm/aarch64/encoding.h"
#include "disasm/idioms.h"

enum { WORD = 8, VECTOR = 16 };

static const struct effect anything = {.to.kind = PLACE_ANYWHERE, .changes = UINT64_MAX};

// Nothing has to be kept between instructions.
struct effects *effects_create(void)
{
    return NULL;
}

void effects_destroy(struct effects *effects)
{
    (void)effects;
}

static struct effect_place in_register(int number, unsigned size)
{
    return (struct effect_place){PLACE_REGISTER, number, 0, size};
}

// Where the number of SP stands for a zero.
static struct effect_place general(enum reg reg, unsigned size)
{
    return reg == XZR ? (struct effect_place){PLACE_NONE, NO_NUMBER, 0, size}
                      : in_register(reg, size);
}

static struct effect_place vector(enum reg reg, unsigned size)
{
    return register_bit(NUMBER_V0 + reg) ? in_register(NUMBER_V0 + reg, size) : general(XZR, size);
}

static uint64_t bit_of(struct effect_place place)
{
    return place.kind == PLACE_REGISTER ? register_bit(place.number) : 0;
}

static struct effect copy(struct effect_place to, struct effect_place from)
{
    return (struct effect){EFFECT_COPY, to, from, .needs = bit_of(from), .changes = bit_of(to)};
}

static struct effect calculation(struct effect_place to, uint64_t needs)
{
    return (struct effect){EFFECT_OTHER, to, .needs = needs, .changes = bit_of(to),
                           .is_arithmetic = to.kind == PLACE_REGISTER};
}

static unsigned width_of(uint32_t word)
{
    return is_wide(word) ? WORD : WORD / 2;
}

static struct effect effect_of_addition(uint32_t word)
{
    const bool sets_flags = field(word, 29, 1);
    const struct effect_place to =
        sets_flags ? general(rd(word), width_of(word)) : in_register(rd(word), width_of(word));
    struct effect effect = calculation(to, register_bit(rn(word)));
    if (is_wide(word) && to.kind == PLACE_REGISTER) {
        effect.kind = EFFECT_ADDRESS;
        effect.from = effect.memory =
            (struct effect_place){PLACE_MEMORY, rn(word), added_immediate(word), 0};
        effect.is_arithmetic = rn(word) != SP && rn(word) != X29;
    }
    return effect;
}

// Masking to a width narrows an argument, and masking to one bit is how LLVM stores a bool.
static struct effect effect_of_mask(uint32_t word)
{
    const uint64_t mask = encoding_bit_mask(word);
    const unsigned size = mask == 1 || mask == UINT8_MAX ? 1
                          : mask == UINT16_MAX           ? 2
                          : mask == UINT32_MAX           ? 4
                                                         : 0;
    const bool is_and = field(word, 29, 2) == 0, sets_flags = field(word, 29, 2) == 3;
    const struct effect_place to =
        sets_flags ? general(rd(word), width_of(word)) : in_register(rd(word), width_of(word));
    if (is_and && size && rd(word) != SP)
        return copy(to, general(rn(word), size));
    return calculation(to, bit_of(general(rn(word), WORD)));
}

static struct effect effect_of_immediate(uint32_t word)
{
    const struct effect_place to = general(rd(word), width_of(word));
    const unsigned bits = field(word, 10, 6) + 1;
    if (is_add_immediate(word))
        return effect_of_addition(word);
    if (is_logical_immediate(word))
        return effect_of_mask(word);
    if (is_bitfield(word) && field(word, 29, 2) != 1 && !field(word, 16, 6) &&
        (bits == 8 || bits == 16 || bits == 32))
        return copy(to, general(rn(word), bits / 8));
    if (is_bitfield(word))
        return calculation(to, bit_of(general(rn(word), WORD)));
    if (is_move_wide(word) && !is_movk(word))
        return copy(to, general(XZR, width_of(word)));
    // With a tag added, it may be the stack pointer that changes.
    return (struct effect){.to = to,
                           .changes = (word & 0x1f800000) == 0x11800000 ? register_bit(rd(word))
                                                                        : bit_of(to)};
}

static struct effect effect_of_registers(uint32_t word)
{
    const struct effect_place to = general(rd(word), width_of(word));
    const uint64_t first = bit_of(general(rn(word), WORD)),
                   second = bit_of(general(rm(word), WORD));
    const bool may_name_stack = is_add_register(word) && field(word, 21, 1);
    if (is_move_register(word))
        return copy(to, general(rm(word), width_of(word)));
    if (may_name_stack)
        return calculation(field(word, 29, 1) ? to : in_register(rd(word), width_of(word)),
                           register_bit(rn(word)) | second);
    if ((word & 0x1fe00000) == 0x1a400000) // a conditional compare
        return (struct effect){.needs = first | (field(word, 11, 1) ? 0 : second)};
    if ((word & 0x5fe00000) == 0x5ac00000) // it has one source
        return calculation(to, first);
    const bool has_third = (word & 0x1f000000) == 0x1b000000;
    return calculation(to, first | second | (has_third ? bit_of(general(ra(word), WORD)) : 0));
}

static struct effect effect_of_conversion(uint32_t word, unsigned size)
{
    enum { FROM_SIGNED = 2, FROM_UNSIGNED, MOVE_OUT = 6, MOVE_IN };
    const unsigned opcode = field(word, 16, 3);
    const bool goes_in = opcode == FROM_SIGNED || opcode == FROM_UNSIGNED || opcode == MOVE_IN;
    const struct effect_place to =
        goes_in ? vector(rd(word), size) : general(rd(word), width_of(word));
    const struct effect_place from =
        goes_in ? general(rn(word), width_of(word)) : vector(rn(word), size);
    return field(word, 17, 4) == MOVE_OUT >> 1 && field(word, 21, 1)
               ? copy(to, from)
               : calculation(to, bit_of(from));
}

static struct effect effect_of_vectors(uint32_t word)
{
    const unsigned size = field(word, 22, 2) == 1 ? WORD : WORD / 2;
    const struct effect_place to = vector(rd(word), size), from = vector(rn(word), size);
    const uint64_t second = bit_of(vector(rm(word), size));
    if ((word & 0xbfe0fc00) == 0x0ea01c00 && rn(word) == rm(word)) // mov
        return copy(vector(rd(word), VECTOR), vector(rn(word), field(word, 30, 1) ? VECTOR : WORD));
    if ((word & 0x7f20fc00) == 0x1e200000 || (word & 0x7f200000) == 0x1e000000)
        return effect_of_conversion(word, size);
    if ((word & 0xffbffc00) == 0x1e204000) // fmov
        return copy(to, from);
    if ((word & 0xff207c00) == 0x1e204000)
        return calculation(to, bit_of(from));
    if ((word & 0xff20fc00) == 0x1e202000) // fcmp, perhaps with zero
        return (struct effect){.needs = bit_of(from) | (field(word, 3, 1) ? 0 : second)};
    if ((word & 0xff200800) == 0x1e200800)
        return calculation(to, bit_of(from) | second);
    if (word >> 24 == 0x1f)
        return calculation(to, bit_of(from) | second | bit_of(vector(ra(word), size)));
    const bool moves_out = (word & 0xbfe0ec00) == 0x0e002c00; // smov and umov
    const struct effect_place changed =
        moves_out ? general(rd(word), WORD) : vector(rd(word), VECTOR);
    return (struct effect){.to = changed, .changes = bit_of(changed)};
}

// A load or a store of one register or two, with an address in a register.
struct memory_transfer {
    struct effect_place memory;
    int64_t stride;
    unsigned size; // of each register
    bool is_load, is_prefetch;
};

static bool describe_transfer(uint32_t word, struct memory_transfer *transfer)
{
    enum { AFTER = 1, BEFORE = 3 };
    unsigned indexing = 0, scale = single_scale(word);
    int64_t offset = 0;
    if (is_pair(word)) {
        scale = 2 + field(word, 30, 2) / (moves_vector(word) ? 1 : 2);
        offset = signed_field(word, 15, 7) * (1 << scale);
        indexing = field(word, 23, 2);
    } else if (has_unsigned_offset(word)) {
        offset = field(word, 10, 12) << scale;
    } else if (is_single(word) && !field(word, 21, 1)) {
        offset = signed_field(word, 12, 9);
        indexing = field(word, 10, 2);
    } else if (!has_register_offset(word) && (word & 0x3fa00000) != 0x08800000) { // ldar and stlr
        return false;
    }
    const bool extends = is_single(word) && !moves_vector(word) && field(word, 23, 1);
    *transfer = (struct memory_transfer){{has_register_offset(word) ? PLACE_ANYWHERE : PLACE_MEMORY,
                                          rn(word), indexing == AFTER ? 0 : offset,
                                          1 << (scale + is_pair(word))},
                                         indexing == AFTER || indexing == BEFORE ? offset : 0,
                                         1 << scale,
                                         field(word, 22, 1) || extends,
                                         extends && scale == 3};
    return true;
}

static struct effect_place moved_place(uint32_t word, enum reg reg,
                                       const struct memory_transfer *transfer)
{
    if (moves_vector(word))
        return vector(reg, transfer->size);
    return general(reg, transfer->is_load ? max_u64(transfer->size, WORD / 2) : transfer->size);
}

static struct effect effect_of_transfer(uint32_t word, bool is_global)
{
    struct memory_transfer transfer;
    if (is_literal_load(word))
        return copy(moves_vector(word) ? vector(rd(word), VECTOR) : general(rd(word), WORD),
                    general(XZR, WORD));
    if (!describe_transfer(word, &transfer))
        return anything;
    if (transfer.is_prefetch)
        return (struct effect){0};
    const struct effect_place first = moved_place(word, rd(word), &transfer);
    const struct effect_place memory = is_global ? general(XZR, transfer.size) : transfer.memory;
    struct effect effect = transfer.is_load ? copy(first, memory) : copy(memory, first);
    if (is_pair(word)) {
        const struct effect_place second = moved_place(word, ra(word), &transfer);
        effect.kind = EFFECT_OTHER;
        effect.pair[0] = first;
        effect.pair[1] = second;
        *(transfer.is_load ? &effect.changes : &effect.needs) |= bit_of(second);
    }
    // A store of a register that calls preserve may only save it.
    effect.needs &= rn(word) == SP ? ~(PRESERVED_REGISTERS | register_bit(X30)) : UINT64_MAX;
    effect.needs |=
        register_bit(rn(word)) | (has_register_offset(word) ? bit_of(general(rm(word), WORD)) : 0);
    effect.memory = transfer.is_load ? memory : effect.memory;
    effect.stride = transfer.stride;
    effect.changes |= transfer.stride ? register_bit(rn(word)) : 0;
    return effect;
}

struct effect effects_of(struct effects *effects, const struct instruction *instruction)
{
    (void)effects;
    const uint32_t word = word_of(instruction);
    if (instruction->is_pinned || instruction_is_call(instruction))
        return anything;
    if (is_cbz(word) || is_tbz(word))
        return (struct effect){.needs = bit_of(general(rd(word), WORD))};
    if (instruction->is_filler || instruction->flow != FLOW_NEXT)
        return (struct effect){
            .needs = instruction->flow == FLOW_JUMP_INDIRECT ? register_bit(rn(word)) : 0};
    if (is_hint(word))
        return (struct effect){.changes = encoding_register_use(word).reads};
    if (is_system(word) && field(word, 19, 3) != 1) // but for those that work on caches
        return field(word, 21, 1) ? copy(general(rd(word), WORD), general(XZR, WORD))
                                  : (struct effect){0};
    if (idiom_takes_address(instruction))
        return copy(general(rd(word), WORD), general(XZR, WORD));
    if (is_immediate_data(word))
        return effect_of_immediate(word);
    if (is_register_data(word))
        return effect_of_registers(word);
    if (is_vector_data(word))
        return effect_of_vectors(word);
    return is_load_or_store(word) ? effect_of_transfer(word, instruction->relative_at) : anything;
}

// A watchpoint traps before its instruction, so the registers are those that it starts with.

static uint64_t value_of(enum reg reg, const struct registers *registers)
{
    return reg == XZR ? 0 : registers->general[reg];
}

static uint64_t register_offset(uint32_t word, const struct registers *registers)
{
    const uint64_t index = value_of(rm(word), registers);
    return (field(word, 13, 1) ? index : extend_word(index, WORD / 2, field(word, 15, 1)))
           << (field(word, 12, 1) ? single_scale(word) : 0);
}

static struct memory_access atomic_access(uint32_t word, const struct registers *before)
{
    enum { ADD, CLEAR, XOR, SET, SWAP = 8, LOAD = 12 };
    static const enum access_kind kinds[16] = {
        [ADD] = ACCESS_ADD, [CLEAR] = ACCESS_AND,  [XOR] = ACCESS_XOR,
        [SET] = ACCESS_OR,  [SWAP] = ACCESS_STORE, [LOAD] = ACCESS_READ};
    const unsigned opcode = field(word, 12, 4);
    const uint64_t address = before->general[rn(word)], value = value_of(rm(word), before);
    return (struct memory_access){kinds[opcode] ?: ACCESS_UNKNOWN,
                                  {address, address + (1 << field(word, 30, 2))},
                                  opcode == CLEAR ? ~value : value,
                                  .vector = -1};
}

struct memory_access effects_access(struct effects *effects, const struct instruction *instruction,
                                    const struct registers *trapped)
{
    (void)effects;
    const uint32_t word = word_of(instruction);
    struct memory_transfer transfer;
    if (is_atomic(word))
        return atomic_access(word, trapped);
    if ((word & 0x3fa07c00) == 0x08a07c00) { // cas
        const uint64_t base = trapped->general[rn(word)];
        return (struct memory_access){ACCESS_STORE_IF,
                                      {base, base + (1 << field(word, 30, 2))},
                                      value_of(rd(word), trapped),
                                      value_of(rm(word), trapped),
                                      .vector = -1};
    }
    if (is_literal_load(word) || is_exclusive(word))
        return (struct memory_access){ACCESS_READ, .vector = -1,
                                      .is_exclusive = is_exclusive(word)};
    if (!is_load_or_store(word) || !describe_transfer(word, &transfer))
        return (struct memory_access){ACCESS_UNKNOWN, .vector = -1};
    const uint64_t address =
        trapped->general[rn(word)] + (has_register_offset(word) ? register_offset(word, trapped)
                                                                : (uint64_t)transfer.memory.offset);
    struct memory_access access = {transfer.is_load ? ACCESS_READ : ACCESS_STORE,
                                   {address, address + transfer.memory.size},
                                   value_of(rd(word), trapped),
                                   .vector = moves_vector(word) ? (int)rd(word) : -1};
    const uint64_t second = is_pair(word) ? value_of(ra(word), trapped) : 0;
    if (is_pair(word) && transfer.size < WORD)
        access.value = (uint32_t)access.value | second << 32;
    access.next_value = second;
    if (!transfer.is_load && moves_vector(word) &&
        (is_pair(word) || !register_bit(NUMBER_V0 + rd(word))))
        access.kind = ACCESS_UNKNOWN;
    return access;
}
