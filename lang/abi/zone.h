// The arena and the globals are sparse files, cut into zones. sonde maps them whole. A target maps
// only the start of each zone, at its offset in the file, and probe code extends that mapping in
// place when it first needs more. So nothing moves, an offset means the same everywhere, no thread
// is stopped, and none waits for another.
#pragma once

#include "base/util.h"

#include <stdatomic.h>

enum zone_id {
    // In an arena.
    ZONE_HEAD, // ends with the table of frames
    ZONE_RECORDS,
    ZONE_ROWS,
    ZONE_FRAMES,
    ZONE_CALLS,
    ZONE_HEAP_INDEX,
    ZONE_HEAP_STACKS,
    ZONE_HEAP_WORDS,
    ZONE_HEAP_BUCKETS,
    ZONE_HEAP_FOOTPRINT,
    ZONE_HEAP_POOLS,
    ZONE_BLOCKS, // only sonde extends this, and the two of the catalog
    // In the globals.
    ZONE_VARIABLES, // ends with the buckets of elements
    ZONE_ELEMENTS,
    ZONE_ELEMENT_LISTS,
    ZONE_SCRIPT_NAMES,
    ZONE_UNWIND_TABLES,
    ZONE_CATALOG_ENTRIES,
    ZONE_CATALOG_DATA,
    ZONE_ADOPTED, // the rest of the catalog, which probe code writes
    ZONE_COUNT,
};

// The system calls that probe code may make to grow, from the fewest up. No stray write is likely
// to permit one.
enum growth_permit { PERMIT_NOTHING, PERMIT_REMAP = 0x50de6a01, PERMIT_UNLOCK_AND_REMAP };

// How much of each zone a process has mapped, and how much more it may. This is in its arena.
// A size is released once the pages are there, and acquired before they are touched. The limits and
// the count lead to no other memory, and are relaxed.
struct growth {
    _Alignas(64) _Atomic uint64_t mapped[ZONE_COUNT];
    _Atomic uint64_t allowance; // for their sum
    _Atomic uint32_t permit;    // enum growth_permit
    _Atomic uint32_t blocked;   // a bit for each zone that the kernel has refused to extend
    _Alignas(64) _Atomic uint64_t refusals;
};

struct zone {
    uint8_t *start;
    uint64_t size;
    _Atomic uint64_t *mapped; // its entry in `growth`
    struct growth *growth;
    enum zone_id id;
};

// Maps at least the first `size` bytes, or counts a refusal. Only a target needs to.
bool host_grow(const struct zone *zone, uint64_t size);

// Whether the first `size` bytes may be touched, as they always may in sonde.
static inline bool zone_has(const struct zone *zone, uint64_t size)
{
    return __STDC_HOSTED__ ||
           __builtin_expect(size <= atomic_load_explicit(zone->mapped, memory_order_acquire), 1) ||
           host_grow(zone, size);
}

// Likewise for all that is before an address in the zone.
static inline bool zone_reaches(const struct zone *zone, const volatile void *end)
{
    return zone_has(zone, (uintptr_t)end - (uintptr_t)zone->start);
}
