// Sites are taken a stretch at a time: a line of instructions around them that control can enter
// only at the top. Each stretch is cut into the cheapest windows. Short jumps get their islands
// last, from the padding that the full jumps have left.
#include "disasm/window.h"

#include "disasm/code.h"
#include "disasm/idioms.h"

enum {
    REACH_BACK = JUMP_LENGTH - 1,   // the most instructions that a window needs beside its site
    WINDOW_LIMIT = 2 * JUMP_LENGTH, // instructions
    // Per window, and per instruction that it moves.
    COST_JUMP = 16,
    COST_SHORT_JUMP = 1 << 10,
    COST_BREAKPOINT = 1 << 16,
    COST_AFTER_SITE = 1,
    COST_BEFORE_SITE = 2,
    COST_CALL = 32, // a moved call unbalances the processor's prediction of returns
};

// An instruction of the stretch, and the best way to cover the sites from it on.
struct step {
    bool is_site;
    uint64_t cost;
    size_t count; // of the window that starts here, or 0 for none
    enum window_kind kind;
};

struct chooser {
    struct code *code;
    const struct window_request *request;
    size_t next_site;
    uint64_t floor; // the end of the last window
    window_vector chosen;
    struct address_set taken; // padding that a patch will use
    VECTOR(struct step) steps;
};

// The first place in the range where control may arrive, or its end.
static uint64_t first_arrival(const struct chooser *chooser, struct range range)
{
    const address_vector *points = chooser->request->resume_points;
    const size_t at = points ? addresses_lower_bound(points, range.start) : 0;
    if (points && at < points->count)
        range.end = min_u64(range.end, points->items[at]);
    return address_set_first(&chooser->code->landings, range);
}

static bool can_overwrite(const struct chooser *chooser, const struct instruction *instruction)
{
    const struct range inside = {instruction->address + 1, instruction_end(instruction)};
    return !code_why_immovable(chooser->code, instruction) &&
           first_arrival(chooser, inside) == inside.end;
}

// Whether one window may hold both the instruction and the one after it.
static bool joins_next(const struct chooser *chooser, const struct instruction *instruction)
{
    const struct instruction *next = instruction + 1;
    const struct range inside = {instruction->address + 1, instruction_end(next)};
    return (instruction->flow == FLOW_NEXT || instruction->flow == FLOW_BRANCH) &&
           instruction_end(instruction) == next->address && !chooser->request->single_instruction &&
           !code_why_immovable(chooser->code, instruction) &&
           !code_why_immovable(chooser->code, next) && first_arrival(chooser, inside) == inside.end;
}

// The end of the unreachable bytes at the start of a run of padding, looking no further than
// `limit`.
static uint64_t dead_padding_end(const struct chooser *chooser, uint64_t start, uint64_t limit)
{
    uint64_t end = start;
    while (end < limit && address_set_has(&chooser->code->padding, end))
        end++;
    const struct range run = {start, end};
    return code_frozen_reason(chooser->code, run) ? start : first_arrival(chooser, run);
}

static bool fits(uint64_t start, size_t size, uint64_t end)
{
    return start + size <= end && start % CODE_PAGE_SIZE + size <= CODE_PAGE_SIZE;
}

static void consider(struct step *step, enum window_kind kind, size_t count, uint64_t cost)
{
    if (cost < step->cost)
        *step = (struct step){step->is_site, cost, count, kind};
}

// Tries each window that starts with the first of `count` instructions. `room_end` is the end of
// the padding after the last.
static void plan_step(struct step *steps, const struct instruction *first, size_t count,
                      uint64_t room_end)
{
    steps->cost = steps[1].cost + (steps->is_site ? COST_BREAKPOINT : 0);
    steps->count = steps->is_site;
    steps->kind = WINDOW_BREAKPOINT;
    uint64_t moving = 0;
    bool has_site = false;
    for (size_t n = 1; n <= min_u64(count, WINDOW_LIMIT) && room_end; n++) {
        const struct instruction *last = &first[n - 1];
        has_site |= steps[n - 1].is_site;
        moving += has_site ? COST_AFTER_SITE : COST_BEFORE_SITE;
        const uint64_t end = n == count ? room_end : instruction_end(last);
        const uint64_t cost = moving + (instruction_is_call(last) ? COST_CALL : 0) + steps[n].cost;
        if (has_site && fits(first->address, JUMP_LENGTH, end))
            consider(steps, WINDOW_JUMP, n, cost + COST_JUMP);
        else if (has_site && fits(first->address, SHORT_JUMP_LENGTH, end))
            consider(steps, WINDOW_SHORT_JUMP, n, cost + COST_SHORT_JUMP);
    }
}

