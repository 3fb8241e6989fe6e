// Expressions on the values of C++, Rust and Go: in clauses, in the tools' options and in the
// shell.
#include "tests/live/harness.h"
#include "tests/live/support/commander.h"
#include "tests/live/support/printing.h"

#define SHOW(probe, format, values) probe " { printf(\"" format "\\n\", " values "); }"
#define PLACE(format, values) SHOW("place:entry", format, values)
#define ORDER(format, values)                                                                      \
    "place:entry { this->o = &*args.order; printf(\"" format "\\n\", " values "); }"

#define ABSENT "is not set, or is of another variant"

static const struct printing cxx[] = {
    {"equal", NULL,
     SHOW("serve:entry", "%d%d%d%d%d",
          "args.tenant == \"acme\", \"acme\" != args.tenant, args.view == \"view\", args.tenant == "
          "\"acme corporation limited\", args.pointer == \"/a/path/that/is/not/inline\""),
     "10101\n01111\n01101\n", NULL},
    {"order", NULL,
     SHOW("serve:entry", "%d%d%d",
          "args.tenant > \"acme\", \"acme d\" > args.tenant, args.tenant < args.view"),
     "011\n111\n101\n", NULL},
    {"functions", NULL,
     SHOW("serve:entry /strstr(args.tenant, \"corp\") != NULL/", "%s %s %s %d %c %s",
          "copyinstr(args.tenant, 6), stringof(args.view), basename(args.pointer), "
          "strlen(args.tenant), args.view[1], len(args.view) ? args.view : \"no\""),
     "acme c view inline 24 i view\n", NULL},
    {"keys", NULL,
     "serve:entry { @[args.view] = count(); seen[args.tenant] = 1; last = args.tenant; } END { "
     "printa(\"%s %@d\\n\", @); printf(\"%s %d\\n\", last, seen[\"acme\"]); }",
     "view 3\nacmf 1\n", NULL},
    {"repeated_keys", NULL,
     "note:entry { @[args.text] = count(); } END { printa(\"%s:%@d \", @); printf(\"\\n\"); }",
     ":3 1234567:3 12345678:3 1234567890123456:3 12345678901234567:3 12345678901234567\\0ab:3 \n",
     NULL},
    {"at_entry", NULL,
     SHOW("serve:return /entry(args.tenant) == \"acmf\"/", "%s", "entry(args.view)"), "view\n",
     NULL},
    {"long", NULL,
     ORDER("%d%d%d %d", "this->o->huge == this->o->twin, this->o->huge == this->o->other, "
                        "this->o->huge < this->o->other, strlen(this->o->huge)"),
     "101 1001\n", NULL},
    {"long_kept", NULL,
     "place:entry { s = args.order.huge; printf(\"%d%d\\n\", s == args.order.twin, s == "
     "args.order.other); }",
     "10\n", NULL},
    {"nul", NULL,
     ORDER("%d%d %d %s", "this->o->binary == \"ab\", this->o->empty == \"\", len(this->o->binary), "
                         "this->o->binary"),
     "01 5 ab\\0cd\n", NULL},
    {"lengths", NULL,
     ORDER("%d %d %d %d %d %d",
           "len(this->o->sizes), len(this->o->queue), len(this->o->chain), len(this->o->fixed), "
           "len(this->o->table), len(this->o->bits)"),
     "3 1000 3 3 2 2\n", NULL},
    {"elements", NULL,
     ORDER("%d %s %d %d %d %d %s",
           "this->o->sizes[2], this->o->words[1], this->o->bits[1], this->o->queue[700], "
           "this->o->chain[2], this->o->fixed[1], this->o->both[1]"),
     "30 two 1 299 9 2 five\n", NULL},
    {"evaluated_once", NULL,
     "BEGIN { i = 0; } " PLACE("%d %d", "args.order.words[i++] == \"one\", i"), "1 1\n", NULL},
    {"past_end", NULL, PLACE("%d", "args.order.sizes[3]"), "", "index out of bounds (3)"},
    {"negative", NULL, PLACE("%d", "args.order.queue[-1]"), "", "index out of bounds (-1)"},
    {"pointers", NULL,
     ORDER("%s %d %d %d%d%d %d",
           "this->o->owner->name, this->o->shared.age, (*this->o->owner).age, "
           "this->o->owner != NULL, this->o->nobody == NULL, !this->o->nobody, this->o->hits + 1"),
     "ann 42 31 111 13\n", NULL},
    {"optionals", NULL,
     ORDER("%d %d%d %d%d %s %s",
           "*this->o->zero, this->o->zero == NULL, this->o->none == NULL, this->o->nick == "
           "\"nick\", this->o->unnamed == \"\", this->o->unnamed, variant(this->o->none)"),
     "0 01 10 nullopt nullopt\n", NULL},
    {"unset", NULL, PLACE("%d", "*args.order.none"), "", ABSENT},
    {"variant", NULL, PLACE("%s %s", "variant(args.order.either), args.order.either"),
     "std::string right\n", NULL},
    {"dynamic", NULL,
     SHOW("feed:entry", "%s %d", "variant(args.pet), args.pet ? args.pet->weight : -1"),
     "dog 20\ncat 5\nNULL -1\n", NULL},
    {"other_class", NULL, SHOW("feed:entry /args.pet/", "%d", "args.pet->lives"), "9\n", ABSENT},
    {"own_variables", NULL,
     "int variant; " PLACE("%d", "(len = len(args.order.sizes)) + variant + len"), "6\n", NULL},
};

