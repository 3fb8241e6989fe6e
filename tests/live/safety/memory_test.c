// What sonde maps into a target: little at first, more with use, and never what the target needs.
#include "tests/live/harness.h"

#include <sys/resource.h>

// Each call needs a row, an element and a record of its own.
#define HUNGRY                                                                                     \
    COUNT_PROBED                                                                                   \
    "probed:entry { @keys[arg0] = count(); seen[arg0] = 1; printf(\"%d\\n\", arg0); }"             \
    "probed:entry /seen[arg0]/ { @[\"seen\"] = count(); }"                                         \
    "END { trunc(@keys); }"

enum { KB_PER_MB = 1024 };

static long mapped_kb(const struct program *target)
{
    return process_status_number(target->test, target->pid, "VmSize");
}

static const struct command {
    const char *name, *words[4];
} commands[] = {
    {"count", {"-n", "probed:entry { @ = count(); }"}},
    {"calls", {"calls", "probed"}},
    {"stats", {"stats", "probed"}},
    {"heap", {"heap", "--output=/dev/null"}},
};

static struct program *attach(struct program *target, const struct command *command)
{
    struct program *sonde =
        sonde_start(target->test, joined(target->test, command->words, ARGV("-p", pid_of(target))));
    sonde_await_armed(sonde);
    return sonde;
}

static void starts_small(struct test *test)
{
    struct program *target = target_start(test, "plain");
    const long before = mapped_kb(target);
    struct program *sonde = attach(target, test->row);
    target_work(target);
    assert_in_range(mapped_kb(target) - before, 1, FOR_CPU(3, 6) * KB_PER_MB);
    sonde_detach(sonde);
    target_end(target);
}

static long count_numbered_lines(const char *text)
{
    long count = 0;
    for (const char *at = text; (at = strchr(at, '\n')); at++)
        count += at > text && at[-1] >= '0' && at[-1] <= '9';
    return count;
}

static void expect_nothing_lost(struct program *sonde, struct counts made)
{
    sonde_expect_counts(sonde, made);
    sonde_expect_value(sonde, "seen", made.entries);
    assert_int_equal(count_numbered_lines(program_output(sonde)), made.entries + 3);
    program_expect_no_error(sonde, "drop");
    program_expect_no_error(sonde, "memory");
}

static const struct appetite {
    const char *name, *target;
    bool is_ordinary, is_filtered;
} appetites[] = {
    {"plainly", "appetite", .is_ordinary = true},
    {"locked/ordinary", "appetite lock", .is_ordinary = true},
    {"locked/root", "appetite lock", .is_ordinary = false},
    {"locked/meanwhile", "appetite repin", .is_ordinary = false},
    {"followed", "appetite fork", .is_ordinary = true},
    {"losing_mremap", "appetite confine", .is_ordinary = true},
    {"without_mremap", "appetite filter", .is_filtered = true},
};

static void need_room_to_lock(struct test *test)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_MEMLOCK, &limit) || limit.rlim_max < 8 << 20)
        test_skip_unsupported(test, "8 MB of lockable memory");
}

static void grows_and_loses_nothing(struct test *test)
{
    const struct appetite *appetite = test->row;
    test->unprivileged = appetite->is_ordinary;
    if (!appetite->is_ordinary)
        test_need_root(test);
    if (appetite->is_filtered)
        test_need_power_over_filters(test);
    if (strstr(appetite->target, "lock"))
        need_room_to_lock(test);
    struct program *target = target_start(test, appetite->target);
    const struct snapshot *before = target_snapshot(target);
    struct program *sonde = sonde_attach_with(target, MODE_JUMP, ARGV("--follow", "-n", HUNGRY));
    const struct counts made = target_work(target);
    sonde_detach(sonde);
    expect_nothing_lost(sonde, made);
    snapshot_expect_same(before, ASPECTS_BUSY);
    target_end(target);
}

