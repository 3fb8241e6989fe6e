// The profile-N provider and sonde profile. A test's row, if it has one, names the sampler.
#include "tests/live/harness.h"

#include <errno.h>
#include <linux/filter.h>
#include <linux/perf_event.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

static const struct named samplers[] = {{"perf"}, {"ptrace"}};

static const char *sampler_option(struct test *test)
{
    const char *name = test->row ? ((const struct named *)test->row)->name : "auto";
    struct perf_event_attr trial = {PERF_TYPE_SOFTWARE, sizeof trial, .exclude_kernel = true};
    SCOPED_FD int event = (int)syscall(SYS_perf_event_open, &trial, 0, -1, -1, 0);
    if (event < 0 && strcmp(name, "perf") == 0)
        test_skip_unsupported(test, "perf events");
    return test_format(test, "sampler=%s", name);
}

// Has the target do its work under sonde, and end.
static struct program *watch(struct test *test, const char *work, const char *const options[])
{
    struct program *target = target_start(test, test_format(test, "profiled %s", work));
    const char *arguments[16] = {"-p", pid_of(target), "-x", sampler_option(test)};
    for (size_t i = 0; options[i]; i++)
        arguments[4 + i] = options[i];
    struct program *sonde = sonde_start(test, arguments);
    sonde_await_armed(sonde);
    target_finish(target);
    program_expect_exit(sonde, 0);
    return sonde;
}

#define FOLDED(...) ARGV("profile", "--format", "folded", __VA_ARGS__)

// In the folded stacks that have the text.
static long samples_in(const struct program *sonde, const char *text)
{
    long total = 0;
    for (const char *line = program_output(sonde), *end; (end = strchr(line, '\n')); line = end + 1)
        if (memmem(line, (size_t)(end - line), text, strlen(text)))
            total += strtol(memrchr(line, ' ', (size_t)(end - line)), NULL, 10);
    return total;
}

static void expect_samples(const struct program *sonde, const char *text, long least, long most)
{
    const long samples = samples_in(sonde, text);
    expect(samples >= least && samples <= most, "%s has %ld samples, not %ld to %ld", text, samples,
           least, most);
}

static void expect_share(const struct program *sonde, const char *text, long least, long most)
{
    const long all = samples_in(sonde, " ");
    expect(all >= 20, "there are only %ld samples", all);
    expect_samples(sonde, text, all * least / 100, (all * most + 99) / 100);
}

static void splits_time_70_20_10(struct test *test)
{
    const struct program *sonde = watch(test, "split", FOLDED("--hz", "997"));
    expect_share(sonde, ";seventy", 67, 73);
    expect_share(sonde, ";twenty", 17, 23);
    expect_share(sonde, ";ten", 7, 13);
    expect_share(sonde, ";main;", 97, 100);
}

static void splits_time_for_ordinary_user(struct test *test)
{
    test->unprivileged = true;
    splits_time_70_20_10(test);
}

static void waiting_for_a_processor_is_no_cpu_time(struct test *test)
{
    expect_samples(watch(test, "crowd", FOLDED("--hz", "250")), ";crowded", 70, 125);
}

static void sees_threads_briefer_than_a_period(struct test *test)
{
    expect_samples(watch(test, "churn", FOLDED("--hz", "200")), ";brief", 15, 150);
}

static void samples_a_thousand_threads(struct test *test)
{
    test->unprivileged = true;
    const struct program *sonde = watch(test, "multitude", FOLDED("--hz", "250"));
    expect_samples(sonde, ";crowded", 40, 150);
}

static void follows_children(struct test *test)
{
    expect_samples(watch(test, "family", FOLDED("--hz", "500", "--follow")), ";busy", 15, 65);
}

static void wall_time_has_whole_stacks_of_sleepers(struct test *test)
{
    const struct program *sonde = watch(test, "naps", FOLDED("--hz", "200", "--wall"));
    const long slack = samples_in(sonde, ";busy"); // grows with the machine's load
    expect_samples(sonde, ";main;naps;dozing;", 50, 70 + slack);
    expect_samples(sonde, ";main;naps;dozing_with_alloca;", 12, 30 + slack);
    expect_samples(sonde, ";main;naps;busy", 4, 1000);
}

static void cpu_time_leaves_out_sleepers(struct test *test)
{
    const struct program *sonde = watch(test, "naps", FOLDED("--hz", "500"));
    expect_samples(sonde, ";dozing", 0, 3);
    expect_samples(sonde, ";busy", 8, 35);
}

