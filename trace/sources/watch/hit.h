// One access that a watchpoint has caught, and what can be worked out about it.
#pragma once

#include "disasm/effects.h"
#include "trace/process/process.h"

#include <string.h>

struct watched_value {
    uint64_t bits;
    bool is_known;
};

struct hit {
    // As it was caught: after the instruction, unless WATCHPOINT_TRAPS_EARLY.
    struct thread *thread;
    size_t slot; // which debug register
    struct registers trapped;
    struct text stack; // a copy, from the stack pointer up
    uint64_t moment;   // or 0
    uint32_t cpu;
    bool will_stop; // its thread has been sent a signal

    // hit_find_writer()
    struct registers registers; // as its probes are to see them: at the instruction
    struct memory_access access;
    bool is_sondes; // it was made by probe code, or is no hit at all

    bool is_poised; // its instruction has yet to run, so its values are found as it fires

    // hits_find_values()
    struct watched_value old, new;
};

typedef VECTOR(struct hit) hit_vector;

static inline void hits_deinit(hit_vector *hits)
{
    vector_each(hit, hits)
        text_deinit(&hit->stack);
    vector_deinit(hits);
}

static inline bool hit_is_at(const struct hit *hit, const struct registers *registers)
{
    return hit->trapped.pc == registers->pc &&
           memcmp(hit->trapped.general, registers->general, sizeof registers->general) == 0;
}

// writer.c

void hit_find_writer(struct hit *hit, struct range watched);

// values.c

// Whether its instruction alone is known to make the one value of the other.
bool hit_explains(const struct hit *hit, struct range watched, struct watched_value before,
                  struct watched_value after);
// For a poised hit, whose thread is stopped.
void hit_foresee(struct hit *hit, struct range watched, struct watched_value old);
// The hits are all those on one place between two readings of it, in the order of their moments.
// It may change that order, to one that the values bear out.
void hits_find_values(hit_vector *hits, struct range watched, struct watched_value before,
                      struct watched_value after);
