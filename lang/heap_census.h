// The blocks that the targets have allocated, by stack, for a program that calls __heap_add().
#pragma once

#include "base/arena.h"
#include "base/map.h"
#include "base/vector.h"

struct engine;
struct engine_process;

struct heap_figures {
    uint64_t live_bytes, live_blocks, total_bytes;
};

struct heap_row {
    struct heap_figures figures;
    size_t length; // 0 for the stacks that found no room
    uint64_t words[];
};

// A zeroed one is empty.
struct heap_census {
    // Not only a map: filling one map in the order of another takes quadratic time.
    VECTOR(struct heap_row *) rows;
    struct map by_hash; // of their words
    struct arena arena;
};

void heap_census_deinit(struct heap_census *census);

// The drainer's. Adds every process, with those that have ended as they were at their end. A block
// younger than the option heapage is not live. Processes run on meanwhile, so a block that is
// allocated or freed during the call may or may not be seen.
void engine_take_census(struct engine *engine, struct heap_census *census);
// The producer's. None of the process's blocks is live any more, as after an exec.
void engine_discard_heap(struct engine_process *process);
