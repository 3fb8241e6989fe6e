// Probes on Lua's functions and lines, in every build that sonde knows.
#include "tests/live/harness.h"
#include "tests/live/support/luas.h"
#include "tests/live/support/redis.h"

#include <signal.h>

#define SCRIPT "lua_events.lua"

// Runs the cases to their end, and leaves the target running.
static struct program *trace_cases(struct program *target, struct program *sonde, const char *cases)
{
    program_send(target, cases);
    for (long i = occurrences(cases, "\n"); i > 0; i--)
        program_await_output(target, "done\n");
    sonde_detach(sonde);
    return sonde;
}

static struct program *trace_with(struct program *target, enum mode mode, const char *cases,
                                  const char *const arguments[])
{
    return trace_cases(target, sonde_attach_with(target, mode, arguments), cases);
}

// Gives only what the script prints.
static const char *trace(struct program *target, const char *cases, const char *script)
{
    struct program *sonde =
        sonde_start(target->test, ARGV("-q", "-p", pid_of(target), "-n", script, "-n",
                                       "tick-5ms /!said/ { said = 1; printf(\"armed\\n\"); }"));
    program_await_output(sonde, "armed\n");
    return program_output(trace_cases(target, sonde, cases)) + strlen("armed\n");
}

// Expects sonde's lines "counted KEY COUNT" to be just those of the hook whose keys begin that way.
static void expect_counts_of_hook(const char *found, const char *hooked, const char *prefix)
{
    long keys = 0;
    for (const char *line = hooked; (line = strstr(line, prefix)); line++, keys++) {
        const size_t length = strcspn(line, "\n") + 1;
        expect(memmem(found, strlen(found), line, length), "sonde did not give %.*s", (int)length,
               line);
    }
    expect(keys >= 20, "the hook counted too little");
    assert_int_equal(occurrences(found, prefix), keys);
}

// A clause for each function, by the line that defines it.
static const char *count_calls(struct test *test, const char *hooked)
{
    static const char prefix[] = "counted call";
    SCOPED_TEXT struct text script = {0};
    for (const char *line = hooked; (line = strstr(line, prefix)); line++) {
        const long number = strtol(line + strlen(prefix), NULL, 10);
        text_printf(&script, "lua$target:lua_work.lua:%ld:entry { @[%ld] = count(); }\n", number,
                    number);
    }
    return test_format(test, "%s END { printa(\"%s%%d %%@d\\n\", @); }", text_string(&script),
                       prefix);
}

static const char count_lines[] = "line$target::lua_work.lua:* { @[probename] = count(); }"
                                  "END { printa(\"counted line%s %@d\\n\", @); }";

static const char *run_hooked(struct program *target)
{
    program_send(target, "hooked\n");
    program_await_output(target, "done\n");
    return test_format(target->test, "%s", program_output(target));
}

// It counts the same whether or not the program's own hook is set, which goes on working.
static void counts_are_those_of_a_debug_hook(struct test *test)
{
    struct program *target = lua_start(test, test->row, SCRIPT);
    const char *hooked = run_hooked(target);
    const char *script = test->variant ? count_lines : count_calls(test, hooked);
    const char *prefix = test->variant ? "counted line" : "counted call";
    expect_counts_of_hook(trace(target, "work\n", script), hooked, prefix);
    expect_counts_of_hook(trace(target, "hooked\n", script), hooked, prefix);
    expect_counts_of_hook(program_output(target) + strlen(hooked), hooked, prefix);
    assert_int_equal(occurrences(program_output(target), "kept"), 2);
}

static void every_call_ends_once(struct test *test)
{
    struct program *target = lua_start(test, test->row, SCRIPT);
    const struct lua *lua = test->row;
    const struct snapshot *before = snapshot_take(test, target->pid);
    struct program *sonde = trace_with(
        target, MODE_JUMP, "work\nhooked\n",
        ARGV("-n", "lua$target:lua_work.lua::entry { @[\"entered\"] = count(); }"
                   "lua$target:lua_work.lua::return, lua$target:lua_work.lua::raise"
                   "  /duration >= 0/ { @[\"ended\"] = count(); }"
                   "lua$target:lua_work.lua:refuse:raise { @[\"refused\"] = count(); }"
                   "lua$target:lua_work.lua:calculate:raise { @[\"miscalculated\"] = count(); }"
                   "lua$target:lua_work.lua:job:return { @[\"jobs\"] = count(); }"));
    enum { ROUNDS = 40 };
    expect(sonde_value(sonde, "entered") > 500L * ROUNDS, "too few calls");
    sonde_expect_value(sonde, "ended", sonde_value(sonde, "entered"));
    sonde_expect_value(sonde, "refused", (lua->minor == 1 ? 2L : 5L) * ROUNDS);
    sonde_expect_value(sonde, "miscalculated", 3L * ROUNDS);
    sonde_expect_value(sonde, "jobs", 3L * ROUNDS);
    snapshot_expect_same(before, ASPECTS_BUSY);
}

