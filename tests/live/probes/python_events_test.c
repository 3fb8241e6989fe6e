// Python's entries, returns, raises and lines, against sys.setprofile and sys.settrace.
#include "tests/live/harness.h"
#include "tests/live/support/call_counts.h"
#include "tests/live/support/pythons.h"

#include <string.h>
#include <unistd.h>

#define CALLS_OF(module)                                                                           \
    "py$target:" module "::entry, py$target:" module "::return, py$target:" module "::raise"
#define CALLS CALLS_OF("call_kinds") COUNT_BY_NAME
#define CALL_KEYS "^(entry|return|raise)\\|call_kinds\\|"
#define SHARED_LIBRARY LIBRARY_DIRECTORY "/libpython3.11.so.1.0"

enum { MANY = 10000 };

static const char *const *command(struct test *test, const struct python *python, const char *how)
{
    return joined(test, ARGV(python_path(test, python), target_path(test, "python_calls.py")),
                  ARGV(how));
}

static struct program *start(struct test *test, const char *how)
{
    struct program *target = program_start(test, command(test, test->row, how));
    program_await_output(target, "ready\n");
    return target;
}

static const char *finish(struct program *target)
{
    program_send(target, "\n");
    program_expect_exit(target, 0);
    return program_output(target);
}

static const char *trace(struct program *target, const char *script)
{
    struct program *sonde = sonde_attach(target, MODE_JUMP, script);
    finish(target);
    program_expect_exit(sonde, 0);
    return program_output(sonde);
}

// Profiling changes which instructions run, so both ways are traced.
static void counts_calls(struct test *test)
{
    struct program *profiled = start(test, "calls");
    const char *got = trace(profiled, CALLS), *expected = program_output(profiled);
    counts_expect_same(test, (struct count_comparison){expected, got, CALL_KEYS, .least = MANY});
    got = trace(start(test, "plain"), CALLS);
    counts_expect_same(test, (struct count_comparison){expected, got, CALL_KEYS, .least = MANY});
}

// sys.settrace has some lines begin again that have not: in 3.9 when an exception leaves a `with`,
// and from 3.13 when throw() comes to an await. The program marks them.
static const char *repeated_lines(struct test *test)
{
    const unsigned minor = ((const struct python *)test->row)->minor;
    const char *mark = minor == 9 ? "again in 3.9" : minor >= 13 ? "again from 3.13" : NULL;
    char *source = test_own(test, strdup(test_read_file(test, target_path(test, "call_kinds.py"))));
    const char *lines = "0";
    for (int number = 1; mark && source; number++)
        if (strstr(strsep(&source, "\n"), mark))
            lines = test_format(test, "%s|%d", lines, number);
    return test_format(test, "^(%s)\\|", lines);
}

static void counts_lines(struct test *test)
{
    const char *expected = finish(start(test, "lines"));
    const char *got = trace(start(test, "plain"), "line$target::call_kinds.py:*" COUNT_BY_NAME);
    counts_expect_same(test, (struct count_comparison){expected, got,
                                                       "^[0-9]+\\|call_kinds\\|call_kinds.py$",
                                                       repeated_lines(test), .least = MANY});
}

static void follows_a_launch_and_its_children(struct test *test)
{
    const char *expected = finish(start(test, "calls"));
    struct program *sonde =
        sonde_start(test, joined(test,
                                 ARGV("--follow", "-n",
                                      "py:call_kinds::entry, py:call_kinds::return, "
                                      "py:call_kinds::raise" COUNT_BY_NAME,
                                      "--"),
                                 command(test, test->row, "forks")));
    program_await_output(sonde, "ready\n");
    // The import is traced too, which runs the bodies of classes and the decorator.
    counts_expect_same(
        test, (struct count_comparison){expected, finish(sonde), CALL_KEYS,
                                        "\\|(<module>|decorator|Thing|(Thing.)?Inner|Mortal)$",
                                        .times = 3, .least = MANY});
}

static void counts_calls_that_go_too_deep(struct test *test)
{
    struct program *target = start(test, "deep");
    const char *got = trace(target, CALLS);
    counts_expect_same(
        test, (struct count_comparison){program_output(target), got, CALL_KEYS, .least = 1000});
}

