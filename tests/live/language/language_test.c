// Core D on a live process gives the same, known output from native code and from breakpoints.
// tests/targets/basic/arguments.c calls probed(n, n + 1, ... n + 9) for n of 100, 200, 300 and 400,
// and then name_of on the items {1, -1, "apple"}, {2, -2, "pear"} and {3, -3, "apple"}.
#include "tests/live/harness.h"
#include "tests/live/support/printing.h"

#include <ctype.h>

#define NAME "copyinstr(*(uintptr_t *)(arg0 + 8))"

static const struct example {
    const char *name, *script;
    const char *output; // With each run of white space as one blank.
    const char *error;  // Part of stderr, or NULL if that is empty.
} examples[] = {
    {"arguments",
     "probed:entry /arg0 == 200/ { printf(\"%d %d %d %d %d %d %d %d %d %d\", arg0, arg1, arg2, "
     "arg3, arg4, arg5, arg6, arg7, arg8, arg9); }",
     "200 201 202 203 204 205 206 207 208 209", NULL},
    {"return_value", "probed:return { printf(\"%d=%d \", arg1, retval); }",
     "1045=1045 2045=2045 3045=3045 4045=4045", NULL},
    {"registers",
     "probed:entry /arg0 == 100/ { printf(\"%d %d %d\", " FOR_CPU(
         "uregs[R_RDI], uregs[R_R9], *(long *)(uregs[R_RSP] + 8)",
         "uregs[R_X0], uregs[R_X5], *(long *)uregs[R_SP] - 2") "); }",
     "100 105 106", NULL},
    {"arithmetic",
     "probed:entry /arg0 == 300/ { printf(\"%d %d %d %x %d %d\", -arg0 / 7, -arg0 % 7, arg0 << 3 | "
     "5, arg0 ^ 0xff, (char)arg0, arg0 > 5 ? arg1 : arg2); }",
     "-42 -6 2405 1d3 44 301", NULL},
    {"dereferences", "name_of:entry { printf(\"%d %d \", *(int *)arg0, *(short *)(arg0 + 4)); }",
     "1 -1 2 -2 3 -3", NULL},
    {"strings",
     "name_of:return /copyinstr(arg1) != \"pear\"/ { printf(\"[%6s] \", copyinstr(arg1)); }",
     "[ apple] [ apple]", NULL},
    {"trace", "name_of:return { trace(copyinstr(arg1)); trace(1); }", "apple1pear1apple1", NULL},
    {"probe_names",
     "probed:return /arg1 == 1045/ { printf(\"%s:%s:%s\", probemod, probefunc, probename); }",
     "arguments:probed:return", NULL},
    {"process_ids", "probed:entry /pid == $target && tid == pid/ { @ = count(); }", "4", NULL},
    {"globals", "BEGIN { total = 5; } probed:entry { total += arg0; } END { trace(total); }",
     "1005", NULL},
    {"thread_locals",
     "probed:entry { self->first = arg0; } probed:return /self->first/ { printf(\"%d \", arg1 - 10 "
     "* self->first); self->first = 0; }",
     "45 45 45 45", NULL},
    {"clause_locals",
     "probed:entry { this->twice = 2 * arg0; } probed:entry { printf(\"%d \", this->twice); }",
     "200 400 600 800", NULL},
    {"associative_arrays",
     "name_of:entry { seen[" NAME ", 1] += *(int *)arg0; } END { printf(\"%d %d %d\", "
     "seen[\"apple\", 1], seen[\"pear\", 1], seen[\"pear\", 2]); }",
     "4 2 0", NULL},
    {"time",
     "BEGIN { began = timestamp; } probed:entry { self->at = timestamp; } probed:return /timestamp "
     ">= self->at && self->at >= began && duration >= 0/ { @ = count(); }",
     "4", NULL},
    {"entry", "name_of:return { printf(\"%d %s \", entry(*(int *)arg0), entry(" NAME ")); }",
     "1 apple 2 pear 3 apple", NULL},
    {"aggregations",
     "probed:entry { @a = count(); @b = sum(arg0); @c = min(-arg0); @d = max(arg1); @e = "
     "avg(arg0); }",
     "4 1000 -400 401 250", NULL},
    {"keys", "name_of:entry { @[" NAME ", *(int *)arg0 & 1] = sum(*(int *)arg0); }",
     "pear 0 2 apple 1 4", NULL},
    {"quantize", "probed:entry { @ = quantize(arg0); }",
     "value ------------- Distribution ------------- count 32 | 0 64 |@@@@@@@@@@ 1 128 |@@@@@@@@@@ "
     "1 256 |@@@@@@@@@@@@@@@@@@@@ 2 512 | 0",
     NULL},
    {"printa", "name_of:entry { @[" NAME "] = count(); } END { printa(\"%s=%@d;\", @); }",
     "pear=1;apple=2;", NULL},
    {"exit_stops_later_clauses",
     "probed:entry { printf(\"%d \", arg0); } probed:entry /arg0 == 200/ { exit(0); } END { "
     "printf(\"end\"); }",
     "100 200 end", NULL},
    {"bad_pointer",
     "probed:entry /arg0 == 100/ { printf(\"lost \"); trace(*(int *)arg0); } ERROR { "
     "printf(\"error %d %d \", arg4, arg5); } probed:entry /arg0 <= 200/ { printf(\"%d \", arg0); "
     "}",
     "error 1 100 100 200", "invalid address (0x64)"},
    {"zero_divisor", "probed:entry { printf(\"%d \", 600 / (arg0 - 200)); }", "-6 6 3",
     "divide-by-zero"},
};

