// What can be done with a decoded instruction: evaluate its operand, rebase it, or spell it.
#include "base/text.h"
#include "disasm/x86_64/encoding.h"

#include <capstone.h>

bool operand_evaluate(struct operand operand, const struct registers *registers,
                      struct memory_reader memory, uint64_t *value)
{
    if (!operand.is_memory) {
        *value = registers->general[operand.base];
        return true;
    }
    uint64_t address = operand.displacement;
    if (operand.base < REG_COUNT)
        address += registers->general[operand.base];
    if (operand.index < REG_COUNT)
        address += registers->general[operand.index] * operand.scale;
    if (operand.segment != SEGMENT_NONE)
        address += operand.segment == SEGMENT_FS ? registers->thread_pointer : registers->gs_base;
    return memory.read(memory.context, address, value, sizeof *value) == sizeof *value;
}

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

void instruction_spell(const struct instruction *instruction, struct text *text)
{
    csh capstone = 0;
    cs_insn *decoded;
    const bool is_decoded = cs_open(CS_ARCH_X86, CS_MODE_64, &capstone) == CS_ERR_OK &&
                            cs_option(capstone, CS_OPT_SYNTAX, CS_OPT_SYNTAX_ATT) == CS_ERR_OK &&
                            cs_disasm(capstone, instruction->bytes, instruction->length,
                                      instruction->address, 1, &decoded);
    if (is_decoded && decoded->size == instruction->length)
        text_printf(text, *decoded->op_str ? "%-7s %s" : "%s%s", decoded->mnemonic,
                    decoded->op_str);
    else
        for (size_t i = 0; i < instruction->length; i++)
            text_printf(text, "%s0x%02x", i ? ", " : ".byte   ", instruction->bytes[i]);
    if (is_decoded)
        cs_free(decoded, 1);
    cs_close(&capstone);
}
