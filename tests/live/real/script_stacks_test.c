// The frames of Python and Lua in stacks and profiles. SONDE_TEST_PYTHONS and SONDE_TEST_LUAS may
// name further interpreters to test, with colons between them.
#include "tests/live/harness.h"

#include <math.h>

struct language {
    const char *script, *probe, *loop;
    const char *cases; // lines of input for the script
};

static const struct language python = {
    "script_stacks.py", "getppid", "_PyEval_EvalFrameDefault",
    "calls\ngenerators\ncoroutines\nthreads\nnames\nlong_functions\nreused_code\n"};
static const struct language lua = {"script_stacks.lua", "remove", NULL,
                                    "calls\ncallbacks\ncoroutines\nlong_functions\nreused_code\n"};

struct interpreter {
    const char *name;
    const struct language *language;
    const char *program; // or else the library for lua_host
    const char *library;
    bool is_optional;
};

static const struct interpreter interpreters[] = {
    {"python", &python, .program = "/usr/bin/python3"},
    {"python3.12", &python, .program = "python3.12", .is_optional = true},
    {"python3.13", &python, .program = "python3.13", .is_optional = true},
    {"lua", &lua, .program = "lua5.4"},
    {"liblua", &lua, .library = "liblua5.4.so.0"},
    {"liblua-c++", &lua, .library = "liblua5.4-c++.so.0"},
};

// A version manager's shim is on the PATH even if it leads nowhere, so the program is tried.
static const char *find_program(struct test *test, const struct interpreter *row)
{
    const char *path = row->program[0] == '/' ? row->program : program_find(test, row->program);
    if (path && access(path, X_OK) == 0 &&
        (!row->is_optional || program_run(test, ARGV(path, "-V"))->status == 0))
        return path;
    if (row->is_optional)
        test_skip_unsupported(test, row->program);
    test_skip_without(test, row->program);
}

static struct program *start_script(struct test *test, const struct interpreter *row)
{
    const char *script = target_path(test, row->language->script);
    struct program *target =
        row->library
            ? program_start(test, ARGV(target_path(test, "lua_host"), row->library, script))
            : program_start(test, ARGV(find_program(test, row), script));
    if (strcmp(program_await_line(target, "y"), "y") != 0 ||
        !string_starts_with(program_output(target), "ready"))
        test_skip_without(test, row->library);
    return target;
}

// Appends the line of `text` that starts at `line` if it is "NAME (PLACE)", as "frame NAME PLACE".
static void append_script_frame(struct text *frames, const char *line, size_t length)
{
    const char *open = memmem(line, length, " (", 2);
    const size_t indent = strspn(line, " ");
    if (open && line[length - 1] == ')')
        text_printf(frames, "frame %.*s %.*s\n", (int)(open - line - indent), line + indent,
                    (int)(line + length - open - 3), open + 2);
}

static void append_own_frame(struct text *frames, const char *line, size_t length)
{
    if (string_starts_with(line, "frame "))
        text_printf(frames, "%.*s\n", (int)length, line);
}

static const char *frames_of(struct test *test, const char *text,
                             void (*append)(struct text *frames, const char *line, size_t length))
{
    SCOPED_TEXT struct text frames = {0};
    for (const char *end; (end = strchr(text, '\n')); text = end + 1)
        append(&frames, text, end - text);
    return test_format(test, "%s", text_string(&frames));
}

static void expect_same_lines(const char *found, const char *wanted)
{
    size_t same = 0;
    for (size_t i = 0; found[i] && found[i] == wanted[i]; i++)
        same = found[i] == '\n' ? i + 1 : same;
    expect(strcmp(found, wanted) == 0, "sonde gave\n%.600s\nwhere the script gave\n%.600s",
           found + same, wanted + same);
}

// Runs the cases to the target's end, so that names are given only after that.
static struct program *trace_cases(struct test *test, struct program *target, const char *cases,
                                   const char *action)
{
    const struct interpreter *row = test->row;
    struct program *sonde = sonde_attach_with(
        target, test->variant,
        ARGV("-x", "ustackframes=300", "-x", "switchrate=1h", "-n",
             test_format(test, "pid$target:libc:%s:entry { %s }", row->language->probe, action)));
    program_send(target, cases);
    program_close_input(target);
    program_expect_exit(target, 0);
    program_expect_exit(sonde, 0);
    return sonde;
}

static void stacks_are_the_scripts_own(struct test *test)
{
    const struct interpreter *row = test->row;
    struct program *target = start_script(test, row);
    struct program *sonde = trace_cases(test, target, row->language->cases, "ustack();");
    const char *wanted = frames_of(test, program_output(target), append_own_frame);
    expect(occurrences(wanted, "frame mark ") >= 45, "the script gave too few stacks");
    expect_same_lines(frames_of(test, program_output(sonde), append_script_frame), wanted);
    assert_int_equal(occurrences(program_output(sonde), "\n              ["), 0);
}

int main(int argc, char **argv)
{
    struct suite suite = suite_begin(argc, argv);
    SUITE_ADD_ROWS_AND_MODES(&suite, stacks_are_the_scripts_own, interpreters);
    return suite_run(&suite);
}
