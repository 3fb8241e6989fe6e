// What draining records and draining rows share: new processes, damage, and the counts of losses.
#include "lang/engine/state.h"

#include <sys/mman.h>

enum { LEAST_WARMED = 16 << 20, MOST_WARMED = 32 << 20 };

void drain_adopt_arrivals(struct engine *engine)
{
    for (struct engine_process *process = atomic_exchange(&engine->arrivals, NULL); process;
         process = process->next_arrival)
        vector_push(&engine->drainer.processes, process);
}

void drain_deinit(struct engine *engine)
{
    struct drainer *drainer = &engine->drainer;
    drain_adopt_arrivals(engine);
    vector_each(process, &drainer->processes)
        process_destroy(*process);
    vector_deinit(&drainer->processes);
    vector_deinit(&drainer->heap);
    vector_deinit(&drainer->record);
    vector_deinit(&drainer->chunk);
    vector_deinit(&drainer->bucket_rows);
    vector_deinit(&drainer->key);
    vector_deinit(&drainer->words);
    heap_census_deinit(&drainer->ended);
}

bool drain_note_damage(struct drainer *drainer, bool *is_damaged)
{
    drainer->damage += !*is_damaged;
    *is_damaged = true;
    return false;
}

// A thread that is first to touch a page of shared memory waits longer for the kernel than it takes
// to fill the page with records. A large buffer is there for bursts, so sonde touches it instead.
static void warm_records(const struct engine_process *process)
{
    const struct settings *settings = &process->env.settings;
    if (settings->bufsize >= LEAST_WARMED && settings->record.size > sizeof(struct record_head))
        (void)madvise(process->env.records.zone.start, min_u64(settings->bufsize, MOST_WARMED),
                      MADV_POPULATE_WRITE);
}

// NULL unless probe code runs in exactly one process.
static const struct engine_process *only_target(const struct drainer *drainer)
{
    const struct engine_process *found = NULL;
    size_t count = 0;
    vector_each(process, &drainer->processes) {
        found = (*process)->address ? *process : found;
        count += (*process)->address != 0;
    }
    return count == 1 ? found : NULL;
}

void drain_begin(struct engine *engine)
{
    struct drainer *drainer = &engine->drainer;
    drain_adopt_arrivals(engine);
    if (drainer->processes.count == 0)
        return;
    vector_each(process, &drainer->processes) {
        if ((*process)->env.arena->canary != CANARY)
            drain_note_damage(drainer, &(*process)->is_damaged);
        process_each_block(thread, *process)
            if (!block_is_intact(thread->block))
                drain_note_damage(drainer, &thread->reader->is_damaged);
    }
    // Warming takes megabytes, so it is done only when there is a single target.
    const struct engine_process *cold = drainer->has_warmed ? NULL : only_target(drainer);
    if (cold)
        warm_records(cold);
    drainer->has_warmed = true;
    struct globals_head *globals = drainer->processes.items[0]->env.globals;
    if (globals->canary != CANARY)
        drain_note_damage(drainer, &drainer->globals_are_damaged);
    // This follows changes of the time of day, and the drift of the calibrated clock.
    if (clause_table_uses_builtin(&engine->clause_table, BUILTIN_WALLTIMESTAMP))
        atomic_store_explicit(&globals->wall_clock,
                              clock_wall_offset(&engine->layout.settings.clock),
                              memory_order_relaxed);
}

static void add_losses(struct drainer *drainer, struct engine_thread *thread, uint64_t *sums)
{
    struct block_reader *reader = thread->reader;
    for (size_t loss = 0; loss < LOSS_COUNT && !reader->is_damaged; loss++) {
        const uint64_t count =
            atomic_load_explicit(&thread->block->losses[loss], memory_order_relaxed);
        if (count < reader->losses[loss] || !block_is_intact(thread->block))
            drain_note_damage(drainer, &reader->is_damaged);
        else
            sums[loss] += count - reader->losses[loss];
        reader->losses[loss] = count;
    }
}

// These counts mean nothing once the target has written over them.
static void add_shortages(struct engine_process *process, uint64_t *sums)
{
    struct arena_head *arena = process->env.arena;
    const uint64_t refusals = atomic_load_explicit(&arena->growth.refusals, memory_order_relaxed);
    const size_t heads = min_u64(atomic_load(&process->private_blocks), BLOCKLESS_HEADS);
    uint32_t skipped = 0;
    for (size_t i = 0; i < heads; i++)
        skipped += atomic_load_explicit(&arena->blockless[i].skipped, memory_order_relaxed);
    if (arena->canary != CANARY || refusals < process->refusals)
        return;
    sums[LOSS_MEMORY] += refusals - process->refusals;
    sums[LOSS_HIT] += skipped - process->skipped;
    process->refusals = refusals;
    process->skipped = skipped;
}

bool drain_report_losses(struct engine *engine, const struct sink *sink)
{
    struct drainer *drainer = &engine->drainer;
    uint64_t sums[LOSS_COUNT] = {0};
    vector_each(process, &drainer->processes) {
        add_shortages(*process, sums);
        process_each_block(thread, *process)
            add_losses(drainer, thread, sums);
    }
    sums[LOSS_DAMAGE] += drainer->damage;
    drainer->damage = 0;
    bool any = false;
    for (size_t loss = 0; loss < LOSS_COUNT; loss++) {
        if (sums[loss])
            sink->loss(sink->context, (enum loss)loss, sums[loss]);
        any |= sums[loss] != 0;
    }
    return any;
}
