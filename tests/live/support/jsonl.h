// Running a subcommand in the test's mode, and asking jq about what it printed.
#pragma once

#include "tests/live/support/program.h"

// The format is jsonl unless the words give another.
struct program *jsonl_start(struct program *target, const char *subcommand,
                            const char *const words[]);
// Also waits until the probes are armed.
struct program *jsonl_attach(struct program *target, const char *subcommand,
                             const char *const words[]);
// Traces one of tests/targets through its work, and expects an exit with status 0.
struct program *jsonl_trace(struct test *test, const char *subcommand, const char *target,
                            const char *const words[]);

// The query is given an array of all the lines, and its answer is compact JSON.
void jsonl_expect(const struct program *sonde, const char *query, const char *answer);
void jsonl_expect_true(const struct program *sonde, const char *query);
