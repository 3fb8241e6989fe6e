#include "lang/runtime/routes.h"

// A destination that is forgotten keeps its slot in use, so that searches pass it, until another
// takes it.
enum { ROUTE_MASK = (1 << ROUTE_BITS) - 1, ROUTES_LONGEST_RUN = 64 };

// Finds the destination's slot, or else the first that it could take.
static _Atomic uint64_t *routes_slot(struct arena_head *arena, uint64_t destination)
{
    _Atomic uint64_t *vacant = NULL;
    const uint64_t hash = hash_word(destination);
    for (uint64_t run = 0; run < ROUTES_LONGEST_RUN; run++) {
        _Atomic uint64_t *slot = &arena->routes[(hash + run) % ROUTE_SLOTS];
        const uint64_t seen = atomic_load_explicit(slot, memory_order_acquire);
        if (seen >> ROUTE_BITS == destination)
            return slot;
        if (!vacant && (seen & ROUTE_MASK) == ROUTE_UNKNOWN)
            vacant = slot;
        if (!seen)
            break;
    }
    return vacant;
}

enum route routes_get(struct arena_head *arena, uint64_t destination)
{
    _Atomic uint64_t *slot = routes_slot(arena, destination);
    const uint64_t seen = slot ? atomic_load_explicit(slot, memory_order_acquire) : 0;
    return seen >> ROUTE_BITS == destination ? (enum route)(seen & ROUTE_MASK) : ROUTE_UNKNOWN;
}

bool routes_set(struct arena_head *arena, uint64_t destination, enum route route)
{
    if (route == routes_get(arena, destination))
        return true;
    _Atomic uint64_t *slot = routes_slot(arena, destination);
    if (slot)
        atomic_store_explicit(slot, destination << ROUTE_BITS | route, memory_order_release);
    return slot != NULL;
}
