// The code of a struct hook_filter. It is all that a script's function pays if it has no probe. It
// saves the same registers as a guard, and changes no flag.
#include "lang/aarch64/hook.h"

enum { WORD = sizeof(uint64_t), WORD_BITS = 3 };

// Where a register or a slot of the stack is, now that some registers have been saved.
static void emit_start(struct assembler *as, struct operand start, enum reg to)
{
    static const int8_t saved_at[REG_COUNT] = {[X16] = SAVED_X16 + 1,
                                               [X17] = SAVED_X16 + WORD + 1,
                                               [X15] = SAVED_X15 + 1,
                                               [X30] = SAVED_X30 + 1};
    const int64_t displacement = start.displacement + (start.base == SP ? SAVED_SIZE : 0);
    enum reg base = start.base;
    if (saved_at[base]) {
        asm_load(as, to, at_reg(SP, saved_at[base] - 1));
        base = to;
    }
    if (start.is_memory)
        asm_load(as, to, at_reg(base, displacement));
    else
        asm_add(as, to, base, displacement);
}

// As script_cache_key() and script_cache_index(), for the address in x16 and any salt in x17.
// Leaves 0 in x17 if the word is the key. That leads to no other data, so it needs no ordering.
static void emit_lookup(struct assembler *as, enum hook_filter_kind kind, bool has_salt,
                        struct emitted_filter *emitted)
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
    emitted->literals[emitted->literal_count++] = asm_branch_forward(as, 0x58000000 | X15); // ldr
    if (has_salt) {
        asm_word(as, 0x927df000 | X16 << 5 | X16); // and #-8, since a reference may have tags
        asm_alu_shifted(as, ALU_ADD, X17, X17, X17, SCRIPT_SALT_SHIFT);
        asm_extract(as, X17, X17, 0, ADDRESS_BITS, false);
        asm_alu(as, ALU_XOR, X17, X17, X16);
    } else if (kind == FILTER_LUA_PC) {
        asm_load(as, X17, at_reg(X15, offsetof(struct script_process, lua.stepping)));
        asm_alu(as, ALU_ADD, X17, X17, X16);
    } else {
        asm_move(as, X17, X16);
    }
    asm_extract(as, X16, X16, sets[kind].shift, __builtin_ctz(sets[kind].words), false);
    asm_alu_shifted(as, ALU_ADD, X15, X15, X16, WORD_BITS);
    asm_load(as, X16, at_reg(X15, sets[kind].offset));
    asm_alu(as, ALU_XOR, X17, X17, X16);
}

// If the first pointer leads to any of the tail's bits, the state must pass too.
static void emit_tail_test(struct assembler *as, const struct hook_filter *filter,
                           struct emitted_filter *emitted)
{
    asm_load_sized(as, X16, at_reg(X30, filter->tail_member), filter->tail_bits > UINT8_MAX ? 4 : 1,
                   false);
    asm_constant(as, X17, filter->tail_bits);
    asm_alu(as, ALU_AND, X16, X16, X17);
    const struct pending_jump is_plain = asm_branch_forward(as, branch_if_zero(X16, true));
    emit_start(as, filter->start, X16);
    emit_lookup(as, FILTER_LUA_STATE, false, emitted);
    emitted->tail = asm_branch_forward(as, branch_if_zero(X17, false));
    asm_land(as, is_plain);
}

// It comes just after a call, where the flags are dead.
static struct emitted_filter emit_status_test(struct assembler *as)
{
    asm_word(as, 0x7100041f); // cmp w0, #1, which is a yield
    const struct pending_jump miss = asm_branch_forward(as, branch_if(CC_GT));
    return (struct emitted_filter){.loads = asm_here(as), .miss = miss};
}

struct emitted_filter native_emit_filter(struct assembler *as, const struct hook_filter *filter)
{
    if (filter->kind == FILTER_LUA_STATUS)
        return emit_status_test(as);
    hook_emit_save(as);
    struct emitted_filter emitted = {.loads = asm_here(as)};
    emit_start(as, filter->start, filter->length ? X30 : X16);
    for (size_t i = 0; i < filter->length; i++) {
        const bool is_last = i + 1 == filter->length;
        asm_load(as, X16, at_reg(X30, filter->path[i]));
        if (is_last && filter->salt)
            asm_load(as, X17, at_reg(X30, filter->salt));
        if (!is_last)
            asm_move(as, X30, X16);
        if (i == 0 && !is_last && filter->tail_bits)
            emit_tail_test(as, filter, &emitted);
    }
    emit_lookup(as, filter->kind, filter->salt, &emitted);
    emitted.miss = asm_branch_forward(as, branch_if_zero(X17, false));
    hook_emit_restore(as);
    return emitted;
}

void native_emit_filter_miss(const struct native *native, struct assembler *as,
                             const struct hook_filter *filter, struct emitted_filter *emitted)
{
    if (filter->kind == FILTER_LUA_STATUS) {
        asm_land(as, emitted->miss);
        return;
    }
    for (size_t i = 0; i < emitted->literal_count; i++)
        asm_land(as, emitted->literals[i]);
    asm_integer(as, (uintptr_t)native->linkage.env.scripts, WORD);
    if (emitted->tail.end)
        asm_land(as, emitted->tail);
    asm_land(as, emitted->miss);
    hook_emit_restore(as);
}
