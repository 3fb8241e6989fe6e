// ustack() and its kin. tests/unit/probes/unwind_test.c steps through the PLT, the vDSO and a
// signal.
#include "tests/live/harness.h"
#include "tests/live/support/matrix.h"

#include <fnmatch.h>

#define BY_STACK "*probed:entry { @[ustack()] = count(); }"
#define USUAL "stacks`probed stacks`inner+0x* stacks`middle+0x* stacks`outer+0x* "
#define FROM_START "stacks`main+0x* libc.so.6`* libc.so.6`__libc_start_main+0x* stacks`_start+0x* "
#define STACKS "gcc-O2/stacks"
// Unlike -q, it lets sonde say that it is armed.
#define QUIET "BEGIN { setopt(\"quiet\"); printf(\"\\nbegun\\n\"); }"

static struct program *trace(struct test *test, const char *name, enum mode mode,
                             const char *const arguments[])
{
    struct program *target = target_start(test, name);
    struct program *sonde = sonde_attach_with(target, mode, arguments);
    target_finish(target);
    program_expect_exit(sonde, 0);
    unlink(test_format(test, "/tmp/perf-%d.map", target->pid));
    return sonde;
}

static const char *next_word(struct test *test, const char **text)
{
    const char *start = *text + strspn(*text, " \n");
    *text = start + strcspn(start, " \n");
    return test_format(test, "%.*s", (int)(*text - start), start);
}

// Each word of the output must match one glob.
static void expect_words(const struct program *sonde, const char *globs)
{
    const char *begun = strstr(program_output(sonde), "begun\n");
    const char *output = begun ? begun + strlen("begun\n") : program_output(sonde);
    for (const char *word = " "; *word;) {
        const char *glob = next_word(sonde->test, &globs);
        word = next_word(sonde->test, &output);
        expect(fnmatch(glob, word, FNM_NOESCAPE) == 0, "'%s' is there instead of '%s'", word, glob);
    }
}

