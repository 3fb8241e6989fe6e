#include "lang/runtime/heap/blocks.h"

// In a key. No address has either.
#define HEAP_SET_ASIDE (UINT64_C(1) << 63)
#define HEAP_HANDLE_KEY (UINT64_C(1) << 62)

enum { HEAP_EXTRA_STEPS = 48, HEAP_NEIGHBOURHOOD_BITS = 12, HEAP_LINE_BITS = 6 };

struct heap_slot {
    struct heap_bucket *bucket; // NULL for none
    uint32_t step, index;
};

// The footprint is the most memory that the blocks seen so far could be keeping resident. An
// allocator keeps what is freed, rounds sizes up and leaves gaps, so the sum of the live blocks
// would be far too little. It is instead every granule of addresses that a block has ever touched.

// The word that has a granule's bit, or NULL if there is no room for it.
ALWAYS_INLINE _Atomic uint64_t *heap_granule_word(const struct runtime_env *env, uint64_t granule)
{
    struct heap_footprint *footprint = env->heap.footprint;
    _Atomic uint16_t *entry = &footprint->directory[granule / HEAP_LEAF_GRANULES % HEAP_DIRECTORY];
    uint16_t leaf = atomic_load_explicit(entry, memory_order_relaxed);
    if (RARELY(!leaf)) {
        const uint16_t added =
            min_u64(atomic_fetch_add_explicit(&footprint->leaf_count, 1, memory_order_relaxed) + 1,
                    HEAP_MOST_LEAVES + 1);
        if (atomic_compare_exchange_strong_explicit(entry, &leaf, added, memory_order_relaxed,
                                                    memory_order_relaxed))
            leaf = added;
    }
    if (RARELY(leaf > HEAP_MOST_LEAVES))
        return NULL;
    _Atomic uint64_t *word = &footprint->leaves[leaf - 1][granule % HEAP_LEAF_GRANULES / 64];
    return zone_reaches(&env->zones[ZONE_HEAP_FOOTPRINT], word + 1) ? word : NULL;
}

// Adds the granules that a block touches.
static HOT void heap_footprint_cover(const struct runtime_env *env, uint64_t address, uint64_t size)
{
    struct heap_footprint *footprint = env->heap.footprint;
    const uint64_t last = (address + size - (size > 0)) / HEAP_GRANULE;
    for (uint64_t first = address / HEAP_GRANULE; first <= last; first = (first | 63) + 1) {
        _Atomic uint64_t *word = heap_granule_word(env, first);
        if (RARELY(!word)) {
            atomic_store_explicit(&footprint->is_unknown, true, memory_order_relaxed);
            return;
        }
        const uint64_t bits = UINT64_MAX >> (63 - min_u64(last - first, 63)) << first % 64;
        if (!RARELY(bits & ~atomic_load_explicit(word, memory_order_relaxed)))
            continue;
        uint64_t count = 0;
        for (uint64_t added = bits & ~atomic_fetch_or_explicit(word, bits, memory_order_relaxed);
             added; added &= added - 1)
            count++;
        atomic_fetch_add_explicit(&footprint->granules, count, memory_order_relaxed);
    }
}

// `bytes` wraps around to subtract.
static void heap_footprint_add_mapped(const struct runtime_env *env, uint64_t bytes)
{
    struct heap_footprint *footprint = env->heap.footprint;
    const int64_t now =
        (int64_t)(atomic_fetch_add_explicit(&footprint->mapped, bytes, memory_order_relaxed) +
                  bytes);
    int64_t most = atomic_load_explicit(&footprint->most_mapped, memory_order_relaxed);
    while (now > most &&
           !atomic_compare_exchange_strong_explicit(&footprint->most_mapped, &most, now,
                                                    memory_order_relaxed, memory_order_relaxed))
        continue;
}

// glibc maps a large block by itself, with a header of two words, and unmaps it when it is freed.
// Other mappings then take its addresses, so such blocks count only by the peak of their sum.
ALWAYS_INLINE bool heap_block_is_mapping(uint64_t address, uint64_t size)
{
    enum { HEADER = 16, LEAST = 128 * 1024 };
    return address % LEAST_PAGE_SIZE == HEADER && size >= LEAST;
}

// The table

ALWAYS_INLINE uint32_t heap_step_count(const struct runtime_env *env)
{
    return env->settings.heap.level_count + HEAP_EXTRA_STEPS;
}

