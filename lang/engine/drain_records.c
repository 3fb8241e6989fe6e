// Merges the threads' queues of records by time, reading each record where it lies.
#include "base/clock.h"
#include "lang/engine/state.h"
#include "lang/runtime/host.h"

#include <string.h>

// How long newer records wait for a clause that has read the clock and not yet finished.
#define LONGEST_HOLD (20 * MILLISECOND)

// Each drain may take a core from the target, so they are frequent only while buffers fill fast.
#define URGENT_INTERVAL MILLISECOND
#define STEADY_INTERVAL (10 * MILLISECOND)
enum { URGENT_FRACTION = 64 }; // of bufsize

static bool head_is_sound(const struct engine *engine, const struct record_head *head, size_t room)
{
    const size_t least = sizeof *head + (head->is_fault ? sizeof(struct fault_details) : 0);
    return head->size >= least && head->size <= room && head->size % sizeof(uint64_t) == 0 &&
           clause_table_item(&engine->clause_table.clauses, head->clause) &&
           head->speculation <= engine->layout.settings.nspec &&
           registry_find(&engine->registry, head->probe);
}

static void spend(struct engine_process *process, uint64_t size)
{
    process->budget -= min_u64(size, process->budget);
}

// Finds the thread's next record, and copies its head. Frees the chunks that it leaves.
static bool peek(struct engine_thread *thread)
{
    struct engine_process *process = thread->process;
    struct drainer *drainer = &process->engine->drainer;
    struct block_reader *reader = thread->reader;
    const uint32_t chunk_size = process->env.settings.record_chunk_size;
    if (!reader->chunk)
        reader->chunk = atomic_load_explicit(&thread->block->records.first, memory_order_acquire);
    while (reader->chunk && process->budget && !reader->is_damaged && !reader->queue_is_damaged) {
        struct chunk *chunk = pool_at(&process->env.records, reader->chunk, chunk_size);
        if (!chunk)
            return drain_note_damage(drainer, &reader->queue_is_damaged);
        // In this order: a chunk that has a successor gets no more records.
        const uint32_t next = atomic_load_explicit(&chunk->next, memory_order_acquire);
        const uint32_t used = atomic_load_explicit(&chunk->used, memory_order_acquire);
        if (used != reader->position) {
            if (used > chunk_size - sizeof *chunk || used < reader->position + sizeof reader->next)
                return drain_note_damage(drainer, &reader->queue_is_damaged);
            memcpy(&reader->next, chunk->bytes + reader->position, sizeof reader->next);
            reader->next_body = chunk->bytes + reader->position + sizeof reader->next;
            return head_is_sound(process->engine, &reader->next, used - reader->position) ||
                   drain_note_damage(drainer, &reader->queue_is_damaged);
        }
        if (!next)
            return false;
        pool_give(&process->env.records, reader->chunk, chunk_size);
        spend(process, chunk_size - used);
        reader->chunk = next;
        reader->position = 0;
    }
    return false;
}

// Moves the body of the record that peek() found into the drainer's buffer.
static void consume(struct drainer *drainer, struct engine_thread *thread)
{
    struct block_reader *reader = thread->reader;
    const uint32_t size = reader->next.size;
    drainer->record.count = size - sizeof reader->next;
    vector_reserve(&drainer->record, size);
    memcpy(drainer->record.items, reader->next_body, drainer->record.count);
    reader->position += size;
    reader->consumed += size;
    atomic_store_explicit(&thread->block->records.consumed, reader->consumed, memory_order_relaxed);
    spend(thread->process, size);
}

static void deliver(struct engine *engine, struct engine_thread *thread, const struct sink *sink)
{
    struct drainer *drainer = &engine->drainer;
    consume(drainer, thread);
    const struct record_head *head = &thread->reader->next;
    const struct record record = {
        .probe = registry_find(&engine->registry, head->probe),
        .clause = clause_table_item(&engine->clause_table.clauses, head->clause),
        .timestamp = head->timestamp,
        .cpu = head->cpu,
        .pid = atomic_load(&thread->process->pid),
        .tid = head->tid,
        .speculation = head->speculation,
        .body = drainer->record.items,
        .size = drainer->record.count,
    };
    if (!head->is_fault) {
        sink->record(sink->context, &record);
        return;
    }
    struct fault_details details;
    memcpy(&details, record.body, sizeof details);
    const struct fault_report report = {
        .probe = record.probe,
        .clause = record.clause,
        .pid = record.pid,
        .fault = details.fault < FAULT_COUNT ? (enum fault)details.fault : FAULT_UNKNOWN,
        .operation = details.operation,
        .value = details.value,
    };
    sink->fault(sink->context, &report);
}

