// sonde dump, checked with gdb and eu-stack.
#include "tests/live/harness.h"
#include "tests/live/support/jsonl.h"

#include <limits.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/utsname.h>

static struct program *start_hoard(struct test *test)
{
    struct program *target = target_start(test, "hoard");
    target_await_idle(target);
    return target;
}

static const char *dump(struct program *target)
{
    const char *core = test_path(target->test, "core");
    chmod(test_path(target->test, ""), ACCESSPERMS); // for an unprivileged sonde
    struct program *sonde = sonde_run(target->test, ARGV("dump", "-p", pid_of(target), "-o", core));
    program_expect_exit(sonde, 0);
    program_expect_error(sonde, "was paused for");
    program_expect_error(sonde, "secrets");
    return core;
}

// `subject` is a core file or a process id.
static const char *ask_gdb(struct test *test, const char *subject, const char *commands)
{
    struct program *gdb = program_run(test, ARGV(test_need_program(test, "gdb"), "-nx", "-batch",
                                                 "-iex", "set debuginfod enabled off", "-x",
                                                 test_write_file(test, "commands", commands),
                                                 target_path(test, "hoard"), subject));
    program_expect_exit(gdb, 0);
    return program_output(gdb);
}

static const char *marked_part(struct test *test, const char *output)
{
    const char *start = strstr(output, "<<"), *end = strstr(output, ">>");
    expect(start && end, "gdb did not finish: %s", output);
    return test_format(test, "%.*s", (int)(end - start), start);
}

static void gdb_sees_the_same_stacks(struct test *test)
{
    static const char commands[] =
        FOR_CPU("", "set print address off\n") // gdb's attach moves the pc
        "echo <<\nthread apply all -q backtrace\necho >>\n";
    struct program *target = start_hoard(test);
    const struct snapshot *before = target_snapshot(target);
    const char *core = dump(target);
    snapshot_expect_same(before, ASPECTS_ALL);
    const char *saved = marked_part(test, ask_gdb(test, core, commands));
    assert_int_equal(occurrences(saved, "sleep_at_depth"), 2 + 3 + 4);
    // gdb's own attach makes epoll_wait fail, so the target is not asked for its verdict.
    assert_string_equal(saved, marked_part(test, ask_gdb(test, pid_of(target), commands)));
}

static void eu_stack_opens_it(struct test *test)
{
    struct program *target = start_hoard(test);
    struct program *reader =
        program_run(test, ARGV(test_need_program(test, "eu-stack"), "--core", dump(target)));
    program_expect_exit(reader, 0);
    assert_int_equal(occurrences(program_output(reader), "sleep_at_depth"), 2 + 3 + 4);
    target_finish(target);
}

static void holds_what_no_file_has(struct test *test)
{
    test->unprivileged = test->variant;
    struct program *target = start_hoard(test);
    const long resident = process_status_number(test, target->pid, "VmRSS");
    const char *core = dump(target);
    assert_in_range(process_status_number(test, target->pid, "VmRSS"), 0, resident + 1024);
    const char *told = ask_gdb(test, core,
                               "printf \"%d %s %s %s\\n\", answer, sparse + (128 << 20), guarded, "
                               "shared + 5 * 4096\n");
    expect(strstr(told, "42 middle guarded child\n"), "gdb says: %s", told);
    program_expect_exit(program_run(test, ARGV("grep", "-qF", "the-password", core)), 1);
    struct stat status;
    assert_int_equal(stat(core, &status), 0);
    assert_int_equal(status.st_mode & ALLPERMS, S_IRUSR | S_IWUSR);
    assert_true(status.st_size > 256 << 20 && status.st_blocks * S_BLKSIZE < 16 << 20);
    target_finish(target);
}

