// The types of C++, Rust and Go, each compared with the program's own print of it: as an argument,
// behind a reference and as a result.
#include "tests/live/harness.h"
#include "tests/live/support/jsonl.h"

#include <stdlib.h>

struct language {
    const char *pass, *refer; // globs of the functions to trace
    const char *name;         // of a case, as a D string
};

static const struct language cxx = {"pass<*", "refer<*", "stringof(args.name)"},
                             rust = {"library_rust::pass*", "library_rust::refer*", "args.name"},
                             go = {"main.pass.func*", "main.pass.func*", "args.name"};

static const struct build {
    const char *name;
    const struct language *language;
} builds[] = {
    {"cxx_gcc_o0", &cxx},    {"cxx_gcc_o2", &cxx},    {"cxx_old_abi", &cxx},
    {"cxx_checked", &cxx},   {"cxx_clang_o0", &cxx},  {"cxx_clang_o2", &cxx},
    {"cxx_libcxx_o0", &cxx}, {"cxx_libcxx_o2", &cxx}, {"rust_o0", &rust},
    {"rust_o3", &rust},      {"go_o0", &go},          {"go_o2", &go},
    {"go_newest_o0", &go},   {"go_newest_pie", &go},
};

static struct program *start(struct test *test)
{
    const struct build *build = test->row;
    if (strstr(build->name, "newest") && !getenv("GO_NEWEST"))
        test_skip_unsupported(test, "a go named by GO_NEWEST");
    return target_start(test, test_format(test, "library_%s", build->name));
}

// `most` is how many entries of a container are shown.
static void compare(struct program *sonde, struct program *target, const char *most)
{
    struct test *test = sonde->test;
    target_finish(target);
    program_expect_exit(sonde, 0);

    const char *output = program_output(target), *first = strchr(output, '{');
    expect(first, "the program printed no value");
    const int length = (int)(strrchr(output, '}') + 1 - first);
    const char *printed =
        test_write_file(test, "printed", test_format(test, "%.*s", length, first));
    const char *shown = test_write_file(test, "shown", program_output(sonde));
    struct program *jq = program_run(test, ARGV(test_need_program(test, "jq"), "-rs", "--slurpfile",
                                                "printed", printed, "--argjson", "most", most, "-f",
                                                "tests/live/values/library.jq", shown));
    program_expect_exit(jq, 0);
    expect(!*program_output(jq), "%s", program_output(jq));
}

static void calls(struct test *test)
{
    const struct language *language = ((const struct build *)test->row)->language;
    struct program *target = start(test);
    compare(jsonl_attach(target, "calls", ARGV(language->pass, language->refer)), target, "16");
}

static void print(struct test *test)
{
    const struct language *language = ((const struct build *)test->row)->language;
    struct program *target = start(test);
    const char *script =
        test_format(test, "pid$target::\"%s\":entry { print(%s); print(args.value); }",
                    language->refer, language->name);
    compare(sonde_attach_with(target, MODE_JUMP,
                              ARGV("--format=jsonl", "-x", "printsize=64k", "-n", script)),
            target, "256");
}

static void unnamed_results(struct test *test)
{
    jsonl_expect(jsonl_trace(test, "calls", "library_go_o2", ARGV("main.both")),
                 "map(select(.type == \"call\").return)", "[[{\"n\":1},\"EOF\"]]");
}

int main(int argc, char **argv)
{
    struct suite suite = suite_begin(argc, argv);
    SUITE_ADD_ROWS(&suite, calls, builds);
    SUITE_ADD_ROWS(&suite, print, builds);
    SUITE_ADD(&suite, unnamed_results);
    return suite_run(&suite);
}