static uint64_t heap_time(const struct drainer *drainer, size_t index)
{
    return drainer->heap.items[index]->reader->next.timestamp;
}

static void heap_sift_down(struct drainer *drainer, size_t index)
{
    for (size_t child = 2 * index + 1; child < drainer->heap.count; child = 2 * index + 1) {
        if (child + 1 < drainer->heap.count &&
            heap_time(drainer, child + 1) < heap_time(drainer, child))
            child++;
        if (heap_time(drainer, index) <= heap_time(drainer, child))
            return;
        struct engine_thread *moved = drainer->heap.items[index];
        drainer->heap.items[index] = drainer->heap.items[child];
        drainer->heap.items[child] = moved;
        index = child;
    }
}

// Builds the heap. Returns the time up to which every record is already in its queue.
static uint64_t gather(struct drainer *drainer, uint64_t now)
{
    uint64_t horizon = now;
    drainer->heap.count = 0;
    vector_each(item, &drainer->processes) {
        struct engine_process *process = *item;
        process->is_finished = atomic_load(&process->is_removed);
        process->budget = process->env.records.zone.size;
        process_each_block(thread, process) {
            const uint64_t pending =
                atomic_load_explicit(&thread->block->records.pending_time, memory_order_acquire);
            if (pending && now - pending < LONGEST_HOLD)
                horizon = min_u64(horizon, pending);
            if (peek(thread))
                vector_push(&drainer->heap, thread);
        }
    }
    for (size_t index = drainer->heap.count / 2; index-- > 0;)
        heap_sift_down(drainer, index);
    return horizon;
}

// Returns the size of what it delivered.
static uint64_t merge(struct engine *engine, const struct sink *sink, uint64_t horizon)
{
    struct drainer *drainer = &engine->drainer;
    uint64_t size = 0;
    while (drainer->heap.count > 0) {
        // A time that has not come yet is damage, and must not hold up its queue for ever.
        const uint64_t time = heap_time(drainer, 0);
        if (time > horizon && time < clock_read(&engine->layout.settings.clock) + SECOND)
            break;
        size += drainer->heap.items[0]->reader->next.size;
        deliver(engine, drainer->heap.items[0], sink);
        if (!peek(drainer->heap.items[0]))
            vector_remove(&drainer->heap, 0);
        heap_sift_down(drainer, 0);
    }
    return size;
}

// Takes the rows that cannot wait: those of a process that has gone, or of a filling table.
static void take_pressing_rows(struct drainer *drainer, const struct sink *sink)
{
    vector_each(waiting, &drainer->heap)
        (*waiting)->process->is_finished = false;
    vector_each(process, &drainer->processes)
        process_each_block(thread, *process)
            if ((*process)->is_finished || drain_rows_are_pressing(thread))
                drain_rows_of(thread, sink);
}

static void free_finished(struct drainer *drainer)
{
    for (size_t i = drainer->processes.count; i-- > 0;) {
        if (drainer->processes.items[i]->is_finished) {
            drain_census_of(drainer->processes.items[i], &drainer->ended);
            process_destroy(drainer->processes.items[i]);
            vector_remove(&drainer->processes, i);
        }
    }
}

uint64_t engine_drain_records(struct engine *engine, const struct sink *sink, bool everything)
{
    struct drainer *drainer = &engine->drainer;
    // Whatever was recorded before this moment is in a process and a block that are seen below.
    const uint64_t now = clock_read(&engine->layout.settings.clock);
    drain_begin(engine);
    const uint64_t horizon = gather(drainer, now);
    const bool any_records = drainer->heap.count > 0;
    const uint64_t size = merge(engine, sink, everything ? UINT64_MAX : horizon);
    take_pressing_rows(drainer, sink);
    const bool any_losses = drain_report_losses(engine, sink);
    free_finished(drainer);
    if (any_losses || size > engine->layout.settings.bufsize / URGENT_FRACTION)
        return URGENT_INTERVAL;
    return any_records ? STEADY_INTERVAL : NEVER;
}
