// calls, stats, requests and report on the functions of scripts, and the descriptions that name
// them.
#include "tests/live/harness.h"
#include "tests/live/support/jsonl.h"
#include "tests/live/support/luas.h"
#include "tests/live/support/pythons.h"

#include <regex.h>

static struct program *start_desk(struct test *test)
{
    const struct python *python = test->row ? test->row : &pythons[0];
    struct program *target =
        program_start(test, ARGV(python_path(test, python), target_path(test, "lending.py"),
                                 test_path(test, "")));
    program_await_output(target, "ready\n");
    return target;
}

static struct program *finish(struct program *sonde, struct program *target, const char *scene,
                              int status)
{
    program_send(target, test_format(target->test, "%s\n", scene));
    program_close_input(target);
    program_expect_exit(target, 0);
    program_expect_exit(sonde, status);
    return sonde;
}

static struct program *trace(struct test *test, const char *tool, const char *scene,
                             const char *const words[])
{
    struct program *target = start_desk(test);
    return finish(jsonl_attach(target, tool, words), target, scene, 0);
}

static struct program *replay(struct program *sonde, const char *format)
{
    const char *path = test_write_file(sonde->test, "saved.jsonl", program_output(sonde));
    struct program *report = sonde_run(sonde->test, ARGV("report", "--format", format, path));
    program_expect_exit(report, 0);
    return report;
}

static void expect_text(const struct program *sonde, const char *pattern)
{
    regex_t compiled;
    assert_int_equal(regcomp(&compiled, pattern, REG_EXTENDED | REG_NOSUB), 0);
    const int result = regexec(&compiled, program_output(sonde), 0, NULL, 0);
    regfree(&compiled);
    expect(result == 0, "the output does not match %s", pattern);
}

#define TIME "[0-9.]+[num]?s"
#define SLOW_RENEWAL                                                                               \
    "^library.loans:Desk.renew\\(member=812, token=<redacted>, branch='north'\\) -> True  "        \
    "\\[" TIME ", self " TIME "]\n"                                                                \
    "  library.fines:owed\\(member=812\\) -> \\{'days': 3, 'cents': 75}  \\[" TIME "]\n"           \
    "  library.store:Catalog.holds\\(isbn='9780131103627'\\) -> \\[]  \\[" TIME "]\n$"

static void slow_calls_are_shown(struct test *test)
{
    expect_text(
        trace(test, "calls", "renewals",
              ARGV("library.*:*", "--redact", "token", "--slower-than", "190ms", "--format=text")),
        SLOW_RENEWAL);
}

static void recordings_have_every_format(struct test *test)
{
    struct program *sonde = trace(test, "calls", "renewals",
                                  ARGV("library.*:*", "--redact=token", "--slower-than=190ms"));
    jsonl_expect(sonde, "map([.language, .module, .function])[0]",
                 "[\"py\",\"library.loans\",\"Desk.renew\"]");
    expect_text(replay(sonde, "text"), SLOW_RENEWAL);
    expect_text(replay(sonde, "folded"), "Desk.renew;[^ ]*Catalog.holds [0-9]+\n");
    expect_text(replay(sonde, "svg"), "Catalog.holds");
    jsonl_expect(replay(sonde, "chrome"), ".[0].traceEvents | map(select(.ph == \"X\").name)",
                 "[\"Desk.renew\",\"owed\",\"Catalog.holds\"]");
    jsonl_expect(replay(sonde, "otlp"), "[.. | .spans? | arrays | length]", "[3]");
}

static void a_raise_is_an_error(struct test *test)
{
    jsonl_expect(trace(test, "calls", "failures", ARGV("renew", "holds")),
                 "map(select(.outcome == \"unwound\") | [.function, .exception]) | unique",
                 "[[\"Catalog.holds\",\"LookupError\"],[\"Desk.renew\",\"LookupError\"]]");
}

static void stats_have_tags_errors_and_budgets(struct test *test)
{
    struct program *target = start_desk(test);
    struct program *sonde =
        jsonl_attach(target, "stats",
                     ARGV("library.store:*", "owed", "--tag=branch=args.branch@renew",
                          "--by=branch", "--error=entry(args.member) == 3@owed",
                          "--budget=holds.errors<2", "--budget=owed.calls==5"));
    finish(sonde, target, "failures", 3);
    jsonl_expect(sonde, "map([.function, .tags.branch, .calls, .errors]) | sort",
                 "[[\"Catalog.holds\",\"north\",3,2],[\"Catalog.holds\",\"south\",2,0],"
                 "[\"owed\",\"north\",3,0],[\"owed\",\"south\",2,1]]");
    program_expect_error(sonde, "budget 'holds.errors<2' is broken");
    program_expect_no_error(sonde, "owed.calls");
}

