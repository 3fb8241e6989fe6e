#include "lang/runtime/pauses.h"

#include "lang/runtime/frames.h"
#include "lang/runtime/shadow_stack.h"

static uint64_t pauses_key(uint64_t goroutine)
{
    return frame_key_of(goroutine, PAUSES_HEIGHT);
}

__attribute__((noinline)) uint64_t pauses_of_goroutine(const struct context *context,
                                                       uint64_t goroutine)
{
    const struct frame_slot *slot = frames_find_slot(context, pauses_key(goroutine));
    return slot ? slot->paused : 0;
}

void pauses_begin(const struct context *context, uint64_t goroutine, uint64_t time)
{
    volatile struct pauses *pauses = &context->block->pauses;
    if (atomic_load_explicit(&pauses->began, memory_order_relaxed))
        return;
    pauses->goroutine = goroutine;
    atomic_store_explicit(&pauses->began, time, memory_order_relaxed);
}

// sonde may stop a thread that is in here, and add a pause of its own.
void pauses_end(const struct context *context, uint64_t most)
{
    volatile struct pauses *pauses = &context->block->pauses;
    if (!atomic_load_explicit(&pauses->began, memory_order_relaxed))
        return;
    const uint64_t now = context_now(context), goroutine = pauses->goroutine;
    const uint64_t began = atomic_exchange_explicit(&pauses->began, 0, memory_order_relaxed);
    const uint64_t from = __STDC_HOSTED__ ? began : max_u64(began, pauses->ended);
    const uint64_t length = min_u64(now - min_u64(from, now), most);
    if (!began || !length)
        return;
    atomic_fetch_add_explicit(&pauses->sum, length, memory_order_relaxed);
    pauses->ended = now;
    if (!goroutine)
        return;
    struct frame_slot *slot = frames_slot_for(context, pauses_key(goroutine));
    if (slot)
        slot->paused += length;
}
