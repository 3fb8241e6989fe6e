// Scripts and the shell on functions that depart from the calling convention. signatures_test.c
// tries `calls` on many more.
#include "tests/live/harness.h"
#include "tests/live/support/commander.h"
#include "tests/live/support/printing.h"

#define WINDOWS                                                                                    \
    "windows:entry { printf(\"%d %g %d \", args.first, args.scale, args.order.amount); } "         \
    "windows:return { printf(\"%d %d\\n\", entry(args.first), retval); }"
#define LABEL                                                                                      \
    "\"*::label\":entry { printf(\"%d %s\\n\", args.id, "                                          \
    "copyinstr((uintptr_t)args.name.data_ptr, args.name.length)); }"

static const struct printing printings[] = {
    {"kept_member", "departures_clang_o2", "charge:entry { printf(\"%d\\n\", args.order.id); }",
     "7\n", NULL},
    {"windows_gcc", "departures_gcc_o0", WINDOWS, "-3 2.5 8500 -3 8506\n", NULL},
    {"windows_clang", "departures_clang_o2",
     "windows:return { printf(\"%d %d\\n\", entry(args.first), retval); }", "-3 8506\n", NULL},
    {"closure", "rust_closure", "\"rust_closure::main::*\":entry { printf(\"%d\\n\", args.x); }",
     "3\n", NULL},
    {"before_string", "rust_closure", LABEL, "7 order\n", NULL},
    {"before_string_optimised", "rust_results", LABEL, "7 order\n", NULL},
    {"local_result", "rust_results", "\"*::total\":return { printf(\"%d\\n\", retval); }", "42\n",
     NULL},
};

static const struct refusal {
    const char *name, *target, *script, *error;
} refusals[] = {
    {"dropped_member", "departures_clang_o2", "charge:entry { trace(args.order.amount); }",
     "optimised out"},
    {"dropped_result", "rust_results", "\"*::ignored\":return { trace(retval); }", "dropped"},
};

static void prints(struct test *test)
{
    const struct printing *row = test->row;
    printing_check(test, row->target, MODE_JUMP, row);
}

static void refuses(struct test *test)
{
    const struct refusal *row = test->row;
    printing_expect_refusal(target_start(test, row->target), row->script, row->error);
}

static const struct stop {
    const char *name, *target, *function, *shown;
} stops[] = {
    {"dropped_member", "departures_clang_o2", "charge", "amount = <optimised out>"},
    {"windows", "departures_gcc_o0", "windows", "first = -3"},
};

static void shell_shows(struct test *test)
{
    const struct stop *row = test->row;
    struct program *target = target_start(test, row->target);
    struct program *shell = commander_attach(target, MODE_JUMP);
    commander_expect(shell, test_format(test, "break %s\n", row->function), row->function);
    target_go(target);
    program_await_output(shell, "stopped at break");
    commander_expect(shell, "args\n", row->shown);
    commander_leave(shell, 0);
    target_verdict(target);
}

int main(int argc, char **argv)
{
    struct suite suite = suite_begin(argc, argv);
    SUITE_ADD_ROWS(&suite, prints, printings);
    SUITE_ADD_ROWS(&suite, refuses, refusals);
    SUITE_ADD_ROWS(&suite, shell_shows, stops);
    return suite_run(&suite);
}
