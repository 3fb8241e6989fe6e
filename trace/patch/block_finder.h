// How probe code finds its thread's block, which each processor does in its own way. All but the
// last two are for a stopped thread.
#pragma once

#include "trace/process/process.h"

// Why the thread cannot be given one, or NULL.
const char *block_finder_obstacle(const struct thread *thread);
// The address that it would find, or 0.
uint64_t block_finder_get(const struct thread *thread);
// Fails if it cannot be done without changing what another process finds.
bool block_finder_set(struct thread *thread, uint64_t address);
// Leaves nothing of sonde's in its registers.
void block_finder_clear(struct thread *thread);
// Likewise, for a copy of them that the user is to see.
void block_finder_hide(const struct process *process, struct registers *registers);

void block_finder_forget(struct thread *thread);
// A thread that has changed its thread pointer and is slowed by that until its next stop; or NULL.
struct thread *block_finder_straggler(struct process *process);
