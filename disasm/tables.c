// Nothing in a file says where a jump table is or how long. So in a function with an indirect jump,
// every address that it mentions is tried as a table, and read for as long as that is plausible.
// The idioms of compilers serve only to prove that a jump is no exit, or that it may go anywhere.
#include "disasm/walk.h"

#include <string.h>

enum { ENTRY_LIMIT = 1 << 16, STRAY_LIMIT = 16, ATTEMPT_LIMIT = 1 << 18 };

struct jump_table {
    uint64_t address;
    bool is_relative;
    uint64_t base;                         // what a relative entry is added to
    const struct table_encoding *encoding; // or NULL, for signed 32-bit offsets
};

static size_t entry_size(struct jump_table table)
{
    if (table.encoding)
        return table.encoding->size;
    return table.is_relative ? sizeof(int32_t) : sizeof(uint64_t);
}

static bool read_entry(const struct walk *walk, struct jump_table table, size_t index,
                       uint64_t *target)
{
    const struct code *code = walk->code;
    const uint64_t address = table.address + index * entry_size(table);
    if (!table.is_relative)
        return code->source->pointer(code->context, address, target);
    const size_t size = entry_size(table);
    const uint8_t *bytes = code->source->bytes(code->context, address, size);
    uint64_t offset = 0;
    if (!bytes)
        return false;
    memcpy(&offset, bytes, size);
    offset = extend_word(offset, size, !table.encoding || table.encoding->is_signed);
    *target = table.base + (offset << (table.encoding ? table.encoding->shift : 0));
    return true;
}

static bool claim_entries(struct walk *walk, struct jump_table table, struct range gap)
{
    size_t count = 0;
    for (uint64_t at = gap.start, target; at + entry_size(table) <= gap.end; count++) {
        const uint64_t end = at + entry_size(table);
        if (!read_entry(walk, table, count, &target) || !walk_cell(walk, target) ||
            range_contains((struct range){gap.start, end}, target))
            break;
        if (target >= end)
            gap.end = min_u64(gap.end, target);
        for (; at < end; at++)
            walk_cell(walk, at)->is_data = true;
        walk_land(walk, target);
    }
    return count > 0;
}

bool tables_claim(struct walk *walk, struct range gap)
{
    return walk->indirect_jumps.count &&
           (claim_entries(walk, (struct jump_table){.address = gap.start}, gap) ||
            claim_entries(walk, (struct jump_table){gap.start, true, gap.start, NULL}, gap));
}

// Cases that cannot happen are given the address just past the code.
static bool is_own_end(const struct walk *walk, uint64_t address)
{
    return !walk_cell(walk, address) && walk_cell(walk, address - 1);
}

// Returns whether a table of this function could hold the target.
static bool follow_entry(struct walk *walk, uint64_t target)
{
    const size_t part_count = walk->parts.count;
    if (is_own_end(walk, target) && !parts_adopt_next(walk, target))
        return true;
    if (!parts_adopt(walk, target, NULL)) {
        // A cold part that needs no frame passes for a function of its own.
        const struct piece *piece = code_piece_at(walk->code, target);
        if (!piece || piece->predecessor != walk->piece ||
            piece->range.start > walk->piece->range.start)
            return false;
        address_set_add(&walk->code->landings, target);
        return true;
    }
    // A new part is swept first, and the table is then read again.
    if (walk->parts.count != part_count)
        walk_land(walk, vector_last(&walk->parts).range.start);
    else if (walk_instruction_at(walk, target))
        walk_land(walk, target);
    else
        return false;
    return true;
}

// Returns whether it looked like a table. A few strays do not end one, since stopping early would
// lose landings, while going on too long only adds some.
static bool follow_table(struct walk *walk, struct jump_table table)
{
    const struct range all_code = {walk->code->pieces.items->range.start,
                                   vector_last(&walk->code->pieces).range.end};
    size_t strays = 0, followed = 0;
    uint64_t target, previous = 0;
    for (size_t i = 0; i < ENTRY_LIMIT && strays < STRAY_LIMIT; i++, previous = target) {
        if (!read_entry(walk, table, i, &target))
            break;
        const bool starts_another =
            i > 0 && table.base == table.address &&
            addresses_contain(&walk->references, table.address + i * entry_size(table));
        if (starts_another)
            break;
        if (follow_entry(walk, target))
            followed++;
        else if (!range_contains(all_code, target))
            break;
        else if (target != previous)
            strays++;
    }
    return followed > 0;
}

// Whether the function does arithmetic on the address of one of its own instructions.
static bool offsets_a_label(const struct walk *walk)
{
    vector_each(first, &walk->found) {
        if (!first->relative_at || !walk_instruction_at(walk, first->target) ||
            !idiom_takes_address(first))
            continue;
        struct instruction run[RUN_LIMIT];
        size_t count = 0;
        for (const struct instruction *next = first; next && count < RUN_LIMIT;
             next = next->flow == FLOW_NEXT ? walk_instruction_at(walk, instruction_end(next))
                                            : NULL)
            run[count++] = *next;
        if (idiom_offsets_address(run, count))
            return true;
    }
    return false;
}

