// Adds and removes processes and threads, and so owns the arenas and their blocks.
#include "lang/engine/state.h"
#include "lang/engine/zones.h"
#include "lang/runtime/elements.h"
#include "lang/runtime/host.h"
#include "lang/runtime/routes.h"
#include "lang/runtime/script_calls.h"

#include <string.h>
#include <sys/mman.h>

// A sweep reads the whole table, so it waits until it will free this part of dynvarsize.
enum { SWEEP_FRACTION = 16 };

struct engine_process *engine_add_process(struct engine *engine, struct engine_memory arena,
                                          uint64_t address, const struct process_facts *facts)
{
    struct engine_process *process = memory_zeroed(sizeof *process);
    process->engine = engine;
    process->arena = arena;
    process->address = address;
    process->env =
        layout_env(&engine->layout, (uintptr_t)engine->globals.bytes, (uintptr_t)arena.bytes);
    process->env.catalog = engine->registry.catalog;
    process->env.facts = &process->facts;
    if (engine->clause_table.room[DEMAND_STACKS])
        process->unwind_maps = memory_zeroed(sizeof *process->unwind_maps);
    process->env.unwind_maps = process->unwind_maps;
    process->env.unwind_tables = 0;
    process->env.unwind_tables_size = UINT64_MAX;
    process->env.arena->canary = CANARY;
    for (enum zone_id id = 0; address && id < ZONE_COUNT; id++)
        engine_set_mapped(process, id, process->env.zones[id].size);
    engine_update_process(process, facts);

    process->next_arrival = atomic_load(&engine->arrivals);
    while (!atomic_compare_exchange_weak(&engine->arrivals, &process->next_arrival, process))
        continue;
    return process;
}

void engine_update_process(struct engine_process *process, const struct process_facts *facts)
{
    process->facts = *facts;
    process->env.arena->facts = *facts;
    atomic_store(&process->pid, facts->pid);
}

void engine_remove_process(struct engine_process *process)
{
    engine_end_process_calls(process, NULL);
    atomic_store(&process->is_removed, true);
}

void process_destroy(struct engine_process *process)
{
    struct engine_thread *thread = atomic_load(&process->newest_block);
    while (thread) {
        struct engine_thread *older = thread->older;
        if (thread->is_private)
            free(thread->block);
        free(thread->reader);
        free(thread);
        thread = older;
    }
    munmap(process->arena.bytes, process->arena.size);
    free(process->unwind_maps);
    free(process);
}

bool engine_set_route(struct engine_process *process, uint64_t destination, enum route route)
{
    return routes_set(process->env.arena, destination, route);
}

static struct engine_thread *block_create(struct engine_process *process)
{
    const struct layout *layout = &process->engine->layout;
    struct engine_thread *thread = memory_zeroed(sizeof *thread);
    thread->process = process;
    thread->reader = memory_zeroed(sizeof *thread->reader +
                                   layout->clause_table->total_words * sizeof(uint64_t));
    thread->is_private = process->blocks_used >= process->blocks_mapped;
    if (thread->is_private) {
        thread->block = memory_zeroed(layout->block.context);
        thread->private_index = atomic_fetch_add(&process->private_blocks, 1) % BLOCKLESS_HEADS;
        process->env.arena->blockless[thread->private_index].mark = BLOCK_MUTED;
    } else {
        const uint64_t offset = layout->zones[ZONE_BLOCKS].extent.offset +
                                process->blocks_used++ * layout->block.size + layout->block.head;
        thread->block = (struct block *)((uint8_t *)process->arena.bytes + offset);
        thread->address = process->address + offset;
        memset(thread->block, 0, layout->block.context);
    }
    thread->block->canary = thread->block->last_canary = CANARY;
    thread->older = atomic_load(&process->newest_block);
    atomic_store(&process->newest_block, thread);
    return thread;
}

void block_forget_pages(struct engine_thread *thread)
{
    const struct layout *layout = &thread->process->engine->layout;
    const struct extent pages = layout->settings.pages;
    memset((uint8_t *)thread->block + layout->block.context + pages.offset, 0, pages.size);
}

// Takes the block that has been idle longest, since it is the likeliest to have been drained.
static struct engine_thread *block_reuse(struct engine_process *process)
{
    struct block_queue *queue =
        engine_has_spare_block(process) ? &process->idle : &process->idle_private;
    struct engine_thread *thread = queue->first;
    if (!thread)
        return NULL;
    queue->first = thread->next_idle;
    struct block *block = thread->block;
    memset((void *)block->self, 0, sizeof block->self);
    block->owned_bytes = 0;
    if (!thread->is_private)
        block_forget_pages(thread);
    return thread;
}

static void block_retire(struct engine_thread *thread)
{
    struct engine_process *process = thread->process;
    struct block_queue *queue = thread->is_private ? &process->idle_private : &process->idle;
    thread->next_idle = NULL;
    if (queue->first)
        queue->last->next_idle = thread;
    else
        queue->first = thread;
    queue->last = thread;
}

struct engine_thread *engine_add_thread(struct engine_process *process, uint32_t tid, bool muted)
{
    struct engine *engine = process->engine;
    struct engine_thread *thread = block_reuse(process);
    thread = thread ? thread : block_create(process);
    do
        thread->owner = ++engine->last_owner;
    while (thread->owner == 0 || map_get(&engine->owners, thread->owner));
    map_put(&engine->owners, thread->owner, thread);
    thread->is_muted = muted;

    struct block *block = thread->block;
    block->head = (struct block_head){.mark = muted ? BLOCK_MUTED : BLOCK_LIVE};
    block->stack_top = block_stack_top(thread->address);
    block->tid = tid;
    block->system_call.open = 0;
    block->innermost_call = block->calls_made = 0;
    block->own_stack.end = block->side_stack.end = 0;
    block->greenlets = (struct greenlet_thread){0};
    block->heap.default_pool.pool = 0;
    block->owner = thread->owner;
    block->pauses = (struct pauses){.sum = hash_word(thread->owner)};
    block->random = hash_word(clock_read(&engine->layout.settings.clock)) + tid;
    return thread;
}

static bool owner_is_alive(void *owners, uint32_t owner)
{
    return map_get(owners, owner) != NULL;
}

static void free_elements(struct engine *engine, const struct engine_thread *thread)
{
    const uint64_t dynvarsize = engine->clause_table.program->options.dynvarsize;
    engine->orphaned_bytes += min_u64(thread->block->owned_bytes, dynvarsize);
    if (engine->orphaned_bytes <= dynvarsize / SWEEP_FRACTION)
        return;
    engine->orphaned_bytes = 0;
    elements_sweep(interpreter_bind(engine->interpreter, engine->own_thread, NULL), owner_is_alive,
                   &engine->owners);
}

void engine_remove_thread(struct engine_thread *thread)
{
    struct engine *engine = thread->process->engine;
    struct block *block = thread->block;
    block_end_clause(block); // the thread may have been killed in one
    engine_end_thread_calls(thread, NULL, NULL);
    if (block->innermost_script)
        script_calls_drop(interpreter_bind(engine->interpreter, thread, NULL));
    map_remove(&engine->owners, thread->owner);
    const _Atomic uint8_t *marks = block_marks(block, &engine->layout.settings);
    for (size_t mark = 1; mark <= engine->clause_table.demands[DEMAND_ORIGINS]; mark++)
        engine->past_marks[mark] |= atomic_load_explicit(&marks[mark], memory_order_relaxed);
    free_elements(engine, thread);
    if (block_is_intact(block))
        block_retire(thread);
}
