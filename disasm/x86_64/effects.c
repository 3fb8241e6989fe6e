// capstone's record of which operands are read and written has mistakes, so only its list of
// operands is believed, and the first of them is taken to be written.
#include "disasm/effects.h"

#include "base/text.h"
#include "base/vector.h"

#include <capstone.h>
#include <string.h>

enum { WORD = 8, VECTOR = 16, STACK_POINTER = 7, FIRST_VECTOR = 17 };

struct effects {
    csh capstone;
    cs_insn *decoded; // NULL if capstone could not start
};

struct effects *effects_create(void)
{
    struct effects *effects = memory_zeroed(sizeof *effects);
    if (cs_open(CS_ARCH_X86, CS_MODE_64, &effects->capstone) == CS_ERR_OK &&
        cs_option(effects->capstone, CS_OPT_DETAIL, CS_OPT_ON) == CS_ERR_OK)
        effects->decoded = cs_malloc(effects->capstone);
    return effects;
}

void effects_destroy(struct effects *effects)
{
    if (effects->decoded)
        cs_free(effects->decoded, 1);
    cs_close(&effects->capstone);
    free(effects);
}

static int number_of(unsigned name)
{
#define LETTERED(x) X86_REG_R##x##X, X86_REG_E##x##X, X86_REG_##x##X, X86_REG_##x##L, X86_REG_##x##H
#define NAMED(x) X86_REG_R##x, X86_REG_E##x, X86_REG_##x, X86_REG_##x##L
#define NUMBERED(n) X86_REG_R##n, X86_REG_R##n##D, X86_REG_R##n##W, X86_REG_R##n##B
    static const uint16_t names[][5] = {
        {LETTERED(A)},  {LETTERED(D)},  {LETTERED(C)},  {LETTERED(B)},
        {NAMED(SI)},    {NAMED(DI)},    {NAMED(BP)},    {NAMED(SP)},
        {NUMBERED(8)},  {NUMBERED(9)},  {NUMBERED(10)}, {NUMBERED(11)},
        {NUMBERED(12)}, {NUMBERED(13)}, {NUMBERED(14)}, {NUMBERED(15)},
    };
    static const unsigned vectors[] = {X86_REG_XMM0, X86_REG_YMM0, X86_REG_ZMM0};
    for (size_t i = 0; i < COUNT_OF(vectors); i++)
        if (name - vectors[i] < REGISTER_NUMBERS - FIRST_VECTOR)
            return (int)(FIRST_VECTOR + name - vectors[i]);
    for (size_t number = 0; name != X86_REG_INVALID && number < COUNT_OF(names); number++)
        for (size_t i = 0; i < COUNT_OF(*names); i++)
            if (names[number][i] == name)
                return (int)number;
    return NO_NUMBER;
}

static struct effect_place place_of(const cs_x86_op *operand)
{
    if (operand->type == X86_OP_REG && number_of(operand->reg) != NO_NUMBER) {
        const bool is_high = operand->reg == X86_REG_AH || operand->reg == X86_REG_BH ||
                             operand->reg == X86_REG_CH || operand->reg == X86_REG_DH;
        return (struct effect_place){PLACE_REGISTER, number_of(operand->reg), is_high,
                                     min_u64(operand->size, VECTOR)};
    }
    if (operand->type != X86_OP_MEM || operand->mem.base == X86_REG_RIP ||
        operand->mem.segment != X86_REG_INVALID)
        return (struct effect_place){PLACE_NONE, NO_NUMBER, .size = operand->size};
    const int base = number_of(operand->mem.base);
    const bool is_plain = base != NO_NUMBER && operand->mem.index == X86_REG_INVALID;
    return (struct effect_place){is_plain ? PLACE_MEMORY : PLACE_ANYWHERE, base, operand->mem.disp,
                                 operand->size};
}

// `names` has a blank on each side of each. The AVX form of an instruction counts as the same.
static bool is_among(const cs_insn *decoded, const char *names)
{
    char word[sizeof decoded->mnemonic + 2];
    snprintf(word, sizeof word, " %s ", decoded->mnemonic + (*decoded->mnemonic == 'v'));
    return strstr(names, word);
}

