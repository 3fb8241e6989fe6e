// The patterns that gcc, clang and Go emit for x86-64: jump tables, epilogues and prologues.
#include "disasm/idioms.h"
#include "base/text.h"
#include "disasm/x86_64/chooser.h"
#include "disasm/x86_64/encoding.h"

#include <emmintrin.h>
#include <string.h>

enum {
    ADD_TO_RM = 0x01,
    ADD_TO_REG = 0x03,
    SUB_TO_RM = 0x29,
    SUB_TO_REG = 0x2b,
    CMP_FIRST = 0x38,
    CMP_TO_REG = 0x3b,
    CMP_AL = 0x3c,
    CMP_EAX = 0x3d,
    MOVSXD = 0x63,
    ARITHMETIC_BYTE = 0x80,
    ARITHMETIC_WORD = 0x81,
    ARITHMETIC_SMALL = 0x83,
    TEST_BYTE = 0x84,
    TEST_WORD = 0x85,
    MOV_TO_RM = 0x89,
    MOV_TO_REG = 0x8b,
    LEA = 0x8d,
    LEAVE = 0xc9,
    EXTENSION_SUB = 5,
    EXTENSION_CMP = 7,
};

static bool is_pop(const struct encoding *encoding)
{
    return (encoding->opcode & ~7U) == 0x58;
}

// The register that it writes, for the instructions that take part in making an address.
static enum reg destination_of(const struct encoding *encoding)
{
    const enum reg rm = encoding->rm.is_memory ? NO_REG : encoding->rm.base;
    if (is_pop(encoding))
        return (encoding->opcode & 7) | (encoding->rex & 1) << 3;
    switch (encoding->scheme == SCHEME_LEGACY ? encoding->opcode : 0) {
    case ADD_TO_REG:
    case SUB_TO_REG:
    case MOVSXD:
    case MOV_TO_REG:
    case LEA:
        return encoding->reg;
    case ADD_TO_RM:
    case SUB_TO_RM:
    case MOV_TO_RM:
        return rm;
    case ARITHMETIC_WORD:
    case ARITHMETIC_SMALL:
        return encoding->extension == EXTENSION_CMP ? NO_REG : rm;
    default:
        return NO_REG;
    }
}

// Moves `at` back to the instruction that last set the register, looking through copies.
static bool find_source(const struct instruction *run, size_t *at, enum reg reg,
                        struct encoding *source)
{
    while (*at > 0 && reg < REG_COUNT) {
        *source = encoding_of(&run[--*at]);
        if (destination_of(source) != reg)
            continue;
        if (source->opcode == MOV_TO_RM)
            reg = source->reg;
        else if (source->opcode == MOV_TO_REG && !source->rm.is_memory)
            reg = source->rm.base;
        else
            return true;
    }
    return false;
}

// The fixed address that the register holds on reaching run[at], or 0.
static uint64_t address_in(const struct instruction *run, size_t at, enum reg reg)
{
    struct encoding source;
    return find_source(run, &at, reg, &source) && idiom_takes_address(&run[at]) ? run[at].target
                                                                                : 0;
}

// The number of indexes that the last conditional branch lets through, or 0.
static uint64_t checked_count(const struct instruction *run, size_t count)
{
    while (count > 1 && run[count - 1].flow != FLOW_BRANCH)
        count--;
    if (count < 2)
        return 0;
    const unsigned condition = encoding_of(&run[count - 1]).opcode & 15;
    const struct encoding test = encoding_of(&run[count - 2]);
    const bool is_group = test.opcode >= ARITHMETIC_BYTE && test.opcode <= ARITHMETIC_SMALL;
    const bool compares = test.opcode == CMP_AL || test.opcode == CMP_EAX ||
                          (is_group && test.extension == EXTENSION_CMP);
    const int64_t limit = compares ? encoding_immediate(&test, &run[count - 2]) : -1;
    return limit >= 0 && (condition == CC_A || condition == CC_AE) ? limit + (condition == CC_A)
                                                                   : 0;
}

static struct jump_shape shape_of_load(const struct instruction *run, size_t at,
                                       struct operand from)
{
    if (from.index == NO_REG || from.scale != sizeof(uint64_t))
        return (struct jump_shape){.form = JUMP_POINTER};
    const uint64_t base = from.base == NO_REG ? 0 : address_in(run, at, from.base);
    const bool is_known = base || from.base == NO_REG;
    return (struct jump_shape){JUMP_ABSOLUTE_TABLE, is_known ? base + from.displacement : 0,
                               .count = checked_count(run, at)};
}

