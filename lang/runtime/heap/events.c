// __heap_add() and its kin.
//
// Allocator functions call one another: new calls malloc, and so may realloc. Each one's return
// adds its block, and an outer one takes over the block that an inner one has just added. So
// nothing depends on knowing that a call is open, and an exception or a longjmp can leave nothing
// stale.
#include "base/clock.h"
#include "lang/runtime/calls.h"
#include "lang/runtime/heap/blocks.h"
#include "lang/runtime/heap/origins.h"
#include "lang/runtime/hooks.h"

// Whether the thread's newest block was added during this call, and is or holds its result.
ALWAYS_INLINE bool heap_wraps_newest(const volatile struct heap_thread *newest, uint64_t address,
                                     uint64_t call_start)
{
    return newest->address && newest->time >= call_start &&
           address - newest->address < max_u64(newest->size, 1);
}

// At a tail call that cannot be followed, a return probe fires early and has no result.
ALWAYS_INLINE bool heap_has_result(const struct context *context)
{
    return context->site && context->site->kind == HOOK_RETURN && context->frame;
}

HOT uint64_t call_heap_add(struct context *context, uint64_t address, uint64_t size)
{
    if (!address || !heap_has_result(context))
        return 0;
    volatile struct heap_thread *newest = &context->block->heap;
    const uint64_t start = context->frame->start, now = start + context->duration;
    const uint64_t stack_pointer = context->values[VALUE_STACK_POINTER];
    const bool wraps = heap_wraps_newest(newest, address, start);
    if (wraps) {
        heap_origin_charge(context, newest->stack, -newest->size);
        if (newest->address != address)
            heap_blocks_remove(context->world, newest->address);
    }
    // After a tail call, both functions return at once and have the same caller.
    const uint32_t stack =
        wraps && newest->stack_pointer == stack_pointer ? newest->stack : heap_origin_here(context);
    const bool was_lost = wraps && newest->was_lost;
    const struct heap_block block = {size, stack, (uint32_t)(now / MILLISECOND)};
    const bool is_lost = was_lost || !heap_blocks_insert(context->world, address, block);
    if (RARELY(is_lost && !was_lost))
        context_lose(context, LOSS_HEAP_BLOCK);
    heap_origin_charge(context, stack, size);
    newest->address = address;
    newest->size = size;
    newest->time = now;
    newest->stack_pointer = stack_pointer;
    newest->stack = stack;
    newest->was_lost = is_lost;
    return 0;
}

HOT uint64_t call_heap_remove(struct context *context, uint64_t address)
{
    if (!address)
        return 0;
    if (context->block->heap.address == address)
        context->block->heap.address = 0;
    heap_blocks_remove(context->world, address);
    return 0;
}

HOT uint64_t call_heap_set_aside(struct context *context, uint64_t address)
{
    return address ? heap_blocks_set_aside(context->world, address) : 0;
}

uint64_t call_heap_settle(struct context *context, uint64_t address, uint64_t ticket,
                          uint64_t is_gone)
{
    heap_blocks_settle(context->world, address, ticket, is_gone && heap_has_result(context));
    return 0;
}
