// Decodes what direct control flow reaches, and has gaps.c and tables.c find the rest.
#include "disasm/walk.h"

#include <string.h>

enum { PART_SIZE_LIMIT = 32 << 20 };

void walk_give_up(struct walk *walk, const char *reason)
{
    if (!walk->flow->incomplete)
        walk->flow->incomplete = reason;
}

static void lose_track(struct walk *walk, const char *reason)
{
    walk_give_up(walk, reason);
    walk->flow->is_opaque = true;
}

struct part *walk_part_at(const struct walk *walk, uint64_t address)
{
    vector_each(part, &walk->parts)
        if (range_contains(part->range, address))
            return part;
    return NULL;
}

struct cell *walk_cell(const struct walk *walk, uint64_t address)
{
    const struct part *part = walk_part_at(walk, address);
    return part ? &part->cells[address - part->range.start] : NULL;
}

struct instruction *walk_holder_of(const struct walk *walk, uint64_t address)
{
    const struct cell *cell = walk_cell(walk, address);
    return cell && cell->holder ? &walk->found.items[cell->holder - 1] : NULL;
}

const struct instruction *walk_instruction_at(const struct walk *walk, uint64_t address)
{
    const struct instruction *holder = walk_holder_of(walk, address);
    return holder && holder->address == address ? holder : NULL;
}

size_t walk_run_to(const struct walk *walk, uint64_t address, struct instruction run[RUN_LIMIT])
{
    size_t first = RUN_LIMIT;
    const struct instruction *next = walk_holder_of(walk, address);
    do {
        run[--first] = *next;
        next = walk_holder_of(walk, next->address - 1);
    } while (first > 0 && next && (next->flow == FLOW_NEXT || next->flow == FLOW_BRANCH));
    memmove(run, run + first, (RUN_LIMIT - first) * sizeof *run);
    return RUN_LIMIT - first;
}

bool walk_holds_frame(const struct walk *walk, uint64_t address)
{
    // After a retpoline, gcc's unwind entry goes on describing the stack as it was inside.
    if (walk->has_retpoline)
        return false;
    const enum frame_state state = walk->code->source->frame_at(walk->code->context, address);
    if (state != FRAME_PRESENT)
        return state == FRAME_ELSEWHERE;
    // Some compilers leave epilogues out of the unwind tables.
    struct instruction run[RUN_LIMIT];
    return !idiom_leaves_frame(run, walk_run_to(walk, address, run));
}

static void land(struct walk *walk, struct address_set *kind, uint64_t address)
{
    struct cell *cell = walk_cell(walk, address);
    address_set_add(kind, address);
    if (cell && !cell->is_landing) {
        cell->is_landing = true;
        vector_push(&walk->pending, address);
    }
}

void walk_land(struct walk *walk, uint64_t address)
{
    land(walk, &walk->code->landings, address);
}

bool walk_add_part(struct walk *walk, const struct piece *piece)
{
    struct code *code = walk->code;
    const struct range range = piece->range;
    const size_t size = range.end - range.start;
    const uint8_t *bytes = size <= PART_SIZE_LIMIT && walk->parts.count < PART_COUNT_LIMIT
                               ? code->source->bytes(code->context, range.start, size)
                               : NULL;
    if (!bytes) {
        lose_track(walk, "its code is too large, or cannot be read from the file");
        return false;
    }
    struct cell *cells = memory_zeroed(size * sizeof *cells);
    vector_push(&walk->parts, (struct part){piece, range, bytes, cells, range.start});

    SCOPED_VECTOR address_vector pads = {0};
    if (!code->source->landing_pads(code->context, range, &pads))
        lose_track(walk, "its exception tables cannot be read");
    vector_each(pad, &pads) {
        parts_adopt(walk, *pad, NULL);
        walk_land(walk, *pad);
    }
    return true;
}

bool walk_decode(const struct walk *walk, const struct part *part, uint64_t address,
                 struct instruction *instruction)
{
    return decoder_decode(walk->code->decoder, part->bytes + (address - part->range.start),
                          part->range.end - address, address, instruction);
}

