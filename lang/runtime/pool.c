#include "lang/runtime/pool.h"

#include <stdatomic.h>

// An attempt fails only because another thread's succeeded.
enum { POOL_ATTEMPTS = 1 << 14 };

// A piece is released into its list and acquired from it, so its last user is done before its next
// begins. The link may be read from a piece that another thread has just taken, and the swap then
// fails. The swap releases too, to keep that read before it.
static uint32_t pool_take_freed(const struct pool *pool, uint64_t size)
{
    _Atomic uint64_t *list = &pool->head->free[pool_class(size)];
    uint64_t first = atomic_load_explicit(list, memory_order_acquire);
    for (int attempt = 0; attempt < POOL_ATTEMPTS && (uint32_t)first; attempt++) {
        const volatile uint32_t *link = pool_at(pool, (uint32_t)first, size);
        if (atomic_compare_exchange_strong_explicit(list, &first,
                                                    versioned_handle(first, link ? *link : 0),
                                                    memory_order_acq_rel, memory_order_acquire))
            return link ? (uint32_t)first : 0;
    }
    return 0;
}

// A fresh piece has had no user, so there is nothing to order.
static uint32_t pool_take_fresh(const struct pool *pool, uint64_t size, bool urgent)
{
    // Room for an urgent request stays mapped too, in case the zone can grow no further.
    const uint64_t limit = pool->zone.size - (urgent ? 0 : pool->reserve);
    const uint64_t headroom = urgent ? 0 : min_u64(size, pool->reserve);
    uint64_t used = atomic_load_explicit(&pool->head->used, memory_order_relaxed);
    for (int attempt = 0; attempt < POOL_ATTEMPTS && used <= limit && size <= limit - used;
         attempt++) {
        if (!zone_has(&pool->zone, used + size + headroom))
            break;
        if (atomic_compare_exchange_strong_explicit(&pool->head->used, &used, used + size,
                                                    memory_order_relaxed, memory_order_relaxed))
            return used / POOL_UNIT + 1;
    }
    return 0;
}

uint32_t pool_take(const struct pool *pool, uint64_t size, bool urgent)
{
    if (size > pool->zone.size)
        return 0;
    size = pool_piece_size(size);
    const uint32_t handle = pool_take_freed(pool, size);
    return handle ? handle : pool_take_fresh(pool, size, urgent);
}

void pool_give(const struct pool *pool, uint32_t handle, uint64_t size)
{
    volatile uint32_t *link = pool_at(pool, handle, pool_piece_size(size));
    if (!link)
        return;
    _Atomic uint64_t *list = &pool->head->free[pool_class(size)];
    uint64_t first = atomic_load_explicit(list, memory_order_relaxed);
    for (int attempt = 0; attempt < POOL_ATTEMPTS; attempt++) {
        *link = (uint32_t)first;
        if (atomic_compare_exchange_strong_explicit(list, &first, versioned_handle(first, handle),
                                                    memory_order_release, memory_order_relaxed))
            return;
    }
}
