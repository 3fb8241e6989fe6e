// The state shared by the steps of choosing windows: window.c cuts them, pun.c fits jumps where
// there is only one byte, island.c finds somewhere for the short jumps to go, uprobes.c keeps them
// clear of the kernel's probes, and calls.c keeps the calls that they displace cheap.
#pragma once

#include "disasm/code.h"
#include "disasm/idioms.h"
#include "disasm/window.h"

enum {
    WINDOW_LIMIT = 2 * JUMP_LENGTH, // instructions in a window that hosts no island
    WINDOW_REACH = WINDOW_LIMIT * INSTRUCTION_MAX_LENGTH,
};

struct chooser {
    struct code *code;
    const struct window_request *request;
    struct arena arena;
    VECTOR(struct window *) chosen; // the hosts that were added come last
    struct map by_address;          // the same
    struct address_set taken;       // the bytes that a patch will write
    bool is_covered;                // every site has what it can get, and the rest is optional
};

// The bytes that change nothing when they come before a direct jump. A zero ends them.
extern const uint8_t idiom_idle_prefixes[];
uint8_t idiom_jump_opcode(bool is_short);

// Whether it can be undone but for the flags, by giving back the bytes of stack that it has
// `pushed`, and then run again to the same effect. It reads no memory that could be missing.
bool idiom_is_repeatable(const struct instruction *instruction, int64_t *pushed);
void chooser_deinit(struct chooser *chooser);
void chooser_add(struct chooser *chooser, struct window window);
// Makes sure that all is known about the range, and about any window that reaches into it.
void chooser_analyse(const struct chooser *chooser, struct range range);

// The flow in which an instruction starts at the address, or NULL.
const struct flow *chooser_flow_with(const struct chooser *chooser, uint64_t address);
bool chooser_can_overwrite(const struct chooser *chooser, const struct instruction *instruction);
// Whether one window may hold both an instruction of the flow and the one after it.
bool chooser_joins_next(const struct chooser *chooser, const struct flow *flow,
                        const struct instruction *instruction);
// The end of the unreachable bytes that start a run of padding, but no further than `limit`.
uint64_t chooser_padding_end(const struct chooser *chooser, uint64_t start, uint64_t limit);
bool chooser_hosts_an_island(const struct chooser *chooser, const struct window *window);
// Whether another window needs this one's bytes to stay as they are planned.
bool chooser_is_depended_on(const struct chooser *chooser, const struct window *window);

// Fills in the window's island, or returns false.
bool island_find(struct chooser *chooser, struct window *window);
// Likewise, if that takes no host and no hop.
bool island_find_in_padding(struct chooser *chooser, struct window *window);
// Likewise, if the island, or else a hop to it, can be at exactly that address.
bool island_find_at(struct chooser *chooser, struct window *window, uint64_t address, bool hops);
// Turns a breakpoint into a punned short jump, or returns false.
bool pun_find(struct chooser *chooser, struct window *window);
// Fills in the island to which a short jump with that distance leads, or returns false.
bool pun_try_byte(struct chooser *chooser, struct window *window, uint8_t byte);

// Whether it is where people put kernel uprobes: a function's entry, or a static probe.
bool uprobe_is_likely(const struct code *code, const struct instruction *instruction);
// Likewise, for any instruction of the window but its lead.
bool uprobe_is_likely_within(const struct code *code, const struct window *window);
// Likewise, for the byte that a pun would borrow.
bool uprobe_may_misdirect(const struct chooser *chooser, const struct window *window);
// If a uprobe is likely at the window's start, shrinks its patch as far as there is room to.
void uprobe_narrow_window(struct chooser *chooser, struct window *window);

// If the window displaces a call, changes its patch so that returns are still predicted.
void call_keep_predicted(struct chooser *chooser, struct window *window);

// Whether a patch ends by `end`, and can be written in one piece.
static inline bool patch_fits(uint64_t start, size_t size, uint64_t end)
{
    return start + size <= end && start % CODE_PAGE_SIZE + size <= CODE_PAGE_SIZE;
}
