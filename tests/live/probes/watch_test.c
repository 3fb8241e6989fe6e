// The watch provider, with perf events and, where a filter forbids those, with ptrace.
#include "tests/live/harness.h"

#define CHANGES "{ printf(\"<%d/%d>\", arg1, arg2); }"

enum way { BY_PERF, BY_PTRACE };

#define WITHOUT_PERF(test)                                                                         \
    target_path(test, "with_filter"), "perf_event_open", "13", sonde_path(test)

static struct program *watch(struct program *target, const char *script)
{
    struct test *test = target->test;
    if (test->variant == BY_PERF)
        return sonde_attach(target, MODE_JUMP, script);
    struct program *sonde = program_start(
        test, ARGV(WITHOUT_PERF(test), "-x", "mode=auto", "-p", pid_of(target), "-n", script));
    sonde_await_armed(sonde);
    program_expect_error(sonde, "ptrace's watchpoints");
    return sonde;
}

// What the clauses have printed between < and >, each with a blank after it.
static const char *printed(const struct program *sonde)
{
    const char *all = "";
    for (const char *at = program_output(sonde); (at = strchr(at, '<')); at++)
        all = test_format(sonde->test, "%s%.*s ", all, (int)strcspn(at + 1, ">"), at + 1);
    return all;
}

static const char *line_of(struct test *test, const char *comment)
{
    const char *source = test_read_file(test, "tests/targets/values/watched.c");
    const char *found = strstr(source, comment);
    expect(found, "no line has the comment %s", comment);
    return test_format(test, "watched.c:%ld",
                       1 + occurrences(source, "\n") - occurrences(found, "\n"));
}

static const struct place {
    const char *name, *script, *output;
} places[] = {
    {"member", "watch$target::config.limit:write " CHANGES, "10/20 20/-3 -3/-3 "},
    {"reads_too", "watch$target::config.limit:access " CHANGES, "10/20 20/-3 -3/-3 -3/-3 "},
    {"element", "watch$target:a.out:config.table[4]:write " CHANGES, "0/-8 "},
    {"bit_field", "watch$target::config.flag:write " CHANGES, "1/-2 -2/-2 "},
    {"unaligned", "watch$target::packed.straddler:write { printf(\"<%x>\", arg2); }", "11223344 "},
    {"first_bytes", "watch$target::config.limit:write1 " CHANGES, "10/20 20/253 253/253 "},
    {"float", "watch$target::config.ratio:write { printf(\"<%g/%g>\", args[1], args[2]); }",
     "0.5/2.25 "},
    {"pointer",
     "watch$target::config.name:write { printf(\"<%s/%s>\", stringof(args[1]), stringof(args[2])); "
     "}",
     "first/second "},
    {"several_words",
     "watch$target::words:write { printf(\"<%d:%d>\", arg0 - (uintptr_t)&`words, arg2); }",
     "16:7 "},
    {"other_memory", "watch$target::config.phase:write { printf(\"<%d>\", `config.limit); }",
     "-3 "},
    {"two_clauses_and_a_fault",
     "watch$target::config.ratio:write { *(int *)0; } watch$target::config.ratio:write"
     " { printf(\"<%x>\", arg2); }",
     "4002000000000000 "},
};

static void gives_values(struct test *test)
{
    const struct place *place = test->row;
    struct program *target = target_start(test, "watched");
    const struct snapshot *before = target_snapshot(target);
    struct program *sonde = watch(target, place->script);
    target_work(target);
    sonde_detach(sonde);
    assert_string_equal(printed(sonde), place->output);
    snapshot_expect_same(before, ASPECTS_ALL);
    target_end(target);
}

static const struct writer {
    const char *name, *script, *function, *line;
} writers[] = {
    {"line", "watch$target::config.limit:write /arg2 == 20/ { ustack(); }", "`configure",
     "// the first write"},
    // Its first instruction is displaced, and runs in a stub.
    {"in_a_stub",
     "configure:entry { @ = count(); } watch$target::config.limit:write /arg2 == 20/ { ustack(); }",
     "`configure", "// the first write"},
    {"string_instruction", "watch$target::text:write /arg2 == 0x7878787878787878/ { ustack(); }",
     "`fill", FOR_CPU("rep stosb", "*at++")},
};

