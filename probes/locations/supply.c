#include "probes/locations/supply.h"
#include "probes/dwarf/types.h"

static const enum dwarf_register argument_registers[] = {ARGUMENT_NUMBERS};

const struct term *supply_take_register(struct arena *arena, struct free_registers *supply,
                                        bool is_vector, struct placement *placement)
{
    supply->integer_count -= !is_vector;
    const unsigned number =
        is_vector ? NUMBER_FIRST_VECTOR + supply->next_vector++ : *supply->integers++;
    if (placement->first_register < 0)
        placement->first_register = (int)number;
    return machine_register(arena, number, 0);
}

const struct term *supply_take_stack(struct arena *arena, struct free_registers *supply,
                                     uint64_t size, uint64_t alignment)
{
    const uint64_t offset = align_up(supply->stack_used, alignment);
    supply->stack_used = offset + size;
    return term_offset(arena, machine_entry_frame(arena), offset);
}

struct placement placement_begin(struct debug_info *info, Dwarf_Die *die)
{
    return (struct placement){.first_register = -1, .value.type = types_of(info, die)};
}

struct byte_source source_carrier(struct byte_source source)
{
    if (source.kind != SOURCE_MEMORY || machine_number_of(source.term) == NUMBER_STACK)
        return source;
    return source.term->kind == TERM_LOAD ? source_at(source.term->left)
                                          : (struct byte_source){SOURCE_WORD, source.term, 0};
}

static size_t turn_of(int number)
{
    size_t turn = 0;
    while (turn < COUNT_OF(argument_registers) && (int)argument_registers[turn] != number)
        turn++;
    return turn;
}

bool machine_may_bring_argument(struct byte_source source)
{
    source = source_carrier(source);
    const int number = machine_number_of(source.term);
    if (source.kind == SOURCE_MEMORY)
        return number == NUMBER_STACK && source.offset >= RETURN_SLOT_SIZE;
    return turn_of(number) < COUNT_OF(argument_registers) ||
           (number >= NUMBER_FIRST_VECTOR && number < NUMBER_FIRST_VECTOR + VECTOR_ARGUMENTS);
}

bool machine_is_misordered(struct byte_source earlier, struct byte_source later)
{
    if (!machine_may_bring_argument(earlier) || !machine_may_bring_argument(later))
        return false;
    earlier = source_carrier(earlier);
    later = source_carrier(later);
    const int first = machine_number_of(earlier.term), second = machine_number_of(later.term);
    if (earlier.kind != later.kind ||
        (first >= NUMBER_FIRST_VECTOR) != (second >= NUMBER_FIRST_VECTOR))
        return false;
    if (earlier.kind == SOURCE_MEMORY)
        return earlier.offset >= later.offset;
    return first >= NUMBER_FIRST_VECTOR ? first >= second : turn_of(first) >= turn_of(second);
}
