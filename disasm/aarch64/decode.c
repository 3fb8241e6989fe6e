// Decoding never fails for an aligned word, since only the classes of encoding.h need care.
// capstone says whether bytes that may be data are an instruction, and spells instructions.
#include "base/text.h"
#include "base/vector.h"
#include "disasm/aarch64/encoding.h"

#include <capstone/capstone.h>

// An address takes two instructions: an ADRP for its page, and an ADD or a load for the rest. So
// the decoder follows the pages in the registers for as long as it goes in a straight line.
struct decoder {
    csh capstone; // 0 until it is needed
    uint64_t next;
    uint32_t has_page;
    uint64_t pages[REG_COUNT];
};

struct decoder *decoder_create(void)
{
    return memory_zeroed(sizeof(struct decoder));
}

void decoder_destroy(struct decoder *decoder)
{
    if (decoder && decoder->capstone)
        cs_close(&decoder->capstone);
    free(decoder);
}

static enum flow_kind flow_of(uint32_t word)
{
    enum { BR, BLR, RET, ALWAYS = 14 };
    if (is_b_or_bl(word))
        return is_wide(word) ? FLOW_CALL : FLOW_JUMP;
    if (is_b_cond(word) && field(word, 0, 4) >= ALWAYS)
        return FLOW_JUMP;
    if (is_b_cond(word) || is_cbz(word) || is_tbz(word))
        return FLOW_BRANCH;
    if (is_register_branch(word))
        return field(word, 21, 3) == BR    ? FLOW_JUMP_INDIRECT
               : field(word, 21, 3) == BLR ? FLOW_CALL_INDIRECT
               : field(word, 21, 3) == RET ? FLOW_RETURN
                                           : FLOW_STOP;
    // UDF, and the BRK that compilers use for a trap. A program may go on after any other BRK.
    const bool is_trap = word >> 16 == 0 || word == (BREAKPOINT_CODE | 1000 << 5) ||
                         word == (BREAKPOINT_CODE | 1 << 5);
    return is_trap ? FLOW_STOP : FLOW_NEXT;
}

// A bit for each general register that has probably been given another value.
static uint32_t overwritten_by(uint32_t word)
{
    const uint32_t first = UINT32_C(1) << rd(word);
    const bool converts = (word & 0x5f20fc00) == 0x1e200000 && 0x73 >> field(word, 16, 3) & 1;
    const bool takes_lane = (word & 0xbfe0ec00) == 0x0e002c00;
    if (is_vector_data(word) || is_scalable(word))
        return converts || takes_lane ? first : 0;
    if (is_system(word))
        return field(word, 21, 1) ? first : 0;
    if (!is_load_or_store(word))
        return first;
    const bool is_store = !field(word, 22, 2) && !is_literal_load(word) && !is_atomic(word);
    return is_store || moves_vector(word) ? 0 : first | encoding_register_use(word).replaces;
}

static void follow_pages(struct decoder *decoder, uint32_t word, struct instruction *instruction)
{
    const bool adds = is_add_immediate(word) && field(word, 29, 3) == 4;
    if (instruction->address != decoder->next)
        decoder->has_page = 0;
    if ((adds || has_unsigned_offset(word)) && decoder->has_page >> rn(word) & 1) {
        instruction->target =
            decoder->pages[rn(word)] +
            (adds ? added_immediate(word) : field(word, 10, 12) << single_scale(word));
        instruction->relative_at = 1;
    }
    if (instruction_is_call(instruction))
        decoder->has_page &= (uint32_t)PRESERVED_REGISTERS;
    else if (instruction->flow == FLOW_NEXT)
        decoder->has_page &= ~overwritten_by(word);
    if (is_adrp(word) && rd(word) != XZR) {
        decoder->has_page |= UINT32_C(1) << rd(word);
        decoder->pages[rd(word)] = encoding_target(word, instruction->address);
    }
    decoder->next = instruction_falls_through(instruction) ? instruction_end(instruction) : 0;
}

bool decoder_decode(struct decoder *decoder, const uint8_t *bytes, size_t available,
                    uint64_t address, struct instruction *instruction)
{
    if (available < INSTRUCTION_MAX_LENGTH || address % INSTRUCTION_MAX_LENGTH)
        return false;
    const uint32_t word = word_in(bytes);
    const enum flow_kind flow = flow_of(word);
    *instruction = (struct instruction){
        .address = address,
        .target = is_adrp(word) ? 0 : encoding_target(word, address),
        .length = sizeof word,
        .flow = flow,
        .relative_at = is_adr(word) || is_literal_load(word),
        .is_filler = word == WORD_NOP || is_bti(word),
        .is_pinned = flow == FLOW_STOP || is_exception(word),
    };
    memcpy(instruction->bytes, bytes, sizeof word);
    // RETAA and RETAB have no field for their register.
    if (is_register_branch(word))
        instruction->operand = in_reg(flow == FLOW_RETURN && field(word, 11, 1) ? X30 : rn(word));
    follow_pages(decoder, word, instruction);
    return true;
}