#define COMPARISONS " cmp test bt ucomisd ucomiss comisd comiss push "
#define ARITHMETIC                                                                                 \
    " add sub and or xor neg not inc dec shl shr sar rol ror imul addsd addss subsd subss mulsd "  \
    "mulss divsd divss minsd minss maxsd maxss "
#define CONVERSIONS " cvtsi2sd cvtsi2ss cvtss2sd cvtsd2ss cvttsd2si cvttss2si sqrtsd sqrtss "

// How many bytes it copies at most, or 0.
static unsigned copy_size(const cs_insn *decoded)
{
    static const struct {
        const char *names;
        unsigned size;
    } copies[] = {
        {" movd movss ", 4},
        {" mov movabs movzx movsx movsxd movq movsd movlps movlpd ", WORD},
        {" movaps movups movapd movupd movdqa movdqu ", VECTOR},
    };
    for (size_t i = 0; decoded->detail->x86.op_count == 2 && i < COUNT_OF(copies); i++)
        if (is_among(decoded, copies[i].names))
            return copies[i].size;
    return 0;
}

// An instruction may name a register whose value cannot matter: to clear it, as in `xor eax, eax`,
// or to merge a result with. So only those that are known to be honest count.
static uint64_t find_needs(const cs_insn *decoded)
{
    const cs_x86 *x86 = &decoded->detail->x86;
    const bool compares = is_among(decoded, COMPARISONS),
               calculates = is_among(decoded, ARITHMETIC);
    const bool reads_last = copy_size(decoded) || is_among(decoded, CONVERSIONS) ||
                            strncmp(decoded->mnemonic, "cmov", strlen("cmov")) == 0;
    const bool clears = is_among(decoded, " xor sub ") && x86->operands[0].type == X86_OP_REG &&
                        x86->operands[1].type == X86_OP_REG &&
                        x86->operands[0].reg == x86->operands[1].reg;
    // `or eax, -1` is a short way to set a register, and a push may only save one or make room.
    const bool is_idiom = clears || decoded->id == X86_INS_NOP ||
                          (decoded->id == X86_INS_PUSH && x86->operands[0].type == X86_OP_REG) ||
                          (is_among(decoded, " or and ") && x86->operands[1].type == X86_OP_IMM &&
                           (decoded->id == X86_INS_AND ? x86->operands[1].imm == 0
                                                       : x86->operands[1].imm == -1 ||
                                                             x86->operands[1].imm == UINT32_MAX));
    uint64_t needs = 0;
    for (size_t i = 0; !is_idiom && i < x86->op_count; i++) {
        const cs_x86_op *operand = &x86->operands[i];
        if (operand->type == X86_OP_MEM)
            needs |= register_bit(number_of(operand->mem.base)) |
                     register_bit(number_of(operand->mem.index));
        else if (operand->type == X86_OP_REG &&
                 (compares || (calculates && (i > 0 || x86->op_count < 3)) ||
                  (reads_last && i > 0 && i + 1 == x86->op_count)))
            needs |= register_bit(number_of(operand->reg));
    }
    return needs;
}

static void find_kind(const cs_insn *decoded, struct effect *effect)
{
    const cs_x86 *x86 = &decoded->detail->x86;
    const struct effect_place to = effect->to;
    const bool has_constant = x86->op_count == 2 && x86->operands[1].type == X86_OP_IMM;
    const int64_t constant = has_constant ? x86->operands[1].imm : 0;
    const bool is_on_stack_pointer = to.kind == PLACE_REGISTER && to.number == STACK_POINTER;
    if (decoded->id == X86_INS_PUSH) {
        effect->kind = EFFECT_PUSH;
        effect->from = place_of(&x86->operands[0]);
    } else if (copy_size(decoded)) {
        effect->kind = EFFECT_COPY;
        effect->from.size = min_u64(effect->from.size, copy_size(decoded));
    } else if (decoded->id == X86_INS_LEA && to.size == WORD) {
        effect->kind = EFFECT_ADDRESS;
    } else if (has_constant && is_on_stack_pointer && is_among(decoded, " add sub ")) {
        effect->kind = EFFECT_ADDRESS;
        effect->from = (struct effect_place){PLACE_MEMORY, STACK_POINTER,
                                             decoded->id == X86_INS_ADD ? constant : -constant, 0};
    } else if (has_constant && is_on_stack_pointer && decoded->id == X86_INS_AND) {
        effect->kind = EFFECT_ALIGN;
        effect->from.offset = constant;
    } else if (decoded->id == X86_INS_AND && to.size == 1 && constant == 1) {
        // This is how LLVM stores a bool.
        effect->kind = EFFECT_COPY;
        effect->from = to;
    }
}

