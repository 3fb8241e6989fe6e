// Programs that a test starts, each in a process group of its own, with pipes for its standard
// streams. Every wait is bounded, and reads all the test's programs so that none of them blocks.
#pragma once

#include "tests/live/support/test.h"

#include <sys/types.h>

#define ARGV(...) ((const char *const[]){__VA_ARGS__, NULL})
// The status of a program that a signal ended.
#define KILLED_BY(signal) (128 + (signal))

struct stream {
    int fd;
    bool unread; // While set, the pipe is left to fill.
    struct text text;
    size_t awaited; // Where the last awaited text ended.
};

struct program {
    struct test *test;
    pid_t pid;
    struct text command;
    int input, pidfd;
    struct stream out, err;
    bool ended;
    int status; // The exit code, or KILLED_BY(signal).
};

// One list of arguments after another.
const char *const *joined(struct test *test, const char *const first[], const char *const then[]);

struct program *program_start(struct test *test, const char *const argv[]);
// Calls `prepare` in the child just before exec: to set a limit or a variable, say.
struct program *program_start_prepared(struct test *test, const char *const argv[],
                                       void (*prepare)(void));
// With a pseudo-terminal for all three streams, whose output is in `out`.
struct program *program_start_on_terminal(struct test *test, const char *const argv[]);
// Starts a program with no input and waits for its end.
struct program *program_run(struct test *test, const char *const argv[]);
// Forgets a program that has ended. Only a test that starts thousands needs to.
void program_destroy(struct program *program);
// The path of an installed program, or NULL.
const char *program_find(struct test *test, const char *name);

void program_send(struct program *program, const char *text);
void program_close_input(struct program *program);
void program_signal(struct program *program, int signal);

// These wait for text beyond what was last awaited, and return the rest of the stream from where
// that text begins. Like program_output's, the result lasts until the next wait.
const char *program_await_output(struct program *program, const char *text);
const char *program_await_error(struct program *program, const char *text);
// Waits for a whole line of stdout that contains `text`, and returns a lasting copy from there on.
const char *program_await_line(struct program *program, const char *text);
// Returns the status.
int program_wait(struct program *program);
void program_expect_exit(struct program *program, int status);

// What has been read so far.
const char *program_output(const struct program *program);
const char *program_errors(const struct program *program);
// The number, in C's notation, that follows `label` on stdout.
long program_number(const struct program *program, const char *label);
void program_expect_output(const struct program *program, const char *part);
void program_expect_error(const struct program *program, const char *part);
void program_expect_no_error(const struct program *program, const char *part);

// Waits at most that long for output or an exit from any of the test's programs.
void programs_poll(struct test *test, uint64_t nanoseconds);
void program_report(const struct program *program);
