// Lean code does the usual case of a simple hook without the runtime: one clause that calls
// nothing, or the opening of one frame with its scalar entry() values. A body calls it as it would
// the trampoline. It saves only the registers that it uses, and at anything unusual it puts them
// back and goes on to the trampoline, having changed nothing.
#pragma once

#include "base/map.h"
#include "lang/x86_64/generator.h"

// What has been emitted into one address space. It starts as zeros.
struct lean {
    struct map entries; // of the code that has been tried, by its key_of()
};

void lean_deinit(struct lean *lean);

// Emits lean code for the hook, if there can be some and there is none yet.
void lean_prepare(struct lean *lean, struct assembler *as, const struct linkage *linkage,
                  const struct hook *hook, uint64_t trampoline);
// 0, or the trampoline, if a prepared hook has none.
uint64_t lean_entry(const struct lean *lean, const struct linkage *linkage,
                    const struct hook *hook);