static bool holds_table_offset(const struct instruction *run, size_t at, enum reg reg)
{
    struct encoding source;
    if (!find_source(run, &at, reg, &source))
        return false;
    if (source.opcode == MOVSXD && !source.rm.is_memory &&
        !find_source(run, &at, source.rm.base, &source))
        return false;
    return source.rm.is_memory &&
           (source.opcode == MOVSXD || (source.opcode == MOV_TO_REG && !source.is_wide));
}

static struct jump_shape shape_of_sum(const struct instruction *run, size_t at, enum reg a,
                                      enum reg b)
{
    const bool a_is_offset = holds_table_offset(run, at, a);
    if (!a_is_offset && !holds_table_offset(run, at, b))
        return (struct jump_shape){.form = JUMP_COMPUTED};
    return (struct jump_shape){JUMP_RELATIVE_TABLE, address_in(run, at, a_is_offset ? b : a),
                               .count = checked_count(run, at)};
}

struct jump_shape idiom_jump_shape(const struct instruction *run, size_t count)
{
    size_t at = count - 1;
    const struct operand operand = run[at].operand;
    struct encoding source;
    if (operand.is_memory)
        return shape_of_load(run, at, operand);
    if (!find_source(run, &at, operand.base, &source) || is_pop(&source) ||
        idiom_takes_address(&run[at]))
        return (struct jump_shape){.form = JUMP_POINTER};
    if (source.opcode == MOV_TO_REG)
        return shape_of_load(run, at, source.rm);
    if (source.opcode == LEA && source.rm.scale == 1)
        return shape_of_sum(run, at, source.rm.base, source.rm.index);
    if ((source.opcode == ADD_TO_RM || source.opcode == ADD_TO_REG) && !source.rm.is_memory)
        return shape_of_sum(run, at, source.reg, source.rm.base);
    return (struct jump_shape){.form = JUMP_COMPUTED};
}

static bool releases_stack(const struct instruction *instruction)
{
    const struct encoding encoding = encoding_of(instruction);
    if (is_pop(&encoding) || encoding.opcode == LEAVE)
        return true;
    return destination_of(&encoding) == RSP && encoding.extension != EXTENSION_SUB;
}

bool idiom_leaves_frame(const struct instruction *run, size_t count)
{
    // Stack arguments are popped in the same way as a frame, but straight after their call.
    bool released = false;
    while (--count > 0 && run[count - 1].flow == FLOW_NEXT)
        released |= releases_stack(&run[count - 1]);
    return released;
}

bool idiom_offsets_address(const struct instruction *run, size_t count)
{
    const enum reg reg = encoding_of(run).reg;
    for (size_t i = 1; i < count; i++) {
        const struct encoding next = encoding_of(&run[i]);
        const bool in_rm = next.rm.base == reg || next.rm.index == reg;
        const bool adds = next.opcode == ADD_TO_RM || next.opcode == ADD_TO_REG ||
                          next.opcode == SUB_TO_RM || next.opcode == SUB_TO_REG;
        if (adds ? next.reg == reg || (in_rm && !next.rm.is_memory) : next.opcode == LEA && in_rm)
            return true;
        if (destination_of(&next) == reg)
            return false;
    }
    return false;
}

bool idiom_takes_address(const struct instruction *instruction)
{
    return instruction->relative_at && encoding_of(instruction).opcode == LEA;
}

bool idiom_loads(const struct instruction *instruction, struct operand operand)
{
    const struct encoding encoding = encoding_of(instruction);
    return instruction->relative_at && encoding.opcode == MOV_TO_REG && encoding.is_wide &&
           !operand.is_memory && encoding.reg == operand.base;
}

bool idiom_may_use_offset(const struct instruction *instruction, uint8_t offset)
{
    return memchr(instruction->bytes, offset, instruction->length);
}

bool idiom_is_push(const struct instruction *instruction)
{
    const struct encoding encoding = encoding_of(instruction);
    return (encoding.opcode & ~7U) == 0x50 || encoding.opcode == 0x68 || encoding.opcode == 0x6a ||
           (encoding.opcode == 0xff && encoding.extension == 6);
}

static bool only_compares(const struct encoding *encoding)
{
    const unsigned opcode = encoding->opcode;
    if (encoding->rm.is_memory) // as Go checks its stack, against a field of the goroutine
        return opcode == CMP_TO_REG && encoding->reg == RSP && encoding->rm.base == R14;
    return (opcode >= CMP_FIRST && opcode <= CMP_EAX) || opcode == TEST_BYTE ||
           opcode == TEST_WORD ||
           (opcode >= ARITHMETIC_BYTE && opcode <= ARITHMETIC_SMALL &&
            encoding->extension == EXTENSION_CMP);
}

