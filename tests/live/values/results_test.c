// Results that are more than one word: all of a Go function's, and Rust's enums and strings.
#include "tests/live/harness.h"
#include "tests/live/support/commander.h"
#include "tests/live/support/printing.h"

#define GO(function, format, values)                                                               \
    "main." function ":return { printf(\"" format "\\n\", " values "); }"

static const struct printing printings[] = {
    {"registers", "results_go",
     GO("mixed", "%d %g %d %g %d", "retval[0], retval[1], retval[2].len, retval[3], retval[4]"),
     "-3 2.5 3 0.25 1\n", NULL},
    {"first", "results_go", GO("mixed", "%d %d", "retval, args[1]"), "-3 -3\n", NULL},
    {"names", "results_go", GO("mixed", "%g %d %g", "retval.ratio, args.count, locals.small"),
     "2.5 -3 0.25\n", NULL},
    {"member_hides_name", "results_go", GO("shadowed", "%d %d", "retval.err, args.err"), "2 3\n",
     NULL},
    {"only_one", "results_go", GO("single", "%d %d", "retval[0].len, retval.items.len"), "2 2\n",
     NULL},
    {"stack", "results_go", GO("stacked", "%d %d %d", "retval[0], retval[1][1], retval[2].len"),
     "1 30 5\n", NULL},
    {"too_many", "results_go", GO("crowded", "%d %d %d", "retval.h, retval.text.len, retval[9]"),
     "8 5 10\n", NULL},
    {"deferring", "results_go", GO("deferring", "%d %d", "retval[0], retval[1]"), "5 6\n", NULL},
    {"inlined_too", "results_go", GO("partlyNamed", "%d %d %g", "retval, retval[1], retval[2]"),
     "8 9 1.5\n", NULL},
    {"generic", "results_go", GO("generic*", "%d %d", "retval[0], retval[1][0]"), "6 2\n", NULL},
};

static void prints(struct test *test)
{
    const struct printing *row = test->row;
    printing_check(test, row->target, test->variant, row);
}

static void refuses_result_past_last(struct test *test)
{
    printing_expect_refusal(target_start(test, "results_go"), GO("find", "%d", "retval[2]"),
                            "the last is retval[1]");
}

// By then the return address has been popped.
static void finish_finds_results_on_stack(struct test *test)
{
    struct program *target = target_start(test, "results_go");
    struct program *shell = commander_attach(target, test->variant);
    commander_expect(shell, "break main.stacked\n", "main.stacked");
    target_go(target);
    commander_expect(shell, "continue\nfinish\n", "\"after\"");
    commander_expect(shell, "print retval[1][0] * 1000 + retval[1][1]\n", "20030");
    commander_leave(shell, 0);
    target_verdict(target);
}

int main(int argc, char **argv)
{
    struct suite suite = suite_begin(argc, argv);
    SUITE_ADD_ROWS_AND_MODES(&suite, prints, printings);
    SUITE_ADD(&suite, refuses_result_past_last);
    SUITE_ADD_MODES(&suite, finish_finds_results_on_stack);
    return suite_run(&suite);
}
