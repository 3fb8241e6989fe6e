// Tests in which a script prints what it sees while a target works once.
#pragma once

#include "tests/live/support/sonde.h"

struct printing {
    const char *name, *target, *script;
    const char *output; // all of it, without DTrace's heading and prefixes
    const char *remark; // part of standard error, or NULL
};

// Attaches with the script and any further arguments, and returns the sonde that has ended.
struct program *printing_run(struct program *target, enum mode mode, const char *script,
                             const char *const arguments[]);
void printing_expect(const struct program *sonde, const char *output);
// Starts the target of that name, and expects the row's output and remark.
void printing_check(struct test *test, const char *target, enum mode mode,
                    const struct printing *row);
// For a script that should be turned away: expects status 1 and that part of a message.
void printing_expect_refusal(struct program *target, const char *script, const char *message);
