#include "lang/x86_64/filter.h"

#include "lang/x86_64/general/instructions.h"

enum { WORD = sizeof(uint64_t), WORD_BITS = 3, SPARE_BITS = 64 - ADDRESS_BITS };

// The last holds the flags, if they are kept.
static const enum reg borrowed[] = {RCX, RDX, RAX};

static size_t borrowed_count(const struct hook_filter *filter)
{
    return COUNT_OF(borrowed) - !filter->keeps_flags;
}

static struct operand saved(size_t index)
{
    return at_reg(RSP, -(int64_t)(index + 1) * WORD);
}

static void emit_restore(struct assembler *as, const struct hook_filter *filter)
{
    if (filter->keeps_flags)
        emit_flags_from_ax(as);
    for (size_t i = 0; i < borrowed_count(filter); i++)
        asm_load(as, borrowed[i], saved(i));
}

struct filter_writer {
    struct assembler *as;
    const struct hook_filter *filter;
    struct emitted_filter *emitted;
    uint64_t literal; // holds the address of the process's struct script_process, once it is placed
};

static struct operand literal_operand(const struct filter_writer *writer)
{
    return at_address(writer->literal ?: asm_here(writer->as));
}

// The instruction that has just been emitted ends with the literal's displacement.
static void note_literal(const struct filter_writer *writer)
{
    struct emitted_filter *emitted = writer->emitted;
    if (!writer->literal)
        emitted->literals[emitted->literal_count++] =
            (struct pending_jump){writer->as->bytes.count, sizeof(int32_t)};
}

static void emit_start(struct assembler *as, const struct hook_filter *filter, enum reg to)
{
    if (filter->start.is_memory)
        asm_load(as, to, filter->start);
    else
        asm_lea(as, to, at_reg((enum reg)filter->start.base, filter->start.displacement));
}

// Leaves the first pointer of the path in rdx, or all of it in rcx.
static void emit_first_load(struct assembler *as, const struct hook_filter *filter)
{
    enum reg holder = (enum reg)filter->start.base;
    if (filter->length == 0) {
        emit_start(as, filter, RCX);
        return;
    }
    if (filter->start.is_memory || filter->start.displacement || holder == RCX)
        emit_start(as, filter, holder = RDX);
    asm_load(as, filter->length == 1 ? RCX : RDX, at_reg(holder, filter->path[0]));
    if (filter->length == 1 && filter->salt)
        asm_load(as, RDX, at_reg(holder, filter->salt));
}

// Leaves the address that is looked up in rcx, and the salt in rdx.
static void emit_other_loads(struct assembler *as, const struct hook_filter *filter)
{
    for (size_t i = 1; i < filter->length; i++)
        asm_load(as, i + 1 < filter->length ? RDX : RCX, at_reg(RDX, filter->path[i]));
    if (filter->length > 1 && filter->salt)
        asm_load(as, RDX, at_reg(RDX, filter->salt));
}

// As script_cache_key() and script_cache_index(). Sets the zero flag if the word is the key.
static void emit_lookup(const struct filter_writer *writer, enum hook_filter_kind kind)
{
    static const struct {
        uint32_t offset, shift, words;
    } sets[] = {
        [FILTER_CODE] = {offsetof(struct script_process, cache), SCRIPT_CACHE_SHIFT,
                         SCRIPT_CACHE_WORDS},
        [FILTER_LUA_STATE] = {offsetof(struct script_process, lua.idle_states), LUA_STATE_SHIFT,
                              LUA_STATE_WORDS},
        [FILTER_LUA_PC] = {offsetof(struct script_process, lua.idle_pcs), LUA_PC_SHIFT,
                           LUA_PC_WORDS},
    };
    struct assembler *as = writer->as;
    if (writer->filter->salt) {
        emit_arithmetic_immediate(as, 8, ALU_AND, in_reg(RCX), -WORD); // a reference may have tags
        asm_modrm_immediate(as, 8, 0x69, RDX, in_reg(RDX), SCRIPT_SALT_FACTOR << SPARE_BITS,
                            4); // imul
        emit_shift(as, SHIFT_RIGHT, RDX, SPARE_BITS);
        emit_arithmetic(as, ALU_XOR, RDX, in_reg(RCX));
    } else if (kind == FILTER_LUA_PC) {
        asm_load(as, RDX, literal_operand(writer));
        note_literal(writer);
        asm_load(as, RDX, at_reg(RDX, offsetof(struct script_process, lua.stepping)));
        emit_arithmetic(as, ALU_ADD, RDX, in_reg(RCX));
    } else {
        asm_load(as, RDX, in_reg(RCX));
    }
    if (sets[kind].shift < WORD_BITS)
        emit_shift(as, SHIFT_LEFT, RCX, WORD_BITS - sets[kind].shift);
    else
        emit_shift(as, SHIFT_RIGHT, RCX, sets[kind].shift - WORD_BITS);
    emit_arithmetic_immediate(as, 4, ALU_AND, in_reg(RCX), (int32_t)(sets[kind].words - 1) * WORD);
    emit_arithmetic(as, ALU_ADD, RCX, literal_operand(writer));
    note_literal(writer);
    emit_arithmetic(as, ALU_COMPARE, RDX, at_reg(RCX, sets[kind].offset));
}

