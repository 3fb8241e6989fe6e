// Sites are taken a stretch at a time: a line of instructions around them that control can enter
// only at the top. Each stretch is cut into the cheapest windows. Short jumps get their islands
// last, from what the full jumps have left.
#include "base/checkpoint.h"
#include "disasm/x86_64/chooser.h"

enum {
    REACH_BACK = JUMP_LENGTH - 1, // the most instructions that a window needs beside its site
    // Per window, and per instruction that it moves.
    COST_JUMP = 16,
    COST_SHORT_JUMP = 1 << 10,
    COST_BREAKPOINT = 1 << 16,
    COST_AFTER_SITE = 1,
    COST_BEFORE_SITE = 2,
    COST_CALL = 32,          // see calls.c
    COST_UNDER_UPROBE = 128, // for each likely one on the bytes of a full jump
};

// An instruction of the stretch, and the best way to cover the sites from it on.
struct cut {
    bool is_site;
    bool expects_uprobe;
    uint64_t cost;
    size_t count; // of the window that starts here, or 0 for none
    enum window_kind kind;
    uint8_t lead;
};

struct cutter {
    struct chooser *chooser;
    const address_vector *sites;
    size_t next_site;
    uint64_t floor; // the end of the last window
    VECTOR(struct cut) steps;
};

static void consider(struct cut *step, enum window_kind kind, size_t count, uint8_t lead,
                     uint64_t cost)
{
    if (cost < step->cost)
        *step = (struct cut){step->is_site, step->expects_uprobe, cost, count, kind, lead};
}

// Of a full jump at the first of `count` instructions. One that starts at a uprobe may yet be
// narrowed, and so costs less.
static uint64_t jump_cost(const struct cut *steps, const struct instruction *first, size_t count)
{
    uint64_t cost = COST_JUMP;
    for (size_t i = 0; i < count && first[i].address < first->address + JUMP_LENGTH; i++)
        cost += steps[i].expects_uprobe * (i ? 2 : 1) * COST_UNDER_UPROBE;
    return cost;
}

// Tries each window that starts with the first of `count` instructions. `room_end` is the end of
// the padding after the last, or 0 if they may not be overwritten.
static void plan_step(struct cut *steps, const struct instruction *first, size_t count,
                      uint64_t room_end)
{
    steps->cost = steps[1].cost + (steps->is_site ? COST_BREAKPOINT : 0);
    steps->count = steps->is_site;
    steps->kind = WINDOW_BREAKPOINT;
    int64_t pushed;
    const bool may_lead = steps->expects_uprobe && idiom_is_repeatable(first, &pushed);
    uint64_t moving = 0;
    bool has_site = false;
    for (size_t n = 1; n <= min_u64(count, WINDOW_LIMIT) && room_end; n++) {
        const struct instruction *last = &first[n - 1];
        has_site |= steps[n - 1].is_site;
        moving += has_site ? COST_AFTER_SITE : COST_BEFORE_SITE;
        const uint64_t end = n == count ? room_end : instruction_end(last);
        const uint64_t cost = moving + (instruction_is_call(last) ? COST_CALL : 0) + steps[n].cost;
        if (has_site && may_lead && n > 1 && patch_fits(first[1].address, JUMP_LENGTH, end))
            consider(steps, WINDOW_JUMP, n, first->length,
                     cost + jump_cost(steps + 1, first + 1, n - 1));
        if (has_site && patch_fits(first->address, JUMP_LENGTH, end))
            consider(steps, WINDOW_JUMP, n, 0, cost + jump_cost(steps, first, n));
        else if (has_site && patch_fits(first->address, SHORT_JUMP_LENGTH, end))
            consider(steps, WINDOW_SHORT_JUMP, n, 0, cost + COST_SHORT_JUMP);
    }
}

static struct window fall_back(const struct chooser *chooser, const struct instruction *site,
                               const char *reason)
{
    const char *refusal = code_why_immovable(chooser->code, site);
    return (struct window){refusal ? WINDOW_REFUSED : WINDOW_BREAKPOINT, site, 1,
                           .reason = refusal ? refusal : reason};
}

