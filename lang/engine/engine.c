// Sets an engine up, answers questions about its program, and runs hooks in the interpreter.
#include "base/command_line.h"
#include "lang/engine/state.h"
#include "lang/runtime/firing.h"
#include "lang/runtime/hooks.h"

#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

struct engine *engine_create(const struct program *program)
{
    struct engine *engine = memory_zeroed(sizeof *engine);
    clause_table_init(&engine->clause_table, program);
    layout_init(&engine->layout, &engine->clause_table);
    registry_init(&engine->registry, &engine->layout);
    return engine;
}

void engine_destroy(struct engine *engine)
{
    if (!engine)
        return;
    drain_deinit(engine);
    if (engine->globals.bytes)
        munmap(engine->globals.bytes, engine->globals.size);
    map_deinit(&engine->owners);
    free(engine->interpreter);
    vector_deinit(&engine->site);
    registry_deinit(&engine->registry);
    clause_table_deinit(&engine->clause_table);
    free(engine->past_marks);
    map_deinit(&engine->shared_tables);
    free(engine);
}

bool engine_catch_up(struct engine *engine, struct error *error)
{
    const bool all_fit = clause_table_catch_up(&engine->clause_table, error);
    if (!engine->clause_table.room_is_fixed)
        layout_update(&engine->layout);
    return all_fit;
}

const struct action *engine_action(const struct engine *engine, uint64_t id)
{
    return clause_table_item(&engine->clause_table.actions, id);
}

const struct aggregation *engine_aggregation(const struct engine *engine, uint64_t id)
{
    return clause_table_item(&engine->clause_table.aggregations, id);
}

size_t engine_globals_size(const struct engine *engine)
{
    return engine->layout.globals.size;
}

size_t engine_arena_size(const struct engine *engine, bool is_shared)
{
    return is_shared ? engine->layout.arena.size : engine->layout.zones[ZONE_BLOCKS].extent.offset;
}

// Probes that belong to no target fire in sonde itself, which has an arena that nobody else maps.
static void add_own_thread(struct engine *engine, struct engine_memory arena)
{
    struct process_facts facts = {
        .pid = engine->clause_table.program->identity.pid,
        .uid = getuid(),
        .gid = getgid(),
        .ancestors = {engine->clause_table.program->identity.parent},
        .executable = "sonde",
    };
    command_line_read(getpid(), facts.arguments, sizeof facts.arguments);
    struct engine_process *process = engine_add_process(engine, arena, 0, &facts);
    process->env.unwind_maps = &engine->first_unwind_maps;
    engine->own_thread = engine_add_thread(process, facts.pid, false);
}

struct engine_signals *engine_adopt_globals(struct engine *engine, struct engine_memory memory,
                                            struct engine_memory own_arena)
{
    struct globals_head *head = memory.bytes;
    engine->globals = memory;
    engine->clause_table.room_is_fixed = true;
    engine->interpreter = interpreter_create(&engine->layout);
    engine->past_marks = memory_zeroed(1 + engine->clause_table.room[DEMAND_ORIGINS]);
    head->canary = CANARY;
    atomic_store_explicit(&head->signals.gate, GATE_CLOSED, memory_order_relaxed);
    atomic_store_explicit(&head->wall_clock, clock_wall_offset(&engine->layout.settings.clock),
                          memory_order_relaxed);
    registry_share(&engine->registry, &engine->layout,
                   (uint32_t *)((uint8_t *)memory.bytes +
                                engine->layout.zones[ZONE_CATALOG_ENTRIES].extent.offset));
    add_own_thread(engine, own_arena);
    return &head->signals;
}

bool engine_add_probe(struct engine *engine, const struct probe *probe)
{
    return registry_add(&engine->registry, probe);
}

void engine_set_first_target(struct engine *engine, uint32_t pid)
{
    engine->first_target = pid;
}

bool engine_has_exited(const struct engine *engine)
{
    struct globals_head *head = engine->globals.bytes;
    return head && atomic_load_explicit(&head->exited, memory_order_acquire) == CANARY;
}

bool engine_times_calls(const struct engine *engine)
{
    return clause_table_uses_builtin(&engine->clause_table, BUILTIN_DURATION) ||
           clause_table_uses_builtin(&engine->clause_table, BUILTIN_SELFTIME) ||
           engine->clause_table.demands[DEMAND_TREES];
}

