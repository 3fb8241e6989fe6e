// A kernel uprobe writes a breakpoint over an instruction's first byte, runs the file's copy of the
// instruction, and resumes after it. When it goes, it puts back the file's first byte. So a patch
// survives one if it changes none of that instruction, or only its first byte and nothing that
// follows. Failing that, a patch within the instruction is safe for as long as the uprobe stays.
//
// Where a uprobe is likely, the first of these that fits is used:
//
//   1. A jump after the first instruction (see the window's `lead`). Both probes then fire.
//   2. A pun. A uprobe takes the site from sonde.
//   3. A jump within the first instruction. Likewise, and it must be mended before the uprobe goes.
#include "disasm/x86_64/chooser.h"

// A static probe is a one-byte nop.
bool uprobe_is_likely(const struct code *code, const struct instruction *instruction)
{
    if (instruction->is_filler && instruction->length == 1)
        return true;
    const struct piece *piece = code_piece_at(code, instruction->address);
    return piece && piece->range.start == instruction->address && !piece->is_cold;
}

bool uprobe_is_likely_within(const struct code *code, const struct window *window)
{
    for (size_t i = window->lead != 0; i < window->count; i++)
        if (uprobe_is_likely(code, &window->instructions[i]))
            return true;
    return false;
}

bool uprobe_may_misdirect(const struct chooser *chooser, const struct window *window)
{
    const uint64_t borrowed = window->instructions->address + 1;
    struct instruction next;
    return window_end(window) == borrowed && code_decode(chooser->code, borrowed, &next) &&
           !address_set_has(&chooser->code->padding, borrowed) &&
           uprobe_is_likely(chooser->code, &next);
}

static bool is_exposed(const struct chooser *chooser, const struct window *window)
{
    const struct instruction *first = window->instructions;
    return window_is_jump(window) && !window->is_punned && !window->lead &&
           (first->length > 1 || instruction_falls_through(first)) &&
           uprobe_is_likely(chooser->code, first);
}

static bool has_site(const struct chooser *chooser, const struct window *window)
{
    for (size_t i = 0; i < window->count; i++)
        if (addresses_contain(chooser->request->sites, window->instructions[i].address))
            return true;
    return false;
}

// Takes the bytes for a jump of its own over what follows the window's first instruction.
static bool reserve_rest(struct chooser *chooser, const struct window *window)
{
    const uint64_t start = instruction_end(window->instructions), end = start + JUMP_LENGTH;
    const uint64_t written = window->instructions->address + window_patch_size(window);
    const struct range added = {max_u64(start, written), end};
    if (window->instructions->length == 1 ||
        !patch_fits(start, JUMP_LENGTH, chooser_padding_end(chooser, window_end(window), end)) ||
        address_set_first(&chooser->taken, added) != end)
        return false;
    address_set_add_range(&chooser->taken, added);
    return true;
}

static bool try_pun(struct chooser *chooser, struct window *narrow)
{
    const struct code *code = chooser->code;
    const uint8_t *byte = code->source->bytes(code->context, narrow->instructions->address + 1, 1);
    narrow->is_punned =
        byte && !uprobe_may_misdirect(chooser, narrow) && pun_try_byte(chooser, narrow, *byte);
    narrow->reason = "a short jump that changes one byte, in case a kernel uprobe is put there";
    return narrow->is_punned;
}

void uprobe_narrow_window(struct chooser *chooser, struct window *window)
{
    const struct instruction *first = window->instructions;
    if (!is_exposed(chooser, window) || chooser_is_depended_on(chooser, window))
        return;
    const struct window wide = *window;
    const struct window rest = {WINDOW_JUMP, first + 1, wide.count - 1,
                                .reason = "displaces the instructions after an entry"};
    const bool keeps_rest = has_site(chooser, &rest);
    if (keeps_rest && !reserve_rest(chooser, &wide))
        return;
    struct window narrow = {.kind = WINDOW_SHORT_JUMP, .instructions = first, .count = 1};
    window->kind = WINDOW_REFUSED; // so that the search makes no host of it
    const bool is_narrowed =
        try_pun(chooser, &narrow) ||
        (first->length < window_patch_size(&wide) &&
         patch_fits(first->address, SHORT_JUMP_LENGTH, instruction_end(first)) &&
         island_find(chooser, &narrow));
    *window = is_narrowed ? narrow : wide;
    if (is_narrowed && keeps_rest)
        chooser_add(chooser, rest);
}
