// Every hard program, attached and launched, with jumps and with breakpoints: the counts are exact,
// the program is unharmed, and nothing is left in it.
#include "tests/live/harness.h"
#include "tests/live/support/jsonl.h"

enum trait {
    // Its function is in a library that is loaded later.
    LOADS_LATE = 1 << 0,
    // Its runtime starts threads and maps memory even when idle.
    RESTLESS = 1 << 1,
    // It ends without waiting to be looked at.
    HASTY = 1 << 2,
    // It is no longer the program of the snapshot when it has worked.
    EXECS = 1 << 3,
    // Its counts assume that the tracer arrives at "ready".
    ATTACH_ONLY = 1 << 4,
    // It cannot have jumps, and so is refused by default.
    NEEDS_BREAKPOINTS = 1 << 5,
    // Its seccomp filter must be read before it can have jumps.
    FILTERED = 1 << 6,
    // Its entry would be refused a breakpoint.
    NEEDS_JUMPS = 1 << 7,
    GO = RESTLESS | HASTY,
};

static const struct subject {
    const char *name;
    unsigned traits;
} subjects[] = {
    {"alternate_stack", 0},
    {"backtrace", 0},
    {"blocked_in_site", ATTACH_ONLY},
    {"branch_protection", 0},
    {"cold_part", 0},
    {"coroutines", 0},
    {"cxx_tail_throw", 0},
    {"cxx_tail_throw direct", 0},
    {"cxx_throw", 0},
    {"displaced_fault", 0},
    {"displaced_fault again", 0},
    {"displaced_fault away", 0},
    {"displaced_fault first", 0},
    {"displaced_fault skip", 0},
    {"displaced_fault waiting", ATTACH_ONLY},
    {"dlopen", LOADS_LATE},
    {"eintr", 0},
    {"epoll_deadline", 0},
    {"every_instruction", 0},
    {"exec", EXECS},
    {"exec thread", EXECS},
    {"fork", 0},
    {"go_panic", GO},
    {"go_preempt", GO},
    {"go_stack", GO},
    {"ifunc_tail_call", 0},
    {"ignores_sigtrap", 0},
    {"jcc_first", 0},
    {"jump_table", 0},
    {"live_registers", 0},
    {"longjmp", 0},
    {"loop_to_entry", 0},
    {"main_exited", 0},
    {"many_threads", 0},
    {"non_pie", 0},
    {"own_sigtrap", 0},
    {"plain", 0},
    {"plt_tail_call", 0},
    {"realtime_signals", 0},
    {"recursion", 0},
    {"seccomp", FILTERED},
    {"signal_timer", 0},
    {"signals_blocked", 0},
    {"static_glibc", 0},
    {"stripped", 0},
    {"tail_call", 0},
    {"tail_chain", 0},
    {"threads", 0},
    {"tiny_stack", 0},
    {"vfork_spawn", 0},
#ifdef __x86_64__
    {"call_first", 0},
    {"cramped", 0},
    {"loop_into_head", 0},
    {"one_byte", 0},
    {"packed", 0},
    {"rip_relative", 0},
    {"uses_gs", NEEDS_BREAKPOINTS},
#else
    {"exclusive", NEEDS_JUMPS},
    {"landing_pads", 0},
    {"signed_returns", 0},
    {"thread_pointers", 0},
#endif
};

static const char *const *arguments_for(const struct subject *subject)
{
    static const char *const arguments[] = {"-Z", "-n", COUNT_PROBED, NULL};
    return subject->traits & LOADS_LATE ? arguments : arguments + 1;
}

static void expect_no_complaint(const struct program *sonde)
{
    program_expect_no_error(sonde, "SIGTRAP");
    program_expect_no_error(sonde, "drop");
}

static struct program *start(struct test *test, const struct subject *subject)
{
    if (subject->traits & FILTERED && test->variant == MODE_JUMP)
        test_need_power_over_filters(test);
    return target_start(test, subject->name);
}

