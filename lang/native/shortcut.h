// Finds the commonest cheap things, which a hook's body can do itself with no call and no change of
// stack: a predicate that compares one value with a constant, and a keyless count() or sum().
#pragma once

#include "lang/engine/layout.h"
#include "lang/native/steps.h"

// So that bodies stay small.
enum { MOST_SHORTCUTS = 4 };

// A value that one or two instructions can load.
struct simple_value {
    enum { SIMPLE_NONE, SIMPLE_CONSTANT, SIMPLE_BUILTIN, SIMPLE_SELF, SIMPLE_GLOBAL } source;
    int64_t number; // the constant, the enum builtin, or the variable's index or offset
    uint8_t size;
    bool is_signed;
};

struct shortcut_test {
    struct simple_value value;
    enum opcode comparison; // from OP_EQUAL to OP_GREATER_EQUAL
    bool is_signed, is_negated;
    int32_t constant;
};

struct shortcut {
    // The clause does nothing unless this passes. With no test, its value is SIMPLE_NONE.
    struct shortcut_test test;
    // What a clause does if it is no more than an addition to one of a block's totals.
    struct simple_value addend; // SIMPLE_NONE if it does anything else
    int32_t totals;
    uint32_t mark; // its offset from a block
};

struct shortcut_list {
    const struct shortcut *items[MOST_SHORTCUTS];
    size_t count;
    bool only_adds;   // each is an addition
    bool is_filtered; // each has a test
};

struct shortcut shortcut_find(const struct layout *layout, const struct clause *clause);
// Those of the clauses that a hook runs, if running them is all that it does and they are few.
// `shortcuts` are by clause index.
struct shortcut_list shortcuts_at(const struct shortcut *shortcuts, const struct hook *hook);
// The index among a context's `values` of what a SIMPLE_BUILTIN is at a hook.
unsigned shortcut_place(const struct hook *hook, int64_t builtin);
