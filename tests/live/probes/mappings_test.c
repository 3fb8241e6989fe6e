// Modules that are mapped unusually: by a loader that was run as the command, from a file with no
// name, or with their code moved to other pages.
#include "tests/live/harness.h"

#define GLIBC_LOADER FOR_CPU("/lib64/ld-linux-x86-64.so.2", "/lib/ld-linux-aarch64.so.1")
#include "tests/live/support/killing.h"

#define COUNT_IN_PROGRAM "a.out:probed:entry, a.out:probed:return { @[probename] = count(); }"

static struct program *start_command(struct test *test, const char *const argv[])
{
    struct program *program = program_start(test, argv);
    program_await_output(program, "ready\n");
    return program;
}

static const struct loader {
    const char *name, *path, *target;
} loaders[] = {
    {"glibc", GLIBC_LOADER, "plain"},
    {"glibc/fixed", GLIBC_LOADER, "non_pie"},
    {"musl", "/lib/ld-musl-" FOR_CPU("x86_64", "aarch64") ".so.1", "plain_musl"},
};

static void attaches_to_program_of_loader(struct test *test)
{
    const struct loader *row = test->row;
    struct program *target = start_command(test, ARGV(row->path, target_path(test, row->target)));
    sonde_expect_exact(sonde_attach(target, test->variant, COUNT_IN_PROGRAM), target);
}

static void launches_program_of_loader(struct test *test)
{
    const struct loader *row = test->row;
    struct program *sonde =
        sonde_start(test, ARGV("-x", test_format(test, "mode=%s", mode_name(test->variant)), "-n",
                               COUNT_IN_PROGRAM, "--", row->path, target_path(test, row->target)));
    program_await_output(sonde, "ready\n");
    sonde_expect_counts(sonde, target_finish(sonde));
}

#define SUM_HITS "plugin$target:::hit { @[\"sum\"] = sum(arg0); }"

static struct program *start_with_plugin(struct test *test, const char *way)
{
    const char *copy = test_path(test, "own/plugin.so");
    const char *command = "cd \"$0\" && mkdir -m 777 own && install -D \"$1\" own/plugin.so && "
                          "install -D \"$1\" store/.build-id/50/de50de.debug";
    program_expect_exit(program_run(test, ARGV("sh", "-c", command, test_path(test, ""),
                                               target_path(test, "from_memory.so"))),
                        0);
    test->unprivileged = true;
    return start_command(test, ARGV(target_path(test, "from_memory"), way, copy));
}

static const struct named open_files[] = {{"memfd"}, {"deleted"}};

static void reads_library_that_is_still_open(struct test *test)
{
    struct program *target = start_with_plugin(test, ((const struct named *)test->row)->name);
    struct program *sonde = sonde_attach(
        target, MODE_JUMP, SUM_HITS "plugin:hidden:entry { @typed[\"most\"] = max(args.x); }");
    target_finish(target);
    program_expect_exit(sonde, 0);
    sonde_expect_value(sonde, "sum", 45);
    sonde_expect_value(sonde, "most", 9);
}

static void finds_static_probes_of_closed_library_in_debug_file(struct test *test)
{
    struct program *target = start_with_plugin(test, "closed");
    struct program *refused = sonde_run(test, ARGV("-p", pid_of(target), "-n", SUM_HITS));
    program_expect_exit(refused, 1);
    program_expect_error(refused, "the file of plugin.so is gone");
    struct program *sonde = sonde_attach_with(
        target, MODE_JUMP, ARGV("--debug-dir", test_path(test, "store"), "-n", SUM_HITS));
    target_finish(target);
    program_expect_exit(sonde, 0);
    sonde_expect_value(sonde, "sum", 45);
}

static void probes_program_in_memfd(struct test *test)
{
    test->unprivileged = true;
    struct program *target = start_command(
        test, ARGV(target_path(test, "from_memory"), "program", target_path(test, "plain")));
    const char *script = "plugin:probed:entry, a.out:probed:return { @[probename] = count(); }";
    sonde_expect_exact(sonde_attach(target, MODE_JUMP, script), target);
}

// The name is the target's argument.
static const struct move {
    const char *name, *target;
} moves[] = {
    {"code", "moves_code"},          {"part", "moves_code"},
    {"whole", "moves_code"},         {"memfd", "moves_code"},
    {"all", "moves_code"},           {"library", "moves_code"},
    {"library,part", "moves_code"},  {"library,whole", "moves_code"},
    {"library,memfd", "moves_code"}, {"static,memfd", "moves_code-static"},
};

#define COUNT_WITH_STACKS COUNT_PROBED "probed:entry { @stacks[ustack(3)] = count(); }"

