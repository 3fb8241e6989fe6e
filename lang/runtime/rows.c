// Updates a thread's aggregations.
#include "lang/runtime/buckets.h"
#include "lang/runtime/calls.h"
#include "lang/runtime/tuples.h"

#include <string.h>

// An index is at most half full, so a longer run of taken places means damage.
enum { ROWS_LONGEST_RUN = 512 };

struct row_name {
    uint64_t head;
    struct tuple key;
    uint64_t size; // of the whole row
};

struct row_index {
    volatile uint32_t *handles; // NULL if there is none
    uint64_t mask;
};

static uint64_t rows_index_size(uint64_t mask)
{
    return (mask + 1) * sizeof(uint32_t);
}

ALWAYS_INLINE struct row_index rows_index(const struct pool *pool, const struct row_table *table)
{
    const uint64_t mask = table->index_mask;
    return (struct row_index){pool_at(pool, table->index, rows_index_size(mask)), mask};
}

static bool rows_index_add(const struct pool *pool, struct row_index index, uint32_t handle)
{
    const volatile uint64_t *row = pool_at(pool, handle, sizeof *row);
    const uint64_t head = row ? *row : 0;
    if (!pool_at(pool, handle, (1 + row_key_words(head)) * sizeof *row))
        return false;
    const struct tuple key = {(const uint64_t *)row + 1, row_key_words(head)};
    const uint64_t hash = tuple_hash(key, head);
    for (uint64_t run = 0; run < ROWS_LONGEST_RUN; run++) {
        if (!index.handles[(hash + run) & index.mask]) {
            index.handles[(hash + run) & index.mask] = handle;
            return true;
        }
    }
    return false;
}

// Returns an index that has room for another row, if there is memory for one.
static struct row_index rows_make_room(const struct pool *pool, struct row_table *table)
{
    const struct row_index old = rows_index(pool, table);
    if (old.handles && table->row_count <= old.mask / 2)
        return old;
    const uint64_t mask = old.handles ? 2 * old.mask + 1 : ROW_INDEX_LEAST - 1;
    const uint32_t handle = pool_take(pool, rows_index_size(mask), false);
    const struct row_index index = {pool_at(pool, handle, rows_index_size(mask)), mask};
    if (!index.handles)
        return index;
    memset((void *)index.handles, 0, rows_index_size(mask));
    for (uint64_t i = 0; old.handles && i <= old.mask; i++) {
        const uint32_t row = old.handles[i];
        if (row && !rows_index_add(pool, index, row))
            break;
    }
    pool_give(pool, table->index, rows_index_size(old.mask));
    table->index = handle;
    table->index_mask = mask;
    return index;
}

// Returns the handle of `size` bytes at the end of the newest chunk, which it also gives.
static uint32_t rows_reserve(const struct runtime_env *env, struct row_table *table, uint64_t size,
                             struct chunk **newest)
{
    const uint64_t chunk_size = env->settings.row_chunk_size;
    const uint32_t previous = atomic_load_explicit(&table->newest_chunk, memory_order_relaxed);
    *newest = pool_at(&env->rows, previous, chunk_size);
    if (*newest) {
        const uint64_t end =
            sizeof(struct chunk) + atomic_load_explicit(&(*newest)->used, memory_order_relaxed);
        if (end + size <= chunk_size)
            return previous + end / POOL_UNIT;
    }
    if (sizeof(struct chunk) + size > chunk_size)
        return 0;
    const uint32_t handle = pool_take(&env->rows, chunk_size, false);
    *newest = pool_at(&env->rows, handle, chunk_size);
    if (!*newest)
        return 0;
    atomic_store_explicit(&(*newest)->next, previous, memory_order_relaxed);
    atomic_store_explicit(&(*newest)->used, 0, memory_order_relaxed);
    atomic_store_explicit(&table->newest_chunk, handle, memory_order_relaxed);
    return handle + sizeof(struct chunk) / POOL_UNIT;
}

static void rows_update(const struct aggregate_shape *shape, int64_t *words, int64_t amount,
                        int64_t weight)
{
    if (shape->function <= AGGREGATE_SUM || shape_is_histogram(shape))
        words[0] = (int64_t)((uint64_t)words[0] + amount);
    else
        shape_update(shape, words, amount, weight);
}