static void threads_and_workers_are_counted(struct test *test)
{
    struct program *sonde =
        trace(test, "stats", "workers", ARGV("renew", "library.late:remind", "row", "--follow"));
    program_expect_error(sonde, "library.late is not imported yet");
    jsonl_expect(sonde, "map([.function, .calls, .errors]) | sort",
                 "[[\"Desk.renew\",30,12],[\"remind\",2,0],[\"row\",0,0]]");
}

#define SELF_TIMES_ADD_UP                                                                          \
    "(map(.self_ns) | add) == (map(select(.parent == null).duration_ns) | add)"

static void async_calls_are_whole(struct test *test)
{
    struct program *sonde = trace(test, "calls", "tasks", ARGV("lending:handle", "__main__:fetch"));
    jsonl_expect(sonde, "map([.function, .args.delay, .parent != null, .exception]) | sort",
                 "[[\"fetch\",0,true,null],[\"fetch\",0,true,null],[\"fetch\",0.05,true,null],"
                 "[\"fetch\",0.1,true,null],[\"fetch\",60,true,\"CancelledError\"],"
                 "[\"handle\",0.05,false,null],[\"handle\",0.1,false,null],"
                 "[\"handle\",60,false,\"CancelledError\"]]");
    jsonl_expect_true(sonde, SELF_TIMES_ADD_UP);
    jsonl_expect_true(sonde, "any(.function == \"fetch\" and .self_ns > 99e6)");
}

static void generators_have_what_they_await(struct test *test)
{
    struct program *sonde =
        trace(test, "calls", "paging",
              ARGV("lending:browse", "lending:Lease.*", "pages", "lending:fetch"));
    jsonl_expect(sonde, "map([.function, .parent])",
                 "[[\"browse\",null],[\"Lease.__await__\",1],[\"fetch\",2],[\"pages\",1],"
                 "[\"fetch\",4],[\"fetch\",4],[\"fetch\",1],[\"fetch\",1]]");
    jsonl_expect_true(sonde, SELF_TIMES_ADD_UP);
}

static void a_generator_is_not_billed_for_its_consumer(struct test *test)
{
    struct program *sonde =
        trace(test, "calls", "generators", ARGV("generators", "lending:row*", "digest"));
    jsonl_expect(sonde, "map([.function, .parent])",
                 "[[\"generators\",null],[\"rows\",1],[\"row\",2],[\"row\",2],[\"digest\",1],"
                 "[\"digest\",1]]");
    jsonl_expect_true(sonde, SELF_TIMES_ADD_UP " and .[1].duration_ns - .[1].self_ns > 99e6");
    jsonl_expect(replay(sonde, "chrome"),
                 ".[0].traceEvents | map(select(.ph == \"X\")) | group_by(.tid) | map(map(.name))",
                 "[[\"generators\",\"digest\",\"digest\"],[\"rows\",\"row\",\"row\"]]");
}

static void closing_a_generator_is_no_error(struct test *test)
{
    jsonl_expect(trace(test, "stats", "closings", ARGV("lending:rows", "guarded_rows")),
                 "map([.function, .calls, .errors]) | sort",
                 "[[\"guarded_rows\",2,1],[\"rows\",1,0]]");
}

static void a_closed_generator_is_marked(struct test *test)
{
    struct program *sonde = trace(test, "calls", "closings", ARGV("lending:rows", "guarded_rows"));
    expect_text(replay(sonde, "text"), "closed]\n.*closed]\n.*unwound by KeyError]\n$");
    jsonl_expect(replay(sonde, "otlp"), "[.. | .status? | select(.code? == 2)] | length", "1");
}

static void text_shortens_large_values(struct test *test)
{
    struct program *sonde = trace(test, "calls", "shelves", ARGV("row"));
    jsonl_expect(sonde, "map(.args.number | length)", "[9]");
    expect_text(replay(sonde, "text"),
                "^lending:row\\(number=\\{'shelf0.{140,190} 6 more}\\) -> .{150,200} 6 more}  ");
}

static void need_greenlets(struct test *test)
{
    if (program_run(test, ARGV(python_path(test, pythons), "-c", "import greenlet"))->status)
        test_skip_without(test, "python3-greenlet");
}

static void greenlets_have_their_own_trees(struct test *test)
{
    need_greenlets(test);
    struct program *sonde =
        trace(test, "calls", "greenlets", ARGV("greenlets", "errand", "py:step", "row"));
    jsonl_expect(sonde, "map([.function, .args.number, .parent])",
                 "[[\"errand\",10,null],[\"step\",10,1],[\"step\",11,1],"
                 "[\"errand\",0,null],[\"step\",0,4],[\"step\",1,4],[\"greenlets\",null,null],"
                 "[\"row\",0,7],[\"row\",0,7],[\"row\",0,7],[\"row\",0,7]]");
    jsonl_expect_true(sonde, SELF_TIMES_ADD_UP);
}

