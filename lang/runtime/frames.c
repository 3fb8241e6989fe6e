#include "lang/runtime/frames.h"

enum { FRAMES_SERIES_LENGTH = 16 };

ALWAYS_INLINE size_t frames_bucket(uint64_t key, unsigned position)
{
    const uint64_t hash = hash_word(key ^ (uint64_t)position << 56);
    if (position == 0)
        return hash % FRAME_BUCKETS_SMALL;
    if (position == 1)
        return FRAME_BUCKETS_SMALL + hash_word(hash) % FRAME_BUCKETS_MEDIUM;
    return FRAME_BUCKETS_SMALL + FRAME_BUCKETS_MEDIUM + hash_word(hash) % FRAME_BUCKETS_LARGE;
}

ALWAYS_INLINE bool frames_has_bucket(const struct context *context, size_t bucket)
{
    const struct runtime_env *env = context->env;
    return bucket < FRAME_BUCKETS_SMALL ||
           zone_reaches(&env->zones[ZONE_HEAD], env->arena->slots + bucket + 1);
}

struct frame_slot *frames_find_slot(const struct context *context, uint64_t key)
{
    struct arena_head *arena = context->env->arena;
    size_t bucket = frames_bucket(key, 0);
    for (unsigned next = 1; next <= FRAMES_SERIES_LENGTH; bucket = frames_bucket(key, next++)) {
        struct frame_slot *slots = arena->slots[bucket];
        if (!frames_has_bucket(context, bucket))
            break;
#pragma GCC unroll 4
        for (size_t i = 0; i < FRAME_BUCKET_SLOTS; i++)
            if ((atomic_load_explicit(&slots[i].key, memory_order_acquire) & ~SLOT_MARKS) == key)
                return &slots[i];
        if (!RARELY(atomic_load_explicit(&arena->overflowed[bucket], memory_order_relaxed)))
            break;
    }
    return NULL;
}

struct frame_slot *frames_claim_slot(const struct context *context, uint64_t key)
{
    struct arena_head *arena = context->env->arena;
    size_t bucket = frames_bucket(key, 0);
    for (unsigned next = 1; next <= FRAMES_SERIES_LENGTH; bucket = frames_bucket(key, next++)) {
        struct frame_slot *slots = arena->slots[bucket];
        if (!frames_has_bucket(context, bucket))
            break;
        for (size_t i = 0; i < FRAME_BUCKET_SLOTS; i++) {
            uint64_t seen = atomic_load_explicit(&slots[i].key, memory_order_relaxed);
            if (!seen && atomic_compare_exchange_strong_explicit(
                             &slots[i].key, &seen, key, memory_order_acquire, memory_order_relaxed))
                return &slots[i];
        }
        atomic_store_explicit(&arena->overflowed[bucket], true, memory_order_relaxed);
    }
    context_lose(context, LOSS_FRAME);
    return NULL;
}

void frames_settle_slot(struct frame_slot *slot, uint64_t key, uint64_t marks)
{
    const bool is_used = slot->open || slot->waiting || marks & SLOT_LOOPING;
    atomic_store_explicit(&slot->key, is_used ? key | marks : 0, memory_order_release);
}

uint32_t frames_take(const struct context *context)
{
    struct block *block = context->block;
    uint32_t handle = block->spare_frames;
    const struct frame *spare = frames_at(context, handle);
    if (spare) {
        block->spare_frames = spare->next;
        block->spare_frame_count--;
        return handle;
    }
    handle = pool_take(&context->env->frames, context->env->settings.frame_size, false);
    if (!handle)
        context_lose(context, LOSS_FRAME);
    return handle;
}

void frames_give(const struct context *context, uint32_t handle)
{
    struct block *block = context->block;
    const uint32_t count = block->spare_frame_count;
    if (RARELY(count >= FRAMES_MOST_SPARES)) {
        pool_give(&context->env->frames, handle, context->env->settings.frame_size);
        return;
    }
    frames_at(context, handle)->next = block->spare_frames;
    block->spare_frames = handle;
    block->spare_frame_count = count + 1;
}

void frames_drop(const struct context *context, volatile uint32_t *list)
{
    uint32_t handle = *list;
    *list = 0;
    for (size_t i = 0; i < FRAMES_LONGEST_LIST && frames_at(context, handle); i++) {
        const uint32_t next = frames_at(context, handle)->next;
        frames_give(context, handle);
        handle = next;
    }
}