static const char *squeeze(struct test *test, const char *text)
{
    SCOPED_TEXT struct text words = {0};
    for (const char *at = text; *at; at++) {
        if (isspace((unsigned char)*at))
            continue;
        if (words.length && isspace((unsigned char)at[-1]))
            text_append(&words, " ", 1);
        text_append(&words, at, 1);
    }
    return test_format(test, "%s", text_string(&words));
}

static void prints(struct test *test)
{
    const struct example *example = test->row;
    struct program *target = target_start(test, "arguments");
    struct program *sonde = printing_run(target, test->variant, example->script, NULL);
    assert_string_equal(squeeze(test, program_output(sonde) + strlen("armed\n")), example->output);
    if (example->error)
        program_expect_error(sonde, example->error);
    else
        assert_string_equal(program_errors(sonde), "");
}

static void threads_share_globals_but_not_self(struct test *test)
{
    struct program *target = target_start(test, "threads");
    struct program *sonde =
        sonde_attach(target, test->variant,
                     "probed:entry { calls++; by_argument[arg0 & 1]++; @[self->calls++ == arg0 ? "
                     "\"own\" : \"mixed\"] = count(); }"
                     "END { printf(\"\\ncalls %d\\nodd %d\\n\", calls, by_argument[1]); }");
    struct counts made = target_finish(target);
    program_expect_exit(sonde, 0);
    sonde_expect_value(sonde, "calls", made.entries);
    sonde_expect_value(sonde, "odd", made.entries / 2);
    sonde_expect_value(sonde, "own", made.entries);
}

static void threads_count_through_a_computed_index(struct test *test)
{
    struct program *target = target_start(test, "threads");
    struct program *sonde = sonde_attach(
        target, test->variant,
        "int counts[2]; struct cell { char tag; long sum; } cells[2];"
        "probed:entry { counts[arg0 & 1]++; cells[arg0 & 1].sum += 3; }"
        "END { printf(\"\\ncalls %d\\nodd %d\\n\", counts[0] + counts[1], cells[1].sum); }");
    struct counts made = target_finish(target);
    program_expect_exit(sonde, 0);
    sonde_expect_value(sonde, "calls", made.entries);
    sonde_expect_value(sonde, "odd", made.entries / 2 * 3);
}

static void tick_prints_while_the_target_runs(struct test *test)
{
    struct program *target = target_start(test, "plain");
    struct program *sonde =
        sonde_attach(target, test->variant,
                     "probed:entry { @ = count(); } tick-10ms { printa(\"so far %@d\\n\", @); }");
    target_work(target);
    program_await_output(sonde, "so far 1000\n");
    sonde_detach(sonde);
}

int main(int argc, char **argv)
{
    struct suite suite = suite_begin(argc, argv);
    SUITE_ADD_ROWS_AND_MODES(&suite, prints, examples);
    SUITE_ADD_MODES(&suite, threads_share_globals_but_not_self);
    SUITE_ADD_MODES(&suite, threads_count_through_a_computed_index);
    SUITE_ADD_MODES(&suite, tick_prints_while_the_target_runs);
    return suite_run(&suite);
}
