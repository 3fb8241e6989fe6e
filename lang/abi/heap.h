// What a process keeps in its arena for sonde heap: its live blocks, and the stacks that allocated
// them. The table is in the target because records could not be drained as fast as an allocator
// makes them, and one dropped free would show as a leak. The target can write all of it.
#pragma once

#include "base/util.h"
#include "lang/abi/cpu.h"

#include <stdatomic.h>

enum {
    HEAP_BUCKET_SLOTS = 7, // their keys and the bucket's count fill a cache line
    HEAP_GROUP_BUCKETS = 64,
    HEAP_FIRST_BUCKETS = 512, // the first level, which is always mapped
    HEAP_MOST_LEVELS = 12,
    HEAP_MOST_STACKS = 1 << 20,
    HEAP_INDEX_SLOTS = 2 * HEAP_MOST_STACKS,
    HEAP_STACK_WORDS = 1 << 25,
    HEAP_PENDING_TOTALS = 16,
    HEAP_NO_STACK = 0, // the id that stands for those that found no room
    // In place of a stack's id, in a slot that has no block.
    HEAP_VACANT = HEAP_MOST_STACKS,
    HEAP_HANDLE, // its key is a pool's handle
    HEAP_MOST_POOLS = 1 << 28,
    HEAP_GRANULE = 1 << 16,
    HEAP_LEAF_GRANULES = 1 << 16,
    HEAP_DIRECTORY = 1 << (ADDRESS_BITS - 32), // with an entry for each leaf's worth of addresses
    HEAP_MOST_LEAVES = 1024,
};

struct heap_block {
    uint64_t size;
    uint32_t stack, pool; // the pool is 0 if it has none
    uint32_t born;        // in milliseconds, which wrap
};

// As the table keeps it. The pool's number fills what the size and the stack leave of their words.
struct heap_packed_block {
    _Atomic uint64_t size;
    _Atomic uint32_t born, stack;
};

enum { HEAP_SIZE_BITS = 47, HEAP_STACK_BITS = 21 };
#define HEAP_GREATEST_SIZE ((UINT64_C(1) << HEAP_SIZE_BITS) - 1)

// The stack is released last and acquired first, since it says what the slot holds.
ALWAYS_INLINE void heap_block_store(struct heap_packed_block *to, struct heap_block block)
{
    const uint64_t size = block.size | (uint64_t)block.pool << HEAP_SIZE_BITS;
    const uint32_t stack = block.stack | block.pool >> (64 - HEAP_SIZE_BITS) << HEAP_STACK_BITS;
    atomic_store_explicit(&to->size, size, memory_order_relaxed);
    atomic_store_explicit(&to->born, block.born, memory_order_relaxed);
    atomic_store_explicit(&to->stack, stack, memory_order_release);
}

ALWAYS_INLINE struct heap_block heap_block_load(const struct heap_packed_block *from)
{
    const uint32_t stack = atomic_load_explicit(&from->stack, memory_order_acquire);
    const uint64_t size = atomic_load_explicit(&from->size, memory_order_relaxed);
    return (struct heap_block){
        .size = size & HEAP_GREATEST_SIZE,
        .stack = stack % (1 << HEAP_STACK_BITS),
        .pool = (uint32_t)(size >> HEAP_SIZE_BITS) | stack >> HEAP_STACK_BITS
                                                                  << (64 - HEAP_SIZE_BITS),
        .born = atomic_load_explicit(&from->born, memory_order_relaxed),
    };
}

// A key is released when its slot is left, and acquired by the next to take or read it. `passed` is
// relaxed: the target itself orders a block's allocation before any search for it.
struct heap_bucket {
    _Alignas(64) _Atomic uint64_t keys[HEAP_BUCKET_SLOTS]; // addresses; 0 if the slot is free
    _Atomic uint64_t passed;                               // not 0 if a search must go on
    struct heap_packed_block blocks[HEAP_BUCKET_SLOTS];
};

// sonde can come upon an id before its stack is written, so the length is released last.
struct heap_stack {
    volatile uint64_t hash;
    volatile uint32_t start; // in `words`
    _Atomic uint32_t length;
    _Atomic uint64_t total; // bytes ever allocated, less those that are pending
};

// The three counters only hand out numbers, and are relaxed. An id is released after its stack.
struct heap_index {
    _Atomic uint64_t last_id, words_used, last_pool;
    _Alignas(64) _Atomic uint32_t ids[HEAP_INDEX_SLOTS]; // by hash
};

// A bit for each granule, in leaves that are handed out as they are needed. A leaf starts as
// zeros, and no word here leads to other data, so all are relaxed.
struct heap_footprint {
    _Atomic uint64_t granules, leaf_count;
    _Atomic uint64_t mapped; // bytes in live blocks that are mappings
    _Atomic int64_t most_mapped;
    _Atomic uint8_t is_unknown;
    _Alignas(64) _Atomic uint16_t directory[HEAP_DIRECTORY]; // leaves, counted from 1
    _Atomic uint64_t leaves[HEAP_MOST_LEAVES][HEAP_LEAF_GRANULES / 64];
};

// The buckets form levels, each larger than the last. The target cannot write this.
struct heap_shape {
    uint32_t level_count; // 0 unless the program follows the heap
    uint32_t starts[HEAP_MOST_LEVELS + 1];
    uint32_t depth; // of a stack
};

static inline uint32_t heap_bucket_count(const struct heap_shape *shape)
{
    return shape->starts[shape->level_count];
}

struct heap_tables {
    struct heap_index *index;
    struct heap_stack *stacks; // by id
    uint64_t *words;
    struct heap_bucket *buckets;
    struct heap_footprint *footprint;
    // These two are marks that are only ever set, and lead to no data, so they are relaxed.
    _Atomic uint8_t *destroyed_pools; // a bit for each
    // For each group of buckets, whether it was ever used. Reading the rest would fill their pages.
    _Atomic uint8_t *used_groups;
};

// Bytes not yet added to a stack's total, so that threads do not contend for that. sonde reads
// them as the thread runs, for a figure that need only be exact once it has stopped: so, relaxed.
struct heap_pending {
    _Atomic uint64_t stack, bytes;
};

// Where a thread allocates when it names no pool.
struct heap_default {
    uint32_t pool;
    uint8_t has_handle;
};

// In a thread's block.
struct heap_thread {
    // The newest block, which an allocator function that is still open may be about to return.
    uint64_t address, size, time;
    uint64_t stack_pointer; // at the return that gave it
    uint32_t stack, pool;
    uint8_t was_lost;
    // The pool that a call allocates in, and the block that it has resized. Each is good only for
    // the call that began at the time given.
    uint64_t chosen_for, resized_by, resized_address;
    uint32_t chosen_pool, resized_pool;
    uint8_t was_named; // the chosen pool, and not taken by default
    struct heap_default default_pool;
    struct heap_pending pending[HEAP_PENDING_TOTALS];
};
