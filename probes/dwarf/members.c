#include "probes/dwarf/members.h"

#include "probes/dwarf/scalars.h"

static bool place_bit_field(struct member *member, uint64_t position, uint64_t width, uint64_t room)
{
    const struct type *declared = member->type;
    if (width > 64 || (declared->kind != TYPE_INTEGER && declared->kind != TYPE_ENUM))
        return false;
    member->bit_width = width;
    if (member_fit_bits(member, declared, position, room))
        return true;
    for (uint64_t size = 1; size <= sizeof(uint64_t); size *= 2)
        if (member_fit_bits(member, scalar_integer(size, declared->is_signed), position, room))
            return true;
    return false;
}

bool member_place(struct member *member, Dwarf_Die *field, uint64_t room)
{
    const struct type *type = member->type;
    const uint64_t width = die_number(field, DW_AT_bit_size, 0);
    uint64_t position;
    if (!die_field_position(field, &position) || (!type->is_complete && type->kind != TYPE_ARRAY))
        return false;
    if (width)
        return place_bit_field(member, position, width, room);
    member->offset = position / 8;
    return member->offset + type->size <= room;
}