#define BSEARCH "long libc:bsearch(long number, long base, long count, long size, void *compare)"
// Each call, after the number of its parent.
#define SEARCHES                                                                                   \
    "INDEX(.id) as $all | map([$all[.parent | tostring].args.number, .function, .args.number,"     \
    " (select(.function == \"bsearch\") | .return // .outcome)] | map(values) | join(\" \"))"      \
    " | sort | join(\", \")"

// sonde leaves first, since Python would resume the last greenlet as it ends.
static struct program *trace_searches(struct test *test, const char *const words[])
{
    need_greenlets(test);
    struct program *target = start_desk(test);
    struct program *sonde = jsonl_attach(target, "calls", words);
    program_send(target, "searches\n");
    program_await_output(target, "searched\n");
    sonde_detach(sonde);
    return finish(sonde, target, "parent", 0);
}

static void greenlets_have_their_own_native_calls(struct test *test)
{
    jsonl_expect(trace_searches(test, ARGV(BSEARCH, "libc:getppid", "syscall:" GROUP_CALL)),
                 SEARCHES,
                 "\"1 getppid, 2 getppid, 9 " GROUP_CALL ", bsearch 1 1001, bsearch 2 1002, "
                 "bsearch 3 open, bsearch 9 1009\"");
}

static void greenlets_keep_both_kinds_of_call(struct test *test)
{
    const struct program *sonde =
        trace_searches(test, ARGV(BSEARCH, "py:search", "__main__:*.wait"));
    jsonl_expect(sonde, SEARCHES,
                 "\"1 bsearch 1 1001, 1 searches.<locals>.wait, 2 bsearch 2 1002, 2 "
                 "searches.<locals>.wait, 3 bsearch 3 open, 3 searches.<locals>.wait, "
                 "9 bsearch 9 1009, search 1, search 2, search 3, search 9\"");
}

static void native_calls_share_the_tree(struct test *test)
{
    struct program *sonde = trace(test, "calls", "parent", ARGV("py:parent", "libc:getppid"));
    jsonl_expect(sonde, "map([.function, .parent, .language])",
                 "[[\"parent\",null,\"py\"],[\"getppid\",1,null]]");
    jsonl_expect_true(sonde, SELF_TIMES_ADD_UP " and .[0].return == .[1].return");
}

static void requests_have_their_calls(struct test *test)
{
    const char *curl = test_need_program(test, "curl");
    struct program *target = start_desk(test);
    struct program *sonde = jsonl_attach(target, "requests", ARGV("library.*:*", "--format=text"));
    program_send(target, "serve\n");
    const long port = strtol(program_await_line(target, "port ") + strlen("port "), NULL, 10);
    program_run(test, ARGV(curl, "-s", "--noproxy", "*",
                           test_format(test, "http://127.0.0.1:%ld/east", port)));
    finish(sonde, target, "parent", 0);
    expect_text(sonde, "GET /east.*\n +library.loans:Desk.renew\\(member=1, [^\n]*branch='/east'.*"
                       "\n +library.fines:owed");
}

static void requests_get_no_task_of_another(struct test *test)
{
    const struct program *sonde =
        trace(test, "requests", "serve_together", ARGV("answer", "--format=text"));
    assert_int_equal(occurrences(program_output(sonde), "GET /together"), 2);
    assert_int_equal(occurrences(program_output(sonde), "lending:answer("), 1);
    expect_text(sonde, "GET /alone\n +lending:answer\\(path='/alone'\\)");
}

static void one_liners_see_raises(struct test *test)
{
    struct program *target = start_desk(test);
    struct program *sonde = sonde_attach(
        target, MODE_JUMP,
        "py$target:library.*::raise { @[strjoin(probefunc, exception)] = count(); }"
        "py$target:library.loans::return /duration >= selftime/ { @[probemod] = count(); }"
        "line$target::library/fines.py:3 { @[probefunc] = count(); }");
    finish(sonde, target, "failures", 0);
    sonde_expect_value(sonde, "Desk.renewLookupError", 2);
    sonde_expect_value(sonde, "Catalog.holdsLookupError", 2);
    sonde_expect_value(sonde, "library.loans", 3);
    sonde_expect_value(sonde, "fines.py", 5);
}

// Nothing is loaded yet, so a method has to be allowed for.
static void launched_commands_are_traced(struct test *test)
{
    struct program *sonde =
        sonde_start(test, ARGV("stats", "renew", "owed", "--format=jsonl", "-o",
                               test_path(test, "out"), "--", "env", python_path(test, pythons),
                               target_path(test, "lending.py"), test_path(test, "")));
    program_send(sonde, "failures\n");
    program_close_input(sonde);
    program_expect_exit(sonde, 0);
    jsonl_expect(sonde_run(test, ARGV("report", "--format=jsonl", test_path(test, "out"))),
                 "map([.function, .calls]) | sort", "[[\"Desk.renew\",5],[\"owed\",5]]");
}

