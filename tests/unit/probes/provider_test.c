// Matching descriptions in this very process, and the messages when nothing matches.
#include "base/arena.h"
#include "base/clock.h"
#include "tests/unit/support/binaries.h"

#include <dlfcn.h>
#include <inttypes.h>
#include <string.h>
#include <unistd.h>

// clang-format off
__asm__(IN_TEXT(
    ".globl sample, __sample; .type __sample,@function; __sample:\n"
    ASSEMBLED(sample, CODE_STEP CODE_STEP CODE_STEP CODE_BRANCH "sample.cold; ret")
    IN_COLD_TEXT(ASSEMBLED(sample.cold, "ret"))
    ASSEMBLED(sample_call, CODE_STEP CODE_SYSTEM_CALL "ret")
    ASSEMBLED(sample_broken, "nop;" CODE_UNDECODABLE) ".balign 4\n"
    ASSEMBLED(sample_endless, "nop; 1:" CODE_JUMP "1b")
    ASSEMBLED(sample_restorer, CODE_SIGNAL_RETURN)
    ASSEMBLED(cloned.constprop.0, "ret")
    ASSEMBLED(_ZN5shape4areaEi, "ret")
    ASSEMBLED(_ZN5shape4areaEPKc, "ret")
    ASSEMBLED(_ZN5shape4growIiEEvT_, "ret")
    ASSEMBLED(_RNvMCs1234_5crateNtB2_4Type6method, "ret")
    ASSEMBLED(_ZN5crate4work17h0123456789abcdefE, "ret")));
// clang-format on

struct results {
    struct text names; // "function:name", with a ! if it is refused and a ? if it has a note
    address_vector addresses;
    uint64_t interval;
    struct error error;
};

static struct loaded_module modules[2]; // this program, and libc
static struct arena arena;

static int open_scopes(void **state)
{
    (void)state;
    SCOPED_TEXT struct text path = {0};
    modules[0] = binary_module(binary_open(SELF), open_scopes);
    modules[1] = binary_module(binary_open_stripped(binary_library("libc.so.6", &path)), getppid);
    return 0;
}

static int close_scopes(void **state)
{
    (void)state;
    module_close(modules[0].module);
    module_close(modules[1].module);
    arena_deinit(&arena);
    return 0;
}

static void results_deinit(struct results *results)
{
    text_deinit(&results->names);
    vector_deinit(&results->addresses);
}

#define SCOPED_RESULTS SCOPED(results_deinit)

static void collect(void *context, const struct point *point)
{
    struct results *results = context;
    text_printf(&results->names, "%s%s:%s%s%s", results->names.length ? " " : "",
                point->function_name, point->name, point->refusal ? "!" : "",
                point->note ? "?" : "");
    vector_push(&results->addresses, point->address);
    results->interval = point->interval;
}

// The four fields are divided by bars, since a name may hold colons.
static struct description parse(const char *text)
{
    char *rest = arena_copy_string(&arena, text);
    struct description description = {.text = text};
    description.provider = strsep(&rest, "|");
    description.module = strsep(&rest, "|");
    description.function = strsep(&rest, "|");
    description.name = rest;
    return description;
}

// Leaves a message if nothing matches.
static bool match(const char *text, struct results *results)
{
    const struct description description = parse(text);
    if (!providers_match(&description, NULL, collect, results, &results->error))
        return false;
    for (size_t i = 0; i < COUNT_OF(modules); i++)
        if (!providers_match(&description, &modules[i], collect, results, &results->error))
            return false;
    if (!results->addresses.count)
        providers_explain_mismatch(&description, modules, COUNT_OF(modules), &results->error);
    return results->addresses.count;
}

static void expect_points(const char *text, const char *points)
{
    SCOPED_RESULTS struct results results = {0};
    if (!match(text, &results))
        fail_msg("%s: %s", text, results.error.text);
    if (strcmp(results.names.bytes, points) != 0)
        fail_msg("%s matches \"%s\", not \"%s\"", text, results.names.bytes, points);
}

static void expect_failure(const char *text, const char *part)
{
    SCOPED_RESULTS struct results results = {0};
    if (match(text, &results))
        fail_msg("%s matches %s", text, results.names.bytes);
    binary_expect_text(results.error.text, part);
}