static struct window make_jump(const struct cut *step, const struct instruction *first)
{
    struct window window = {step->kind, first, step->count, .reason = "displaces one instruction",
                            .lead = step->lead};
    if (step->lead)
        window.reason = "follows an instruction that is left in place for a kernel uprobe";
    else if (step->kind == WINDOW_SHORT_JUMP)
        window.reason = "a short jump to nearby padding";
    else if (window_end(&window) - first->address < JUMP_LENGTH)
        window.reason = "runs on into padding";
    else if (!step->is_site)
        window.reason = "displaces the instructions before it";
    else if (step->count > 1)
        window.reason = "displaces the instructions at the site";
    return window;
}

static bool take_site(struct cutter *cutter, const struct instruction *instruction)
{
    const bool is_site = cutter->next_site < cutter->sites->count &&
                         cutter->sites->items[cutter->next_site] == instruction->address;
    cutter->next_site += is_site;
    const struct chooser *chooser = cutter->chooser;
    const bool expects_uprobe =
        chooser->request->uprobes && uprobe_is_likely(chooser->code, instruction);
    vector_push(&cutter->steps, (struct cut){.is_site = is_site, .expects_uprobe = expects_uprobe});
    return is_site;
}

// Fills `steps` with the stretch around the next site, and returns its first instruction.
static const struct instruction *gather(struct cutter *cutter, const struct flow *flow,
                                        const struct instruction *site)
{
    const struct instruction *first = site;
    while (site - first < REACH_BACK && first > flow->instructions.items &&
           first[-1].address >= cutter->floor &&
           chooser_joins_next(cutter->chooser, flow, first - 1))
        first--;
    cutter->steps.count = 0;
    size_t idle = 0;
    for (const struct instruction *next = first;; next++) {
        idle = take_site(cutter, next) ? 0 : idle + 1;
        if (idle >= 2 * (size_t)REACH_BACK || !chooser_joins_next(cutter->chooser, flow, next))
            return first;
    }
}

static const char *why_no_room(const struct window_request *request, const struct flow *flow)
{
    if (flow->is_opaque)
        return "the instruction is short, and control may arrive anywhere in its function";
    if (request->single_instruction)
        return "the instruction is short, and a thread may be about to resume after it";
    return "control arrives too close to it to leave room for a jump";
}

static void cover_stretch(struct cutter *cutter, const struct flow *flow,
                          const struct instruction *site)
{
    struct chooser *chooser = cutter->chooser;
    const struct instruction *first = gather(cutter, flow, site);
    const size_t count = cutter->steps.count;
    const uint64_t end = instruction_end(&first[count - 1]);
    const uint64_t room_end = chooser_can_overwrite(chooser, site)
                                  ? chooser_padding_end(chooser, end, end + JUMP_LENGTH)
                                  : 0;
    vector_push(&cutter->steps, (struct cut){0});
    struct cut *steps = cutter->steps.items;
    for (size_t i = count; i-- > 0;)
        plan_step(&steps[i], &first[i], count - i, room_end);
    for (size_t i = 0; i < count; i += max_u64(steps[i].count, 1)) {
        if (!steps[i].count)
            continue;
        chooser_add(chooser,
                    steps[i].kind == WINDOW_BREAKPOINT
                        ? fall_back(chooser, &first[i], why_no_room(chooser->request, flow))
                        : make_jump(&steps[i], &first[i]));
        cutter->floor = window_end(vector_last(&chooser->chosen));
    }
}

// For a site that no function is known to hold, whose surroundings are therefore unknown.
static struct window cover_stray(const struct cutter *cutter, uint64_t address)
{
    struct code *code = cutter->chooser->code;
    struct instruction *site = arena_new(&code->arena, struct instruction);
    if (address >= cutter->floor && code_decode(code, address, site))
        return fall_back(cutter->chooser, site, "the function that holds it is not known");
    *site = (struct instruction){.address = address, .length = 1, .is_pinned = true};
    return (struct window){WINDOW_REFUSED, site, 1,
                           .reason = "no instruction is known to start there"};
}

