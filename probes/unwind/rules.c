#include "probes/unwind/rules.h"

#include <string.h>

enum {
    MOST_ROWS = 1 << 25,
    MOST_RULE_BYTES = 64 << 20,
    FIRST_RULE = sizeof(struct unwind_rule), // so that none is taken for a ROW_ value
};

struct register_rule rule_of_return_address(void)
{
    return RETURN_SLOT_SIZE
               ? (struct register_rule){true, METHOD_AT_CFA, .value = -RETURN_SLOT_SIZE}
               : (struct register_rule){true, METHOD_REGISTER, .base = UNWIND_RETURN_REGISTER};
}

struct frame_rules rules_plain(unsigned base, int64_t distance)
{
    struct frame_rules rules = {0};
    rules.columns[COLUMN_CFA] =
        (struct register_rule){true, METHOD_REGISTER, base, .value = distance};
    rules.columns[COLUMN_RETURN_ADDRESS] = rule_of_return_address();
    return rules;
}

static bool is_expression(const struct register_rule *rule)
{
    return rule->method == METHOD_EXPRESSION || rule->method == METHOD_AT_EXPRESSION;
}

// A caller has no use for a register that calls destroy, unless a signal interrupted it.
static size_t choose_columns(const struct frame_rules *rules, uint8_t *columns)
{
    const unsigned wanted = UNWIND_PRESERVED | 1U << UNWIND_STACK_POINTER;
    size_t count = 0;
    columns[count++] = COLUMN_CFA;
    columns[count++] = COLUMN_RETURN_ADDRESS;
    for (unsigned column = 0; column < UNWIND_REGISTERS; column++)
        if (rules->columns[column].is_set && (rules->is_signal_frame || wanted >> column & 1))
            columns[count++] = column;
    return count;
}

static bool pack(const struct frame_rules *rules, struct text *packed)
{
    uint8_t columns[UNWIND_COLUMNS];
    struct unwind_step steps[UNWIND_COLUMNS];
    const struct unwind_rule head = {choose_columns(rules, columns), rules->is_signal_frame,
                                     rules->may_be_outermost};
    const size_t steps_size = head.step_count * sizeof *steps;
    size_t end = sizeof head + steps_size;
    for (size_t i = 0; i < head.step_count; i++) {
        const struct register_rule *rule = &rules->columns[columns[i]];
        // Until the return address is saved, nothing need be said of the register that has it.
        const struct register_rule in_register = rule_of_return_address();
        if (i == 1 && !rule->is_set && !RETURN_SLOT_SIZE)
            rule = &in_register;
        const size_t size = is_expression(rule) ? rule->size : 0;
        const int64_t value = is_expression(rule) ? (int64_t)end : rule->value;
        if ((i < 2 && !rule->is_set) || size > UINT8_MAX || value != (int32_t)value)
            return false;
        steps[i] = (struct unwind_step){columns[i], rule->method, rule->base, size, (int32_t)value};
        end += size;
    }
    text_truncate(packed, 0);
    text_append(packed, &head, sizeof head);
    text_append(packed, steps, steps_size);
    for (size_t i = 0; i < head.step_count; i++)
        if (steps[i].size)
            text_append(packed, rules->columns[columns[i]].expression, steps[i].size);
    text_repeat(packed, 0, align_up(end, sizeof(uint32_t)) - end);
    return true;
}

static uint32_t intern(struct rule_set *set, const struct text *rule)
{
    const uint64_t hash = hash_bytes(rule->bytes, rule->length);
    const uintptr_t known = (uintptr_t)map_get(&set->by_hash, hash);
    if (known && rule->length <= set->rules.length - known &&
        memcmp(set->rules.bytes + known, rule->bytes, rule->length) == 0)
        return known;
    if (!set->rules.length)
        text_repeat(&set->rules, 0, FIRST_RULE);
    const uintptr_t offset = set->rules.length;
    if (offset > MOST_RULE_BYTES)
        return ROW_NO_RULE;
    text_append(&set->rules, rule->bytes, rule->length);
    map_put(&set->by_hash, hash, (void *)offset);
    return offset;
}

