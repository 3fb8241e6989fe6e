// The processor predicts each return from the calls that it has run. A stub does a displaced call
// with a push and a jump, so the callee's return is mispredicted, and so is that of every caller
// above it. A window that ends with a call therefore gets the first of these that fits:
//
//   1. Its patch is itself a call, which ends where the original did. The stub drops the address
//      that this pushed, and the prediction remains.
//   2. A short jump to padding, which leaves the call in place.
#include "disasm/x86_64/chooser.h"

static bool is_entry(const struct code *code, uint64_t address)
{
    const struct piece *piece = code_piece_at(code, address);
    return piece && piece->range.start == address && !piece->is_cold &&
           code->source->frame_at(code->context, address) != FRAME_PRESENT;
}

// The patch overwrites the word below the stack pointer. At an entry that holds nothing yet, and a
// call that comes first would overwrite it too, unless it is the call's own operand.
static bool may_push(const struct code *code, const struct window *window)
{
    const struct instruction *first = window->instructions;
    return is_entry(code, first->address) || first->flow == FLOW_CALL ||
           (first->flow == FLOW_CALL_INDIRECT && operand_is_fixed(first->operand));
}

// A branch would leave without the call, and with a prediction too many.
static bool try_call(const struct chooser *chooser, struct window *window)
{
    const uint64_t start = window->instructions->address + window->lead;
    const uint64_t size = window_end(window) - start;
    for (size_t i = 0; i < window->count; i++)
        if (window->instructions[i].flow == FLOW_BRANCH)
            return false;
    if (size > INSTRUCTION_MAX_LENGTH || !patch_fits(start, size, start + size) ||
        !may_push(chooser->code, window))
        return false;
    window->is_call = true;
    window->reason = "a call in place of the one that it displaces";
    return true;
}

static void try_short_jump(struct chooser *chooser, struct window *window)
{
    const struct instruction *call = &window->instructions[window->count - 1];
    struct window narrow = {WINDOW_SHORT_JUMP, window->instructions, window->count - 1,
                            .reason = "a short jump that leaves a call in place"};
    if (!window->lead && !addresses_contain(chooser->request->sites, call->address) &&
        patch_fits(window->instructions->address, SHORT_JUMP_LENGTH, call->address) &&
        island_find_in_padding(chooser, &narrow))
        *window = narrow;
}

void call_keep_predicted(struct chooser *chooser, struct window *window)
{
    if (window->kind == WINDOW_JUMP &&
        instruction_is_call(&window->instructions[window->count - 1]) &&
        !chooser_is_depended_on(chooser, window) && !try_call(chooser, window))
        try_short_jump(chooser, window);
}
