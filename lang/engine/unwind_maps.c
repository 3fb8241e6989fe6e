// Tells the unwinder where a process's modules are. The interpreter reads sonde's own copies of the
// maps and the tables, and probe code reads those in the shared memory.
#include "lang/engine/state.h"

#include <string.h>

static struct unwind_map *begin_writing(struct unwind_maps *maps, const struct unwind_map *map)
{
    struct unwind_map *idle =
        &maps->halves[~atomic_load_explicit(&maps->current, memory_order_relaxed) & 1];
    atomic_store_explicit(&idle->generation, 0, memory_order_relaxed);
    // A reader that sees any of what follows must also see that the generation has gone.
    atomic_thread_fence(memory_order_release);
    idle->space = map->space;
    idle->count = map->count;
    idle->scripts = map->scripts;
    memcpy(idle->modules, map->modules, map->count * sizeof *map->modules);
    return idle;
}

static void publish(struct unwind_maps *maps, struct unwind_map *written, uint64_t generation)
{
    atomic_store_explicit(&written->generation, generation, memory_order_release);
    atomic_store_explicit(&maps->current, written - maps->halves, memory_order_release);
}

// Returns the table's offset in the shared memory, or 0 if there is no room.
static uint64_t share_table(struct engine *engine, const struct unwind_table *table)
{
    const struct extent room = engine->layout.zones[ZONE_UNWIND_TABLES].extent;
    uint8_t *start = (uint8_t *)engine->globals.bytes + room.offset;
    uint8_t *copy = map_get(&engine->shared_tables, (uintptr_t)table);
    if (!copy) {
        const uint64_t offset = align_up(engine->shared_tables_end + 1, sizeof(uint64_t));
        if (offset + table->size > room.size)
            return 0;
        copy = memcpy(start + offset, table, table->size);
        engine->shared_tables_end = offset + table->size;
        atomic_store_explicit(&((struct globals_head *)engine->globals.bytes)->unwind_tables_used,
                              engine->shared_tables_end, memory_order_relaxed);
        map_put(&engine->shared_tables, (uintptr_t)table, copy);
    }
    return copy - start;
}

static bool share_map(struct engine_process *process, const struct unwind_map *map)
{
    struct engine *engine = process->engine;
    struct unwind_maps *maps =
        (void *)((uint8_t *)process->arena.bytes + engine->layout.arena.unwind_maps);
    struct unwind_map *shared = begin_writing(maps, map);
    bool all_fit = true;
    for (size_t i = 0; i < map->count; i++) {
        const struct unwind_table *table = (const void *)(uintptr_t)map->modules[i].table;
        const uint64_t offset = table ? share_table(engine, table) : 0;
        shared->modules[i].table = offset;
        all_fit &= offset || !table;
    }
    publish(maps, shared, map->generation);
    return all_fit;
}

bool engine_set_unwind_map(struct engine_process *process, const struct unwind_map *map)
{
    if (!process->unwind_maps)
        return true;
    publish(process->unwind_maps, begin_writing(process->unwind_maps, map), map->generation);
    return !process->address || share_map(process, map);
}

void engine_set_first_unwind_map(struct engine *engine, const struct unwind_map *map)
{
    struct unwind_maps *maps = &engine->first_unwind_maps;
    publish(maps, begin_writing(maps, map), map->generation);
}

const struct script_names *engine_script_names(const struct engine *engine)
{
    return engine->own_thread && engine->clause_table.room[DEMAND_STACKS]
               ? engine->own_thread->process->env.script_names
               : NULL;
}
