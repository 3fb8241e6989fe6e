#include "disasm/aarch64/relocate.h"

#include "disasm/aarch64/encoding.h"

struct pending_jump relocate_condition(struct assembler *as, const struct instruction *instruction)
{
    const uint32_t word = word_of(instruction);
    const uint32_t distance = (is_tbz(word) ? 0x3fff : 0x7ffff) << 5;
    const uint32_t negation = is_b_cond(word) ? 1 : 1 << 24;
    return asm_branch_forward(as, (word & ~distance) ^ negation);
}

static void load_literal(struct assembler *as, uint32_t word, uint64_t address)
{
    enum { HALF, WHOLE, SIGNED, PREFETCH };
    const unsigned kind = field(word, 30, 2);
    if (moves_vector(word)) {
        static const uint32_t loads[] = {0xbd400000, 0xfd400000, 0x3dc00000, 0};
        const int64_t room = RED_ZONE + STACK_GRAIN;
        asm_store_pair(as, at_reg(SP, -room), X16, X17, INDEX_BEFORE);
        asm_constant(as, X16, address);
        asm_word(as, loads[kind] | X16 << 5 | rd(word));
        asm_load_pair(as, X16, X17, at_reg(SP, room), INDEX_AFTER);
    } else if (kind == PREFETCH || rd(word) == XZR) {
        asm_word(as, WORD_NOP);
    } else {
        asm_constant(as, rd(word), address);
        asm_load_sized(as, rd(word), at_reg(rd(word), 0), kind == WHOLE ? 8 : 4, kind == SIGNED);
    }
}

enum reg relocated_callee(const struct instruction *call)
{
    return call->operand.base == X30 ? X17 : call->operand.base;
}

void relocate(struct assembler *as, const struct instruction *instruction)
{
    const uint32_t word = word_of(instruction);
    const uint64_t target = encoding_target(word, instruction->address);
    if (instruction->flow == FLOW_CALL_INDIRECT)
        asm_move(as, relocated_callee(instruction), instruction->operand.base);
    if (instruction_is_call(instruction))
        asm_constant(as, X30, instruction_end(instruction));
    else if (is_adr(word) || is_adrp(word))
        asm_constant(as, rd(word), target);
    else if (is_literal_load(word))
        load_literal(as, word, target);
    else
        asm_word(as, word);
}

// From a page that is not guarded, a jump may arrive wherever a call may.
void relocate_call_jump(struct assembler *as, const struct instruction *call)
{
    const uint32_t links = 1 << 21, callee = 31 << 5;
    asm_word(as, (word_of(call) & ~(links | callee)) | relocated_callee(call) << 5);
}
