// A slowdown of under 1% is smaller than the difference between two runs of a loop. So the target
// reads the clock without pause, and adds up the gaps in which it did not run.
#include "tests/bench/sampling.h"

#include "tests/live/harness.h"

static const struct named samplers[] = {{"perf"}, {"ptrace"}};
static VECTOR(double) slowdowns[COUNT_OF(samplers)];

static double percent_lost(struct program *target)
{
    target_finish(target);
    return 100.0 * (double)program_number(target, "lost ") / (double)program_number(target, "of ");
}

static void measure(struct test *test)
{
    const struct named *sampler = test->row;
    for (long run = environment_number("BENCH_RUNS", 5); run > 0; run--) {
        const double alone = percent_lost(target_start(test, "gaps"));
        struct program *target = target_start(test, "gaps");
        struct program *sonde =
            sonde_start(test, ARGV("profile", "--hz", "99", "-p", pid_of(target), "-x",
                                   test_format(test, "sampler=%s", sampler->name)));
        sonde_await_armed(sonde);
        vector_push(&slowdowns[sampler - samplers], percent_lost(target) - alone);
        program_expect_exit(sonde, 0);
        program_expect_output(sonde, "main");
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

void sampling_print(void)
{
    for (size_t i = 0; i < COUNT_OF(samplers); i++) {
        const double *percents = slowdowns[i].items;
        const size_t count = slowdowns[i].count;
        vector_sort(&slowdowns[i], compare_percents);
        if (count)
            printf("\nSlowdown from profiling at 99 Hz with %s: %.2f%% (%.2f to %.2f)\n",
                   samplers[i].name, (percents[(count - 1) / 2] + percents[count / 2]) / 2,
                   percents[0], percents[count - 1]);
        vector_deinit(&slowdowns[i]);
    }
}
