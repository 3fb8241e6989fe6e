#include "trace/patch/blocks.h"

#include "trace/images/facts.h"
#include "trace/images/unwinding.h"
#include "trace/patch/code.h"
#include "trace/patch/journal.h"
#include "trace/patch/replan.h"

#include <sys/resource.h>

PRIVATE_DATA(thread, struct engine_thread *, guest_block)

uint64_t blocks_spare_page(const struct process *process)
{
    return mapper_of(process)->claims[CLAIM_ARENA].start + JOURNAL_AREA_SIZE;
}

bool blocks_mute(struct thread *thread)
{
    return block_finder_set(thread, blocks_spare_page(thread->process) +
                                        offsetof(struct spare_page, muted));
}

// The kernel keeps other mappings at least this far below it, whatever the limit.
static struct range first_stack(pid_t tid)
{
    const uint64_t least = UINT64_C(127) << 20, most = UINT64_C(4) << 30;
    const uint64_t top = procfs_stat_field(tid, STAT_STACK_START);
    struct rlimit limit = {0};
    prlimit(tid, RLIMIT_STACK, NULL, &limit);
    const uint64_t size = max_u64(least, min_u64(limit.rlim_cur, most));
    return (struct range){top - min_u64(size, top), top};
}

// glibc and musl both put a thread's descriptor at the top of the memory that has its stack, and
// keep that memory's address and size side by side in it. Where they do so changes with versions.
static bool find_described_stack(const struct thread *thread, struct range *stack)
{
    enum { DESCRIPTOR_WORDS = 320, SMALLEST = 8 << 10, MOST_ABOVE = 64 << 10 };
    const uint64_t descriptor = thread->context.cpu.thread_pointer;
    uint64_t words[DESCRIPTOR_WORDS];
    const size_t count =
        target_read(thread->process->memory, descriptor - DESCRIPTOR_REACH, words, sizeof words) /
        sizeof *words;
    for (size_t i = 0; i + 1 < count; i++) {
        const uint64_t start = words[i], size = words[i + 1];
        if (start < descriptor && descriptor - start >= SMALLEST && size < start &&
            start + size - descriptor < MOST_ABOVE) {
            *stack = (struct range){start, descriptor};
            return true;
        }
    }
    return false;
}

// Call trees need to know where the thread's own stack is.
static void locate_stack(const struct thread *thread)
{
    if (!engine_follows_calls(thread->process->tracer->engine))
        return;
    struct range stack = {0, 0};
    if (!find_described_stack(thread, &stack) && thread->tid == thread->process->pid)
        stack = first_stack(thread->tid);
    engine_set_thread_stack(thread->block, stack);
}

struct engine_thread *blocks_of_guest(struct thread *guest)
{
    struct engine *engine = guest->process->tracer->engine;
    const struct process_facts facts = facts_of_child(guest->process, guest->tid);
    struct engine_memory arena;
    struct error error;
    if (guest->guest_engine || !mapper_view(-1, engine_arena_size(engine, false), &arena, &error))
        return *guest_block(guest);
    guest->guest_engine = engine_add_process(engine, arena, 0, &facts);
    unwinding_update(guest->process);
    return *guest_block(guest) = engine_add_thread(guest->guest_engine, guest->tid, false);
}

void blocks_make(struct thread *thread)
{
    if (thread->process->engine && !thread->block) {
        thread->block = engine_add_thread(thread->process->engine, thread->tid, thread->is_guest);
        locate_stack(thread);
    }
}

void blocks_give(struct thread *thread)
{
    struct process *process = thread->process;
    const char *obstacle = block_finder_obstacle(thread);
    blocks_make(thread);
    if (obstacle) {
        if (!process->is_leaving && !journal_of(process)->is_inherited)
            replan_forbid_jumps(process, obstacle);
        return;
    }
    if (!code_of(process)->native || !thread->block)
        return;
    const uint64_t address = engine_thread_address(thread->block);
    block_finder_set(thread, address ?: engine_blockless_address(thread->block));
}

void blocks_forget(struct thread *thread)
{
    block_finder_forget(thread);
    if (thread->block)
        engine_remove_thread(thread->block);
    thread->block = NULL;
    if (thread->guest_engine) {
        engine_remove_thread(*guest_block(thread));
        engine_remove_process(thread->guest_engine);
    }
}
