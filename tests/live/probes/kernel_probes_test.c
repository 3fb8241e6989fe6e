// The syscall and proc providers.
#include "tests/live/harness.h"

#include <errno.h>
#include <signal.h>

enum { CALLS = 50 };

static void arguments_results_and_errno(struct test *test)
{
    struct program *target = target_start(test, "system_calls");
    const struct snapshot *before = target_snapshot(target);
    struct program *sonde = sonde_attach(
        target, test->variant,
        "syscall::getppid:entry { @[\"entries\"] = sum(1); }"
        "syscall::getppid:return /arg0 == ppid && arg1 == ppid && !errno/ { @[\"good\"] = sum(1); }"
        "syscall::openat:return /arg0 == -1/ { @[entry(copyinstr(arg1))] = sum(errno); }"
        "syscall::mmap:entry /arg1 == 12288/ { @[\"flags\"] = sum(arg3); @[\"last\"] = sum(arg5); }"
        "syscall::clock_nanosleep:return /duration >= 20000000/ { @[\"slept\"] = sum(1); }");
    target_work(target);
    sonde_detach(sonde);
    assert_int_equal(occurrences(program_errors(sonde), "every system call"),
                     test->variant == MODE_BREAKPOINT);
    sonde_expect_value(sonde, "entries", CALLS);
    sonde_expect_value(sonde, "good", CALLS);
    sonde_expect_value(sonde, "/no/such/file", (long)CALLS * ENOENT);
    sonde_expect_value(sonde, "flags", 0x22);
    sonde_expect_value(sonde, "last", 8192);
    sonde_expect_value(sonde, "slept", 1);
    snapshot_expect_same(before, ASPECTS_BUSY);
    target_end(target);
}

#define EPOLL_WAIT FOR_CPU("syscall::epoll_wait", "syscall::epoll_pwait")

// Ignored signals make the kernel repeat epoll_wait some sixty times.
static void repeated_call_fires_once(struct test *test)
{
    struct program *target = target_start(test, "epoll_deadline");
    struct program *sonde =
        sonde_attach(target, test->variant,
                     EPOLL_WAIT ":entry, " EPOLL_WAIT ":return /!errno/ { "
                                "@[probename] = count(); }" EPOLL_WAIT
                                ":return /errno || arg0/ { @[\"failed\"] = count(); }");
    sonde_expect_exact(sonde, target);
    sonde_expect_value(sonde, "failed", 0);
}

static void calls_of_probe_code_are_not_the_targets(struct test *test)
{
    struct program *target = target_start(test, "tail_call");
    struct program *sonde =
        sonde_attach(target, MODE_JUMP,
                     COUNT_PROBED "syscall::futex:entry, syscall::rt_sigprocmask:entry "
                                  "{ @[\"own\"] = count(); }");
    sonde_expect_exact(sonde, target);
    sonde_expect_value(sonde, "own", 0);
}

// Reading a pointer puts a lookout on sigaction, whose own stop these must not swallow.
static void calls_and_internal_hooks_together(struct test *test)
{
    struct program *target = target_start(test, "late_handler");
    struct program *sonde =
        sonde_attach(target, MODE_JUMP,
                     COUNT_PROBED "probed:entry { self->text = copyinstr(arg0); }"
                                  "syscall::rt_sigaction:entry /arg1/ { @[\"set\"] = count(); }");
    sonde_expect_exact(sonde, target);
    sonde_expect_value(sonde, "set", 2);
}

static void only_when_named(struct test *test)
{
    struct program *target = target_start(test, "system_calls");
    struct program *sonde =
        sonde_attach(target, MODE_JUMP, "getppid:entry { @[probemod] = count(); }");
    program_expect_error(sonde, "matched 1 probe");
    program_expect_no_error(sonde, "system call");
    target_finish(target);
}

static const struct ending {
    const char *name;
    long reason, status;
} endings[] = {{"exit", CLD_EXITED, 7}, {"kill", CLD_KILLED, SIGTERM}};

static void process_events(struct test *test)
{
    const struct ending *ending = test->row;
    struct program *target = target_start(test, test_format(test, "system_calls %s", ending->name));
    struct program *sonde = sonde_attach_with(
        target, MODE_JUMP,
        ARGV("--follow", pid_of(target), "-n",
             "proc:::create { child = arg0; }"
             "proc:::create, proc:::lwp-start, proc:::lwp-exit, proc:::exit"
             "{ @[probename] = sum(1); }"
             "proc:::exec-success /pid == child/ { @[execname] = sum(1); }"
             "syscall::execve:entry /pid == child/ { @[copyinstr(arg0)] = sum(1); }"
             "proc:::signal-handle /arg0 != SIGTERM/ { @[\"signals\"] = sum(arg0); }"
             "proc:::exit /pid == $1/ { @[\"reason\"] = sum(args[0]); @[\"status\"] = sum(arg1); "
             "}"));
    target_go(target);
    program_expect_exit(sonde, 0);
    sonde_expect_value(sonde, "create", 1);
    sonde_expect_value(sonde, "lwp-start", 2);
    sonde_expect_value(sonde, "lwp-exit", 3);
    sonde_expect_value(sonde, "exit", 2);
    sonde_expect_value(sonde, "true", 1);
    sonde_expect_value(sonde, "/bin/true", 1);
    sonde_expect_value(sonde, "signals", SIGUSR1);
    sonde_expect_value(sonde, "reason", ending->reason);
    sonde_expect_value(sonde, "status", ending->status);
}

// Such names have longjmp hooked, but only where some function is probed.
static void names_of_call_trees_patch_nothing(struct test *test)
{
    struct program *target = target_start(test, "longjmp");
    const struct snapshot *before = target_snapshot(target);
    struct program *sonde = sonde_attach(target, MODE_BREAKPOINT,
                                         "syscall:::return { @[outcome, calldepth] = count(); }");
    target_work(target);
    snapshot_expect_same(before, ASPECT_CODE);
    sonde_detach(sonde);
    target_end(target);
}

static const struct mistake {
    const char *name, *advice;
} mistakes[] = {
    {"syscall::opnat:entry", "openat"},
    {"proc:::fork", "proc:::create"},
};

static void mistake(struct test *test)
{
    const struct mistake *row = test->row;
    struct program *sonde = sonde_run(test, ARGV("-n", row->name, "--", "/bin/true"));
    program_expect_exit(sonde, 1);
    program_expect_error(sonde, row->advice);
}

static void need_a_target(struct test *test)
{
    struct program *sonde = sonde_run(test, ARGV("-n", "syscall::read:entry"));
    program_expect_exit(sonde, 1);
    program_expect_error(sonde, "-p PID");
}

int main(int argc, char **argv)
{
    struct suite suite = suite_begin(argc, argv);
    SUITE_ADD_MODES(&suite, arguments_results_and_errno);
    SUITE_ADD_MODES(&suite, repeated_call_fires_once);
    SUITE_ADD(&suite, calls_of_probe_code_are_not_the_targets);
    SUITE_ADD(&suite, calls_and_internal_hooks_together);
    SUITE_ADD(&suite, only_when_named);
    SUITE_ADD(&suite, names_of_call_trees_patch_nothing);
    SUITE_ADD_ROWS(&suite, process_events, endings);
    SUITE_ADD_ROWS(&suite, mistake, mistakes);
    SUITE_ADD(&suite, need_a_target);
    return suite_run(&suite);
}