// The row is complete before its chunk includes it, in case the process dies here.
static __attribute__((noinline)) bool rows_insert(const struct runtime_env *env,
                                                  struct row_table *table, struct row_name name,
                                                  const struct aggregate_shape *shape,
                                                  int64_t amount, int64_t weight)
{
    if (atomic_load_explicit(&table->size, memory_order_relaxed) + name.size >
            env->settings.aggsize ||
        name.key.count > ROW_FIELD_MAX)
        return false;
    const struct row_index index = rows_make_room(&env->rows, table);
    struct chunk *chunk = NULL;
    const uint32_t handle = index.handles ? rows_reserve(env, table, name.size, &chunk) : 0;
    uint64_t *row = pool_at(&env->rows, handle, name.size);
    if (!row || !chunk)
        return false;
    row[0] = name.head;
    tuple_copy(name.key, row + 1);
    int64_t *words = (int64_t *)row + 1 + name.key.count;
    if (shape_is_histogram(shape))
        words[0] = 0;
    else
        shape_clear(shape, words);
    rows_update(shape, words, amount, weight);
    table->row_count++;
    counter_add(&table->size, name.size);
    atomic_store_explicit(&chunk->used,
                          atomic_load_explicit(&chunk->used, memory_order_relaxed) + name.size,
                          memory_order_release);
    // A row that the index misses is still drained: its key just gets a second one.
    rows_index_add(&env->rows, index, handle);
    return true;
}

ALWAYS_INLINE int64_t *rows_find(const struct pool *pool, const struct row_table *table,
                                 struct row_name name)
{
    const struct row_index index = rows_index(pool, table);
    if (RARELY(!index.handles))
        return NULL;
    const uint64_t hash = tuple_hash(name.key, name.head);
    for (uint64_t run = 0; run < ROWS_LONGEST_RUN; run++) {
        const uint32_t handle = index.handles[(hash + run) & index.mask];
        if (!handle)
            break;
        uint64_t *row = pool_at(pool, handle, name.size);
        if (row && row[0] == name.head && tuple_equals(name.key, row + 1))
            return (int64_t *)row + 1 + name.key.count;
    }
    return NULL;
}

ALWAYS_INLINE void rows_apply(struct context *context, const struct aggregation_code *aggregation,
                              uint64_t head, struct tuple key, int64_t amount, int64_t weight)
{
    const struct runtime_env *env = context->env;
    struct row_tables *tables = &context->block->rows;
    const struct row_name name = {head, key,
                                  (1 + key.count + aggregation->row_words) * sizeof(uint64_t)};
    // The exchange makes sonde see that the thread is busy before the thread sees which half is
    // active. Anything weaker, in either, would let that load pass the store.
    const uint32_t busy = atomic_load_explicit(&tables->busy, memory_order_relaxed) | 1;
    atomic_exchange_explicit(&tables->busy, busy, memory_order_seq_cst);
    struct row_table *table =
        &tables->halves[atomic_load_explicit(&tables->active, memory_order_seq_cst) & 1];
    int64_t *words = rows_find(&env->rows, table, name);
    if (words)
        rows_update(&aggregation->shape, words, amount, weight);
    else if (!rows_insert(env, table, name, &aggregation->shape, amount, weight))
        context_lose(context, LOSS_AGGREGATION);
    atomic_store_explicit(&tables->busy, busy + 1, memory_order_release);
}

HOT uint64_t call_aggregate(struct context *context, uint64_t mark, uint64_t id, uint64_t value,
                            uint64_t weight)
{
    const struct aggregation_code *aggregation = &context->env->aggregations[id];
    const struct aggregate_shape *shape = &aggregation->shape;
    const struct tuple key = tuple_pop(context, mark);
    int64_t amount = shape->function == AGGREGATE_COUNT ? 1 : (int64_t)value;
    uint64_t bucket = 0;
    if (shape_is_histogram(shape)) {
        bucket = shape->function == AGGREGATE_QUANTIZE ? quantize_bucket_of(amount)
                                                       : shape_bucket_of(shape, amount);
        amount = (int64_t)weight;
    }
    if (aggregation->totals == NO_TOTALS) {
        rows_apply(context, aggregation, row_head(id, key.count, bucket), key, amount,
                   (int64_t)weight);
        return 0;
    }
    _Atomic uint64_t *totals = &context->block->totals[aggregation->totals];
    counter_add(&totals[1 + bucket], amount);
    if (amount <= 0)
        counter_add(&totals[0], 1);
    return 0;
}

uint64_t call_band(struct context *context, uint64_t value)
{
    (void)context;
    return band_of(value);
}