static const struct stack_case {
    const char *name, *target, *script, *words;
} cases[] = {
    {"plain", STACKS, BY_STACK, USUAL FROM_START "10"},
    {"cut", STACKS, "probed:entry { @[jstack(2)] = count(); }",
     "stacks`probed stacks`inner+0x* [[]truncated] 10"},
    {"just_fits", STACKS, "probed:entry { @[ustack(8)] = count(); }", USUAL FROM_START "10"},
    {"option", STACKS, "#pragma D option ustackframes=4\n" BY_STACK, USUAL "[[]truncated] 10"},
    {"deep", STACKS " deep", "probed:entry { @[ustackdepth] = count(); }", "309 10"},
    {"signals_blocked", STACKS " thread", BY_STACK,
     USUAL "stacks`worker+0x* libc.so.6`* libc.so.6`* 10"},
    {"coroutine", STACKS " coroutine", BY_STACK, USUAL "stacks`handler+0x* libc.so.6`* 10"},
    {"bad_frame_pointer", STACKS " lost", BY_STACK,
     USUAL "stacks`lost+" FOR_CPU("0x9", "0xc") " [[]incomplete] 10"},
    {"compiled_code", STACKS " compiled", BY_STACK,
     USUAL "made<\"up\"> \\033[[]1m+0x" FOR_CPU("6", "c") " " FROM_START "10"},
    {"kept", STACKS,
     "inner:entry { self->s = ustack(2); } probed:entry { @[self->s] = count(); self->s = 0; }",
     "stacks`inner stacks`middle+0x* [[]truncated] 10"},
    {"kept_in_less_room", STACKS,
     "inner:entry { this->s = ustack(1); this->s = ustack(); @[this->s] = count(); }",
     "stacks`inner [[]truncated] 10"},
    {"two_sizes", STACKS,
     "outer:entry { @[ustack(1)] = count(); } middle:entry { @[ustack(2)] = count(); }",
     "stacks`outer [[]truncated] 1 stacks`middle stacks`outer+0x* [[]truncated] 10"},
    {"array_key", STACKS,
     "probed:entry /++seen[ustack(), 1] == 10/ { @[7, ustack(1), 8] = count(); }",
     "7 stacks`probed [[]truncated] 8 1"},
    {"at_entry", STACKS, "probed:return { @[entry(ustack(1)), ustack(1)] = count(); }",
     "stacks`probed [[]truncated] stacks`probed+0x* [[]truncated] 10"},
    {"typed_clause", STACKS, "probed:entry /args[0] != 1/ { @[ufunc(ucaller)] = count(); }",
     "stacks`inner 10"},
    {"names_merge", STACKS,
     "probed: /probename == \"entry\" || probename == \"return\"/ {"
     " @[usym(uregs[R_PC]), umod(uregs[R_PC]), uaddr(ucaller)] = count(); }",
     "stacks`probed stacks stacks`inner+0x* 20"},
    {"data_and_nothing", STACKS, "outer:entry { uaddr(&`a_global[1]); usym(16); umod(0); }",
     "stacks`a_global+0x8 0x10 0x0"},
    {"after_the_end", STACKS, "probed:entry { a = ucaller; } END { ufunc(a); ustack(); }",
     "stacks`inner"},
    {"unloaded", "dlopen", "#pragma D option zdefs\nprobed:entry { @[ustack(1)] = count(); }",
     "dlopen.so`probed [[]truncated] 200"},
    {"debug_frame", "cxx_stack", "probed:entry { @[ustack(3)] = count(); }",
     "cxx_stack`probed cxx_stack`shop::basket<long>::add+0x* cxx_stack`main+0x* [[]truncated] 10"},
    {"go", "go_stripped_stack", "main.probed:entry { @[ustack()] = count(); }",
     "*`main.probed" FOR_CPU("", "+0x*") " *`main.inner+0x* *`main.outer+0x* *`main.main.*+0x* "
                                         "*`runtime.goexit+" FOR_CPU("0x1 ", "0x4 ") "10"},
    {"lines", STACKS, "#pragma D option ustacklines\nprobed:entry { @[ustack(3)] = count(); }",
     "stacks`probed (*stacks.c:1?) stacks`inner+0x* (*/stacks.c:25) stacks`folded (*/stacks.c:30) "
     "[[]inlined] stacks`middle+0x* (*/stacks.c:35) [[]truncated] 10"},
};

static void shows(struct test *test)
{
    const struct stack_case *row = test->row;
    const char *script = test_write_file(test, "script.d", row->script);
    expect_words(trace(test, row->target, test->variant, ARGV("-n", QUIET, "-s", script)),
                 row->words);
}

static void is_whole_at_every_instruction(struct test *test)
{
    struct program *sonde = trace(
        test, matrix_target(test, "stacks"), matrix_mode(test),
        ARGV("--format", "jsonl", "-n", "inner:, middle:, probed: { @[ustack()] = count(); }"));
    const char *output = program_output(sonde);
    const long rows = occurrences(output, "\n");
    assert_true(rows > 30);
    assert_int_equal(occurrences(output, "\"stacks`middle"), rows);
    assert_int_equal(occurrences(output, "\"stacks`outer+"), rows);
    assert_int_equal(occurrences(output, "\"stacks`main+"), rows);
    assert_int_equal(occurrences(output, "\"stacks`_start+" FOR_CPU("0x21", "0x30") "\"]]"), rows);
}

static void crosses_a_signal_on_another_stack(struct test *test)
{
    struct program *sonde =
        trace(test, STACKS " signal", test->variant, ARGV("--format", "jsonl", "-n", BY_STACK));
    assert_int_equal(fnmatch("*outer+*handler+*libc.so.6`*`*raise+*`main+*`_start+" FOR_CPU(
                                 "0x21", "0x30") "\"]],\"value\":10}\n",
                             program_output(sonde), 0),
                     0);
}

static void merges_across_fork_and_exec(struct test *test)
{
    expect_words(trace(test, STACKS " family", test->variant, ARGV("--follow", "-n", BY_STACK)),
                 USUAL FROM_START "30");
}

