// lang/native/backend.h for AArch64: the way from a hook's body into the runtime and back, and the
// bodies themselves. A body calls the trampoline or lean code, and its hook's description follows:
//
//     mov x17, trampoline
//     blr x17
//     b   past the struct site
#include "lang/aarch64/finder.h"
#include "lang/aarch64/lean.h"
#include "lang/aarch64/shortcut.h"
#include "lang/engine/state.h"

enum { WORD = sizeof(uint64_t), LENGTH = INSTRUCTION_MAX_LENGTH };

struct backend {
    struct range finders;
    uint64_t finder[2]; // without and with counting
    // With the stack pointer at the block, this goes back to the body with the saved registers.
    uint64_t abandon;
    uint64_t last_return; // the trampoline's
    struct lean_paths lean;
};

struct backend *backend_copy(const struct backend *backend)
{
    struct backend *copy = memory_copy(backend ?: &(struct backend){0}, sizeof *backend);
    lean_unshare(&copy->lean);
    return copy;
}

void backend_destroy(struct backend *backend)
{
    lean_deinit(&backend->lean);
    free(backend);
}

uint64_t hook_finder(const struct native *native, bool counts)
{
    return native->backend->finder[counts];
}

void hook_restore(struct memory_reader memory, struct registers *registers)
{
    uint64_t *general = registers->general, words[4] = {0};
    memory.read(memory.context, general[SP], words, sizeof words);
    general[X16] = words[0];
    general[X17] = words[1];
    general[X15] = words[2];
    general[X30] = words[3];
    general[SP] += SAVED_SIZE;
}

// While the registers are saved and restored, x15 points to the context.
#define IN_SAVED(field) at_reg(X15, offsetof(struct context, field))

static struct operand saved(unsigned value)
{
    return at_reg(X15, (int64_t)(offsetof(struct context, values) + (size_t)value * WORD));
}

static void emit_save(struct assembler *as, int64_t context)
{
    asm_store(as, IN_BLOCK(head.stub_return), X30);
    asm_add(as, X15, X16, context);
    for (enum reg reg = X0; reg < X30; reg += 2)
        if (reg != X14 && reg != X16)
            asm_store_pair(as, saved(reg), reg, reg + 1, INDEX_OFFSET);
    asm_load_pair(as, X0, X1, at_reg(SP, SAVED_X16), INDEX_OFFSET);
    asm_store_pair(as, saved(X16), X0, X1, INDEX_OFFSET);
    asm_load_pair(as, X0, X1, at_reg(SP, SAVED_X15), INDEX_OFFSET);
    asm_store_pair(as, saved(X14), X14, X0, INDEX_OFFSET);
    asm_add(as, X0, SP, SAVED_SIZE);
    asm_store_pair(as, saved(X30), X1, X0, INDEX_OFFSET);
    asm_read_flags(as, X0);
    asm_store(as, saved(VALUE_FLAGS), X0);
    asm_move(as, X0, SP);
    asm_store(as, IN_BLOCK(thread_stack), X0);
    asm_move(as, SP, X16);
}

// Go can have a result in x15, which override() may have changed.
static void emit_restore(struct assembler *as, int64_t context)
{
    asm_move(as, X16, SP);
    asm_add(as, X15, X16, context);
    asm_load(as, X0, IN_BLOCK(thread_stack));
    asm_move(as, SP, X0);
    asm_load(as, X0, saved(VALUE_FLAGS));
    asm_write_flags(as, X0);
    asm_load_pair(as, X14, X0, saved(X14), INDEX_OFFSET);
    asm_store(as, at_reg(SP, SAVED_X15), X0);
    for (enum reg reg = X0; reg < X14; reg += 2)
        asm_load_pair(as, reg, reg + 1, saved(reg), INDEX_OFFSET);
    asm_load(as, X18, saved(X18));
    asm_load(as, X30, IN_BLOCK(head.stub_return));
    asm_return(as, X30);
}

