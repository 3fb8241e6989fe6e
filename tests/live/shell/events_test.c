// The shell's watch, catch and return.
#include "tests/live/harness.h"
#include "tests/live/support/commander.h"

static struct program *stop_at(struct program *target, const char *place)
{
    struct program *shell = commander_attach(target, target->test->variant);
    commander_expect(shell, test_format(target->test, "tbreak %s\n", place), "matched");
    target_go(target);
    commander_expect(shell, "continue\n", "stopped at");
    return shell;
}

static void watches_a_heap_member(struct test *test)
{
    struct program *target = target_start(test, "watched dangling");
    struct program *shell = stop_at(target, "charge");
    commander_expect(shell, "watch order->total\n", "watch 2: order->total, 8 bytes at 0x");
    commander_expect(shell, "continue\n", "stopped at watch 2");
    program_await_output(shell, "order->total: 0 -> 5, by watched`charge");
    // On AArch64 the write is still to come.
    commander_expect(shell, "set order->total = 100\ncontinue\n",
                     "order->total: " FOR_CPU("100 -> 106", "5 -> 11"));
    commander_expect(shell, "continue\n", FOR_CPU("106", "11") " -> -1, by watched`scribble");
    commander_expect(shell, "bt\n", "main");
    commander_expect(shell, "probes\n", "watch  watchpoint");
    commander_leave(shell, 0);
    target_verdict(target);
}

// The writer's frame has no `order`.
static void condition_uses_the_frame_that_set_it(struct test *test)
{
    struct program *target = target_start(test, "watched dangling");
    struct program *shell = stop_at(target, "charge");
    commander_expect(shell,
                     "watch order->total if order->total < 0 && order->id == 42 && amount == 5\n",
                     "watch 2");
    commander_expect(shell, "continue\n", "order->total: 11 -> -1");
    commander_leave(shell, 0);
    target_verdict(target);
}

static const struct place {
    const char *name, *commands, *seen;
} places[] = {
    {"global", "watch config.limit\ncontinue\ncontinue\n", "config.limit: 20 -> -3"},
    {"old_value", "watch config.limit if arg1 == 20\ncontinue\n", "config.limit: 20 -> -3"},
    {"new_condition", "watch config.limit\ncondition 2 config.limit < 0\ncontinue\n", "20 -> -3"},
    {"bit_field", "watch config.other\ncontinue\n", "config.other: 2 -> 9"},
    {"enum", "watch config.phase\ncontinue\n", "config.phase: IDLE -> BUSY"},
    {"float", "watch config.ratio if config.ratio > 2\ncontinue\n", "config.ratio: 0.5 -> 2.25"},
    {"array", "watch words\ncontinue\n", "words, from byte 16: 0x0 -> 0x7"},
    {"thread_local", "watch own\ncontinue\n", "own: 0 -> -3"},
    {"read", "awatch too_many[0]\ncontinue\n", "too_many[0]: 0, by watched`configure"},
    {"freed", "watch words\nwatch level\ndelete 2\nwatch config.ratio\ncontinue\n", "0.5 -> 2.25"},
    // The write is displaced by the jump at the entry.
    {"in_a_stub", "trace configure:entry { @ = count(); }\nwatch config.limit\ncontinue\n",
     "10 -> 20"},
};

static void watches(struct test *test)
{
    const struct place *place = test->row;
    struct program *target = target_start(test, "watched");
    struct program *shell = stop_at(target, "configure");
    commander_expect(shell, place->commands, place->seen);
    commander_leave(shell, 0);
    target_verdict(target);
}

static void stops_the_bad_writer(struct test *test)
{
    struct program *target = target_start(test, "watched blocked");
    struct program *shell = commander_attach(target, MODE_JUMP);
    commander_expect(shell, "watch level if level < 0\n", "watch 1");
    target_go(target);
    commander_expect(shell, "continue\n", " -> -7, by watched`corrupt");
    commander_leave(shell, 0);
    target_verdict(target);
    assert_int_equal(program_number(shell, "thread "),
                     program_number(target, "the bad thread is "));
}