bool engine_has_slow_clock(const struct engine *engine)
{
    return !engine->layout.settings.clock.rate &&
           (engine_times_calls(engine) || engine->clause_table.demands[DEMAND_RECORD] ||
            engine->clause_table.demands[DEMAND_CAPTURES] ||
            clause_table_uses_builtin(&engine->clause_table, BUILTIN_TIMESTAMP) ||
            clause_table_uses_builtin(&engine->clause_table, BUILTIN_WALLTIMESTAMP));
}

unsigned engine_program_needs(const struct engine *engine)
{
    unsigned needs = 0;
    const struct clause *clause;
    for (size_t i = 0; (clause = clause_table_item(&engine->clause_table.clauses, i)); i++)
        needs |= clause->needs;
    return needs;
}

bool engine_follows_calls(const struct engine *engine)
{
    return engine->layout.settings.uses_trees;
}

_Atomic uint64_t *engine_global_word(const struct engine *engine, uint32_t offset)
{
    return (_Atomic uint64_t *)(engine->own_thread->process->env.variables + offset);
}

bool engine_clause_was_reached(const struct engine *engine, uint32_t origin)
{
    if (!engine->past_marks || !clause_table_item(&engine->clause_table.clauses, origin))
        return false;
    const uint32_t mark = engine->clause_table.origins[origin].mark;
    bool is_marked = engine->past_marks[mark];
    map_each(owner, &engine->owners) {
        const struct engine_thread *thread = owner->value;
        const _Atomic uint8_t *marks = block_marks(thread->block, &engine->layout.settings);
        is_marked |= atomic_load_explicit(&marks[mark], memory_order_relaxed) != 0;
    }
    return mark && is_marked;
}

// `given` has the arguments of CONVENTION_SAMPLE.
static void run_hook(struct engine_thread *thread, const struct hook *hook,
                     const struct registers *registers, const struct target_access *target,
                     const struct sample_arguments *given)
{
    if (thread->is_muted)
        return;
    struct interpreter *interpreter = thread->process->engine->interpreter;
    struct context *context = interpreter_bind(interpreter, thread, target);
    memcpy(context->values, registers->general, sizeof registers->general);
    context->values[VALUE_FLAGS] = registers->flags;
    context->values[VALUE_CALL_ERRNO] = registers_call_errno(registers);
    interpreter->thread_pointer = registers->thread_pointer;
    site_encode(&thread->process->engine->site, hook);
    memcpy(&context->values[VALUE_GIVEN], given->words, sizeof given->words);
    context->unknown_arguments = given->unknown;
    hooks_run(context, (const struct site *)thread->process->engine->site.items);
}

bool engine_run_hook(struct engine_thread *thread, const struct hook *hook,
                     struct registers *registers, const struct target_access *target)
{
    const _Atomic uint64_t *overridden = &thread->block->losses[LOSS_OVERRIDDEN];
    const uint64_t before = atomic_load_explicit(overridden, memory_order_relaxed);
    run_hook(thread, hook, registers, target, &(struct sample_arguments){0});
    if (atomic_load_explicit(overridden, memory_order_relaxed) == before)
        return false;
    memcpy(registers->general, thread->process->engine->interpreter->context.values,
           sizeof registers->general);
    return true;
}

void engine_run_sample(struct engine_thread *thread, struct engine_thread *stand_in,
                       const struct probe *probe, const struct sample_arguments *arguments,
                       const struct registers *registers, const struct target_access *target)
{
    const struct hook hook = {
        .kind = HOOK_POINT,
        .convention = CONVENTION_SAMPLE,
        .address = registers->pc,
        .fired = {&probe, 1},
    };
    if (!stand_in) {
        run_hook(thread, &hook, registers, target, arguments);
        return;
    }
    struct block *own = thread->block, *lent = stand_in->block;
    uint64_t before[SELF_WORDS];
    for (size_t i = 0; i < SELF_WORDS; i++)
        lent->self[i] = before[i] = own->self[i];
    lent->tid = own->tid;
    lent->owner = thread->owner;

    run_hook(stand_in, &hook, registers, target, arguments);

    // The thread may have changed the others meanwhile.
    for (size_t i = 0; i < SELF_WORDS; i++)
        if (lent->self[i] != before[i])
            own->self[i] = lent->self[i];
    own->owned_bytes += lent->owned_bytes;
    lent->owned_bytes = 0;
}

void engine_fire(struct engine *engine, const struct probe *probe,
                 const struct target_access *target)
{
    if (!engine_add_probe(engine, probe))
        return;
    struct context *context = interpreter_bind(engine->interpreter, engine->own_thread, target);
    context->argument_places = firing_given_places();
    context->first_target = engine->first_target;
    firing_run(context, probe->id, NEEDS_ENTRY);
    firing_send_signals(context);
}
