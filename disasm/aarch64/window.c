// A jump replaces one instruction, so each site has a window of its own. There are two exceptions.
//
// Where branches are guarded, an indirect one must arrive at a BTI or at the signing of the return
// address. Such a landing pad is left in place as the window's lead, and the jump goes after it.
//
// A system call discards the upper bits of the scalable vectors, and probe code can make one. The
// usual convention has nothing there at an entry or an exit, so only those get jumps in a function
// that uses them. It must have a symbol, which would show that it has another convention.
#include "disasm/window.h"

#include "base/checkpoint.h"
#include "disasm/aarch64/encoding.h"
#include "disasm/code.h"

struct site_choice {
    struct code *code;
    const struct window_request *request;
    const struct flow *flow; // of the latest site
    bool is_scalable;        // that function uses SVE or SME
};

static const struct instruction *find_site(struct site_choice *choice, uint64_t address)
{
    struct code *code = choice->code;
    for (struct piece *piece = code_piece_at(code, address); piece; piece = piece->enclosing) {
        const struct flow *flow = code_flow(code, code_owner(code, piece));
        const struct instruction *site = flow_instruction_at(flow, address);
        if (site && flow != choice->flow)
            choice->is_scalable =
                vector_find(each, &flow->instructions, is_scalable(word_of(each)));
        if (site) {
            choice->flow = flow;
            return site;
        }
    }
    return NULL;
}

static bool is_at_edge(const struct site_choice *choice, const struct instruction *site)
{
    const struct flow *flow = choice->flow;
    const uint64_t start = flow->parts.items->start;
    return code_piece_at(choice->code, start)->is_named &&
           (site->address == start ||
            vector_find(exit, &flow->exits, exit->address == site->address));
}

static bool is_landing_pad(const struct code *code, const struct instruction *site)
{
    return code->guards_branches && (is_bti(word_of(site)) || signs_return(word_of(site)));
}

// A stub takes whatever comes to the jump for having passed the lead. An indirect branch cannot
// arrive there unless it is a landing pad too.
static bool can_lead(const struct site_choice *choice, const struct instruction *site)
{
    struct code *code = choice->code;
    const struct instruction *next = flow_instruction_at(choice->flow, instruction_end(site));
    if (!next || !code_analyse(code, (struct range){site->address, instruction_end(next)}))
        return false;
    const struct piece *piece = code_piece_at(code, next->address);
    return !code_why_immovable(code, next) && !is_bti(word_of(next)) &&
           piece->range.start != next->address &&
           !address_set_has(&code->mentions, next->address) &&
           !vector_find(each, &choice->flow->instructions,
                        instruction_is_direct_jump(each) && each->target == next->address);
}

// Whether the code from there to the next known function, forward or back, may use SVE or SME.
static bool may_be_scalable(struct code *code, uint64_t address, int64_t step)
{
    enum { MOST_STEPS = 1 << 14 };
    struct instruction next;
    for (size_t i = 0; i < MOST_STEPS; i++, address += step) {
        if ((i && code_piece_at(code, address)) || !code_decode(code, address, &next))
            return false;
        if (is_scalable(word_of(&next)))
            return true;
    }
    return true;
}

// For a site that no function is known to hold.
static struct window cover_stray(const struct site_choice *choice, uint64_t address)
{
    struct code *code = choice->code;
    struct instruction *site = arena_new(&code->arena, struct instruction);
    const bool is_movable = code_decode(code, address, site) && !code_why_immovable(code, site) &&
                            !is_exclusive(word_of(site));
    if (is_movable && choice->request->jumps && word_of(site) == WORD_NOP &&
        !code_piece_at(code, address) && !may_be_scalable(code, address, site->length) &&
        !may_be_scalable(code, address, -site->length))
        return (struct window){WINDOW_JUMP, site, 1, .reason = "displaces one instruction"};
    if (is_movable)
        return (struct window){WINDOW_BREAKPOINT, site, 1,
                               .reason = "the function that holds it is not known"};
    *site = (struct instruction){.address = address, .length = 1, .is_pinned = true};
    return (struct window){WINDOW_REFUSED, site, 1,
                           .reason = "no instruction that can be moved is known to start there"};
}

static struct window cover(struct site_choice *choice, uint64_t address)
{
    const struct instruction *site = find_site(choice, address);
    if (!site)
        return cover_stray(choice, address);
    struct window window = {WINDOW_REFUSED, site, 1,
                            .reason = code_why_immovable(choice->code, site)};
    if (window.reason)
        return window;
    window.kind = WINDOW_BREAKPOINT;
    if (!choice->request->jumps)
        window.reason = "jumps are not in use";
    else if (choice->is_scalable && !is_at_edge(choice, site))
        window.reason =
            "its function may have scalable vectors in use there, which probe code could lose";
    else if (!is_landing_pad(choice->code, site))
        window = (struct window){WINDOW_JUMP, site, 1, .reason = "displaces one instruction"};
    else if (can_lead(choice, site))
        window = (struct window){WINDOW_JUMP, site, 2, .lead = site->length,
                                 .reason = "follows a landing pad, which is left in place"};
    else
        window.reason = "it is a landing pad, and no jump can go after it";
    if (window.kind == WINDOW_BREAKPOINT && is_exclusive(word_of(site)))
        return (struct window){WINDOW_REFUSED, site, 1,
                               .reason =
                                   "a trap after an exclusive load would make its store fail"};
    return window;
}

void windows_choose(struct code *code, const struct window_request *request, window_vector *windows)
{
    struct site_choice choice = {.code = code, .request = request};
    uint64_t covered = 0;
    vector_each(site, request->sites) {
        if (*site < covered || !checkpoint())
            continue;
        vector_push(windows, cover(&choice, *site));
        covered = window_end(&vector_last(windows));
    }
}

// A return always has room for a jump.
bool edges_to_return(struct code *code, uint64_t address, incoming_edge_vector *ways)
{
    (void)code, (void)address, (void)ways;
    return false;
}

int64_t window_lead_depth(const struct window *window)
{
    (void)window;
    return 0;
}
