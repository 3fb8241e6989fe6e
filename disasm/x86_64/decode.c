// capstone says which instructions exist and how long they are. It is asked once for each form, and
// not at all about those that some of its versions lack or measure wrongly.
#include "base/map.h"
#include "disasm/x86_64/encoding.h"

#include <capstone.h>
#include <string.h>

enum { UNKNOWN_SIZE = -1 };

struct decoder {
    csh capstone;
    cs_insn *scratch; // NULL if capstone could not start
    struct map forms; // from the bytes of a form to one more than the size of its immediate
};

struct decoder *decoder_create(void)
{
    struct decoder *decoder = memory_zeroed(sizeof *decoder);
    if (cs_open(CS_ARCH_X86, CS_MODE_64, &decoder->capstone) == CS_ERR_OK)
        decoder->scratch = cs_malloc(decoder->capstone);
    return decoder;
}

void decoder_destroy(struct decoder *decoder)
{
    if (!decoder)
        return;
    if (decoder->scratch)
        cs_free(decoder->scratch, 1);
    cs_close(&decoder->capstone);
    map_deinit(&decoder->forms);
    free(decoder);
}

static bool between(unsigned value, unsigned first, unsigned last)
{
    return value >= first && value <= last;
}

static int vector_immediate_size(unsigned opcode)
{
    enum { MAP_XOP_BYTE = 0x800, MAP_XOP_WORD = 0xa00 };
    const unsigned map = opcode & MAP_MASK;
    if (map == MAP_XOP_WORD)
        return 4;
    return map == MAP_0F3A || map == MAP_XOP_BYTE || opcode == (MAP_0F | 0xc2) ||
           between(opcode, MAP_0F | 0x70, MAP_0F | 0x73) ||
           between(opcode, MAP_0F | 0xc4, MAP_0F | 0xc6);
}

// Groups that gain members with each processor, all of one size.
static int group_immediate_size(unsigned opcode)
{
    static const struct {
        uint16_t first, last;
        uint8_t size;
    } groups[] = {
        {0x9b, 0x9b, 0},                       // wait, which is not a prefix of what follows
        {MAP_0F | 0x01, MAP_0F | 0x01, 0},     // rdpkru, wrpkru, serialize
        {MAP_0F | 0x0d, MAP_0F | 0x0d, 0},     // prefetches
        {MAP_0F | 0x18, MAP_0F | 0x1f, 0},     // hints: nops, endbr64, rdssp, cldemote
        {MAP_0F | 0xae, MAP_0F | 0xae, 0},     // incssp, tpause, ptwrite
        {MAP_0F | 0xb9, MAP_0F | 0xb9, 0},     // ud1
        {MAP_0F | 0xc7, MAP_0F | 0xc7, 0},     // rdpid
        {MAP_0F38 | 0xcf, MAP_0F38 | 0xcf, 0}, // gf2p8mulb
        {MAP_0F38 | 0xf5, MAP_0F38 | 0xf9, 0}, // wrss, movdiri
        {MAP_0F3A | 0xce, MAP_0F3A | 0xcf, 1}, // gf2p8affineqb
    };
    for (size_t i = 0; i < COUNT_OF(groups); i++)
        if (between(opcode, groups[i].first, groups[i].last))
            return groups[i].size;
    return UNKNOWN_SIZE;
}

static int ask_capstone(struct decoder *decoder, const uint8_t *bytes, size_t available,
                        const struct encoding *encoding)
{
    uint64_t address = 0;
    available = min_u64(available, INSTRUCTION_MAX_LENGTH);
    if (!decoder->scratch ||
        !cs_disasm_iter(decoder->capstone, &bytes, &available, &address, decoder->scratch))
        return UNKNOWN_SIZE;
    const int size = decoder->scratch->size - encoding->immediate_at;
    return size >= 0 && size <= (int)sizeof(uint64_t) ? size : UNKNOWN_SIZE;
}

static int legacy_immediate_size(struct decoder *decoder, const uint8_t *bytes, size_t available,
                                 const struct encoding *encoding)
{
    // Processors disagree about the length of a 16-bit branch.
    if (encoding->opcode == 0xe8 || encoding->opcode == OPCODE_JMP ||
        between(encoding->opcode, MAP_0F | 0x80, MAP_0F | 0x8f))
        return encoding->operand16 && !encoding->is_wide ? UNKNOWN_SIZE : 4;
    // With repeated prefixes, capstone can lose sight of the operand size.
    if (encoding->operand16 && (encoding->opcode == 0x81 || encoding->opcode == 0xc7))
        return encoding->is_wide ? 4 : 2;
    const int size = group_immediate_size(encoding->opcode);
    return size == UNKNOWN_SIZE ? ask_capstone(decoder, bytes, available, encoding) : size;
}

static int immediate_size(struct decoder *decoder, const uint8_t *bytes, size_t available,
                          const struct encoding *encoding)
{
    if (encoding->scheme != SCHEME_LEGACY)
        return vector_immediate_size(encoding->opcode);
    if (encoding->form_length >= sizeof(uint64_t))
        return legacy_immediate_size(decoder, bytes, available, encoding);
    uint64_t form = 1;
    for (size_t i = 0; i < encoding->form_length; i++)
        form = form << 8 | bytes[i];
    const intptr_t known = (intptr_t)map_get(&decoder->forms, form);
    if (known)
        return (int)known - 1;
    const int size = legacy_immediate_size(decoder, bytes, available, encoding);
    if (size != UNKNOWN_SIZE)
        map_put(&decoder->forms, form, (void *)(intptr_t)(size + 1));
    return size;
}

