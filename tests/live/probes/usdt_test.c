// Static probes: names, sites, arguments and semaphores.
#include "tests/live/harness.h"
#include "tests/live/support/killing.h"
#include "tests/live/support/matrix.h"
#include "tests/live/support/printing.h"

#include <fcntl.h>

enum { ORDERS = 100 };

#define COUNT_ORDERS "shop$target:::order-placed { @[\"orders\"] = count(); }"

static const struct printing compiled[] = {
    {"sites", "usdt",
     "shop$target:::order__placed /arg0 == 7 || arg0 == -7/ "
     "{ printf(\"%s %s %d %s\\n\", probefunc, probename, arg0, copyinstr(arg1)); }",
     "by_post order-placed 7 post\nby_phone order-placed -7 phone\n", NULL},
    {"twelve", "usdt",
     "shop$target:::twelve { printf(\"%d %d %d %d %d %d %d %d %s %d %d %x\\n\", arg0, arg1, arg2, "
     "arg3, arg4, arg5, arg6, arg7, copyinstr(arg8), arg9, arg10, arg11); }",
     "-1 255 -300 65535 -70000 4000000000 -5000000000 -1 nine 10 -11 123456789ab\n", NULL},
    {"typed", "usdt",
     "shop$target:::twelve { printf(\"%d %u %d %d %x\\n\", args[0], args[7], sizeof(args[2]), "
     "args[10], args[11]); }",
     "-1 18446744073709551615 2 -11 123456789ab\n", NULL},
    {"floats", "usdt", "shop$target:::floats { printf(\"%g %g\\n\", args[0], args[1]); }",
     "2.5 -0.75\n", NULL},
    {"places", "usdt",
     "shop$target:::places { printf(\"%d %d %d %d %d %d\\n\", arg0, arg1, arg2, arg3, arg4, arg5); "
     "}",
     "-11 -3 7 77 -30 9\n", NULL},
};

static void reads_compiled(struct test *test)
{
    printing_check(test, matrix_target(test, "usdt"), matrix_mode(test), test->row);
}

static const struct printing assembled[] = {
    {"registers", "usdt_operands",
     "forms$target:::registers { printf(\"%x %d %d %x %x %x %g %d\\n\", arg0, arg1, arg2, arg3, "
     "arg4, arg5, args[6], arg7); }",
     "88 -120 -103 8899 55668899 1122334455668899 2.5 2\n", NULL},
    {"memory", "usdt_operands",
     "forms$target:::memory { printf(\"%d %d %d %d %d %d %d %d %d\\n\", arg0, arg1, arg2, arg3, "
     "arg4, arg5, arg6, *(long *)arg7, *(long *)arg8); }",
     "103 100 101 102 7 -8 -8 100 100\n", NULL},
    {"beside_bad_ones", "usdt_operands", "forms$target:::hard { printf(\"%d\\n\", arg0); }", "-5\n",
     NULL},
    {"no_function", "usdt_operands",
     "forms$target:::lost { printf(\"<%s> %d\\n\", probefunc, arg0); }", "<undecodable> 3\n<> 4\n",
     NULL},
};

static void reads_assembled(struct test *test)
{
    printing_check(test, "usdt_operands", test->variant, test->row);
}

static void refuses_what_it_cannot_read(struct test *test)
{
    static const char *const cases[][2] = {
        {"forms$target:::hard { trace(arg1); }", "has no symbol missing"},
        {"forms$target:::hard { trace(arg2); }", FOR_CPU("'16@%rax'", "'16@x0'")},
        {"forms$target:::hard { trace(arg3); }", "has only 3 arguments"},
        {"forms$target:::memry", "did you mean memory?\nit has hard, lost, memory and registers"},
        {"froms$target:::memory", "did you mean forms?"},
        {"forms$target::main:memory", "not there but in usdt_operands:operands"},
        {"operands:memory", "entry, return and hexadecimal offsets"},
    };
    struct program *target = target_start(test, "usdt_operands");
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        printing_expect_refusal(target, cases[i][0], cases[i][1]);
    target_finish(target);
}

static long count_listed(struct program *target, const char *description)
{
    struct program *sonde =
        sonde_run(target->test, ARGV("-l", "-p", pid_of(target), "-n", description));
    program_expect_exit(sonde, 0);
    return occurrences(program_output(sonde), " order-placed\n");
}

