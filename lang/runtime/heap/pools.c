#include "lang/runtime/heap/pools.h"

#include "lang/runtime/calls.h"
#include "lang/runtime/heap/blocks.h"
#include "lang/runtime/hooks.h"

// 0 once the numbers have run out.
static uint32_t heap_pool_create(struct context *context)
{
    const uint64_t pool =
        atomic_fetch_add_explicit(&context->env->heap.index->last_pool, 1, memory_order_relaxed) +
        1;
    if (pool < HEAP_MOST_POOLS)
        return pool;
    context_lose(context, LOSS_HEAP_POOL);
    return 0;
}

static void heap_pool_name(struct context *context, uint64_t handle, uint32_t pool)
{
    if (handle && pool && !heap_blocks_add_handle(context->env, handle, pool))
        context_lose(context, LOSS_HEAP_POOL);
}

static uint32_t heap_pool_of(struct context *context, uint64_t handle)
{
    uint32_t pool = heap_blocks_find_handle(context->env, handle);
    if (heap_pool_is_destroyed(context->env, pool)) // under another of its handles
        heap_blocks_remove_handle(context->env, handle);
    else if (pool)
        return pool;
    pool = heap_pool_create(context);
    heap_pool_name(context, handle, pool);
    return pool;
}

// A thread's first default is a pool whose handle is not known until it is replaced.
static uint32_t heap_pool_by_default(struct context *context)
{
    volatile struct heap_default *own = &context->block->heap.default_pool;
    if (RARELY(!own->pool || heap_pool_is_destroyed(context->env, own->pool))) {
        own->pool = heap_pool_create(context);
        own->has_handle = false;
    }
    return own->pool;
}

HOT uint64_t call_heap_choose(struct context *context, uint64_t handle)
{
    if (context->frame) {
        volatile struct heap_thread *thread = &context->block->heap;
        thread->chosen_pool =
            handle ? heap_pool_of(context, handle) : heap_pool_by_default(context);
        thread->was_named = handle != 0;
        thread->chosen_for = context->frame->start;
    }
    return 0;
}

uint64_t call_heap_set_default(struct context *context, uint64_t handle, uint64_t previous)
{
    volatile struct heap_default *own = &context->block->heap.default_pool;
    if (!handle)
        return 0;
    if (!own->has_handle)
        heap_pool_name(context, previous, own->pool);
    own->pool = heap_pool_of(context, handle);
    own->has_handle = true;
    return 0;
}

uint64_t call_heap_alias(struct context *context, uint64_t alias, uint64_t handle)
{
    const uint32_t pool = alias && handle ? heap_pool_of(context, handle) : 0;
    if (pool && heap_blocks_find_handle(context->env, alias) != pool) {
        call_heap_close(context, alias, false);
        heap_pool_name(context, alias, pool);
    }
    return 0;
}

// Threads that came upon a handle at the same moment have each given it a number.
uint64_t call_heap_close(struct context *context, uint64_t handle, uint64_t frees_blocks)
{
    enum { MOST_NUMBERS = 1024 };
    const struct runtime_env *env = context->env;
    for (size_t i = 0; handle && i < MOST_NUMBERS; i++) {
        const uint32_t pool = heap_blocks_remove_handle(env, handle);
        if (!pool)
            break;
        _Atomic uint8_t *bits = &env->heap.destroyed_pools[pool / 8];
        if (frees_blocks && zone_reaches(&env->zones[ZONE_HEAP_POOLS], bits + 1))
            atomic_fetch_or_explicit(bits, 1 << pool % 8, memory_order_relaxed);
    }
    return 0;
}
