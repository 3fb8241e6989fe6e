// The hooks of syscall probes, and the kernel's stops where those are not enough.
#include "tests/live/harness.h"
#include "tests/live/support/strace.h"

#include <errno.h>

#define STOPS "twice at every system call"
// Where segments and stacks are aligned to more than a page, chance decides what is trimmed.
#define VARYING " futex pread64 " FOR_CPU("", "munmap ")

enum { CALLS = 1000, GO_CALLS = 800 };

static void run_under_strace(struct test *test, const char *target)
{
    struct program *strace =
        program_start(test, joined(test, strace_command(test), target_argv(test, target)));
    program_await_output(strace, "ready\n");
    target_finish(strace);
}

static struct program *count_launched(struct test *test, const char *target, enum mode mode)
{
    run_under_strace(test, target);
    struct program *sonde =
        sonde_launch(test, target, mode, ARGV("--follow", "-n", COUNT_SYSTEM_CALLS));
    target_finish(sonde);
    return sonde;
}

static const struct named builds[] = {{"call_sites"}, {"call_sites.static"}, {"call_sites.musl"}};

static void counts_equal_straces(struct test *test)
{
    const struct named *build = test->row;
    const struct program *sonde = count_launched(test, build->name, test->variant);
    strace_expect_same(sonde, VARYING);
    // A thread may also wait for a page or for a lock, but not at each call.
    assert_int_equal(program_number(sonde, "stops ") >= CALLS, test->variant == MODE_BREAKPOINT);
    assert_int_equal(occurrences(program_errors(sonde), STOPS), test->variant == MODE_BREAKPOINT);
    program_expect_no_error(sonde, "outside its modules");
}

static void go_counts_equal_straces(struct test *test)
{
    const struct program *sonde = count_launched(test, "go_calls", MODE_JUMP);
    const char *const steady[] = {"getppid", "chdir", "write", "rt_sigaction", "arch_prctl"};
    for (size_t i = 0; i < COUNT_OF(steady); i++)
        sonde_expect_value(sonde, steady[i], strace_count(test, steady[i]));
    sonde_expect_value(sonde, "chdir", GO_CALLS);
    program_expect_no_error(sonde, STOPS);
}

// The readers are interrupted four times, of which one is restarted.
static void entries_and_errors(struct test *test)
{
    const struct named *build = test->row;
    struct program *target = target_start(test, build->name);
    struct program *sonde = sonde_attach(
        target, test->variant,
        "syscall::read:entry /tid != pid/ { @[\"reads\"] = count(); }"
        "syscall::read:return /tid != pid && entry(arg2) == 1/"
        "{ @[arg0 == 1 ? \"whole\" : arg0 == -1 && errno == EINTR ? \"cut\" : \"?\"] = count(); }"
        "syscall::dup:return, syscall::close:return /arg1 == -1/ { @e[probefunc] = sum(errno); }"
        "syscall::exit*:entry, syscall::rt_sigreturn:entry, syscall::get[ug]id:entry,"
        "syscall::geteuid:return { @[probefunc] = count(); }");
    target_finish(target);
    program_expect_exit(sonde, 0);
    sonde_expect_value(sonde, "reads", 6);
    sonde_expect_value(sonde, "whole", 2);
    sonde_expect_value(sonde, "cut", 4);
    sonde_expect_value(sonde, "dup", EBADF);
    sonde_expect_value(sonde, "close", EBADF);
    sonde_expect_value(sonde, "getuid", 2);
    sonde_expect_value(sonde, "getgid", 2);
    sonde_expect_value(sonde, "geteuid", 1);
    sonde_expect_value(sonde, "exit", 5);
    sonde_expect_value(sonde, "exit_group", 1);
    assert_in_range(sonde_value(sonde, "rt_sigreturn"), 2, 3); // musl's cancellation returns
}

