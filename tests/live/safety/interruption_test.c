// No stop of sonde's shortens a transfer, fails a wait or stretches its timeout. A snapshot stops
// the target's threads too, so none is taken while a call is in progress.
#include "tests/live/harness.h"
#include "tests/live/support/killing.h"

static struct program *attach(struct program *target)
{
    return sonde_attach(target, MODE_JUMP, COUNT_PROBED);
}

static void stays_attached(struct program *target)
{
    sonde_expect_exact(attach(target), target);
}

static void comes_and_goes(struct program *target)
{
    for (int i = 0; i < 3; i++)
        sonde_detach(attach(target));
    target_finish(target);
}

static void takes_over(struct program *target)
{
    sonde_detach(attach(target));
    stays_attached(target);
}

static void uses_breakpoints(struct program *target)
{
    sonde_expect_exact(sonde_attach(target, MODE_BREAKPOINT, COUNT_PROBED), target);
}

static void watches_system_calls(struct program *target)
{
    sonde_expect_exact(
        sonde_attach(target, MODE_JUMP, COUNT_PROBED " syscall:::return { @other = count(); }"),
        target);
}

static void profiles(struct program *target)
{
    struct program *sonde = sonde_run(
        target->test, ARGV("profile", "--wall", "--duration", "50ms", "-p", pid_of(target)));
    program_expect_exit(sonde, 0);
    target_finish(target);
}

static void dumps_stacks(struct program *target)
{
    program_expect_exit(sonde_run(target->test, ARGV("dump", "--stacks", "-p", pid_of(target))), 0);
    target_finish(target);
}

static const struct visit {
    const char *name;
    void (*run)(struct program *target);
} visits[] = {
    {"attached", stays_attached},
    {"detached", comes_and_goes},
    {"taken_over", takes_over},
    {"breakpoints", uses_breakpoints},
    {"syscall", watches_system_calls},
    {"profile", profiles},
    {"dump", dumps_stacks},
};

static void transfers_stay_whole(struct test *test)
{
    const struct visit *visit = test->row;
    visit->run(target_start(test, "interrupted"));
}

static void transfers_survive_a_kill(struct test *test)
{
    struct program *target = target_start(test, "interrupted"), *sonde = attach(target);
    target_await_idle(target);
    killing_both(sonde, sonde_holder(sonde));
    program_wait(sonde);
    // Until the holder has quite gone, the kernel wakes a thread even for a signal that it ignores.
    for (const pid_t *tid = process_threads(test, target->pid); *tid; tid++)
        test_await(test, !process_tracer(test, *tid));
    target_finish(target);
}

static void handler_still_ends_a_transfer(struct test *test)
{
    const struct visit *visit = test->row;
    visit->run(target_start(test, "interrupted handled"));
}

static void syscall_probe_sees_one_call(struct test *test)
{
    struct program *target = target_start(test, "interrupted");
    struct program *sonde =
        sonde_attach(target, MODE_JUMP,
                     "syscall::writev:entry { @[\"entries\"] = sum(1); } syscall::writev:return "
                     "{ @[\"bytes\"] = sum(arg0); @[\"returns\"] = sum(1); }");
    target_finish(target);
    program_expect_exit(sonde, 0);
    sonde_expect_value(sonde, "entries", 0);
    sonde_expect_value(sonde, "returns", 1);
    sonde_expect_value(sonde, "bytes", 1 << 20);
}

static void stacks_show_the_interrupted_call(struct test *test)
{
    struct program *target = target_start(test, "interrupted");
    const struct program *dump =
        sonde_run(test, ARGV("dump", "--stacks", "--format=jsonl", "-p", pid_of(target)));
    const struct program *profile =
        sonde_run(test, ARGV("profile", "--wall", "--duration", "100ms", "--format", "folded", "-p",
                             pid_of(target)));
    assert_int_equal(occurrences(program_output(dump), "\"run\""), 9);
    program_expect_output(profile, ";run;");
    assert_null(strstr(program_output(profile), "vdso"));
    target_finish(target);
}

static const char *vdso_of(struct test *test, pid_t pid)
{
    const char *script =
        "m=$(grep vdso /proc/$0/maps | cut -d' ' -f1); a=$((0x${m%-*} / 4096)); "
        "dd if=/proc/$0/mem bs=4096 skip=$a count=$((0x${m#*-} / 4096 - a)) | cksum";
    const struct program *sum =
        program_run(test, ARGV("sh", "-c", script, test_format(test, "%d", pid)));
    return program_output(sum);
}

static void repair_removes_what_a_transfer_needed(struct test *test)
{
    struct program *target = target_start(test, "interrupted");
    const char *before = vdso_of(test, target->pid);
    struct program *sonde = attach(target);
    sonde_detach(sonde);
    program_expect_error(sonde, "is still in a system call");
    target_work(target);
    program_expect_exit(sonde_run(test, ARGV("repair", "-p", pid_of(target))), 0);
    assert_string_equal(vdso_of(test, target->pid), before);
    target_end(target);
}

static void flowing_transfer_leaves_nothing(struct test *test)
{
    struct program *reader = program_start(
        test, ARGV("bash", "-c", "exec dd if=/dev/zero bs=1M > >(exec dd of=/dev/null bs=4k)"));
    test_await(test,
               strstr(test_read_file(test, test_format(test, "/proc/%d/comm", reader->pid)), "dd"));
    const char *before = vdso_of(test, reader->pid);
    for (int i = 0; i < 5; i++)
        program_expect_exit(
            sonde_run(test, ARGV("-p", pid_of(reader), "-n", "libc:write:return { exit(0); }")), 0);
    assert_string_equal(vdso_of(test, reader->pid), before);
    program_signal(reader, SIGUSR1);
    program_await_error(reader, "+0 records out");
}

static void waits_keep_their_deadlines(struct test *test)
{
    const struct visit *visit = test->row;
    visit->run(target_start(test, "deadlines"));
}

static void ignored_signal_keeps_deadlines(struct test *test)
{
    stays_attached(target_start(test, "deadlines signalled"));
}

int main(int argc, char **argv)
{
    struct suite suite = suite_begin(argc, argv);
    SUITE_ADD_ROWS(&suite, transfers_stay_whole, visits);
    SUITE_ADD(&suite, transfers_survive_a_kill);
    SUITE_ADD(&suite, syscall_probe_sees_one_call);
    SUITE_ADD(&suite, stacks_show_the_interrupted_call);
    SUITE_ADD(&suite, repair_removes_what_a_transfer_needed);
    SUITE_ADD(&suite, flowing_transfer_leaves_nothing);
    for (const struct visit *visit = visits; visit < visits + 3; visit++) {
        suite_add(&suite, handler_still_ends_a_transfer, visit, 0,
                  "handler_still_ends_a_transfer/%s", visit->name);
        suite_add(&suite, waits_keep_their_deadlines, visit, 0, "waits_keep_their_deadlines/%s",
                  visit->name);
    }
    SUITE_ADD(&suite, ignored_signal_keeps_deadlines);
    return suite_run(&suite);
}
