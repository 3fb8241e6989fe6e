// Go's convention, which is the same on every processor but for its registers. Rust returns a pair
// of numbers in the same way.
#include "probes/locations/supply.h"

#include "probes/dwarf/types.h"
#include "probes/elf/cpu.h"
#include "probes/locations/flatten.h"
#include "probes/locations/machine.h"
#include <string.h>

enum { WORD = sizeof(uint64_t) };

static struct free_registers go_registers(void)
{
    static const enum dwarf_register integers[] = {GO_ARGUMENT_NUMBERS};
    return (struct free_registers){integers, COUNT_OF(integers), 0, GO_VECTOR_ARGUMENTS,
                                   GO_ARGUMENTS_OFFSET};
}

static bool pad(struct arena *arena, fragment_vector *fragments, uint64_t size)
{
    static const uint8_t zeros[WORD] = {0};
    if (size <= WORD)
        fragments_add_bytes(arena, fragments, zeros, size);
    return size <= WORD;
}

// Go gives each number or pointer a register of its own, unless they do not all fit.
static bool take_go_registers(struct arena *arena, struct free_registers *supply,
                              const struct flat_type *flat, struct placement *placement)
{
    SCOPED_VECTOR fragment_vector fragments = {0};
    struct free_registers left = *supply;
    struct placement taken = *placement;
    uint64_t done = 0;
    for (size_t i = 0; i < flat->leaf_count; i++) {
        const struct leaf *leaf = &flat->leaves[i];
        const bool is_vector = leaf->kind != LEAF_INTEGER;
        if ((is_vector ? left.next_vector == left.vector_count : !left.integer_count) ||
            leaf->size > WORD || !pad(arena, &fragments, leaf->offset - done))
            return false;
        const struct term *word = supply_take_register(arena, &left, is_vector, &taken);
        if (leaf->is_bool)
            word = term_binary(arena, word, OP_AND, term_constant(arena, 1), false);
        vector_push(&fragments, (struct fragment){FRAGMENT_COMPUTED, leaf->size, word});
        done = leaf->offset + leaf->size;
    }
    if (flat->has_long_array || !flat->size || !pad(arena, &fragments, flat->size - done))
        return false;
    value_set_fragments(arena, &taken.value, &fragments);
    *supply = left;
    *placement = taken;
    return true;
}

// Returns the room that those in registers would take if they were spilled.
static uint64_t place_go_values(struct debug_info *info, struct arena *arena,
                                struct free_registers *supply, const die_vector *values,
                                uint64_t spilled, struct placement *placements)
{
    bool is_lost = false;
    for (size_t i = 0; i < values->count; i++) {
        struct flat_type flat;
        flatten_type(info, &values->items[i], &flat);
        placements[i] = placement_begin(info, &values->items[i]);
        is_lost |= flat.is_unknown;
        if (is_lost)
            placements[i].obstacle = PLACE_IS_LOST;
        else if (take_go_registers(arena, supply, &flat, &placements[i]))
            spilled = align_up(spilled, flat.alignment) + flat.size;
        else
            value_set_whole(arena, &placements[i].value, FRAGMENT_IN_MEMORY,
                            supply_take_stack(arena, supply, flat.size, flat.alignment));
    }
    return align_up(spilled, WORD);
}

void machine_place_go_arguments(struct debug_info *info, struct arena *arena,
                                const die_vector *parameters, struct placement *placements)
{
    struct free_registers supply = go_registers();
    place_go_values(info, arena, &supply, parameters, 0, placements);
}

void machine_place_go_results(struct debug_info *info, struct arena *arena,
                              const die_vector *parameters, const die_vector *results,
                              const struct go_function *function, struct placement *placements)
{
    SCOPED_MEMORY struct placement *passed =
        memory_zeroed((parameters->count + 1) * sizeof *passed);
    struct free_registers before = go_registers(), after = go_registers();
    // A generic function takes a dictionary too, which only unoptimised code describes.
    const bool has_dictionary = function && strchr(function->name, '[') &&
                                !vector_find(each, parameters, die_is_named(each, ".dict"));
    before.integer_count -= has_dictionary;
    const uint64_t spilled =
        place_go_values(info, arena, &before, parameters, has_dictionary ? WORD : 0, passed);
    after.stack_used = align_up(before.stack_used, WORD);
    place_go_values(info, arena, &after, results, 0, placements);
    if (function &&
        function->argument_size == align_up(after.stack_used - GO_ARGUMENTS_OFFSET, WORD) + spilled)
        return;
    for (struct placement *each = placements; each < placements + results->count; each++)
        if (!each->obstacle && each->first_register < 0 && each->value.type->size)
            each->obstacle = "it is on the stack, past parameters that are not all described";
}

void machine_place_scalars(struct arena *arena, const struct leaf *leaves, size_t count,
                           struct placement *placement)
{
    static const enum dwarf_register results[] = {RESULT_NUMBERS};
    struct free_registers supply = {results, COUNT_OF(results), 0, COUNT_OF(results), 0};
    struct flat_type flat = {.size = placement->value.type->size, .leaf_count = count};
    memcpy(flat.leaves, leaves, count * sizeof *leaves);
    if (!take_go_registers(arena, &supply, &flat, placement))
        placement->obstacle = "its numbers do not fit the registers";
}