static void leaves_before_it_would_fail_a_lock(struct test *test)
{
    test->unprivileged = true;
    need_room_to_lock(test);
    struct program *target = target_start(test, "appetite pinned");
    struct program *sonde = sonde_attach(target, MODE_JUMP, HUNGRY);
    const struct counts made = target_work(target);
    program_expect_exit(sonde, 0);
    program_expect_error(sonde, "it is locking its memory");
    sonde_expect_counts(sonde, made);
    target_end(target);
}

static void tells_when_it_cannot_grow(struct test *test)
{
    const struct appetite *appetite = test->row;
    struct program *target = target_start(test, appetite->target);
    const struct snapshot *before = target_snapshot(target);
    struct program *sonde = sonde_attach(target, MODE_JUMP, HUNGRY);
    target_work(target);
    sonde_detach(sonde);
    program_expect_error(sonde, "for more memory in the target failed");
    program_expect_error(sonde, "dynamic variable drops");
    snapshot_expect_same(before, ASPECTS_BUSY);
    target_end(target);
}

static const struct appetite shortages[] = {
    {.name = "limit", .target = "appetite limit"},
    {.name = "addresses_taken", .target = "appetite squat"},
};

static void ten_thousand_threads_run_probe_code(struct test *test)
{
    test->patience *= 4;
    test_need_many_ids(test);
    struct program *target = target_start(test, "appetite crowd");
    struct program *sonde =
        sonde_attach(target, MODE_JUMP,
                     COUNT_PROBED "probed:return { @took = quantize(duration); }"
                                  "probed:entry /arg0 == 0/ { printf(\"hello\\n\"); }");
    sonde_expect_exact(sonde, target);
    assert_int_equal(sonde_histogram_total(sonde), sonde_value(sonde, "return"));
    assert_int_equal(occurrences(program_output(sonde), "hello"), 10000);
}

static void hits_of_threads_with_no_block_are_counted(struct test *test)
{
    struct program *target = target_start(test, "appetite cramped");
    struct program *sonde = sonde_attach_with(
        target, MODE_JUMP, ARGV("--format=jsonl", "-n", "probed:entry { @ = count(); }"));
    const struct counts made = target_work(target);
    sonde_detach(sonde);
    long dropped = 0;
    const char *const label = "\"kind\":\"hit\",\"count\":";
    for (const char *at = program_output(sonde); (at = strstr(at, label)); at++)
        dropped += strtol(at + strlen(label), NULL, 10);
    assert_true(dropped > 0);
    assert_int_equal(dropped + program_number(sonde, "\"value\":"), made.entries);
    target_end(target);
}

static const struct own_limit {
    const char *name, *limit, *command, *complaint;
} own_limits[] = {
    {"file_size", "--fsize=1000000000", "stats probed", NULL},
    {"tiny_file_size", "--fsize=10000000", "stats probed", "ulimit -f"},
    {"address_space", "--as=2000000000", "heap", "ulimit -v"},
};

static void minds_its_own_limits(struct test *test)
{
    const struct own_limit *row = test->row;
    struct program *target = target_start(test, "plain");
    const char *line = test_format(test, "exec prlimit %s \"$0\" %s -p %s", row->limit,
                                   row->command, pid_of(target));
    struct program *sonde = program_start(test, ARGV("sh", "-c", line, sonde_path(test)));
    if (row->complaint) {
        program_expect_exit(sonde, 1);
        program_expect_error(sonde, row->complaint);
        target_work(target);
    } else {
        sonde_await_armed(sonde);
        target_work(target);
        sonde_detach(sonde);
        assert_non_null(strstr(program_output(sonde), "probed"));
    }
    target_end(target);
}

static const struct command reloaders[] = {
    {"script", {"-Zn", "reloads.so::entry, reloads.so::return { @[probefunc] = count(); }"}},
    {"calls", {"calls", "-Zxbufsize=128k", "reloads.so:*"}},
};

