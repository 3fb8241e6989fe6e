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

// NULL if it cannot be mapped.
ALWAYS_INLINE struct heap_stack *heap_stack_at(const struct runtime_env *env, uint64_t id)
{
    struct heap_stack *stack = &env->heap.stacks[id % HEAP_MOST_STACKS];
    return zone_reaches(&env->zones[ZONE_HEAP_STACKS], stack + 1) ? stack : NULL;
}

ALWAYS_INLINE bool heap_has_words(const struct runtime_env *env, uint64_t start, size_t count)
{
    return start <= HEAP_STACK_WORDS - count &&
           zone_has(&env->zones[ZONE_HEAP_WORDS], (start + count) * sizeof(uint64_t));
}

ALWAYS_INLINE bool heap_stack_is(const struct runtime_env *env, uint32_t id, uint64_t hash,
                                 const uint64_t *words, size_t count)
{
    const struct heap_stack *stack = heap_stack_at(env, id);
    if (!stack || stack->hash != hash ||
        atomic_load_explicit(&stack->length, memory_order_relaxed) != count)
        return false;
    const uint64_t start = stack->start;
    if (!heap_has_words(env, start, count))
        return false;
    uint64_t difference = 0;
    for (size_t i = 0; i < count; i++)
        difference |= env->heap.words[start + i] ^ words[i];
    return !difference;
}

static __attribute__((noinline)) uint32_t
heap_stack_add(const struct runtime_env *env, uint64_t hash, const uint64_t *words, size_t count)
{
    const uint64_t start =
        atomic_fetch_add_explicit(&env->heap.index->words_used, count, memory_order_relaxed);
    if (!heap_has_words(env, start, count))
        return HEAP_NO_STACK;
    const uint64_t id =
        atomic_fetch_add_explicit(&env->heap.index->last_id, 1, memory_order_relaxed) + 1;
    struct heap_stack *stack = id < HEAP_MOST_STACKS ? heap_stack_at(env, id) : NULL;
    if (!stack)
        return HEAP_NO_STACK;
    for (size_t i = 0; i < count; i++)
        env->heap.words[start + i] = words[i];
    stack->hash = hash;
    stack->start = start;
    atomic_store_explicit(&stack->length, count, memory_order_release);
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
ALWAYS_INLINE uint32_t heap_stack_intern(const struct runtime_env *env, const uint64_t *words,
                                         size_t count)
{
    const uint64_t hash = heap_hash_stack(words, count);
    for (size_t step = 0; step < HEAP_INDEX_REACH; step++) {
        _Atomic uint32_t *slot = &env->heap.index->ids[heap_index_slot(hash, step)];
        if (!zone_reaches(&env->zones[ZONE_HEAP_INDEX], slot + 1))
            break;
        uint32_t id = atomic_load_explicit(slot, memory_order_acquire);
        if (RARELY(!id)) {
            const uint32_t added = heap_stack_add(env, hash, words, count);
            atomic_compare_exchange_strong_explicit(slot, &id, added, memory_order_release,
                                                    memory_order_relaxed);
            return added;
        }
        if (heap_stack_is(env, id, hash, words, count))
            return id;
    }
    return HEAP_NO_STACK;
}

uint32_t heap_origin_here(struct context *context)
{
    const struct settings *settings = &context->env->settings;
    uint64_t *words = (uint64_t *)context_buffer(context, settings->heap_stack);
    const size_t count = stack_take(context, words, 1 + settings->heap.depth);
    const size_t own = count > 1; // the allocator's frame
    const uint32_t id = heap_stack_intern(context->env, words + own, count - own);
    if (RARELY(id == HEAP_NO_STACK))
        context_lose(context, LOSS_HEAP_STACK);
    return id;
}

void heap_origin_charge(struct context *context, uint32_t id, uint64_t bytes)
{
    volatile struct heap_pending *pending = &context->block->heap.pending[id % HEAP_PENDING_TOTALS];
    const uint64_t last = atomic_load_explicit(&pending->stack, memory_order_relaxed);
    uint64_t sum = atomic_load_explicit(&pending->bytes, memory_order_relaxed);
    if (last != id) {
        atomic_store_explicit(&pending->bytes, 0, memory_order_relaxed);
        struct heap_stack *stack = heap_stack_at(context->env, last);
        if (stack) // released, so that sonde does not find the bytes in both places
            atomic_fetch_add_explicit(&stack->total, sum, memory_order_release);
        atomic_store_explicit(&pending->stack, id, memory_order_relaxed);
        sum = 0;
    }
    atomic_store_explicit(&pending->bytes, sum + bytes, memory_order_relaxed);
}
