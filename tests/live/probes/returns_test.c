// A return probe fires when the caller gets its result, with that result, the arguments of that
// same call and its whole duration.
#include "tests/live/harness.h"

#define TRIPLED "arg1 == entry(arg0) * 3 + 1"
#define SLEPT "duration >= 1000000 && duration < 30000000000"

static const struct truth {
    const char *name;
    const char *holds; // At every return.
} truths[] = {
    {"plain", TRIPLED},
    {"threads", TRIPLED},
    {"longjmp", TRIPLED},
    {"cxx_throw", TRIPLED},
    {"cxx_tail_throw", TRIPLED},
    {"cxx_tail_throw direct", TRIPLED},
    {"signal_timer", TRIPLED},
    {"alternate_stack", TRIPLED},
    {"coroutines", "arg1 == entry(arg0) + 1"},
    {"recursion deep", "arg1 == entry(arg0) * (entry(arg0) + 1) / 2"},
    {"cold_part", "arg1 == (entry(arg0) & 1 ? -1 : 1) * (entry(arg0) * 3 + 1)"},
    {"jump_table", "(int)entry(arg0) != 5 || arg1 == entry(arg1) * entry(arg1)"},
    {"loop_to_entry", "entry(arg0) == 3 && arg1 == entry(arg1) + 6"},
    {"tail_call", "arg1 == (entry(arg0) + 1) * (entry(arg1) ? 3 : 2)"},
    {"plt_tail_call", TRIPLED " && " SLEPT},
    {"tail_chain", TRIPLED " && " SLEPT},
    {"ifunc_tail_call", "arg1 == entry(arg0)"},
    // Go passes its first argument, like its result, in R_R0.
    {"go_stack", "arg1 == entry(uregs[R_R0]) + 200"},
    {"go_panic", "arg1 == entry(uregs[R_R0]) * 3"},
    {"go_preempt", "arg1 == entry(uregs[R_R0]) + 199990000"},
};

static void true_returns(struct test *test)
{
    const struct truth *truth = test->row;
    test->patience *= 4; // The deep recursion takes 200,000 breakpoints.
    struct program *target = target_start(test, truth->name);
    const char *script = test_format(
        test, "pid$target::*probed:return { @[(%s) ? \"right\" : \"wrong\"] = count(); }",
        truth->holds);
    struct program *sonde = sonde_attach(target, test->variant, script);
    struct counts made = target_finish(target);
    program_expect_exit(sonde, 0);
    sonde_expect_value(sonde, "wrong", 0);
    sonde_expect_value(sonde, "right", made.returns);
}

static void call_begun_before_attach_has_no_duration(struct test *test)
{
    struct program *target = target_start(test, "displaced_fault waiting");
    struct program *sonde =
        sonde_attach(target, test->variant,
                     "probed:return { @[\"all\"] = count(); }"
                     "probed:return /duration >= 0/ { @[\"timed\"] = count(); }");
    struct counts made = target_finish(target);
    program_expect_exit(sonde, 0);
    sonde_expect_value(sonde, "all", made.returns);
    sonde_expect_value(sonde, "timed", made.entries);
}

// The function that is jumped to has probes of its own.
static void tail_callee_is_counted_apart(struct test *test)
{
    struct program *target = target_start(test, "tail_call");
    struct program *sonde =
        sonde_attach(target, test->variant,
                     "probed:return, twice:return, thrice:return { @[probefunc] = count(); }");
    target_finish(target);
    program_expect_exit(sonde, 0);
    sonde_expect_value(sonde, "probed", 500);
    sonde_expect_value(sonde, "twice", 250);
    sonde_expect_value(sonde, "thrice", 250);
}

// Enough of them that sonde stops following them one at a time.
static void many_destinations_are_followed(struct test *test)
{
    test->patience *= 4;
    struct program *target = target_start(test, "dispatcher");
    struct program *sonde =
        sonde_attach(target, test->variant,
                     "pid$target:a.out:f[0-9]*:entry, pid$target:a.out:f[0-9]*:return { "
                     "@[probename] = count(); }"
                     "probed:return /" TRIPLED "/ { @[\"right\"] = count(); }");
    const struct counts made = target_finish(target);
    program_expect_exit(sonde, 0);
    sonde_expect_counts(sonde, made);
    sonde_expect_value(sonde, "right", made.returns);
}

int main(int argc, char **argv)
{
    struct suite suite = suite_begin(argc, argv);
    SUITE_ADD_ROWS_AND_MODES(&suite, true_returns, truths);
    SUITE_ADD_MODES(&suite, call_begun_before_attach_has_no_duration);
    SUITE_ADD_MODES(&suite, tail_callee_is_counted_apart);
    SUITE_ADD_MODES(&suite, many_destinations_are_followed);
    return suite_run(&suite);
}
