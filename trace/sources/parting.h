// A last look at each process, while its memory is still there and none of its threads runs: as
// sonde leaves it, or as it exits.
#pragma once

#include "base/vector.h"
#include "lang/runtime/machine.h"

struct engine_process;
struct tracer;

struct parting_thread {
    pid_t tid;
    uint64_t sp; // 0 if its registers could not be read
    uint64_t thread_pointer;
    uint64_t registers[REG_COUNT + VECTOR_WORDS];
};

enum region_kind {
    REGION_ANONYMOUS,
    REGION_BREAK, // what brk(2) has given
    REGION_MAIN_STACK,
    REGION_GLOBALS,
    REGION_LIBC_GLOBALS,
};

struct region {
    struct range range;
    enum region_kind kind;
    uint64_t word; // of globals: what the symbolizer calls their start
};

struct parting {
    pid_t pid, tid; // the second is of a thread that still has its memory
    int memory;
    struct engine_process *engine;
    VECTOR(struct parting_thread) threads;
    VECTOR(struct region) regions; // all that the program may have written, in order
};

struct parting_watcher {
    void (*look)(void *context, const struct parting *parting);
    void *context;
};

void parting_watch(struct tracer *tracer, struct parting_watcher watcher);
