// The types of arguments and results in sonde calls, and --redact.
#include "tests/live/harness.h"
#include "tests/live/support/jsonl.h"

#include <fcntl.h>

#define VALUES "map([.args, .return])"

static const struct typing {
    const char *name, *target;
    const char *const *words;
    const char *query, *answer;
} typings[] = {
    {"pointers", "orders", ARGV("place"), VALUES,
     "[[{\"order\":{\"id\":7,\"amount\":12.5},\"card\":\"4111secret\"},-108],"
     "[{\"order\":\"0x10\",\"card\":\"0x20\"},-108],[{\"order\":\"0x0\",\"card\":\"0x0\"},-108]]"},
    {"numbers", "orders", ARGV("mix"), VALUES,
     "[[{\"is_new\":true,\"state\":\"PAID\",\"rate\":0.5,\"small\":200,\"a\":1,\"b\":2,\"c\":3,"
     "\"big\":3,\"spilled\":-9},1.5]]"},
    {"structs", "orders", ARGV("admit"), VALUES,
     "[[{\"customer\":{\"name\":\"Anna\",\"card\":\"4111secret\",\"home\":{\"pin\":777333,"
     "\"city\":\"Oslo\"},\"proof\":{\"number\":777333,\"code\":{\"pin\":777333}},\"flags\":5,"
     "\"pin\":777333,\"balance\":-7,\"scores\":[1,2,0,0,0,0,0,0],\"next\":\"0x0\"},"
     "\"login\":{\"user\":42,\"pin\":777333}},null]]"},
    {"long text", "orders", ARGV("echo"), ".[0] | [(.args.text, .return | length), .marks]",
     "[255,255,{\"args.text\":\"cut\",\"return\":\"cut\"}]"},
    {"signature", "orders_stripped",
     ARGV("double a.out:mix(bool is_new, enum state, float rate, uint8_t small, long a, b, "
          "long long c, double big, short spilled)"),
     VALUES,
     "[[{\"is_new\":true,\"arg1\":5,\"rate\":0.5,\"small\":200,\"a\":1,\"b\":2,\"c\":3,"
     "\"big\":3,\"spilled\":-9},1.5]]"},
    {"signature with a struct", "orders", ARGV("place(struct order *it, char text[])"),
     ".[0] | [.args, .return]",
     "[{\"it\":{\"id\":7,\"amount\":12.5},\"text\":\"4111secret\"},-108]"},
    {"libc", "orders_stripped", ARGV("libc:open", "libc:write"), ".[:2] | " VALUES,
     "[[{\"path\":\"/no/such/"
     "file\",\"flags\":0},-1],[{\"fd\":-1,\"buf\":\"abc\",\"count\":3},-1]]"},
    {"raw", "orders_stripped", ARGV("mix"), ".[].args",
     "{\"arg0\":1,\"arg1\":5,\"arg2\":" FOR_CPU("200",
                                                "4294967240") ",\"arg3\":1,\"arg4\":2,\"arg5\":3}"},
    {"later library", "dlopen", ARGV("-Z", "probed"), ".[-1] | [.args, .return]", "[{},100]"},
    {"go", "go_typed", ARGV("main.mixed"), VALUES,
     "[[{\"small\":-3,\"text\":\"hello\",\"scale\":1.5,\"pair\":{\"tag\":1,\"value\":2},"
     "\"grid\":[7,8]},{\"tag\":-3,\"value\":17}]]"},
    {"c++", "cxx_texts", ARGV("shop::greet"), ".[].args | [.name, .view, .copy, .item]",
     "[\"a name too long to be inline\",\"vi\",\"short\",{\"label\":\"tea\",\"price\":3}]"},
    {"redacted members", "orders", ARGV("admit", "--redact", "p?n", "--redact", "customer.card"),
     ".[].args | [.login, (.customer | .card, .home, .proof, .flags, .pin, .balance)]",
     "[{\"user\":42,\"pin\":\"<redacted>\"},\"<redacted>\",{\"pin\":\"<redacted>\",\"city\":"
     "\"Oslo\"},"
     "{\"number\":\"<redacted>\",\"code\":\"<redacted>\"},5,\"<redacted>\",-7]"},
    {"redacted by position", "orders", ARGV("place", "--redact", "arg1", "--redact", "retval"),
     ".[0] | [.args.order.id, .args.card, .return]", "[7,\"<redacted>\",\"<redacted>\"]"},
    {"redacted through tags", "orders",
     ARGV("place", "--redact", "card", "--redact", "order.amount", "--tag",
          "a=copyinstr(arg1)@place", "--tag", "b=args[1]@place", "--tag", "c=args.card@place",
          "--tag", "d=(int)args[0]->amount@place", "--tag", "e=arg0 != 0@place"),
     "[.[0].tags[]]", "[\"<redacted>\",\"<redacted>\",\"<redacted>\",\"<redacted>\",\"1\"]"},
    {"redacted through a computed index", "orders",
     ARGV("place", "--redact", "card", "--tag", "a=args[0 + 1]@place", "--tag", "b=(args)[1]@place",
          "--tag", "c=args[0]->id@place"),
     "[.[0].tags[]]", "[\"<redacted>\",\"<redacted>\",\"7\"]"},
    {"redacted through uregs", "orders",
     ARGV("place", "--redact", "card", "--tag",
          FOR_CPU("a=uregs[R_RSI]@place", "a=uregs[R_X1]@place"), "--tag",
          FOR_CPU("b=copyinstr(uregs[R_RSI])@place", "b=copyinstr(uregs[R_X1])@place")),
     "[.[0].tags[]]", "[\"<redacted>\",\"<redacted>\"]"},
    {"redacted register after a float", "orders",
     ARGV("mix", "--redact", "small", "--tag", "small_one=arg2@mix", "--tag", "a=arg3@mix"),
     "[.[0].tags[]]", "[\"<redacted>\",\"1\"]"},
    {"redacted without names", "orders_stripped", ARGV("admit", "--redact", "pin"),
     "[.[].args[]] | unique", "[\"<redacted>\"]"},
};