struct effect effects_of(struct effects *effects, const struct instruction *instruction)
{
    static const struct effect anything = {.to.kind = PLACE_ANYWHERE, .changes = UINT64_MAX};
    const cs_insn *decoded = effects->decoded;
    const uint8_t *bytes = instruction->bytes;
    size_t size = instruction->length;
    uint64_t address = instruction->address;
    cs_regs read, written;
    uint8_t read_count, written_count;
    if (instruction->is_filler || instruction_is_direct_jump(instruction))
        return (struct effect){0};
    if (!decoded || instruction->is_pinned || instruction_is_call(instruction) ||
        !cs_disasm_iter(effects->capstone, &bytes, &size, &address, effects->decoded) || size ||
        cs_regs_access(effects->capstone, decoded, read, &read_count, written, &written_count))
        return anything;
    const cs_x86 *x86 = &decoded->detail->x86;
    // These have a prefix in their name, as `rep stosq` does, or write a second operand.
    if (strchr(decoded->mnemonic, ' ') ||
        is_among(decoded, " xchg xadd cmpxchg mulx movsb movsw movsq stosb stosw stosd stosq ") ||
        (x86->op_count == 2 && x86->operands[0].type == X86_OP_MEM &&
         x86->operands[1].type == X86_OP_MEM))
        return anything;
    struct effect effect = {.needs = find_needs(decoded),
                            .is_arithmetic =
                                is_among(decoded, ARITHMETIC CONVERSIONS) ||
                                (decoded->id == X86_INS_LEA &&
                                 number_of(x86->operands[1].mem.base) != STACK_POINTER &&
                                 x86->operands[1].mem.base != X86_REG_RBP)};
    if (x86->op_count > 0 && !is_among(decoded, COMPARISONS))
        effect.to = place_of(&x86->operands[0]);
    if (x86->op_count > 1)
        effect.from = place_of(&x86->operands[1]);
    if (effect.to.kind == PLACE_REGISTER)
        effect.changes = register_bit(effect.to.number);
    // vzeroupper leaves the lower halves, which are all that matter here.
    for (size_t i = 0; decoded->id != X86_INS_VZEROUPPER && i < written_count; i++)
        effect.changes |= register_bit(number_of(written[i]));
    if (is_among(decoded, COMPARISONS))
        effect.changes = decoded->id == X86_INS_PUSH ? register_bit(STACK_POINTER) : 0;
    find_kind(decoded, &effect);
    for (size_t i = effect.kind == EFFECT_COPY; i < x86->op_count; i++)
        if (x86->operands[i].type == X86_OP_MEM)
            effect.memory = place_of(&x86->operands[i]);
    return effect;
}

// Accesses

// 0 for any but a general register.
static uint64_t value_of(unsigned name, const struct registers *registers)
{
    static const enum reg numbered[] = {RAX, RDX, RCX, RBX, RSI, RDI, RBP, RSP,
                                        R8,  R9,  R10, R11, R12, R13, R14, R15};
    const struct effect_place place = place_of(&(cs_x86_op){.type = X86_OP_REG, .reg = name});
    return (size_t)place.number < COUNT_OF(numbered)
               ? registers->general[numbered[place.number]] >> 8 * place.offset
               : 0;
}

static struct range range_of(const cs_x86_op *operand, const struct instruction *instruction,
                             const struct registers *registers)
{
    const x86_op_mem *memory = &operand->mem;
    uint64_t address = memory->disp + value_of(memory->index, registers) * memory->scale;
    address += memory->base == X86_REG_RIP ? instruction_end(instruction)
                                           : value_of(memory->base, registers);
    address += memory->segment == X86_REG_FS ? registers->thread_pointer : 0;
    return (struct range){address, address + operand->size};
}

