// Services that are confined, at their limits or hostile. Each gets jumps, or else breakpoints and
// a message that says why.
#include "tests/live/harness.h"

#include <linux/kcmp.h>
#include <sys/syscall.h>

enum arming { JUMPS, BREAKPOINTS, EITHER };
enum user { ROOT, ORDINARY };

static const struct confinement {
    const char *name, *target;
    enum user user;
    enum arming arming;
    const char *cause;  // What a fallback must name.
    const char *option; // Or NULL.
} confinements[] = {
    {"none/ordinary", "threads", ORDINARY, JUMPS, NULL, NULL},
    {"zombie_leader/ordinary", "main_exited", ORDINARY, JUMPS, NULL, NULL},
    {"killing_filter/root", "seccomp", ROOT, JUMPS, NULL, NULL},
    {"killing_filter/ordinary", "seccomp", ORDINARY, BREAKPOINTS, "--trust-seccomp", NULL},
    {"harmless_filter/ordinary", "hardened filter", ORDINARY, BREAKPOINTS, "seccomp", NULL},
    {"harmless_filter/trusted", "hardened filter", ORDINARY, JUMPS, NULL, "--trust-seccomp"},
    {"write_execute/root", "hardened write-execute", ROOT, JUMPS, NULL, NULL},
    {"write_execute/trusted", "hardened write-execute", ORDINARY, JUMPS, NULL, "--trust-seccomp"},
    {"mdwe/ordinary", "hardened mdwe", ORDINARY, JUMPS, NULL, NULL},
    {"address_space/root", "hardened address-space", ROOT, EITHER, "address space", NULL},
    {"address_space/ordinary", "hardened address-space", ORDINARY, BREAKPOINTS, "address space",
     NULL},
    {"descriptors/root", "hardened descriptors", ROOT, EITHER, "descriptor", NULL},
    {"descriptors/ordinary", "hardened descriptors", ORDINARY, EITHER, "descriptor", NULL},
    {"own_gs/ordinary", "uses_gs", ORDINARY, BREAKPOINTS, "GS", NULL},
};

static struct program *start_confined(struct test *test, const struct confinement *confinement)
{
    test->unprivileged = confinement->user == ORDINARY;
    if (confinement->user == ROOT)
        test_need_root(test);
    if (confinement->user == ROOT && confinement->arming == JUMPS)
        test_need_power_over_filters(test);
    struct program *target = target_start(test, confinement->target);
    if (strstr(program_output(target), "unsupported"))
        test_skip_unsupported(test, "PR_SET_MDWE");
    return target;
}

static void confined(struct test *test)
{
    const struct confinement *confinement = test->row;
    struct program *target = start_confined(test, confinement);
    const struct snapshot *before = target_snapshot(target);
    const char *const *arguments = ARGV("-n", COUNT_PROBED, confinement->option);
    sonde_detach(sonde_attach_with(target, MODE_AUTO, arguments));
    snapshot_expect_same(before, ASPECTS_ALL);

    struct program *sonde = sonde_attach_with(target, MODE_AUTO, arguments);
    enum arming arming = snapshot_difference(before, ASPECT_FOREIGN) ? JUMPS : BREAKPOINTS;
    sonde_expect_exact(sonde, target);
    expect(confinement->arming == arming || confinement->arming == EITHER, "sonde used %s",
           arming == JUMPS ? "jumps" : "breakpoints");
    if (arming == BREAKPOINTS) {
        program_expect_error(sonde, "breakpoints");
        program_expect_error(sonde, confinement->cause);
    }
}

static const struct confinement untraceable[] = {
    {"filter", "seccomp", ORDINARY, BREAKPOINTS, "seccomp", NULL},
    {"filter/unmatched_allowed", "seccomp", ORDINARY, BREAKPOINTS, "seccomp", "-Z"},
    {"own_gs/quiet", "uses_gs", ORDINARY, BREAKPOINTS, "GS", "-qZ"},
};

static void default_mode_does_not_fall_back(struct test *test)
{
    const struct confinement *confinement = test->row;
    struct program *target = start_confined(test, confinement);
    const struct snapshot *before = target_snapshot(target);
    struct program *sonde =
        sonde_run(test, ARGV("-p", pid_of(target), "-n", COUNT_PROBED, confinement->option));
    program_expect_exit(sonde, 1);
    program_expect_error(sonde, confinement->cause);
    program_expect_error(sonde, "-x mode=auto");
    snapshot_expect_same(before, ASPECTS_ALL);
    target_finish(target);
}

static void quiet_does_not_hide_a_loss_of_jumps(struct test *test)
{
    struct program *target = target_start(test, "allow_list thread");
    struct program *sonde = sonde_start(
        test, ARGV("-qp", pid_of(target), "-n", COUNT_PROBED "BEGIN { printf(\"armed\\n\"); }"));
    program_await_output(sonde, "armed\n");
    target_go(target);
    program_await_error(sonde, "no longer tracing");
    program_await_error(sonde, "seccomp");
    program_await_error(sonde, "-x mode=auto");
    target_finish(target);
    program_expect_exit(sonde, 0);
}

