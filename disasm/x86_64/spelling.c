#include "disasm/spelling.h"

#include <capstone.h>

static bool ask_capstone(const struct instruction *instruction, struct text *text)
{
    csh capstone;
    cs_insn *decoded;
    if (cs_open(CS_ARCH_X86, CS_MODE_64, &capstone) != CS_ERR_OK)
        return false;
    cs_option(capstone, CS_OPT_SYNTAX, CS_OPT_SYNTAX_ATT);
    const size_t count = cs_disasm(capstone, instruction->bytes, instruction->length,
                                   instruction->address, 1, &decoded);
    const bool agrees = count && decoded->size == instruction->length;
    if (agrees)
        text_printf(text, *decoded->op_str ? "%-7s %s" : "%s%s", decoded->mnemonic,
                    decoded->op_str);
    if (count)
        cs_free(decoded, count);
    cs_close(&capstone);
    return agrees;
}

void instruction_spell(const struct instruction *instruction, struct text *text)
{
    if (ask_capstone(instruction, text))
        return;
    for (size_t i = 0; i < instruction->length; i++)
        text_printf(text, "%s0x%02x", i ? ", " : ".byte   ", instruction->bytes[i]);
}
