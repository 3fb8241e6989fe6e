// The shell's finish, next, step and their kin.
#include "tests/live/harness.h"
#include "tests/live/support/commander.h"

// Each stop shows its line of source, and so the comment on it.
static const struct walk {
    const char *name, *target, *place;
    const char *moves[8][2]; // commands, and what they must print
} walks[] = {
    {"over_calls",
     "errands",
     "probed",
     {{"next", "calls directly"}, {"next", "calls indirectly"}, {"n", "// counts"}}},
    {"into_calls",
     "errands",
     "probed",
     {{"step 2", "// weighs"},
      {"next 3", "calls indirectly"},
      {"step", "// weighs"},
      {"finish", "returned 21 after"}}},
    {"by_instruction",
     "errands",
     "probed",
     {{"si", "<probed+" FOR_CPU("0x1", "0x4") ">: mov"},
      {"advance weigh\nstepi 2\nfinish", "returned 1 after"},
      {"nexti 5", "calls indirectly"},
      {"si 3\nbt 1", "#0  weigh"},
      {"si 40\nbt 1", "#0  "}}},
    {"over_a_recursive_call",
     "errands",
     "depth if n == 490",
     {{"next 2\nni 5\nprint n + 100000", "100490"},
      {"print " FOR_CPU("$rax", "$x0") " + 200000", "200489"}}},
    {"to_a_place",
     "errands",
     "probed",
     {{"until 47", "// counts"}, {"advance weigh", "// delivers"}, {"until\nuntil", "depth(500)"}}},
    {"by_instruction_in_go", "go_stack", "main.probed", {{"si 3", "=> "}, {"ni 20", "=> "}}},
    {"over_recursion",
     "errands",
     "depth if n == 490",
     {{"next 2", "// recurses"}, {"next", "// comes back"}, {"print below + 100000", "100489"}}},
    {"out_of_recursion",
     "errands",
     "depth if n == 490",
     {{"finish", "returned 490 after"}, {"up\nfinish", "returned 492 after"}}},
    {"to_a_handler",
     "errands",
     "thrower",
     {{"finish", "cut the call short"}, {"next", "delivered++"}}},
    {"to_a_longjmp", "errands", "jumper", {{"finish", "cut the call short"}, {"", "// lands"}}},
    {"out_of_inlined_code",
     "plain",
     "probed",
     {{"finish", "[inlined]"}, {"finish", "no result to show"}, {"", "main ()"}}},
    {"among_threads", "threads", "probed", {{"finish", "returned"}, {"next", "threads.c"}}},
    {"with_signals_blocked",
     "signals_blocked",
     "probed",
     {{"finish", "returned"}, {"next 3", ".c:"}}},
    {"through_go", "go_stack", "main.probed", {{"next 2", "go_stack.go"}, {"finish", "returned"}}},
};

static void walks_on(struct test *test)
{
    const struct walk *walk = test->row;
    struct program *target = target_start(test, walk->target);
    struct program *shell = commander_attach(target, test->variant);
    commander_expect(shell, test_format(test, "tbreak %s\ncontinue\n", walk->place), "matched");
    target_go(target);
    commander_expect(shell, "probes\n", "no probes are enabled");
    for (size_t i = 0; walk->moves[i][0]; i++)
        commander_expect(shell, test_format(test, "%s\n", walk->moves[i][0]), walk->moves[i][1]);
    commander_leave(shell, 0);
    target_verdict(target);
    target_end(target);
}

static void ends_a_step_at_a_break(struct test *test)
{
    struct program *target = target_start(test, "errands");
    struct program *shell = commander_attach(target, test->variant);
    commander_expect(shell, "break probed\ncontinue\n", "matched");
    target_go(target);
    commander_expect(shell, "break weigh\nfinish\n", "stopped at break 2");
    commander_expect(shell, "delete\ncontinue\n", "deleted 2");
    target_verdict(target);
    commander_leave(shell, 0);
}

static void changes_what_the_thread_goes_on_with(struct test *test)
{
    struct program *target = target_start(test, "plain");
    struct program *shell = commander_attach(target, test->variant);
    commander_expect(shell, "tbreak probed\ncontinue\n", "matched");
    target_go(target);
    commander_expect(shell, "set x = 1000\nfinish\n", "returned 3001");
    commander_leave(shell, 0);
    program_await_output(target, "FAIL wrong result");
}

int main(int argc, char **argv)
{
    struct suite suite = suite_begin(argc, argv);
    SUITE_ADD_ROWS_AND_MODES(&suite, walks_on, walks);
    SUITE_ADD_MODES(&suite, ends_a_step_at_a_break);
    SUITE_ADD_MODES(&suite, changes_what_the_thread_goes_on_with);
    return suite_run(&suite);
}
