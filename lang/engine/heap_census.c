#include "lang/engine/heap_census.h"

#include "base/clock.h"
#include "lang/abi/stack_value.h"
#include "lang/engine/state.h"
#include "lang/runtime/heap/pools.h"
#include "lang/runtime/host.h"

#include <string.h>

void heap_census_deinit(struct heap_census *census)
{
    vector_deinit(&census->rows);
    map_deinit(&census->by_hash);
    arena_deinit(&census->arena);
}

static void census_add(struct heap_census *census, const uint64_t *words, size_t length,
                       struct heap_figures figures)
{
    const size_t size = length * sizeof *words;
    uint64_t key = hash_bytes(words, size);
    struct heap_row *row = map_get(&census->by_hash, key);
    while (row && (row->length != length || memcmp(row->words, words, size) != 0))
        row = map_get(&census->by_hash, ++key);
    if (!row) {
        row = arena_allocate(&census->arena, sizeof *row + size);
        *row = (struct heap_row){.length = length};
        memcpy(row->words, words, size);
        map_put(&census->by_hash, key, row);
        vector_push(&census->rows, row);
    }
    row->figures.live_bytes += figures.live_bytes;
    row->figures.live_blocks += figures.live_blocks;
    row->figures.total_bytes += figures.total_bytes;
}

static size_t count_stacks(const struct runtime_env *env)
{
    return min_u64(atomic_load_explicit(&env->heap.index->last_id, memory_order_relaxed),
                   HEAP_MOST_STACKS - 1) +
           1;
}

typedef void block_visitor(void *context, uint64_t address, struct heap_block block, bool is_young);

// Those whose stacks have ids below `stack_count`.
static void visit_blocks(const struct engine_process *process, size_t stack_count,
                         block_visitor *visit, void *context)
{
    const struct runtime_env *env = &process->env;
    const uint64_t least_age = process->engine->clause_table.program->options.heapage / MILLISECOND;
    const uint32_t now = (uint32_t)(clock_read(&env->settings.clock) / MILLISECOND);
    const size_t buckets =
        atomic_load(&process->heap_is_discarded) ? 0 : heap_bucket_count(&env->settings.heap);
    for (size_t at = 0; at < buckets; at++) {
        if (!atomic_load_explicit(&env->heap.used_groups[at / HEAP_GROUP_BUCKETS],
                                  memory_order_relaxed)) {
            at |= HEAP_GROUP_BUCKETS - 1;
            continue;
        }
        for (size_t i = 0; i < HEAP_BUCKET_SLOTS; i++) {
            const uint64_t address =
                atomic_load_explicit(&env->heap.buckets[at].keys[i], memory_order_acquire);
            if (!address)
                continue;
            const struct heap_block block = heap_block_load(&env->heap.buckets[at].blocks[i]);
            const int32_t age = (int32_t)(now - block.born);
            if (block.stack < stack_count && (block.stack != HEAP_NO_STACK || block.size) &&
                !heap_pool_is_destroyed(env, block.pool))
                visit(context, address, block, least_age && (age < 0 || (uint64_t)age < least_age));
        }
    }
}

static void count_block(void *context, uint64_t address, struct heap_block block, bool is_young)
{
    struct heap_figures *figures = context;
    (void)address;
    figures[block.stack].live_bytes += is_young ? 0 : block.size;
    figures[block.stack].live_blocks += !is_young;
}

static void count_totals(struct engine_process *process, struct heap_figures *figures, size_t count)
{
    for (size_t id = 0; id < count; id++)
        figures[id].total_bytes =
            atomic_load_explicit(&process->env.heap.stacks[id].total, memory_order_acquire);
    process_each_block(thread, process) {
        for (size_t i = 0; i < HEAP_PENDING_TOTALS; i++) {
            const volatile struct heap_pending *pending = &thread->block->heap.pending[i];
            const uint64_t id = atomic_load_explicit(&pending->stack, memory_order_relaxed);
            if (id < count)
                figures[id].total_bytes +=
                    atomic_load_explicit(&pending->bytes, memory_order_relaxed);
        }
    }
}

enum { MOST_WORDS = STACK_MOST_FRAMES + 2 };

static size_t copy_stack(const struct runtime_env *env, size_t id, uint64_t words[MOST_WORDS])
{
    const uint64_t length =
        atomic_load_explicit(&env->heap.stacks[id].length, memory_order_acquire);
    const uint64_t start = env->heap.stacks[id].start;
    if (!length || length > MOST_WORDS || start + length > HEAP_STACK_WORDS)
        return 0;
    memcpy(words, &env->heap.words[start], length * sizeof *words);
    return length;
}

static void add_stack(struct heap_census *census, const struct runtime_env *env, size_t id,
                      struct heap_figures figures)
{
    uint64_t words[MOST_WORDS];
    // The threads are running, so a total may include a refund and not yet its charge.
    if ((int64_t)figures.total_bytes < (int64_t)figures.live_bytes)
        figures.total_bytes = figures.live_bytes;
    if (figures.live_blocks || figures.total_bytes)
        census_add(census, words, copy_stack(env, id, words), figures);
}

struct block_listing {
    const struct runtime_env *env;
    struct arena *arena;
    const uint64_t **stacks; // by id
    live_block_vector *blocks;
};

