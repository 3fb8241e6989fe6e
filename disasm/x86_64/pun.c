// Where only one byte may be overwritten, it gets the opcode of a short jump, and the byte after it
// is borrowed as the distance. That fixes the place of the island. If no room can be made there,
// the next instruction is displaced too, as a *lender*: its jump can start with any of several
// prefixes that change nothing, and each gives another place.
#include "disasm/x86_64/chooser.h"

static bool try_distance(struct chooser *chooser, struct window *window, uint8_t byte, bool hops)
{
    return island_find_at(chooser, window,
                          window->instructions->address + SHORT_JUMP_LENGTH + (int8_t)byte, hops);
}

bool pun_try_byte(struct chooser *chooser, struct window *window, uint8_t byte)
{
    return try_distance(chooser, window, byte, false) || try_distance(chooser, window, byte, true);
}

static bool borrow_original(struct chooser *chooser, struct window *window, uint64_t address)
{
    const struct code *code = chooser->code;
    const uint8_t *byte = code->source->bytes(code->context, address, 1);
    if (!byte || map_get(&chooser->by_address, address))
        return false;
    address_set_add(&chooser->taken, address);
    if (pun_try_byte(chooser, window, *byte))
        return true;
    address_set_remove(&chooser->taken, address);
    return false;
}

// Lengthens the window until a patch of that size fits, in bytes that no other patch writes.
static bool stretch(const struct chooser *chooser, const struct flow *flow, struct window *window,
                    size_t written, size_t size)
{
    const uint64_t start = window->instructions->address;
    const struct range added = {start + min_u64(written, size), start + size};
    for (; window_end(window) < added.end; window->count++) {
        const struct instruction *last = &window->instructions[window->count - 1];
        if (!chooser_joins_next(chooser, flow, last) ||
            map_get(&chooser->by_address, window_end(window)))
            break;
    }
    return patch_fits(start, size, chooser_padding_end(chooser, window_end(window), added.end)) &&
           address_set_first(&chooser->taken, added) == added.end;
}

// Leaves the lender as it was if the form does not fit.
static bool take_form(struct chooser *chooser, const struct flow *flow, struct window *lender,
                      enum window_kind kind, uint8_t prefix)
{
    const struct window before = *lender;
    const uint64_t start = lender->instructions->address;
    const bool is_short = kind == WINDOW_SHORT_JUMP;
    // Short jumps are written together only within a page, and after the islands.
    if (is_short ? start % CODE_PAGE_SIZE == 0 || chooser_hosts_an_island(chooser, lender)
                 : lender->island.address)
        return false;
    lender->kind = kind;
    lender->prefix = prefix;
    lender->is_punned = false;
    lender->lead = 0;
    const size_t size = window_patch_size(lender);
    if (stretch(chooser, flow, lender, window_patch_size(&before), size)) {
        address_set_add_range(&chooser->taken, (struct range){start, start + size});
        if (!is_short || lender->island.address || island_find(chooser, lender))
            return true;
    }
    *lender = before;
    return false;
}

// The window that starts at the address, which is made if there is none; or NULL.
static struct window *find_lender(struct chooser *chooser, const struct flow *flow,
                                  uint64_t address)
{
    struct window *present = map_get(&chooser->by_address, address);
    const struct instruction *first = flow_instruction_at(flow, address);
    if (present)
        return window_is_jump(present) && present->instructions == first ? present : NULL;
    if (!chooser->request->hosts || !chooser_can_overwrite(chooser, first))
        return NULL;
    // Until it has an island or another form, it is not delivered.
    chooser_add(chooser, (struct window){WINDOW_SHORT_JUMP, first, 1, .is_punned = true,
                                         .reason = "lends a byte to the jump before it"});
    return vector_last(&chooser->chosen);
}

static bool try_prefixes(struct chooser *chooser, struct window *window, struct window *lender)
{
    for (int hops = false; hops <= true; hops++) {
        for (const uint8_t *prefix = idiom_idle_prefixes; *prefix; prefix++) {
            lender->prefix = *prefix;
            if (try_distance(chooser, window, *prefix, hops))
                return true;
        }
    }
    lender->prefix = 0;
    return false;
}

static bool borrow_from_lender(struct chooser *chooser, struct window *window, uint64_t address)
{
    static const enum window_kind kinds[] = {WINDOW_JUMP, WINDOW_SHORT_JUMP};
    const struct flow *flow = chooser_flow_with(chooser, address);
    struct window *lender = flow ? find_lender(chooser, flow, address) : NULL;
    if (!lender)
        return false;
    if (lender->is_punned && lender->island.address)
        return address % CODE_PAGE_SIZE && pun_try_byte(chooser, window, idiom_jump_opcode(true));
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        if (take_form(chooser, flow, lender, kinds[i], *idiom_idle_prefixes) &&
            try_prefixes(chooser, window, lender))
            return true;
        if (take_form(chooser, flow, lender, kinds[i], 0) &&
            pun_try_byte(chooser, window, idiom_jump_opcode(kinds[i] == WINDOW_SHORT_JUMP)))
            return true;
    }
    return false;
}

bool pun_find(struct chooser *chooser, struct window *window)
{
    const uint64_t next = window->instructions->address + 1;
    if (!borrow_original(chooser, window, next) &&
        !(window_end(window) == next && borrow_from_lender(chooser, window, next)))
        return false;
    window->kind = WINDOW_SHORT_JUMP;
    window->is_punned = true;
    window->borrows_from_entry = uprobe_may_misdirect(chooser, window);
    window->reason = window->hop.address
                         ? "two short jumps, of which the first borrows the next byte"
                         : "a short jump that borrows the next byte as its distance";
    return true;
}
