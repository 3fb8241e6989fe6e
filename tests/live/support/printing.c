#include "tests/live/support/printing.h"

// With -q there is no message to wait for.
#define ARMED "armed"

struct program *printing_run(struct program *target, enum mode mode, const char *script,
                             const char *const arguments[])
{
    struct test *test = target->test;
    const char *const usual[] = {"-q",
                                 "-p",
                                 pid_of(target),
                                 "-x",
                                 test_format(test, "mode=%s", mode_name(mode)),
                                 "-n",
                                 "BEGIN { printf(\"%s\\n\", \"" ARMED "\"); }",
                                 "-n",
                                 script};
    SCOPED_VECTOR string_vector words = {0};
    for (size_t i = 0; i < COUNT_OF(usual); i++)
        vector_push(&words, usual[i]);
    for (; arguments && *arguments; arguments++)
        vector_push(&words, *arguments);
    vector_push(&words, NULL);
    struct program *sonde = sonde_start(test, words.items);
    program_await_output(sonde, ARMED "\n");
    target_finish(target);
    program_expect_exit(sonde, 0);
    return sonde;
}

void printing_expect(const struct program *sonde, const char *output)
{
    // Quiet output ends with an empty line.
    assert_string_equal(program_output(sonde), test_format(sonde->test, ARMED "\n%s\n", output));
}

void printing_check(struct test *test, const char *target, enum mode mode,
                    const struct printing *row)
{
    const struct program *sonde = printing_run(target_start(test, target), mode, row->script, NULL);
    printing_expect(sonde, row->output);
    if (row->remark)
        program_expect_error(sonde, row->remark);
}

void printing_expect_refusal(struct program *target, const char *script, const char *message)
{
    struct program *sonde = sonde_run(target->test, ARGV("-p", pid_of(target), "-n", script));
    program_expect_exit(sonde, 1);
    program_expect_error(sonde, message);
}