static void names_the_instruction(struct test *test)
{
    const struct writer *writer = test->row;
    struct program *target = target_start(test, "watched");
    struct program *sonde = watch(target, writer->script);
    target_finish(target);
    program_expect_exit(sonde, 0);
    program_expect_output(sonde, writer->function);
    program_expect_output(sonde, line_of(test, writer->line));
    program_expect_output(sonde, "`main");
}

static const struct named scenes[] = {{"racing"}, {"blocked"}, {"deaf"}};

static void finds_the_bad_writer(struct test *test)
{
    const struct named *scene = test->row;
    struct program *target = target_start(test, test_format(test, "watched %s", scene->name));
    struct program *sonde = watch(
        target, "watch$target::level:write { @[\"writes\"] = sum(1); @[\"sum\"] = sum(arg2); }"
                "watch$target::level:write /arg2 < 0/ { printf(\"culprit %d.\", tid); ustack(); }");
    const long writes = target_finish(target).entries;
    program_expect_exit(sonde, 0);
    sonde_expect_value(sonde, "writes", writes + 1);
    sonde_expect_value(sonde, "sum", 28 * 1000 * 300 + 8 * (300 * 301 / 2) - 7);
    assert_int_equal(occurrences(program_output(sonde), "culprit "), 1);
    assert_int_equal(program_number(sonde, "culprit "),
                     program_number(target, "the bad thread is "));
    program_expect_output(sonde, line_of(test, "// the bad write"));
    program_expect_output(sonde, "`race");
    program_expect_no_error(sonde, "error");
    if (strcmp(scene->name, "deaf") == 0)
        program_expect_error(sonde, "did not stop");
    else
        program_expect_no_error(sonde, "did not stop");
}

static void chains_racing_additions(struct test *test)
{
    struct program *target = target_start(test, "watched racing");
    struct program *sonde =
        watch(target, "watch$target::counter:write { @[\"steps\"] = sum(arg2 - arg1 == 3);"
                      " @[\"sum\"] = sum(arg2); }");
    const long writes = target_finish(target).entries;
    program_expect_exit(sonde, 0);
    sonde_expect_value(sonde, "steps", writes);
    sonde_expect_value(sonde, "sum", 3 * writes * (writes + 1) / 2);
}

// With no times to go by, a value that depends on the order is unknown, and never wrong.
static void ptrace_finds_the_bad_writer(struct test *test)
{
    struct program *target = target_start(test, "watched racing");
    struct program *sonde =
        watch(target, "watch$target::level:write { @[\"writes\"] = sum(1); }"
                      "watch$target::level:write /arg2 < 0/ { printf(\"culprit %d.\", tid); }"
                      "watch$target::counter:write /arg2 - arg1 != 3/ { printf(\"wrong\"); }");
    const long writes = target_finish(target).entries;
    program_expect_exit(sonde, 0);
    sonde_expect_value(sonde, "writes", writes + 1);
    assert_int_equal(occurrences(program_output(sonde), "culprit "), 1);
    assert_int_equal(occurrences(program_output(sonde), "wrong"), 0);
    assert_int_equal(program_number(sonde, "culprit "),
                     program_number(target, "the bad thread is "));
}

static void finds_a_stray_write(struct test *test)
{
    struct program *target = target_start(test, "watched dangling");
    struct program *sonde =
        watch(target,
              test_format(test, "watch$target::%#lx:write /arg2 == -1/ { trace(arg1); ustack(); }",
                          program_number(target, "the total is at ")));
    target_finish(target);
    program_expect_exit(sonde, 0);
    program_expect_output(sonde, " 11\n");
    program_expect_output(sonde, "`scribble");
    program_expect_output(sonde, line_of(test, "// the stray write"));
}

static void leaves_no_signal_pending(struct test *test)
{
    struct program *target = target_start(test, "watched later");
    struct program *sonde = watch(target, "watch$target::level:write " CHANGES);
    target_go(target);
    program_await_output(sonde, "<0/-7>");
    sonde_detach(sonde);
    target_finish(target);
}

static void detaches_from_busy_writers(struct test *test)
{
    struct program *target = target_start(test, "watched busy");
    for (int round = 0; round < 5; round++) {
        struct program *sonde =
            watch(target, "watch$target::level:write /++hits == 200/ { exit(0); }");
        program_expect_exit(sonde, 0);
    }
    target_finish(target);
}