static void list_block(void *context, uint64_t address, struct heap_block block, bool is_young)
{
    const struct block_listing *listing = context;
    uint64_t words[1 + MOST_WORDS];
    if (!listing->stacks[block.stack]) {
        words[0] = copy_stack(listing->env, block.stack, words + 1);
        listing->stacks[block.stack] =
            arena_copy(listing->arena, words, (1 + words[0]) * sizeof *words);
    }
    if (!(address >> ADDRESS_BITS))
        vector_push(listing->blocks,
                    {{address, address + block.size}, listing->stacks[block.stack], is_young});
}

void engine_list_blocks(struct engine_process *process, struct arena *arena,
                        live_block_vector *blocks)
{
    if (!process->env.settings.heap.level_count)
        return;
    const size_t count = count_stacks(&process->env);
    SCOPED_MEMORY const uint64_t **stacks = memory_zeroed(count * sizeof *stacks);
    visit_blocks(process, count, list_block,
                 &(struct block_listing){&process->env, arena, stacks, blocks});
}

static void add_excess(struct heap_excess *sum, struct heap_excess part)
{
    sum->growth += part.growth;
    sum->unaccounted += part.unaccounted;
    sum->peak_growth += part.peak_growth;
    sum->peak_unaccounted += part.peak_unaccounted;
}

static uint64_t beyond(uint64_t amount, uint64_t part)
{
    return amount - min_u64(amount, part);
}

// An allocator's own tables, huge pages, stacks and sonde's patches explain a little.
static uint64_t unaccounted(uint64_t growth, uint64_t footprint)
{
    enum { LEAST = 8 << 20, LEAST_SHARE = 5 };
    const uint64_t rest = beyond(growth, footprint);
    return rest >= max_u64(LEAST, growth / LEAST_SHARE) ? rest : 0;
}

// The footprint never shrinks, and is read after the memory was, so a race cannot add to this.
static struct heap_excess excess_of(const struct engine_process *process)
{
    const struct heap_footprint *seen = process->env.heap.footprint;
    if (!process->first_memory || atomic_load_explicit(&seen->is_unknown, memory_order_relaxed))
        return (struct heap_excess){0};
    const uint64_t at_end = atomic_load(&process->memory_at_end);
    const uint64_t last = atomic_load(&process->heap_is_discarded) ? 0
                          : at_end                                 ? at_end
                                                                   : process->last_memory;
    const uint64_t growth = beyond(last, process->first_memory);
    const uint64_t peak = beyond(max_u64(last, process->most_memory), process->first_memory);
    const uint64_t footprint =
        atomic_load_explicit(&seen->granules, memory_order_relaxed) * HEAP_GRANULE +
        atomic_load_explicit(&seen->most_mapped, memory_order_relaxed);
    const uint64_t rest = unaccounted(growth, footprint), peak_rest = unaccounted(peak, footprint);
    return (struct heap_excess){rest ? growth : 0, rest, peak_rest ? peak : 0, peak_rest};
}

void drain_census_of(struct engine_process *process, struct heap_census *census)
{
    const struct runtime_env *env = &process->env;
    if (!env->settings.heap.level_count)
        return;
    const size_t count = count_stacks(env);
    SCOPED_MEMORY struct heap_figures *figures = memory_zeroed(count * sizeof *figures);
    visit_blocks(process, count, count_block, figures);
    count_totals(process, figures, count);
    for (size_t id = 0; id < count; id++)
        add_stack(census, env, id, figures[id]);
    add_excess(&census->excess, excess_of(process));
}

void engine_take_census(struct engine *engine, struct heap_census *census)
{
    vector_each(row, &engine->drainer.ended.rows)
        census_add(census, (*row)->words, (*row)->length, (*row)->figures);
    add_excess(&census->excess, engine->drainer.ended.excess);
    vector_each(process, &engine->drainer.processes)
        drain_census_of(*process, census);
}

// Memory that grows once the probes are silent says nothing of what they miss.
static bool is_watched(const struct engine_process *process)
{
    const struct engine_signals *signals = process->engine->globals.bytes;
    return !atomic_load(&process->is_removed) && !atomic_load(&process->heap_is_discarded) &&
           !atomic_load(&process->heap_is_unwatched) &&
           !(atomic_load_explicit(&signals->gate, memory_order_relaxed) & GATE_CLOSED);
}

void engine_measure_memory(struct engine *engine, bool only_new, memory_measure *measure)
{
    drain_adopt_arrivals(engine);
    vector_each(each, &engine->drainer.processes) {
        struct engine_process *process = *each;
        if (process == engine->own_thread->process || (only_new && process->first_memory))
            continue;
        const uint64_t at_end = atomic_exchange(&process->memory_at_end, 0);
        const uint64_t now = measure((pid_t)atomic_load(&process->pid));
        const uint64_t bytes = now && is_watched(process) ? now : at_end;
        if (!bytes)
            continue;
        process->first_memory = process->first_memory ? process->first_memory : bytes;
        process->last_memory = bytes;
        process->most_memory = max_u64(process->most_memory, bytes);
    }
}

void engine_measure_exit(struct engine_process *process, pid_t tid, memory_measure *measure)
{
    if (process->env.settings.heap.level_count && is_watched(process))
        atomic_store(&process->memory_at_end, measure(tid));
}

void engine_stop_measuring(struct engine_process *process, pid_t tid, memory_measure *measure)
{
    engine_measure_exit(process, tid, measure);
    atomic_store(&process->heap_is_unwatched, true);
}

void engine_discard_heap(struct engine_process *process)
{
    atomic_store(&process->heap_is_discarded, true);
}
