// A slowdown of under 1% is smaller than the difference between two runs of a loop. So the target
// reads the clock without pause, and adds up the gaps in which it did not run. On a busy machine
// the long gaps are other programs' time slices, so the short ones are also given alone.
#include "tests/bench/rows.h"

static const struct named samplers[] = {{"perf"}, {"ptrace"}};
static const struct {
    const char *label, *heading;
} gaps[] = {{"lost ", "all gaps"}, {"briefly ", "gaps under 0.5 ms"}};

static double percent(const struct program *target, const char *label)
{
    return 100.0 * (double)program_number(target, label) / (double)program_number(target, "of ");
}

static void measure(struct test *test)
{
    const struct named *sampler = test->row;
    for (long run = rounds(); run > 0; run--) {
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
            figure_add("slowdown from profiling at 99 Hz",
                       test_format(test, "%s, %s", sampler->name, gaps[i].heading), "%",
                       percent(target, gaps[i].label) - percent(alone, gaps[i].label));
    }
}

void sampling_add_rows(struct suite *suite)
{
    for (size_t i = 0; i < COUNT_OF(samplers); i++)
        suite_add(suite, measure, &samplers[i], 0, "profile, %s", samplers[i].name);
}
