// What a hit adds to a call, under each tracer, in one run. Tracers take turns within each of
// BENCH_RUNS rounds, so that a noisy moment does not fall on one of them alone. A run counts only
// if its result is exact. Arguments are globs that choose rows, as for the live tests.
#include "tests/bench/sampling.h"
#include "tests/bench/tracers.h"
#include "tests/live/harness.h"

#include <sys/utsname.h>

struct work;
typedef double measure_function(struct test *test, const struct work *work,
                                const struct tracer *tracer);
static measure_function added_nanoseconds, session_milliseconds;

struct work {
    const char *name, *unit;
    measure_function *measure;
    int threads;
    long (*total)(long calls); // What one thread's calls add to the tracer's output.
    const char *scripts[LANGUAGES];
};

static long one_each(long calls)
{
    return calls;
}

static long only_the_first(long calls)
{
    return calls > 0;
}

static long sum_of_arguments(long calls)
{
    return calls * (calls - 1) / 2;
}

#define COUNT_SCRIPTS                                                                              \
    {                                                                                              \
        "probed:entry { @ = count(); }", "uprobe:PATH:probed { @ = count(); }"                     \
    }

#define BPFTRACE_LATENCY                                                                           \
    "uprobe:PATH:probed { @began[tid] = nsecs; } "                                                 \
    "uretprobe:PATH:probed /@began[tid]/ { @ = hist(nsecs - @began[tid]); delete(@began[tid]); "   \
    "}"

static const struct work works[] = {
    {"count() at entry", "ns", added_nanoseconds, 1, one_each, COUNT_SCRIPTS},
    // It is true once, which shows that the probe is there.
    {"false predicate",
     "ns",
     added_nanoseconds,
     1,
     only_the_first,
     {"probed:entry /arg0 == 0/ { @ = count(); }",
      "uprobe:PATH:probed /arg0 == 0/ { @ = count(); }"}},
    {"integer-keyed sum",
     "ns",
     added_nanoseconds,
     1,
     sum_of_arguments,
     {"probed:entry { @[arg0 & 15] = sum(arg0); }",
      "uprobe:PATH:probed { @[arg0 & 15] = sum(arg0); }"}},
    {"quantize(duration)",
     "ns",
     added_nanoseconds,
     1,
     one_each,
     {"probed:return { @ = quantize(duration); }", BPFTRACE_LATENCY}},
    {"sonde stats", "ns", added_nanoseconds, 1, one_each, {STATS, BPFTRACE_LATENCY}},
    {"sonde stats --count",
     "ns",
     added_nanoseconds,
     1,
     one_each,
     {STATS " --count", "uprobe:PATH:probed { @ = count(); }"}},
    // bpftrace only counts, since it cannot unwind without frame pointers.
    {"16-frame ustack() key",
     "ns",
     added_nanoseconds,
     1,
     one_each,
     {"probed:entry { @[ustack()] = count(); } END { printa(\"\\n%@d\\n\", @); }",
      "uprobe:PATH:probed { @ = count(); }"}},
    {"count(), two threads", "ns", added_nanoseconds, 2, one_each, COUNT_SCRIPTS},
    {"start to detach",
     "ms",
     session_milliseconds,
     1,
     NULL,
     {"probed:entry { @ = count(); exit(0); }", "uprobe:PATH:probed { @ = count(); exit(); }"}},
};

static struct program *start_loop(struct test *test, long calls, const struct work *work)
{
    const char *depth = strstr(work->scripts[LANGUAGE_D], "ustack") ? "deep" : NULL;
    struct program *target =
        program_start(test, ARGV(target_path(test, "hot_loop"), test_format(test, "%ld", calls),
                                 test_format(test, "%d", work->threads), depth));
    program_await_output(target, "ready\n");
    return target;
}

static struct program *start_tracer(const struct tracer *tracer, const struct work *work,
                                    struct program *target)
{
    return tracer->start(target, target_path(target->test, "hot_loop"),
                         work->scripts[tracer->language]);
}

static double nanoseconds_per_call(struct program *target)
{
    long calls = target_finish(target).entries;
    return (double)program_number(target, "nanoseconds ") / (double)calls;
}

static double added_nanoseconds(struct test *test, const struct work *work,
                                const struct tracer *tracer)
{
    double untraced = nanoseconds_per_call(start_loop(test, tracers[0].calls, work));
    struct program *target = start_loop(test, tracer->calls, work);
    struct program *running = start_tracer(tracer, work, target);
    tracer->await_armed(running);
    double traced = nanoseconds_per_call(target);
    program_expect_exit(running, 0);
    long total = tracer->total(running), exact = work->threads * work->total(tracer->calls);
    expect(total == exact, "%s's total is %ld, not %ld", tracer->name, total, exact);
    return traced - untraced;
}

