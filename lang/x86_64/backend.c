// lang/native/backend.h for x86-64.
#include "lang/native/backend.h"

#include "lang/engine/state.h"
#include "lang/x86_64/fast/fast.h"
#include "lang/x86_64/filter.h"
#include "lang/x86_64/general/trampoline.h"

struct backend {
    struct trampoline trampoline;
    struct fast_paths fast;
    struct waiting_table waiting;
    struct code_array distance_table, waiting_table;
};

struct backend *backend_copy(const struct backend *backend)
{
    struct backend *copy = memory_copy(backend ?: &(struct backend){0}, sizeof *backend);
    fast_unshare(&copy->fast);
    return copy;
}

void backend_destroy(struct backend *backend)
{
    fast_deinit(&backend->fast);
    free(backend);
}

void backend_emit_entry(struct native *native, struct assembler *as)
{
    native->linkage.waiting_table = (uintptr_t)code_array_resize(
        &native->backend->waiting_table, as, sizeof native->backend->waiting);
    native->backend->trampoline =
        trampoline_emit(as, native->linkage.image + image_offset(IMAGE_ENTER),
                        native->linkage.env_address, native->engine->layout.block.context);
    native->linkage.trampoline = native->backend->trampoline.enter;
}

bool backend_link(struct native *native, struct code_writer writer)
{
    struct backend *backend = native->backend;
    return code_array_link(&backend->distance_table, backend->fast.distances.items, writer) &&
           code_array_link(&backend->waiting_table, &backend->waiting, writer);
}

static void resize_distances(struct backend *backend, struct assembler *shared)
{
    struct fast_paths *fast = &backend->fast;
    struct code_array *table = &backend->distance_table;
    if (fast->distances_kept == fast->distances.count)
        return;
    table->linked = min_u64(table->linked, fast->distances_kept * sizeof(uint32_t));
    backend->waiting = (struct waiting_table){
        fast->distances.count,
        (uintptr_t)code_array_resize(table, shared, fast->distances.count * sizeof(uint32_t))};
    backend->waiting_table.linked = 0;
    fast->distances_kept = fast->distances.count;
}

void backend_prepare(struct native *native, struct assembler *shared, const struct hook *hook)
{
    fast_prepare(&native->backend->fast, shared, &native->linkage, hook);
    resize_distances(native->backend, shared);
}

struct tier_choice backend_tier(const struct native *native, const struct hook *hook)
{
    return fast_tier(&native->backend->fast, native, hook);
}

void backend_emit_body(const struct native *native, struct assembler *as, const struct hook *hook,
                       unsigned stack_shift, bool may_be_fast)
{
    if (may_be_fast)
        fast_emit_body(&native->backend->fast, as, native, hook, stack_shift);
    else
        trampoline_emit_call(as, native->linkage.trampoline, hook, stack_shift);
}

struct emitted_filter native_emit_filter(struct assembler *as, const struct hook_filter *filter)
{
    return filter_emit(as, filter);
}

void native_emit_filter_miss(const struct native *native, struct assembler *as,
                             const struct hook_filter *filter, struct emitted_filter *emitted)
{
    filter_emit_miss(as, filter, emitted, (uintptr_t)native->linkage.env.scripts);
}

uint64_t backend_escape(const struct native *native, uint64_t pc)
{
    return fast_escape(&native->backend->fast, pc);
}

void backend_abandon(const struct native *native, uint64_t block, struct registers *registers)
{
    // Shortcuts and lean code check every other address. That leaves a body's call, for want of a
    // stack; nothing has been changed by then.
    if (!native_is_general(native, registers->pc)) {
        registers->pc += TRAMPOLINE_CALL_LENGTH;
    } else {
        registers->general[RSP] = block;
        registers->pc = native->backend->trampoline.abandon;
    }
}

// A call leaves it in `stub_return` at once.
uint64_t *native_return_register(const struct native *native, struct registers *registers)
{
    (void)native, (void)registers;
    return NULL;
}