static const struct printing others[] = {
    {"rust_strings", "reach_rust",
     SHOW("*serve:entry", "%d %s %d %d",
          "args.tenant == \"acme\", args.owned, len(args.sizes), args.sizes[1]"),
     "1 ann 2 30\n0 ann 2 30\n", NULL},
    {"rust_elements", "reach_rust",
     SHOW("reach_rust*place:entry", "%d %d%d %d %s %d %d %s",
          "args.order.sizes[1], args.order.ring[0], args.order.ring[1], len(args.order.table), "
          "args.order.both[1], args.order.id, args.order.hits, variant(args.order.level)"),
     "20 12 1 five 77 12 High\n", NULL},
    {"rust_pointers", "reach_rust",
     SHOW("reach_rust*place:entry", "%s %s %d %s %s",
          "args.order.boxed.name, args.order.counted->name, args.order.locked.data, "
          "args.order.some.name, args.order.none"),
     "ann bob 3 di None\n", NULL},
    {"rust_enum", "reach_rust",
     SHOW("*draw:entry", "%s %d", "variant(args.figure), args.figure.colour"),
     "Circle 7\nSquare 8\n", ABSENT},
    {"rust_payload", "reach_rust", SHOW("*draw:entry", "%d", "args.figure.Square.side"), "3\n",
     ABSENT},
    {"rust_option", "reach_rust",
     SHOW("reach_rust*half:return", "%s %d", "variant(retval), retval != NULL ? *retval : 99"),
     "Some 0\nNone 99\n", NULL},
    {"rust_none", "reach_rust", SHOW("reach_rust*half:return", "%d", "*retval"), "0\n", ABSENT},
    {"rust_result", "reach_rust",
     SHOW("reach_rust*parse:return /variant(retval) == \"Err\"/", "%s", "retval.Err"), "zero\n",
     NULL},
    {"rust_io_error", "reach_rust", SHOW("reach_rust*open:return", "%s", "variant(retval.Err)"),
     "Os\nSimple\nCustom\n", NULL},
    {"rust_errno", "reach_rust", SHOW("reach_rust*open:return", "%s", "strerror(retval.Err.Os)"),
     "No such file or directory\n", ABSENT},
    {"rust_boxed_error", "reach_rust", SHOW("reach_rust*convert:return", "%s", "retval.Err"),
     "nothing\ncore::num::error::ParseIntError\n", NULL},
    {"go_promoted", "reach_go",
     SHOW("main.place:entry", "%d %s %d %d",
          "args.order.Serial, args.order->Author, args.order.Zone, args.order.Audit.Zone"),
     "41 ann 2 1\n", NULL},
    {"go_nil_and_channels", "reach_go",
     SHOW("main.place:entry", "%d%d %d %d %d%d",
          "args.order.None == NULL, args.order.Empty == NULL, len(args.order.Queue), "
          "len(args.order.Closed), args.order.Queue == NULL, args.order.Closed == NULL"),
     "10 2 0 01\n", NULL},
    {"go_strings", "reach_go", SHOW("main.serve:entry /args.tenant == \"acme\"/", "%d", "args.id"),
     "2\n", NULL},
    {"go_growing_stacks", "reach_go",
     "main.descend:entry /args.tenant == \"acme\"/ { @ = sum(args.depth); } END { "
     "printa(\"%@d\\n\", @); }",
     "501000\n", NULL},
    {"go_members", "reach_go",
     SHOW("main.place:entry", "%s %d %d %d %s %d",
          "args.order.Tenant, args.order->Sizes[1], len(args.order.Table), "
          "len(args.order.Absent), args.order.Body, args.order.Limit / 1000000"),
     "acme 20 1 0 body 1000\n", NULL},
    {"go_array_pointer", "reach_go", SHOW("main.place:entry", "%d", "args.order.Corner[1]"), "4\n",
     NULL},
    {"go_interface", "reach_go",
     SHOW("main.store:entry", "%s %d%d",
          "variant(args.value), args.value == \"text\", args.value == NULL"),
     "string 10\nint 00\nnil 01\n", NULL},
    {"go_errors", "reach_go", SHOW("main.find:return /retval[1] != NULL/", "%s", "retval[1]"),
     "plain\nouter: plain\nopen /no/such/file: no such file or directory\n"
     "context deadline exceeded\n*main.missing\nmain.code\n",
     NULL},
    {"go_error_compared", "reach_go",
     SHOW("main.find:return /retval[1] != \"context deadline exceeded\"/", "%d", "retval"),
     "0\n1\n2\n3\n", "text is not known"},
    {"go_error_unwrapped", "reach_go",
     SHOW("main.find:return /variant(retval[1]) == \"*fmt.wrapError\"/", "%s", "retval[1].err"),
     "plain\n", NULL},
    {"go_error_member", "reach_go",
     SHOW("main.find:return /variant(retval[1]) == \"*main.missing\"/", "%d", "retval[1].ID"),
     "9\n", NULL},
};