// Code may jump over a lock prefix, which makes two instructions that end together.
static void reconcile(struct walk *walk, const struct instruction *instruction)
{
    struct instruction *other = walk_holder_of(walk, instruction_end(instruction) - 1);
    const bool differs_by_prefix = other && other->flow == FLOW_NEXT &&
                                   instruction->flow == FLOW_NEXT &&
                                   instruction_end(other) == instruction_end(instruction) &&
                                   abs(other->length - instruction->length) == 1;
    struct cell *first = walk_cell(walk, instruction->address);
    if (!differs_by_prefix ||
        (first->holder && walk_holder_of(walk, instruction->address) != other)) {
        lose_track(walk, "its instructions overlap each other");
    } else if (!first->holder) {
        *other = *instruction;
        first->holder = first[1].holder;
    }
}

bool walk_claim(struct walk *walk, const struct instruction *instruction)
{
    struct cell *cells = walk_cell(walk, instruction->address);
    for (size_t i = 0; i < instruction->length; i++) {
        if (cells[i].holder || cells[i].is_data) {
            reconcile(walk, instruction);
            return false;
        }
    }
    vector_push(&walk->found, *instruction);
    for (size_t i = 0; i < instruction->length; i++)
        cells[i].holder = walk->found.count;
    return true;
}

static void note_reference(struct walk *walk, uint64_t address, bool may_be_label)
{
    vector_push(&walk->references, address);
    if (!walk_part_at(walk, address))
        return;
    address_set_add(&walk->code->landings, address);
    if (may_be_label)
        vector_push(&walk->labels, address);
}

static void note_operands(struct walk *walk, const struct instruction *instruction)
{
    uint64_t constants[2];
    if (instruction->relative_at)
        note_reference(walk, instruction->target, idiom_takes_address(instruction));
    for (size_t i = walk->code->is_fixed ? idiom_constants(instruction, constants) : 0; i > 0; i--)
        note_reference(walk, constants[i - 1], true);
}

// Fills in `thunk` if the instruction starts one, or is a jump or call to one.
static void note_thunk(struct walk *walk, struct instruction *instruction)
{
    const struct code *code = walk->code;
    struct thunk thunk;
    const bool is_call = instruction->flow == FLOW_CALL;
    const bool is_inside = (is_call || instruction_is_direct_jump(instruction)) &&
                           walk_part_at(walk, instruction->target);
    if (idiom_may_start_thunk(instruction) &&
        idiom_thunk_at(code->source->bytes, code->context, instruction->address, &thunk)) {
        instruction->thunk = thunk.flow;
        walk->has_retpoline |= is_call;
        vector_push(&walk->false_exits, thunk.last);
    } else if ((is_call ? is_inside : instruction_is_direct_jump(instruction) && !is_inside) &&
               idiom_thunk_at(code->source->bytes, code->context, instruction->target, &thunk)) {
        instruction->thunk = is_call ? FLOW_CALL_INDIRECT : thunk.flow;
        if (is_call)
            vector_push(&walk->false_exits, instruction->target);
    }
    if (instruction->thunk)
        instruction->operand = thunk.operand;
}

static void note_transfer(struct walk *walk, const struct instruction *instruction)
{
    if (instruction->thunk) {
        if (instruction->thunk == FLOW_JUMP_INDIRECT)
            vector_push(&walk->indirect_jumps, instruction->address);
        if (instruction->flow != FLOW_NEXT)
            walk_land(walk, instruction->target);
    } else if (instruction_is_direct_jump(instruction)) {
        const bool is_local = range_contains(walk->piece->range, instruction->target);
        parts_adopt(walk, instruction->target, instruction);
        land(walk, is_local ? &walk->code->branches : &walk->code->landings, instruction->target);
    } else if (instruction->flow == FLOW_JUMP_INDIRECT && !instruction->relative_at) {
        vector_push(&walk->indirect_jumps, instruction->address);
    } else if (instruction->flow == FLOW_CALL && instruction->target != walk->piece->range.start &&
               walk_part_at(walk, instruction->target)) {
        walk_give_up(walk, "it calls into its own body, so a ret in it may be no return");
        walk_land(walk, instruction->target);
    }
}

// It stands for an instruction that is not understood, and that cannot be moved.
static void note_detour(const struct walk *walk, struct instruction *instruction)
{
    const struct code *code = walk->code;
    if (!idiom_is_detour(code->source->bytes, code->context, instruction) ||
        range_contains(walk->piece->range, instruction->target))
        return;
    instruction->flow = FLOW_NEXT;
    instruction->target = 0;
    instruction->is_pinned = true;
}

