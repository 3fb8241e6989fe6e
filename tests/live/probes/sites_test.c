// Each way to name a place in the code, and what -l says of it.
#include "tests/live/harness.h"

#include <regex.h>

// Attaches to a target that is ready, lets it finish, and expects that many hits in all.
static void expect_hits(struct program *target, const char *description, long hits)
{
    struct test *test = target->test;
    const char *script = test_format(test, "%s { @[\"hits\"] = count(); }", description);
    struct program *sonde = sonde_attach(target, test->variant, script);
    target_finish(target);
    program_expect_exit(sonde, 0);
    sonde_expect_value(sonde, "hits", hits);
}

static const struct naming {
    const char *name, *target, *description;
    long hits;
} namings[] = {
    {"short_form", "arguments", "probed:entry", 4},
    {"a_out", "arguments", "pid$target:a.out:probed:entry", 4},
    {"file_name", "arguments", "pid$target:arguments:probed:return", 4},
    {"glob", "arguments", "pid$target:arg*:n?me_[a-z]*:entry", 3},
    {"list", "arguments", "probed:entry, name_of:entry, name_of:return", 10},
    {"library", "arguments", "pid$target::getppid:entry", 7},
    {"library_stem", "arguments", "pid$target:libc:getppid:return", 7},
    {"library_soname", "arguments", "pid$target:libc.so.6:getppid:entry", 7},
    {"library_glob", "arguments", "pid$target:libc*:getppid:entry", 7},
    {"local_symbol", "tail_call", "twice:entry", 250},
    {"offset_on_one_branch", "jcc_first", "pid$target::probed:4", 250},
    {"offset_in_hex", "jcc_first", "pid$target::probed:" FOR_CPU("a", "c"), 250},
    {"offset_in_a_loop", "loop_into_head", "pid$target::probed:2", 500 * 501 / 2},
    // Unlike the entry, the first instruction runs on every turn of a loop.
    {"offset_zero", "loop_to_entry", "pid$target::probed:0", 1500},
};

static void named_by(struct test *test)
{
    const struct naming *naming = test->row;
    test->patience *= 2;
    expect_hits(target_start(test, naming->target), naming->description, naming->hits);
}

static void uprobe_at_file_offset(struct test *test)
{
    struct program *target = target_start(test, "non_pie");
    long offset = program_number(target, "offset ");
    expect_hits(target, test_format(test, "uprobe:%s:%#lx", target_path(test, "non_pie"), offset),
                1000);
}

static const struct uprobe {
    const char *name, *provider, *place;
    long hits;
} uprobes[] = {
    {"symbol", "uprobe", "probed", 500},
    {"symbol_and_offset", "uprobe", "probed+0x" FOR_CPU("a", "c"), 250},
    {"return", "uretprobe", "probed", 500},
};

static void uprobe_at(struct test *test)
{
    const struct uprobe *uprobe = test->row;
    const char *path = target_path(test, "jcc_first");
    expect_hits(target_start(test, "jcc_first"),
                test_format(test, "%s:%s:%s", uprobe->provider, path, uprobe->place), uprobe->hits);
}

// A string key makes each hit copy and compare memory, which would show a leaked direction flag.
static void every_instruction_keeps_live_state(struct test *test)
{
    struct program *target = target_start(test, "every_instruction");
    const struct snapshot *before = target_snapshot(target);
    long probes = program_number(target, "instructions ") + 2;
    struct program *sonde =
        sonde_attach(target, test->variant, "pid$target::probed: { @[probename] = count(); }");
    struct counts made = target_work(target);
    sonde_detach(sonde);
    snapshot_expect_same(before, ASPECTS_ALL);
    target_end(target);
    program_expect_error(sonde, test_format(test, "matched %ld probes", probes));
    program_expect_error(sonde, "every instruction");
    sonde_expect_counts(sonde, made);
    assert_int_equal(occurrences(program_output(sonde), test_format(test, " %ld\n", made.entries)),
                     probes);
}

static const struct named awkward_functions[] = {
    {"cold_part"},     {"cxx_throw"},   {"displaced_fault"}, {"jump_table"}, {"live_registers"},
    {"loop_to_entry"}, {"own_sigtrap"}, {"rip_relative"},    {"tail_call"},  {"coroutines"},
};

static void every_instruction_of(struct test *test)
{
    const struct named *subject = test->row;
    struct program *target = target_start(test, subject->name);
    sonde_expect_exact(
        sonde_attach(target, test->variant, "pid$target::probed: { @[probename] = count(); }"),
        target);
}