bool idiom_is_repeatable(const struct instruction *instruction, int64_t *pushed)
{
    const struct encoding encoding = encoding_of(instruction);
    const bool is_arithmetic =
        encoding.opcode == ARITHMETIC_WORD || encoding.opcode == ARITHMETIC_SMALL;
    *pushed = 0;
    if (encoding.scheme != SCHEME_LEGACY)
        return false;
    if ((encoding.opcode & ~7U) == 0x50 && !encoding.operand16)
        *pushed = sizeof(uint64_t);
    else if (is_arithmetic && encoding.extension == EXTENSION_SUB && encoding.is_wide &&
             destination_of(&encoding) == RSP)
        *pushed = encoding_immediate(&encoding, instruction);
    return *pushed > 0 || instruction->is_filler || only_compares(&encoding);
}

size_t idiom_constants(const struct instruction *instruction, uint64_t constants[2])
{
    if (instruction->length <= sizeof(uint32_t) || instruction->flow == FLOW_CALL ||
        instruction_is_direct_jump(instruction))
        return 0;
    const struct encoding encoding = encoding_of(instruction);
    size_t count = 0;
    if (encoding.rm.base != RIP && encoding.rm.displacement > INT8_MAX)
        constants[count++] = encoding.rm.displacement;
    if (instruction->length - encoding.immediate_at >= (int)sizeof(uint32_t))
        constants[count++] = encoding_immediate(&encoding, instruction);
    return count;
}

// Where a 32-bit displacement would start if these bytes were an opcode, or 0.
static size_t long_reference_at(const uint8_t *bytes)
{
    if ((bytes[0] & 0xfe) == 0xe8)
        return 1;
    const bool is_branch = bytes[0] == 0x0f && (bytes[1] & 0xf0) == 0x80;
    return is_branch || (bytes[0] == LEA && (bytes[1] & 0xc7) == 5) ? 2 : 0;
}

static __m128i bytes_match(__m128i bytes, uint8_t mask, uint8_t value)
{
    return _mm_cmpeq_epi8(_mm_and_si128(bytes, _mm_set1_epi8((char)mask)),
                          _mm_set1_epi8((char)value));
}

// A bit for each of sixteen bytes at which long_reference_at would find one.
static unsigned long_reference_mask(const uint8_t *bytes)
{
    const __m128i first = _mm_loadu_si128((const void *)bytes);
    const __m128i second = _mm_loadu_si128((const void *)(bytes + 1));
    return _mm_movemask_epi8(bytes_match(first, 0xfe, 0xe8) |
                             (bytes_match(first, 0xff, 0x0f) & bytes_match(second, 0xf0, 0x80)) |
                             (bytes_match(first, 0xff, LEA) & bytes_match(second, 0xc7, 5)));
}

void idiom_scan_long(const uint8_t *bytes, size_t size, uint64_t address,
                     void (*visit)(void *context, uint64_t from, uint64_t to), void *context)
{
    enum { STEP = sizeof(__m128i), ALL = (1 << STEP) - 1 };
    for (size_t block = 0; block < size; block += STEP) {
        unsigned mask = block + STEP < size ? long_reference_mask(bytes + block) : ALL;
        for (; mask; mask &= mask - 1) {
            const size_t at = block + __builtin_ctz(mask);
            const size_t skip = at + 1 < size ? long_reference_at(bytes + at) : 0;
            int32_t distance;
            if (!skip || at + skip + sizeof distance > size)
                continue;
            memcpy(&distance, bytes + at + skip, sizeof distance);
            visit(context, address + at, address + at + skip + sizeof distance + distance);
        }
    }
}

void idiom_scan_short(const uint8_t *bytes, size_t size, uint64_t address,
                      struct address_set *targets)
{
    for (size_t at = 0; at + SHORT_JUMP_LENGTH <= size; at++)
        if ((bytes[at] & 0xf0) == 0x70 || (bytes[at] & 0xfc) == 0xe0 ||
            bytes[at] == OPCODE_JMP_SHORT)
            address_set_add(targets, address + at + SHORT_JUMP_LENGTH + (int8_t)bytes[at + 1]);
}