// No file on ext4 can be as long as this mapping.
static void leaves_out_untouched_terabytes(struct test *test)
{
    if (*test_read_file(test, "/proc/sys/vm/overcommit_memory") == '2')
        test_skip_unsupported(test, "overcommitted memory");
    struct utsname system;
    uname(&system);
    if (strverscmp(system.release, "6.7") < 0)
        test_skip_unsupported(test, "PAGEMAP_SCAN");
    struct program *target = target_start(test, "hoard 20");
    target_await_idle(target);
    const char *core = dump(target);
    const char *told = ask_gdb(test, core,
                               "printf \"%s %d %s\\n\", vast + (1L << 40) - 2, vast[5L << 40], "
                               "vast + (20L << 40) - 4096\n");
    expect(strstr(told, "across 0 last\n"), "gdb says: %s", told);
    struct stat status;
    assert_int_equal(stat(core, &status), 0);
    assert_in_range(status.st_size, 0, INT64_C(8) << 30);
    target_finish(target);
}

// The kernel marks pages of its own in the same way.
static void tells_only_of_what_the_target_withheld(struct test *test)
{
    struct program *sonde = sonde_run(
        test, ARGV("dump", "-p", pid_of(start_hoard(test)), "-o", test_path(test, "core")));
    program_expect_error(sonde, "without 4.0 KB marked MADV_DONTDUMP");
}

static void shell_dump_shows_no_patch(struct test *test)
{
    static const char commands[] =
        "echo <<\nx/16xb probed\nx/16xb sleep_at_depth\necho >>\n"
        "backtrace\nprint " FOR_CPU("$gs_base", "0") "\ninfo proc mappings\n";
    struct program *target = start_hoard(test);
    const char *plain = marked_part(test, ask_gdb(test, dump(target), commands));
    const char *core = test_path(test, "stopped");
    struct program *shell =
        sonde_start(test, ARGV("shell", "-p", pid_of(target), "-x",
                               test_format(test, "mode=%s", mode_name(test->variant))));
    program_send(shell, "break sleep_at_depth\nbreak probed\nprint 1234 + 1\ncontinue\n");
    program_await_output(shell, "1235");
    target_go(target);
    program_send(shell, test_format(test, "dump %s\n", core));
    program_close_input(shell);
    program_expect_exit(shell, 0);
    const char *told = ask_gdb(test, core, commands);
    assert_string_equal(marked_part(test, told), plain);
    expect(strstr(told, ">>#0  probed (x=") && strstr(told, "$1 = 0\n") && !strstr(told, "memfd"),
           "gdb says: %s", told);
    target_verdict(target);
}

static void shell_dump_takes_quotes_and_a_tilde(struct test *test)
{
    struct program *target = start_hoard(test);
    struct program *shell =
        program_start(test, ARGV("env", test_format(test, "HOME=%s", test_path(test, "")),
                                 sonde_path(test), "shell", "-p", pid_of(target)));
    program_send(shell, test_format(test, "dump ~/one\ndump \"%s\"\n", test_path(test, "and two")));
    program_close_input(shell);
    program_expect_exit(shell, 0);
    assert_string_equal(program_output(program_run(test, ARGV("ls", "-A", test_path(test, "")))),
                        "and two\none\n");
    target_finish(target);
}

static void limit_file_size(void)
{
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){64 << 10, 64 << 10});
}

static void failed_write_leaves_the_old_file(struct test *test)
{
    struct program *target = start_hoard(test);
    const char *core = test_write_file(test, "core", "older");
    struct program *sonde = program_start_prepared(
        test, ARGV(sonde_path(test), "dump", "-p", pid_of(target), "-o", core), limit_file_size);
    program_expect_exit(sonde, 1);
    program_expect_error(sonde, "File too large");
    assert_string_equal(test_read_file(test, core), "older");
    assert_string_equal(program_output(program_run(test, ARGV("ls", "-A", test_path(test, "")))),
                        "core\n");
    target_finish(target);
}

#define UNSHARE "unshare", "--map-root-user", "--mount"