// Code beyond the first 4 GB of a module gets no rules.
static uint32_t offset_of(const struct rule_set *set, uint64_t address)
{
    return min_u64(address - set->origin, UINT32_MAX);
}

void rules_begin(struct rule_set *set, struct range range)
{
    vector_push(&set->runs,
                {offset_of(set, range.start), offset_of(set, range.end), set->rows.count, 0});
}

void rules_add(struct rule_set *set, uint64_t address, const struct frame_rules *rules)
{
    struct rule_run *run = &vector_last(&set->runs);
    const uint32_t start = offset_of(set, address);
    if (start < run->start || start >= run->end ||
        (run->count && start < vector_last(&set->rows).start))
        return;
    if (set->rows.count == MOST_ROWS) {
        run->end = start;
        return;
    }
    const bool is_usable = rules && pack(rules, &set->packed);
    vector_push(&set->rows, {start, is_usable ? intern(set, &set->packed) : ROW_NO_RULE});
    run->count++;
}

bool rules_cover(const struct rule_set *set, uint64_t address, uint64_t *next)
{
    const uint32_t offset = offset_of(set, address);
    vector_each(run, &set->runs) {
        if (run->start > offset)
            *next = min_u64(*next, set->origin + run->start);
        else if (run->end > offset)
            return true;
    }
    return false;
}

static int compare_runs(const void *a, const void *b)
{
    const struct rule_run *left = a, *right = b;
    return left->start != right->start ? compare_u64(left->start, right->start)
                                       : compare_u64(left->first, right->first);
}

typedef VECTOR(struct unwind_row) unwind_row_vector;

static void put_row(unwind_row_vector *rows, struct unwind_row row)
{
    if (rows->count && vector_last(rows).start >= row.start) {
        row.start = vector_last(rows).start;
        rows->count--;
    }
    if (!rows->count || vector_last(rows).rule != row.rule)
        vector_push(rows, row);
}

// Returns the first run that lies beyond the segment.
static size_t put_segment(const struct rule_set *set, size_t index, struct range segment,
                          unwind_row_vector *rows)
{
    const uint32_t end = offset_of(set, segment.end);
    uint32_t covered = offset_of(set, segment.start);
    put_row(rows, (struct unwind_row){covered, ROW_NO_RULE});
    for (; index < set->runs.count && set->runs.items[index].start < end; index++) {
        const struct rule_run *run = &set->runs.items[index];
        if (run->start < covered || run->end > end || !run->count)
            continue;
        for (size_t i = 0; i < run->count; i++)
            put_row(rows, set->rows.items[run->first + i]);
        covered = run->end;
        put_row(rows, (struct unwind_row){covered, ROW_NO_RULE});
    }
    put_row(rows, (struct unwind_row){end, end == UINT32_MAX ? ROW_NO_RULE : ROW_NOT_CODE});
    return index;
}

struct unwind_table *rules_finish(struct rule_set *set)
{
    SCOPED_VECTOR unwind_row_vector rows = {0};
    size_t next_run = 0;
    vector_sort(&set->runs, compare_runs);
    vector_each(segment, &set->file->segments)
        if (segment->executable)
            next_run = put_segment(set, next_run, segment->range, &rows);

    const size_t rules_start = sizeof(struct unwind_table) + rows.count * sizeof *rows.items;
    struct unwind_table *table = memory_zeroed(rules_start + set->rules.length);
    table->size = rules_start + set->rules.length;
    vector_each(row, &rows)
        table->rows[table->row_count++] = (struct unwind_row){
            row->start, row->rule > ROW_NOT_CODE ? rules_start + row->rule : row->rule};
    memcpy((char *)table + rules_start, text_string(&set->rules), set->rules.length);

    vector_deinit(&set->rows);
    vector_deinit(&set->runs);
    text_deinit(&set->rules);
    text_deinit(&set->packed);
    map_deinit(&set->by_hash);
    return table;
}
