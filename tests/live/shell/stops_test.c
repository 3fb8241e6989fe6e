// The shell's stops: break, continue, snap, trace and delete, and every way of leaving a held
// thread.
#include "tests/live/harness.h"
#include "tests/live/support/commander.h"
#include "tests/live/support/killing.h"

static bool is_stopped(struct program *target)
{
    return process_is_in(target->test, target->pid, "t");
}

static void holds_only_where_the_condition_is_true(struct test *test)
{
    struct program *target = target_start(test, "errands");
    const struct snapshot *before = target_snapshot(target);
    struct program *shell = commander_attach(target, test->variant);
    commander_expect(shell, "break probed if parcel->id % 40 == 39\ncontinue\n",
                     test->variant == MODE_BREAKPOINT ? "(breakpoint)" : "(jump)");
    target_go(target);
    commander_expect(shell, "print parcel->id + 1000\n", "1039");
    assert_true(is_stopped(target));
    commander_expect(shell, "c\nprint parcel->id + 1000\n", "1079");
    commander_expect(shell, "probes\n", " 2  probed if");
    commander_expect(shell, "delete 1\ncontinue\n", "deleted 1");
    target_verdict(target);
    commander_leave(shell, 0);
    snapshot_expect_same(before, ASPECTS_BUSY);
    target_end(target);
}

static void keeps_a_stop_that_came_before_continue(struct test *test)
{
    struct program *target = target_start(test, "plain");
    struct program *shell = commander_attach(target, MODE_JUMP);
    commander_expect(shell, "break probed\n", "matched 1 probe");
    target_go(target);
    program_await_output(shell, "stopped at break 1");
    commander_expect(shell, "continue\nprint x + 500\n", "500");
    commander_expect(shell, "continue\nprint x + 500\n", "501");
    commander_leave(shell, 0);
    target_verdict(target);
}

static void does_not_wait_for_a_break_that_failed(struct test *test)
{
    struct program *shell = commander_attach(target_start(test, "plain"), MODE_JUMP);
    commander_expect(shell, "break probd\ncontinue\nprint 6 * 7\n", "42");
    commander_leave(shell, 1);
    program_expect_error(shell, "no stop to wait for");
}

static const struct place {
    const char *name, *typed, *matched;
} places[] = {
    {"return", "probed:return", "probed:return"},
    {"module", "a.out:probed", "probed:entry"},
    {"offset", "probed+0x" FOR_CPU("1", "4"), "probed:" FOR_CPU("1", "4")},
    {"line", "errands.cc:44", "errands.cc:44"},
    {"description", "pid$target:a.out:weig?:entry", "weigh:entry"},
    {"system_call", "syscall::write:entry", "write:entry"},
    {"system_call_return", "syscall::read:return", "read:return"},
};

static void stops_at(struct test *test)
{
    const struct place *place = test->row;
    struct program *target = target_start(test, "errands");
    target_await_idle(target);
    struct program *shell = commander_attach(target, test->variant);
    commander_expect(shell, test_format(test, "break %s\ncontinue\n", place->typed),
                     place->matched);
    target_go(target);
    program_await_output(shell, "stopped at break 1");
    commander_expect(shell, "backtrace\n", "main");
    assert_true(is_stopped(target));
    commander_leave(shell, 0);
    target_verdict(target);
}

static void snap_leaves_the_target_running(struct test *test)
{
    struct program *target = target_start(test, "errands");
    struct program *shell = commander_attach(target, test->variant);
    commander_expect(shell, "snap probed if parcel->id == 41\n", "matched 1 probe");
    target_work(target);
    commander_expect(shell, "print *parcel\n", "41");
    commander_expect(shell, "continue\nprint parcel->label\n", "fragile");
    commander_expect(shell, "probes\n", "no probes are enabled");
    commander_leave(shell, 0);
    target_end(target);
}

static void launches_held_before_main(struct test *test)
{
    struct program *shell = sonde_start(
        test, ARGV("shell", "-x", test_format(test, "mode=%s", mode_name(test->variant)), "--",
                   target_path(test, "errands")));
    program_await_error(shell, "held before main");
    commander_expect(shell, "break main\ncontinue\n", "stopped at break 1");
    assert_null(strstr(program_output(shell), "ready"));
    // Its input is empty, so it fails.
    commander_expect(shell, "continue\n", "the target has exited with status 1");
    commander_leave(shell, 0);
}

static const char *first_bytes_of_weigh(struct test *test, struct program *shell)
{
    commander_expect(shell, "trace BEGIN { printf(\"bytes=%016x\\n\", *(uint64_t *)`scales); }\n",
                     "bytes=");
    return test_format(test, "%.16s", program_output(shell) + shell->out.awaited);
}