static struct program *start_mover(struct test *test, const char *more_words)
{
    const struct move *row = test->row;
    return target_start(test, test_format(test, "%s %s%s", row->target, row->name, more_words));
}

static void expect_counts_and_stacks(const struct program *sonde, struct counts counts)
{
    sonde_expect_counts(sonde, counts);
    program_expect_output(sonde, "`work+");
    program_expect_output(sonde, "`main+");
}

static void probes_moved_code(struct test *test)
{
    struct program *target = start_mover(test, "");
    const struct snapshot *before = target_snapshot(target);
    struct program *sonde = sonde_attach(target, test->variant, COUNT_WITH_STACKS);
    const struct counts counts = target_work(target);
    sonde_detach(sonde);
    expect_counts_and_stacks(sonde, counts);
    snapshot_expect_same(before, ASPECTS_BUSY);
}

static void let_move(struct program *target)
{
    target_go(target);
    program_await_output(target, "ready\n");
}

static void probes_move_with_code(struct test *test)
{
    struct program *target = start_mover(test, ",warm,late");
    struct program *sonde = sonde_attach(target, test->variant, COUNT_WITH_STACKS);
    let_move(target);
    const struct counts counts = target_work(target);
    sonde_detach(sonde);
    expect_counts_and_stacks(sonde, counts);
    program_expect_no_error(sonde, "fresh copy");
    target_end(target);
}

// A jump that was left in would lead to memory that has gone.
static void undoes_patches_that_moved(struct test *test)
{
    struct program *target = start_mover(test, ",late");
    struct program *sonde = sonde_attach(target, MODE_JUMP, COUNT_PROBED);
    let_move(target);
    sonde_detach(sonde);
    sonde_expect_exact(sonde_attach(target, MODE_JUMP, COUNT_PROBED), target);
}

static void repairs_patches_that_moved(struct test *test)
{
    struct program *target = start_mover(test, ",late");
    struct program *sonde = sonde_attach(target, MODE_JUMP, COUNT_PROBED);
    const pid_t holder = sonde_holder(sonde);
    let_move(target);
    killing_both(sonde, holder);
    test_await(test, sonde->ended && process_has_ended(test, holder));
    program_expect_exit(sonde_run(test, ARGV("repair", "-p", pid_of(target))), 0);
    sonde = sonde_attach(target, MODE_JUMP, COUNT_PROBED);
    sonde_expect_exact(sonde, target);
    program_expect_no_error(sonde, "repaired");
}

static void keeps_stubs_of_patches_in_shared_pages(struct test *test)
{
    struct program *target = target_start(test, "moves_code memfd,shared,late");
    struct program *sonde = sonde_attach(target, MODE_JUMP, COUNT_PROBED);
    let_move(target);
    program_signal(sonde, SIGINT);
    program_expect_exit(sonde, 1);
    program_expect_error(sonde, "its code cannot be written");
    target_finish(target);
}

static void writes_lost_patches_again(struct test *test)
{
    struct program *target = target_start(test, "moves_code reread,warm,late");
    struct program *sonde = sonde_attach(target, test->variant, COUNT_PROBED);
    let_move(target);
    program_await_error(sonde, "replaced code of moves_code");
    sonde_expect_exact(sonde, target);
}

static void tells_of_patches_lost_just_before_the_end(struct test *test)
{
    struct program *target = target_start(test, "moves_code reread,hasty");
    struct program *sonde = sonde_attach(target, MODE_JUMP, COUNT_PROBED);
    target_finish(target);
    program_expect_exit(sonde, 0);
    program_expect_error(sonde, "replaced code of moves_code");
}

int main(int argc, char **argv)
{
    struct suite suite = suite_begin(argc, argv);
    SUITE_ADD_ROWS_AND_MODES(&suite, attaches_to_program_of_loader, loaders);
    SUITE_ADD_ROWS_AND_MODES(&suite, launches_program_of_loader, loaders);
    SUITE_ADD_ROWS(&suite, reads_library_that_is_still_open, open_files);
    SUITE_ADD(&suite, finds_static_probes_of_closed_library_in_debug_file);
    SUITE_ADD(&suite, probes_program_in_memfd);
    SUITE_ADD_ROWS_AND_MODES(&suite, probes_moved_code, moves);
    SUITE_ADD_ROWS_AND_MODES(&suite, probes_move_with_code, moves);
    SUITE_ADD_ROWS(&suite, undoes_patches_that_moved, moves);
    SUITE_ADD_ROWS(&suite, repairs_patches_that_moved, moves);
    SUITE_ADD(&suite, keeps_stubs_of_patches_in_shared_pages);
    SUITE_ADD_MODES(&suite, writes_lost_patches_again);
    SUITE_ADD(&suite, tells_of_patches_lost_just_before_the_end);
    return suite_run(&suite);
}
