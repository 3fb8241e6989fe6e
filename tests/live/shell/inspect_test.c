// The shell's commands that look at a stopped thread or a copy, driven by pipe.
#include "tests/live/harness.h"

#include <fnmatch.h>

static const struct named builds[] = {{"gcc-O0"}, {"gcc-O2"}, {"clang-O0"}, {"clang-O2"}};

static const char *build_of(const struct test *test)
{
    return test->row ? ((const struct named *)test->row)->name : "gcc-O2";
}

// It makes its calls until it is stopped.
static struct program *start_working(struct test *test, const char *name)
{
    struct program *target = target_start(test, test_format(test, "%s/%s", build_of(test), name));
    target_go(target);
    return target;
}

static void stop_working(struct program *target)
{
    target_work(target);
    target_end(target);
}

static struct program *converse(struct program *target, const char *option, const char *commands,
                                int status)
{
    struct program *shell = sonde_start(target->test, ARGV("shell", "-p", pid_of(target), option));
    program_send(shell, commands);
    program_close_input(shell);
    program_expect_exit(shell, status);
    return shell;
}

// Each glob must fit a whole line, in this order.
static void expect_lines(const struct program *shell, const char *const globs[])
{
    const char *line = program_output(shell);
    for (; *globs && *line; line = strchrnul(line, '\n'), line += *line != '\0') {
        const char *text = test_format(shell->test, "%.*s", (int)strcspn(line, "\n"), line);
        globs += fnmatch(*globs, text, FNM_NOESCAPE) == 0;
    }
    expect(!*globs, "no line is like: %s", *globs);
}

static void shows_arguments(struct test *test)
{
    struct program *target = start_working(test, "orders");
    expect_lines(
        converse(
            target, NULL,
            "break probed if count > 2 && order->state == PAID\ncontinue\nargs\n"
            "print *order\nprint order->next->customer\nprint/x order->sizes\n"
            "print order->boxes\nprint rate * count\nprint at.y + limit\n"
            "print args.count + args[2] + arg2 + `limit\nprint " FOR_CPU(
                "$rdx", "$x2") "\n"
                               "print *note@3\nprint copyinstr(arg1)\nprint probefunc\nptype at\n",
            0),
        ARGV("probed (order=0x*, note=0x* \"rush\", count=3, rate=2.5, *) at orders.c:*",
             "struct order *order = 0x*", "char *note = 0x* \"rush\"", "int count = 3",
             "double rate = 2.5", "struct point at = {x = 10, y = -20}", "*order = {", "  id = 42,",
             "  customer = 0x* \"Ada\",", "  code = \"AB-7\",", "  state = PAID,", "  urgent = 1,",
             "  boxes = 9,", "  gift = true,", "  where = {x = 1, y = 2},",
             "  sizes = {5, 6, 0 <repeats 30 times>}", "}", "order->next->customer = 0x* \"Bob\"",
             "order->sizes = {0x5, 0x6, 0x0 *}", "order->boxes = 9", "rate * count = 7.5",
             "at.y + limit = 1214", "* = 1243", FOR_CPU("$rdx", "$x2") " = 3", "*note@3 = \"rus\"",
             "copyinstr(arg1) = \"rush\"", "probefunc = \"probed\"", "struct point", "  int x;"));
    stop_working(target);
}

static void walks_frames(struct test *test)
{
    struct program *target = start_working(test, "orders");
    const bool is_optimised = strstr(build_of(test), "O2");
    struct program *shell = converse(
        target, NULL,
        "break weigh\ncontinue\nbacktrace\nup\nprint parcel\nup\nlocals\nframe 3\nargs\n"
        "print ticket + 1\n" FOR_CPU("regs rdi\nprint $rdi",
                                     "regs x0\nprint $x0") "\nprint arg0\ndown 9\nprint grams\n"
                                                           "frame 99\n",
        1);
    expect_lines(
        shell,
        ARGV("#0  weigh (grams=45) at orders.c:*", "#1  pack (parcel=45) at orders.c:* [[]inlined]",
             "#2  probed (*) at orders.c:*",
             "#3  serve (order=*, ticket=7000, fleeting=*) at orders.c:*",
             "#4  main () at orders.c:*", "*// in pack", "parcel = 45", "*// calls pack",
             "char label[[]16] = \"rush--20\"", "*// calls probed", "long* ticket = 7000",
             is_optimised ? "long* fleeting = <*>" : "long* fleeting = 8000", "ticket + 1 = 7001",
             FOR_CPU("rdi", "x0") " * <unavailable>", "#0  weigh *", "grams = 45"));
    program_expect_error(shell, "needs a register that frame 3's callees did not save");
    program_expect_error(shell, "arg0 to arg9 are unavailable");
    program_expect_error(shell, "there is no frame 99");
    stop_working(target);
}