static void matches_descriptions(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"|||BEGIN", ":BEGIN"},
        {"dtrace|||", ":BEGIN :END :ERROR"},
        {"*|*|*|E*", ":END :ERROR"},
        {"|||3", ":ERROR"},
        {"profile|||tick-1s", ":tick-1s"},
        {"||sample|entry", "sample:entry"},
        {"pid*|a.out|__sample|return", "__sample:return"},
        {"pid|provider_test|*sample|entry", "sample:entry"},
        {"pid||sample|", "sample:entry sample:return sample:0 sample:4 sample:8 sample:c "
                         "sample:" CODE_RETURN_OFFSET},
        {"pid||sample|[48]", "sample:4 sample:8"},
        {"pid||sample|0xc", "sample:c"},
        {"pid||sample*|c", "sample:c"},
        {"pid||sample.cold|entry", "sample.cold:entry!"},
        {"pid||sample_call|4", "sample_call:4!"},
        {"pid||sample_broken|", "sample_broken:entry sample_broken:return! sample_broken:0!"},
        {"pid||sample_endless|return", "sample_endless:return"},
        {"pid||sample_restorer|entry", "sample_restorer:entry!"},
        {"pid||cloned|entry", "cloned.constprop.0:entry?"},
        {"pid|libc|getppid|entry", "getppid:entry"},
        {"pid|libc.so|getppid|entry", "getppid:entry"},
        {"pid|lib?|*getppid|entry", "getppid:entry"},
        {"uprobe|" SELF "|sample|", "sample:entry"},
        {"uprobe|" SELF "|sample+0x8|", "sample:8"},
        {"uretprobe|libc|getppi?|", "getppid:return"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        expect_points(cases[i][0], cases[i][1]);
    expect_points(arena_printf(&arena, "pid%d||sample|entry", getpid()), "sample:entry");
}

static void explains_failures(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"pid||sample|6", "the nearest boundaries are 4 and 8"},
        {"pid||sample|40", "beyond sample, which ends at " CODE_END_OFFSET},
        {"uprobe|" SELF "|sample+6|", "the nearest boundaries are 0x4 and 0x8"},
        {"uretprobe|" SELF "|sample+4|", "at the start of a function"},
        {"uprobe|/no/such/file|main|", "has not loaded '/no/such/file'"},
        {"pid||sampel|entry", "did you mean sample (in provider_test)"},
        {"pid||nothing_like_it|entry", "add -Z"},
        {"pid|libc|nothing_like_it|entry", "libc.so.6 is stripped"},
        {"pid|a.out|getpgrp|entry", "not in a.out but in libc.so.6"},
        {"pid|lbic|getppid|entry", "did you mean libc?"},
        {"pid1||sample|entry", "process 1 is not being traced"},
        {"||sample|retrun", "did you mean return?"},
        {"|||sample", "write sample:entry"},
        {"|||begin", "did you mean BEGIN?"},
        {"||profile|tick-2s", "write just tick-2s"},
        {"|||tick-1us", "at least 200 us"},
        {"pdi||sample|entry", "did you mean pid?"},
        {"fbt||read|entry", "needs a kernel"},
        {"|||profile-5001", "at least 200 us"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        expect_failure(cases[i][0], cases[i][1]);
}

static void knows_what_needs_a_process(void **state)
{
    (void)state;
    const struct description entry = parse("||malloc|entry"), all = parse("pid||malloc|"),
                             begin = parse("|||BEGIN"), tick = parse("|||tick-1s");
    assert_true(providers_need_process(&entry) && !providers_match_every_instruction(&entry));
    assert_true(providers_need_process(&all) && providers_match_every_instruction(&all));
    assert_false(providers_need_process(&begin) || providers_need_process(&tick));
    struct error error;
    providers_explain_mismatch(&entry, NULL, 0, &error);
    binary_expect_text(error.text, "-p PID");
}

