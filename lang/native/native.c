// The shared code of an address space is the runtime's image, the way into it, a routine for each
// clause, and the tables by which the runtime finds those. That general path can run any hook.
// Where it can, a hook's body uses a processor's faster paths instead, which fall back on it.
#include "base/unshare.h"
#include "lang/engine/state.h"
#include "lang/native/backend.h"

#include <string.h>
#include <sys/syscall.h>

struct native *native_create(const struct engine *engine, uint64_t globals_address,
                             uint64_t arena_address)
{
    struct native *native = memory_zeroed(sizeof *native);
    native->engine = engine;
    native->backend = backend_copy(NULL);
    native->linkage.layout = &engine->layout;
    native->linkage.env = layout_env(&engine->layout, globals_address, arena_address);
    return native;
}

uint64_t native_block_table(const struct native *native)
{
    return (uintptr_t)native->linkage.env.arena + offsetof(struct arena_head, blocks);
}

struct native *native_copy(const struct native *native)
{
    struct native *copy = memory_copy(native, sizeof *native);
    vector_unshare(&copy->routines);
    vector_unshare(&copy->clauses);
    vector_unshare(&copy->shortcuts);
    copy->backend = backend_copy(native->backend);
    return copy;
}

void native_destroy(struct native *native)
{
    if (!native)
        return;
    vector_deinit(&native->routines);
    vector_deinit(&native->clauses);
    vector_deinit(&native->shortcuts);
    backend_destroy(native->backend);
    free(native);
}

void *code_array_resize(struct code_array *table, struct assembler *as, size_t size)
{
    if (size > table->room) {
        asm_align(as, sizeof(uint64_t));
        *table =
            (struct code_array){.address = asm_here(as), .room = max_u64(size, 2 * table->room)};
        SCOPED_MEMORY void *zeros = memory_zeroed(table->room);
        asm_bytes(as, zeros, table->room);
    }
    table->size = size;
    return (void *)(uintptr_t)table->address;
}

bool code_array_link(struct code_array *table, const void *items, struct code_writer writer)
{
    if (table->linked < table->size &&
        !writer.write(writer.context, table->address + table->linked,
                      (const uint8_t *)items + table->linked, table->size - table->linked))
        return false;
    table->linked = table->size;
    return true;
}

// A refused clause is in no probe's list, but a damaged catalog could still name it.
static void emit_clause(struct native *native, struct assembler *as, size_t index)
{
    const struct clause_table *clause_table = &native->engine->clause_table;
    const struct clause *clause = clause_table_item(&clause_table->clauses, index);
    const struct clause_code *source = &clause_table->clause_codes[index];
    struct clause_code code = *source;
    if (index > 0 && source->body == source[-1].body && source->capture == source[-1].capture) {
        code.body = vector_last(&native->clauses).body;
        code.capture = vector_last(&native->clauses).capture;
    } else {
        code.body = routine_emit(as, &native->linkage,
                                 source->body ? clause->body : &(const struct routine){0});
        code.capture = source->capture ? routine_emit(as, &native->linkage, clause->capture) : 0;
    }
    vector_push(&native->clauses, code);
    vector_push(&native->shortcuts, shortcut_find(&native->engine->layout, clause));
}

// Every clause is compiled, since a waiting frame can bring any probe to any return.
void native_catch_up(struct native *native, struct assembler *shared)
{
    const struct clause_table *clause_table = &native->engine->clause_table;
    struct runtime_env *env = &native->linkage.env;
    if (!native->general_path.end ||
        (native->clauses.count && native->clauses.count == clause_table->clauses.count))
        return;
    const uint64_t start = asm_here(shared);
    while (native->clauses.count < clause_table->clauses.count)
        emit_clause(native, shared, native->clauses.count);
    vector_push(&native->routines, {start, asm_here(shared)});
    env->settings.clause_count = native->clauses.count;
    env->clauses = code_array_resize(&native->clause_table, shared,
                                     native->clauses.count * sizeof *env->clauses);
    env->aggregations =
        code_array_resize(&native->aggregation_table, shared,
                          clause_table->aggregations.count * sizeof *env->aggregations);
    native->env_table.linked = 0;
}

// The runtime_env is written last, so that it never counts a clause that is not there.
bool native_link(struct native *native, struct code_writer writer)
{
    return code_array_link(&native->clause_table, native->clauses.items, writer) &&
           code_array_link(&native->aggregation_table,
                           native->engine->clause_table.aggregation_codes, writer) &&
           backend_link(native, writer) &&
           code_array_link(&native->env_table, &native->linkage.env, writer);
}

