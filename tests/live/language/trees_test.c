// Call trees as D sees them: parents, depths, outcomes, self times and tags.
#include "base/map.h"
#include "tests/live/harness.h"

#define REPORT(prefix, argument)                                                                   \
    "pid$target:a.out:" prefix "t_*:return {"                                                      \
    " printf(\"call %u %u %d %d %d %d %d %d %s\\n\", callid, callparent, calldepth, calltail,"     \
    " outcome, duration, selftime, entry(" argument "), strstr(probefunc, \"t_\") + 2); }"
#define REPORT_C REPORT("", "arg0")

// What is known of a call before its own line comes.
struct callees {
    const char *drawing;
    uint64_t self_sum, depth;
};

struct line {
    uint64_t id, parent, depth, is_tail, outcome, duration, self, argument;
    const char *function;
};

static struct line parse_line(struct test *test, const char *text)
{
    struct line line;
    uint64_t *const fields[] = {&line.id,      &line.parent,   &line.depth, &line.is_tail,
                                &line.outcome, &line.duration, &line.self,  &line.argument};
    char *end = strchr(text, ' ');
    for (size_t i = 0; i < COUNT_OF(fields); i++)
        *fields[i] = strtoull(end, &end, 10);
    line.function = test_format(test, "%.*s", (int)strcspn(end + 1, "\n"), end + 1);
    return line;
}

static struct callees *callees_of(struct test *test, struct map *map, uint64_t id)
{
    struct callees *callees = map_get(map, id + 1);
    if (!callees) {
        callees = test_own(test, memory_zeroed(sizeof *callees));
        callees->drawing = "";
        map_put(map, id + 1, callees);
    }
    return callees;
}

// Draws each tree as name:argument(callees), with ~ for a tail call, ! for unwound and ? for open.
// Checks the depths, and that the self times under each call add up to its duration.
static const char *draw(struct test *test, const struct program *sonde)
{
    static const char *const marks[] = {"", "!", "?"};
    struct map calls = {0};
    for (const char *at = program_output(sonde); (at = strstr(at, "call ")); at++) {
        const struct line line = parse_line(test, at);
        const struct callees *own = callees_of(test, &calls, line.id);
        struct callees *siblings = callees_of(test, &calls, line.parent);
        assert_int_equal(own->self_sum + line.self, line.duration);
        assert_true(!own->depth || own->depth == line.depth + 1);
        assert_true(line.parent || line.depth == 1);
        siblings->self_sum += line.duration;
        siblings->depth = line.depth;
        siblings->drawing = test_format(test, "%s%s%s:%" PRIu64 "%s(%s)%s", siblings->drawing,
                                        line.is_tail ? "~" : "", line.function, line.argument,
                                        marks[line.outcome], own->drawing, line.parent ? "" : "\n");
    }
    const char *drawing = callees_of(test, &calls, 0)->drawing;
    map_deinit(&calls);
    return drawing;
}

#define TASK(id) "task:" #id "(wait:" #id "(leaf:" #id "()leaf:" #id "())leaf:" #id "())\n"
#define TASKS TASK(2) TASK(1) TASK(0) "schedule:9(leaf:9())\n"

static const struct scene {
    const char *name, *drawing;
} scenes[] = {
    {"tails", "first:1(~last:3(leaf:3()))\nlast:5(leaf:5())\n"},
    {"unwinding", "catch:0(middle:0!(fail:0!())leaf:0())\n"
                  "catch:1(middle:1!(fail:1!())leaf:1())\n"
                  "survive:2(middle:2!(fail:2!())leaf:2())\n"
                  "middle:3!(fail:3!())\n"},
    {"coroutines", TASKS},
    {"local_coroutines", TASKS},
    {"bare_coroutines", TASKS},
};

static struct program *trace(struct program *target, const char *script)
{
    return sonde_attach_with(target, target->test->variant, ARGV("-b", "64m", "-n", script));
}

static struct program *play(struct test *test, const char *target_name, const char *script)
{
    struct program *target = target_start(test, target_name);
    struct program *sonde = trace(target, script);
    target_finish(target);
    program_expect_exit(sonde, 0);
    return sonde;
}

