#include "disasm/x86_64/cpu.h"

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
        address += operand.segment == SEGMENT_FS ? registers->fs_base : registers->gs_base;
    return memory.read(memory.context, address, value, sizeof *value) == sizeof *value;
}
