// Where arguments and results go, as the Procedure Call Standard for the Arm 64-bit Architecture
// has it in its rules for passing parameters.
#include "probes/dwarf/types.h"
#include "probes/elf/cpu.h"
#include "probes/locations/flatten.h"
#include "probes/locations/machine.h"
#include "probes/locations/supply.h"

enum { WORD = 8, PAIR = 2 * WORD, MOST_MEMBERS = 4 };

static const enum dwarf_register argument_registers[] = {ARGUMENT_NUMBERS};

enum passing { IN_INTEGERS, IN_VECTORS, BY_ADDRESS, UNKNOWN_PASSING };

struct classification {
    enum passing passing;
    uint64_t size, alignment;
    uint64_t piece; // how much of it each register takes
};

// A float, a short vector, or an aggregate of up to four of one kind with no padding.
static bool is_homogeneous(const struct flat_type *flat)
{
    const struct leaf first = flat->leaves[0];
    if (!flat->leaf_count || first.kind == LEAF_INTEGER || !first.size || first.size > PAIR ||
        (first.kind == LEAF_VECTOR && first.size < WORD) || flat->size > MOST_MEMBERS * first.size)
        return false;
    unsigned filled = 0;
    for (const struct leaf *leaf = flat->leaves; leaf < flat->leaves + flat->leaf_count; leaf++) {
        if (leaf->kind != first.kind || leaf->size != first.size || leaf->offset % first.size ||
            leaf->offset >= flat->size)
            return false;
        filled |= 1U << leaf->offset / first.size;
    }
    return (uint64_t)__builtin_popcount(filled) * first.size == flat->size;
}

// Compilers disagree about an aggregate that only an attribute aligns.
static struct classification classify(struct debug_info *info, Dwarf_Die *die)
{
    struct flat_type flat;
    flatten_type(info, die, &flat);
    struct classification class = {IN_INTEGERS, flat.size, min_u64(flat.alignment, PAIR), WORD};
    const bool is_overaligned =
        flat.alignment > WORD && !items_find(leaf, flat.leaves, flat.leaf_count, leaf->size > WORD);
    if (flat.is_nontrivial)
        class.passing = BY_ADDRESS;
    else if (flat.is_unknown ||
             (flat.size <= (uint64_t)MOST_MEMBERS * PAIR && flat.leaf_count == LEAF_LIMIT) ||
             (flat.size <= PAIR && is_overaligned))
        class.passing = UNKNOWN_PASSING;
    else if (is_homogeneous(&flat))
        class =
            (struct classification){IN_VECTORS, flat.size, class.alignment, flat.leaves[0].size};
    else if (flat.size > PAIR)
        class.passing = BY_ADDRESS;
    return class;
}

static void take_registers(struct arena *arena, struct free_registers *supply,
                           const struct classification *class, struct placement *placement)
{
    SCOPED_VECTOR fragment_vector fragments = {0};
    for (uint64_t at = 0; at < class->size; at += class->piece) {
        const struct term *low =
            supply_take_register(arena, supply, class->passing == IN_VECTORS, placement);
        vector_push(&fragments,
                    (struct fragment){FRAGMENT_COMPUTED,
                                      min_u64(min_u64(class->size - at, class->piece), WORD), low});
        if (class->piece > WORD)
            vector_push(&fragments,
                        (struct fragment){FRAGMENT_COMPUTED, WORD,
                                          machine_register(arena, machine_number_of(low), 1)});
    }
    value_set_fragments(arena, &placement->value, &fragments);
}

// Once a value has not fitted the registers of its kind, none of those is used again.
static bool has_room(struct free_registers *supply, const struct classification *class)
{
    const uint64_t count = align_up(class->size, class->piece) / class->piece;
    if (class->passing == IN_VECTORS) {
        if (supply->next_vector + count <= supply->vector_count)
            return true;
        supply->next_vector = supply->vector_count;
        return false;
    }
    if (class->alignment == PAIR && supply->integer_count % 2) {
        supply->integers++;
        supply->integer_count--;
    }
    if (count > supply->integer_count)
        supply->integer_count = 0;
    return count <= supply->integer_count;
}

static void place_argument(struct arena *arena, struct free_registers *supply,
                           const struct classification *class, struct placement *placement)
{
    if (class->passing != BY_ADDRESS && has_room(supply, class)) {
        take_registers(arena, supply, class, placement);
        return;
    }
    const struct term *address;
    if (class->passing != BY_ADDRESS)
        address = supply_take_stack(arena, supply, class->size, max_u64(class->alignment, WORD));
    else if (supply->integer_count)
        address = supply_take_register(arena, supply, false, placement);
    else
        address = term_load(arena, supply_take_stack(arena, supply, WORD, WORD), WORD);
    value_set_whole(arena, &placement->value, FRAGMENT_IN_MEMORY, address);
}

static struct free_registers all_registers(void)
{
    return (struct free_registers){argument_registers, COUNT_OF(argument_registers), 0,
                                   VECTOR_ARGUMENTS, 0};
}

void machine_place_arguments(struct debug_info *info, struct arena *arena, Dwarf_Die *function,
                             const die_vector *parameters, struct placement *placements)
{
    const bool promotes =
        die_language(function) == LANGUAGE_C && !die_flag(function, DW_AT_prototyped);
    struct free_registers supply = all_registers();
    bool is_lost = false;
    for (size_t i = 0; i < parameters->count; i++) {
        struct placement *placement = &placements[i];
        struct classification class = classify(info, &parameters->items[i]);
        *placement = placement_begin(info, &parameters->items[i]);
        is_lost |= class.passing == UNKNOWN_PASSING;
        if (is_lost) {
            placement->obstacle = PLACE_IS_LOST;
            continue;
        }
        if (promotes && placement->value.type->kind == TYPE_FLOAT && class.size < WORD) {
            placement->value.type = &scalar_double;
            class.size = class.piece = scalar_double.size;
        }
        place_argument(arena, &supply, &class, placement);
    }
}

// No register need have the address by the time of the return.
void machine_place_in_memory(struct arena *arena, struct placement *placement)
{
    const struct term address = {TERM_AT_ENTRY,
                                 .left = machine_register(arena, NUMBER_RESULT_ADDRESS, 0)};
    placement->first_register = NUMBER_RESULT_ADDRESS;
    value_set_whole(arena, &placement->value, FRAGMENT_IN_MEMORY,
                    arena_copy(arena, &address, sizeof address));
}

struct placement machine_place_result(struct debug_info *info, struct arena *arena,
                                      Dwarf_Die *function)
{
    struct free_registers supply = all_registers();
    struct placement placement = placement_begin(info, function);
    const struct classification class = classify(info, function);
    if (class.passing == UNKNOWN_PASSING)
        placement.obstacle = "its type is not fully described";
    else if (class.passing == BY_ADDRESS)
        machine_place_in_memory(arena, &placement);
    else
        take_registers(arena, &supply, &class, &placement);
    return placement;
}

// No compiler here has Windows' convention.

bool machine_may_be_spill_slot(struct byte_source source)
{
    (void)source;
    return false;
}

bool machine_may_pass_by_address(uint64_t size)
{
    return size > PAIR;
}
