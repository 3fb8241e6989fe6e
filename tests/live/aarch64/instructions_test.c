// How many instructions probes add to a call. It needs a counter of them, which real processors
// have, and so does the `counting` machine of tests/aarch64/boot. VERBOSE=1 shows the figures.
#include "tests/live/harness.h"

#define AT(name) " pid$target::probed:" #name " "

struct cost {
    const char *name;
    const char *script; // NULL for `sonde stats`
    long most;
};

static const struct cost costs[] = {
    {"count_at_entry", AT(entry) "{ @ = count(); }", 60},
    {"false_predicate", AT(entry) "/arg0 == -1/ { @ = count(); }", 60},
    {"count_at_return", AT(return ) "{ @ = count(); }", 60},
    {"sum", AT(entry) "{ @ = sum(arg0); }", 60},
    {"count_by_integer", AT(entry) "{ @[arg0] = count(); }", 200},
    {"timing_by_hand",
     AT(entry) "{ self->t = timestamp; }" //
     AT(return ) "/self->t/ { @ = quantize(timestamp - self->t); self->t = 0; }",
     260},
    {"duration", AT(return ) "{ @ = quantize(duration); }", 400},
    {"stats", NULL, 600},
    {"general_path", AT(entry) "{ seen[arg0] = 1; }", 1500},
};

static void call_gains_few(struct test *test)
{
    const struct cost *cost = test->row;
    struct program *target = target_start(test, "metered");
    if (strstr(program_output(target), "no counter"))
        test_skip_unsupported(test, "a counter of instructions");
    struct program *sonde = cost->script
                                ? sonde_attach(target, MODE_JUMP, cost->script)
                                : sonde_start(test, ARGV("stats", "-p", pid_of(target), "probed"));
    if (!cost->script)
        sonde_await_armed(sonde);
    target_finish(target);
    program_expect_exit(sonde, 0);
    const long gained = program_number(target, "gained ");
    print_message("instructions: %-18s %5ld\n", cost->name, gained);
    expect(gained > 0 && gained <= cost->most, "a call gained %ld instructions", gained);
}

int main(int argc, char **argv)
{
    struct suite suite = suite_begin(argc, argv);
    SUITE_ADD_ROWS(&suite, call_gains_few, costs);
    return suite_run(&suite);
}