bool instruction_decode(const uint8_t *bytes, size_t available, uint64_t address,
                        struct instruction *instruction)
{
    struct decoder decoder = {0};
    return decoder_decode(&decoder, bytes, available, address, instruction);
}

// Returns NULL if capstone does not know it.
static cs_insn *ask_capstone(csh *capstone, const struct instruction *instruction)
{
    cs_insn *decoded;
    return (*capstone || cs_open(CS_ARCH_ARM64, CS_MODE_ARM, capstone) == CS_ERR_OK) &&
                   cs_disasm(*capstone, instruction->bytes, instruction->length,
                             instruction->address, 1, &decoded)
               ? decoded
               : NULL;
}

bool decoder_finds_plausible(struct decoder *decoder, const struct instruction *instruction)
{
    const uint32_t word = word_of(instruction);
    const bool may_be_newer =
        is_register_branch(word) || is_atomic(word) || is_ordered(word) || field(word, 25, 4) == 2;
    cs_insn *decoded = ask_capstone(&decoder->capstone, instruction);
    if (decoded)
        cs_free(decoded, 1);
    return word && (decoded || may_be_newer);
}

// Barriers follow a jump or a return where speculation must not run on past it.
bool instruction_is_padding(const struct instruction *instruction)
{
    static const uint32_t words[] = {0, WORD_NOP, 0xd5033f9f, 0xd5033fdf,
                                     0xd50330ff}; // dsb, isb, sb
    return array_find(word, words, *word == word_of(instruction));
}

void instruction_spell(const struct instruction *instruction, struct text *text)
{
    // Older versions of capstone show these as numbered hints.
    static const struct {
        uint32_t word;
        const char *spelling;
    } hints[] = {{WORD_PACIASP, "paciasp"},  {WORD_PACIASP | AUTHENTICATES, "autiasp"},
                 {WORD_PACIBSP, "pacibsp"},  {WORD_PACIBSP | AUTHENTICATES, "autibsp"},
                 {0xd503245f, "bti     c"},  {0xd503249f, "bti     j"},
                 {0xd50324df, "bti     jc"}, {0xd65f0bff, "retaa"},
                 {0xd65f0fff, "retab"}};
    const __auto_type hint = array_find(each, hints, each->word == word_of(instruction));
    csh capstone = 0;
    cs_insn *decoded = ask_capstone(&capstone, instruction);
    if (hint)
        text_append_string(text, hint->spelling);
    else if (decoded)
        text_printf(text, *decoded->op_str ? "%-7s %s" : "%s%s", decoded->mnemonic,
                    decoded->op_str);
    else
        text_printf(text, ".inst   0x%08x", word_of(instruction));
    if (decoded)
        cs_free(decoded, 1);
    cs_close(&capstone);
}

struct instruction instruction_rebase(const struct instruction *instruction, uint64_t bias)
{
    struct instruction moved = *instruction;
    moved.address += bias;
    if (moved.relative_at || moved.flow == FLOW_CALL || instruction_is_direct_jump(&moved))
        moved.target += bias;
    return moved;
}

bool operand_evaluate(struct operand operand, const struct registers *registers,
                      struct memory_reader memory, uint64_t *value)
{
    *value = operand.base < REG_COUNT ? registers->general[operand.base] : 0;
    return !operand.is_memory || memory.read(memory.context, *value + operand.displacement, value,
                                             sizeof *value) == sizeof *value;
}

bool instruction_take_branch(const struct instruction *instruction, struct registers *registers)
{
    const uint32_t word = word_of(instruction);
    const uint64_t value = rd(word) == XZR ? 0 : registers->general[rd(word)];
    if (is_cbz(word))
        return ((is_wide(word) ? value : (uint32_t)value) != 0) == field(word, 24, 1);
    if (is_tbz(word))
        return (value >> (is_wide(word) << 5 | field(word, 19, 5)) & 1) == field(word, 24, 1);
    const uint32_t flags = (uint32_t)registers->flags;
    const bool negative = field(flags, 31, 1), zero = field(flags, 30, 1),
               carry = field(flags, 29, 1), overflow = field(flags, 28, 1),
               at_least = negative == overflow;
    const bool holds[] = {zero,           carry,    negative,          overflow,
                          carry && !zero, at_least, at_least && !zero, true};
    return holds[field(word, 1, 3)] != field(word, 0, 1);
}