static void traces_and_deletes_at_once(struct test *test)
{
    struct program *target = target_start(test, "errands");
    struct program *shell = commander_attach(target, test->variant);
    const char *original = first_bytes_of_weigh(test, shell);
    commander_expect(shell, "trace weigh:entry { @weighed = count(); }\n", "trace 2: matched 1");
    assert_string_not_equal(first_bytes_of_weigh(test, shell), original);
    commander_expect(shell, "trace probed:entry { @where[ustack(2)] = count(); }\n", "trace 4:");
    commander_expect(shell, "trace depth:return { @gone = count(); }\ndelete 5\n", "deleted 5");
    target_work(target);
    commander_expect(shell, "show @weighed\n", " 200\n");
    commander_expect(shell, "show @where\n", "`main+");
    commander_expect(shell, "probes\n", " 200  weigh:entry");
    commander_expect(shell, "delete 2\n", "deleted 2");
    assert_string_equal(first_bytes_of_weigh(test, shell), original);
    commander_leave(shell, 0);
    assert_null(strstr(program_output(shell), " 501"));
}

static void goes_on_after_mistakes(struct test *test)
{
    static const char *const mistakes[][2] = {
        {"brek probed", "did you mean break?"},
        {"rwatch x", "use awatch"},
        {"ptype struct absent", "defines no struct absent"},
        {"break probd", "probed"},
        {"break probed if nothing_here", "nothing_here"},
        {"break probed if", "needs a condition"},
        {"break tick-1s", "no thread to stop"},
        {"break -z probed", "unknown option"},
        {"trace probed:entry { @ = ; }", "syntax error"},
        {"trace probed:entry { retval; }", "return"},
        {"delete 9", "no probe number 9"},
        {"finish", "no thread is held"},
        {"thread 99", "no thread 99"},
        {"show @none", "no aggregation @none"},
    };
    struct program *target = target_start(test, "plain");
    struct program *shell = commander_attach(target, MODE_JUMP);
    for (size_t i = 0; i < COUNT_OF(mistakes); i++) {
        program_send(shell, test_format(test, "%s\n", mistakes[i][0]));
        program_await_error(shell, mistakes[i][1]);
    }
    commander_expect(shell, "list prob*\n", "pid$target:plain:probed:entry");
    commander_expect(shell, "help snap\n", "Examples:");
    commander_expect(shell, "probes\n", "no probes are enabled");
    commander_leave(shell, 1);
    target_finish(target);
}

static void holds_all_threads_when_asked(struct test *test)
{
    struct program *target = target_start(test, "threads");
    struct program *shell = commander_attach(target, test->variant);
    commander_expect(shell, "break -a probed\ncontinue\n", "matched");
    target_go(target);
    program_await_output(shell, "all threads are held");
    commander_expect(shell, "finish\n", "returned");
    commander_expect(shell, "threads\nprobes\n", "KIND");
    assert_null(strstr(program_output(shell), " running "));
    assert_null(strstr(program_output(shell), " sleeping "));
    commander_expect(shell, "thread 1\nbacktrace\n", "main");
    commander_expect(shell, "delete\ncontinue\n", "deleted");
    target_verdict(target);
    commander_leave(shell, 0);
}

static void shows_a_running_thread(struct test *test)
{
    struct program *target = target_start(test, "errands");
    target_await_idle(target);
    struct program *shell = commander_attach(target, MODE_JUMP);
    commander_expect(shell, "backtrace\n", "wait_for_go");
    commander_expect(shell, "threads\n", "errands");
    target_work(target);
    commander_leave(shell, 0);
}

static const struct subject {
    const char *name;
} subjects[] = {
    {"threads"},          {"signal_timer"},
    {"realtime_signals"}, {"signals_blocked"},
    {"live_registers"},   {"displaced_fault"},
    {"tail_call"},        {"jcc_first"},
    {"tiny_stack"},       {"fork"},
    {"go_preempt"},       {"coroutines"},
};

// The patches change under a held thread each time, and the counts must still be exact.
static void does_no_harm_to(struct test *test)
{
    enum { ROUNDS = 10 };
    const struct subject *subject = test->row;
    struct program *target = target_start(test, subject->name);
    struct program *shell = commander_attach(target, test->variant);
    commander_expect(shell, "trace " COUNT_PROBED "\nbreak *probed\nbreak *probed:return\n",
                     "break 3:");
    target_go(target);
    for (int round = 0; round < ROUNDS; round++) {
        commander_expect(shell, "continue\n", "stopped at break");
        commander_expect(shell,
                         test_format(test, "trace *probed:0 { seen++; }\ndelete %d\n", round + 4),
                         "deleted");
    }
    commander_expect(shell, "delete 2 3\ncontinue\n", "deleted 3");
    const struct counts made = target_verdict(target);
    target_end(target);
    commander_leave(shell, 0);
    sonde_expect_counts(shell, made);
}

// The signals find the thread in a stub, or just past a breakpoint, as soon as it is released.
static void keeps_signals_for_a_held_thread(struct test *test)
{
    struct program *target = target_start(test, "errands");
    struct program *shell = commander_attach(target, test->variant);
    commander_expect(shell, "break probed\ncontinue\n", "matched");
    target_go(target);
    program_await_output(shell, "stopped at break 1");
    program_signal(target, SIGWINCH);
    commander_expect(shell, "continue\nprint parcel->id + 700\n", "701");
    program_signal(target, SIGSTOP);
    commander_expect(shell, "delete\ncontinue\ndetach\n", "deleted 1");
    program_expect_exit(shell, 0);
    test_await(test, process_is_in(test, target->pid, "T"));
    program_signal(target, SIGCONT);
    target_verdict(target);
}

