// Collects the rules for a module's code, and lays them out as an unwind table.
#pragma once

#include "base/map.h"
#include "base/text.h"
#include "lang/abi/unwind_table.h"
#include "probes/elf/eh_frame.h"

// How to get a value, before it is packed into a step.
struct register_rule {
    bool is_set; // if not, a register keeps its value
    enum unwind_method method;
    unsigned base;
    int64_t value;
    const uint8_t *expression;
    size_t size;
};

struct frame_rules {
    struct register_rule columns[UNWIND_COLUMNS];
    bool is_signal_frame, may_be_outermost;
};

// One function.
struct rule_run {
    uint32_t start, end;
    size_t first, count; // of its rows
};

// Set the first two members, and zero the rest. Until the table is laid out, a row's `rule` counts
// from the start of `rules`.
struct rule_set {
    const struct elf_file *file;
    uint64_t origin; // the address that rows count from
    VECTOR(struct unwind_row) rows;
    VECTOR(struct rule_run) runs;
    struct text rules, packed;
    struct map by_hash;
};

// Where a call leaves it.
struct register_rule rule_of_return_address(void);
// The rules that hold at a function's first instruction, or once it has moved the stack pointer or
// set the frame pointer (`base`) so far below the CFA.
struct frame_rules rules_plain(unsigned base, int64_t distance);

// Starts a function. Where two overlap, the lower one counts, or else the one that came first.
void rules_begin(struct rule_set *set, struct range range);
// These hold from the address on, within the last function. NULL says that nothing is known.
void rules_add(struct rule_set *set, uint64_t address, const struct frame_rules *rules);
// Adds a function from its call frame instructions, as an unwind_visitor whose context is the set.
// From a damaged or unknown instruction on, the function has no rules.
void cfi_add_function(void *set, const struct unwind_program *program);
// Whether a function so far holds the address. If not, `next` is lowered to where the next begins.
bool rules_cover(const struct rule_set *set, uint64_t address, uint64_t *next);
// Empties the set. The caller frees the table.
struct unwind_table *rules_finish(struct rule_set *set);