static void descend(struct walk *walk, uint64_t address)
{
    const struct part part = *walk_part_at(walk, address); // a copy, since adoption moves the parts
    struct instruction next;
    for (; address < part.range.end && !walk_instruction_at(walk, address);
         address += next.length) {
        if (!walk_decode(walk, &part, address, &next)) {
            lose_track(walk, "it holds an instruction that cannot be decoded");
            return;
        }
        note_thunk(walk, &next);
        note_detour(walk, &next);
        if (!walk_claim(walk, &next))
            return;
        note_operands(walk, &next);
        note_transfer(walk, &next);
        if (!instruction_falls_through(&next))
            return;
        // A linker may delete the jump from one part to the next.
        if (instruction_end(&next) == part.range.end && !instruction_is_call(&next) &&
            !next.is_filler) {
            const uint64_t following = parts_skip_filler(walk, part.range.end);
            if (parts_adopt_next(walk, following))
                walk_land(walk, following);
        }
    }
}

static void drain(struct walk *walk)
{
    while (walk->pending.count)
        descend(walk, walk->pending.items[--walk->pending.count]);
}

static void mention(void *code, uint64_t from, uint64_t to)
{
    (void)from;
    if (code_piece_at(code, to))
        address_set_add(&((struct code *)code)->mentions, to);
}

// Moves the part's instructions to the flow, except for the padding that control never reaches.
static void collect(struct walk *walk, const struct part *part)
{
    struct code *code = walk->code;
    bool runs_on = true, after_call = false;
    for (uint64_t at = part->range.start; at < part->range.end;) {
        const struct cell cell = part->cells[at - part->range.start];
        if (!cell.holder) {
            const uint8_t *bytes = part->bytes + (at - part->range.start);
            const size_t left = part->range.end - at;
            if (!cell.is_data) {
                idiom_scan_short(bytes, min_u64(SHORT_JUMP_LENGTH, left), at, &code->landings);
                idiom_scan_long(bytes, min_u64(LONG_REFERENCE_SIZE, left), at, mention, code);
            }
            at++;
            runs_on = true;
            continue;
        }
        const struct instruction *next = &walk->found.items[cell.holder - 1];
        const bool is_padding = instruction_is_padding(next);
        // If a call does not return, what follows its padding is a block of its own.
        if (walk->flow->is_opaque || (after_call && !is_padding && at % 8 == 0))
            address_set_add(&code->landings, at);
        after_call = instruction_is_call(next) || (after_call && is_padding);
        if (is_padding && !runs_on && !cell.is_landing && !walk->flow->is_opaque) {
            address_set_add_range(&code->padding, (struct range){at, instruction_end(next)});
        } else {
            vector_push(&walk->flow->instructions, *next);
            // An opaque function's padding may run, but the operand of a nop can be anything.
            if (is_padding && walk->flow->is_opaque)
                address_set_add_range(&code->padding, idiom_unused_bytes(next));
            runs_on = instruction_falls_through(next);
        }
        at += next->length;
    }
}

static int compare_parts(const void *a, const void *b)
{
    return compare_u64(((const struct part *)a)->range.start,
                       ((const struct part *)b)->range.start);
}

static void walk_deinit(struct walk *walk)
{
    vector_each(part, &walk->parts)
        free(part->cells);
    vector_deinit(&walk->parts);
    vector_deinit(&walk->found);
    vector_deinit(&walk->pending);
    vector_deinit(&walk->references);
    vector_deinit(&walk->labels);
    vector_deinit(&walk->indirect_jumps);
    vector_deinit(&walk->closed_jumps);
    vector_deinit(&walk->false_exits);
}

void walk_function(struct code *code, const struct piece *piece, struct flow *flow)
{
    SCOPED(walk_deinit) struct walk walk = {.code = code, .piece = piece, .flow = flow};
    vector_push(&flow->parts, piece->range);
    if (!walk_add_part(&walk, piece)) {
        code_scan_undecoded(code, piece->range);
        return;
    }
    walk_land(&walk, piece->range.start);
    size_t known;
    do {
        do
            drain(&walk);
        while (gaps_sweep_next(&walk));
        known = walk.found.count;
        tables_follow(&walk);
        drain(&walk);
    } while (walk.found.count != known);
    tables_judge(&walk);
    for (size_t i = 1; i < walk.parts.count; i++)
        vector_push(&flow->parts, walk.parts.items[i].range);
    vector_sort(&walk.parts, compare_parts);
    vector_reserve(&flow->instructions, walk.found.count);
    vector_each(part, &walk.parts)
        collect(&walk, part);
    exits_find(&walk);
}