static void follows_an_exec(struct test *test)
{
    struct program *target = target_start(test, "exec thread");
    struct program *shell = commander_attach(target, test->variant);
    commander_expect(shell, "break probed if x == 5\nbreak execve\ncontinue\n", "break 2:");
    target_go(target);
    commander_expect(shell, "continue\n", "stopped at break 2");
    commander_expect(shell, "finish\n", "runs another program");
    commander_expect(shell, "continue\n", "stopped at break 1");
    commander_leave(shell, 0);
    target_verdict(target);
}

// Nothing else happens meanwhile, so only `continue` itself can bring the second stop forward.
static void shows_queued_stops_in_turn(struct test *test)
{
    struct program *target = target_start(test, "fork");
    struct program *shell = sonde_start(test, ARGV("shell", "--follow", "-p", pid_of(target)));
    commander_expect(shell, "break probed if x == 3\ncontinue\n", "matched");
    target_go(target);
    program_await_output(shell, "stopped at break 1");
    for (const uint64_t end = clock_now() + PATIENCE; !strstr(program_output(shell), " queued ");) {
        expect(clock_now() < end, "no second thread stopped");
        commander_expect(shell, "threads\n", "WHERE");
    }
    commander_expect(shell, "continue\n", "stopped at break 1");
    commander_leave(shell, 0);
    target_verdict(target);
}

static struct program *hold_spinner(struct program *target, enum mode mode)
{
    struct program *shell = commander_attach(target, mode);
    commander_expect(shell, "break probed\ncontinue\n", "stopped at break 1");
    return shell;
}

static void releases_when_killed(struct test *test)
{
    struct program *target = target_start(test, "spin");
    const struct snapshot *before = snapshot_take_settled(test, target->pid, ASPECTS_ALL);
    struct program *shell = hold_spinner(target, test->variant);
    killing_apply(test->row, shell, sonde_holder(shell), target, before);
    target_end(target);
}

static void releases_on_detach(struct test *test)
{
    struct program *target = target_start(test, "spin");
    const struct snapshot *before = snapshot_take_settled(test, target->pid, ASPECTS_ALL);
    struct program *shell = hold_spinner(target, test->variant);
    program_send(shell, "detach\n");
    program_expect_exit(shell, 0);
    snapshot_expect_same(before, ASPECTS_ALL);
    target_end(target);
}

// The thread that is let go traps again before it can be held for the patches to be taken out.
static void leaves_a_blocked_handler_in_place(struct test *test)
{
    enum { ROUNDS = 5 };
    for (int i = 0; i < ROUNDS; i++) {
        struct program *target = target_start(test, "signals_blocked");
        struct program *shell = commander_attach(target, MODE_BREAKPOINT);
        commander_expect(shell, "break probed\ncontinue\n", "matched");
        target_go(target);
        program_await_output(shell, "stopped at break 1");
        commander_leave(shell, 0);
        target_verdict(target);
    }
}

static void outlives_a_target_killed_while_held(struct test *test)
{
    struct program *target = target_start(test, "spin");
    struct program *shell = hold_spinner(target, test->variant);
    program_signal(target, SIGKILL);
    program_await_output(shell, "the target has exited");
    commander_expect(shell, "probes\n", "ended");
    commander_leave(shell, 0);
}

int main(int argc, char **argv)
{
    struct suite suite = suite_begin(argc, argv);
    SUITE_ADD_MODES(&suite, holds_only_where_the_condition_is_true);
    SUITE_ADD(&suite, keeps_a_stop_that_came_before_continue);
    SUITE_ADD_ROWS_AND_MODES(&suite, stops_at, places);
    SUITE_ADD_MODES(&suite, snap_leaves_the_target_running);
    SUITE_ADD_MODES(&suite, launches_held_before_main);
    SUITE_ADD_MODES(&suite, traces_and_deletes_at_once);
    SUITE_ADD(&suite, does_not_wait_for_a_break_that_failed);
    SUITE_ADD(&suite, goes_on_after_mistakes);
    SUITE_ADD_MODES(&suite, holds_all_threads_when_asked);
    SUITE_ADD(&suite, shows_a_running_thread);
    SUITE_ADD_ROWS_AND_MODES(&suite, does_no_harm_to, subjects);
    SUITE_ADD_MODES(&suite, keeps_signals_for_a_held_thread);
    SUITE_ADD_MODES(&suite, follows_an_exec);
    SUITE_ADD(&suite, shows_queued_stops_in_turn);
    killings_add(&suite, releases_when_killed, "releases_when_killed");
    SUITE_ADD_MODES(&suite, releases_on_detach);
    SUITE_ADD(&suite, leaves_a_blocked_handler_in_place);
    SUITE_ADD_MODES(&suite, outlives_a_target_killed_while_held);
    return suite_run(&suite);
}
