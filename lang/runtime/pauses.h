// Keeps the time for which sonde holds a thread up out of its calls' durations.
//
// Each thread has a running sum of its pauses. A call notes the sum as it begins, and the growth by
// its end is taken off. Goroutines move between threads and sleep without one, so each has a sum of
// its own.
#pragma once

#include "lang/runtime/host.h"

// `goroutine` is the one that is running, or 0. Does nothing during a pause.
void pauses_begin(const struct context *context, uint64_t goroutine, uint64_t time);
// Counts no more than `most` of it.
void pauses_end(const struct context *context, uint64_t most);

uint64_t pauses_of_goroutine(const struct context *context, uint64_t goroutine);

// The interpreter runs in the middle of a pause, which it must count up to the present.
static inline uint64_t pauses_sum(const struct context *context, uint64_t goroutine, uint64_t now)
{
    const volatile struct pauses *pauses = &context->block->pauses;
    const uint64_t sum = RARELY(goroutine)
                             ? pauses_of_goroutine(context, goroutine)
                             : atomic_load_explicit(&pauses->sum, memory_order_relaxed);
    const uint64_t began =
        __STDC_HOSTED__ ? atomic_load_explicit(&pauses->began, memory_order_relaxed) : 0;
    return began && (!goroutine || goroutine == pauses->goroutine) ? sum + now - min_u64(began, now)
                                                                   : sum;
}

// Returns the time, and sets the context's `paused` to the sum as of then. The thread may be
// stopped between the two readings.
static inline uint64_t pauses_read_clock(struct context *context, uint64_t goroutine)
{
    enum { TRIES = 4 };
    uint64_t now;
    int tries = 0;
    do {
        now = context_read_clock(context);
        context->paused = pauses_sum(context, goroutine, now);
    } while (RARELY(now < context->block->pauses.ended) && ++tries < TRIES);
    return now;
}

// The duration of a call that began at `start` with the sum `paused`. Threads' sums start far
// apart, so a call that has moved to another thread is known, and keeps its time.
static inline uint64_t pauses_duration(const struct context *context, uint64_t start,
                                       uint64_t paused, uint64_t now)
{
    const uint64_t elapsed = now - min_u64(start, now), lost = context->paused - paused;
    return lost >> 48 ? elapsed : elapsed - min_u64(lost, elapsed);
}
