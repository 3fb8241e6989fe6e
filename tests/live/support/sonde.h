// Running the sonde that was built, or the one that the variable SONDE names.
#pragma once

#include "tests/live/support/suite.h"
#include "tests/live/support/target.h"

// Counts under the keys "entry" and "return". The glob also fits Go's main.probed.
#define COUNT_PROBED                                                                               \
    "pid$target::*probed:entry, pid$target::*probed:return { @[probename] = count(); }"

enum mode { MODE_AUTO, MODE_BREAKPOINT, MODE_JUMP };

// As in -x mode=NAME.
const char *mode_name(enum mode mode);

// Adds a test in the default mode and with breakpoints. The mode is test->variant.
void suite_add_modes(struct suite *suite, void (*function)(struct test *), const void *row,
                     const char *name);
#define SUITE_ADD_MODES(suite, function) suite_add_modes(suite, function, NULL, #function)

const char *sonde_path(struct test *test);
// A process's id, as an argument.
const char *pid_of(const struct program *program);

// `arguments` leave out sonde's own name.
struct program *sonde_start(struct test *test, const char *const arguments[]);
// Also waits for its end, with no input.
struct program *sonde_run(struct test *test, const char *const arguments[]);
// Waits for "matched N probes", and returns N.
long sonde_await_armed(struct program *sonde);

// These wait until the probes are armed.
struct program *sonde_attach(struct program *target, enum mode mode, const char *script);
struct program *sonde_attach_with(struct program *target, enum mode mode,
                                  const char *const arguments[]);
// Launches a target, named as for target_start, and waits until that is ready too.
struct program *sonde_launch(struct test *test, const char *target, enum mode mode,
                             const char *const arguments[]);
// Interrupts sonde, and expects an exit with status 0.
void sonde_detach(struct program *sonde);
// The holder: the child of the process that was started.
pid_t sonde_holder(struct program *sonde);

// The value printed for an aggregation's one-word key, or 0 if there is no such row.
long sonde_value(const struct program *sonde, const char *key);
void sonde_expect_value(const struct program *sonde, const char *key, long value);
// For the output of COUNT_PROBED.
void sonde_expect_counts(const struct program *sonde, struct counts counts);
// The sum of the counts in all the histograms printed.
long sonde_histogram_total(const struct program *sonde);
