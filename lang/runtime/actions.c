// Actions that change how tracing goes on, and the destructive ones.
#include "lang/runtime/calls.h"
#include "lang/runtime/firing.h"
#include "lang/runtime/host.h"
#include "lang/runtime/queue.h"
#include "lang/runtime/spaces.h"
#include "lang/runtime/strings.h"

#include <string.h>

enum { LARGEST_SIGNAL = 64 };

uint64_t call_exit(struct context *context)
{
    context->state.exiting = true;
    return 0;
}

uint64_t call_halt(struct context *context)
{
    struct block *block = context->block;
    const uint32_t count = block->halt_count;
    if (count < HALT_CAUSES_MAX) {
        block->halts[count].probe = context->probe;
        block->halts[count].origin = context_clause(context)->origin;
        block->halts[count].script = context->script;
        block->halt_count = count + 1;
    }
    return 0;
}

// Speculations are a bit each, from id 1 up. Their records are held back by the consumer.
static uint64_t speculation_bit(uint64_t id)
{
    return UINT64_C(1) << (id - 1) % 64;
}

// An id is released by one user and acquired by the next, like a lock. To look at it orders
// nothing.
static _Atomic uint64_t *speculation_word(const struct context *context, uint64_t id)
{
    return &context->env->speculations[(id - 1) / 64];
}

static bool speculation_is_in_use(const struct context *context, uint64_t id)
{
    return atomic_load_explicit(speculation_word(context, id), memory_order_relaxed) &
           speculation_bit(id);
}

uint64_t call_speculation(struct context *context)
{
    for (uint64_t id = 1; id <= context->env->settings.nspec; id++) {
        const uint64_t bit = speculation_bit(id);
        if (!speculation_is_in_use(context, id) &&
            !(atomic_fetch_or_explicit(speculation_word(context, id), bit, memory_order_acquire) &
              bit))
            return id;
    }
    context_lose(context, LOSS_SPECULATION);
    return 0;
}

uint64_t call_speculate(struct context *context, uint64_t id)
{
    if (id == 0 || id > context->env->settings.nspec || !speculation_is_in_use(context, id))
        return false;
    call_record(context);
    queue_draft(context)->speculation = id;
    return true;
}

uint64_t call_release_speculation(struct context *context, uint64_t id)
{
    if (id > context->env->settings.nspec)
        return context_fault(context, FAULT_ILLOP, 0);
    if (id == 0)
        return false;
    // This clause's record must sort before those of the id's next user.
    builtin_timestamp(context);
    const uint64_t bit = speculation_bit(id);
    return (atomic_fetch_and_explicit(speculation_word(context, id), ~bit, memory_order_release) &
            bit) != 0;
}

uint64_t call_raise(struct context *context, uint64_t signal)
{
    if (signal > LARGEST_SIGNAL)
        return context_fault(context, FAULT_ILLOP, 0);
    if (context->signal_count >= COUNT_OF(context->signals))
        firing_send_signals(context);
    context->signals[context->signal_count++] = signal;
    return 0;
}

static bool action_write(struct context *context, uint64_t address, const void *bytes, size_t size)
{
    if (size && !host_write(context, address, bytes, size))
        return context_fault(context, FAULT_BADADDR, address);
    return true;
}

uint64_t call_copyout(struct context *context, uint64_t from, uint64_t address, uint64_t size)
{
    uint8_t piece[512];
    for (uint64_t done = 0; done < size; done += sizeof piece) {
        const size_t length = min_u64(size - done, sizeof piece);
        if (!space_read(context, from + done, piece, length) ||
            !action_write(context, address + done, piece, length))
            break;
    }
    return 0;
}

uint64_t call_copyoutstr(struct context *context, uint64_t string, uint64_t address, uint64_t most)
{
    const struct string text = string_fetch(context, string, BUFFER_FIRST);
    if (context->state.faulted)
        return 0;
    const uint8_t *terminated = string_keep(context, text, BUFFER_SECOND);
    action_write(context, address, terminated, min_u64(text.length + 1, most));
    return 0;
}
