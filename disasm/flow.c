#include "disasm/flow.h"

static int compare_with_instruction(const void *key, const void *item)
{
    const uint64_t address = *(const uint64_t *)key;
    const struct instruction *instruction = item;
    return address < instruction->address ? -1 : address >= instruction_end(instruction);
}

const struct instruction *flow_instruction_holding(const struct flow *flow, uint64_t address)
{
    if (!flow->instructions.count)
        return NULL;
    return bsearch(&address, flow->instructions.items, flow->instructions.count,
                   sizeof(struct instruction), compare_with_instruction);
}

const struct instruction *flow_instruction_at(const struct flow *flow, uint64_t address)
{
    const struct instruction *instruction = flow_instruction_holding(flow, address);
    return instruction && instruction->address == address ? instruction : NULL;
}

bool flow_contains(const struct flow *flow, uint64_t address)
{
    vector_each(part, &flow->parts)
        if (range_contains(*part, address))
            return true;
    return false;
}
