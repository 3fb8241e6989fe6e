// The code of lang/native/shortcut.h.
#pragma once

#include "lang/aarch64/hook.h"

struct shortcut_site {
    struct assembler *as;
    const struct hook *hook;
    uint64_t variables; // the address of SPACE_GLOBALS
};

// For a list that `only_adds`.
void shortcut_emit_additions(const struct shortcut_site *site, const struct shortcut_list *list);
// For one that `is_filtered`. Returns a jump that is taken if every clause's test fails.
struct pending_jump shortcut_emit_tests(const struct shortcut_site *site,
                                        const struct shortcut_list *list);