// From the tracer's start, through its first hit, to its exit.
static double session_milliseconds(struct test *test, const struct work *work,
                                   const struct tracer *tracer)
{
    struct program *target = start_loop(test, INT64_MAX, work);
    target_go(target);
    uint64_t started = clock_now();
    struct program *running = start_tracer(tracer, work, target);
    program_expect_exit(running, 0);
    uint64_t elapsed = clock_now() - started;
    expect(tracer->total(running) > 0, "%s saw no hit", tracer->name);
    program_signal(target, SIGKILL);
    program_expect_exit(target, KILLED_BY(SIGKILL));
    return (double)elapsed / (double)MILLISECOND;
}

struct results {
    const char *obstacles[TRACERS];
    VECTOR(double) samples[COUNT_OF(works)][TRACERS];
};

// The row is the results, and the variant an index into works.
static void measure(struct test *test)
{
    struct results *results = (struct results *)test->row;
    const struct work *work = &works[test->variant];
    for (size_t i = 0; i < TRACERS; i++)
        results->obstacles[i] = tracers[i].obstacle(test);
    for (long run = environment_number("BENCH_RUNS", 5); run > 0; run--)
        for (size_t i = 0; i < TRACERS; i++)
            if (!results->obstacles[i])
                vector_push(&results->samples[test->variant][i],
                            work->measure(test, work, &tracers[i]));
}

static int compare_doubles(const void *a, const void *b)
{
    const double *x = a, *y = b;
    return (*x > *y) - (*x < *y);
}

enum { NAME_WIDTH = 26, CELL_WIDTH = 26 };

// Prints the median and the range, and returns the median, or 0 if there are no samples.
static double print_cell(double *samples, size_t count)
{
    SCOPED_TEXT struct text cell = {0};
    double median = 0;
    if (count) {
        qsort(samples, count, sizeof *samples, compare_doubles);
        median = (samples[(count - 1) / 2] + samples[count / 2]) / 2;
        int decimals = median < 100;
        text_printf(&cell, "%.*f (%.*f to %.*f)", decimals, median, decimals, samples[0], decimals,
                    samples[count - 1]);
    }
    printf("%*s", CELL_WIDTH, count ? cell.bytes : "-");
    return median;
}

static void print_row(const struct results *results, size_t row)
{
    // A smaller difference between two runs of the loop is noise, so a ratio to it is a bound.
    const double resolution = 0.2;
    double medians[TRACERS];
    printf("%-*s %s", NAME_WIDTH - 3, works[row].name, works[row].unit);
    for (size_t i = 0; i < TRACERS; i++)
        medians[i] = print_cell(results->samples[row][i].items, results->samples[row][i].count);
    double ours = medians[0], theirs = medians[TRACERS - 1];
    if (theirs > 0)
        printf("  %s%.0f times", ours < resolution ? "over " : "",
               theirs / (ours < resolution ? resolution : ours));
    putchar('\n');
}

static void print_table(const struct results *results)
{
    struct utsname system;
    uname(&system);
    printf("\nLinux %s, %ld processors. Time added per call: median (range).\n\n%*s",
           system.release, sysconf(_SC_NPROCESSORS_ONLN), NAME_WIDTH, "");
    for (size_t i = 0; i < TRACERS; i++)
        printf("%*s", CELL_WIDTH, tracers[i].name);
    printf("  jump is cheaper by\n");
    for (size_t row = 0; row < COUNT_OF(works); row++)
        if (results->samples[row][0].count)
            print_row(results, row);
    for (size_t i = 0; i < TRACERS; i++)
        if (results->obstacles[i])
            printf("\n%s was not measured: %s.\n", tracers[i].name, results->obstacles[i]);
}

int main(int argc, char **argv)
{
    struct results results = {0};
    struct suite suite = suite_begin(argc, argv);
    for (size_t row = 0; row < COUNT_OF(works); row++)
        suite_add(&suite, measure, &results, (int)row, "%s", works[row].name);
    sampling_add_rows(&suite);
    bool listing = suite.list_only;
    int status = suite_run(&suite);
    if (!listing)
        print_table(&results);
    sampling_print();
    for (size_t row = 0; row < COUNT_OF(works); row++)
        for (size_t i = 0; i < TRACERS; i++)
            vector_deinit(&results.samples[row][i]);
    return status;
}