static void check(struct test *test, const char *target, enum mode mode)
{
    const struct printing *row = test->row;
    const struct program *sonde = printing_run(target_start(test, target), mode, row->script, NULL);
    printing_expect(sonde, row->output);
    if (row->remark)
        program_expect_error(sonde, row->remark);
}

static void gcc(struct test *test)
{
    check(test, "reach_gcc", test->variant);
}

static void clang(struct test *test)
{
    check(test, "reach_clang", MODE_JUMP);
}

static void prints(struct test *test)
{
    check(test, ((const struct printing *)test->row)->target, test->variant);
}

static void refuses_with_advice(struct test *test)
{
    struct program *target = target_start(test, "reach_gcc");
    printing_expect_refusal(target, PLACE("%d", "args.order.zero == 0"), "* gives the number");
    printing_expect_refusal(target, PLACE("%s", "args.order.couple[1]"), "such as .first");
    printing_expect_refusal(target, PLACE("%d", "args.order.table[1]"), "cannot be indexed");
    printing_expect_refusal(target, PLACE("%s", "copyinstr(&args.order.sizes)"), "is not text");
    printing_expect_refusal(target, PLACE("%d", "args.order.owner->agee"), "'agee'");
    printing_expect_refusal(target_start(test, "reach_go"),
                            SHOW("main.place:entry", "%d", "args.order.Shared"), "is ambiguous");
}

static void shell_evaluates(struct test *test)
{
    struct program *target = target_start(test, "reach_gcc");
    struct program *shell = commander_attach(target, test->variant);
    commander_expect(shell, "break serve if tenant == \"acmf\"\nbreak place\n", "place");
    target_go(target);
    commander_expect(shell, "continue\nprint strjoin(tenant, \"!\")\n", "acmf!");
    commander_expect(shell, "continue\nprint order.queue.size() + order.sizes.len() * 10000\n",
                     "31000");
    commander_expect(shell, "print order.shared->age * 1000 + order.sizes[1]\n", "42020");
    commander_expect(shell, "print variant(order.none)\n", "nullopt");
    commander_leave(shell, 0);
    target_verdict(target);
}

static void shell_quotes_past_values(struct test *test)
{
    struct program *shell = commander_attach(target_start(test, "reach_gcc"), MODE_JUMP);
    commander_expect(shell, "print 7\nprint $1 + $1.nope\nprint 6 * 7\n", "42");
    program_expect_error(shell, "\n    $1 + $1.nope\n           ^");
}

static void shell_names_types_while_running(struct test *test)
{
    struct program *shell = commander_attach(target_start(test, "reach_go"), MODE_JUMP);
    commander_expect(shell, "print variant(io.EOF)\n", "*errors.errorString");
}