static void find_write(const cs_insn *decoded, const struct registers *after,
                       struct memory_access *access)
{
    enum { ZERO_FLAG = 1 << 6 };
    static const struct {
        unsigned id;
        enum access_kind kind;
        int factor, constant;
    } writes[] = {
        {X86_INS_MOV, ACCESS_STORE, 1, 0},    {X86_INS_MOVABS, ACCESS_STORE, 1, 0},
        {X86_INS_MOVNTI, ACCESS_STORE, 1, 0}, {X86_INS_CMPXCHG, ACCESS_STORE, 1, 0},
        {X86_INS_ADD, ACCESS_ADD, 1, 0},      {X86_INS_SUB, ACCESS_ADD, -1, 0},
        {X86_INS_INC, ACCESS_ADD, 0, 1},      {X86_INS_DEC, ACCESS_ADD, 0, -1},
        {X86_INS_AND, ACCESS_AND, 1, 0},      {X86_INS_OR, ACCESS_OR, 1, 0},
        {X86_INS_XOR, ACCESS_XOR, 1, 0},      {X86_INS_NOT, ACCESS_XOR, 0, -1},
    };
    const cs_x86_op *source = &decoded->detail->x86.operands[1];
    const bool has_source = decoded->detail->x86.op_count == 2;
    const int number = has_source && source->type == X86_OP_REG ? number_of(source->reg) : 0;
    const uint64_t value = !has_source                  ? 0
                           : source->type == X86_OP_IMM ? (uint64_t)source->imm
                                                        : value_of(source->reg, after);
    const __auto_type row = array_find(each, writes, each->id == decoded->id);
    if (row && number != NO_NUMBER) {
        access->kind = row->kind;
        access->value = value * row->factor + row->constant;
    } else if (number >= FIRST_VECTOR && copy_size(decoded)) {
        access->kind = ACCESS_STORE;
        access->vector = number - FIRST_VECTOR;
    }
    access->knows_old = decoded->id == X86_INS_XCHG || decoded->id == X86_INS_XADD ||
                        decoded->id == X86_INS_CMPXCHG;
    access->old = decoded->id == X86_INS_CMPXCHG ? after->general[RAX] : value;
    // One that fails writes back what it found.
    if (decoded->id == X86_INS_CMPXCHG && !(after->flags & ZERO_FLAG))
        access->value = access->old;
}

struct memory_access effects_access(struct effects *effects, const struct instruction *instruction,
                                    const struct registers *trapped)
{
    struct memory_access access = {ACCESS_UNKNOWN, .vector = -1};
    const cs_insn *decoded = effects->decoded;
    const uint8_t *bytes = instruction->bytes;
    size_t size = instruction->length;
    uint64_t address = instruction->address;
    if (!decoded || !cs_disasm_iter(effects->capstone, &bytes, &size, &address, effects->decoded))
        return access;
    const cs_x86 *x86 = &decoded->detail->x86;
    const cs_x86_op *operand =
        items_find(each, x86->operands, x86->op_count, each->type == X86_OP_MEM);
    // The string instructions have moved their pointers on, and the rest have none in the operands.
    access.pushes = decoded->id == X86_INS_PUSH || instruction_is_call(instruction);
    access.repeats = string_starts_with(decoded->mnemonic, "rep") && operand;
    if (access.pushes || access.repeats ||
        (x86->opcode[0] >= 0xa4 && x86->opcode[0] <= 0xaf && operand))
        return access;
    if (decoded->id == X86_INS_POP || decoded->id == X86_INS_LEAVE)
        return (struct memory_access){operand ? ACCESS_UNKNOWN : ACCESS_READ, .vector = -1};
    if (!operand || instruction->is_filler || decoded->id == X86_INS_LEA)
        return (struct memory_access){ACCESS_NONE, .vector = -1};
    // A load may have overwritten the register that had its address.
    if ((operand != x86->operands && decoded->id != X86_INS_XCHG) ||
        is_among(decoded, COMPARISONS " div idiv mul imul jmp "))
        return (struct memory_access){ACCESS_READ, .vector = -1};
    access.range = range_of(operand, instruction, trapped);
    if (operand == x86->operands)
        find_write(decoded, trapped, &access);
    return access;
}
