// The tracers that the benchmark compares. Another is a row in tracers.c and, if it has a language
// of its own, a script in each row of bench.c.
#pragma once

#include "tests/live/support/program.h"

enum language { LANGUAGE_D, LANGUAGE_BPFTRACE, LANGUAGES };

// In the place of a D script: `sonde stats probed`, with the one option that may follow a blank.
#define STATS "stats"

struct tracer {
    const char *name;
    enum language language;
    long calls; // Enough for a run of some tenths of a second.
    // Why it cannot run on this machine, or NULL.
    const char *(*obstacle)(struct test *test);
    // Starts it on a running target, whose program is at `path`.
    struct program *(*start)(struct program *target, const char *path, const char *script);
    void (*await_armed)(struct program *tracer);
    // The sum of the values, or of a histogram's counts, that it printed.
    long (*total)(const struct program *tracer);
};

// The first is the one that the last is compared with.
enum { TRACERS = 3 };
extern const struct tracer tracers[TRACERS];