static void walks_stacks_deeper_than_the_copy(struct test *test)
{
    const struct program *sonde = watch(test, "deep", FOLDED("--hz", "997"));
    SCOPED_TEXT struct text whole = {0};
    for (int i = 0; i <= 300; i++)
        text_append_string(&whole, ";descend");
    expect_share(sonde, test_format(test, "%s;busy", whole.bytes), 50, 100);
    expect_share(sonde, ";main;", 50, 100);
}

static void places_time_in_system_calls(struct test *test)
{
    expect_share(watch(test, "kernel", FOLDED("--hz", "500")), ";in_kernel", 30, 100);
}

static void places_it_for_ordinary_user(struct test *test)
{
    test->unprivileged = true;
    places_time_in_system_calls(test);
}

static void names_a_library_loaded_later(struct test *test)
{
    expect_share(watch(test, "plugin", FOLDED("--hz", "997")), "jn", 80, 100);
}

// A launch leaves the slots of the breakpoint that held the command, which an attach does not have.
static void tells_apart_libraries_at_one_address(struct test *test)
{
    struct program *sonde = sonde_start(test, FOLDED("--hz", "997", "-x", sampler_option(test),
                                                     "-o", test_path(test, "out"), "--",
                                                     target_path(test, "profiled"), "plugins"));
    sonde_await_armed(sonde);
    target_finish(sonde);
    const struct program *profile = program_run(test, ARGV("cat", test_path(test, "out")));
    expect_share(profile, ";plugins;often", 68, 80);
    expect_share(profile, ";plugins;seldom", 19, 30);
}

// The target checks these three itself.
static void leaves_waits_alone(struct test *test)
{
    expect_share(watch(test, "waits", FOLDED("--hz", "5000")), ";main", 50, 100);
}

static void leaves_waits_alone_by_wall_time(struct test *test)
{
    expect_share(watch(test, "waits", FOLDED("--hz", "5000", "--wall")),
                 FOR_CPU(";epoll_wait", ";epoll_pwait"), 10, 90);
}

static void leaves_transfers_whole(struct test *test)
{
    watch(test, "transfers", FOLDED("--hz", "5000"));
}

static void keeps_the_timeout_of_a_transfer(struct test *test)
{
    watch(test, "timeouts", FOLDED("--hz", "997"));
}

static void changes_nothing_in_the_target(struct test *test)
{
    struct program *target = target_start(test, "profiled");
    const struct snapshot *before = target_snapshot(target);
    struct program *sonde = sonde_start(
        test, ARGV("profile", "--wall", "-p", pid_of(target), "-x", sampler_option(test)));
    sonde_await_armed(sonde);
    target_await_idle(target);
    expect(!strstr(test_read_file(test, test_format(test, "/proc/%d/maps", target->pid)),
                   "memfd:sonde"),
           "sonde has mapped something");
    sonde_detach(sonde);
    snapshot_expect_same(before, ASPECTS_BUSY);
    target_finish(target);
}

static void probe_sees_the_sampled_thread(struct test *test)
{
    const struct program *sonde = watch(
        test, "crowd",
        ARGV("-n", "profile-2ms { @[\"all\"] = count(); }"
                   "profile-2ms /!arg0 == !arg1 || arg2 != 1/ { @[\"wrong\"] = count(); }"
                   "profile-2ms /(arg0 || arg1 == uregs[R_PC]) && tid != pid && pid == $target/"
                   "{ @[\"worker\"] = count(); }"
                   "profile-50hz { @[\"slow\"] = count(); }"));
    const long all = sonde_value(sonde, "all"), slow = sonde_value(sonde, "slow");
    expect(all > 120 && all < 260, "400 ms gave %ld samples", all);
    expect(sonde_value(sonde, "worker") > all / 2, "too few samples are of the workers");
    expect(slow > 5 && slow < all / 4, "the slower probe fired %ld times", slow);
    sonde_expect_value(sonde, "wrong", 0);
}

// Most of the time is in sonde's own code, and the samples need a self-> variable that it sets.
static void probe_code_counts_as_the_probed(struct test *test)
{
    const struct program *sonde =
        watch(test, "calling",
              ARGV("-n", "calling:entry { self->inside = 1; }"
                         "probed:entry { @calls[strjoin(probefunc, \"()\")] = count(); }"
                         "profile-997 /self->inside && arg1/ { @[ustack(3)] = count(); }"));
    const char *output = program_output(sonde);
    program_expect_output(sonde, "`probed");
    program_expect_output(sonde, "`main");
    expect(!strstr(output, " 0x"), "a stack is in sonde's code");
}