// probed() has lost `count` by then, but the call in serve() says what it passed.
static void recovers_an_argument_from_the_caller(struct test *test)
{
    struct program *target = start_working(test, "orders");
    expect_lines(converse(target, NULL, "snap weigh\nframe 2\nprint order->id\nprint count\n", 0),
                 ARGV("order->id = 42", "count = 3"));
    stop_working(target);
}

static void sets_values(struct test *test)
{
    struct program *target = start_working(test, "orders");
    expect_lines(converse(target, "-w",
                          "break probed\ncontinue\nset count = 10\nset rate = 100.5\nset at.y = 7\n"
                          "set order->boxes += 3\nset order->code = \"ZZ\"\nset order->gift = 2\n"
                          "print at\nprint order->urgent\n",
                          0),
                 ARGV("count = 10", "rate = 100.5", "order->gift = true", "at = {x = 10, y = 7}",
                      "order->urgent = 1"));
    program_await_output(target, "result=7308 id=42 boxes=12 code=ZZ");
    converse(target, "-w", "break probed:return\ncontinue\nset retval = 1\n", 0);
    program_await_output(target, "result=7001 ");
    expect_lines(converse(target, "-w", "set limit = 77\n", 0), ARGV("limit = 77"));
    stop_working(target);
}

static void refuses_to_set(struct test *test)
{
    struct program *target = start_working(test, "orders");
    program_expect_error(converse(target, NULL, "set limit = 1\n", 1), "needs -w");
    struct program *shell =
        converse(target, "-w",
                 "snap probed\nset count = 1\nbreak probed\ncontinue\n"
                 "set order->code = \"far too long\"\nset note = \"text\"\nset *note = 0\n"
                 "set count + 1 = 2\nup\nset ticket = 1\nprint limit\n",
                 1);
    static const char *const reasons[] = {
        "a snap is a copy", "need 13 bytes",    "only an array of characters",
        "read-only",        "only an argument", "innermost frame"};
    for (size_t i = 0; i < COUNT_OF(reasons); i++)
        program_expect_error(shell, reasons[i]);
    expect_lines(shell, ARGV("limit = 1234"));
    stop_working(target);
    assert_int_equal(occurrences(program_output(target), "result="), 1);
}

// The target counts its calls in second->sizes[4], which must stand still in the copy alone.
static void browses_a_copy(struct test *test)
{
    struct program *target = start_working(test, "orders");
    struct program *shell = sonde_start(test, ARGV("shell", "-p", pid_of(target)));
    program_send(shell, "snap probed\nprint *(long *)&order->next->sizes[4]\n");
    const char *count = program_await_line(shell, "sizes[4] = ");
    stop_working(target);
    program_send(shell, "print *(long *)&order->next->sizes[4]\nargs\nprint order->next->customer\n"
                        "print *(long *)((char *)order->next + 500000)\nbt\nframe 1\nprint ticket\n"
                        "disas\n");
    program_close_input(shell);
    program_wait(shell);
    assert_string_equal(program_await_line(shell, "sizes[4] = "), count);
    expect_lines(shell, ARGV("char *note = 0x* \"rush\"", "double rate = 2.5",
                             "order->next->customer = 0x* \"Bob\"", "#1  serve *", "#2  main *",
                             "ticket = 7000", "orders`serve:", "=> *"));
    program_expect_error(shell, "was not copied");
}

