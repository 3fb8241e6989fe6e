// The code by which a thread finds its block in a struct block_table, which is open-addressed.
//
// It looks for its thread pointer first. If that is not there, or has no block because several
// threads share it, it asks the kernel for its id and looks for that. A thread that is found in
// neither way is none of sonde's, and runs no hook. This changes x15, x16 and x17, and no flag.
#pragma once

#include "lang/aarch64/hook.h"

// A slot is empty if its key is 0. No thread pointer is like these keys.
#define KEY_OF_ID (UINT64_C(1) << 63)
#define KEY_REMOVED KEY_OF_ID

static inline size_t finder_first_slot(uint64_t key)
{
    return key * HASH_MULTIPLIER >> (64 - BLOCK_TABLE_BITS);
}

// Addresses in the code that has been emitted.
struct finder_data {
    uint64_t multiplier, slots;
};

struct finder_data finder_emit_data(struct assembler *as, uint64_t table);
// Leaves in x16 what the table has for the thread, or 0.
void finder_emit_search(struct assembler *as, struct finder_data data);
// The whole routine that hook_finder() describes. Returns its address.
uint64_t finder_emit(struct assembler *as, const struct native *native, bool counts);
