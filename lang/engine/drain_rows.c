// Takes what the threads have aggregated.
#include "base/clock.h"
#include "lang/engine/state.h"
#include "lang/runtime/buckets.h"

#include <string.h>

// A thread is busy for nanoseconds unless it is preempted or stopped. Then its rows can wait.
#define LONGEST_WAIT (20 * MILLISECOND)
#define WAIT_STEP (50 * MICROSECOND)

enum { PRESSING_FRACTION = 4 };

static int64_t *blank_words(struct drainer *drainer, size_t count)
{
    vector_reserve(&drainer->words, count);
    return memset(drainer->words.items, 0, count * sizeof *drainer->words.items);
}

// Appends the string field that a ROW_FUNCTION_KEY stands for. Fails if there is no such probe.
static bool append_function(struct engine *engine, const struct sink *sink, uint64_t word)
{
    const struct probe *probe = registry_find(&engine->registry, (uint32_t)word);
    if (!probe)
        return false;
    const char *name = probe->function ? probe->function : "";
    const size_t length = strnlen(name, engine->layout.settings.strsize);
    if (name[length])
        sink->loss(sink->context, LOSS_STRING_CUT, 1);
    vector_push(&engine->drainer.key, length);
    for (size_t done = 0; done < length; done += sizeof word) {
        word = 0;
        memcpy(&word, name + done, min_u64(length - done, sizeof word));
        vector_push(&engine->drainer.key, word);
    }
    return true;
}

// Copies a row's key to the drainer's, with function names spelt out. Damage is left as it is.
static void spell_key(struct engine *engine, const struct sink *sink,
                      const struct aggregation *aggregation, const uint64_t *row)
{
    const uint64_t *word = row + 1, *end = word + row_key_words(row[0]);
    engine->drainer.key.count = 0;
    vector_reserve(&engine->drainer.key, row_key_words(row[0]));
    for (size_t field = 0; word < end; field++) {
        const bool has_length =
            field < aggregation->key_count && aggregation->keys[field]->kind >= TYPE_STRING;
        if (has_length && row_word_is_function_key(*word) && append_function(engine, sink, *word)) {
            word++;
            continue;
        }
        const uint64_t size = sizeof *word + (has_length ? min_u64(*word, UINT32_MAX) : 0);
        for (uint64_t done = 0; done < size && word < end; done += sizeof *word)
            vector_push(&engine->drainer.key, *word++);
    }
}

static void hand_over(struct engine *engine, const struct sink *sink, const uint64_t *row,
                      const int64_t *words)
{
    const struct aggregation *aggregation = engine_aggregation(engine, row_aggregation(row[0]));
    spell_key(engine, sink, aggregation, row);
    sink->row(sink->context, aggregation, (const uint8_t *)engine->drainer.key.items,
              engine->drainer.key.count * sizeof *row, words);
}

static void take_totals(struct engine_thread *thread, const struct sink *sink)
{
    struct engine *engine = thread->process->engine;
    for (size_t id = 0; engine_aggregation(engine, id); id++) {
        const struct aggregation_code *code = &engine->clause_table.aggregation_codes[id];
        if (code->totals == NO_TOTALS)
            continue;
        const size_t count = 1 + shape_words(&code->shape);
        int64_t *growth = blank_words(&engine->drainer, count);
        uint64_t *seen = thread->reader->totals + code->totals;
        bool has_changed = false;
        for (size_t i = 0; i < count; i++) {
            const uint64_t total = atomic_load_explicit(&thread->block->totals[code->totals + i],
                                                        memory_order_relaxed);
            growth[i] = (int64_t)(total - seen[i]);
            has_changed |= total != seen[i];
            seen[i] = total;
        }
        if (has_changed)
            hand_over(engine, sink, &(const uint64_t){row_head(id, 0, 0)}, growth + 1);
    }
}

// Orders the rows of histograms by all but their buckets.
static int compare_bucket_rows(const void *first, const void *second)
{
    const uint64_t *a = *(const uint64_t *const *)first, *b = *(const uint64_t *const *)second;
    const int order = compare_u64(row_head(row_aggregation(a[0]), row_key_words(a[0]), 0),
                                  row_head(row_aggregation(b[0]), row_key_words(b[0]), 0));
    return order ? order : memcmp(a + 1, b + 1, row_key_words(a[0]) * sizeof *a);
}

// Gathers the buckets of each key into one whole histogram.
static void hand_over_histograms(struct engine *engine, const struct sink *sink)
{
    struct drainer *drainer = &engine->drainer;
    SCOPED_VECTOR VECTOR(const uint64_t *) rows = {0};
    for (size_t at = 0; at < drainer->bucket_rows.count;
         at += 2 + row_key_words(drainer->bucket_rows.items[at]))
        vector_push(&rows, drainer->bucket_rows.items + at);
    vector_sort(&rows, compare_bucket_rows);
    for (size_t first = 0, i = 0; first < rows.count; first = i) {
        const uint32_t id = row_aggregation(rows.items[first][0]);
        const size_t count = shape_words(&engine->clause_table.aggregation_codes[id].shape);
        uint64_t *words = (uint64_t *)blank_words(drainer, count);
        for (; i < rows.count && !compare_bucket_rows(&rows.items[first], &rows.items[i]); i++) {
            const uint64_t *row = rows.items[i];
            if (row_bucket(row[0]) < count)
                words[row_bucket(row[0])] += row[1 + row_key_words(row[0])];
        }
        hand_over(engine, sink, rows.items[first], (const int64_t *)words);
    }
    drainer->bucket_rows.count = 0;
}

