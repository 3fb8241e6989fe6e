#include "disasm/x86_64/encoding.h"

struct instruction instruction_rebase(const struct instruction *instruction, uint64_t bias)
{
    struct instruction moved = *instruction;
    moved.address += bias;
    if (moved.relative_at || moved.flow == FLOW_CALL || instruction_is_direct_jump(&moved))
        moved.target += bias;
    if (moved.operand.base == RIP)
        moved.operand.displacement = (int64_t)moved.target;
    return moved;
}

static bool condition_holds(enum condition condition, uint64_t flags)
{
    const bool carry = flags & 0x1, parity = flags & 0x4, zero = flags & 0x40, sign = flags & 0x80,
               overflow = flags & 0x800, less = sign != overflow;
    const bool holds[] = {overflow, carry, zero, carry || zero, sign, parity, less, less || zero};
    return holds[condition / 2] != (condition & 1);
}

bool instruction_take_branch(const struct instruction *instruction, struct registers *registers)
{
    enum { LOOPNE = 0xe0, LOOPE, LOOP };
    const struct encoding encoding = encoding_of(instruction);
    if (encoding.opcode < LOOPNE || encoding.opcode > OPCODE_JRCXZ)
        return condition_holds(encoding.opcode & 15, registers->flags);
    const uint64_t mask = encoding.address32 ? UINT32_MAX : UINT64_MAX;
    uint64_t *count = &registers->general[RCX];
    if (encoding.opcode == OPCODE_JRCXZ)
        return (*count & mask) == 0;
    *count = (*count - 1) & mask;
    return *count && (encoding.opcode == LOOP ||
                      condition_holds(encoding.opcode == LOOPE ? CC_E : CC_NE, registers->flags));
}