// The steps pass the test of the stack, and reach the code that grows it.
static void shell_doubts_a_growing_stack(struct test *test)
{
    struct program *target = target_start(test, "reach_go");
    struct program *shell = commander_attach(target, MODE_JUMP);
    commander_expect(shell, "break main.spread\n", "spread");
    target_go(target);
    commander_expect(shell, "continue\n", "seed=77");
    for (int i = 0; i < 9 && !strstr(program_output(shell), "runtime.morestack"); i++)
        commander_expect(shell, test_format(test, "stepi\nprint 9000 + %d\n", i),
                         test_format(test, "= 900%d", i));
    const char *output = program_output(shell);
    expect(strstr(output, "runtime.morestack"), "%s", output);
    for (const char *at = output; (at = strstr(at, "seed=")); at++)
        expect(string_starts_with(at, "seed=77)") || string_starts_with(at, "seed=<"), "%s",
               output);
}

// Returns what `sonde calls` prints.
static const char *calls(struct test *test, const char *name, const char *const options[])
{
    struct program *target = target_start(test, name);
    SCOPED_VECTOR string_vector words = {0};
    for (const char *const *word = ARGV("calls", "-p", pid_of(target)); *word; word++)
        vector_push(&words, *word);
    for (; *options; options++)
        vector_push(&words, *options);
    vector_push(&words, NULL);
    struct program *sonde = sonde_start(test, words.items);
    sonde_await_armed(sonde);
    target_finish(target);
    program_expect_exit(sonde, 0);
    return program_output(sonde);
}

static void tags_select_calls(struct test *test)
{
    const char *output =
        calls(test, "reach_go",
              ARGV("--tag", "t=args.tenant@main.serve", "--where", "t=acme", "main.serve"));
    expect(strstr(output, "id=2") && !strstr(output, "id=0"), "%s", output);
}

static void tags_are_redacted(struct test *test)
{
    const char *output =
        calls(test, "reach_gcc",
              ARGV("--redact", "name", "--tag", "a=args.order.owner.name@place", "place"));
    expect(strstr(output, "a=") && !strstr(output, "ann"), "%s", output);
    output = calls(test, "reach_go",
                   ARGV("--redact", "Path", "--tag", "e=args.cause@main.find", "main.find"));
    expect(strstr(output, "e=") && !strstr(output, "/no/such"), "%s", output);
}

static void omitted_names_are_redacted(struct test *test)
{
    static const char *const cases[][4] = {
        {"reach_go", "Audit", "a=args.order.Serial@main.place", "main.place"},
        {"reach_rust", "Circle", "a=args.figure.radius@*draw", "*draw"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const struct program *sonde =
            sonde_run(test, ARGV("calls", "-p", pid_of(target_start(test, cases[i][0])), "--redact",
                                 cases[i][1], "--tag", cases[i][2], cases[i][3]));
        program_expect_error(sonde, "which is redacted");
    }
}

static void paths_may_omit_names(struct test *test)
{
    const char *output =
        calls(test, "reach_rust",
              ARGV("--redact", "figure.Circle.radius", "--redact", "figure.colour", "*draw"));
    expect(strstr(output, "Circle{radius=<redacted>, colour=<redacted>}"), "%s", output);
    output =
        calls(test, "reach_go",
              ARGV("--redact", "order.Serial", "--redact", "order.Audit.Author", "main.place"));
    expect(strstr(output, "{Serial=<redacted>, Zone=1}, Author=<redacted>"), "%s", output);
}

static void readme_finds_slow_calls(struct test *test)
{
    const char *script = strstr(test_read_file(test, "README.md"), "'main.serve:return");
    assert_non_null(script);
    script = test_format(test, "%.*s", (int)strcspn(script + 1, "'"), script + 1);
    const char *output =
        program_output(printing_run(target_start(test, "reach_go"), MODE_JUMP, script, NULL));
    expect(strstr(output, "request 2 took") && !strstr(output, "request 0"), "%s", output);
}

int main(int argc, char **argv)
{
    struct suite suite = suite_begin(argc, argv);
    SUITE_ADD_ROWS_AND_MODES(&suite, gcc, cxx);
    SUITE_ADD_ROWS(&suite, clang, cxx);
    SUITE_ADD_ROWS_AND_MODES(&suite, prints, others);
    SUITE_ADD(&suite, refuses_with_advice);
    SUITE_ADD_MODES(&suite, shell_evaluates);
    SUITE_ADD(&suite, shell_quotes_past_values);
    SUITE_ADD(&suite, shell_doubts_a_growing_stack);
    SUITE_ADD(&suite, omitted_names_are_redacted);
    SUITE_ADD(&suite, paths_may_omit_names);
    SUITE_ADD(&suite, shell_names_types_while_running);
    SUITE_ADD(&suite, tags_select_calls);
    SUITE_ADD(&suite, tags_are_redacted);
    SUITE_ADD(&suite, readme_finds_slow_calls);
    return suite_run(&suite);
}