static void emit_trampoline(struct native *native, struct assembler *as)
{
    struct linkage *linkage = &native->linkage;
    const int64_t context = (int64_t)linkage->layout->block.context;
    asm_align(as, WORD);
    const uint64_t env = asm_here(as);
    asm_integer(as, linkage->env_address, WORD);
    linkage->trampoline = asm_here(as);
    emit_save(as, context);
    // Set on every hit, so that nothing written over them lasts.
    asm_load_literal(as, X0, env);
    asm_store(as, IN_SAVED(env), X0);
    asm_store(as, IN_SAVED(block), X16);
    asm_move(as, X0, X15);
    asm_add(as, X1, X30, LENGTH);
    asm_call(as, linkage->image + image_offset(IMAGE_ENTER));
    const uint64_t restore = asm_here(as);
    emit_restore(as, context);
    native->backend->last_return = asm_here(as) - LENGTH;

    native->backend->abandon = asm_here(as);
    asm_add(as, X15, SP, context);
    for (enum reg reg = X18; reg < X30; reg += 2)
        asm_load_pair(as, reg, reg + 1, saved(reg), INDEX_OFFSET);
    asm_jump(as, restore);
}

void backend_emit_entry(struct native *native, struct assembler *as)
{
    struct backend *backend = native->backend;
    backend->finders.start = asm_here(as);
    for (size_t counts = 0; counts < COUNT_OF(backend->finder); counts++)
        backend->finder[counts] = finder_emit(as, native, counts);
    backend->finders.end = asm_here(as);
    emit_trampoline(native, as);
    lean_emit_shared(&backend->lean, as, &native->linkage);
}

uint64_t *native_return_register(const struct native *native, struct registers *registers)
{
    const uint64_t pc = registers->pc;
    const bool is_parking = pc < native->general_path.start || !native->general_path.end;
    return is_parking || range_contains(native->backend->finders, pc) ||
                   pc == native->linkage.trampoline || pc == native->backend->last_return ||
                   lean_is_linked(&native->backend->lean, pc)
               ? &registers->general[X30]
               : NULL;
}

bool backend_link(struct native *native, struct code_writer writer)
{
    (void)native, (void)writer;
    return true;
}

void backend_prepare(struct native *native, struct assembler *shared, const struct hook *hook)
{
    if (!shortcuts_at(native->shortcuts.items, hook).only_adds)
        lean_prepare(&native->backend->lean, shared, &native->linkage, hook);
}

struct tier_choice backend_tier(const struct native *native, const struct hook *hook)
{
    return shortcuts_at(native->shortcuts.items, hook).only_adds
               ? (struct tier_choice){TIER_INLINE, NULL}
               : lean_tier(&native->backend->lean, &native->linkage, hook);
}

static void emit_call(const struct native *native, struct assembler *as, const struct hook *hook,
                      bool may_be_fast)
{
    const uint64_t lean =
        may_be_fast ? lean_entry(&native->backend->lean, &native->linkage, hook) : 0;
    SCOPED_VECTOR site_bytes site = {0};
    site_encode(&site, hook);
    asm_call_far(as, lean ?: native->linkage.trampoline, X17);
    const struct pending_jump past = asm_jump_forward(as);
    asm_bytes(as, site.items, site.count);
    asm_align(as, LENGTH);
    asm_land(as, past);
}

void backend_emit_body(const struct native *native, struct assembler *as, const struct hook *hook,
                       unsigned stack_shift, bool may_be_fast)
{
    (void)stack_shift;
    const struct shortcut_list list =
        may_be_fast ? shortcuts_at(native->shortcuts.items, hook) : (struct shortcut_list){0};
    const struct shortcut_site site = {as, hook, (uintptr_t)native->linkage.env.variables};
    if (list.only_adds) {
        shortcut_emit_additions(&site, &list);
    } else if (list.is_filtered) {
        const struct pending_jump fails = shortcut_emit_tests(&site, &list);
        emit_call(native, as, hook, may_be_fast);
        asm_land(as, fails);
    } else {
        emit_call(native, as, hook, may_be_fast);
    }
}

uint64_t backend_escape(const struct native *native, uint64_t pc)
{
    return (uintptr_t)map_get(&native->backend->lean.stack_reads, pc);
}

void backend_abandon(const struct native *native, uint64_t block, struct registers *registers)
{
    if (lean_abandon(&native->backend->lean, &native->linkage, block, registers))
        return;
    if (range_contains(native->backend->finders, registers->pc)) {
        registers->general[X16] = 0;
        registers->pc = registers->general[X30];
    } else if (native_is_general(native, registers->pc)) {
        registers->general[SP] = block;
        registers->pc = native->backend->abandon;
    } else { // a body's own access to the block is left out
        registers->pc += LENGTH;
    }
}