static void checks_free_space_first(struct test *test)
{
    if (program_wait(program_run(test, ARGV(UNSHARE, "true"))) != 0)
        test_skip_unsupported(test, "namespaces for this user");
    static const char command[] = "mount -t tmpfs -o size=8k none \"$1\" && { sleep 1000 & } && "
                                  "\"$0\" dump -p $! -o \"$1\"core; status=$?; kill $!; "
                                  "ls -A \"$1\"; exit $status";
    struct program *sonde = program_run(
        test, ARGV(UNSHARE, "sh", "-c", command, sonde_path(test), test_path(test, "")));
    program_expect_exit(sonde, 1);
    program_expect_error(sonde, "not enough free space");
    assert_string_equal(program_output(sonde), "");
}

static void has_the_ids_of_the_targets_namespace(struct test *test)
{
    if (program_run(test, ARGV(UNSHARE, "--pid", "--fork", "true"))->status)
        test_skip_unsupported(test, "namespaces for this user");
    struct program *outer = program_start(test, ARGV(UNSHARE, "--pid", "--fork", "--kill-child",
                                                     "setsid", target_path(test, "hoard")));
    program_await_output(outer, "ready\n");
    const pid_t pid = process_newest_child(test, outer->pid);
    const char *core = test_path(test, "core");
    program_expect_exit(
        sonde_run(test, ARGV("dump", "-p", test_format(test, "%d", pid), "-o", core)), 0);
    const size_t threads = process_status_number(test, pid, "Threads");
    const char *listed = marked_part(test, ask_gdb(test, core, "echo <<\ninfo threads\necho >>\n"));
    assert_int_equal(occurrences(listed, "LWP "), threads);
    const char *notes = program_output(
        program_run(test, ARGV(test_need_program(test, "eu-readelf"), "--notes", core)));
    assert_int_equal(occurrences(notes, "ppid: 0, pgrp: 1, sid: 1\n"), threads + 1);
    assert_int_equal(occurrences(notes, " pid: 1,"), 2);
}

static void refuses_what_it_would_have_to_wait_for(struct test *test)
{
    struct program *target = start_hoard(test);
    const char *pipe = test_path(test, "pipe");
    assert_int_equal(mkfifo(pipe, S_IRUSR | S_IWUSR), 0);
    struct program *sonde = sonde_run(test, ARGV("dump", "-p", pid_of(target), "-o", pipe));
    program_expect_exit(sonde, 1);
    program_expect_error(sonde, "needs a regular file");
    program_expect_exit(sonde_run(test, ARGV("dump", "-p", pid_of(target))), 2);
    target_finish(target);
}

static void keeps_a_symbolic_link(struct test *test)
{
    struct program *target = start_hoard(test);
    const char *link = test_path(test, "link");
    assert_int_equal(symlink(test_write_file(test, "core", "older"), link), 0);
    struct program *sonde = sonde_run(test, ARGV("dump", "-p", pid_of(target), "-o", link));
    program_expect_exit(sonde, 1);
    program_expect_error(sonde, "it is a symbolic link");
    assert_string_equal(test_read_file(test, link), "older");
    target_finish(target);
}

static void checks_the_name_before_the_pause(struct test *test)
{
    struct program *target = start_hoard(test);
    const char *longest = test_path(test, test_format(test, "%0*d", NAME_MAX, 0));
    const long switches = process_status_number(test, target->pid, "voluntary_ctxt_switches");
    for (const char *const *name =
             ARGV("", test_path(test, "absent/"), test_format(test, "%s0", longest));
         *name; name++)
        program_expect_exit(sonde_run(test, ARGV("dump", "-p", pid_of(target), "-o", *name)), 1);
    program_expect_exit(sonde_run(test, ARGV("dump", "-p", pid_of(target), "-o", "-")), 2);
    assert_int_equal(process_status_number(test, target->pid, "voluntary_ctxt_switches"), switches);
    program_expect_exit(sonde_run(test, ARGV("dump", "-p", pid_of(target), "-o", longest)), 0);
    target_finish(target);
}

