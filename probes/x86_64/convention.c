// Where arguments and results go: section 3.2.3 of the System V ABI for x86-64.
#include "probes/dwarf/types.h"
#include "probes/elf/cpu.h"
#include "probes/locations/flatten.h"
#include "probes/locations/machine.h"
#include "probes/locations/supply.h"

#include <string.h>

enum { WORD = 8, WORD_LIMIT = 2 };

static const enum dwarf_register argument_registers[] = {ARGUMENT_NUMBERS};
static const enum dwarf_register result_registers[] = {RESULT_NUMBERS};

// Of two that share a word, the later one here prevails.
enum word_class { CLASS_NONE, CLASS_SSE_UPPER, CLASS_SSE, CLASS_INTEGER };

enum passing { IN_REGISTERS, IN_MEMORY, ON_X87_STACK, BY_ADDRESS, UNKNOWN_PASSING };

struct classification {
    enum passing passing;
    enum word_class words[WORD_LIMIT];
    uint64_t size, alignment;
};

static bool is_all(const struct flat_type *flat, enum leaf_kind kind)
{
    return flat->leaf_count &&
           !items_find(leaf, flat->leaves, flat->leaf_count, leaf->kind != kind);
}

static enum passing classify_words(const struct flat_type *flat, enum word_class *words)
{
    for (const struct leaf *leaf = flat->leaves; leaf < flat->leaves + flat->leaf_count; leaf++) {
        if (leaf->kind == LEAF_EXTENDED)
            return IN_MEMORY;
        if (leaf->size > flat->size || leaf->offset > flat->size - leaf->size)
            return UNKNOWN_PASSING;
        for (uint64_t word = leaf->offset / WORD; word * WORD < leaf->offset + leaf->size; word++)
            words[word] = max_u64(words[word], leaf->kind == LEAF_INTEGER    ? CLASS_INTEGER
                                               : word == leaf->offset / WORD ? CLASS_SSE
                                                                             : CLASS_SSE_UPPER);
    }
    if (words[1] == CLASS_SSE_UPPER && words[0] != CLASS_SSE)
        words[1] = CLASS_SSE;
    return IN_REGISTERS;
}

static struct classification classify(struct debug_info *info, Dwarf_Die *die)
{
    struct flat_type flat;
    Dwarf_Die type;
    flatten_type(info, die, &flat);
    struct classification class = {.size = flat.size, .alignment = flat.alignment};
    const bool is_small = flat.size <= (uint64_t)WORD_LIMIT * WORD;
    const bool is_number = die_bare_type(die, &type) && dwarf_tag(&type) == DW_TAG_base_type;
    // A wide vector is in a register only if the code was built for one, which nothing records.
    const bool is_wide = !is_small && flat.leaf_count == 1 && is_all(&flat, LEAF_VECTOR);
    if (flat.is_nontrivial)
        class.passing = BY_ADDRESS;
    else if (flat.is_unknown || is_wide || (is_small && flat.leaf_count == LEAF_LIMIT))
        class.passing = UNKNOWN_PASSING;
    else if (is_all(&flat, LEAF_EXTENDED) && (is_small || is_number))
        class.passing = ON_X87_STACK;
    else if (!is_small || flat.is_misaligned)
        class.passing = IN_MEMORY;
    else
        class.passing = classify_words(&flat, class.words);
    return class;
}

static bool has_room(const struct free_registers *supply, const struct classification *class)
{
    size_t integers = 0, vectors = 0;
    for (size_t i = 0; i < WORD_LIMIT; i++) {
        integers += class->words[i] == CLASS_INTEGER;
        vectors += class->words[i] == CLASS_SSE;
    }
    return integers <= supply->integer_count &&
           supply->next_vector + vectors <= supply->vector_count;
}

// Versions of LLVM disagree about where it goes.
static bool is_spilled_int128(const struct free_registers *supply,
                              const struct classification *class)
{
    return class->alignment > WORD && class->words[1] == CLASS_INTEGER && !has_room(supply, class);
}

