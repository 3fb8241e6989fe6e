// Programs leave the GS register alone, and ptrace can set it.
#include "trace/patch/block_finder.h"

#include "trace/patch/mapper.h"

static bool is_in_arena(const struct process *process, uint64_t address)
{
    return range_contains(mapper_of(process)->claims[CLAIM_ARENA], address);
}

const char *block_finder_obstacle(const struct thread *thread)
{
    const uint64_t present = block_finder_get(thread);
    return present && !is_in_arena(thread->process, present)
               ? "it uses the GS register, which jumps need"
               : NULL;
}

uint64_t block_finder_get(const struct thread *thread)
{
    return thread->context.cpu.gs_base;
}

bool block_finder_set(struct thread *thread, uint64_t address)
{
    if (block_finder_get(thread) != address) {
        thread->context.cpu.gs_base = address;
        thread_store(thread);
    }
    return true;
}

void block_finder_clear(struct thread *thread)
{
    if (!block_finder_obstacle(thread))
        block_finder_set(thread, 0);
}

void block_finder_hide(const struct process *process, struct registers *registers)
{
    if (is_in_arena(process, registers->gs_base))
        registers->gs_base = 0;
}

void block_finder_forget(struct thread *thread)
{
    (void)thread;
}

struct thread *block_finder_straggler(struct process *process)
{
    (void)process;
    return NULL;
}