static struct pending_jump emit_tail_test(struct assembler *as, const struct hook_filter *filter)
{
    const size_t width = filter->tail_bits > UINT8_MAX ? 4 : 1;
    asm_modrm_immediate(as, width, width == 1 ? 0xf6 : 0xf7, 0, at_reg(RDX, filter->tail_member),
                        (int32_t)filter->tail_bits, width); // test
    return asm_branch_forward(as, CC_NE);
}

// Goes back to `rejoin` if the state passes, and else falls through.
static void emit_state_test(const struct filter_writer *writer, uint64_t rejoin)
{
    struct assembler *as = writer->as;
    const enum reg start = (enum reg)writer->filter->start.base;
    const enum reg *lent = items_find(reg, borrowed, borrowed_count(writer->filter), *reg == start);
    struct hook_filter filter = *writer->filter;
    if (lent)
        filter.start = saved(lent - borrowed);
    emit_start(as, &filter, RCX);
    emit_lookup(writer, FILTER_LUA_STATE);
    const struct pending_jump is_busy = asm_branch_forward(as, CC_NE);
    emit_first_load(as, &filter);
    asm_jump(as, rejoin);
    asm_land(as, is_busy);
}

// It comes just after a call, where the flags are dead.
static struct emitted_filter emit_status_test(struct assembler *as)
{
    enum { YIELDED = 1 };
    emit_arithmetic_immediate(as, 4, ALU_COMPARE, in_reg(RAX), YIELDED);
    const struct pending_jump miss = asm_branch_forward(as, CC_G);
    return (struct emitted_filter){.loads = asm_here(as), .miss = miss};
}

struct emitted_filter filter_emit(struct assembler *as, const struct hook_filter *filter)
{
    if (filter->kind == FILTER_LUA_STATUS)
        return emit_status_test(as);
    struct emitted_filter emitted = {0};
    for (size_t i = 0; i < borrowed_count(filter); i++)
        asm_store(as, saved(i), borrowed[i]);
    emitted.loads = asm_here(as);
    emit_first_load(as, filter);
    if (filter->keeps_flags)
        emit_flags_to_ax(as);
    if (filter->tail_bits)
        emitted.tail = emit_tail_test(as, filter);
    emitted.rejoin = asm_here(as);
    emit_other_loads(as, filter);
    emit_lookup(&(struct filter_writer){as, filter, &emitted, 0}, filter->kind);
    emitted.miss = asm_branch_forward(as, CC_NE);
    emit_restore(as, filter);
    return emitted;
}

void filter_emit_miss(struct assembler *as, const struct hook_filter *filter,
                      struct emitted_filter *emitted, uint64_t scripts)
{
    if (filter->kind == FILTER_LUA_STATUS) {
        asm_land(as, emitted->miss);
        return;
    }
    const struct filter_writer writer = {as, filter, emitted, asm_here(as)};
    for (size_t i = 0; i < emitted->literal_count; i++)
        asm_land(as, emitted->literals[i]);
    asm_integer(as, scripts, WORD);
    if (filter->tail_bits) {
        asm_land(as, emitted->tail);
        emit_state_test(&writer, emitted->rejoin);
    }
    asm_land(as, emitted->miss);
    emit_restore(as, filter);
}

void filter_unwind(const struct hook_filter *filter, struct memory_reader memory,
                   struct registers *registers)
{
    for (size_t i = 0; i < borrowed_count(filter); i++)
        memory.read(memory.context, registers->general[RSP] + saved(i).displacement,
                    &registers->general[borrowed[i]], WORD);
}
