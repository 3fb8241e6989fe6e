// The shell on the distribution's redis, which has no debug information.
#include "tests/live/harness.h"
#include "tests/live/support/redis.h"

static void snap_reaches_a_key(struct test *test)
{
    struct redis redis = redis_start(test);
    struct program *shell = sonde_start(test, ARGV("shell", "-p", pid_of(redis.server)));
    program_send(shell, "struct object { unsigned type : 4, rest : 28; int count; char *text; }\n"
                        "snap lookupKeyWrite\n");
    program_await_output(shell, "matched 1 probe");
    assert_string_equal(redis_repeat(&redis, 3, "incr", "visits"), "3");
    program_send(shell, "args\nprint *(struct object *)arg1\nbacktrace\ndisas\n");
    program_close_input(shell);
    program_expect_exit(shell, 0);
    program_expect_output(shell, FOR_CPU("rsi", "x1 ") "  pointer  arg1 = 0x");
    program_expect_output(shell, " \"visits\"}");
    program_expect_output(shell, " in processCommand+0x");
    program_expect_output(shell, " in main+0x");
    program_expect_output(shell, "`lookupKeyWrite:\n=>");
    redis_stop(&redis);
}

static void args_finds_text(struct test *test)
{
    struct redis redis = redis_start(test);
    struct program *shell = sonde_start(test, ARGV("shell", "-p", pid_of(redis.server)));
    program_send(shell, "break createStringObject if arg1 == 6\ncontinue\nargs\n");
    program_close_input(shell);
    program_await_output(shell, "matched 1 probe");
    assert_string_equal(redis_repeat(&redis, 1, "incr", "visits"), "1");
    program_expect_exit(shell, 0);
    program_expect_output(shell, FOR_CPU("rdi", "x0 ") "  string   arg0 = 0x");
    program_expect_output(shell, " \"visits\\r\\n");
    program_expect_output(shell, FOR_CPU("rsi", "x1 ") "  number   arg1 = 6\n");
    redis_stop(&redis);
}

int main(int argc, char **argv)
{
    struct suite suite = suite_begin(argc, argv);
    SUITE_ADD(&suite, snap_reaches_a_key);
    SUITE_ADD(&suite, args_finds_text);
    return suite_run(&suite);
}