static void lua_has_trees_and_errors(struct test *test)
{
    struct program *target = lua_start(test, test->row, "lending.lua");
    struct program *sonde = jsonl_attach(
        target, "calls",
        ARGV("batch", "lending.lua:renew", "lua:owed", "--redact=token", "--format=text"));
    expect_text(
        finish(sonde, target, "go", 0),
        "^lending.lua:renew\\(member=0, token=<redacted>\\)  [^\n]*unwound by no such member]\n"
        "  lending.lua:owed\\(member=0\\)  [^\n]*unwound by no such member]\n"
        "lending.lua:batch\\(\\)[^\n]*\n"
        "(  lending.lua:renew\\(member=[12], token=<redacted>\\) -> true [^\n]*\n"
        "    lending.lua:owed\\(member=[12]\\) -> [24] [^\n]*\n){2}$");
}

static void misses_are_explained(struct test *test)
{
    static const struct {
        const char *option, *name, *message;
    } misses[] = {
        {"stats", "owde", "did you mean owed (in library.fines)"},
        {"stats", "renwe", "Desk.renew (in library.loans)"},
        {"stats", "library.fine:owed", "did you mean library.fines"},
        {"stats", "library.store:owed", "no Python function of library.store matches 'owed'"},
        {"stats", "gtppid", "getppid"},
        {"stats", "libc:gtppid", "did you mean getppid"},
        {"stats", "lua:owed", "the process has no Lua interpreter"},
        {"-n", "py$target::owed:retrun",
         "entry, return and raise, not 'retrun'; did you mean return"},
        {"-n", "line$target::fines.py:9", "the nearest line that has some is 3"},
        {"-n", "line$target::fine.py:3", "did you mean fines.py"},
        {"-n", "py$target::owed:entry { trace(duration); }", "belong to return probes"},
    };
    struct program *target = start_desk(test);
    for (size_t i = 0; i < COUNT_OF(misses); i++) {
        struct program *sonde =
            sonde_run(test, ARGV(misses[i].option, misses[i].name, "-p", pid_of(target)));
        program_expect_exit(sonde, 1);
        program_expect_error(sonde, misses[i].message);
    }
}

static void workers_know_what_their_master_has_not_imported(struct test *test)
{
    struct program *target = start_desk(test);
    program_send(target, "import_in_worker\n");
    program_await_output(target, "imported\n");
    struct program *sonde =
        sonde_run(test, ARGV("stats", "library.late:remnd", "--follow", "-p", pid_of(target)));
    program_expect_exit(sonde, 1);
    program_expect_error(sonde, "did you mean remind");
    sonde = jsonl_attach(target, "stats", ARGV("library.late:remind", "--follow"));
    program_expect_no_error(finish(sonde, target, "parent", 0), "not imported yet");
}

int main(int argc, char **argv)
{
    struct suite suite = suite_begin(argc, argv);
    SUITE_ADD(&suite, slow_calls_are_shown);
    SUITE_ADD(&suite, recordings_have_every_format);
    SUITE_ADD(&suite, a_raise_is_an_error);
    SUITE_ADD(&suite, stats_have_tags_errors_and_budgets);
    SUITE_ADD(&suite, threads_and_workers_are_counted);
    SUITE_ADD_ROWS(&suite, async_calls_are_whole, pythons);
    SUITE_ADD_ROWS(&suite, a_generator_is_not_billed_for_its_consumer, pythons);
    SUITE_ADD_ROWS(&suite, generators_have_what_they_await, pythons);
    SUITE_ADD_ROWS(&suite, closing_a_generator_is_no_error, pythons);
    SUITE_ADD(&suite, a_closed_generator_is_marked);
    SUITE_ADD(&suite, text_shortens_large_values);
    SUITE_ADD(&suite, greenlets_have_their_own_trees);
    SUITE_ADD_MODES(&suite, greenlets_have_their_own_native_calls);
    SUITE_ADD(&suite, greenlets_keep_both_kinds_of_call);
    SUITE_ADD(&suite, native_calls_share_the_tree);
    SUITE_ADD(&suite, requests_have_their_calls);
    SUITE_ADD(&suite, requests_get_no_task_of_another);
    SUITE_ADD(&suite, one_liners_see_raises);
    SUITE_ADD(&suite, launched_commands_are_traced);
    SUITE_ADD_ROWS(&suite, lua_has_trees_and_errors, luas);
    SUITE_ADD(&suite, misses_are_explained);
    SUITE_ADD(&suite, workers_know_what_their_master_has_not_imported);
    return suite_run(&suite);
}
