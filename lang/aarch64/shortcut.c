#include "lang/aarch64/shortcut.h"

enum { WORD = sizeof(uint64_t) };

// Leaves it in x15.
static void emit_value(const struct shortcut_site *site, struct simple_value value)
{
    struct assembler *as = site->as;
    const unsigned index =
        value.source == SIMPLE_BUILTIN ? shortcut_place(site->hook, value.number) : 0;
    struct operand place = in_reg(X15);
    if (value.source == SIMPLE_CONSTANT) {
        asm_constant(as, X15, value.number);
    } else if (value.source == SIMPLE_SELF) {
        place = at_reg(X16, (int64_t)offsetof(struct block, self) + value.number * WORD);
    } else if (value.source == SIMPLE_GLOBAL) {
        asm_constant(as, X15, site->variables + value.number);
        place = at_reg(X15, 0);
    } else if (index < REG_COUNT) {
        place = in_reg(index);
    } else {
        asm_constant(as, X15, index == VALUE_EXIT_OFFSET ? site->hook->offset : 0);
    }
    asm_load_sized(as, X15, place, value.size, value.is_signed);
}

// Returns a jump that is taken if the test gives `outcome`.
static struct pending_jump emit_test(const struct shortcut_site *site, struct shortcut_test test,
                                     bool outcome)
{
    struct assembler *as = site->as;
    const enum condition wanted =
        condition_of(test.comparison, test.is_signed) ^ (test.is_negated == outcome);
    emit_value(site, test.value);
    asm_constant(as, X17, test.constant);
    if (wanted == CC_EQ || wanted == CC_NE) {
        asm_alu(as, ALU_XOR, X15, X15, X17);
    } else {
        asm_read_flags(as, X30);
        asm_compare(as, X15, X17);
        asm_set(as, X15, wanted);
        asm_write_flags(as, X30);
    }
    return asm_branch_forward(as, branch_if_zero(X15, wanted == CC_EQ));
}

// Adds x15, or else 1. Only this thread writes its totals, and they lead to no other data. So they
// need no ordering, and nor do the marks or a plain read of a global variable.
static void emit_increase(struct assembler *as, int64_t offset, bool by_one)
{
    asm_load(as, X17, at_reg(X16, offset));
    if (by_one)
        asm_add(as, X17, X17, 1);
    else
        asm_alu(as, ALU_ADD, X17, X17, X15);
    asm_store_sized(as, at_reg(X16, offset), X17, WORD, X30);
}

static void emit_addition(const struct shortcut_site *site, const struct shortcut *shortcut)
{
    const struct simple_value addend = shortcut->addend;
    const int64_t updates =
        (int64_t)offsetof(struct block, totals) + (int64_t)shortcut->totals * WORD;
    const bool is_constant = addend.source == SIMPLE_CONSTANT,
               is_one = is_constant && addend.number == 1;
    if (!is_one)
        emit_value(site, addend);
    emit_increase(site->as, updates + WORD, is_one);
    if (!is_constant || addend.number <= 0)
        emit_increase(site->as, updates, true);
}

static void emit_marks(struct assembler *as, const struct shortcut_list *list)
{
    asm_constant(as, X17, true);
    for (size_t i = 0; i < list->count; i++)
        asm_store_sized(as, at_reg(X16, list->items[i]->mark), X17, 1, X30);
}

void shortcut_emit_additions(const struct shortcut_site *site, const struct shortcut_list *list)
{
    emit_marks(site->as, list);
    for (size_t i = 0; i < list->count; i++) {
        const struct shortcut *shortcut = list->items[i];
        const bool has_test = shortcut->test.value.source != SIMPLE_NONE;
        const struct pending_jump fails =
            has_test ? emit_test(site, shortcut->test, false) : (struct pending_jump){0};
        emit_addition(site, shortcut);
        if (has_test)
            asm_land(site->as, fails);
    }
}

struct pending_jump shortcut_emit_tests(const struct shortcut_site *site,
                                        const struct shortcut_list *list)
{
    struct pending_jump passes[MOST_SHORTCUTS];
    emit_marks(site->as, list);
    for (size_t i = 0; i + 1 < list->count; i++)
        passes[i] = emit_test(site, list->items[i]->test, true);
    const struct pending_jump fails = emit_test(site, list->items[list->count - 1]->test, false);
    for (size_t i = 0; i + 1 < list->count; i++)
        asm_land(site->as, passes[i]);
    return fails;
}
