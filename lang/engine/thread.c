// What the tracer asks of one thread's block, or tells it: addresses, requests, halts and pauses.
#include "lang/engine/state.h"
#include "lang/runtime/pauses.h"

#include <linux/futex.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

bool engine_thread_wants_halt(const struct engine_thread *thread)
{
    return thread->block->halt_count || thread->block->chill;
}

uint64_t engine_thread_take_chill(struct engine_thread *thread)
{
    const uint64_t left = thread->block->chill;
    thread->block->chill = 0;
    return min_u64(left, INT64_MAX);
}

bool engine_thread_take_skip(struct engine_thread *thread)
{
    const bool skips = thread->block->head.skips_call;
    thread->block->head.skips_call = false;
    return skips;
}

int64_t engine_thread_call_result(const struct engine_thread *thread)
{
    return (int64_t)thread->block->system_call.result;
}

size_t engine_thread_take_causes(struct engine_thread *thread,
                                 struct halt_cause causes[HALT_CAUSES_MAX])
{
    const struct engine *engine = thread->process->engine;
    struct block *block = thread->block;
    const size_t noted = min_u64(block->halt_count, HALT_CAUSES_MAX);
    size_t count = 0;
    for (size_t i = 0; i < noted; i++) {
        const uint32_t id = block->halts[i].probe;
        const struct halt_cause cause = {
            registry_find(&engine->registry, id), block->halts[i].origin,
            id >= engine->layout.settings.adopted / CATALOG_ENTRY_WORDS, block->halts[i].script};
        if (cause.probe && clause_table_item(&engine->clause_table.clauses, cause.origin))
            causes[count++] = cause;
    }
    block->halt_count = 0;
    return count;
}

void engine_thread_hook_registers(const struct engine_thread *thread, struct registers *registers)
{
    const struct context *context = (const void *)((const uint8_t *)thread->block +
                                                   thread->process->engine->layout.block.context);
    memcpy(registers->general, context->values, sizeof registers->general);
    registers->flags = context->values[VALUE_FLAGS];
}

uint64_t engine_thread_address(const struct engine_thread *thread)
{
    return thread->address;
}

uint64_t engine_blockless_address(const struct engine_thread *thread)
{
    const struct engine_process *process = thread->process;
    return process->address + process->engine->layout.arena.head +
           offsetof(struct arena_head, blockless) +
           thread->private_index * sizeof(struct blockless_head);
}

struct block_head *engine_thread_head(const struct engine_thread *thread)
{
    return &thread->block->head;
}

long engine_thread_system_call(const struct engine_thread *thread)
{
    return (long)thread->block->system_call.open - 1;
}

void engine_set_system_call(struct engine_thread *thread, long number)
{
    thread->block->system_call.open = (uint32_t)(number + 1);
}

struct request engine_thread_request(const struct engine_thread *thread)
{
    const uint32_t kind = atomic_load_explicit(&thread->block->request, memory_order_acquire);
    if (kind > REQUEST_UNWIND_MAP)
        return (struct request){REQUEST_NONE, 0};
    return (struct request){(enum request_kind)kind, thread->block->destination};
}

void engine_thread_answer(struct engine_thread *thread)
{
    atomic_store_explicit(&thread->block->request, REQUEST_NONE, memory_order_release);
    syscall(SYS_futex, &thread->block->request, FUTEX_WAKE, 1, NULL, NULL, 0);
}

uint64_t engine_thread_saved_stack(const struct engine_thread *thread)
{
    return thread->address + offsetof(struct block, thread_stack);
}

void engine_set_thread_stack(struct engine_thread *thread, struct range stack)
{
    thread->block->own_stack.start = stack.start;
    thread->block->own_stack.end = stack.end;
}

// The interpreter's own context may be in use.
static struct context context_of(const struct engine_thread *thread)
{
    return (struct context){.env = &thread->process->env, .block = thread->block};
}

void engine_begin_pause(struct engine_thread *thread, uint64_t goroutine, uint64_t ago)
{
    const struct context context = context_of(thread);
    pauses_begin(&context, goroutine, context_now(&context) - ago);
}

// A thread that still waits for an answer is still held up.
void engine_end_pause(struct engine_thread *thread, uint64_t most)
{
    const struct context context = context_of(thread);
    pauses_end(&context, most);
    const enum request_kind kind = engine_thread_request(thread).kind;
    if (kind != REQUEST_NONE && kind != REQUEST_CHILL)
        engine_begin_pause(thread, thread->block->pauses.goroutine, 0);
}

struct block_table *engine_block_table(const struct engine_process *process)
{
    return &process->env.arena->blocks;
}