// Within a level, neighbours in the heap get neighbouring buckets, which spares the caches. The
// extra steps scatter them, so that the last level fills evenly. NULL if it cannot be mapped.
ALWAYS_INLINE struct heap_bucket *heap_bucket_at(const struct runtime_env *env, uint64_t address,
                                                 uint32_t step)
{
    const struct heap_shape *shape = &env->settings.heap;
    const uint32_t level = min_u64(step, shape->level_count - 1);
    const uint32_t start = shape->starts[level], count = shape->starts[level + 1] - start;
    const uint64_t seed = step == level ? address >> HEAP_NEIGHBOURHOOD_BITS : address;
    const uint64_t hash = hash_word(hash_word(seed ^ (uint64_t)step << 56)) >> 32;
    const uint32_t line = (address >> HEAP_LINE_BITS) % HEAP_GROUP_BUCKETS;
    const uint32_t index = (uint32_t)(hash * count >> 32) + line;
    struct heap_bucket *bucket =
        &env->heap.buckets[start + (index < count ? index : index - count)];
    return !step || zone_reaches(&env->zones[ZONE_HEAP_BUCKETS], bucket + 1) ? bucket : NULL;
}

// Only the last level counts the blocks that have passed. The others are few, and every thread
// reads them, so they keep a mark that is written once.
ALWAYS_INLINE bool heap_step_is_counted(const struct runtime_env *env, uint32_t step)
{
    return step + 1 >= env->settings.heap.level_count;
}

ALWAYS_INLINE struct heap_slot heap_find(const struct runtime_env *env, uint64_t address)
{
    for (uint32_t step = 0; step < heap_step_count(env); step++) {
        struct heap_bucket *bucket = heap_bucket_at(env, address, step);
        if (RARELY(!bucket))
            break;
#pragma GCC unroll 7
        for (uint32_t i = 0; i < HEAP_BUCKET_SLOTS; i++)
            if (atomic_load_explicit(&bucket->keys[i], memory_order_acquire) == address)
                return (struct heap_slot){bucket, step, i};
        if (!atomic_load_explicit(&bucket->passed, memory_order_relaxed))
            break;
    }
    return (struct heap_slot){0};
}

// Undoes what heap_mark_passed() counted for an address that was in the bucket of that step.
static void heap_unmark_passed(const struct runtime_env *env, uint64_t address, uint32_t step)
{
    while (step-- > 0 && heap_step_is_counted(env, step)) {
        struct heap_bucket *bucket = heap_bucket_at(env, address, step);
        if (bucket)
            atomic_fetch_sub_explicit(&bucket->passed, 1, memory_order_relaxed);
    }
}

// Tells searches to go on to that step. Nobody looks for an address while it is being added.
ALWAYS_INLINE void heap_mark_passed(const struct runtime_env *env, uint64_t address, uint32_t last)
{
    for (uint32_t step = 0; step < last; step++) {
        struct heap_bucket *bucket = heap_bucket_at(env, address, step);
        if (RARELY(!bucket))
            break;
        if (heap_step_is_counted(env, step))
            atomic_fetch_add_explicit(&bucket->passed, 1, memory_order_relaxed);
        else if (!atomic_load_explicit(&bucket->passed, memory_order_relaxed))
            atomic_store_explicit(&bucket->passed, 1, memory_order_relaxed);
    }
}

// A full table is only read, so that threads do not contend for it.
ALWAYS_INLINE struct heap_slot heap_claim(const struct runtime_env *env, uint64_t address)
{
    for (uint32_t step = 0; step < heap_step_count(env); step++) {
        struct heap_bucket *bucket = heap_bucket_at(env, address, step);
        if (RARELY(!bucket))
            break;
        for (uint32_t i = 0; i < HEAP_BUCKET_SLOTS; i++) {
            uint64_t seen = atomic_load_explicit(&bucket->keys[i], memory_order_relaxed);
            if (!seen && atomic_compare_exchange_strong_explicit(&bucket->keys[i], &seen, address,
                                                                 memory_order_acquire,
                                                                 memory_order_relaxed)) {
                heap_mark_passed(env, address, step);
                return (struct heap_slot){bucket, step, i};
            }
        }
    }
    return (struct heap_slot){0};
}

ALWAYS_INLINE void heap_set_key(struct heap_slot slot, uint64_t key)
{
    atomic_store_explicit(&slot.bucket->keys[slot.index], key, memory_order_release);
}