static void shapes(struct test *test)
{
    const struct scene *scene = test->row;
    const char *name = test_format(test, "trees %s", scene->name);
    assert_string_equal(draw(test, play(test, name, REPORT_C)), scene->drawing);
}

static void threads_have_their_own_trees(struct test *test)
{
    const char *drawing = draw(test, play(test, "trees threads", REPORT_C));
    assert_int_equal(occurrences(drawing, "\n"), 200);
    for (int i = 0; i < 200; i++) {
        const int id = 1000 * (1 + i / 50) + i % 50;
        const char *tree = test_format(test, "handle:%d(query:%d(leaf:%d()))\n", id, id, id);
        assert_int_equal(occurrences(drawing, tree), 1);
    }
}

static void goroutines_have_their_own_trees(struct test *test)
{
    const char *drawing =
        draw(test, play(test, "go_trees", REPORT("main.", FOR_CPU("uregs[R_RAX]", "uregs[R_X0]"))));
    assert_int_equal(occurrences(drawing, "\n"), 20);
    for (int id = 0; id < 20; id++) {
        const char *tree =
            test_format(test, "task:%d(fail:%d!(leaf:%d())leaf:%d())\n", id, id, id, id);
        assert_int_equal(occurrences(drawing, tree), 1);
    }
}

static const struct named panickers[] = {{"go_trees"}, {"rust_panic"}};

// The sleep after the recovery is t_task's own time, and not that of the call that panicked.
static void recovery_ends_a_call_at_once(struct test *test)
{
    const struct program *sonde =
        play(test, ((const struct named *)test->row)->name,
             "a.out:*t_task:return, a.out:*t_fail:return /outcome == CALL_RETURNED/ {"
             " @[\"slept\"] = sum(selftime >= 20000000); }");
    sonde_expect_value(sonde, "slept", 20);
}

static void selftime_alone_keeps_coroutines_apart(struct test *test)
{
    const struct program *sonde =
        play(test, "trees coroutines",
             "pid$target:a.out:t_*:return /entry(arg0) != 9/ { @[\"rest\"] ="
             " sum(1 + selftime - (index(probefunc, \"t_task\") < 0 ? 0 : duration)); }");
    sonde_expect_value(sonde, "rest", 15);
}

static void recursion_keeps_its_depth(struct test *test)
{
    const long levels = test->variant == MODE_BREAKPOINT ? 200 : 100000;
    const struct program *sonde = play(
        test, levels == 200 ? "trees recursion" : "trees abyss",
        test_format(test,
                    "t_recurse:return { @[calldepth + entry(arg0) == %ld ? \"right\" : \"wrong\"] ="
                    " sum(1); @[\"rest\"] = sum(1 + selftime - (callparent ? 0 : duration)); }",
                    levels + 1));
    sonde_expect_value(sonde, "right", levels);
    sonde_expect_value(sonde, "rest", levels);
}

static const struct scene leftovers[] = {
    {"hang", "serve:0?(leaf:0()hang:0?())\n"},
    {"abandon", "middle:2!(fail:2!())\n"},
};

static void detach_tells_open_from_unwound(struct test *test)
{
    const struct scene *scene = test->row;
    struct program *target = target_start(test, test_format(test, "trees %s", scene->name));
    struct program *sonde = trace(target, REPORT_C);
    target_go(target);
    program_await_output(target, "waiting");
    sonde_detach(sonde);
    assert_string_equal(draw(test, sonde), scene->drawing);
    target_finish(target);
}

static void crash_leaves_calls_open(struct test *test)
{
    struct program *target = target_start(test, "trees crash");
    struct program *sonde = trace(target, REPORT_C);
    target_go(target);
    program_expect_exit(target, KILLED_BY(SIGSEGV));
    program_expect_exit(sonde, 0);
    assert_string_equal(draw(test, sonde), "serve:11?(leaf:0()hang:11?())\n");
}

