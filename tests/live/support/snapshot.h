// Everything about a process that sonde promises to leave as it found it.
#pragma once

#include "tests/live/support/test.h"

#include <sys/types.h>

enum aspect {
    ASPECT_CODE = 1 << 0,        // The bytes of each executable mapping, the vDSO included.
    ASPECT_MAPPINGS = 1 << 1,    // All of them.
    ASPECT_DESCRIPTORS = 1 << 2, // Their numbers, and what they refer to.
    ASPECT_SIGNALS = 1 << 3,     // Which are caught and ignored, and each thread's mask.
    ASPECT_GS = 1 << 4,          // Each thread's GS base.
    ASPECT_TRACER = 1 << 5,
    // Mappings and descriptors of kinds that only a tracer would add: shared memory, and code
    // that comes from no file.
    ASPECT_FOREIGN = 1 << 6,

    // For a process that has done nothing since the snapshot.
    ASPECTS_ALL = (1 << 7) - 1,
    // For one that may have allocated, started threads, opened files or loaded libraries.
    ASPECTS_BUSY = ASPECT_CODE | ASPECT_GS | ASPECT_TRACER | ASPECT_FOREIGN,
};

// The test owns the result. Threads are stopped briefly, to read their GS base, unless the process
// has a tracer. That restarts the timeout of a call such as epoll_wait, and would get in the way of
// a sonde that is just attaching.
const struct snapshot *snapshot_take(struct test *test, pid_t pid);
// For a process whose threads come and go, or open files in passing: waits until two looks agree.
const struct snapshot *snapshot_take_settled(struct test *test, pid_t pid, unsigned aspects);
// The same state, expected of another process: a forked child.
const struct snapshot *snapshot_inherit(const struct snapshot *snapshot, pid_t child);
// The first way in which the process now differs from the snapshot, or NULL.
const char *snapshot_difference(const struct snapshot *before, unsigned aspects);
void snapshot_expect_same(const struct snapshot *before, unsigned aspects);
// Allows for differences that pass, such as a connection that is still closing.
void snapshot_await_same(const struct snapshot *before, unsigned aspects);
