// The shell on a server that has no debug information.
#include "tests/live/harness.h"
#include "tests/live/support/commander.h"
#include "tests/live/support/redis.h"

static void stops_and_snaps_under_load(struct test *test)
{
    enum { REQUESTS = 2000 };
    const struct redis redis = redis_start(test);
    const struct snapshot *before = snapshot_take_settled(test, redis.server->pid, ASPECTS_BUSY);
    struct program *shell = commander_attach(redis.server, test->variant);
    commander_expect(shell,
                     "trace incrCommand:entry { @[\"incr\"] = count(); }\nbreak incrCommand\n",
                     "break 2: matched 1 probe");
    struct program *load = redis_start_load(&redis, REQUESTS, "counter");
    commander_expect(shell, "continue\n", "stopped at break 2");
    commander_expect(shell, "backtrace\n", "processCommand");
    commander_expect(shell, "finish\n", "returned");
    program_send(shell, "next\n");
    program_await_error(shell, "no source lines");
    commander_expect(shell, "delete 2\nsnap processCommand\n", "snap 3: copied");
    program_expect_exit(load, 0);
    commander_expect(shell, "backtrace\n", "aeMain");
    commander_expect(shell, "args\n", "arg0");
    commander_leave(shell, 1);
    sonde_expect_value(shell, "incr", REQUESTS);
    snapshot_await_same(before, ASPECTS_BUSY);
    redis_stop(&redis);
}

int main(int argc, char **argv)
{
    struct suite suite = suite_begin(argc, argv);
    SUITE_ADD_MODES(&suite, stops_and_snaps_under_load);
    return suite_run(&suite);
}
