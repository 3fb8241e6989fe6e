// The code of lang/native/shortcut.h. Only rcx is free, and the flags must be kept.
#include "base/unshare.h"
#include "lang/x86_64/fast/lean.h"
#include "lang/x86_64/general/trampoline.h"

struct shortcut_site {
    struct assembler *as;
    const struct hook *hook;
    uint64_t variables; // the address of SPACE_GLOBALS
};

static struct operand spare_word(void)
{
    return at_gs(offsetof(struct block, thread_stack));
}

static struct operand builtin_place(const struct shortcut_site *site, int64_t builtin)
{
    const struct hook *hook = site->hook;
    const unsigned place = shortcut_place(hook, builtin);
    if (place < REG_COUNT)
        return place == RCX ? at_reg(RSP, 0) : in_reg(place);
    asm_constant(site->as, RCX, place == VALUE_EXIT_OFFSET ? hook->offset : 0);
    return in_reg(RCX);
}

static void emit_value(const struct shortcut_site *site, struct simple_value value)
{
    struct operand place = in_reg(RCX);
    if (value.source == SIMPLE_CONSTANT) {
        asm_constant(site->as, RCX, value.number);
    } else if (value.source == SIMPLE_BUILTIN) {
        place = builtin_place(site, value.number);
    } else if (value.source == SIMPLE_SELF) {
        place = at_gs((int64_t)(offsetof(struct block, self) + value.number * sizeof(uint64_t)));
    } else {
        asm_constant(site->as, RCX, site->variables + value.number);
        place = at_reg(RCX, 0);
    }
    emit_load_extended(site->as, RCX, place, value.size, value.is_signed);
}

// Returns a jump that is taken if the test gives `outcome`.
static struct pending_jump emit_test(const struct shortcut_site *site, struct shortcut_test test,
                                     bool outcome)
{
    struct assembler *as = site->as;
    const enum condition wanted =
        condition_of(test.comparison, test.is_signed) ^ (test.is_negated == outcome);
    emit_value(site, test.value);
    if (wanted == CC_E || wanted == CC_NE) {
        asm_lea(as, RCX, at_reg(RCX, -(int64_t)test.constant));
    } else {
        asm_store(as, spare_word(), RAX);
        emit_flags_to_ax(as);
        emit_arithmetic_immediate(as, 8, ALU_COMPARE, in_reg(RCX), test.constant);
        emit_set(as, wanted, RCX);
        emit_flags_from_ax(as);
        asm_load(as, RAX, spare_word());
    }
    // jrcxz is the one branch that needs no flag, and it is short.
    struct pending_jump stay = asm_short_forward(as, OPCODE_JRCXZ);
    if (wanted == CC_E) {
        const struct pending_jump is_zero = stay;
        stay = asm_short_forward(as, OPCODE_JMP_SHORT);
        asm_land(as, is_zero);
    }
    const struct pending_jump jump = asm_jump_forward(as);
    asm_land(as, stay);
    return jump;
}

static void emit_increase(struct assembler *as, struct operand word, int64_t amount)
{
    asm_load(as, RCX, word);
    asm_lea(as, RCX, at_reg(RCX, amount));
    asm_store(as, word, RCX);
}

static void emit_addition(const struct shortcut_site *site, const struct shortcut *shortcut)
{
    struct assembler *as = site->as;
    const struct simple_value addend = shortcut->addend;
    const int64_t updates =
        (int64_t)(offsetof(struct block, totals) + shortcut->totals * sizeof(uint64_t));
    const struct operand total = at_gs(updates + (int64_t)sizeof(uint64_t));
    if (addend.source == SIMPLE_CONSTANT && addend.number > 0 && addend.number <= INT32_MAX) {
        emit_increase(as, total, addend.number);
        return;
    }
    emit_value(site, addend);
    asm_store(as, spare_word(), RAX);
    asm_load(as, RAX, total);
    asm_lea(as, RAX, at_index(RAX, RCX, 1, 0));
    asm_store(as, total, RAX);
    asm_load(as, RAX, spare_word());
    emit_increase(as, at_gs(updates), 1);
}

// Emits all that a clause does that only adds.
static void emit_whole(const struct shortcut_site *site, const struct shortcut *shortcut)
{
    if (shortcut->test.value.source == SIMPLE_NONE) {
        emit_addition(site, shortcut);
    } else {
        const struct pending_jump skip = emit_test(site, shortcut->test, false);
        emit_addition(site, shortcut);
        asm_land(site->as, skip);
    }
}

// Returns a jump that is taken if every clause's test fails.
static struct pending_jump emit_filter(const struct shortcut_site *site,
                                       const struct shortcut_list *list)
{
    struct pending_jump passes[MOST_SHORTCUTS];
    for (size_t i = 0; i + 1 < list->count; i++)
        passes[i] = emit_test(site, list->items[i]->test, true);
    const struct pending_jump skip = emit_test(site, list->items[list->count - 1]->test, false);
    for (size_t i = 0; i + 1 < list->count; i++)
        asm_land(site->as, passes[i]);
    return skip;
}

void fast_emit_body(const struct fast_paths *fast, struct assembler *as,
                    const struct native *native, const struct hook *hook, unsigned stack_shift)
{
    const struct linkage *linkage = &native->linkage;
    const struct shortcut_site site = {as, hook, (uintptr_t)linkage->env.variables};
    const struct shortcut_list list = shortcuts_at(native->shortcuts.items, hook);
    const bool only_adds = list.only_adds, is_filtered = list.is_filtered;
    for (size_t i = 0; (only_adds || is_filtered) && i < list.count; i++)
        emit_store_true(as, at_gs(list.items[i]->mark));
    if (only_adds) {
        for (size_t i = 0; i < list.count; i++)
            emit_whole(&site, list.items[i]);
        return;
    }
    const struct pending_jump past_call =
        is_filtered ? emit_filter(&site, &list) : (struct pending_jump){0};
    const uint64_t lean =
        stack_shift == lean_stack_shift(hook->convention) ? lean_entry(fast, linkage, hook) : 0;
    trampoline_emit_call(as, lean ? lean : linkage->trampoline, hook, stack_shift);
    if (is_filtered)
        asm_land(as, past_call);
}

struct tier_choice fast_tier(const struct fast_paths *fast, const struct native *native,
                             const struct hook *hook)
{
    return shortcuts_at(native->shortcuts.items, hook).only_adds
               ? (struct tier_choice){TIER_INLINE, NULL}
               : lean_tier(fast, &native->linkage, hook);
}

void fast_unshare(struct fast_paths *fast)
{
    map_unshare(&fast->escapes);
    map_unshare(&fast->entries);
    map_unshare(&fast->obstacles);
    vector_unshare(&fast->distances);
}

void fast_deinit(struct fast_paths *fast)
{
    map_deinit(&fast->escapes);
    map_deinit(&fast->entries);
    map_deinit(&fast->obstacles);
    vector_deinit(&fast->distances);
}
