// From an address to its rule. A target can write the map and the tables that it reads, so each
// number is read once and checked.
#include "lang/runtime/unwind/unwind.h"

#include <stdatomic.h>

#include <string.h>

const volatile void *unwind_bytes(const struct unwinder *unwinder, uint64_t offset, uint64_t size)
{
    const bool fits = offset <= unwinder->tables_size && size <= unwinder->tables_size - offset;
    return offset && fits ? (const volatile void *)(unwinder->tables + offset) : NULL;
}

// For a table or a rule.
static const volatile void *unwind_words(const struct unwinder *unwinder, uint64_t offset,
                                         uint64_t size)
{
    return offset % sizeof(uint32_t) ? NULL : unwind_bytes(unwinder, offset, size);
}

const volatile struct unwind_rule *unwind_rule_at(const struct unwinder *unwinder, uint64_t offset,
                                                  size_t *step_count)
{
    const volatile struct unwind_rule *rule = unwind_words(unwinder, offset, sizeof *rule);
    *step_count = rule ? rule->step_count : 0;
    if (*step_count < 2 || *step_count > UNWIND_COLUMNS)
        return NULL;
    return unwind_bytes(unwinder, offset, sizeof *rule + *step_count * sizeof(struct unwind_step));
}

void unwind_refresh(const struct unwinder *unwinder)
{
    const uint64_t generation =
        atomic_load_explicit(&unwinder->map->generation, memory_order_acquire);
    if (unwinder->cache->generation == generation)
        return;
    memset(unwinder->cache->memos, 0, sizeof unwinder->cache->memos);
    unwinder->cache->generation = generation;
}

static bool lookup_module(const volatile struct unwind_map *map, uint64_t address,
                          struct unwind_module *module)
{
    size_t low = 0, high = min_u64(map->count, UNWIND_MOST_MODULES);
    while (low < high) {
        const size_t middle = low + (high - low) / 2;
        *module = map->modules[middle];
        if (address < module->start)
            high = middle;
        else if (address >= module->end)
            low = middle + 1;
        else
            return true;
    }
    return false;
}

// Returns the row's `rule`.
static uint32_t lookup_row(const struct unwinder *unwinder, uint64_t table_offset, uint64_t offset)
{
    const volatile struct unwind_table *table = unwind_words(unwinder, table_offset, sizeof *table);
    size_t low = 0, high = table ? table->row_count : 0;
    if (!high || !unwind_bytes(unwinder, table_offset, sizeof *table + high * sizeof *table->rows))
        return ROW_NO_RULE;
    while (low < high) {
        const size_t middle = low + (high - low) / 2;
        if (table->rows[middle].start <= offset)
            low = middle + 1;
        else
            high = middle;
    }
    return low ? table->rows[low - 1].rule : ROW_NOT_CODE;
}

static enum unwind_shape lookup_shape(const volatile struct unwind_rule *rule, size_t step_count,
                                      struct unwind_memo *memo)
{
    const struct unwind_step cfa = rule->steps[0], caller = rule->steps[1];
    if (caller.method == METHOD_UNDEFINED)
        return SHAPE_OUTERMOST;
    if (rule->is_signal_frame || cfa.method != METHOD_REGISTER || caller.method != METHOD_AT_CFA ||
        caller.value != -(int32_t)sizeof(uint64_t))
        return SHAPE_GENERAL;
    memo->cfa_offset = cfa.value;
    for (size_t i = 2; i < step_count; i++) {
        const struct unwind_step step = rule->steps[i];
        if (step.column == UNWIND_STACK_POINTER)
            return SHAPE_GENERAL;
        if (step.column != UNWIND_FRAME_POINTER)
            continue;
        if (step.method != METHOD_AT_CFA || step.value >= 0 || step.value < INT16_MIN)
            return SHAPE_GENERAL;
        memo->frame_pointer_offset = (int16_t)step.value;
    }
    return cfa.base == UNWIND_STACK_POINTER   ? SHAPE_FROM_STACK_POINTER
           : cfa.base == UNWIND_FRAME_POINTER ? SHAPE_FROM_FRAME_POINTER
                                              : SHAPE_GENERAL;
}

static void lookup_in_module(const struct unwinder *unwinder, const struct unwind_module *module,
                             uint64_t address, struct unwind_memo *memo)
{
    const bool returns = memo->key & FRAME_RETURNS;
    const uint64_t offset = address - module->start + module->skipped;
    const uint32_t row = lookup_row(unwinder, module->table, offset - returns);
    size_t step_count = 0;
    const volatile struct unwind_rule *rule =
        row > ROW_NOT_CODE ? unwind_rule_at(unwinder, module->table + row, &step_count) : NULL;
    // No call returns to a signal's trampoline, or to a function that follows padding, such as the
    // one at the bottom of a coroutine's stack. Those addresses were put there.
    bool was_planted = rule && rule->is_signal_frame;
    if (rule) {
        memo->rule = module->table + row;
        memo->shape = lookup_shape(rule, step_count, memo);
    } else if (row == ROW_NOT_CODE) {
        memo->shape = SHAPE_NOT_CODE;
    } else if (returns && lookup_row(unwinder, module->table, offset) > ROW_NOT_CODE) {
        memo->shape = SHAPE_OUTERMOST;
        was_planted = true;
    }
    memo->word =
        frame_in_module(module->id, offset) | (returns && !was_planted ? FRAME_RETURNS : 0);
}

__attribute__((noinline)) const struct unwind_memo *unwind_learn(const struct unwinder *unwinder,
                                                                 uint64_t key)
{
    const uint64_t address = key % FRAME_RETURNS, returns = key & FRAME_RETURNS;
    struct unwind_module module;
    struct unwind_memo *pair = unwind_memo_pair(unwinder->cache, key);
    pair[1] = pair[0];
    pair[0] = (struct unwind_memo){.key = key, .shape = SHAPE_UNKNOWN};
    if (lookup_module(unwinder->map, address - (returns != 0), &module))
        lookup_in_module(unwinder, &module, address, pair);
    else
        pair->word = frame_loose(unwinder->map->space, address) | returns;
    return pair;
}

uint64_t unwind_locate(const struct unwinder *unwinder, uint64_t address)
{
    struct unwind_module module;
    return lookup_module(unwinder->map, address, &module)
               ? frame_in_module(module.id, address - module.start + module.skipped)
               : frame_loose(unwinder->map->space, address);
}