static void add_fallback(const struct chooser *chooser, const struct instruction *site,
                         const char *reason, window_vector *windows)
{
    const char *refusal = code_why_immovable(chooser->code, site);
    const bool can_trap = chooser->request->breakpoints && !refusal;
    vector_push(windows, (struct window){.kind = can_trap ? WINDOW_BREAKPOINT : WINDOW_REFUSED,
                                         .instructions = site,
                                         .count = 1,
                                         .reason = refusal ? refusal : reason});
}

static const char *name_tactic(const struct window *window, bool starts_at_site)
{
    const uint64_t size =
        instruction_end(&window->instructions[window->count - 1]) - window->instructions->address;
    if (window->kind == WINDOW_SHORT_JUMP)
        return "a short jump to nearby padding";
    if (size < JUMP_LENGTH)
        return "runs on into padding";
    if (!starts_at_site)
        return "displaces the instructions before it";
    return window->count == 1 ? "displaces one instruction"
                              : "displaces the instructions at the site";
}

static void add_jump(struct chooser *chooser, const struct step *step,
                     const struct instruction *first)
{
    struct window window = {.kind = step->kind, .instructions = first, .count = step->count};
    window.reason = name_tactic(&window, step->is_site);
    vector_push(&chooser->chosen, window);
    const size_t size = step->kind == WINDOW_JUMP ? JUMP_LENGTH : SHORT_JUMP_LENGTH;
    address_set_add_range(&chooser->taken, (struct range){instruction_end(&first[step->count - 1]),
                                                          first->address + size});
}

static bool take_site(struct chooser *chooser, const struct instruction *instruction)
{
    const address_vector *sites = chooser->request->sites;
    const bool is_site = chooser->next_site < sites->count &&
                         sites->items[chooser->next_site] == instruction->address;
    chooser->next_site += is_site;
    vector_push(&chooser->steps, (struct step){.is_site = is_site});
    return is_site;
}

// Fills `steps` with the stretch around the next site, and returns its first instruction.
static const struct instruction *gather(struct chooser *chooser, const struct flow *flow,
                                        const struct instruction *site)
{
    const struct instruction *first = site,
                             *end = flow->instructions.items + flow->instructions.count;
    while (site - first < REACH_BACK && first > flow->instructions.items &&
           first[-1].address >= chooser->floor && joins_next(chooser, first - 1))
        first--;
    chooser->steps.count = 0;
    size_t idle = 0;
    for (const struct instruction *next = first;; next++) {
        idle = take_site(chooser, next) ? 0 : idle + 1;
        if (idle >= 2 * (size_t)REACH_BACK || next + 1 == end || !joins_next(chooser, next))
            return first;
    }
}

static const char *why_no_room(const struct chooser *chooser, const struct flow *flow)
{
    if (flow->is_opaque)
        return "the instruction is short, and control may arrive anywhere in its function";
    if (chooser->request->single_instruction)
        return "the instruction is short, and a thread may be about to resume after it";
    return "other code may run too close to it to leave room for a jump";
}

static void cover_stretch(struct chooser *chooser, const struct flow *flow,
                          const struct instruction *site)
{
    const struct instruction *first = gather(chooser, flow, site);
    const size_t count = chooser->steps.count;
    const uint64_t end = instruction_end(&first[count - 1]);
    const uint64_t room_end =
        can_overwrite(chooser, site) ? dead_padding_end(chooser, end, end + JUMP_LENGTH) : 0;
    vector_push(&chooser->steps, (struct step){0});
    struct step *steps = chooser->steps.items;
    for (size_t i = count; i-- > 0;)
        plan_step(&steps[i], &first[i], count - i, room_end);
    for (size_t i = 0; i < count; i += max_u64(steps[i].count, 1)) {
        if (!steps[i].count)
            continue;
        if (steps[i].kind == WINDOW_BREAKPOINT)
            add_fallback(chooser, &first[i], why_no_room(chooser, flow), &chooser->chosen);
        else
            add_jump(chooser, &steps[i], &first[i]);
        chooser->floor = instruction_end(&first[i + steps[i].count - 1]);
    }
}