static void prints_every_stack(struct test *test)
{
    struct program *target = start_hoard(test);
    const struct snapshot *before = target_snapshot(target);
    for (const char *const *format = ARGV("text", "jsonl"); *format; format++) {
        struct program *sonde =
            sonde_run(test, ARGV("dump", "--stacks", "-p", pid_of(target), "--format", *format));
        program_expect_exit(sonde, 0);
        assert_int_equal(occurrences(program_output(sonde), "sleep_at_depth"), 2 + 3 + 4);
        for (const pid_t *tid = process_threads(test, target->pid); *tid; tid++)
            program_expect_output(
                sonde, test_format(test, **format == 't' ? "thread %d (" : "\"tid\":%d,", *tid));
    }
    snapshot_expect_same(before, ASPECTS_ALL);
    target_finish(target);
}

static void prints_the_stack_of_a_stuck_thread(struct test *test)
{
    struct program *target = target_start(test, "stuck");
    struct program *sonde =
        sonde_run(test, ARGV("dump", "--stacks", "-p", pid_of(target), "--format", "jsonl"));
    program_expect_exit(sonde, 0);
    jsonl_expect(sonde, "map(.uninterruptible)", "[null,true]");
    jsonl_expect(sonde, ".[1].name", "\"a\\\\b\\nc\"");
    // /proc does not show a link register.
    jsonl_expect(sonde, ".[1].stack[1:3]", FOR_CPU("[\"wait_for_child\",\"get_stuck\"]", "[]"));
    target_finish(target);
}

static void stuck_thread_does_not_wait_for_the_reader(struct test *test)
{
    struct program *target = target_start(test, "stuck");
    const char *pipe = test_path(test, "unread");
    assert_int_equal(mkfifo(pipe, S_IRUSR | S_IWUSR), 0);
    struct program *sonde =
        sonde_start(test, ARGV("dump", "--stacks", "-p", pid_of(target), "-o", pipe));
    program_await_error(sonde, "was paused");
    target_finish(target);
    program_expect_output(program_run(test, ARGV("cat", pipe)), FOR_CPU("wait_for_child", "vfork"));
    program_expect_exit(sonde, 0);
}

static void leaves_sparse_shared_memory_sparse(struct test *test)
{
    test->unprivileged = true;
    struct program *target = target_start(test, "sparse_shared");
    chmod(test_path(test, ""), ACCESSPERMS);
    struct program *sonde =
        sonde_run(test, ARGV("dump", "-p", pid_of(target), "-o", test_path(test, "core")));
    program_expect_exit(sonde, 0);
    target_finish(target);
    program_expect_error(sonde, "of shared memory that it has not touched");
}

int main(int argc, char **argv)
{
    struct suite suite = suite_begin(argc, argv);
    SUITE_ADD(&suite, gdb_sees_the_same_stacks);
    SUITE_ADD(&suite, eu_stack_opens_it);
    SUITE_ADD(&suite, has_the_ids_of_the_targets_namespace);
    SUITE_ADD(&suite, holds_what_no_file_has);
    suite_add(&suite, holds_what_no_file_has, NULL, true, "holds_what_no_file_has/unprivileged");
    SUITE_ADD(&suite, leaves_out_untouched_terabytes);
    SUITE_ADD(&suite, tells_only_of_what_the_target_withheld);
    SUITE_ADD_MODES(&suite, shell_dump_shows_no_patch);
    SUITE_ADD(&suite, shell_dump_takes_quotes_and_a_tilde);
    SUITE_ADD(&suite, failed_write_leaves_the_old_file);
    SUITE_ADD(&suite, checks_free_space_first);
    SUITE_ADD(&suite, refuses_what_it_would_have_to_wait_for);
    SUITE_ADD(&suite, keeps_a_symbolic_link);
    SUITE_ADD(&suite, checks_the_name_before_the_pause);
    SUITE_ADD(&suite, prints_every_stack);
    SUITE_ADD(&suite, prints_the_stack_of_a_stuck_thread);
    SUITE_ADD(&suite, stuck_thread_does_not_wait_for_the_reader);
    SUITE_ADD(&suite, leaves_sparse_shared_memory_sparse);
    return suite_run(&suite);
}
