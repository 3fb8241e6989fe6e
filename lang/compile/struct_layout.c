// Lays out structs and unions as GCC does under the processor's ABI, so that a declaration copied
// from the target's source reads the target's memory.
#include "lang/abi/cpu.h"
#include "lang/compile/parser.h"

struct layout_cursor {
    const struct declared_struct *whole;
    uint64_t next_bit, end_bit, alignment;
};

static uint64_t limited(const struct declared_struct *whole, uint64_t alignment)
{
    return whole->alignment_limit ? min_u64(alignment, whole->alignment_limit) : alignment;
}

static bool is_packed(const struct declared_struct *whole, const struct declared_member *part)
{
    return whole->packing.is_packed || part->packing.is_packed;
}

// Where there is a limit, it alone decides for a bit-field. Nothing packs one that has no width.
static uint64_t alignment_of(const struct declared_struct *whole,
                             const struct declared_member *part)
{
    if (part->is_bit_field && !part->member.bit_width)
        return max_u64(part->member.type->alignment, part->packing.alignment);
    const bool is_loose = is_packed(whole, part) && !(part->is_bit_field && whole->alignment_limit);
    return limited(whole,
                   max_u64(is_loose ? 1 : part->member.type->alignment, part->packing.alignment));
}

static uint64_t start_of_bits(const struct declared_struct *whole,
                              const struct declared_member *part, uint64_t bit)
{
    const struct type *type = part->member.type;
    const uint64_t unit = type->alignment ? 8 * type->alignment : 8;
    if (!part->member.bit_width)
        return align_up(bit, max_u64(unit, 8 * part->packing.alignment));
    if (part->packing.alignment)
        bit = align_up(bit, 8 * limited(whole, part->packing.alignment));
    const bool may_straddle = is_packed(whole, part) || whole->alignment_limit;
    return may_straddle || bit % unit + part->member.bit_width <= align_down(8 * type->size, unit)
               ? bit
               : align_up(bit, unit);
}

// Returns the member's first bit.
static uint64_t take_room(struct layout_cursor *cursor, const struct declared_member *part)
{
    const struct declared_struct *whole = cursor->whole;
    const uint64_t alignment = alignment_of(whole, part);
    const uint64_t free_bit = whole->kind == TYPE_UNION ? 0 : cursor->next_bit;
    const uint64_t start = part->is_bit_field ? start_of_bits(whole, part, free_bit)
                                              : align_up(free_bit, 8 * alignment);
    cursor->next_bit =
        start + (part->is_bit_field ? part->member.bit_width : 8 * part->member.type->size);
    cursor->end_bit = max_u64(cursor->end_bit, cursor->next_bit);
    if (part->member.name || !part->is_bit_field || UNNAMED_BIT_FIELDS_ALIGN)
        cursor->alignment = max_u64(cursor->alignment, alignment);
    return start;
}

static uint64_t size_so_far(const struct layout_cursor *cursor)
{
    return align_up(cursor->end_bit, 8 * cursor->alignment) / 8;
}

// In a packed struct, the bits may fit only in a word of another size. The word reaches past the
// end of a struct that is smaller, and those bytes of it must not be touched.
static bool fit_bits(struct member *member, uint64_t position, uint64_t room)
{
    const struct type *declared = member->type;
    if (member_fit_bits(member, declared, position, max_u64(room, declared->size)))
        return true;
    for (uint64_t size = 1; size <= sizeof(uint64_t); size *= 2)
        if (member_fit_bits(member, type_integer(size, declared->is_signed), position,
                            max_u64(room, size)))
            return true;
    return false;
}

struct type struct_lay_out(struct compiler *compiler, const struct declared_struct *declared)
{
    struct layout_cursor cursor = {declared, .alignment = max_u64(declared->packing.alignment, 1)};
    LIST(uint64_t) starts = {0};
    vector_each(part, &declared->members) {
        list_push(compiler, &starts, take_room(&cursor, part));
        if (size_so_far(&cursor) > UINT32_MAX)
            fail(compiler, part->at, "the struct is too large: a type must be under 4 GiB");
    }
    LIST(struct member) members = {0};
    for (size_t i = 0; i < starts.count; i++) {
        const struct declared_member *part = &declared->members.items[i];
        struct member member = part->member;
        if (part->is_bit_field && !member.name)
            continue;
        member.offset = starts.items[i] / 8;
        if (part->is_bit_field && !fit_bits(&member, starts.items[i], size_so_far(&cursor)))
            fail(compiler, part->at, "the bit-field spans more than 8 bytes; declare it as two");
        list_push(compiler, &members, member);
    }
    return (struct type){.kind = declared->kind,
                         .size = size_so_far(&cursor),
                         .alignment = cursor.alignment,
                         .count = members.count,
                         .members = members.items};
}
