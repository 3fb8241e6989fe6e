// Gives each thread its block: its private stack, queue of records and aggregation tables in the
// arena. Probe code finds the block as block_finder.h arranges. A thread that
// must run no hooks points at a muted block instead.
#pragma once

#include "lang/abi/control.h"
#include "trace/linux/memory.h"
#include "trace/patch/block_finder.h"
#include "trace/process/process.h"

// The rest of the arena's reserved part, after the journal.
struct spare_page {
    uint8_t scratch[LEAST_PAGE_SIZE / 2]; // for injected calls
    struct block_head muted;
};

uint64_t blocks_spare_page(const struct process *process);
// For a thread that has stopped before. Probe code can find the block only from its next stop on.
void blocks_make(struct thread *thread);
// The block for a followed guest's kernel probes, or NULL.
struct engine_thread *blocks_of_guest(struct thread *guest);
void blocks_forget(struct thread *thread);

// These are for a stopped thread. The first makes sure that it has a block and can find it, and the
// second fails as block_finder_set() does.
void blocks_give(struct thread *thread);
bool blocks_mute(struct thread *thread);