#define SHOW_ENDS(functions)                                                                       \
    "lua$target:lua_events.lua:" functions ":return"                                               \
    "  { printf(\"%s=%d \", probefunc, retval); }"                                                 \
    "lua$target:lua_events.lua:" functions ":raise { printf(\"%s!%s \", probefunc, exception); }"

static void a_tail_call_ends_with_its_callee(struct test *test)
{
    struct program *target = lua_start(test, test->row, SCRIPT);
    assert_string_equal(trace(target, "tails\n", SHOW_ENDS("*[ps]er")),
                        "jumper=41 passer!no luck \n");
    assert_string_equal(trace(target, "tails\n", SHOW_ENDS("thrower")),
                        "thrower!no luck thrower!in C \n");
}

static void an_overflow_ends_every_call(struct test *test)
{
    struct program *target = lua_start(test, test->row, SCRIPT);
    struct program *sonde = trace_with(
        target, MODE_JUMP, "overflow\n",
        ARGV("-n", "lua$target::deep:entry, lua$target::deep:raise { @[probename] = count(); }"));
    expect(sonde_value(sonde, "entry") > 15000, "too few calls");
    sonde_expect_value(sonde, "raise", sonde_value(sonde, "entry"));
}

static void coroutines_keep_their_own_calls(struct test *test)
{
    struct program *target = lua_start(test, test->row, SCRIPT);
    struct program *sonde =
        sonde_start(test, ARGV("calls", "-p", pid_of(target), "lua:task", "lua:pause", "lua:leaf"));
    sonde_await_armed(sonde);
    const char *trees = program_output(trace_cases(target, sonde, "coroutines\n"));
    assert_int_equal(occurrences(trees, "task("), 3);
    assert_int_equal(occurrences(trees, "\n  lua_events.lua:pause("), 5);
    assert_int_equal(occurrences(trees, "\n  lua_events.lua:leaf(number=1) -> 2"), 2);
}

static void freed_functions_are_forgotten(struct test *test)
{
    struct program *target = lua_start(test, test->row, SCRIPT);
    struct program *sonde = trace_with(
        target, MODE_JUMP, "reloads\n",
        ARGV("-Z", "-n",
             "lua$target::even:entry, line$target::odd.lua:2 { @[probename] = count(); }"));
    sonde_expect_value(sonde, "entry", 100);
    // The main chunk comes to it as well as the function.
    expect(sonde_value(sonde, "2") == 200, "a line was missed");
}

static void names_do_not_depend_on_the_caller(struct test *test)
{
    struct program *target = lua_start(test, test->row, SCRIPT);
    assert_string_equal(
        trace(target, "names\n", "lua$target:shapes.lua::entry { printf(\"%s \", probefunc); }"),
        "shapes.square area squared \n");
    // One is called before its module is registered. The pattern fits no other, but for its file.
    assert_string_equal(trace(target, "requires\n",
                              "#pragma D option zdefs\n"
                              "lua$target::ea*:entry { printf(\"%s \", probefunc); }"),
                        "early.start early.start \n");
    struct program *listing =
        sonde_run(test, ARGV("-l", "-p", pid_of(target), "-n", "lua$target:shapes.lua::entry"));
    program_expect_exit(listing, 0);
    assert_int_equal(occurrences(program_output(listing), "entry"), 3);
    program_expect_output(listing, "squared");
    assert_int_equal(occurrences(program_output(listing), "\n    - "), 3);
    program_expect_error(
        sonde_run(test, ARGV("-p", pid_of(target), "-n", "lua$target:shapes.lua:sqared:entry")),
        "squared");
}

// Only the stack leads to lua_work.lua. A signal is often taken in the system call that moves it.
static void a_moving_stack_hides_no_function(struct test *test)
{
    struct program *target = lua_start(test, test->row, SCRIPT);
    program_send(target, "move_stack\n");
    program_await_output(target, "working\n");
    for (int i = 0; i < 10; i++) {
        kill(target->pid, SIGSTOP);
        struct program *sonde = sonde_run(
            test, ARGV("-l", "-p", pid_of(target), "-n", "lua$target:lua_work.lua::return"));
        kill(target->pid, SIGCONT);
        program_expect_exit(sonde, 0);
        program_expect_no_error(sonde, "invalid probe specifier");
    }
}