static void reads_without_a_stop(struct test *test)
{
    struct program *target = start_working(test, "orders");
    struct program *shell = converse(
        target, NULL,
        "print limit\nprint *far_away + 1\nprint motto\nx &limit, 4\nx/2dh &limit\nx/s motto\n"
        "struct halves { short low, high; }\nprint *(struct halves *)&limit\n"
        "print sizeof(struct order)\nprint arg0\nargs\nprint *(int *)8\nprint limt\nprint 1 +\n"
        "print ustack()\nprint limit = 2\nx/z 0\n",
        1);
    expect_lines(shell, ARGV("limit = 1234", "*far_away + 1 = 778",
                             "motto = 0x* \"tab\\there \\033[[]31m\\\"red\\\"\"",
                             "0x*: d2 04 00 00 *....", "0x* <limit>: 1234 0", "0x*: \"tab*",
                             "* = {low = 1234, high = 0}", "sizeof(struct order) = 112"));
    assert_int_equal(occurrences(program_errors(shell), "no thread is stopped"), 2);
    static const char *const reasons[] = {"memory at 0x8", "did you mean limit", "syntax error",
                                          "use backtrace", "cannot assign",      "no format 'z'"};
    for (size_t i = 0; i < COUNT_OF(reasons); i++)
        program_expect_error(shell, reasons[i]);
    stop_working(target);
}

static void shows_original_code(struct test *test)
{
    struct program *target = start_working(test, "orders");
    const char *bytes = program_await_line(converse(target, NULL, "x probed\n", 0), "0x");
    struct program *shell = converse(target, test->variant ? "-xmode=breakpoint" : NULL,
                                     "break probed\ntrace probed:return { @ = count(); "
                                     "}\ncontinue\nx probed\ndisas probed + 1\nprint $pc\n",
                                     0);
    program_expect_output(shell, bytes);
    expect_lines(shell, ARGV("orders`probed:", "=>[*] 0x* <+0x0>: *; probe probed:entry",
                             "    0x*" FOR_CPU("call", "bl") "* <*snprintf>",
                             "    0x*" FOR_CPU("call", "bl") "* <weigh>",
                             "  [*] 0x*ret*; probe probed:return", "$pc = 0x* <probed>"));
    stop_working(target);
}

static void sees_members_of_this(struct test *test)
{
    struct program *target = start_working(test, "accounts");
    expect_lines(converse(target, NULL,
                          "break bank::Account::probed if id == 99 && balance > 1\ncontinue\n"
                          "print *this\nprint this->balance + branch\nprint id\nbt 2\n",
                          0),
                 ARGV("bank::Account::probed (this=0x*, id=99) at accounts.cc:*", "*balance = 500*",
                      "this->balance + branch = 512", "id = 99", "#1  main ()*"));
    // clang leaves the library's types to the library's own debug information.
    if (string_starts_with(build_of(test), "gcc"))
        expect_lines(converse(target, NULL, "snap *probed\nprint owner\nprint reason\n", 0),
                     ARGV("owner = \"a name that is too long *\"", "reason = \"rent\""));
    stop_working(target);
}

static void follows_references(struct test *test)
{
    struct program *target = start_working(test, "accounts");
    expect_lines(
        converse(target, NULL,
                 "break bank::audit if floor == 7 && entry.account.balance > floor\ncontinue\n"
                 "args\nprint floor + 1\nprint entry.account.branch\nprint args.entry.day\nprint "
                 "bank::audits + 1\nprint ((bank::Holder *)&entry.account)->branch\n",
                 0),
        ARGV("*audit (entry=@0x* {...}, floor=@0x* 7) at *", "*Entry &entry = @0x* {",
             "*balance = 500,*", "  day = 3", "int &floor = @0x* 7", "floor + 1 = 8",
             "entry.account.branch = 12", "args.entry.day = 3", "bank::audits + 1 = 32",
             "*Holder*->branch = 12"));
    stop_working(target);
}

// The target's buffer puts its other globals far apart, and is itself too large to copy.
static void copies_globals(struct test *test)
{
    struct program *target = start_working(test, "orders");
    struct program *shell = converse(
        target, NULL,
        "snap weigh\nprint limit\nprint far_away != 0\nprint ledger[2]\nprint ledger[99999]\n", 1);
    expect_lines(shell, ARGV("limit = 1234", "far_away != 0 = 1", "ledger[[]2] = 0"));
    assert_int_equal(occurrences(program_errors(shell), "was not copied"), 1);
    stop_working(target);
}