// Reads the drainer's copy of a chunk. Returns whether it was sound.
static bool read_rows(struct engine *engine, const struct sink *sink)
{
    struct drainer *drainer = &engine->drainer;
    for (size_t at = 0; at < drainer->chunk.count;) {
        const uint64_t *row = drainer->chunk.items + at;
        if (!engine_aggregation(engine, row_aggregation(row[0])))
            return false;
        const struct aggregation_code *code =
            &engine->clause_table.aggregation_codes[row_aggregation(row[0])];
        const size_t value_at = 1 + row_key_words(row[0]), count = value_at + code->row_words;
        if (count > drainer->chunk.count - at)
            return false;
        if (shape_is_histogram(&code->shape))
            for (size_t i = 0; i < count; i++)
                vector_push(&drainer->bucket_rows, row[i]);
        else
            hand_over(engine, sink, row, (const int64_t *)row + value_at);
        at += count;
    }
    return true;
}

// Reads and frees a list of chunks. Returns whether it was sound.
static bool read_chunks(struct engine_process *process, uint32_t handle, const struct sink *sink)
{
    struct drainer *drainer = &process->engine->drainer;
    const struct pool *pool = &process->env.rows;
    const uint32_t chunk_size = process->env.settings.row_chunk_size;
    vector_reserve(&drainer->chunk, chunk_size / sizeof(uint64_t));
    for (uint64_t read = 0; handle && read < pool->zone.size; read += chunk_size) {
        struct chunk *chunk = pool_at(pool, handle, chunk_size);
        if (!chunk)
            return false;
        const uint32_t used = atomic_load_explicit(&chunk->used, memory_order_acquire);
        if (used > chunk_size - sizeof *chunk)
            return false;
        const uint32_t next = atomic_load_explicit(&chunk->next, memory_order_relaxed);
        memcpy(drainer->chunk.items, chunk->bytes, used);
        drainer->chunk.count = used / sizeof(uint64_t);
        pool_give(pool, handle, chunk_size);
        if (!read_rows(process->engine, sink))
            return false;
        handle = next;
    }
    return handle == 0;
}

// See struct row_tables for the orderings.
static void flip(struct engine_thread *thread)
{
    struct block_reader *reader = thread->reader;
    struct row_tables *tables = &thread->block->rows;
    const struct row_table *active = &tables->halves[reader->active_half];
    if (reader->has_flipped || !atomic_load_explicit(&active->newest_chunk, memory_order_relaxed))
        return;
    reader->active_half ^= 1;
    atomic_store_explicit(&tables->active, reader->active_half, memory_order_seq_cst);
    reader->busy = atomic_load_explicit(&tables->busy, memory_order_seq_cst);
    reader->has_flipped = true;
}

static void take_flipped(struct engine_thread *thread, const struct sink *sink, uint64_t deadline)
{
    struct block_reader *reader = thread->reader;
    struct row_tables *tables = &thread->block->rows;
    if (!reader->has_flipped)
        return;
    while (reader->busy % 2 &&
           atomic_load_explicit(&tables->busy, memory_order_acquire) == reader->busy) {
        if (clock_now() >= deadline)
            return;
        const struct timespec step = clock_timespec(WAIT_STEP);
        nanosleep(&step, NULL);
    }
    reader->has_flipped = false;
    struct engine_process *process = thread->process;
    struct row_table *table = &tables->halves[reader->active_half ^ 1];
    const uint32_t newest = atomic_load_explicit(&table->newest_chunk, memory_order_relaxed);
    if (!read_chunks(process, newest, sink))
        process->engine->drainer.damage++;
    hand_over_histograms(process->engine, sink);
    pool_give(&process->env.rows, table->index,
              (table->index_mask + UINT64_C(1)) * sizeof(uint32_t));
    *table = (struct row_table){0};
}

// An earlier drain may have flipped the thread's tables and given up on it.
static void begin_taking(struct engine_thread *thread, const struct sink *sink, uint64_t deadline)
{
    if (thread->reader->is_damaged)
        return;
    take_totals(thread, sink);
    take_flipped(thread, sink, deadline);
    flip(thread);
}

void drain_rows_of(struct engine_thread *thread, const struct sink *sink)
{
    begin_taking(thread, sink, 0);
    take_flipped(thread, sink, 0);
}

bool drain_rows_are_pressing(const struct engine_thread *thread)
{
    const struct row_table *active = &thread->block->rows.halves[thread->reader->active_half];
    return atomic_load_explicit(&active->size, memory_order_relaxed) >
           thread->process->engine->layout.settings.aggsize / PRESSING_FRACTION;
}

void engine_drain_rows(struct engine *engine, const struct sink *sink)
{
    drain_begin(engine);
    uint64_t deadline = clock_now() + LONGEST_WAIT / 2;
    vector_each(process, &engine->drainer.processes)
        process_each_block(thread, *process)
            begin_taking(thread, sink, deadline);
    deadline = clock_now() + LONGEST_WAIT;
    vector_each(process, &engine->drainer.processes)
        process_each_block(thread, *process)
            take_flipped(thread, sink, deadline);
}
