// An island is five bytes that never run, within a short jump's reach. Dead padding is the natural
// place. Unoptimised code has none, and there room is made: a host window displaces ten bytes or
// more, and needs only the first five for its own jump. Where only two bytes can be had, they hold
// a *hop*, which is a second short jump to an island further off.
#include "disasm/x86_64/chooser.h"

// What is wanted: `size` bytes that lie within `reach`.
struct need {
    struct range reach;
    size_t size;
    bool avoids_uprobes; // no host may displace an instruction where one is likely
};

// The first free place in the range, or 0. Taking the lowest leaves the most for later windows.
static uint64_t first_free(const struct chooser *chooser, struct range range, size_t size)
{
    for (uint64_t at = range.start; at < range.end; at++)
        if (patch_fits(at, size, range.end) &&
            address_set_first(&chooser->taken, (struct range){at, at + size}) == at + size)
            return at;
    return 0;
}

static uint64_t find_in_padding(const struct chooser *chooser, struct need need)
{
    const struct address_set *padding = &chooser->code->padding;
    const uint64_t limit = need.reach.end;
    for (uint64_t at = address_set_first(padding, need.reach); at < limit;) {
        uint64_t start = at;
        while (address_set_has(padding, start - 1))
            start--;
        chooser_analyse(chooser, (struct range){start, at});
        const uint64_t place = first_free(
            chooser, (struct range){at, chooser_padding_end(chooser, start, limit)}, need.size);
        if (place)
            return place;
        while (at < limit && address_set_has(padding, at))
            at++;
        at = address_set_first(padding, (struct range){at, limit});
    }
    return 0;
}

// Lengthens the window until it has the room, whose address it returns; or returns 0.
static uint64_t grow_host(const struct chooser *chooser, const struct flow *flow,
                          struct window *host, struct need need)
{
    const uint64_t start = max_u64(need.reach.start, host->instructions->address + JUMP_LENGTH);
    const uint64_t limit = need.reach.end;
    for (;; host->count++) {
        const struct instruction *last = &host->instructions[host->count - 1];
        const uint64_t end = instruction_end(last);
        const struct range spare = {start,
                                    min_u64(chooser_padding_end(chooser, end, limit), limit)};
        const uint64_t place = first_free(chooser, spare, need.size);
        if (place || end >= limit)
            return place;
        if (!chooser_joins_next(chooser, flow, last) || map_get(&chooser->by_address, end) ||
            instruction_is_call(last + 1))
            return 0;
    }
}

// Tries the window that starts with the instruction, or else a new one.
static struct room try_host(struct chooser *chooser, const struct flow *flow,
                            const struct instruction *first, struct need need)
{
    const struct range jump = {first->address, first->address + JUMP_LENGTH};
    struct window *present = map_get(&chooser->by_address, first->address);
    struct window host = {WINDOW_JUMP, first, 1, .reason = "makes room for a short jump nearby"};
    if (present)
        host = *present;
    else if (!first_free(chooser, jump, JUMP_LENGTH) || !chooser_can_overwrite(chooser, first))
        return (struct room){0};
    const uint64_t place = host.kind == WINDOW_JUMP && host.instructions == first
                               ? grow_host(chooser, flow, &host, need)
                               : 0;
    if (!place || (need.avoids_uprobes && uprobe_is_likely_within(chooser->code, &host)))
        return (struct room){0};
    if (present)
        *present = host;
    else
        chooser_add(chooser, host);
    return (struct room){place, first->address};
}

// The window that holds the address, or NULL.
static const struct window *window_holding(const struct chooser *chooser, uint64_t address)
{
    for (uint64_t back = 0; back <= min_u64(address, 2 * (uint64_t)WINDOW_REACH); back++) {
        const struct window *window = map_get(&chooser->by_address, address - back);
        if (window)
            return address < window_end(window) ? window : NULL;
    }
    return NULL;
}

