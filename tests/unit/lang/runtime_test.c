// The runtime's subroutines: against the language's rules, and against the C library and the
// processor where they do the same job.
#include "lang/runtime/buckets.h"
#include "lang/runtime/calls.h"
#include "tests/unit/support/rig.h"

#include <arpa/inet.h>
#include <math.h>
#include <string.h>
#include <sys/mman.h>

static void check_both_ways(const char *script, uint64_t arg0, const char *expected)
{
    struct rig *rig = rig_create(rig_compile(script));
    const struct rig_hook *hook = rig_point(rig);
    for (enum way way = 0; way < WAY_COUNT; way++) {
        rig_run(rig, hook, way, arg0, 0);
        rig_expect(rig, expected);
    }
    rig_destroy(rig);
}

static void string_subroutines_follow_the_rules(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"substr(\"wxyz\", 1)", "xyz"},
        {"substr(\"wxyz\", -3, 2)", "xy"},
        {"substr(\"wxyz\", 1, -1)", "xy"},
        {"substr(\"wxyz\", -6, 3)", "w"},
        {"substr(\"wxyz\", -6)", "wxyz"},
        {"substr(\"wxyz\", -6, -1)", ""},
        {"substr(\"wxyz\", 5)", ""},
        {"index(\"abcabc\", \"bc\", 2)", "4"},
        {"index(\"abcabc\", \"bc\", -5)", "1"},
        {"index(\"abc\", \"abcd\")", "-1"},
        {"index(\"abc\", \"\")", "0"},
        {"rindex(\"abcabc\", \"bc\")", "4"},
        {"rindex(\"abcabc\", \"bc\", 3)", "1"},
        {"rindex(\"abcabc\", \"a\", -1)", "-1"},
        {"rindex(\"abc\", \"\")", "3"},
        {"strchr(\"a.b.c\", '.')", ".b.c"},
        {"strrchr(\"a.b.c\", '.')", ".c"},
        {"strchr(\"abc\", 'x') == NULL", "1"},
        {"strstr(\"a.b.c\", \"b.\")", "b.c"},
        {"strstr(\"abc\", \"\")", "abc"},
        {"strjoin(strtok(\",,a,b;;\", \",\"), strtok(NULL, \";\"))", "ab"},
        {"strtok(\",,\", \",\") == NULL", "1"},
        {"basename(\"/usr/lib//\")", "lib"},
        {"basename(\"\")", "."},
        {"basename(\"//\")", "/"},
        {"dirname(\"log\")", "."},
        {"dirname(\"/log\")", "/"},
        {"dirname(\"var//log/\")", "var"},
        {"dirname(\"///\")", "/"},
        {"cleanpath(\"/a//b/./../c/\")", "/a/c"},
        {"cleanpath(\"/../a/..\")", "/"},
        {"cleanpath(\"a/../../../b/c/..\")", "../../b"},
        {"cleanpath(\"a/..\")", "."},
        {"toupper(\"az@[`{\")", "AZ@[`{"},
        {"tolower(\"AZ@[`{\")", "az@[`{"},
        {"lltostr(-9223372036854775807 - 1)", "-9223372036854775808"},
        {"strtoll(\" -0x1F!\", 16)", "-31"},
        {"strtoll(\"99999999999999999999\")", "9223372036854775807"},
        {"\"\\377\" > \"a\" && \"ab\" > \"a\"", "1"},
        {"strjoin(probeprov, execname)", "pid4000rig"},
        {"progenyof(30) - progenyof(31)", "1"},
    };
    SCOPED_TEXT struct text script = {0};
    SCOPED_TEXT struct text expected = {0};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        text_printf(&script, "f:entry { trace(%s); }", cases[i][0]);
        text_printf(&expected, "%s ;", cases[i][1]);
    }
    check_both_ways(text_string(&script), 0, text_string(&expected));
}

