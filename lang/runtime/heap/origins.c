#include "lang/runtime/heap/origins.h"

#include "lang/runtime/stacks.h"

enum { HEAP_INDEX_REACH = 256 };

ALWAYS_INLINE uint64_t heap_hash_stack(const uint64_t *words, size_t count)
{
    uint64_t hash = count;
    for (size_t i = 0; i < count; i++)
        hash = (hash << 7 | hash >> 57) + hash_word(words[i]);
    return hash_word(hash);
}

ALWAYS_INLINE bool heap_stack_is(const struct heap_stacks *stacks, uint32_t id, uint64_t hash,
                                 const uint64_t *words, size_t count)
{
    const struct heap_stack *stack = &stacks->by_id[id % HEAP_MOST_STACKS];
    const uint64_t start = stack->start;
    if (stack->hash != hash || stack->length != count || start + count > HEAP_STACK_WORDS)
        return false;
    uint64_t difference = 0;
    for (size_t i = 0; i < count; i++)
        difference |= stacks->words[start + i] ^ words[i];
    return !difference;
}

static __attribute__((noinline)) uint32_t heap_stack_add(struct heap_stacks *stacks, uint64_t hash,
                                                         const uint64_t *words, size_t count)
{
    const uint64_t start = atomic_fetch_add(&stacks->words_used, count);
    if (start > HEAP_STACK_WORDS - count)
        return HEAP_NO_STACK;
    const uint64_t id = atomic_fetch_add(&stacks->last_id, 1) + 1;
    if (id >= HEAP_MOST_STACKS)
        return HEAP_NO_STACK;
    for (size_t i = 0; i < count; i++)
        stacks->words[start + i] = words[i];
    stacks->by_id[id].hash = hash;
    stacks->by_id[id].start = start;
    stacks->by_id[id].length = count;
    return id;
}

// The index grows by levels, as the table of blocks does, so that few stacks touch few pages.
ALWAYS_INLINE size_t heap_index_slot(uint64_t hash, size_t step)
{
    enum { SMALL = 1 << 12, SMALL_STEPS = 4, MEDIUM = 1 << 16, MEDIUM_STEPS = 8 };
    if (step < SMALL_STEPS)
        return (hash + step) % SMALL;
    if (step < MEDIUM_STEPS)
        return SMALL + ((hash >> 12) + step) % MEDIUM;
    return SMALL + MEDIUM + ((hash >> 28) + step) % (HEAP_INDEX_SLOTS - SMALL - MEDIUM);
}

// Two threads may add one stack at once. The reader merges them.
ALWAYS_INLINE uint32_t heap_stack_intern(struct heap_stacks *stacks, const uint64_t *words,
                                         size_t count)
{
    const uint64_t hash = heap_hash_stack(words, count);
    for (size_t step = 0; step < HEAP_INDEX_REACH; step++) {
        _Atomic uint32_t *slot = &stacks->index[heap_index_slot(hash, step)];
        uint32_t id = atomic_load(slot);
        if (RARELY(!id)) {
            const uint32_t added = heap_stack_add(stacks, hash, words, count);
            atomic_compare_exchange_strong(slot, &id, added);
            return added;
        }
        if (heap_stack_is(stacks, id, hash, words, count))
            return id;
    }
    return HEAP_NO_STACK;
}

uint32_t heap_origin_here(struct context *context)
{
    const struct settings *settings = &context->world->settings;
    uint64_t *words = (uint64_t *)context_buffer(context, settings->heap_stack);
    const size_t count = stack_take(context, words, 1 + settings->heap.depth);
    const size_t own = count > 1; // the allocator's frame
    const uint32_t id = heap_stack_intern(context->world->heap.stacks, words + own, count - own);
    if (RARELY(id == HEAP_NO_STACK))
        context_lose(context, LOSS_HEAP_STACK);
    return id;
}

void heap_origin_charge(struct context *context, uint32_t id, uint64_t bytes)
{
    volatile struct heap_pending *pending = &context->block->heap.pending[id % HEAP_PENDING_TOTALS];
    if (pending->stack != id) {
        const uint64_t earlier = pending->bytes;
        pending->bytes = 0;
        atomic_fetch_add(
            &context->world->heap.stacks->by_id[pending->stack % HEAP_MOST_STACKS].total, earlier);
        pending->stack = id;
    }
    pending->bytes += bytes;
}