// This serves any hook: a body holds its own hook's description, and the probes are in the catalog.
static void emit_general_path(struct native *native, struct assembler *as)
{
    native->linkage.image = image_emit(as);
    const void *env = code_array_resize(&native->env_table, as, sizeof(struct runtime_env));
    native->linkage.env_address = (uintptr_t)env;
    backend_emit_entry(native, as);
    native->general_path = (struct range){native->linkage.image, asm_here(as)};
}

// Shortcuts and lean code do not look in the catalog, which leaves out clauses that must not run.
static bool may_bypass_catalog(const struct native *native, const struct hook *hook)
{
    const struct probe_list lists[] = {hook->fired, hook->returns};
    for (const struct probe_list *list = lists; list < lists + COUNT_OF(lists); list++)
        for (size_t i = 0; i < list->count; i++)
            if (!registry_has_whole(&native->engine->registry, list->items[i]))
                return false;
    return true;
}

void native_prepare(struct native *native, struct assembler *shared, const struct hook *hook)
{
    if (!native->general_path.end)
        emit_general_path(native, shared);
    native_catch_up(native, shared);
    for (size_t i = 0; i < hook->case_count; i++)
        native_prepare(native, shared, &hook->cases[i].hook);
    if (may_bypass_catalog(native, hook))
        backend_prepare(native, shared, hook);
}

struct tier_choice native_tier(const struct native *native, const struct hook *hook)
{
    return may_bypass_catalog(native, hook)
               ? backend_tier(native, hook)
               : (struct tier_choice){TIER_GENERAL, "one of its clauses has been refused"};
}

void native_emit_body(const struct native *native, struct assembler *as, const struct hook *hook,
                      unsigned stack_shift)
{
    if (hook->cases)
        backend_emit_system_call(native, as, hook, stack_shift);
    else
        backend_emit_body(native, as, hook, stack_shift, may_bypass_catalog(native, hook));
}

bool native_is_general(const struct native *native, uint64_t pc)
{
    vector_each(routines, &native->routines)
        if (range_contains(*routines, pc))
            return true;
    return range_contains(native->general_path, pc);
}

bool native_recover(const struct native *native, struct engine_thread *thread,
                    struct registers *registers)
{
    const struct range guarded = {native->linkage.image + image_offset(IMAGE_GUARDED),
                                  native->linkage.image + image_offset(IMAGE_GUARD_FAILED)};
    if (range_contains(guarded, registers->pc)) {
        registers->pc = guarded.end;
        return true;
    }
    const uint64_t escape = backend_escape(native, registers->pc);
    if (escape) {
        // The general path comes next, and must not trust the page and fault again.
        block_forget_pages(thread);
        registers->pc = escape;
        return true;
    }
    struct block *block = thread->block;
    counter_add(&block->losses[LOSS_DAMAGE], 1);
    block->stack_top = block_stack_top(thread->address);
    block_end_clause(block);
    struct context *context = (void *)((uint8_t *)block + native->engine->layout.block.context);
    context->has_fired_own = context->override.is_made = false;
    context->cut_watch = CUT_COUNTED;
    backend_abandon(native, thread->address, registers);
    return false;
}

size_t native_system_calls(const struct engine *engine, struct system_call_use *uses, size_t most)
{
    const struct layout *layout = &engine->layout;
    const uint64_t *room = engine->clause_table.room;
    const bool raises = room[DEMAND_RAISE], writes = room[DEMAND_COPYOUT];
    const struct {
        struct system_call_use use;
        bool is_made;
    } calls[] = {
        {{SYS_futex, "futex"}, true},
        {{SYS_rt_sigprocmask, "rt_sigprocmask"}, true},
        {{SYS_clock_gettime, "clock_gettime"},
         !layout->settings.clock.rate || room[DEMAND_CPU_TIME]},
        {{SYS_gettid, "gettid"}, BLOCK_TABLE_SLOTS != 0},
        {{SYS_getcpu, "getcpu"}, layout->settings.cpu_source == CPU_FROM_KERNEL},
        {{SYS_getpid, "getpid"}, raises || writes},
        {{SYS_kill, "kill"}, raises},
        {{SYS_getsockopt, "getsockopt"}, room[DEMAND_TCP_INFO]},
        {{SYS_process_vm_writev, "process_vm_writev"}, writes},
    };
    size_t count = 0;
    for (size_t i = 0; i < COUNT_OF(calls) && count < most; i++)
        if (calls[i].is_made)
            uses[count++] = calls[i].use;
    return count;
}