static void names_exceptions(struct test *test)
{
    const char *got = trace(start(test, "plain"),
                            "py$target:call_kinds::raise { @[probefunc, exception] = count(); }"
                            "END { printa(\"%s %s %@d\\n\", @); }");
    static const char *const lines[] = {
        "fails ValueError 450\n",
        "cleans_up KeyError 450\n",
        "raises_again KeyError 450\n",
        "catches_another ValueError 450\n",
        "Thing.missing AttributeError 450\n",
        "counts GeneratorExit 600\n",
        "guarded GeneratorExit 450\n",
        "waits CancelledError 300\n",
        "consume KeyError 150\n",
    };
    for (size_t i = 0; i < COUNT_OF(lines); i++)
        expect(strstr(got, lines[i]), "no line is %s", lines[i]);
}

static void serves_static_probes(struct test *test)
{
    struct program *target = start(test, "calls");
    const char *got =
        trace(target, "python$target:::function-entry, python$target:::function-return"
                      " /basename(copyinstr(arg0)) == \"call_kinds.py\" &&"
                      " (arg2 > 0 || probename == \"function-return\")/"
                      " { @[probename, copyinstr(arg1)] = count(); }"
                      " END { printf(\"\\n\"); printa(\"%s|call_kinds|%s %@d\\n\", @); }");
    counts_expect_same(test, (struct count_comparison){
                                 program_output(target), got, "^function-[a-z]+\\|call_kinds\\|",
                                 "made_|<module>", .unqualified = true, .least = MANY});
}

// The loader announces a library before it has relocated the table.
static void follows_a_library_that_is_opened(struct test *test)
{
    if (access(SHARED_LIBRARY, R_OK) != 0)
        test_skip_without(test, SHARED_LIBRARY);
    struct program *host =
        program_start(test, ARGV(target_path(test, "python_host"), SHARED_LIBRARY,
                                 target_path(test, "python_calls.py"), "calls"));
    program_await_output(host, "host\n");
    struct program *sonde = sonde_attach_with(host, MODE_JUMP, ARGV("-Z", "-n", CALLS));
    program_send(host, "\n");
    program_await_output(host, "ready\n");
    const char *expected = finish(host);
    program_expect_exit(sonde, 0);
    counts_expect_same(
        test, (struct count_comparison){expected, program_output(sonde), CALL_KEYS,
                                        "\\|(<module>|decorator|Thing|Thing.Inner|Mortal)$",
                                        .least = MANY});
}

static void leaves_nothing(struct test *test)
{
    struct program *target = start(test, "spin");
    const struct snapshot *before = snapshot_take(test, target->pid);
    for (int round = 0; round < 3; round++) {
        struct program *sonde =
            sonde_attach(target, MODE_JUMP,
                         "py$target:call_kinds:plain:return, line$target::call_kinds.py:10"
                         " /++hits == 100/ { exit(0); }");
        program_expect_exit(sonde, 0);
        snapshot_expect_same(before, ASPECTS_BUSY);
    }
    finish(target);
}

static void expect_refusal(struct test *test, const char *const argv[], const char *reason)
{
    struct program *target = program_start(test, argv);
    program_await_output(target, "ready\n");
    struct program *sonde = sonde_run(test, ARGV("-p", pid_of(target), "-n", CALLS));
    assert_int_not_equal(sonde->status, 0);
    program_expect_error(sonde, reason);
    finish(target);
}

static void refuses_an_unknown_version(struct test *test)
{
    expect_refusal(test, command(test, &python_unknown, "deep"), "Python 3.15");
}

static void refuses_a_jit(struct test *test)
{
    const struct python *python = array_find(row, pythons, row->minor == 14);
    expect_refusal(test, joined(test, ARGV("env", "PYTHON_JIT=1"), command(test, python, "deep")),
                   "its JIT");
}

int main(int argc, char **argv)
{
    struct suite suite = suite_begin(argc, argv);
    SUITE_ADD_ROWS(&suite, counts_calls, pythons);
    SUITE_ADD_ROWS(&suite, counts_lines, pythons);
    SUITE_ADD_ROWS(&suite, follows_a_launch_and_its_children, pythons);
    SUITE_ADD_ROWS(&suite, counts_calls_that_go_too_deep, pythons);
    SUITE_ADD_ROWS(&suite, names_exceptions, pythons);
    SUITE_ADD_ROWS(&suite, serves_static_probes, pythons);
    SUITE_ADD_ROWS(&suite, leaves_nothing, pythons);
    SUITE_ADD(&suite, follows_a_library_that_is_opened);
    SUITE_ADD(&suite, refuses_an_unknown_version);
    SUITE_ADD(&suite, refuses_a_jit);
    return suite_run(&suite);
}