static bool is_xbegin(const struct encoding *encoding)
{
    return encoding->opcode == 0xc7 && encoding->extension == 7;
}

static enum flow_kind flow_of(const struct encoding *encoding)
{
    static const uint8_t by_extension[8] = {[2] = FLOW_CALL_INDIRECT,
                                            [3] = FLOW_CALL_INDIRECT,
                                            [4] = FLOW_JUMP_INDIRECT,
                                            [5] = FLOW_JUMP_INDIRECT};
    switch (encoding->opcode) {
    case 0x70 ... 0x7f:
    case 0xe0 ... OPCODE_JRCXZ:
    case MAP_0F | 0x80 ... MAP_0F | 0x8f:
        return FLOW_BRANCH;
    case 0xc7:
        return is_xbegin(encoding) ? FLOW_BRANCH : FLOW_NEXT;
    case 0xe8:
        return FLOW_CALL;
    case OPCODE_JMP:
    case OPCODE_JMP_SHORT:
        return FLOW_JUMP;
    case 0xc2 ... 0xc3:
    case 0xca ... 0xcb:
    case 0xcf:
        return FLOW_RETURN;
    case 0xf4:          // hlt
    case MAP_0F | 0x0b: // ud2
    case MAP_0F | 0xb9: // ud1
    case MAP_0F | 0xff: // ud0
        return FLOW_STOP;
    case 0xff:
        return by_extension[encoding->extension];
    default:
        return FLOW_NEXT;
    }
}

static bool is_pinned(const struct encoding *encoding, enum flow_kind flow)
{
    const bool is_narrow = encoding->operand16 && !encoding->is_wide;
    if (flow == FLOW_STOP || (flow != FLOW_NEXT && is_narrow))
        return true;
    switch (encoding->opcode) {
    case 0x6c ... 0x6f: // port input and output, which trap
    case 0xe4 ... 0xe7:
    case 0xec ... 0xef:
    case 0xca ... 0xcf: // far returns and software interrupts
    case 0xf1:
    case 0xfa ... 0xfb:                   // cli and sti
    case MAP_0F | 0x05 ... MAP_0F | 0x07: // syscall and sysret
    case MAP_0F | 0x34 ... MAP_0F | 0x35: // sysenter and sysexit
        return true;
    case 0xff: // far, or with an address that an operand cannot describe
        return flow != FLOW_NEXT && (encoding->extension & 1 || encoding->address32);
    default:
        return is_xbegin(encoding);
    }
}

static bool is_nop(const struct encoding *encoding)
{
    if (encoding->scheme != SCHEME_LEGACY || encoding->repeats)
        return false;
    return (encoding->opcode == 0x90 && !encoding->rex) || encoding->opcode == (MAP_0F | 0x1f);
}

static bool is_endbr64(const struct instruction *instruction)
{
    return instruction->length == 4 && memcmp(instruction->bytes, "\xf3\x0f\x1e\xfa", 4) == 0;
}

static void describe(const struct encoding *encoding, struct instruction *instruction)
{
    const uint64_t end = instruction_end(instruction);
    if (encoding->scheme == SCHEME_LEGACY) {
        instruction->flow = flow_of(encoding);
        instruction->is_pinned = is_pinned(encoding, instruction->flow);
        instruction->is_filler = is_nop(encoding) || is_endbr64(instruction);
    }
    if (instruction->flow == FLOW_JUMP_INDIRECT || instruction->flow == FLOW_CALL_INDIRECT)
        instruction->operand = encoding->rm;
    if (encoding->rm.base == RIP) {
        instruction->relative_at = encoding->displacement_at;
        instruction->target = end + encoding->rm.displacement;
        instruction->is_pinned |= encoding->address32;
        if (instruction->operand.base == RIP)
            instruction->operand.displacement = (int64_t)instruction->target;
    } else if (instruction->flow == FLOW_CALL || instruction_is_direct_jump(instruction)) {
        instruction->target = end + encoding_immediate(encoding, instruction);
    }
}

bool decoder_decode(struct decoder *decoder, const uint8_t *bytes, size_t available,
                    uint64_t address, struct instruction *instruction)
{
    struct encoding encoding;
    if (!encoding_parse(bytes, available, &encoding))
        return false;
    const int size = immediate_size(decoder, bytes, available, &encoding);
    const size_t length = encoding.immediate_at + size;
    if (size == UNKNOWN_SIZE || length > min_u64(available, INSTRUCTION_MAX_LENGTH))
        return false;
    *instruction = (struct instruction){.address = address, .length = length};
    memcpy(instruction->bytes, bytes, length);
    describe(&encoding, instruction);
    return true;
}

bool instruction_decode(const uint8_t *bytes, size_t available, uint64_t address,
                        struct instruction *instruction)
{
    struct decoder *decoder = decoder_create();
    const bool decoded = decoder_decode(decoder, bytes, available, address, instruction);
    decoder_destroy(decoder);
    return decoded;
}

bool instruction_is_padding(const struct instruction *instruction)
{
    return instruction->is_filler ? !is_endbr64(instruction) : instruction->bytes[0] == OPCODE_INT3;
}

bool decoder_finds_plausible(struct decoder *decoder, const struct instruction *instruction)
{
    (void)decoder;
    return instruction->bytes[0] | instruction->bytes[1];
}
