// A slowdown of under 1% is smaller than the difference between two runs of a loop. So the target
// reads the clock without pause, and adds up the gaps in which it did not run. On a busy machine
// the long gaps are other programs' time slices, so the short ones are also given alone.
#include "tests/bench/sampling.h"

#include "tests/live/harness.h"

static const struct named samplers[] = {{"perf"}, {"ptrace"}};
static const struct {
    const char *label, *heading;
} gaps[] = {{"lost ", "all gaps"}, {"briefly ", "gaps under 0.5 ms"}};
static VECTOR(double) slowdowns[COUNT_OF(samplers)][COUNT_OF(gaps)];

static double percent(const struct program *target, const char *label)
{
    return 100.0 * (double)program_number(target, label) / (double)program_number(target, "of ");
}

static void measure(struct test *test)
{
    const struct named *sampler = test->row;
    for (long run = environment_number("BENCH_RUNS", 5); run > 0; run--) {
        struct program *alone = target_start(test, "gaps");
        target_finish(alone);
        struct program *target = target_start(test, "gaps");
        struct program *sonde =
            sonde_start(test, ARGV("profile", "--hz", "99", "-p", pid_of(target), "-x",
                                   test_format(test, "sampler=%s", sampler->name)));
        sonde_await_armed(sonde);
        target_finish(target);
        program_expect_exit(sonde, 0);
        program_expect_output(sonde, "main");
        for (size_t i = 0; i < COUNT_OF(gaps); i++)
            vector_push(&slowdowns[sampler - samplers][i],
                        percent(target, gaps[i].label) - percent(alone, gaps[i].label));
    }
}

void sampling_add_rows(struct suite *suite)
{
    for (size_t i = 0; i < COUNT_OF(samplers); i++)
        suite_add(suite, measure, &samplers[i], 0, "profile, %s", samplers[i].name);
}

static int compare_percents(const void *a, const void *b)
{
    const double *x = a, *y = b;
    return (*x > *y) - (*x < *y);
}

static void print_slowdown(size_t sampler, size_t gap)
{
    const double *percents = slowdowns[sampler][gap].items;
    const size_t count = slowdowns[sampler][gap].count;
    vector_sort(&slowdowns[sampler][gap], compare_percents);
    if (count)
        printf("%sSlowdown from profiling at 99 Hz with %s, %s: %.2f%% (%.2f to %.2f)\n",
               gap ? "" : "\n", samplers[sampler].name, gaps[gap].heading,
               (percents[(count - 1) / 2] + percents[count / 2]) / 2, percents[0],
               percents[count - 1]);
    vector_deinit(&slowdowns[sampler][gap]);
}

void sampling_print(void)
{
    for (size_t sampler = 0; sampler < COUNT_OF(samplers); sampler++)
        for (size_t gap = 0; gap < COUNT_OF(gaps); gap++)
            print_slowdown(sampler, gap);
}