// A block's stack is changed before its slot is freed, so that a reader who sees the next key early
// does not count old bytes.
ALWAYS_INLINE void heap_empty(const struct runtime_env *env, uint64_t address,
                              struct heap_slot slot)
{
    struct heap_packed_block *place = &slot.bucket->blocks[slot.index];
    if (RARELY(heap_block_is_mapping(address, HEAP_GREATEST_SIZE))) {
        const uint64_t size = heap_block_load(place).size;
        if (heap_block_is_mapping(address, size))
            heap_footprint_add_mapped(env, -size);
    }
    atomic_store_explicit(&place->stack, HEAP_VACANT, memory_order_relaxed);
}

ALWAYS_INLINE void heap_vacate(const struct runtime_env *env, uint64_t address,
                               struct heap_slot slot)
{
    heap_empty(env, address, slot);
    heap_set_key(slot, 0);
    heap_unmark_passed(env, address, slot.step);
}

bool heap_blocks_insert(const struct runtime_env *env, uint64_t address, struct heap_block block)
{
    struct heap_slot slot = heap_find(env, address);
    if (slot.bucket)
        heap_empty(env, address, slot);
    else
        slot = heap_claim(env, address);
    if (RARELY(slot.bucket && heap_block_is_mapping(address, block.size)))
        heap_footprint_add_mapped(env, block.size);
    else
        heap_footprint_cover(env, address, block.size);
    if (RARELY(!slot.bucket))
        return false;
    heap_block_store(&slot.bucket->blocks[slot.index], block);
    const size_t group = (size_t)(slot.bucket - env->heap.buckets) / HEAP_GROUP_BUCKETS;
    if (RARELY(!atomic_load_explicit(&env->heap.used_groups[group], memory_order_relaxed)))
        atomic_store_explicit(&env->heap.used_groups[group], true, memory_order_relaxed);
    return true;
}

void heap_blocks_remove(const struct runtime_env *env, uint64_t address)
{
    const struct heap_slot slot = heap_find(env, address);
    if (slot.bucket)
        heap_vacate(env, address, slot);
}

uint64_t heap_blocks_set_aside(const struct runtime_env *env, uint64_t address)
{
    const struct heap_slot slot = heap_find(env, address);
    if (!slot.bucket)
        return 0;
    heap_set_key(slot, address | HEAP_SET_ASIDE);
    return 1 + slot.step * HEAP_BUCKET_SLOTS + slot.index;
}

uint32_t heap_blocks_settle(const struct runtime_env *env, uint64_t address, uint64_t ticket,
                            bool is_gone)
{
    if (ticket - 1 >= (uint64_t)heap_step_count(env) * HEAP_BUCKET_SLOTS)
        return 0;
    const uint32_t step = (ticket - 1) / HEAP_BUCKET_SLOTS;
    const struct heap_slot slot = {heap_bucket_at(env, address, step), step,
                                   (ticket - 1) % HEAP_BUCKET_SLOTS};
    if (!slot.bucket)
        return 0;
    const uint32_t pool = heap_block_load(&slot.bucket->blocks[slot.index]).pool;
    if (is_gone)
        heap_vacate(env, address, slot);
    else
        heap_set_key(slot, address);
    return pool;
}

bool heap_blocks_add_handle(const struct runtime_env *env, uint64_t handle, uint32_t pool)
{
    const struct heap_slot slot = heap_claim(env, handle | HEAP_HANDLE_KEY);
    if (slot.bucket)
        heap_block_store(&slot.bucket->blocks[slot.index],
                         (struct heap_block){.stack = HEAP_HANDLE, .pool = pool});
    return slot.bucket;
}

// 0 also while another thread is filling the slot.
ALWAYS_INLINE uint32_t heap_pool_in(struct heap_slot slot)
{
    if (!slot.bucket)
        return 0;
    const struct heap_block block = heap_block_load(&slot.bucket->blocks[slot.index]);
    return block.stack == HEAP_HANDLE ? block.pool : 0;
}

uint32_t heap_blocks_find_handle(const struct runtime_env *env, uint64_t handle)
{
    return heap_pool_in(heap_find(env, handle | HEAP_HANDLE_KEY));
}

uint32_t heap_blocks_remove_handle(const struct runtime_env *env, uint64_t handle)
{
    const struct heap_slot slot = heap_find(env, handle | HEAP_HANDLE_KEY);
    const uint32_t pool = heap_pool_in(slot);
    if (pool)
        heap_vacate(env, handle | HEAP_HANDLE_KEY, slot);
    return pool;
}
