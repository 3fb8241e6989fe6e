#include "lang/native.h"

#include "lang/engine/state.h"
#include "lang/x86_64/image.h"
#include "lang/x86_64/lean.h"
#include "lang/x86_64/routine.h"
#include "lang/x86_64/shortcut.h"
#include "lang/x86_64/trampoline.h"

#include <sys/syscall.h>

struct native {
    const struct engine *engine;
    struct range shared; // empty until it has been emitted
    struct linkage linkage;
    struct trampoline trampoline;
    struct shortcut *shortcuts; // of each clause
    struct lean lean;
};

static size_t shortcuts_size(const struct engine *engine)
{
    return (engine->program->clauses.count + 1) * sizeof(struct shortcut);
}

struct native *native_create(const struct engine *engine, uint64_t globals_address,
                             uint64_t arena_address)
{
    struct native *native = memory_zeroed(sizeof *native);
    native->engine = engine;
    native->linkage.layout = &engine->layout;
    native->linkage.world = layout_world(&engine->layout, globals_address, arena_address);
    native->shortcuts = memory_zeroed(shortcuts_size(engine));
    for (size_t i = 0; i < engine->program->clauses.count; i++)
        native->shortcuts[i] = shortcut_find(&engine->layout, engine->program->clauses.items[i]);
    return native;
}

struct native *native_clone(const struct native *native)
{
    struct native *clone = memory_copy(native, sizeof *native);
    clone->shortcuts = memory_copy(native->shortcuts, shortcuts_size(native->engine));
    clone->lean = lean_copy(&native->lean);
    return clone;
}

void native_destroy(struct native *native)
{
    if (!native)
        return;
    free(native->shortcuts);
    lean_deinit(&native->lean);
    free(native);
}

static void *emit_table(struct assembler *as, const void *bytes, size_t size)
{
    asm_align(as, sizeof(uint64_t));
    const uint64_t address = asm_here(as);
    asm_bytes(as, bytes, size);
    return (void *)(uintptr_t)address;
}

// Every clause is compiled, since a waiting frame can bring any probe to any return.
static const struct clause_code *emit_clauses(const struct native *native, struct assembler *as)
{
    const struct program *program = native->engine->program;
    SCOPED_VECTOR VECTOR(struct clause_code) table = {0};
    for (size_t i = 0; i < program->clauses.count; i++) {
        const struct clause *clause = program->clauses.items[i];
        struct clause_code code = native->engine->layout.clauses[i];
        if (i > 0 && clause->body == program->clauses.items[i - 1]->body) {
            code.body = vector_last(&table).body;
            code.capture = vector_last(&table).capture;
        } else {
            code.body = routine_emit(as, &native->linkage, clause->body);
            code.capture =
                clause->capture ? routine_emit(as, &native->linkage, clause->capture) : 0;
        }
        vector_push(&table, code);
    }
    return emit_table(as, table.items, table.count * sizeof *table.items);
}

// All that the general path needs, for any hook: a body holds its own hook's description, and the
// probes are in the catalog.
static void emit_general_path(struct native *native, struct assembler *as)
{
    const struct layout *layout = &native->engine->layout;
    struct world *world = &native->linkage.world;
    native->linkage.image = image_emit(as);
    world->clauses = emit_clauses(native, as);
    world->aggregations =
        emit_table(as, layout->aggregations,
                   native->engine->program->aggregations.count * sizeof *layout->aggregations);
    const void *world_address = emit_table(as, world, sizeof *world);
    native->trampoline = trampoline_emit(as, native->linkage.image + image_offset(IMAGE_ENTER),
                                         (uintptr_t)world_address, layout->block.context);
    native->shared = (struct range){native->linkage.image, asm_here(as)};
}

void native_prepare(struct native *native, struct assembler *shared, const struct hook *hook)
{
    if (!native->shared.end)
        emit_general_path(native, shared);
    lean_prepare(&native->lean, shared, &native->linkage, hook, native->trampoline.enter);
}

void native_emit_body(const struct native *native, struct assembler *as, const struct hook *hook,
                      unsigned stack_shift)
{
    const struct shortcut_site site = {as, hook, native->shortcuts,
                                       (uintptr_t)native->linkage.world.variables};
    if (shortcut_emit_whole(&site))
        return;
    struct pending_jump past_call = {0};
    const bool is_filtered = shortcut_emit_filter(&site, &past_call);
    const uint64_t lean = lean_entry(&native->lean, &native->linkage, hook);
    trampoline_emit_call(as, lean ? lean : native->trampoline.enter, hook, stack_shift);
    if (is_filtered)
        asm_land(as, past_call);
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
    struct block *block = thread->block;
    block->losses[LOSS_DAMAGE]++;
    block->stack_top = block_stack_top(thread->address);
    block_end_clause(block);
    // Shortcuts and lean code check every address. That leaves a body's call, for want of a stack;
    // nothing has been changed by then.
    if (!range_contains(native->shared, registers->pc)) {
        registers->pc += TRAMPOLINE_CALL_LENGTH;
    } else {
        registers->general[RSP] = thread->address;
        registers->pc = native->trampoline.abandon;
    }
    return false;
}

size_t native_system_calls(const struct engine *engine, struct system_call_use *uses, size_t most)
{
    const struct layout *layout = &engine->layout;
    const bool raises = layout_has_call(layout, CALL_RAISE);
    const bool writes =
        layout_has_call(layout, CALL_COPYOUT) || layout_has_call(layout, CALL_COPYOUTSTR);
    const struct {
        struct system_call_use use;
        bool is_made;
    } calls[] = {
        {{SYS_futex, "futex"}, true},
        {{SYS_rt_sigprocmask, "rt_sigprocmask"}, true},
        {{SYS_clock_gettime, "clock_gettime"},
         !layout->settings.clock.rate || layout->builtins >> BUILTIN_VTIMESTAMP & 1},
        {{SYS_getcpu, "getcpu"}, layout->settings.cpu_source == CPU_FROM_KERNEL},
        {{SYS_getpid, "getpid"}, raises || writes},
        {{SYS_kill, "kill"}, raises},
        {{SYS_process_vm_writev, "process_vm_writev"}, writes},
    };
    size_t count = 0;
    for (size_t i = 0; i < COUNT_OF(calls) && count < most; i++)
        if (calls[i].is_made)
            uses[count++] = calls[i].use;
    return count;
}