// `only` limits the search to one function's instructions.
static struct room find_host(struct chooser *chooser, struct need need, const struct flow *only)
{
    const uint64_t earliest = need.reach.start - min_u64(need.reach.start, JUMP_LENGTH);
    struct piece *piece = only ? NULL : code_piece_at(chooser->code, earliest);
    const struct flow *around =
        piece ? code_flow(chooser->code, code_owner(chooser->code, piece)) : only;
    const struct instruction *before = around ? flow_instruction_holding(around, earliest) : NULL;
    uint64_t at = before ? before->address : earliest;
    const struct window *holder = window_holding(chooser, at);
    for (at = holder ? holder->instructions->address : at;
         at + JUMP_LENGTH + need.size <= need.reach.end;) {
        const struct flow *flow = only ? only : chooser_flow_with(chooser, at);
        const struct instruction *first = flow ? flow_instruction_at(flow, at) : NULL;
        const struct room room = first ? try_host(chooser, flow, first, need) : (struct room){0};
        if (room.address)
            return room;
        const struct window *present = map_get(&chooser->by_address, at);
        at = present ? window_end(present) : at + 1;
    }
    return (struct room){0};
}

// A host in `home`, if that is given, spares other functions a detour.
static struct room take_room(struct chooser *chooser, struct need need, const struct flow *home)
{
    chooser_analyse(chooser, need.reach);
    struct room room = {find_in_padding(chooser, need), 0};
    need.avoids_uprobes = chooser->request->uprobes;
    if (!room.address && chooser->request->hosts && home)
        room = find_host(chooser, need, home);
    if (!room.address && chooser->request->hosts)
        room = find_host(chooser, need, NULL);
    if (!room.address && chooser->request->hosts && need.avoids_uprobes && !chooser->is_covered) {
        need.avoids_uprobes = false;
        room = find_host(chooser, need, NULL);
    }
    if (room.address)
        address_set_add_range(&chooser->taken,
                              (struct range){room.address, room.address + need.size});
    return room;
}

// A prefix may yet move the jump on by a byte.
static struct need within_reach_of(uint64_t jump, size_t size)
{
    const uint64_t origin = jump + SHORT_JUMP_LENGTH;
    return (struct need){
        {origin - min_u64(origin, SHORT_BRANCH_REACH - 1), origin + SHORT_BRANCH_REACH - 1 + size},
        .size = size};
}

static bool take_island(struct chooser *chooser, struct window *window, struct need need)
{
    window->island =
        take_room(chooser, need, chooser_flow_with(chooser, window->instructions->address));
    if (window->island.host)
        window->reason = "a short jump to room made nearby";
    return window->island.address != 0;
}

static bool take_hop(struct chooser *chooser, struct window *window, struct need need)
{
    const struct room hop = take_room(chooser, need, NULL);
    if (!hop.address || !take_island(chooser, window, within_reach_of(hop.address, JUMP_LENGTH)))
        return false;
    window->hop = hop;
    window->reason = "two short jumps to room further off";
    return true;
}

bool island_find(struct chooser *chooser, struct window *window)
{
    enum { STRIDE = 32 };
    const uint64_t start = window->instructions->address;
    if (take_island(chooser, window, within_reach_of(start, JUMP_LENGTH)))
        return true;
    // The further off a hop is, the more it brings within reach.
    const struct range reach = within_reach_of(start, SHORT_JUMP_LENGTH).reach;
    for (uint64_t in = 0; in < SHORT_BRANCH_REACH; in += STRIDE) {
        const struct range below = {reach.start + in, reach.start + in + STRIDE};
        const struct range above = {reach.end - in - STRIDE, reach.end - in};
        if (take_hop(chooser, window, (struct need){below, .size = SHORT_JUMP_LENGTH}) ||
            take_hop(chooser, window, (struct need){above, .size = SHORT_JUMP_LENGTH}))
            return true;
    }
    return false;
}

bool island_find_in_padding(struct chooser *chooser, struct window *window)
{
    const struct need need = within_reach_of(window->instructions->address, JUMP_LENGTH);
    chooser_analyse(chooser, need.reach);
    const uint64_t island = find_in_padding(chooser, need);
    if (island)
        address_set_add_range(&chooser->taken, (struct range){island, island + JUMP_LENGTH});
    window->island = (struct room){island, 0};
    return island != 0;
}

bool island_find_at(struct chooser *chooser, struct window *window, uint64_t address, bool hops)
{
    const size_t size = hops ? SHORT_JUMP_LENGTH : JUMP_LENGTH;
    const struct need need = {{address, address + size}, .size = size};
    return hops ? take_hop(chooser, window, need) : take_island(chooser, window, need);
}
