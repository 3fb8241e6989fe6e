#include "lang/engine/zones.h"

#include "lang/engine/state.h"

struct zone_needs engine_zone_needs(const struct engine *engine, enum zone_id id, size_t threads)
{
    const struct layout *layout = &engine->layout;
    const struct zone_extent *zone = &layout->zones[id];
    const uint64_t size = zone->extent.size;
    // How much of each zone holds what sonde itself has put there.
    const uint64_t used[ZONE_COUNT] = {
        [ZONE_BLOCKS] = threads * layout->block.size,
        [ZONE_CATALOG_ENTRIES] = engine->registry.entries_end * sizeof(uint32_t),
        // A name is read in words, and so past its end.
        [ZONE_CATALOG_DATA] =
            (engine->registry.data_end - CATALOG_DATA) * sizeof(uint32_t) + LARGEST_PAGE_SIZE,
    };
    const uint64_t least =
        min_u64(max_u64(zone->least, align_up(used[id], LARGEST_PAGE_SIZE)), size);
    const uint64_t absent = layout->most_threads - min_u64(threads, layout->most_threads);
    const uint64_t ample =
        size - align_down(min_u64(absent * zone->per_thread, size), LARGEST_PAGE_SIZE);
    return (struct zone_needs){zone_is_global(id), zone->extent.offset, size, least,
                               id == ZONE_BLOCKS ? least : max_u64(ample, least)};
}

void engine_set_mapped(struct engine_process *process, enum zone_id id, uint64_t size)
{
    const struct layout *layout = &process->engine->layout;
    atomic_store_explicit(&process->env.arena->growth.mapped[id], size, memory_order_release);
    if (id == ZONE_BLOCKS)
        process->blocks_mapped = min_u64(size / layout->block.size, layout->arena.block_count);
}

void engine_set_growth(struct engine_process *process, enum growth_permit permit,
                       uint64_t allowance)
{
    struct growth *growth = &process->env.arena->growth;
    atomic_store_explicit(&growth->permit, permit, memory_order_relaxed);
    atomic_store_explicit(&growth->allowance, allowance, memory_order_relaxed);
    atomic_store_explicit(&growth->blocked, 0, memory_order_relaxed);
}

uint64_t engine_mapped_size(const struct engine_process *process)
{
    uint64_t total = 0;
    for (enum zone_id id = 0; id < ZONE_COUNT; id++)
        total += min_u64(
            atomic_load_explicit(&process->env.arena->growth.mapped[id], memory_order_relaxed),
            process->env.zones[id].size);
    return total;
}

size_t engine_block_count(const struct engine_process *process)
{
    return process->blocks_used;
}

bool engine_has_spare_block(const struct engine_process *process)
{
    return process->idle.first || process->blocks_used < process->blocks_mapped;
}