static void reads_timer_periods(void **state)
{
    (void)state;
    static const struct {
        const char *name;
        uint64_t interval; // 0 if there is no such probe
    } cases[] = {
        {"100", 10 * MILLISECOND},
        {"5000Hz", 200 * MICROSECOND},
        {"200000nsec", 200 * MICROSECOND},
        {"250us", 250 * MICROSECOND},
        {"3MSEC", 3 * MILLISECOND},
        {"2m", 120 * SECOND},
        {"1hour", 3600 * SECOND},
        {"1d", 86400 * SECOND},
        {"5001", 0},
        {"199us", 0},
        {"0", 0},
        {"1x", 0},
        {"s", 0},
        {"-1s", 0},
        {"99999999999999d", 0},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        SCOPED_RESULTS struct results results = {0};
        match(arena_printf(&arena, "|||tick-%s", cases[i].name), &results);
        assert_int_equal(results.interval, cases[i].interval);
    }
}

static void takes_file_offsets(void **state)
{
    (void)state;
    const uint64_t address = binary_address(modules[0].module, "sample");
    size_t count;
    const struct load_segment *segment = module_segments(modules[0].module, &count);
    while (!range_contains(segment->range, address))
        segment++;
    const uint64_t offset = address - segment->range.start + segment->file_offset;
    expect_points(arena_printf(&arena, "uprobe|" SELF "|%#" PRIx64 "|", offset), "sample:entry");
    expect_points(arena_printf(&arena, "uretprobe|" SELF "|%" PRIu64 "|", offset), "sample:return");
    expect_points(arena_printf(&arena, "uprobe|" SELF "|%#" PRIx64 "|", offset + 8), "sample:8");
    expect_failure(arena_printf(&arena, "uprobe|" SELF "|%#" PRIx64 "|", offset + 6),
                   arena_printf(&arena, "are %#" PRIx64 " and %#" PRIx64, offset + 4, offset + 8));
    expect_failure(arena_printf(&arena, "uprobe|" SELF "|%#" PRIx64 "|", address + modules[0].bias),
                   arena_printf(&arena, "that is %#" PRIx64, offset));
}

static void matches_every_version_once(void **state)
{
    (void)state;
    expect_points("pid|libc|fmemopen|entry", "fmemopen:entry fmemopen:entry");
}

static void resolves_an_ifunc(void **state)
{
    (void)state;
    void *libc = dlopen("libc.so.6", RTLD_LAZY | RTLD_NOLOAD);
    const uint64_t chosen = (uint64_t)dlsym(libc, "strlen") - modules[1].bias;
    SCOPED_RESULTS struct results known = {0}, unknown = {0};
    assert_true(match("pid|libc|strlen|entry", &known));
    assert_string_equal(known.names.bytes, "strlen:entry");
    assert_int_equal(known.addresses.items[0], chosen);

    // Before relocation, any of them may yet be chosen.
    const struct description description = parse("pid||strlen|entry");
    const struct loaded_module unrelocated = {.module = modules[1].module};
    assert_true(providers_match(&description, &unrelocated, collect, &unknown, &unknown.error));
    assert_true(unknown.addresses.count > 1 && addresses_contain(&unknown.addresses, chosen));
}

static void matches_demangled_names(void **state)
{
    (void)state;
    expect_points("pid||shape::area|entry", "shape::area:entry shape::area:entry");
    expect_points("pid||\"shape::area(char const*)\"|entry", "shape::area:entry");
    expect_points("pid||shape*gr*|entry", "shape::grow<int>:entry");
    expect_points("pid||shape::grow|entry", "shape::grow<int>:entry");
    expect_points("pid||_ZN5shape4areaEi|entry", "_ZN5shape4areaEi:entry");
    expect_points("pid||crate::work|entry", "crate::work:entry");
    expect_points("pid||crate::Type::method|entry", "<crate::Type>::method:entry");
    expect_failure("pid||shape::aera|entry", "did you mean shape::area");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(matches_descriptions),       cmocka_unit_test(explains_failures),
        cmocka_unit_test(knows_what_needs_a_process), cmocka_unit_test(reads_timer_periods),
        cmocka_unit_test(takes_file_offsets),         cmocka_unit_test(matches_every_version_once),
        cmocka_unit_test(resolves_an_ifunc),          cmocka_unit_test(matches_demangled_names),
    };
    return cmocka_run_group_tests_name("provider", tests, open_scopes, close_scopes);
}