static void writes_each_format(struct test *test)
{
    static const struct {
        const char *file, *part;
    } formats[] = {
        {"top.txt", "SELF%"},        {"flame.svg", "<svg"},
        {"stacks.folded", ";main;"}, {"stacks.jsonl", "{\"type\":\"sample\",\"stack\":[\"busy\","},
        {"cpu.pprof", ""},
    };
    for (size_t i = 0; i < COUNT_OF(formats); i++) {
        const char *path = test_path(test, formats[i].file);
        watch(test, "family", ARGV("profile", "--follow", "--rate", "1ms", "-o", path));
        const char *contents = test_read_file(test, path);
        expect(strstr(contents, formats[i].part), "%s lacks %s", path, formats[i].part);
        expect(!*formats[i].part || strstr(contents, "busy"), "%s lacks the function", path);
    }
    const struct program *pprof =
        program_run(test, ARGV(test_need_program(test, "go"), "tool", "pprof", "-top",
                               test_path(test, "cpu.pprof")));
    program_expect_output(pprof, "busy");
}

static void replay_has_the_same_heading(struct test *test)
{
    const char *path = test_path(test, "saved.jsonl");
    watch(test, "naps", ARGV("profile", "--wall", "-o", path));
    struct program *report = sonde_run(test, ARGV("report", path));
    program_expect_output(report, "Wall time, process ");
    program_expect_output(report, " samples in ");
    const char *saved = test_read_file(test, path);
    const char *other = "{\"type\":\"sample\",\"stack\":[\"f\"],\"samples\":1,\"clock\":\"cpu\"}\n";
    path = test_write_file(test, "joined.jsonl", test_format(test, "%s%s", saved, other));
    report = sonde_run(test, ARGV("report", path));
    program_expect_output(report, "Profile: ");
    program_expect_output(report, " samples\n");
}

static void says_once_that_it_is_empty(struct test *test)
{
    struct program *target = target_start(test, "profiled");
    target_await_idle(target);
    struct program *sonde =
        sonde_run(test, ARGV("profile", "-p", pid_of(target), "--duration", "30ms"));
    program_expect_error(sonde, "no samples were taken");
    program_expect_no_error(sonde, "never fired");
    target_finish(target);
}

// The root, the debug file and the map of compiled code are all gone when the names are needed.
static void names_frames_of_an_ended_container(struct test *test)
{
    static const char command[] =
        "cd \"$0\" && mkdir root && mount -t tmpfs none root && cd root && mkdir tmp && "
        "for f in $(ldd \"$1\" | grep -o '/[^ ]*'); do cp --parents \"$f\" .; done && "
        "objcopy --only-keep-debug \"$1\" inside.debug && "
        "objcopy -S --add-gnu-debuglink=inside.debug \"$1\" inside && exec chroot . /inside "
        "compiled";
#define UNSHARE "unshare", "--map-root-user", "--mount", "--pid", "--fork"
    if (program_wait(program_run(test, ARGV(UNSHARE, "true"))) != 0)
        test_skip_unsupported(test, "namespaces for this user");
    struct program *outer =
        program_start(test, ARGV(UNSHARE, "sh", "-c", command, test_path(test, ""),
                                 target_path(test, "gcc-O2/stacks")));
    program_await_output(outer, "ready");
    const char *pid = test_format(test, "%d", process_newest_child(test, outer->pid));
    struct program *sonde =
        sonde_start(test, ARGV("-p", pid, "-n", "probed:entry { @[ustack()] = count(); }"));
    sonde_await_armed(sonde);
    target_finish(outer);
    program_expect_exit(sonde, 0);
    program_expect_output(sonde, "inside`middle+0x");
    program_expect_output(sonde, "made<");
}

static void shows_lines(struct test *test)
{
    program_expect_output(
        watch(test, "family", ARGV("profile", "--follow", "--frequency", "997", "--by", "line")),
        "profiled.c:");
}

static void passes_on_the_commands_status(struct test *test)
{
    program_expect_exit(sonde_run(test, ARGV("profile", "--", "sh", "-c", "exit 7")), 7);
}