static void cover_next_site(struct cutter *cutter)
{
    struct chooser *chooser = cutter->chooser;
    const uint64_t address = cutter->sites->items[cutter->next_site];
    const struct flow *flow = address >= cutter->floor ? chooser_flow_with(chooser, address) : NULL;
    const struct instruction *site = flow ? flow_instruction_at(flow, address) : NULL;
    if (site && chooser->request->jumps && !chooser->code->scan_failed) {
        cover_stretch(cutter, flow, site);
        return;
    }
    const char *reason =
        chooser->request->jumps ? "the file cannot be read in full" : "jumps are not in use";
    chooser_add(chooser, site ? fall_back(chooser, site, reason) : cover_stray(cutter, address));
    cutter->floor = max_u64(cutter->floor, window_end(vector_last(&chooser->chosen)));
    cutter->next_site++;
}

static void deliver(const struct chooser *chooser, const struct window *window,
                    window_vector *windows)
{
    if (window->kind != WINDOW_SHORT_JUMP || window->island.address) {
        vector_push(windows, *window);
        return;
    }
    for (size_t i = 0; i < window->count; i++)
        if (addresses_contain(chooser->request->sites, window->instructions[i].address))
            vector_push(windows,
                        fall_back(chooser, &window->instructions[i],
                                  "only a short jump fits, and there is no room within its reach"));
}

static int compare_windows(const void *a, const void *b)
{
    return compare_u64((*(struct window *const *)a)->instructions->address,
                       (*(struct window *const *)b)->instructions->address);
}

void windows_choose(struct code *code, const struct window_request *request, window_vector *windows)
{
    SCOPED(chooser_deinit) struct chooser chooser = {.code = code, .request = request};
    vector_each(site, request->sites)
        if (request->jumps && checkpoint())
            chooser_analyse(&chooser, (struct range){*site, *site});
    struct cutter cutter = {.chooser = &chooser, .sites = request->sites};
    while (cutter.next_site < request->sites->count && checkpoint())
        cover_next_site(&cutter);
    vector_deinit(&cutter.steps);

    const size_t cut = chooser.chosen.count;
    // Puns have the least choice, and each depends on the window after it.
    for (size_t i = cut; request->jumps && !code->scan_failed && checkpoint() && i-- > 0;) {
        struct window *window = chooser.chosen.items[i];
        if (window->kind == WINDOW_BREAKPOINT)
            pun_find(&chooser, window);
    }
    for (size_t i = 0; i < cut && checkpoint(); i++)
        if (chooser.chosen.items[i]->kind == WINDOW_SHORT_JUMP &&
            !chooser.chosen.items[i]->island.address)
            island_find(&chooser, chooser.chosen.items[i]);
    chooser.is_covered = true;
    for (size_t i = 0; request->uprobes && i < cut && checkpoint(); i++)
        uprobe_narrow_window(&chooser, chooser.chosen.items[i]);
    for (size_t i = 0; i < chooser.chosen.count && checkpoint(); i++)
        call_keep_predicted(&chooser, chooser.chosen.items[i]);
    if (chooser.chosen.count != cut)
        vector_sort(&chooser.chosen, compare_windows);
    vector_each(window, &chooser.chosen)
        deliver(&chooser, *window, windows);
}

// The jumps and the fall-through that lead to a return.
bool edges_to_return(struct code *code, uint64_t address, incoming_edge_vector *ways)
{
    struct piece *piece = code_piece_at(code, address);
    if (!piece || !code_analyse(code, (struct range){address, address}) ||
        code_owner(code, piece) != piece || piece->enclosing ||
        address_set_has(&code->landings, address) || address_set_has(&code->mentions, address))
        return false;
    const struct flow *flow = code_flow(code, piece);
    const struct instruction *site = flow_instruction_at(flow, address);
    if (!site || site->flow != FLOW_RETURN)
        return false;
    vector_each(each, &flow->instructions) {
        const bool jumps = instruction_is_direct_jump(each) && each->target == address;
        const bool runs_on = instruction_falls_through(each) && instruction_end(each) == address;
        if ((jumps || runs_on) && (instruction_is_call(each) || code_why_immovable(code, each)))
            return false;
        if (jumps)
            vector_push(ways, {each->address, EDGE_TAKEN});
        if (runs_on)
            vector_push(ways, {each->address, EDGE_AFTER});
    }
    return ways->count > 0;
}

int64_t window_lead_depth(const struct window *window)
{
    int64_t pushed = 0;
    return window->lead && idiom_is_repeatable(window->instructions, &pushed) ? pushed : 0;
}