static void attached(struct test *test)
{
    const struct subject *subject = test->row;
    struct program *target = start(test, subject);
    const struct snapshot *before = target_snapshot(target);
    struct program *sonde = sonde_attach_with(target, test->variant, arguments_for(subject));
    struct counts made = target_work(target);
    if (!(subject->traits & HASTY)) {
        sonde_detach(sonde);
        if (!(subject->traits & EXECS))
            snapshot_expect_same(before, ASPECTS_BUSY);
    }
    target_end(target);
    program_expect_exit(sonde, 0);
    sonde_expect_counts(sonde, made);
    expect_no_complaint(sonde);
}

static void launched(struct test *test)
{
    const struct subject *subject = test->row;
    struct program *sonde =
        sonde_launch(test, subject->name, test->variant, arguments_for(subject));
    sonde_expect_exact(sonde, sonde);
    expect_no_complaint(sonde);
}

// With nothing happening in between, every detail can be compared.
static void untouched(struct test *test)
{
    const struct subject *subject = test->row;
    struct program *target = start(test, subject);
    const struct snapshot *before = target_snapshot(target);
    sonde_detach(sonde_attach_with(target, test->variant, arguments_for(subject)));
    snapshot_expect_same(before, subject->traits & RESTLESS ? ASPECTS_BUSY : ASPECTS_ALL);
    target_finish(target);
}

static const struct use {
    const char *subcommand, *words[5];
    const char *calls; // a query for the number of calls, if there is one
    unsigned unfit;    // traits
} uses[] = {
    {"stats", {"-Z", "*probed"}, .calls = "map(.calls) | add"},
    {"calls", {"a.out:*", "--slower-than=10ms", "--follow", "-o/dev/null"}, .unfit = GO},
    {"heap", .unfit = GO},
    {"profile", .words = {"--hz=2000", "--wall", "-xsampler=ptrace"}},
};

struct pairing {
    const struct subject *subject;
    const struct use *use;
};

static void under_a_subcommand(struct test *test)
{
    const struct pairing *pairing = test->row;
    const struct use *use = pairing->use;
    struct program *target = start(test, pairing->subject);
    const struct snapshot *before = target_snapshot(target);
    struct program *sonde = jsonl_attach(target, use->subcommand, use->words);
    const struct counts made = target_work(target);
    if (!(pairing->subject->traits & (HASTY | EXECS))) {
        sonde_detach(sonde);
        snapshot_expect_same(before, ASPECTS_BUSY);
    }
    target_end(target);
    program_expect_exit(sonde, 0);
    if (use->calls)
        jsonl_expect(sonde, use->calls, test_format(test, "%ld", made.entries));
}

// Tells a broken target from a broken sonde.
static void untraced(struct test *test)
{
    const struct subject *subject = test->row;
    struct program *target = target_start(test, subject->name);
    target_snapshot(target);
    assert_true(target_finish(target).entries > 0);
}

static void add_in_mode(struct suite *suite, const struct subject *row, enum mode mode)
{
    suite_add(suite, attached, row, mode, "%s/attached/%s", row->name, mode_name(mode));
    if (!(row->traits & ATTACH_ONLY))
        suite_add(suite, launched, row, mode, "%s/launched/%s", row->name, mode_name(mode));
    suite_add(suite, untouched, row, mode, "%s/untouched/%s", row->name, mode_name(mode));
}

int main(int argc, char **argv)
{
    static struct pairing pairings[COUNT_OF(subjects)][COUNT_OF(uses)];
    struct suite suite = suite_begin(argc, argv);
    for (const struct subject *row = subjects; row < subjects + COUNT_OF(subjects); row++) {
        suite_add(&suite, untraced, row, 0, "%s/untraced", row->name);
        const enum mode usual = row->traits & NEEDS_BREAKPOINTS ? MODE_AUTO : MODE_JUMP;
        add_in_mode(&suite, row, usual);
        if (!(row->traits & NEEDS_JUMPS))
            add_in_mode(&suite, row, MODE_BREAKPOINT);
        for (size_t i = 0; i < COUNT_OF(uses); i++) {
            struct pairing *pairing = &pairings[row - subjects][i];
            *pairing = (struct pairing){row, &uses[i]};
            if (!(row->traits & uses[i].unfit))
                suite_add(&suite, under_a_subcommand, pairing, usual, "%s/under/%s", row->name,
                          uses[i].subcommand);
        }
    }
    return suite_run(&suite);
}