static const struct mistake {
    const char *name, *target, *place, *commands, *error;
} mistakes[] = {
    {"register", "watched dangling", "charge", "watch amount\n", "is not in memory"},
    {"too_many", "watched", "configure", "watch words\nwatch packed\n", "the processor has 4"},
    {"nothing_thrown", "watched", "configure", "catch throw\n", "nothing that can throw"},
    {"in_memory", "victim", "expand", "return 0\n", "its result is in memory"},
    {"inlined", "victim", "twice", "return 0\n", "is inlined here"},
    {"no_value", "victim", "fetch", "return\n", "give a value"},
};

static void refuses(struct test *test)
{
    const struct mistake *mistake = test->row;
    struct program *target = target_start(test, mistake->target);
    struct program *shell = stop_at(target, mistake->place);
    program_send(shell, mistake->commands);
    program_await_error(shell, mistake->error);
    commander_leave(shell, 1);
}

static const struct leaving {
    const char *name, *target, *place, *commands, *seen;
} leavings[] = {
    {"entry", "victim", "fetch", "return -args.key - 1\n", "fetch -2 6 errno 0 forward 101 "},
    {"at_return", "victim", "fetch:return", "return retval + 1\n", "fetch 6 6 "},
    {"void", "victim", "note", "return\n", "runs 3 "},
    {"float", "victim", "ratio", "return 9\n", "ratio 9 "},
    {"struct", "victim", "split", "return spare\n", "split 77 0.25 "},
    {"outer_frame", "victim", "fetch if key == 11", "up\nreturn 1000\n", "middle 1011 "},
    {"go", "go_victim", "main.load", "return 7, io.EOF\n", "load 7 EOF false true"},
};

static void returns(struct test *test)
{
    const struct leaving *leaving = test->row;
    struct program *target = target_start(test, leaving->target);
    struct program *shell = stop_at(target, leaving->place);
    program_send(shell, leaving->commands);
    commander_leave(shell, 0);
    program_await_output(target, "done\n");
    program_expect_output(target, leaving->seen);
    target_end(target);
}

static const struct thrower {
    const char *name, *target, *seen, *caller;
} throws[] = {
    {"cxx", "cxx_throw", "throws ", "probed"},
    {"rust", "rust_panic", "rust_panic", "main"},
    {"go", "go_victim", "gopanic", "main.fail"},
};

static void catches_throws(struct test *test)
{
    const struct thrower *row = test->row;
    struct program *target = target_start(test, row->target);
    struct program *shell = commander_attach(target, MODE_JUMP);
    commander_expect(shell, "catch throw\n", "catch 1: matched");
    target_go(target);
    commander_expect(shell, "continue\n", "stopped at catch 1");
    program_await_output(shell, row->seen);
    commander_expect(shell, "bt\n", row->caller);
    commander_leave(shell, 0);
    target_end(target);
}

// A new probe takes a hold, which must neither wait for a chilled thread nor cut its time short.
static void a_hold_leaves_a_chill_whole(struct test *test)
{
    struct program *target = target_start(test, "victim timed");
    struct program *shell = commander_attach(target, MODE_JUMP);
    commander_expect(shell,
                     "trace fetch:entry /stringof(args.tenant) == \"acme\"/"
                     " { printf(\"chilled\\n\"); chill(1500000000); override(-9); }\n",
                     "matched");
    target_go(target);
    program_await_output(shell, "chilled");
    commander_expect(shell, "trace ratio:entry { @ = count(); }\n", "matched");
    const char *line = program_await_line(target, "acme: -9 after ");
    assert_true(strtol(line + strlen("acme: -9 after "), NULL, 10) >= 1500);
    commander_leave(shell, 0);
    target_end(target);
}

int main(int argc, char **argv)
{
    struct suite suite = suite_begin(argc, argv);
    SUITE_ADD_MODES(&suite, watches_a_heap_member);
    SUITE_ADD(&suite, condition_uses_the_frame_that_set_it);
    SUITE_ADD_ROWS(&suite, watches, places);
    SUITE_ADD(&suite, stops_the_bad_writer);
    SUITE_ADD_ROWS(&suite, refuses, mistakes);
    SUITE_ADD_ROWS_AND_MODES(&suite, returns, leavings);
    SUITE_ADD_ROWS(&suite, catches_throws, throws);
    SUITE_ADD(&suite, a_hold_leaves_a_chill_whole);
    return suite_run(&suite);
}