static void breakpoints_count_the_same(struct test *test)
{
    struct program *target = lua_start(test, test->row, SCRIPT);
    struct program *sonde = trace_with(
        target, MODE_BREAKPOINT, "tails\ncoroutines\n",
        ARGV("-n", "lua$target::leaf:, lua$target::passer: { @[probename] = count(); }"));
    sonde_expect_value(sonde, "entry", 4);
    sonde_expect_value(sonde, "return", 3);
    sonde_expect_value(sonde, "raise", 1);
}

// A library is opened, and every chunk loaded, after the probes are enabled.
static void a_launched_program_is_followed(struct test *test)
{
    struct program *sonde = sonde_start(
        test,
        joined(test, ARGV("-Z", "-n", "lua$target::round:return { @[probename] = count(); }", "--"),
               lua_command(test, test->row, SCRIPT)));
    program_send(sonde, "work\n");
    program_close_input(sonde);
    program_expect_exit(sonde, 0);
    if (strstr(program_output(sonde), "no library"))
        test_skip_without(test, ((const struct lua *)test->row)->library);
    sonde_expect_value(sonde, "return", 20);
}

static void redis_scripts_are_counted(struct test *test)
{
    static const char script[] = "local function bump(key) return redis.call('incr', key) end\n"
                                 "local function spoil() redis.call('lpush', 'key', 1) end\n"
                                 "for i = 1, 50 do bump('key') end\n"
                                 "pcall(spoil)\n"
                                 "return bump('key')";
    const struct redis redis = redis_start(test);
    struct program *sonde =
        sonde_attach_with(redis.server, MODE_JUMP,
                          ARGV("-Z", "-n",
                               "lua$target:user_script:bump: { @[probename] = count(); }"
                               "lua$target::spoil:raise /strstr(exception, \"WRONGTYPE\") != NULL/"
                               "  { @[\"spoilt\"] = count(); }"
                               "lua$target::bump:return { @sum[\"sum\"] = sum(retval); }"));
    assert_string_equal(redis_evaluate(&redis, script), "51\n");
    assert_string_equal(redis_evaluate(&redis, script), "102\n");
    sonde_detach(sonde);
    sonde_expect_value(sonde, "entry", 102);
    sonde_expect_value(sonde, "return", 102);
    sonde_expect_value(sonde, "spoilt", 2);
    sonde_expect_value(sonde, "sum", 102 * 103 / 2);
    program_expect_output(
        sonde_run(test, ARGV("-l", "-p", pid_of(redis.server), "-n", "lua$target:::entry")),
        "spoil");
    redis_stop(&redis);
}

static void luajit_is_refused_by_name(struct test *test)
{
    struct program *target = lua_start(test, &(struct lua){.program = "luajit"}, SCRIPT);
    struct program *sonde = sonde_run(test, ARGV("-p", pid_of(target), "-n", "lua$target:::entry"));
    expect(sonde->status != 0, "it was not refused");
    program_expect_error(sonde, "LuaJIT");
}

int main(int argc, char **argv)
{
    struct suite suite = suite_begin(argc, argv);
    for (const struct lua *lua = luas; lua < luas + LUA_BUILDS; lua++) {
        suite_add(&suite, counts_are_those_of_a_debug_hook, lua, false, "calls/%s", lua->name);
        suite_add(&suite, counts_are_those_of_a_debug_hook, lua, true, "lines/%s", lua->name);
    }
    SUITE_ADD_ROWS(&suite, every_call_ends_once, luas);
    SUITE_ADD_ROWS(&suite, a_tail_call_ends_with_its_callee, luas);
    SUITE_ADD_ROWS(&suite, coroutines_keep_their_own_calls, luas);
    SUITE_ADD_ROWS(&suite, freed_functions_are_forgotten, luas);
    // These depend on the version, and not on the build. The first five have one of each kind.
    for (const struct lua *lua = luas; lua < luas + 5; lua++) {
#define ADD(function) suite_add(&suite, function, lua, 0, #function "/%s", lua->name)
        ADD(an_overflow_ends_every_call);
        ADD(names_do_not_depend_on_the_caller);
        ADD(a_moving_stack_hides_no_function);
        ADD(breakpoints_count_the_same);
        ADD(a_launched_program_is_followed);
    }
    SUITE_ADD(&suite, redis_scripts_are_counted);
    SUITE_ADD(&suite, luajit_is_refused_by_name);
    return suite_run(&suite);
}
