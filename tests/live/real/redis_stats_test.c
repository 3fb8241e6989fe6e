// sonde stats on the distribution's stripped redis.
#include "tests/live/harness.h"
#include "tests/live/support/jsonl.h"
#include "tests/live/support/redis.h"

static void expect_commands(struct test *test, const char *const words[])
{
    struct redis redis = redis_start(test);
    struct program *sonde = jsonl_attach(redis.server, "stats", words);
    assert_string_equal(redis_repeat(&redis, 1000, "incr", "key"), "1000");
    assert_string_equal(redis_repeat(&redis, 500, "get", "key"), "1000");
    sonde_detach(sonde);
    // getCommand is nothing but a tail jump.
    jsonl_expect(
        sonde, "INDEX(.function) | [.processCommand, .incrCommand, .getCommand] | map(.completed)",
        "[1500,1000,500]");
    jsonl_expect_true(sonde,
                      "all(.[]; .errors == 0 and .self_ns <= .total_ns) and (INDEX(.function)"
                      " | .processCommand.self_ns <= .processCommand.total_ns -"
                      " .incrCommand.total_ns - .getCommand.total_ns)");
    redis_stop(&redis);
}

static void times_commands(struct test *test)
{
    expect_commands(test, ARGV("a.out:*Command", "--budget", "incrCommand.calls==1000"));
}

static void times_every_function(struct test *test)
{
    expect_commands(test, ARGV("a.out:*"));
}

int main(int argc, char **argv)
{
    struct suite suite = suite_begin(argc, argv);
    SUITE_ADD_MODES(&suite, times_commands);
    SUITE_ADD(&suite, times_every_function);
    return suite_run(&suite);
}
