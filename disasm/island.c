// An island is five bytes that never run, within a short jump's reach. Dead padding is the natural
// place. Unoptimised code has none, and there room is made: a host window displaces ten bytes or
// more, and needs only the first five for its own jump.
#include "disasm/chooser.h"

// The first free island in the range, or 0. Taking the lowest leaves the most for later windows.
static uint64_t first_free(const struct chooser *chooser, struct range range)
{
    for (uint64_t at = range.start; at < range.end; at++) {
        const struct range island = {at, at + JUMP_LENGTH};
        if (patch_fits(at, JUMP_LENGTH, range.end) &&
            address_set_first(&chooser->taken, island) == island.end)
            return at;
    }
    return 0;
}

static uint64_t find_in_padding(const struct chooser *chooser, struct range reach)
{
    const struct address_set *padding = &chooser->code->padding;
    for (uint64_t at = address_set_first(padding, reach); at < reach.end;) {
        uint64_t start = at;
        while (address_set_has(padding, start - 1))
            start--;
        chooser_survey(chooser, (struct range){start, at});
        const uint64_t island =
            first_free(chooser, (struct range){at, chooser_padding_end(chooser, start, reach.end)});
        if (island)
            return island;
        while (at < reach.end && address_set_has(padding, at))
            at++;
        at = address_set_first(padding, (struct range){at, reach.end});
    }
    return 0;
}

// Lengthens the window until it has room for an island, which it returns; or returns 0.
static uint64_t grow_host(const struct chooser *chooser, const struct flow *flow,
                          struct window *host, struct range reach)
{
    reach.start = max_u64(reach.start, host->instructions->address + JUMP_LENGTH);
    for (;; host->count++) {
        const struct instruction *last = &host->instructions[host->count - 1];
        const uint64_t end = instruction_end(last);
        const uint64_t island =
            first_free(chooser, (struct range){reach.start, min_u64(end, reach.end)});
        if (island || end >= reach.end)
            return island;
        if (!chooser_joins_next(chooser, flow, last) || map_get(&chooser->by_address, end) ||
            instruction_is_call(last + 1))
            return 0;
    }
}

// Tries the window that starts with the instruction, or else a new one.
static bool try_host(struct chooser *chooser, const struct flow *flow,
                     const struct instruction *first, struct window *guest, struct range reach)
{
    struct window *present = map_get(&chooser->by_address, first->address);
    struct window host = {WINDOW_JUMP, first, 1, .reason = "makes room for a short jump nearby"};
    if (present)
        host = *present;
    else if (!patch_fits(first->address, JUMP_LENGTH, UINT64_MAX) ||
             !chooser_can_overwrite(chooser, first))
        return false;
    if (host.kind != WINDOW_JUMP || host.instructions != first)
        return false;
    guest->island = grow_host(chooser, flow, &host, reach);
    if (!guest->island)
        return false;
    if (present)
        *present = host;
    else
        chooser_add(chooser, host);
    guest->host = first->address;
    guest->reason = "a short jump to room made nearby";
    return true;
}

// The end of the window that holds the address, or the address itself if none does.
static uint64_t skip_window(const struct chooser *chooser, uint64_t address)
{
    for (uint64_t back = 1; back <= min_u64(address, 2 * (uint64_t)WINDOW_REACH); back++) {
        const struct window *window = map_get(&chooser->by_address, address - back);
        if (window)
            return max_u64(address, window_end(window));
    }
    return address;
}

// `only` limits the search to one function's instructions.
static bool find_host(struct chooser *chooser, struct window *guest, struct range reach,
                      const struct flow *only)
{
    for (uint64_t at = skip_window(chooser, reach.start); at < reach.end;) {
        const struct flow *flow = only ? only : chooser_flow_with(chooser, at);
        const struct instruction *first = flow ? flow_instruction_at(flow, at) : NULL;
        if (first && try_host(chooser, flow, first, guest, reach))
            return true;
        const struct window *present = map_get(&chooser->by_address, at);
        at = present ? window_end(present) : at + 1;
    }
    return false;
}

bool island_find(struct chooser *chooser, struct window *window)
{
    const uint64_t start = window->instructions->address, origin = start + SHORT_JUMP_LENGTH;
    const struct range reach = {origin - min_u64(origin, SHORT_BRANCH_REACH),
                                origin + SHORT_BRANCH_REACH - 1 + JUMP_LENGTH};
    chooser_survey(chooser, reach);
    window->island = find_in_padding(chooser, reach);
    if (!window->island && chooser->request->hosts &&
        !find_host(chooser, window, reach, chooser_flow_with(chooser, start)))
        find_host(chooser, window, reach, NULL);
    if (window->island)
        address_set_add_range(&chooser->taken,
                              (struct range){window->island, window->island + JUMP_LENGTH});
    return window->island != 0;
}