static void reloads_cost_nothing(struct test *test)
{
    const struct command *command = test->row;
    struct program *target = target_start(test, "reloads");
    struct program *sonde = attach(target, command);
    const pid_t holder = sonde_holder(sonde);
    target_go(target);
    program_await_output(target, "ready");
    const long mapped = mapped_kb(target), own = process_status_number(test, holder, "RssAnon");
    const struct counts made = target_work(target);
    assert_in_range(mapped_kb(target), 0, mapped + 128);
    assert_in_range(process_status_number(test, holder, "RssAnon"), 0, own + KB_PER_MB);
    sonde_detach(sonde);
    if (command == reloaders)
        sonde_expect_value(sonde, "probed", made.entries + made.returns);
    target_end(target);
}

static const struct appetite sanitizers[] = {
    {.name = "thread", .target = "sanitized"},
    {.name = "address", .target = "sanitized.address"},
};

static void keeps_out_of_a_sanitizers_way(struct test *test)
{
    const struct appetite *sanitizer = test->row;
    struct program *sonde =
        sonde_launch(test, sanitizer->target, MODE_JUMP, ARGV("-n", COUNT_PROBED));
    sonde_expect_counts(sonde, target_finish(sonde));
}

// A sanitizer that starts later takes the rest without looking.
static void maps_where_every_sanitizer_allows(struct test *test)
{
    struct program *target = target_start(test, "plain");
    struct program *sonde = sonde_attach(target, MODE_JUMP, COUNT_PROBED);
    const char *maps = test_read_file(test, test_format(test, "/proc/%d/maps", target->pid));
    assert_non_null(strstr(maps, "memfd:sonde"));
    for (const char *at = maps; (at = strstr(at, "memfd:sonde")); at++) {
        const char *end_of_last = memrchr(maps, '\n', at - maps);
        assert_in_range(strtoull(end_of_last ? end_of_last : maps, NULL, 16),
                        FOR_CPU(0x550000000000, 0xaaa000000000),
                        FOR_CPU(0x568000000000, 0xaaab00000000));
    }
    sonde_expect_exact(sonde, target);
}

static void repairs_what_has_grown(struct test *test)
{
    struct program *target = target_start(test, "appetite");
    const struct snapshot *before = target_snapshot(target);
    const long mapped = mapped_kb(target);
    struct program *sonde = sonde_attach(target, MODE_JUMP, HUNGRY);
    const pid_t holder = sonde_holder(sonde);
    target_go(target);
    test_await(test, mapped_kb(target) > mapped + 4L * KB_PER_MB);
    program_signal(sonde, SIGSTOP);
    kill(holder, SIGKILL);
    program_signal(sonde, SIGKILL);
    target_verdict(target);
    test_await(test, !process_tracer(test, target->pid));
    program_expect_exit(sonde_run(test, ARGV("repair", "-p", pid_of(target))), 0);
    snapshot_expect_same(before, ASPECTS_BUSY);
    target_end(target);
}

static void repairs_a_journal_of_version_1(struct test *test)
{
    struct program *target = target_start(test, "old_journal");
    program_expect_exit(sonde_run(test, ARGV("repair", "-p", pid_of(target))), 0);
    target_finish(target);
}

int main(int argc, char **argv)
{
    struct suite suite = suite_begin(argc, argv);
    SUITE_ADD_ROWS(&suite, starts_small, commands);
    SUITE_ADD_ROWS(&suite, grows_and_loses_nothing, appetites);
    SUITE_ADD_ROWS(&suite, tells_when_it_cannot_grow, shortages);
    SUITE_ADD(&suite, ten_thousand_threads_run_probe_code);
    SUITE_ADD(&suite, hits_of_threads_with_no_block_are_counted);
    SUITE_ADD_ROWS(&suite, minds_its_own_limits, own_limits);
    SUITE_ADD_ROWS(&suite, reloads_cost_nothing, reloaders);
    SUITE_ADD_ROWS(&suite, keeps_out_of_a_sanitizers_way, sanitizers);
    SUITE_ADD(&suite, maps_where_every_sanitizer_allows);
    SUITE_ADD(&suite, repairs_what_has_grown);
    SUITE_ADD(&suite, repairs_a_journal_of_version_1);
    SUITE_ADD(&suite, leaves_before_it_would_fail_a_lock);
    return suite_run(&suite);
}