static void breaks_at_an_address_or_a_bare_line(struct test *test)
{
    struct program *target = start_working(test, "orders");
    struct program *shell = converse(target, NULL,
                                     "tbreak 33\ncontinue\nlist\ntbreak 47\ncontinue\n"
                                     "tbreak *(serve) if ticket == 7000\ncontinue\n"
                                     "tbreak *$pc\ncontinue\nbreak *&limit\n",
                                     1);
    expect_lines(shell, ARGV("weigh (*) at orders.c:33", "31\tOPAQUE long weigh*", "33 =>\t*",
                             "probed (*) at orders.c:47", "* stopped at break 3", "serve (*",
                             "* stopped at break 4", "serve (*"));
    program_expect_error(shell, "is not in the code of any module");
    stop_working(target);
}

static void conditions_read_as_in_c(struct test *test)
{
    struct program *target = start_working(test, "orders");
    struct program *shell =
        converse(target, NULL,
                 "break probed if count = 9\nsnap probed if *note == 'r'\nprint count / 2\n", 1);
    program_expect_error(shell, "a condition cannot assign");
    expect_lines(shell, ARGV("snap 1: copied *", "count / 2 = 1"));
    assert_true(string_ends_with(program_output(shell), "= 1\n"));
    stop_working(target);
}

static void guesses_without_debug_information(struct test *test)
{
    const char *path = test_path(test, "bare");
    program_expect_exit(program_run(test, ARGV(test_need_program(test, "objcopy"), "--strip-debug",
                                               target_path(test, "gcc-O2/orders"), path)),
                        0);
    struct program *target = program_start(test, ARGV(path));
    program_await_output(target, "ready\n");
    target_go(target);
    struct program *shell = converse(target, NULL,
                                     "typedef struct { int id; char *customer; } head_t\n"
                                     "snap probed if ((head_t *)arg0)->id == 42\nargs\n"
                                     "print *(head_t *)arg0\nbt\nlocals\n",
                                     1);
    expect_lines(shell,
                 ARGV(FOR_CPU("rdi", "x0 ") "  pointer  arg0 = 0x*",
                      FOR_CPU("rsi", "x1 ") "  string   arg1 = 0x* \"rush\"",
                      FOR_CPU("rdx", "x2 ") "  number   arg2 = 3",
                      "* = {id = 42, customer = 0x* \"Ada\"}", "#1  0x* in serve+0x* from bare"));
    program_expect_error(shell, "no debug information");
    stop_working(target);
}

static void completes_names(struct test *test)
{
    struct program *target = start_working(test, "orders");
    struct program *shell =
        program_start_on_terminal(test, ARGV(sonde_path(test), "shell", "-p", pid_of(target)));
    static const char *const exchanges[][2] = {
        {"snap probed\n", "at orders.c:"},
        {"print ord\t->nex\t->cust\t\n", "\"Bob\""},
        {"print 100 + args.cou\t\n", "= 103"},
        {"print sizeof(`far_a\t) * 11\n", "= 88"},
    };
    for (size_t i = 0; i < COUNT_OF(exchanges); i++) {
        program_await_output(shell, "(sonde");
        program_send(shell, exchanges[i][0]);
        program_await_output(shell, exchanges[i][1]);
    }
    stop_working(target);
}

int main(int argc, char **argv)
{
    struct suite suite = suite_begin(argc, argv);
    SUITE_ADD_ROWS(&suite, shows_arguments, builds);
    SUITE_ADD_ROWS(&suite, walks_frames, builds);
    SUITE_ADD_ROWS(&suite, recovers_an_argument_from_the_caller, builds);
    SUITE_ADD_ROWS(&suite, sets_values, builds);
    SUITE_ADD_ROWS(&suite, browses_a_copy, builds);
    SUITE_ADD_ROWS(&suite, sees_members_of_this, builds);
    SUITE_ADD_ROWS(&suite, follows_references, builds);
    SUITE_ADD_ROWS(&suite, breaks_at_an_address_or_a_bare_line, builds);
    SUITE_ADD(&suite, copies_globals);
    SUITE_ADD(&suite, conditions_read_as_in_c);
    SUITE_ADD(&suite, refuses_to_set);
    SUITE_ADD(&suite, reads_without_a_stop);
    SUITE_ADD_MODES(&suite, shows_original_code);
    SUITE_ADD(&suite, guesses_without_debug_information);
    SUITE_ADD(&suite, completes_names);
    return suite_run(&suite);
}