static struct jump_table table_of(const struct jump_shape *shape)
{
    const struct table_encoding *encoding = shape->encoding.size ? &shape->encoding : NULL;
    return (struct jump_table){shape->table, shape->form == JUMP_RELATIVE_TABLE,
                               encoding ? encoding->base : shape->table, encoding};
}

// The one direct jump or branch to the address, or NULL.
static const struct instruction *only_way_to(const struct walk *walk, uint64_t address)
{
    const struct instruction *way = NULL;
    vector_each(each, &walk->found) {
        if (!instruction_is_direct_jump(each) || each->target != address)
            continue;
        if (way)
            return NULL;
        way = each;
    }
    return way;
}

// A table of narrow entries needs its bound, which gcc often checks elsewhere and branches from.
static struct jump_shape shape_of_jump(const struct walk *walk, uint64_t jump)
{
    struct instruction run[RUN_LIMIT], joined[2 * RUN_LIMIT];
    const size_t count = walk_run_to(walk, jump, run);
    const struct jump_shape shape = idiom_jump_shape(run, count);
    const bool lacks_bound = shape.encoding.size && !shape.count && count < RUN_LIMIT;
    const struct instruction *way = lacks_bound ? only_way_to(walk, run->address) : NULL;
    if (!way || way->flow != FLOW_BRANCH)
        return shape;
    const size_t before = walk_run_to(walk, way->address, joined);
    memcpy(joined + before, run, count * sizeof *run);
    return idiom_jump_shape(joined, before + count);
}

// Nearly any bytes are plausible as narrow entries, so only the jump can say what they are.
static void follow_encoded_tables(struct walk *walk)
{
    vector_each(jump, &walk->indirect_jumps) {
        const struct jump_shape shape = shape_of_jump(walk, *jump);
        const uint64_t count = shape.table && shape.encoding.size ? shape.count : 0;
        uint64_t target;
        for (size_t i = 0; i < count && read_entry(walk, table_of(&shape), i, &target); i++)
            follow_entry(walk, target);
    }
}

void tables_follow(struct walk *walk)
{
    if (!walk->indirect_jumps.count)
        return;
    follow_encoded_tables(walk);
    addresses_sort(&walk->references);
    addresses_sort(&walk->labels);
    const bool try_labels = walk->references.count * walk->labels.count <= ATTEMPT_LIMIT;
    vector_each(address, &walk->references) {
        if (walk_instruction_at(walk, *address))
            continue;
        follow_table(walk, (struct jump_table){.address = *address});
        walk->has_offset_table |=
            follow_table(walk, (struct jump_table){*address, true, *address, NULL});
        vector_each(label, &walk->labels)
            if (try_labels && walk_instruction_at(walk, *label))
                walk->has_label_table |=
                    follow_table(walk, (struct jump_table){*address, true, *label, NULL});
    }
    vector_each(label, &walk->labels)
        if (walk_instruction_at(walk, *label))
            walk_land(walk, *label);
}

static bool is_closed(const struct walk *walk, struct jump_shape shape)
{
    const struct jump_table table = table_of(&shape);
    if (!shape.table || !shape.count || shape.count > ENTRY_LIMIT)
        return false;
    for (uint64_t i = 0, target; i < shape.count; i++)
        if (!read_entry(walk, table, i, &target) ||
            !(walk_instruction_at(walk, target) || is_own_end(walk, target)))
            return false;
    return true;
}

static bool may_go_anywhere(const struct walk *walk, struct jump_shape shape)
{
    if (shape.form == JUMP_RELATIVE_TABLE)
        return shape.encoding.size || (!walk->has_offset_table && !walk->has_label_table);
    return shape.form == JUMP_COMPUTED && walk->labels.count;
}

void tables_judge(struct walk *walk)
{
    vector_each(jump, &walk->indirect_jumps) {
        const struct jump_shape shape = shape_of_jump(walk, *jump);
        if (is_closed(walk, shape))
            vector_push(&walk->closed_jumps, *jump);
        else
            walk->flow->is_opaque |= may_go_anywhere(walk, shape);
    }
    addresses_sort(&walk->closed_jumps);
    if (walk->closed_jumps.count == walk->indirect_jumps.count)
        return;
    walk->flow->is_opaque |= !walk->has_label_table && offsets_a_label(walk);
    if (walk->has_unknown_bytes && !walk->piece->is_guessed) {
        walk_give_up(walk, "it has an indirect jump, and bytes that may be either code or data");
        walk->flow->is_opaque = true;
    }
}