static void shows_progress_on_a_terminal(struct test *test)
{
    struct program *target = target_start(test, "profiled");
    struct program *sonde =
        program_start_on_terminal(test, ARGV("env", "TERM=xterm", sonde_path(test), "profile",
                                             "--wall", "-p", pid_of(target)));
    program_await_output(sonde, "samples in 1s");
    program_send(sonde, "\003");
    program_await_output(sonde, "SELF%");
    program_expect_exit(sonde, 0);
    sonde = program_start_on_terminal(
        test, ARGV(sonde_path(test), "profile", "--format", "pprof", "-p", pid_of(target)));
    program_await_output(sonde, "pprof is binary");
    program_expect_exit(sonde, 2);
    target_finish(target);
}

// As a container does.
static void forbid_perf_events(void)
{
    struct sock_filter code[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_perf_event_open, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
    prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){COUNT_OF(code), code});
}

static void falls_back_to_ptrace_and_says_so(struct test *test)
{
    struct program *target = target_start(test, "profiled crowd");
    struct program *sonde = program_start_prepared(
        test, ARGV(sonde_path(test), "profile", "-p", pid_of(target), "-x", "sampler=perf"),
        forbid_perf_events);
    program_expect_exit(sonde, 1);
    program_expect_error(sonde, "cannot use perf events");
    sonde = program_start_prepared(test, ARGV(sonde_path(test), "profile", "-p", pid_of(target)),
                                   forbid_perf_events);
    sonde_await_armed(sonde);
    target_finish(target);
    program_expect_exit(sonde, 0);
    program_expect_error(sonde, "sampling with ptrace");
    program_expect_output(sonde, "crowded");
}

static void refuses_bad_usage(struct test *test)
{
    static const char *const cases[][3] = {
        {"--hz", "0", "the rate must be"},   {"--hz", "5001", "the rate must be"},
        {"--hz", "9{", "the rate must be"},  {"--by", "file", "--by needs"},
        {"--depth", "5000", "at most 4096"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct program *sonde =
            sonde_run(test, ARGV("profile", cases[i][0], cases[i][1], "--", "true"));
        program_expect_exit(sonde, 2);
        program_expect_error(sonde, cases[i][2]);
    }
    program_expect_error(sonde_run(test, ARGV("-n", "profile-99 { }")), "name one with -p");
}

int main(int argc, char **argv)
{
    struct suite suite = suite_begin(argc, argv);
    SUITE_ADD_ROWS(&suite, splits_time_70_20_10, samplers);
    SUITE_ADD(&suite, splits_time_for_ordinary_user);
    SUITE_ADD_ROWS(&suite, waiting_for_a_processor_is_no_cpu_time, samplers);
    SUITE_ADD_ROWS(&suite, sees_threads_briefer_than_a_period, samplers);
    SUITE_ADD(&suite, samples_a_thousand_threads);
    SUITE_ADD_ROWS(&suite, follows_children, samplers);
    SUITE_ADD_ROWS(&suite, wall_time_has_whole_stacks_of_sleepers, samplers);
    SUITE_ADD_ROWS(&suite, cpu_time_leaves_out_sleepers, samplers);
    SUITE_ADD(&suite, walks_stacks_deeper_than_the_copy);
    SUITE_ADD_ROWS(&suite, places_time_in_system_calls, samplers);
    SUITE_ADD(&suite, places_it_for_ordinary_user);
    SUITE_ADD_ROWS(&suite, names_a_library_loaded_later, samplers);
    SUITE_ADD_ROWS(&suite, tells_apart_libraries_at_one_address, samplers);
    SUITE_ADD_ROWS(&suite, leaves_waits_alone, samplers);
    SUITE_ADD_ROWS(&suite, leaves_waits_alone_by_wall_time, samplers);
    SUITE_ADD_ROWS(&suite, leaves_transfers_whole, samplers);
    SUITE_ADD_ROWS(&suite, keeps_the_timeout_of_a_transfer, samplers);
    SUITE_ADD(&suite, changes_nothing_in_the_target);
    SUITE_ADD_ROWS(&suite, probe_sees_the_sampled_thread, samplers);
    SUITE_ADD_ROWS(&suite, probe_code_counts_as_the_probed, samplers);
    SUITE_ADD(&suite, writes_each_format);
    SUITE_ADD(&suite, replay_has_the_same_heading);
    SUITE_ADD(&suite, says_once_that_it_is_empty);
    SUITE_ADD(&suite, names_frames_of_an_ended_container);
    SUITE_ADD(&suite, shows_lines);
    SUITE_ADD(&suite, passes_on_the_commands_status);
    SUITE_ADD(&suite, shows_progress_on_a_terminal);
    SUITE_ADD(&suite, falls_back_to_ptrace_and_says_so);
    SUITE_ADD(&suite, refuses_bad_usage);
    return suite_run(&suite);
}