static struct program *list(struct program *target, const char *option, const char *description)
{
    const struct snapshot *before = target_snapshot(target);
    struct program *sonde =
        sonde_run(target->test, ARGV("-l", "-p", pid_of(target), "-n", description, option));
    program_expect_exit(sonde, 0);
    snapshot_expect_same(before, ASPECTS_ALL);
    return sonde;
}

// A string field of the first JSON line that contains `part`.
static const char *field(struct program *sonde, const char *part, const char *name)
{
    program_expect_output(sonde, part);
    const char *line = strstr(program_output(sonde), part);
    while (line > program_output(sonde) && line[-1] != '\n')
        line--;
    const char *key = test_format(sonde->test, "\"%s\":", name), *value = strstr(line, key);
    expect(value && value < strchrnul(line, '\n'), "the line with %s has no %s", part, key);
    value += strlen(key) + strspn(value + strlen(key), " ");
    expect(*value == '"', "%s is not a string", key);
    return test_format(sonde->test, "%.*s", (int)strcspn(value + 1, "\""), value + 1);
}

static void lists_probes(struct test *test)
{
    struct program *target = target_start(test, "arguments");
    struct program *sonde = list(target, NULL, "probed:entry, name_of:return");
    assert_int_equal(occurrences(program_output(sonde), "\n"), 3);
    program_expect_output(sonde, "PROVIDER");
    program_expect_output(sonde, test_format(test, "pid%d", target->pid));
    program_expect_output(sonde, "probed entry\n");
    program_expect_output(sonde, "name_of return\n");
}

static void lists_as_json(struct test *test)
{
    struct program *target = target_start(test, "plain");
    struct program *sonde = list(target, "--format=jsonl", "probed:entry");
    assert_int_equal(occurrences(program_output(sonde), "\n"), 1);
    assert_string_equal(field(sonde, "{", "provider"), test_format(test, "pid%d", target->pid));
    assert_string_equal(field(sonde, "{", "module"), "plain");
    assert_string_equal(field(sonde, "{", "function"), "probed");
    assert_string_equal(field(sonde, "{", "name"), "entry");
    assert_string_equal(field(sonde, "{", "mode"), "jump");
}

static void lists_why_a_breakpoint_is_needed(struct test *test)
{
    struct program *target = target_start(test, "cramped");
    struct program *json = list(target, "--format=jsonl", "hopeless:entry");
    assert_string_equal(field(json, "{", "mode"), "refused");
    const char *reason = field(json, "{", "reason");
    assert_string_not_equal(reason, "");
    struct program *verbose = list(target, "-v", "hopeless:entry");
    program_expect_output(verbose, "-x mode=auto");
    program_expect_output(verbose, reason);
}

static void lists_the_tier(struct test *test)
{
    struct program *target = target_start(test, "plain");
    const char *general = "probed:entry { @[ustack()] = count(); }";
    struct program *json = list(target, "--format=jsonl", general);
    assert_string_equal(field(json, "{", "tier"), "general");
    assert_string_equal(field(json, "{", "tier_reason"), "a clause walks the stack");
    program_expect_output(list(target, "-v", general),
                          "; general tier, as a clause walks the stack\n");
    program_expect_output(list(target, "-v", "probed:entry { @ = count(); }"), "; inline tier\n");
    program_expect_output(list(target, "-v", "probed:entry { @[arg0] = count(); @b = max(arg0); }"),
                          "; lean tier\n");
    program_expect_output(list(target, "-v", "probed:entry /arg0 < 0/ { exit(1); }"),
                          FOR_CPU("; lean tier, except where a clause calls exit()\n",
                                  "; general tier, as a clause makes a record\n"));
}

// sonde must give up, and leave the target as it was.
static struct program *expect_refusal(struct program *target, const char *mode,
                                      const char *description)
{
    const struct snapshot *before = target_snapshot(target);
    struct program *sonde =
        sonde_run(target->test, ARGV("-p", pid_of(target), "-x", mode, "-n", description));
    program_expect_exit(sonde, 1);
    snapshot_expect_same(before, ASPECTS_ALL);
    target_finish(target);
    return sonde;
}

