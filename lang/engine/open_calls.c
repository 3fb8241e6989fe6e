// Ends the calls that will never be seen to return.
#include "lang/engine/state.h"
#include "lang/runtime/firing.h"
#include "lang/runtime/pauses.h"
#include "lang/runtime/trees.h"

static struct context *bind_thread(struct engine_thread *thread, const struct target_access *target)
{
    struct engine_process *process = thread->process;
    struct context *context = interpreter_bind(process->engine->interpreter, thread, target);
    context->first_target = process->facts.pid;
    context->argument_places = firing_given_places();
    return context;
}

// The target may have damaged the links and made a cycle, so all the walks share a budget.
static void end_tree(struct context *context, struct open_call *root, size_t *budget)
{
    const uint64_t now = pauses_read_clock(context, root->goroutine);
    const uint32_t own_tid = context->block->tid;
    struct open_call *call = root, *first_unwound = NULL;
    for (struct open_call *next = root; next && *budget; --*budget) {
        call = next;
        if (!first_unwound && !shadow_is_intact(context, call, NULL))
            first_unwound = call;
        next = open_call_at(context, call->child);
    }
    for (; call && *budget; --*budget) {
        const enum call_outcome outcome = first_unwound ? CALL_OUTCOME_UNWOUND : CALL_OUTCOME_OPEN;
        if (call == first_unwound)
            first_unwound = NULL;
        context->block->tid = call->tid;
        call = trees_end(context, call, outcome, now);
    }
    context->block->tid = own_tid;
}

// A system call that the thread is in lies below its stack pointer, and has not been unwound.
static void settle_thread(struct context *context, uint64_t pointer)
{
    const struct stack_place below = shadow_place_of(context, pointer - SYSTEM_CALL_DEPTH);
    const struct open_call *call = trees_settle(context, below);
    if (!call || call->height != below.height || call->return_address)
        trees_settle(context, shadow_place_of(context, pointer));
}

void engine_end_thread_calls(struct engine_thread *thread, const struct registers *registers,
                             const struct target_access *target)
{
    if (!engine_follows_calls(thread->process->engine) || thread->is_muted)
        return;
    struct context *context = bind_thread(thread, target);
    size_t budget = 3 * (context->env->calls.zone.size / sizeof(struct open_call));
    if (registers)
        settle_thread(context, registers->general[VALUE_STACK_POINTER]);
    struct open_call *root = open_call_at(context, thread->block->innermost_call);
    for (; root && open_call_at(context, root->parent) && budget; budget--)
        root = open_call_at(context, root->parent);
    if (root)
        end_tree(context, root, &budget);
    firing_send_signals(context);
}

// A script's suspended call is on no stack, and must end before the call that awaits it.
struct outermost {
    struct open_call *call;
    uint32_t depth;
};

static int compare_deepest_first(const void *first, const void *second)
{
    const struct outermost *a = first, *b = second;
    return compare_u64(b->depth, a->depth) ?: compare_u64((uintptr_t)a->call, (uintptr_t)b->call);
}

void engine_end_process_calls(struct engine_process *process, const struct target_access *target)
{
    const struct pool *pool = &process->env.calls;
    const uint64_t used =
        min_u64(atomic_load_explicit(&pool->head->used, memory_order_relaxed), pool->zone.size);
    if (!used)
        return;
    struct engine_thread *thread = engine_add_thread(process, process->facts.pid, false);
    struct context *context = bind_thread(thread, target);
    size_t budget = 2 * (pool->zone.size / sizeof(struct open_call));
    SCOPED_VECTOR VECTOR(struct outermost) roots = {0};
    for (uint64_t offset = 0; offset < used; offset += sizeof(struct open_call)) {
        struct open_call *call = open_call_at(context, offset / POOL_UNIT + 1);
        if (call && !call->parent)
            vector_push(&roots, {call, call->depth});
    }
    vector_sort(&roots, compare_deepest_first);
    vector_each(root, &roots)
        if (root->call->is_open)
            end_tree(context, root->call, &budget);
    firing_send_signals(context);
    engine_remove_thread(thread);
}
