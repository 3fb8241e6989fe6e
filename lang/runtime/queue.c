#include "lang/runtime/queue.h"

#include "lang/runtime/calls.h"
#include "lang/runtime/host.h"
#include "lang/runtime/trees.h"
#include "lang/runtime/tuples.h"

#include <string.h>

enum { MOST_READ_AHEAD = 16 * LEAST_PAGE_SIZE };

uint64_t call_record(struct context *context)
{
    if (!context->state.record_size) {
        context->state.record_size = sizeof(struct record_head);
        *queue_draft(context) = (struct record_head){0};
    }
    return 0;
}

uint64_t call_record_action(struct context *context, uint64_t mark, uint64_t action)
{
    call_record(context);
    const struct tuple fields = tuple_pop(context, mark);
    const uint32_t used = context->state.record_size;
    const uint64_t size = (1 + fields.count) * sizeof(uint64_t);
    if (used + size > context->env->settings.record.size)
        return context_fault(context, FAULT_TUPOFLOW, 0);
    uint64_t *words = (uint64_t *)((uint8_t *)queue_draft(context) + used);
    words[0] = action;
    tuple_copy(fields, words + 1);
    context->state.record_size += size;
    return 0;
}

static struct chunk *queue_add_chunk(struct context *context, struct chunk *last, bool urgent)
{
    const struct runtime_env *env = context->env;
    struct record_queue *queue = &context->block->records;
    const uint32_t handle = pool_take(&env->records, env->settings.record_chunk_size, urgent);
    struct chunk *chunk = pool_at(&env->records, handle, env->settings.record_chunk_size);
    if (!chunk)
        return NULL;
    // A read maps all the neighbouring pages that sonde has made ready, and a write only its own.
    for (size_t at = 0; at < min_u64(env->settings.record_chunk_size, MOST_READ_AHEAD);
         at += LEAST_PAGE_SIZE)
        (void)((const volatile uint8_t *)chunk)[at];
    atomic_store_explicit(&chunk->next, 0, memory_order_relaxed);
    atomic_store_explicit(&chunk->used, 0, memory_order_relaxed);
    queue->last = handle;
    atomic_store_explicit(last ? &last->next : &queue->first, handle, memory_order_release);
    return chunk;
}

bool queue_append(struct context *context, const void *record, uint32_t size, bool urgent)
{
    const struct runtime_env *env = context->env;
    struct record_queue *queue = &context->block->records;
    const uint64_t room = env->settings.record_chunk_size - sizeof(struct chunk);
    const uint64_t written = queue->written + size;
    const uint64_t consumed = atomic_load_explicit(&queue->consumed, memory_order_relaxed);
    if (size > room || (written - consumed > env->settings.bufsize && !urgent))
        return false;
    struct chunk *chunk = pool_at(&env->records, queue->last, env->settings.record_chunk_size);
    uint64_t used = chunk ? atomic_load_explicit(&chunk->used, memory_order_relaxed) : room;
    if (used + size > room) {
        chunk = queue_add_chunk(context, chunk, urgent);
        used = 0;
    }
    if (!chunk)
        return false;
    // A withheld record can lie in this same chunk, if the target has overwritten a handle.
    memmove(chunk->bytes + used, record, size);
    queue->written = written;
    atomic_store_explicit(&chunk->used, used + size, memory_order_release);
    return true;
}

// The record of an exit() holds the status, so neither bufsize nor a full pool may drop it.
static void queue_publish(struct context *context, struct record_head *head, uint32_t size)
{
    head->size = size;
    head->probe = context->probe;
    head->clause = context->clause;
    head->timestamp = builtin_timestamp(context);
    head->tid = context->block->tid;
    head->cpu = host_cpu(context);
    if (context->state.withholds && !context->state.exiting && !head->is_fault)
        withheld_add(context, head);
    else if (!queue_append(context, head, size, context->state.exiting && !head->is_fault))
        context_lose(context, LOSS_RECORD);
}

void queue_publish_record(struct context *context)
{
    queue_publish(context, queue_draft(context), context->state.record_size);
}

void queue_publish_fault(struct context *context)
{
    struct {
        struct record_head head;
        struct fault_details details;
    } record = {{.is_fault = true}, context->fault};
    queue_publish(context, &record.head, sizeof record);
}