static void has_the_layouts_of_dtrace(struct test *test)
{
    struct program *sonde = trace(
        test, STACKS, MODE_JUMP,
        ARGV(
            "-x", "stackindent=3", "-n",
            "outer:entry { setopt(\"quiet\"); } middle:entry /!n++/ { ustack(1); umod(ucaller);"
            " printf(\"|%k|%-1k|%-14A|%A|\", ustack(1), ustack(1), ufunc(ucaller), uregs[R_PC]);"
            " @a[ustack(1)] = count(); @b[usym(ucaller)] = count(); printa(\"%A=%@d\\n\", @b); }"));
    program_expect_output(
        sonde, test_format(test,
                           "\n   stacks`middle\n   [truncated]\n  %-50s|\n   stacks`middle\n"
                           "   [truncated]\n|\n stacks`middle\n [truncated]\n|stacks`outer  |"
                           "stacks`middle|stacks`outer=1\n",
                           "stacks"));
    program_expect_output(sonde,
                          test_format(test, "\n   stacks`middle\n   [truncated]\n %16d\n", 1));
}

static void names_stripped_functions_by_their_start(struct test *test)
{
    const char *original = target_path(test, STACKS), *copy = test_path(test, "bare");
    program_expect_exit(program_run(test, ARGV(test_need_program(test, "strip"), "-K", "probed",
                                               "-o", copy, original)),
                        0);
    const char *symbols =
        program_output(program_run(test, ARGV(test_need_program(test, "nm"), original)));
    const char *inner = strstr(symbols, " T inner\n");
    assert_non_null(inner);
    struct program *target = program_start(test, ARGV(copy));
    program_await_output(target, "ready\n");
    struct program *sonde = sonde_attach(
        target, MODE_JUMP, "probed:entry { @[ufunc(ucaller), ustackdepth] = count(); }");
    target_finish(target);
    program_expect_exit(sonde, 0);
    expect_words(sonde, test_format(test, "bare`0x%lx 8 10", strtoul(inner - 16, NULL, 16)));
}

// In a program that is not position-independent, a library function's address is its PLT entry's.
static void names_plt_entries(struct test *test)
{
    expect_words(trace(test, "plt_address", MODE_JUMP,
                       ARGV("-n", "probed:entry { @[uaddr(arg0 + 1)] = count(); }")),
                 "plt_address`puts@plt+0x1 1");
}

// No probe is in any module, and the C library is loaded after the launch.
static void unwinds_from_a_system_call(struct test *test)
{
    struct program *sonde = sonde_launch(
        test, STACKS, test->variant,
        ARGV("--format", "jsonl", "-n", "syscall::write:entry { @[ustack()] = count(); }"));
    target_finish(sonde);
    program_expect_output(sonde, "[[\"libc.so.6`");
    assert_int_equal(
        occurrences(program_output(sonde), "\"stacks`_start+" FOR_CPU("0x21", "0x30") "\"]]"), 2);
}

static void leaves_nothing(struct test *test)
{
    struct program *target = target_start(test, STACKS);
    const struct snapshot *before = target_snapshot(target);
    sonde_detach(sonde_attach(target, MODE_JUMP, BY_STACK));
    snapshot_await_same(before, ASPECTS_ALL);
    target_finish(target);
}

int main(int argc, char **argv)
{
    struct suite suite = suite_begin(argc, argv);
    SUITE_ADD_ROWS_AND_MODES(&suite, shows, cases);
    SUITE_ADD_MATRIX(&suite, is_whole_at_every_instruction);
    SUITE_ADD_MODES(&suite, crosses_a_signal_on_another_stack);
    SUITE_ADD_MODES(&suite, merges_across_fork_and_exec);
    SUITE_ADD(&suite, has_the_layouts_of_dtrace);
    SUITE_ADD(&suite, names_stripped_functions_by_their_start);
    SUITE_ADD(&suite, names_plt_entries);
    SUITE_ADD_MODES(&suite, unwinds_from_a_system_call);
    SUITE_ADD(&suite, leaves_nothing);
    return suite_run(&suite);
}
