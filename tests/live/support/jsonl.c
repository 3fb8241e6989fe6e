#include "tests/live/support/jsonl.h"

#include "tests/live/support/sonde.h"

struct program *jsonl_start(struct program *target, const char *subcommand,
                            const char *const words[])
{
    enum { FIXED = 6, MOST = 32 };
    struct test *test = target->test;
    const char *mode = test_format(test, "mode=%s", mode_name(test->variant));
    const char *arguments[MOST + 1] = {subcommand, "-p", pid_of(target),
                                       "-x",       mode, "--format=jsonl"};
    for (size_t i = 0; words[i]; i++) {
        expect(FIXED + i < MOST, "too many words");
        arguments[FIXED + i] = words[i];
    }
    return sonde_start(test, arguments);
}

struct program *jsonl_attach(struct program *target, const char *subcommand,
                             const char *const words[])
{
    struct program *sonde = jsonl_start(target, subcommand, words);
    sonde_await_armed(sonde);
    return sonde;
}

struct program *jsonl_trace(struct test *test, const char *subcommand, const char *target,
                            const char *const words[])
{
    struct program *traced = target_start(test, target);
    struct program *sonde = jsonl_attach(traced, subcommand, words);
    target_finish(traced);
    program_expect_exit(sonde, 0);
    return sonde;
}

void jsonl_expect(const struct program *sonde, const char *query, const char *answer)
{
    struct test *test = sonde->test;
    const char *path = test_write_file(test, "output.jsonl", program_output(sonde));
    struct program *jq = program_run(test, ARGV(test_need_program(test, "jq"), "-cs", query, path));
    program_expect_exit(jq, 0);
    assert_string_equal(program_output(jq), test_format(test, "%s\n", answer));
}

void jsonl_expect_true(const struct program *sonde, const char *query)
{
    jsonl_expect(sonde, query, "true");
}