static void answers_to_each_spelling(struct test *test)
{
    struct program *target = target_start(test, "gcc-O2/usdt");
    const char *const both[] = {"shop$target:::order-placed",
                                "shop:::order__placed",
                                "sh*:::order_*",
                                "shop*:a.out::",
                                "usdt$target:::",
                                "order-placed",
                                ":::order-*",
                                test_format(test, "shop%d:::order-placed", target->pid)};
    for (size_t i = 0; i < COUNT_OF(both); i++)
        expect(count_listed(target, both[i]) == 2, "%s does not match both sites", both[i]);
    assert_int_equal(count_listed(target, "shop$target::by_post:"), 1);
    assert_int_equal(count_listed(target, "shop1:::"), 0);
    assert_int_equal(count_listed(target, ":::"), 0);
    assert_int_equal(count_listed(target, "by_post:"), 0);
    target_finish(target);
}

static unsigned semaphore_of(struct program *target)
{
    uint16_t count;
    SCOPED_FD int memory = open(test_format(target->test, "/proc/%d/mem", target->pid), O_RDONLY);
    expect(pread(memory, &count, sizeof count, program_number(target, "semaphore at ")) ==
               sizeof count,
           "cannot read the semaphore");
    return count;
}

static void raises_semaphore_while_traced(struct test *test)
{
    struct program *target = target_start(test, matrix_target(test, "usdt"));
    struct program *sonde = sonde_attach(target, matrix_mode(test), COUNT_ORDERS);
    assert_int_equal(semaphore_of(target), 1);
    assert_int_equal(target_work(target).entries, ORDERS);
    program_expect_output(target, "child has 0\n");
    sonde_detach(sonde);
    sonde_expect_value(sonde, "orders", ORDERS);
    assert_int_equal(semaphore_of(target), 0);
    target_end(target);
}

static void followed_child_keeps_semaphore(struct test *test)
{
    struct program *target = target_start(test, "gcc-O2/usdt");
    struct program *sonde =
        sonde_attach_with(target, test->variant, ARGV("--follow", "-n", COUNT_ORDERS));
    target_finish(target);
    program_expect_output(target, "child has 1\n");
    program_expect_exit(sonde, 0);
    sonde_expect_value(sonde, "orders", ORDERS + 1);
}

static void launched_target_has_semaphore(struct test *test)
{
    struct program *sonde =
        sonde_launch(test, "gcc-O2/usdt", test->variant, ARGV("-n", COUNT_ORDERS));
    assert_int_equal(target_work(sonde).entries, ORDERS);
    program_expect_exit(sonde, 0);
    sonde_expect_value(sonde, "orders", ORDERS);
}

static void repair_lowers_semaphore(struct test *test)
{
    struct program *target = target_start(test, "gcc-O2/usdt");
    struct program *sonde = sonde_attach(target, MODE_JUMP, COUNT_ORDERS);
    const pid_t holder = sonde_holder(sonde);
    killing_both(sonde, holder);
    test_await(test, sonde->ended && process_has_ended(test, holder) &&
                         !process_tracer(test, target->pid));
    assert_int_equal(semaphore_of(target), 1);
    program_expect_exit(sonde_run(test, ARGV("repair", "-p", pid_of(target))), 0);
    assert_int_equal(semaphore_of(target), 0);
    assert_int_equal(target_finish(target).entries, 0);
}

int main(int argc, char **argv)
{
    struct suite suite = suite_begin(argc, argv);
    SUITE_ADD_ROWS_AND_MATRIX(&suite, reads_compiled, compiled);
    SUITE_ADD_ROWS_AND_MODES(&suite, reads_assembled, assembled);
    SUITE_ADD(&suite, refuses_what_it_cannot_read);
    SUITE_ADD(&suite, answers_to_each_spelling);
    SUITE_ADD_MATRIX(&suite, raises_semaphore_while_traced);
    SUITE_ADD_MODES(&suite, followed_child_keeps_semaphore);
    SUITE_ADD_MODES(&suite, launched_target_has_semaphore);
    SUITE_ADD(&suite, repair_lowers_semaphore);
    return suite_run(&suite);
}
