#include "disasm/x86_64/relocate.h"

#include "disasm/x86_64/encoding.h"

#include <string.h>

// The loops and jrcxz, which have neither a long form nor an opposite.
static bool tests_counter(const struct encoding *encoding)
{
    return encoding->opcode >= 0xe0 && encoding->opcode <= OPCODE_JRCXZ;
}

struct pending_jump relocate_condition(struct assembler *as, const struct instruction *instruction)
{
    const struct encoding encoding = encoding_of(instruction);
    if (!tests_counter(&encoding))
        return asm_branch_forward(as, (encoding.opcode & 15) ^ 1);
    if (encoding.address32)
        asm_code(as, 0x67);
    const struct pending_jump taken = asm_short_forward(as, encoding.opcode);
    const struct pending_jump not_taken = asm_jump_forward(as);
    asm_land(as, taken);
    return not_taken;
}

// A return that loads its address from two stores must wait for both, so this makes one. The word
// is aligned in case that is being checked, and the padding is split so that the size is always the
// same.
static void push_word(struct assembler *as, uint64_t word)
{
    enum { PUSH_LENGTH = 6, WORD = sizeof word };
    const uint64_t data = asm_here(as) + PUSH_LENGTH + SHORT_JUMP_LENGTH;
    const uint64_t place = align_up(data, WORD);
    asm_push(as, at_address(place));
    const struct pending_jump past = asm_short_forward(as, OPCODE_JMP_SHORT);
    while (asm_here(as) < place)
        asm_code(as, OPCODE_INT3);
    asm_integer(as, word, WORD);
    while (asm_here(as) < data + WORD + WORD - 1)
        asm_code(as, OPCODE_INT3);
    asm_land(as, past);
}

void relocate_call_frame(struct assembler *as, const struct instruction *instruction)
{
    if (instruction->flow == FLOW_CALL_INDIRECT) {
        asm_push(as, instruction->operand);
        asm_push(as, at_reg(RSP, 0));
        asm_lea(as, RSP, at_reg(RSP, 16));
    }
    push_word(as, instruction_end(instruction));
}

// The same in fewer bytes, and with no data among them.
static struct operand small_call_frame(struct assembler *as, const struct instruction *instruction)
{
    const uint64_t return_address = instruction_end(instruction);
    if (instruction->flow == FLOW_CALL_INDIRECT) {
        // The operand is read first, since it may depend on the stack pointer, or fault.
        asm_push(as, instruction->operand);
        asm_push(as, at_reg(RSP, 0));
        asm_lea(as, RSP, at_reg(RSP, 8));
    } else {
        asm_push(as, in_reg(RAX)); // only to make room, and to fault as a call would
    }
    asm_store_constant(as, at_reg(RSP, 0), return_address);
    return relocated_callee();
}

unsigned relocate_return_extra(const struct instruction *instruction)
{
    const struct encoding encoding = encoding_of(instruction);
    return (uint16_t)encoding_immediate(&encoding, instruction);
}

enum reg relocate_through_register(struct assembler *as, const struct instruction *instruction)
{
    // No instruction with a ModRM byte uses rsi or rdi implicitly, and none that names both of
    // them uses rbx.
    static const enum reg spares[] = {RSI, RDI, RBX};
    const struct encoding encoding = encoding_of(instruction);
    const enum reg *spare = spares;
    while (*spare == encoding.reg || *spare == encoding.vex_reg)
        spare++;

    uint8_t bytes[INSTRUCTION_MAX_LENGTH];
    memcpy(bytes, instruction->bytes, sizeof bytes);
    bytes[encoding.modrm_at] = 0x80 | encoding.extension << 3 | *spare;
    // The bit that extends the base register meant nothing until now.
    if (encoding.scheme == SCHEME_VEX3 || encoding.scheme == SCHEME_EVEX)
        bytes[encoding.scheme_at + 1] |= 0x20;
    else if (encoding.scheme == SCHEME_LEGACY && encoding.rex)
        bytes[encoding.scheme_at] &= ~1;
    asm_bytes(as, bytes, instruction->length);
    return *spare;
}

static void copy(struct assembler *as, const struct instruction *instruction)
{
    uint8_t bytes[INSTRUCTION_MAX_LENGTH];
    memcpy(bytes, instruction->bytes, sizeof bytes);
    if (instruction->relative_at) {
        const int64_t distance =
            (int64_t)(instruction->target - (asm_here(as) + instruction->length));
        as->out_of_reach |= distance != (int32_t)distance;
        memcpy(bytes + instruction->relative_at, &distance, sizeof(int32_t));
    }
    asm_bytes(as, bytes, instruction->length);
}

static void branch(struct assembler *as, const struct instruction *instruction)
{
    const struct encoding encoding = encoding_of(instruction);
    if (!tests_counter(&encoding) && asm_reaches(as, instruction->target)) {
        asm_code(as, 0x0f, 0x80 | (encoding.opcode & 15));
        asm_integer(as, instruction->target - (asm_here(as) + 4), 4);
        return;
    }
    const struct pending_jump not_taken = relocate_condition(as, instruction);
    asm_jump(as, instruction->target);
    asm_land(as, not_taken);
}

void relocate(struct assembler *as, const struct instruction *instruction)
{
    if (instruction->flow == FLOW_CALL)
        small_call_frame(as, instruction);
    if (instruction->flow == FLOW_CALL || instruction->flow == FLOW_JUMP)
        asm_jump(as, instruction->target);
    else if (instruction->flow == FLOW_CALL_INDIRECT)
        asm_jump_indirect(as, small_call_frame(as, instruction));
    else if (instruction->flow == FLOW_BRANCH)
        branch(as, instruction);
    else
        copy(as, instruction);
}
