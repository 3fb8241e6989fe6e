#include "disasm/aarch64/liveness.h"

#include "disasm/aarch64/encoding.h"

// The linker may put code that changes these between any call and its callee.
#define VENEER_REGISTERS (UINT32_C(1) << X16 | UINT32_C(1) << X17)

struct liveness {
    byte_source *source;
    void *context;
    unsigned budget;       // of instructions, for all the paths
    uint64_t branches[32]; // that have been followed both ways
    size_t branch_count;
};

// Returns those of the `open` registers that may be read. A path that comes round to one of its own
// branches adds nothing, since both ways from there are being looked at with more registers open.
// NOLINTNEXTLINE(misc-no-recursion): the number of branches bounds it.
static uint32_t find_live(struct liveness *search, uint64_t address, uint32_t open)
{
    uint32_t live = 0;
    for (struct instruction next; open;
         address = next.flow == FLOW_JUMP ? next.target : instruction_end(&next)) {
        const uint8_t *bytes = search->source(search->context, address, INSTRUCTION_MAX_LENGTH);
        if (!search->budget || !bytes ||
            !instruction_decode(bytes, INSTRUCTION_MAX_LENGTH, address, &next))
            return live | open;
        search->budget--;
        const struct register_use use = encoding_register_use(word_of(&next));
        live |= open & use.reads;
        open &= ~(use.reads | use.replaces);
        if (instruction_is_call(&next) || next.flow == FLOW_RETURN)
            return live | (open & ~VENEER_REGISTERS);
        if (next.flow == FLOW_JUMP_INDIRECT || next.flow == FLOW_STOP)
            return live | open;
        if (next.flow != FLOW_BRANCH)
            continue;
        if (items_find(each, search->branches, search->branch_count, *each == address))
            return live;
        if (search->branch_count == COUNT_OF(search->branches))
            return live | open;
        search->branches[search->branch_count++] = address;
        const size_t depth = search->branch_count;
        live |= find_live(search, next.target, open);
        search->branch_count = depth;
    }
    return live;
}

uint32_t liveness_dead_registers(byte_source *source, void *context, uint64_t address)
{
    enum { MOST_INSTRUCTIONS = 2048 };
    const uint32_t all = ~(UINT32_C(1) << SP);
    struct liveness search = {source, context, .budget = MOST_INSTRUCTIONS};
    return all & ~find_live(&search, address, all);
}