static void other_calls_are_left_alone(struct test *test)
{
    struct program *target = target_start(test, "call_sites");
    const struct snapshot *before = target_snapshot(target);
    struct program *sonde = sonde_attach(
        target, MODE_JUMP, "syscall::" GROUP_CALL ":entry { @[probefunc] = count(); }");
    sonde_detach(sonde);
    snapshot_expect_same(before, ASPECTS_ALL);
    sonde = sonde_attach(target, MODE_JUMP,
                         "syscall::" GROUP_CALL ":entry { @[probefunc] = count(); }");
    target_finish(target);
    program_expect_exit(sonde, 0);
    sonde_expect_value(sonde, GROUP_CALL, 1);
    assert_true(program_number(target, "stops ") < CALLS);
}

static void unhooked_site_brings_stops(struct test *test)
{
    const struct program *sonde = count_launched(test, "call_sites.stray", MODE_JUMP);
    program_expect_error(sonde, STOPS ", since the one at call_sites.stray`0x");
    sonde_expect_value(sonde, "getegid", 1);
    strace_expect_same(sonde, VARYING);
}

static void unhooked_site_of_another_call_does_not(struct test *test)
{
    struct program *sonde = sonde_launch(test, "call_sites.stray", MODE_JUMP,
                                         ARGV("-n", "syscall::getppid:entry { @[1] = count(); }"));
    target_finish(sonde);
    program_expect_no_error(sonde, STOPS);
    sonde_expect_value(sonde, "1", 2L * CALLS);
}

static void generated_code_is_told_of(struct test *test)
{
    struct program *sonde =
        sonde_launch(test, "call_sites jit", test->variant, ARGV("-n", COUNT_SYSTEM_CALLS));
    target_finish(sonde);
    if (test->variant == MODE_JUMP)
        program_expect_error(sonde, "outside its modules");
    else
        sonde_expect_value(sonde, "getegid", 1);
}

// It sets the register that jumps need.
static void without_jumps_there_are_stops(struct test *test)
{
    struct program *target = target_start(test, "uses_gs");
    struct program *sonde =
        sonde_attach(target, MODE_JUMP, "syscall::write:entry { @[probefunc] = count(); }");
    target_finish(target);
    program_expect_exit(sonde, 0);
    program_expect_error(sonde, STOPS ": it uses the GS register");
    sonde_expect_value(sonde, "write", 1);
}

static const struct nesting {
    const char *name, *caller, *call;
    long count;
} nestings[] = {
    {"call_sites", "either_call", "get[ug]id", 2},
    {"go_calls", "syscall.Chdir", "chdir", GO_CALLS},
};

// Neither caller has any other traced callee.
static void calls_nest_under_functions(struct test *test)
{
    const struct nesting *row = test->row;
    struct program *target = target_start(test, row->name);
    struct program *sonde =
        sonde_attach(target, test->variant,
                     test_format(test,
                                 "syscall::%s:return /calldepth == 2/"
                                 "{ @[\"nested\"] = sum(1); @[\"inner\"] = sum(duration); }"
                                 "pid$target::%s:return /calldepth == 1/"
                                 "{ @[\"outer\"] = sum(duration - selftime); }",
                                 row->call, row->caller));
    target_finish(target);
    program_expect_exit(sonde, 0);
    sonde_expect_value(sonde, "nested", row->count);
    assert_true(sonde_value(sonde, "inner") > 0);
    sonde_expect_value(sonde, "outer", sonde_value(sonde, "inner"));
}

int main(int argc, char **argv)
{
    struct suite suite = suite_begin(argc, argv);
    SUITE_ADD_ROWS_AND_MODES(&suite, counts_equal_straces, builds);
    SUITE_ADD(&suite, go_counts_equal_straces);
    SUITE_ADD_ROWS_AND_MODES(&suite, entries_and_errors, builds);
    SUITE_ADD(&suite, other_calls_are_left_alone);
    SUITE_ADD(&suite, unhooked_site_brings_stops);
    SUITE_ADD(&suite, unhooked_site_of_another_call_does_not);
    SUITE_ADD_MODES(&suite, generated_code_is_told_of);
    SUITE_ADD(&suite, without_jumps_there_are_stops);
    SUITE_ADD_ROWS_AND_MODES(&suite, calls_nest_under_functions, nestings);
    return suite_run(&suite);
}