static void only_outcome_clauses_see_unwound_calls(struct test *test)
{
    const struct program *sonde =
        play(test, "trees unwinding",
             "t_fail:return /calldepth/ { @[\"returned\"] = count(); }"
             "t_fail:return /outcome == CALL_UNWOUND/ { @[\"unwound\"] = count(); }");
    sonde_expect_value(sonde, "returned", 0);
    sonde_expect_value(sonde, "unwound", 4);
}

// t_handle only sets a tag, and so is not in the trees.
static void tags_are_inherited_and_overridden(struct test *test)
{
    const struct program *sonde =
        play(test, "trees requests",
             "t_handle:entry { annotate(\"tenant\", copyinstr(arg1)); annotate(\"n\", 1); }"
             "t_leaf:entry { annotate(\"n\", 5); annotate(\"n\", calldepth); }"
             "t_leaf:return, t_query:return /calldepth && annotation(\"none\") == NULL/ {"
             " @[strjoin(annotation(\"tenant\"), annotation(\"n\"))] = count(); }");
    sonde_expect_value(sonde, "acme1", 25);
    sonde_expect_value(sonde, "acme2", 25);
    sonde_expect_value(sonde, "other1", 75);
    sonde_expect_value(sonde, "other2", 75);
}

#define KEEP_SLOW                                                                                  \
    "t_handle:return, t_query:return, t_leaf:return {"                                             \
    " slowerthan(500000000); printf(\"kept %s %d\\n\", probefunc, entry(arg0)); }"

static void only_slow_trees_are_kept(struct test *test)
{
    const struct program *sonde = play(test, "trees requests", KEEP_SLOW);
    assert_int_equal(occurrences(program_output(sonde), "kept"), 3);
    program_expect_output(sonde, "kept t_leaf 50");
    program_expect_output(sonde, "kept t_handle 50");
}

// So many records could not pass through so small a buffer, read so seldom.
static void fast_trees_never_reach_the_buffer(struct test *test)
{
    struct program *target = target_start(test, "trees flood");
    struct program *sonde = sonde_attach_with(
        target, MODE_JUMP, ARGV("-b", "4k", "-x", "switchrate=1s", "-n", KEEP_SLOW));
    target_finish(target);
    program_expect_exit(sonde, 0);
    program_expect_no_error(sonde, "drop");
}

static void misuse_is_refused(struct test *test)
{
    static const char *const rows[][2] = {
        {"t_leaf:entry { trace(outcome); }", "belong to return probes"},
        {"t_leaf:return { trace(entry(callstart)); }", "known only at return"},
        {"t_leaf:entry { annotate(probefunc, 1); }", "must be a string constant"},
        {"t_leaf:entry { annotate(\"k\", alloca(1)); }", "a string or an integer"},
    };
    const struct program *target = target_start(test, "trees");
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        struct program *sonde = sonde_run(test, ARGV("-p", pid_of(target), "-n", rows[i][0]));
        program_expect_exit(sonde, 1);
        program_expect_error(sonde, rows[i][1]);
    }
}

int main(int argc, char **argv)
{
    struct suite suite = suite_begin(argc, argv);
    SUITE_ADD_ROWS_AND_MODES(&suite, shapes, scenes);
    SUITE_ADD_MODES(&suite, threads_have_their_own_trees);
    SUITE_ADD_MODES(&suite, goroutines_have_their_own_trees);
    SUITE_ADD_ROWS(&suite, recovery_ends_a_call_at_once, panickers);
    SUITE_ADD_MODES(&suite, selftime_alone_keeps_coroutines_apart);
    SUITE_ADD_MODES(&suite, recursion_keeps_its_depth);
    SUITE_ADD_ROWS_AND_MODES(&suite, detach_tells_open_from_unwound, leftovers);
    SUITE_ADD_MODES(&suite, crash_leaves_calls_open);
    SUITE_ADD_MODES(&suite, only_outcome_clauses_see_unwound_calls);
    SUITE_ADD_MODES(&suite, tags_are_inherited_and_overridden);
    SUITE_ADD_MODES(&suite, only_slow_trees_are_kept);
    SUITE_ADD(&suite, fast_trees_never_reach_the_buffer);
    SUITE_ADD(&suite, misuse_is_refused);
    return suite_run(&suite);
}
