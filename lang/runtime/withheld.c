// slowerthan(). Records wait in chunks that hang from the outermost call of their tree, which sonde
// never reads. They are copied to the thread's queue if the tree turns out to be slow. Only the
// thread that is running the tree touches them, so their words are relaxed.
#include "lang/runtime/calls.h"
#include "lang/runtime/pauses.h"
#include "lang/runtime/queue.h"
#include "lang/runtime/trees.h"

#include <string.h>

static struct open_call *withheld_root(const struct context *context)
{
    return context->call ? open_call_at(context, context->call->root) : NULL;
}

static struct chunk *withheld_chunk(const struct context *context, uint32_t handle)
{
    return pool_at(&context->env->records, handle, context->env->settings.record_chunk_size);
}

static uint64_t withheld_room(const struct context *context)
{
    return context->env->settings.record_chunk_size - sizeof(struct chunk);
}

static struct chunk *withheld_grow(struct context *context, struct withheld *held,
                                   struct chunk *last)
{
    const struct runtime_env *env = context->env;
    const uint32_t handle = pool_take(&env->records, env->settings.record_chunk_size, false);
    struct chunk *chunk = withheld_chunk(context, handle);
    if (!chunk)
        return NULL;
    atomic_store_explicit(&chunk->next, 0, memory_order_relaxed);
    atomic_store_explicit(&chunk->used, 0, memory_order_relaxed);
    if (last)
        atomic_store_explicit(&last->next, handle, memory_order_relaxed);
    else
        held->first = handle;
    held->last = handle;
    return chunk;
}

// Half of the queue is left for the rest of the tree, and above all for its outermost call.
static bool withheld_append(struct context *context, struct withheld *held,
                            const struct record_head *record)
{
    const uint64_t size = record->size, room = withheld_room(context);
    if (size > room || held->size + size > min_u64(context->env->settings.bufsize / 2, INT32_MAX))
        return false;
    struct chunk *chunk = held->first ? withheld_chunk(context, held->last) : NULL;
    uint64_t used = chunk ? atomic_load_explicit(&chunk->used, memory_order_relaxed) : room;
    if (used + size > room) {
        chunk = withheld_grow(context, held, chunk);
        used = 0;
    }
    if (!chunk)
        return false;
    memcpy(chunk->bytes + used, record, size);
    atomic_store_explicit(&chunk->used, used + size, memory_order_relaxed);
    held->size += size;
    return true;
}

void withheld_add(struct context *context, const struct record_head *record)
{
    struct open_call *root = withheld_root(context);
    if (root && !withheld_append(context, &root->withheld, record))
        root->withheld.lost++;
}

// They take the present time, since queues are merged by it.
static void withheld_publish(struct context *context, struct chunk *chunk, uint64_t now)
{
    const uint64_t used =
        min_u64(atomic_load_explicit(&chunk->used, memory_order_relaxed), withheld_room(context));
    for (uint64_t at = 0; at + sizeof(struct record_head) <= used;) {
        struct record_head *record = (struct record_head *)(chunk->bytes + at);
        const uint32_t size = *(volatile uint32_t *)&record->size;
        if (size < sizeof *record || size > used - at || size % sizeof(uint64_t)) {
            context_lose(context, LOSS_DAMAGE);
            return;
        }
        record->timestamp = now;
        if (!queue_append(context, record, size, false))
            context_lose(context, LOSS_RECORD);
        at += size;
    }
}

__attribute__((noinline)) void withheld_end(struct context *context, struct open_call *root,
                                            uint64_t age, uint64_t now)
{
    const struct runtime_env *env = context->env;
    const uint32_t chunk_size = env->settings.record_chunk_size;
    const bool is_slow = age >= root->slow_age;
    uint32_t handle = root->withheld.first;
    if (is_slow)
        counter_add(&context->block->losses[LOSS_RECORD], root->withheld.lost);
    root->withheld.first = root->withheld.size = root->withheld.lost = 0;
    for (uint64_t seen = 0; seen < env->records.zone.size; seen += chunk_size) {
        struct chunk *chunk = withheld_chunk(context, handle);
        if (!chunk)
            break;
        const uint32_t next = atomic_load_explicit(&chunk->next, memory_order_relaxed);
        if (is_slow)
            withheld_publish(context, chunk, now);
        pool_give(&env->records, handle, chunk_size);
        handle = next;
    }
}

uint64_t call_slower_than(struct context *context, uint64_t nanoseconds)
{
    struct open_call *root = withheld_root(context);
    context->state.withholds = true;
    if (!root)
        return 0;
    const uint64_t time = builtin_timestamp(context), start = root->start;
    const uint64_t now = context->end_time ? context->end_time : time;
    if (!context->end_time)
        context->paused = pauses_sum(context, root->goroutine, now);
    const uint64_t age = start ? pauses_duration(context, start, root->paused, now) : 0;
    root->slow_age = (int64_t)nanoseconds < 0 ? 0 : nanoseconds;
    context->state.withholds = age < root->slow_age;
    if (!context->state.withholds && (root->withheld.first | root->withheld.lost))
        withheld_end(context, root, age, now);
    return 0;
}
