// Sets of blocks that one call can free: mimalloc's heaps and jemalloc's arenas.
//
// The target knows one by a handle, which a later one may have too. So each gets a number that is
// never used again, and its blocks carry that. To destroy it is to set a bit, however many blocks
// it has. They stay in the table, uncounted, until their addresses are given out again.
#pragma once

#include "lang/runtime/context.h"

static inline bool heap_pool_is_destroyed(const struct runtime_env *env, uint32_t pool)
{
    const _Atomic uint8_t *bits = &env->heap.destroyed_pools[pool % HEAP_MOST_POOLS / 8];
    return pool && zone_reaches(&env->zones[ZONE_HEAP_POOLS], bits + 1) &&
           atomic_load_explicit(bits, memory_order_relaxed) >> pool % 8 & 1;
}