static const struct confinement sleepers[] = {
    {"root", "seccomp_sleeps", ROOT, EITHER, NULL, NULL},
    {"ordinary", "seccomp_sleeps", ORDINARY, EITHER, NULL, NULL},
};

// There is no snapshot, since its stop would kill the target.
static void filter_forbids_restart_syscall(struct test *test)
{
    struct program *target = start_confined(test, test->row);
    const char *const script =
        COUNT_PROBED FOR_CPU("syscall::poll", "syscall::ppoll") ":entry /0/ {}";
    sonde_detach(sonde_attach(target, MODE_BREAKPOINT, script));
    sonde_expect_exact(sonde_attach(target, MODE_BREAKPOINT, COUNT_PROBED), target);
}

static void one_thread_confines_itself(struct test *test)
{
    struct program *target = target_start(test, "allow_list thread");
    struct program *sonde = sonde_attach(target, MODE_AUTO, COUNT_PROBED);
    target_go(target);
    program_await_error(sonde, "seccomp");
    const struct counts made = target_work(target);
    target_end(target);
    program_expect_exit(sonde, 0);
    sonde_expect_counts(sonde, made);
}

static void shared_memory_is_refused(struct test *test)
{
    if (syscall(SYS_kcmp, getpid(), getpid(), KCMP_VM, 0, 0))
        test_skip_unsupported(test, "kcmp");
    struct program *target = target_start(test, "shares_memory");
    const struct snapshot *before = target_snapshot(target);
    struct program *sonde =
        sonde_run(test, ARGV("-p", pid_of(target), "-n", COUNT_PROBED "BEGIN { exit(0); }"));
    program_expect_exit(sonde, 1);
    program_expect_error(sonde, "shares its memory");
    snapshot_expect_same(before, ASPECTS_ALL);
    target_finish(target);
}

static void root_traces_an_ordinary_user(struct test *test)
{
    test_need_root(test);
    test->unprivileged = true;
    struct program *target = target_start(test, "threads");
    test->unprivileged = false;
    sonde_expect_exact(sonde_attach(target, MODE_JUMP, COUNT_PROBED), target);
}

// These confine themselves after sonde has armed them.
static const struct named self_confining[] = {
    {"seccomp"},
    {"hardened write-execute"},
    {"hardened address-space"},
    {"hardened descriptors"},
};

static void launched_by_an_ordinary_user(struct test *test)
{
    const struct named *subject = test->row;
    test->unprivileged = true;
    struct program *sonde =
        sonde_launch(test, subject->name, test->variant, ARGV("-n", COUNT_PROBED));
    sonde_expect_exact(sonde, sonde);
}

static const struct named scribbles[] = {{"zeros"}, {"ones"}, {"small"}, {"random"}};

// The results mean nothing afterwards, but sonde must keep going and still restore the target.
static void arena_overwritten_with(struct test *test)
{
    const struct named *scribble = test->row;
    struct program *target = target_start(test, test_format(test, "scribbler %s", scribble->name));
    const struct snapshot *before = target_snapshot(target);
    struct program *sonde =
        sonde_attach(target, MODE_JUMP,
                     "probed:entry { seen[arg0, probefunc] = probename; self->x = arg0; "
                     "printf(\"%d %s\", arg0, probefunc); }"
                     "probed:return { @[probefunc, arg1] = quantize(duration); @calls = count(); }"
                     "tick-5ms { seen[ticks++ % 200, \"probed\"] = \"tick\"; printa(@calls); }"
                     "END { printf(\"the end\\n\"); }");
    target_work(target);
    assert_true(program_number(target, "pages ") > 0);
    program_await_error(sonde, "overwritten sonde's memory");
    sonde_detach(sonde);
    program_expect_output(sonde, "the end\n");
    snapshot_expect_same(before, ASPECTS_BUSY);
    target_end(target);
}

int main(int argc, char **argv)
{
    struct suite suite = suite_begin(argc, argv);
    SUITE_ADD_ROWS(&suite, confined, confinements);
    SUITE_ADD_ROWS(&suite, default_mode_does_not_fall_back, untraceable);
    SUITE_ADD(&suite, quiet_does_not_hide_a_loss_of_jumps);
    SUITE_ADD_ROWS(&suite, filter_forbids_restart_syscall, sleepers);
    SUITE_ADD(&suite, one_thread_confines_itself);
    SUITE_ADD(&suite, shared_memory_is_refused);
    SUITE_ADD(&suite, root_traces_an_ordinary_user);
    for (const struct named *row = self_confining; row < self_confining + COUNT_OF(self_confining);
         row++)
        for (int mode = MODE_BREAKPOINT; mode <= MODE_AUTO; mode++)
            suite_add(&suite, launched_by_an_ordinary_user, row, mode,
                      "launched_by_an_ordinary_user/%s/%s", row->name, mode_name(mode));
    SUITE_ADD_ROWS(&suite, arena_overwritten_with, scribbles);
    return suite_run(&suite);
}
