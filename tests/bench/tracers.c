#include "tests/bench/tracers.h"

#include "tests/live/harness.h"

#include <ctype.h>

static const char *no_obstacle(struct test *test)
{
    (void)test;
    return NULL;
}

static struct program *start_sonde(struct program *target, const char *mode, const char *script)
{
    struct test *test = target->test;
    if (string_starts_with(script, STATS))
        return sonde_start(test, ARGV("stats", "-p", pid_of(target), "-x", mode, "--format=jsonl",
                                      "probed",
                                      script[strlen(STATS)] ? script + strlen(STATS) + 1 : NULL));
    return sonde_start(test, ARGV("-p", pid_of(target), "-x", mode, "-n", script));
}

static struct program *start_jump(struct program *target, const char *path, const char *script)
{
    (void)path;
    return start_sonde(target, "mode=jump", script);
}

static struct program *start_breakpoint(struct program *target, const char *path,
                                        const char *script)
{
    (void)path;
    return start_sonde(target, "mode=breakpoint", script);
}

static void await_sonde(struct program *sonde)
{
    sonde_await_armed(sonde);
}

// Adds up the number that ends each line, or in a histogram of bpftrace's, stands before the bar.
static long sum_of_lines(const struct program *tracer, const char *ends)
{
    long total = 0;
    for (const char *line = program_output(tracer); *line;) {
        const char *end = line + strcspn(line, ends), *number;
        while (end > line && end[-1] == ' ')
            end--;
        for (number = end; number > line && isdigit((unsigned char)number[-1]);)
            number--;
        if (number < end)
            total += strtol(number, NULL, 10);
        line = strchrnul(end, '\n');
        line += *line == '\n';
    }
    return total;
}

static long sonde_total(const struct program *sonde)
{
    return strstr(program_output(sonde), "\"type\":\"stats\"") ? program_number(sonde, "\"calls\":")
                                                               : sum_of_lines(sonde, "\n");
}

// In a script, PATH stands for the target's program. bpftrace prints nothing until every probe is
// attached, so any output shows that it is ready.
static struct program *start_bpftrace(struct program *target, const char *path, const char *script)
{
    SCOPED_TEXT struct text full = {0};
    for (const char *at; (at = strstr(script, "PATH")); script = at + strlen("PATH"))
        text_printf(&full, "%.*s%s", (int)(at - script), script, path);
    text_printf(&full, "%s interval:ms:50 { printf(\"armed\\n\"); }", script);
    return program_start(target->test, ARGV("bpftrace", "-p", pid_of(target), "-e", full.bytes));
}

static void await_bpftrace(struct program *bpftrace)
{
    program_await_output(bpftrace, "armed\n");
}

static long bpftrace_total(const struct program *bpftrace)
{
    return sum_of_lines(bpftrace, "|\n");
}

static const char *bpftrace_obstacle(struct test *test)
{
    if (geteuid() != 0)
        return "it needs root";
    if (!program_find(test, "bpftrace"))
        return "it is not installed";
    const char *path = target_path(test, "hot_loop");
    struct program *target = program_start(test, ARGV(path, "1", "1"));
    program_await_output(target, "ready\n");
    struct program *trial = start_bpftrace(target, path, "uprobe:PATH:probed { exit(); }");
    test_await(test, trial->ended || strstr(program_output(trial), "armed\n"));
    bool attached = !trial->ended;
    target_finish(target);
    program_wait(trial);
    return attached ? NULL : "it cannot attach a uprobe on this machine";
}

const struct tracer tracers[TRACERS] = {
    {"sonde, jump", LANGUAGE_D, 20000000, no_obstacle, start_jump, await_sonde, sonde_total},
    {"sonde, breakpoint", LANGUAGE_D, 10000, no_obstacle, start_breakpoint, await_sonde,
     sonde_total},
    {"bpftrace", LANGUAGE_BPFTRACE, 200000, bpftrace_obstacle, start_bpftrace, await_bpftrace,
     bpftrace_total},
};