// Those after the ModRM byte, unless that leaves the length to the SIB byte.
struct range idiom_unused_bytes(const struct instruction *instruction)
{
    const uint8_t *bytes = instruction->bytes;
    const uint64_t end = instruction_end(instruction);
    size_t at = 0;
    while (at < instruction->length && (bytes[at] == 0x66 || bytes[at] == 0x2e))
        at++;
    const bool has_displacement = at + 3 < instruction->length && bytes[at] == 0x0f &&
                                  bytes[at + 1] == 0x1f && bytes[at + 2] >= 0x40;
    return (struct range){has_displacement ? instruction->address + at + 3 : end, end};
}

// Every REX prefix, the segment overrides, and bnd.
const uint8_t idiom_idle_prefixes[] = {0x40, 0x41, 0x42, 0x43, 0x44, 0x45, 0x46, 0x47,
                                       0x48, 0x49, 0x4a, 0x4b, 0x4c, 0x4d, 0x4e, 0x4f,
                                       0x26, 0x2e, 0x36, 0x3e, 0x64, 0x65, 0xf2, 0};

uint8_t idiom_jump_opcode(bool is_short)
{
    return is_short ? OPCODE_JMP_SHORT : OPCODE_JMP;
}

bool idiom_is_signal_return(const uint8_t *bytes, size_t size)
{
    // rt_sigreturn, with its number loaded into rax or eax.
    static const uint8_t wide[] = {0x48, 0xc7, 0xc0, 15, 0, 0, 0, 0x0f, 0x05};
    static const uint8_t narrow[] = {0xb8, 15, 0, 0, 0, 0x0f, 0x05};
    return (size >= sizeof wide && memcmp(bytes, wide, sizeof wide) == 0) ||
           (size >= sizeof narrow && memcmp(bytes, narrow, sizeof narrow) == 0);
}

int64_t idiom_thread_member(const uint8_t *bytes)
{
    static const uint8_t endbr64[] = {0xf3, 0x0f, 0x1e, 0xfa};
    // mov %fs:0, %rax; add $N, %rax
    static const uint8_t sum[] = {0x64, 0x48, 0x8b, 0x04, 0x25, 0, 0, 0, 0, 0x48, 0x83, 0xc0};
    if (memcmp(bytes, endbr64, sizeof endbr64) == 0)
        bytes += sizeof endbr64;
    const bool matches = memcmp(bytes, sum, sizeof sum) == 0 && bytes[sizeof sum + 1] == 0xc3;
    return matches ? (int8_t)bytes[sizeof sum] : 0;
}

const char *idiom_why_bound(byte_source *source, void *context,
                            const struct instruction *instruction)
{
    (void)source, (void)context, (void)instruction;
    return NULL;
}

// `add` or `sub` with a register and a byte.
int64_t idiom_constant_added(const struct instruction *instruction)
{
    enum { WIDE = 0x48, WITH_BYTE = 0x83, ADD = 0xc0, SUBTRACT = 0xe8 };
    const uint8_t *bytes = instruction->bytes;
    if (instruction->length != 4 || (bytes[0] & ~1) != WIDE || bytes[1] != WITH_BYTE)
        return 0;
    const int sign = ((bytes[2] & ~7) == ADD) - ((bytes[2] & ~7) == SUBTRACT);
    return (int64_t)sign * (int8_t)bytes[3];
}

enum flag_use idiom_flag_use(const struct instruction *instruction)
{
    static const char *const setting[] = {"cmp", "test", "add", "sub", "and", "xor", "or"};
    static const char *const neutral[] = {"mov", "lea", "nop", "push", "pop", "sh", "xchg"};
    SCOPED_TEXT struct text text = {0};
    instruction_spell(instruction, &text);
    const char *spelling = text_string(&text);
    if (array_find(name, setting, string_starts_with(spelling, *name)))
        return FLAGS_SET;
    return instruction->is_filler || array_find(name, neutral, string_starts_with(spelling, *name))
               ? FLAGS_LEFT
               : FLAGS_MAY_BE_READ;
}

bool idiom_may_run_twice(const struct instruction *instruction)
{
    (void)instruction;
    return false;
}

bool idiom_shifts_stack(const uint8_t *bytes, size_t size)
{
    enum { REX_W = 0x48, REX_R = 0x04, LENGTH = 6 };
    return size >= LENGTH && (bytes[0] & ~REX_R) == REX_W && bytes[1] == ADD_TO_RM &&
           (bytes[2] & 0xc7) == 0xc4 && bytes[3] == bytes[0] && bytes[4] == ADD_TO_RM &&
           bytes[5] == bytes[2] + 1;
}

bool idiom_is_detour(byte_source *source, void *context, const struct instruction *instruction)
{
    (void)source, (void)context, (void)instruction;
    return false;
}
