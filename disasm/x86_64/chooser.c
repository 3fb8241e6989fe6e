#include "disasm/x86_64/chooser.h"

void chooser_deinit(struct chooser *chooser)
{
    arena_deinit(&chooser->arena);
    vector_deinit(&chooser->chosen);
    map_deinit(&chooser->by_address);
    address_set_deinit(&chooser->taken);
}

void chooser_add(struct chooser *chooser, struct window window)
{
    const uint64_t start = window.instructions->address;
    const size_t size = window_patch_size(&window);
    struct window *copy = arena_copy(&chooser->arena, &window, sizeof window);
    vector_push(&chooser->chosen, copy);
    map_put(&chooser->by_address, start, copy);
    address_set_add_range(&chooser->taken, (struct range){start, start + size});
}

void chooser_analyse(const struct chooser *chooser, struct range range)
{
    code_analyse(chooser->code, (struct range){range.start - min_u64(range.start, WINDOW_REACH),
                                               range.end + WINDOW_REACH});
}

const struct flow *chooser_flow_with(const struct chooser *chooser, uint64_t address)
{
    struct code *code = chooser->code;
    for (struct piece *piece = code_piece_at(code, address); piece; piece = piece->enclosing) {
        const struct flow *flow = code_flow(code, code_owner(code, piece));
        if (flow_instruction_at(flow, address))
            return flow;
    }
    return NULL;
}

// The first place in the range where control may arrive, or its end.
static uint64_t first_arrival(const struct chooser *chooser, struct range range)
{
    const address_vector *points = chooser->request->resume_points;
    const size_t at = points ? addresses_lower_bound(points, range.start) : 0;
    if (points && at < points->count)
        range.end = min_u64(range.end, points->items[at]);
    range.end = address_set_first(&chooser->code->branches, range);
    return address_set_first(&chooser->code->landings, range);
}

bool chooser_can_overwrite(const struct chooser *chooser, const struct instruction *instruction)
{
    const struct range inside = {instruction->address + 1, instruction_end(instruction)};
    return !code_why_immovable(chooser->code, instruction) &&
           first_arrival(chooser, inside) == inside.end;
}

bool chooser_joins_next(const struct chooser *chooser, const struct flow *flow,
                        const struct instruction *instruction)
{
    const struct instruction *next = instruction + 1;
    if (chooser->request->single_instruction || instruction == &vector_last(&flow->instructions) ||
        (instruction->flow != FLOW_NEXT && instruction->flow != FLOW_BRANCH) ||
        instruction_end(instruction) != next->address)
        return false;
    const struct range inside = {instruction->address + 1, instruction_end(next)};
    return first_arrival(chooser, inside) == inside.end &&
           !address_set_has(&chooser->code->mentions, next->address) &&
           !code_why_immovable(chooser->code, instruction) &&
           !code_why_immovable(chooser->code, next);
}

uint64_t chooser_padding_end(const struct chooser *chooser, uint64_t start, uint64_t limit)
{
    uint64_t end = start;
    while (end < limit && address_set_has(&chooser->code->padding, end))
        end++;
    const struct range run = {
        start, address_set_first(&chooser->code->mentions, (struct range){start, end})};
    return code_frozen_reason(chooser->code, run) ? start : first_arrival(chooser, run);
}

bool chooser_hosts_an_island(const struct chooser *chooser, const struct window *window)
{
    const struct range spare = {window->instructions->address + window_patch_size(window),
                                window_end(window)};
    return spare.start < spare.end && address_set_first(&chooser->taken, spare) != spare.end;
}

bool chooser_is_depended_on(const struct chooser *chooser, const struct window *window)
{
    const struct window *before = map_get(&chooser->by_address, window->instructions->address - 1);
    return (before && before->is_punned) || window->prefix ||
           chooser_hosts_an_island(chooser, window);
}