static void watches_go(struct test *test)
{
    struct program *target = target_start(test, "go_victim");
    struct program *sonde =
        watch(target,
              "watch$target::main.config.Limit:write { printf(\"%d>%d\", arg1, arg2); ustack(); }");
    program_send(target, "\n\n");
    program_await_output(sonde, "0>5");
    program_await_output(sonde, "main.store");
    program_await_output(sonde, "5>10");
    sonde_detach(sonde);
    target_end(target);
}

static void works_without_root(struct test *test)
{
    if (strtol(test_read_file(test, "/proc/sys/kernel/perf_event_paranoid"), NULL, 10) > 2)
        test_skip_unsupported(test, "perf events for ordinary users");
    test->unprivileged = true;
    test->row = &scenes[1];
    finds_the_bad_writer(test);
}

static const struct refusal {
    const char *name, *script, *error;
} refusals[] = {
    {"too_many", "watch$target::words:write, watch$target::packed.straddler:write",
     "needs 5 hardware watchpoints, and the processor has 4"},
    {"too_large", "watch$target::too_many:write", "has 40 bytes"},
    {"no_variable", "watch$target::nothing:write", "nothing"},
    {"no_member", "watch$target::config.nothing:write", "has no member 'nothing'"},
    {"no_element", "watch$target::config.table[6]:write", "has 6 elements"},
    {"pointer", "watch$target::config.name.x:write", "behind a pointer"},
    {"thread_local", "watch$target::own:write", "one fixed address"},
    {"function", "watch$target::configure:write", "configure"},
    {"reads_alone", "watch$target::level:read", "reads alone"},
    {"glob", "watch$target::conf*:write", "name one variable"},
    {"kernel", "watch$target::0xffffffff81000000:write", "no address of a process"},
};

static void refuses(struct test *test)
{
    const struct refusal *refusal = test->row;
    struct program *target = target_start(test, "watched");
    const struct snapshot *before = target_snapshot(target);
    struct program *sonde = sonde_run(test, ARGV("-p", pid_of(target), "-n", refusal->script));
    program_expect_exit(sonde, 1);
    program_expect_error(sonde, refusal->error);
    snapshot_expect_same(before, ASPECTS_ALL);
}

static void needs_the_risk_accepted_without_perf(struct test *test)
{
    struct program *target = target_start(test, "watched");
    struct program *sonde = program_run(
        test, ARGV(WITHOUT_PERF(test), "-p", pid_of(target), "-n", "watch$target::level:write"));
    program_expect_exit(sonde, 1);
    program_expect_error(sonde, FOR_CPU("-x mode=auto", "perf_event_paranoid"));
    target_finish(target);
}

int main(int argc, char **argv)
{
    struct suite suite = suite_begin(argc, argv);
    SUITE_ADD_ROWS(&suite, gives_values, places);
    SUITE_ADD_ROWS(&suite, names_the_instruction, writers);
    SUITE_ADD_ROWS(&suite, finds_the_bad_writer, scenes);
    SUITE_ADD(&suite, chains_racing_additions);
    SUITE_ADD(&suite, finds_a_stray_write);
    SUITE_ADD(&suite, leaves_no_signal_pending);
    SUITE_ADD(&suite, detaches_from_busy_writers);
    SUITE_ADD(&suite, watches_go);
    SUITE_ADD(&suite, works_without_root);
    SUITE_ADD_ROWS(&suite, refuses, refusals);
    SUITE_ADD(&suite, needs_the_risk_accepted_without_perf);
    if (FOR_CPU(false, true)) // where sonde does not use ptrace's watchpoints
        return suite_run(&suite);
    suite_add(&suite, gives_values, &places[0], BY_PTRACE, "by_ptrace/member");
    suite_add(&suite, gives_values, &places[4], BY_PTRACE, "by_ptrace/unaligned");
    suite_add(&suite, names_the_instruction, &writers[1], BY_PTRACE, "by_ptrace/in_a_stub");
    suite_add(&suite, ptrace_finds_the_bad_writer, NULL, BY_PTRACE, "by_ptrace/bad_writer");
    suite_add(&suite, detaches_from_busy_writers, NULL, BY_PTRACE, "by_ptrace/detach");
    return suite_run(&suite);
}