static void offset_inside_an_instruction_is_refused(struct test *test)
{
    // The instruction at 4 is four or five bytes long.
    struct program *sonde =
        expect_refusal(target_start(test, "jcc_first"), "mode=auto", "pid$target::probed:6");
    regex_t boundaries;
    assert_int_equal(regcomp(&boundaries, "\\b(0x)?4\\b.*\\b(0x)?" FOR_CPU("9", "8") "\\b",
                             REG_EXTENDED | REG_NOSUB),
                     0);
    bool named = regexec(&boundaries, program_errors(sonde), 0, NULL, 0) == 0;
    regfree(&boundaries);
    expect(named, "the message does not name the offsets of the two instructions");
}

static void breakpoint_is_refused_by_default(struct test *test)
{
    struct program *sonde =
        expect_refusal(target_start(test, "cramped"), "quiet", "hopeless:entry");
    program_expect_error(sonde, "hopeless");
    program_expect_error(sonde, "-x mode=auto");
}

static void auto_mode_tells_of_a_breakpoint_even_if_quiet(struct test *test)
{
    struct program *target = target_start(test, "cramped");
    struct program *sonde =
        sonde_start(test, ARGV("-qxmode=auto", "-p", pid_of(target), "-n",
                               COUNT_PROBED "hopeless:entry { @[probefunc] = count(); }"));
    program_await_error(sonde, "1 site uses a breakpoint");
    const struct counts made = target_finish(target);
    program_expect_exit(sonde, 0);
    sonde_expect_counts(sonde, made);
    sonde_expect_value(sonde, "hopeless", made.entries / 4);
}

static const struct tactic {
    const char *name, *reason;
} tactics[] = {
    {"borrowing_probed", "borrows the next byte"},
    {"lending_probed", "borrows the next byte"},
    {"hopping_probed", "two short jumps"},
    {"edges_probed", "branches that lead to the return"},
};

static void returns_true_values_by(struct test *test)
{
    const struct tactic *tactic = test->row;
    struct program *target = target_start(test, "cramped");
    const char *probe = test_format(test, "pid$target::%s:return", tactic->name);
    program_expect_output(list(target, "-v", probe), tactic->reason);
    struct program *sonde = sonde_attach(
        target, MODE_JUMP,
        test_format(test, "%s { @[retval <= 1 ? \"least\" : \"more\"] = count(); }", probe));
    target_finish(target);
    program_expect_exit(sonde, 0);
    sonde_expect_value(sonde, "least", 100);
    sonde_expect_value(sonde, "more", 200);
}

// The functions of these have one syscall and one int3.
static const struct named trapping_functions[] = {{"blocked_in_site"}, {"own_sigtrap"}};

static void trapping_instruction_is_refused(struct test *test)
{
    const struct named *subject = test->row;
    struct program *target = target_start(test, subject->name);
    struct program *listing = sonde_run(test, ARGV("-lp", pid_of(target), "-xmode=auto",
                                                   "--format=jsonl", "-n", "pid$target::probed:"));
    assert_int_equal(occurrences(program_output(listing), "\"refused\""), 1);
    const char *offset = field(listing, "\"refused\"", "name");
    struct program *sonde =
        expect_refusal(target, "mode=auto", test_format(test, "pid$target::probed:%s", offset));
    program_expect_error(sonde, field(listing, "\"refused\"", "reason"));
}

int main(int argc, char **argv)
{
    struct suite suite = suite_begin(argc, argv);
    SUITE_ADD_ROWS_AND_MODES(&suite, named_by, namings);
    SUITE_ADD_MODES(&suite, uprobe_at_file_offset);
    SUITE_ADD_ROWS_AND_MODES(&suite, uprobe_at, uprobes);
    SUITE_ADD_MODES(&suite, every_instruction_keeps_live_state);
    SUITE_ADD_ROWS_AND_MODES(&suite, every_instruction_of, awkward_functions);
    SUITE_ADD(&suite, lists_probes);
    SUITE_ADD(&suite, lists_as_json);
    SUITE_ADD(&suite, lists_the_tier);
    SUITE_ADD(&suite, lists_why_a_breakpoint_is_needed);
    SUITE_ADD(&suite, offset_inside_an_instruction_is_refused);
    SUITE_ADD(&suite, breakpoint_is_refused_by_default);
    SUITE_ADD(&suite, auto_mode_tells_of_a_breakpoint_even_if_quiet);
    SUITE_ADD_ROWS(&suite, returns_true_values_by, tactics);
    SUITE_ADD_ROWS(&suite, trapping_instruction_is_refused, trapping_functions);
    return suite_run(&suite);
}