static const struct flow *flow_with(struct code *code, uint64_t address)
{
    for (struct piece *piece = code_piece_at(code, address); piece; piece = piece->enclosing) {
        const struct flow *flow = code_flow(code, code_owner(code, piece));
        if (flow_instruction_at(flow, address))
            return flow;
    }
    return NULL;
}

// For a site that no function is known to hold, whose surroundings are therefore unknown.
static void cover_stray(struct chooser *chooser, uint64_t address)
{
    struct instruction *site = arena_new(&chooser->code->arena, struct instruction);
    if (address >= chooser->floor && code_decode(chooser->code, address, site)) {
        add_fallback(chooser, site, "the function that holds it is not known", &chooser->chosen);
        return;
    }
    *site = (struct instruction){.address = address, .length = 1, .is_pinned = true};
    vector_push(&chooser->chosen, (struct window){WINDOW_REFUSED, site, 1, 0,
                                                  "no instruction is known to start there"});
}

static void cover_next_site(struct chooser *chooser)
{
    const uint64_t address = chooser->request->sites->items[chooser->next_site];
    const struct flow *flow = address >= chooser->floor ? flow_with(chooser->code, address) : NULL;
    const struct instruction *site = flow ? flow_instruction_at(flow, address) : NULL;
    if (site && chooser->request->jumps && !chooser->code->scan_failed) {
        cover_stretch(chooser, flow, site);
        return;
    }
    if (site)
        add_fallback(chooser, site,
                     chooser->request->jumps ? "the file cannot be read in full"
                                             : "jumps are not in use",
                     &chooser->chosen);
    else
        cover_stray(chooser, address);
    chooser->next_site++;
}

static uint64_t find_island_in(const struct chooser *chooser, uint64_t start, struct range reach)
{
    const uint64_t end = dead_padding_end(chooser, start, reach.end);
    for (uint64_t at = max_u64(start, reach.start); at < end; at++) {
        const struct range island = {at, at + JUMP_LENGTH};
        if (fits(at, JUMP_LENGTH, end) && address_set_first(&chooser->taken, island) == island.end)
            return at;
    }
    return 0;
}

// Takes the lowest that is in reach, which leaves the most for the windows still to come.
static uint64_t find_island(struct chooser *chooser, uint64_t site)
{
    const struct address_set *padding = &chooser->code->padding;
    const uint64_t origin = site + SHORT_JUMP_LENGTH;
    const struct range reach = {origin - min_u64(origin, SHORT_BRANCH_REACH),
                                origin + SHORT_BRANCH_REACH - 1 + JUMP_LENGTH};
    code_survey(chooser->code, reach);
    for (uint64_t at = address_set_first(padding, reach); at < reach.end;) {
        uint64_t start = at;
        while (address_set_has(padding, start - 1))
            start--;
        code_survey(chooser->code, (struct range){start, at});
        const uint64_t island = find_island_in(chooser, start, reach);
        if (island)
            return island;
        while (at < reach.end && address_set_has(padding, at))
            at++;
        at = address_set_first(padding, (struct range){at, reach.end});
    }
    return 0;
}

static void settle(struct chooser *chooser, struct window window, window_vector *windows)
{
    if (window.kind == WINDOW_SHORT_JUMP)
        window.island = find_island(chooser, window.instructions->address);
    if (window.island)
        address_set_add_range(&chooser->taken,
                              (struct range){window.island, window.island + JUMP_LENGTH});
    if (window.kind != WINDOW_SHORT_JUMP || window.island) {
        vector_push(windows, window);
        return;
    }
    for (size_t i = 0; i < window.count; i++)
        if (addresses_contain(chooser->request->sites, window.instructions[i].address))
            add_fallback(chooser, &window.instructions[i],
                         "there is room only for a short jump, and no padding within its reach",
                         windows);
}

void windows_choose(struct code *code, const struct window_request *request, window_vector *windows)
{
    enum { MARGIN = WINDOW_LIMIT * INSTRUCTION_MAX_LENGTH };
    struct chooser chooser = {.code = code, .request = request};
    vector_each(site, request->sites)
        if (request->jumps)
            code_survey(code, (struct range){*site - min_u64(*site, MARGIN), *site + MARGIN});
    while (chooser.next_site < request->sites->count)
        cover_next_site(&chooser);
    vector_each(window, &chooser.chosen)
        settle(&chooser, *window, windows);
    vector_deinit(&chooser.chosen);
    vector_deinit(&chooser.steps);
    address_set_deinit(&chooser.taken);
}