static void values_have_types(struct test *test)
{
    const struct typing *row = test->row;
    jsonl_expect(jsonl_trace(test, "calls", row->target, row->words), row->query, row->answer);
}

static const struct named formats[] = {{"text"}, {"jsonl"},  {"chrome"},
                                       {"otlp"}, {"folded"}, {"svg"}};

static void secrets_are_in_no_format(struct test *test)
{
    const char *format = ((const struct named *)test->row)->name;
    struct program *sonde = jsonl_trace(
        test, "calls", "orders",
        ARGV("place", "admit", "--redact", "card", "--redact", "pin", "--format", format));
    program_expect_output(sonde, "admit");
    assert_null(strstr(program_output(sonde), "4111secret"));
    assert_null(strstr(program_output(sonde), ":777333"));
    assert_null(strstr(program_output(sonde), "=777333"));
    assert_null(strstr(program_output(sonde), "\"777333"));
}

// Whether the text is in the memory that the target shares with sonde.
static bool is_in_arena(struct program *target, const char *text)
{
    struct test *test = target->test;
    const char *maps = test_read_file(test, test_format(test, "/proc/%d/maps", target->pid));
    const char *line = strstr(maps, "/memfd:sonde");
    SCOPED_FD int memory = open(test_format(test, "/proc/%d/mem", target->pid), O_RDONLY);
    SCOPED_FD int pages = open(test_format(test, "/proc/%d/pagemap", target->pid), O_RDONLY);
    assert_non_null(line);
    for (; line; line = strstr(strchr(line, '\n'), "/memfd:sonde")) {
        char *rest = (char *)memrchr(maps, '\n', line - maps) + 1, page[4096];
        const uint64_t start = strtoull(rest, &rest, 16), end = strtoull(rest + 1, NULL, 16);
        for (uint64_t at = start, entry; at < end; at += sizeof page)
            if (pread(pages, &entry, sizeof entry, (off_t)(at / sizeof page * sizeof entry)) > 0 &&
                entry >> 63 && pread(memory, page, sizeof page, (off_t)at) > 0 &&
                memmem(page, sizeof page, text, strlen(text)))
                return true;
    }
    return false;
}

static void secrets_are_never_copied(struct test *test)
{
    struct program *target = target_start(test, "orders");
    jsonl_attach(target, "calls", ARGV("place", "admit", "--redact", "card"));
    target_work(target);
    assert_true(is_in_arena(target, "Oslo"));
    assert_false(is_in_arena(target, "secret"));
}

int main(int argc, char **argv)
{
    struct suite suite = suite_begin(argc, argv);
    SUITE_ADD_ROWS_AND_MODES(&suite, values_have_types, typings);
    SUITE_ADD_ROWS(&suite, secrets_are_in_no_format, formats);
    SUITE_ADD(&suite, secrets_are_never_copied);
    return suite_run(&suite);
}
