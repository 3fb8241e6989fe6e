// What the walker makes of containers: alike everywhere, redacted inside, and bounded when damaged.
#include "tests/live/harness.h"
#include "tests/live/support/commander.h"
#include "tests/live/support/jsonl.h"

#define BASKET                                                                                     \
    "{payments=[{card=\"4111-secret\", cents=18446744073709551614}], "                             \
    "headers={\"Authorization\": \"bearer-secret\", \"host\": \"shop\"}, coupon=nullopt, "         \
    "bytes=\"a\\0b\"}"

static struct program *trace_calls(struct test *test, const char *const words[])
{
    return jsonl_trace(test, "calls", "containers", words);
}

static struct program *trace_script(struct test *test, const char *format, const char *script)
{
    struct program *target = target_start(test, "containers");
    struct program *sonde = sonde_attach_with(target, test->variant, ARGV(format, "-n", script));
    target_finish(target);
    program_expect_exit(sonde, 0);
    return sonde;
}

static void text_is_alike(struct test *test)
{
    program_expect_output(trace_calls(test, ARGV("--format=text", "sound")),
                          "sound(basket=" BASKET ")");
    program_expect_output(
        trace_script(test, "--format=text", "sound:entry { print(args.basket); }"), BASKET "\n");
}

static void json_is_alike(struct test *test)
{
    static const char expected[] = "[\"4111-secret\",{\"Authorization\":\"bearer-secret\",\"host\":"
                                   "\"shop\"},null,\"a\\u0000b\"]";
#define PARTS " | [.payments[0].card, .headers, .coupon, .bytes]"
    jsonl_expect(trace_calls(test, ARGV("sound")), ".[0].args.basket" PARTS, expected);
    jsonl_expect(trace_script(test, "--format=jsonl", "sound:entry { print(args.basket); }"),
                 ".[0].values[0]" PARTS, expected);
}

// Adding 0 makes any jq round a number to a double.
static void recording_survives_rounding(struct test *test)
{
    static const char rounding[] = ".args.basket.payments[0].cents += 0 | .start_ns += 0";
    const char *saved =
        test_write_file(test, "saved.jsonl", program_output(trace_calls(test, ARGV("sound"))));
    const struct program *jq =
        program_run(test, ARGV(test_need_program(test, "jq"), "-c", rounding, saved));
    expect(!strstr(program_output(jq), "\"cents\":18446744073709551614"), "jq did not round");
    const char *rounded = test_write_file(test, "rounded.jsonl", program_output(jq));
    program_expect_output(sonde_run(test, ARGV("report", rounded)), BASKET);
    const struct program *again = sonde_run(test, ARGV("report", "--format=jsonl", rounded));
    assert_string_equal(program_output(again), test_read_file(test, saved));
}

static void redacts_members_and_keys(struct test *test)
{
    const struct program *sonde = trace_calls(
        test, ARGV("--format=text", "--redact=card", "--redact=[a-c]uthorization", "sound"));
    program_expect_output(sonde, "[{card=<redacted>, cents=");
    program_expect_output(sonde, "{\"Authorization\": <redacted>, \"host\": \"shop\"}");
}

static void shows_all_go_results(struct test *test)
{
    const struct program *sonde = jsonl_trace(test, "calls", "results_go",
                                              ARGV("--redact=ratio", "main.mixed", "main.stacked"));
    jsonl_expect(sonde, "map(select(.function == \"main.mixed\"))[0].return | [.count, .ratio]",
                 "[-3,\"<redacted>\"]");
    jsonl_expect(sonde, "map(select(.function == \"main.stacked\"))[0].return | [.[0], .[2]]",
                 "[1,\"after\"]");
}

static void marks_damage(struct test *test)
{
    static const char *const expected[] = {
        ", 0, ... 4294967280 more])",
        "bad_vector(v=<invalid>)",
        "bad_vector(v=[?, ... 2 more])",
        "bad_string(s=<unreadable>)",
        "] <torn>)",
        "bad_map(m={1: 1, ... 2 more} <torn>)",
        ", ... 2 more} <torn>)",
        "{id=7, next=<cycle>}",
    };
    const char *at = program_output(trace_calls(test, ARGV("--format=text", "bad_*")));
    for (size_t i = 0; i < COUNT_OF(expected); i++) {
        at = strstr(at, expected[i]);
        expect(at, "the output lacks %s", expected[i]);
        at += strlen(expected[i]);
    }
}

static void print_says_what_it_left_out(struct test *test)
{
    jsonl_expect(
        trace_script(test, "--format=jsonl", "bad_vector:entry { trace(1); print(args.v); }"),
        "[.[0, 1].marks[\"values.1\"]]", "[\"cut more=4294967232\",\"unknown=invalid\"]");
}

static void survives_change(struct test *test)
{
    const struct program *sonde = jsonl_trace(test, "calls", "containers moving", ARGV("moving"));
    jsonl_expect(sonde, "map(select(.args.shared | has(\"text\"))) | length", "2000");
}

static void shell_marks_damage(struct test *test)
{
    struct program *target = target_start(test, "containers");
    struct program *shell = commander_attach(target, test->variant);
    commander_expect(shell, "break bad_map\nbreak bad_ring\n", "bad_ring");
    target_go(target);
    commander_expect(shell, "continue\nprint m\n", "m = {1: 1, ... 2 more} <torn>\n");
    commander_expect(shell, "continue\nprint r\n", "{id = 7, next = <cycle>}");
    commander_leave(shell, 0);
    target_verdict(target);
}

// By its verdict the target has overwritten all of this.
static void snap_keeps_containers(struct test *test)
{
    struct program *target = target_start(test, "containers");
    struct program *shell = commander_attach(target, test->variant);
    commander_expect(shell, "snap sound\n", "sound");
    target_work(target);
    commander_expect(shell, "print basket.payments\n",
                     "[{card = \"4111-secret\", cents = 18446744073709551614}]\n");
    commander_expect(shell, "print basket.headers\n", "\"host\": \"shop\"}\n");
    commander_expect(shell, "print history\n", "[\"hhhhhhhh");
    commander_leave(shell, 0);
}

int main(int argc, char **argv)
{
    struct suite suite = suite_begin(argc, argv);
    SUITE_ADD_MODES(&suite, text_is_alike);
    SUITE_ADD(&suite, json_is_alike);
    SUITE_ADD(&suite, recording_survives_rounding);
    SUITE_ADD(&suite, redacts_members_and_keys);
    SUITE_ADD(&suite, shows_all_go_results);
    SUITE_ADD_MODES(&suite, marks_damage);
    SUITE_ADD(&suite, print_says_what_it_left_out);
    SUITE_ADD_MODES(&suite, survives_change);
    SUITE_ADD(&suite, shell_marks_damage);
    SUITE_ADD(&suite, snap_keeps_containers);
    return suite_run(&suite);
}
