// The inline and lean tiers of lang/native/tier.h. They are an optimisation and no more: the
// general path can do every hook, on the same state, so a port to another CPU can leave this folder
// out. shortcut.c does what is inline, and lean.h leads into the rest.
//
// Neither looks in the catalog, so they are only for probes that have all their clauses there.
#pragma once

#include "base/map.h"
#include "lang/native/tier.h"
#include "lang/x86_64/general/generator.h"

// How a return finds the lean code for a waiting frame. This is in the shared code.
struct waiting_table {
    uint64_t count;
    uint64_t distances; // the address of a copy of those of the struct fast_paths
};

// What has been made for one address space. It starts as zeros.
struct fast_paths {
    struct map entries;   // of the lean code that has been tried, by work_hash()
    struct map obstacles; // likewise: the reason of its struct tier_choice
    struct map escapes;   // where to bail out, by the instruction that may fault
    size_t size;          // of all lean code

    uint64_t dispatcher; // the code that goes on to a waiting frame's, or 0 until it is needed
    VECTOR(uint32_t) distances; // by probe id: from there to the code for its waiting frames, or 0
    size_t distances_kept;      // how many have not changed since the caller set this
};

void fast_deinit(struct fast_paths *fast);
// For one that has been assigned from another.
void fast_unshare(struct fast_paths *fast);
// Appends lean code for the hook, if there can be some and there is none yet.
void fast_prepare(struct fast_paths *fast, struct assembler *as, const struct linkage *linkage,
                  const struct hook *hook);
// As native_emit_body(), in the fastest way that suits a prepared hook.
void fast_emit_body(const struct fast_paths *fast, struct assembler *as,
                    const struct native *native, const struct hook *hook, unsigned stack_shift);
// Which way that is.
struct tier_choice fast_tier(const struct fast_paths *fast, const struct native *native,
                             const struct hook *hook);
// Where a thread goes on that has faulted in lean code's reading of the target; otherwise 0.
uint64_t fast_escape(const struct fast_paths *fast, uint64_t pc);