static void strings_may_end_at_an_unreadable_page(void **state)
{
    (void)state;
    enum { SIZE = (64 << 10) + LARGEST_PAGE_SIZE };
    char *bytes = mmap(NULL, SIZE + 1, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    assert_int_equal(mprotect(bytes + SIZE, 1, PROT_NONE), 0);
    memset(bytes, 'x', SIZE);
    const uint64_t end = (uintptr_t)bytes + SIZE;
    SCOPED_TEXT struct text fault = {0};
    text_printf(&fault, "fault 1 %zu ;", (size_t)end);
    check_both_ways("f:entry { trace(copyinstr(arg0, 3)); }", end - 3, "xxx ;");
    check_both_ways("f:entry { trace(copyinstr(arg0)); }", end - 3, text_string(&fault));
    check_both_ways("#pragma D option strsize=64k\nf:entry { trace(strlen(copyinstr(arg0))); }",
                    end - 65536, "65536 ;");
    bytes[SIZE - 1] = 0;
    check_both_ways("f:entry { trace(copyinstr(arg0)); }", end - 3, "xx ;");
    munmap(bytes, SIZE + 1);
}

static void only_strings_that_are_cut_are_counted(void **state)
{
    (void)state;
    struct rig *rig =
        rig_create(rig_compile("#pragma D option strsize=4\nf:entry { trace(copyinstr(arg0)); }"));
    const struct rig_hook *hook = rig_point(rig);
    for (enum way way = 0; way < WAY_COUNT; way++) {
        rig_run(rig, hook, way, (uintptr_t) "four", 0);
        rig_run(rig, hook, way, (uintptr_t) "longer", 0);
        rig_expect(rig, "four ;long ;");
        assert_int_equal(rig->losses[LOSS_STRING_CUT], way + 1);
    }
    rig_destroy(rig);
}

static void ipv6_addresses_match_the_c_library(void **state)
{
    (void)state;
    struct rig *rig = rig_create(rig_compile("f:entry { trace(inet_ntop(10, (void *)arg0)); }"));
    const struct rig_hook *hook = rig_point(rig);
    for (unsigned pattern = 0; pattern < 512; pattern++) {
        uint16_t groups[8];
        for (unsigned i = 0; i < 8; i++)
            groups[i] = pattern >> i & 1 ? (pattern & 256 ? 0xffff : htons(10 << i)) : 0;
        char address[INET6_ADDRSTRLEN];
        SCOPED_TEXT struct text expected = {0};
        text_printf(&expected, "%s ;", inet_ntop(AF_INET6, groups, address, sizeof address));
        rig_run(rig, hook, NATIVE, (uintptr_t)groups, 0);
        rig_expect(rig, text_string(&expected));
    }
    rig_destroy(rig);
}

union number {
    uint64_t bits;
    double wide;
    float narrow;
};

static uint64_t bits_of(double value)
{
    return (union number){.wide = value}.bits;
}

static void check_double(union number number, double other)
{
    const double value = number.wide;
    const int64_t order = isunordered(value, other) ? 2 : (value > other) - (value < other);
    assert_int_equal(call_float_compare(NULL, number.bits, bits_of(other)), order);
    if (isnan(value))
        return;
    assert_int_equal(call_float_narrow(NULL, number.bits),
                     (uint32_t)(union number){.narrow = (float)value}.bits);
    const int64_t saturated = value < 0 ? INT64_MIN : INT64_MAX;
    assert_int_equal(call_float_truncate(NULL, number.bits),
                     value > -0x1p63 && value < 0x1p63 ? (int64_t)value : saturated);
}

static void floats_match_the_processor(void **state)
{
    (void)state;
    uint64_t random = 1;
    for (int i = 0; i < 200000; i++) {
        const uint64_t integer = rig_random_value(&random);
        assert_int_equal(call_float_of(NULL, integer, false), bits_of((double)integer));
        assert_int_equal(call_float_of(NULL, integer, true), bits_of((double)(int64_t)integer));
        const union number number = {rig_random(&random)};
        if (!isnan(number.narrow))
            assert_int_equal(call_float_widen(NULL, (uint32_t)number.bits), bits_of(number.narrow));
        check_double(number, (union number){integer}.wide);
        // Near a float, where rounding is decided.
        check_double((union number){bits_of(number.narrow) + (integer % 3 << 28) + integer % 2},
                     number.narrow);
    }
}

static void buckets_hold_their_own_labels(void **state)
{
    (void)state;
    static const struct {
        struct aggregate_shape shape;
        size_t buckets;
        int64_t value, label;
    } cases[] = {
        {{.function = AGGREGATE_QUANTIZE}, 127, -7, -4},
        {{.function = AGGREGATE_QUANTIZE}, 127, INT64_MIN, -(INT64_C(1) << 62)},
        {{AGGREGATE_LQUANTIZE, 0, -10, 15, 10}, 4, INT64_MAX, 10},
        {{AGGREGATE_LLQUANTIZE, 10, 0, 2, 10}, 57, 456, 400},
        {{AGGREGATE_LLQUANTIZE, 10, 0, 1, 20}, 57, -19, -15},
        {{AGGREGATE_LLQUANTIZE, 10, 1, 2, 5}, 23, 399, 200},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const struct aggregate_shape *shape = &cases[i].shape;
        assert_int_equal(shape_words(shape), cases[i].buckets);
        assert_int_equal(shape_bucket_value(shape, shape_bucket_of(shape, cases[i].value)),
                         cases[i].label);
        for (size_t bucket = 1; bucket < cases[i].buckets; bucket++)
            assert_int_equal(shape_bucket_of(shape, shape_bucket_value(shape, bucket)), bucket);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(string_subroutines_follow_the_rules),
        cmocka_unit_test(strings_may_end_at_an_unreadable_page),
        cmocka_unit_test(only_strings_that_are_cut_are_counted),
        cmocka_unit_test(ipv6_addresses_match_the_c_library),
        cmocka_unit_test(floats_match_the_processor),
        cmocka_unit_test(buckets_hold_their_own_labels),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