static const struct term *take_word(struct arena *arena, struct free_registers *supply,
                                    enum word_class class, struct placement *placement)
{
    if (class == CLASS_NONE)
        return term_constant(arena, 0);
    if (class == CLASS_SSE_UPPER)
        return machine_register(arena, NUMBER_XMM0 + supply->next_vector - 1, 1);
    return supply_take_register(arena, supply, class != CLASS_INTEGER, placement);
}

static void take_registers(struct arena *arena, struct free_registers *supply,
                           const struct classification *class, struct placement *placement)
{
    SCOPED_VECTOR fragment_vector fragments = {0};
    for (uint64_t at = 0; at < class->size; at += WORD)
        vector_push(&fragments, (struct fragment){
                                    FRAGMENT_COMPUTED, min_u64(class->size - at, WORD),
                                    take_word(arena, supply, class->words[at / WORD], placement)});
    value_set_fragments(arena, &placement->value, &fragments);
}

static void place_argument(struct arena *arena, struct free_registers *supply,
                           const struct classification *class, struct placement *placement)
{
    if (class->passing == IN_REGISTERS && has_room(supply, class)) {
        take_registers(arena, supply, class, placement);
        return;
    }
    const struct term *address;
    if (class->passing != BY_ADDRESS)
        address = supply_take_stack(arena, supply, class->size, max_u64(class->alignment, WORD));
    else if (supply->integer_count)
        address = take_word(arena, supply, CLASS_INTEGER, placement);
    else
        address = term_load(arena, supply_take_stack(arena, supply, WORD, WORD), WORD);
    value_set_whole(arena, &placement->value, FRAGMENT_IN_MEMORY, address);
}

void machine_place_arguments(struct debug_info *info, struct arena *arena, Dwarf_Die *function,
                             const die_vector *parameters, struct placement *placements)
{
    const enum passing result = classify(info, function).passing;
    const size_t hidden = result == IN_MEMORY || result == BY_ADDRESS;
    const bool promotes =
        die_language(function) == LANGUAGE_C && !die_flag(function, DW_AT_prototyped);
    struct free_registers supply = {argument_registers + hidden,
                                    COUNT_OF(argument_registers) - hidden, 0, VECTOR_ARGUMENTS, 0};
    bool is_lost = result == UNKNOWN_PASSING;
    for (size_t i = 0; i < parameters->count; i++) {
        struct placement *placement = &placements[i];
        struct classification class = classify(info, &parameters->items[i]);
        *placement = placement_begin(info, &parameters->items[i]);
        is_lost |= class.passing == UNKNOWN_PASSING ||
                   (is_spilled_int128(&supply, &class) && !die_is_from_gcc(function));
        if (is_lost) {
            placement->obstacle = PLACE_IS_LOST;
            continue;
        }
        if (promotes && placement->value.type->kind == TYPE_FLOAT) {
            placement->value.type = &scalar_double;
            class.size = scalar_double.size;
        }
        place_argument(arena, &supply, &class, placement);
    }
}

void machine_place_in_memory(struct arena *arena, struct placement *placement)
{
    placement->first_register = NUMBER_RAX;
    value_set_whole(arena, &placement->value, FRAGMENT_IN_MEMORY,
                    machine_register(arena, NUMBER_RAX, 0));
}

struct placement machine_place_result(struct debug_info *info, struct arena *arena,
                                      Dwarf_Die *function)
{
    struct free_registers supply = {result_registers, COUNT_OF(result_registers), 0, WORD_LIMIT, 0};
    struct placement placement = placement_begin(info, function);
    const struct classification class = classify(info, function);
    if (class.passing == UNKNOWN_PASSING)
        placement.obstacle = "its type is not fully described";
    else if (class.passing == ON_X87_STACK)
        placement.obstacle = "a long double is returned on the x87 stack, which probes cannot read";
    else if (class.passing == IN_REGISTERS)
        take_registers(arena, &supply, &class, &placement);
    else
        machine_place_in_memory(arena, &placement);
    return placement;
}

bool machine_may_be_spill_slot(struct byte_source source)
{
    enum { SHADOW_SPACE = 4 * WORD };
    source = source_carrier(source);
    return source.kind == SOURCE_MEMORY && source.offset < RETURN_SLOT_SIZE + SHADOW_SPACE;
}

bool machine_may_pass_by_address(uint64_t size)
{
    return size > WORD || (size & (size - 1));
}
