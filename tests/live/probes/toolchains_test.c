// Programs as compilers, linkers and BOLT reshape them. The sources are in
// tests/targets/toolchains.
#include "tests/live/harness.h"

// The command finds the source in $SRC, and leaves the program in $OUT.
static const char *build(struct test *test, const char *source, const char *command)
{
    const char *path = test_path(test, "program");
    const char *script =
        test_format(test, "SRC=tests/targets/toolchains/%s OUT=%s; %s", source, path, command);
    program_expect_exit(program_run(test, ARGV("/bin/sh", "-c", script)), 0);
    return path;
}

static struct program *trace(struct test *test, const char *path, const char *const arguments[])
{
    struct program *sonde = sonde_run(test, joined(test, arguments, ARGV("--", path)));
    program_expect_exit(sonde, 0);
    return sonde;
}

static void expect_no_output(const struct program *sonde, const char *part)
{
    expect(!strstr(program_output(sonde), part), "the output has \"%s\"", part);
}

struct recipe {
    const char *name;
    const char *needed; // a program
    const char *command;
};

static const char *follow(struct test *test, const char *source)
{
    const struct recipe *recipe = test->row;
    if (*recipe->needed != '/')
        test_need_program(test, recipe->needed);
    else if (access(recipe->needed, X_OK) != 0)
        test_skip_without(test, recipe->needed);
    return build(test, source, recipe->command);
}

// Thunks and parts

#define GCC "gcc -O2 -fcf-protection=none -o $OUT $SRC "
#define CLANG "clang -O2 -o $OUT $SRC "
#define THUNKS(kind) GCC "-mindirect-branch=" kind " -mfunction-return=" kind
#define BOLT_PATH "/usr/lib/llvm-19/bin/llvm-bolt"
#define BOLT(options)                                                                              \
    GCC "-Wl,-q -fno-reorder-blocks-and-partition -fno-pie -no-pie && mv $OUT $OUT.in "            \
        "&& " BOLT_PATH                                                                            \
        " $OUT.in -instrument -instrumentation-file=$OUT.data -o $OUT && $OUT && " BOLT_PATH       \
        " $OUT.in -data $OUT.data -reorder-blocks=ext-tsp -split-functions -o $OUT " options

static const struct recipe reshapings[] = {
#ifdef __aarch64__
    {"gcc_barriers", "gcc", GCC "-mharden-sls=retbr"},
    {"gcc_guards", "gcc", GCC "-mbranch-protection=pac-ret+leaf+b-key+bti -march=armv8.5-a"},
    {"gcc_tiny", "gcc", GCC "-mcmodel=tiny -fno-plt -fomit-frame-pointer"},
#else
    {"gcc_thunks", "gcc", THUNKS("thunk")},
    {"gcc_thunks_tables", "gcc", THUNKS("thunk") " -fjump-tables -fno-plt"},
    {"gcc_inline_thunks", "gcc", THUNKS("thunk-inline")},
    {"gcc_inline_thunks_tables", "gcc", THUNKS("thunk-inline") " -fjump-tables -fno-plt"},
    {"gcc_extern_thunks", "gcc",
     THUNKS("thunk-extern") " -mindirect-branch-cs-prefix tests/targets/toolchains/thunks.s"},
    {"clang_retpolines", "ld.lld", CLANG "-mretpoline -fuse-ld=lld -Wl,-z,retpolineplt"},
    {"clang_retpolines_now", "ld.lld", CLANG "-mretpoline -fuse-ld=lld -Wl,-z,retpolineplt,-z,now"},
    {"clang_extern_retpolines", "clang",
     CLANG "-mretpoline -mretpoline-external-thunk tests/targets/toolchains/thunks.s"},
    {"clang_fences", "clang", CLANG "-mlvi-hardening"},
    {"block_sections", "clang", CLANG "-fbasic-block-sections=all"},
    {"block_sections_stripped", "clang", CLANG "-fbasic-block-sections=all -rdynamic -s"},
    {"bolt_all", BOLT_PATH, BOLT("-split-strategy=all")},
    {"bolt_warm", BOLT_PATH,
     BOLT("-reorder-functions=cdsort -split-strategy=cdsplit -split-all-cold")},
#endif
};

static void expect_returns(struct test *test, const char *path)
{
    static const char *const names[] = {"by_tail_jump", "by_call",  "by_library",
                                        "by_label",     "by_table", "by_framed_table"};
    const struct program *sonde =
        trace(test, path,
              ARGV("-n", "by_*:return /arg1 == entry(arg0) * 7/ { @[probefunc] = count(); }"));
    for (size_t i = 0; i < COUNT_OF(names); i++)
        sonde_expect_value(sonde, names[i], 600);
    program_expect_no_error(sonde, "early");
    program_expect_no_error(sonde, "refused");
}

// The parts then run into each other. lld leaves their unwind entries too long, so stacks are cut.
static void follows_parts_without_jumps(struct test *test)
{
    test_need_program(test, "ld.lld");
    expect_returns(test,
                   build(test, "shapes.c",
                         CLANG "-fbasic-block-sections=all -fuse-ld=lld -Wl,--optimize-bb-jumps"));
}

static void follows_reshaped_code(struct test *test)
{
    const char *path = follow(test, "shapes.c");
    expect_returns(test, path);
    const struct program *sonde =
        trace(test, path, ARGV("-n", "sevenfold:entry { @[ustack(3)] = count(); }"));
    const char *stacks = program_output(sonde);
    expect(occurrences(stacks, "`sevenfold") == 4 && occurrences(stacks, "`main") == 4 &&
               occurrences(stacks, "`by_call") == 2,
           "the stacks are wrong");
    const struct program *list = trace(test, path, ARGV("-l", "-n", "pid$target:a.out::entry"));
    static const char *const marks[] = {".cold", ".warm", ".__part", "_thunk", "_retpoline"};
    for (size_t i = 0; i < COUNT_OF(marks); i++) {
        expect_no_output(sonde, marks[i]);
        expect_no_output(list, marks[i]);
    }
}

static void early_returns_are_unknown(struct test *test)
{
    const char *path = target_path(test, "leaves_for_jit");
    const struct program *sonde = trace(test, path,
                                        ARGV("-n", "probed:return { @[\"fired\"] = sum(1); }"
                                                   "probed:return { @[\"wrong\"] = sum(arg1); } "
                                                   "probed:return { @[\"wrong\"] = sum(retval); }"
                                                   "probed:return { @[\"wrong\"] = sum(duration); }"
                                                   "probed:return /outcome == CALL_UNKNOWN && "
                                                   "duration == -1/ { @[\"told\"] = sum(1); }"));
    sonde_expect_value(sonde, "fired", 3);
    sonde_expect_value(sonde, "told", 3);
    expect_no_output(sonde, "wrong");
    program_expect_error(sonde, "fired early");
    program_expect_output(trace(test, path, ARGV("calls", "probed")),
                          "probed(x=2) -> ?  [time unknown]");
    sonde = trace(test, path, ARGV("stats", "--format", "jsonl", "probed"));
    program_expect_output(sonde, "\"calls\":3");
    program_expect_output(sonde, "\"total_ns\":null");
    program_expect_output(sonde, "\"mean_ns\":null");
}

// Folding

#define LLD_ICF CLANG "-ffunction-sections -fuse-ld=lld -Wl,--icf=all "
#define GOLD_ICF GCC "-g -fno-ipa-icf -ffunction-sections -fuse-ld=gold -Wl,--icf=all "

static const struct recipe foldings[] = {
    {"lld", "ld.lld", LLD_ICF "-g"},
    {"lld_without_types", "ld.lld", LLD_ICF},
    {"lld_c++", "ld.lld",
     "sed /nickname.int/d\\;s/nickname/alone/ $SRC >$OUT.cc; SRC=$OUT.cc; " LLD_ICF "-g"},
    {"gold", "ld.gold", GOLD_ICF},
    {"gold_static", "ld.gold", GOLD_ICF "-DLINKAGE=static"},
    {"gcc", "gcc", GCC "-g -DLINKAGE=static"},
};

static void names_folded_functions_together(struct test *test)
{
    const char *path = follow(test, "folded.c");
    const struct program *sonde =
        trace(test, path, ARGV("-n", "on_open:entry, on_close:entry { @[probefunc] = count(); }"));
    sonde_expect_value(sonde, "on_close|on_open", 1010);
    program_expect_error(sonde, "folded");
    sonde =
        trace(test, path, ARGV("stats", "--budget", "on_open.calls<2000", "on_open", "on_close"));
    expect(occurrences(program_output(sonde), "on_close|on_open") == 1, "there is not one row");
    program_expect_output(trace(test, path, ARGV("-n", "leaf:entry { @[ustack(2)] = count(); }")),
                          "`on_close|on_open+");
}

static void types_folded_functions_only_if_alike(struct test *test)
{
    test_need_program(test, "ld.lld");
    const char *path = build(test, "folded.c", LLD_ICF "-g");
    const struct program *sonde =
        trace(test, path, ARGV("calls", "on_close", "read_size", "alone", "libc:exit"));
    program_expect_output(sonde, "on_close|on_open(x=999) -> 2997");
    program_expect_output(sonde, "read_mask|read_size(arg0=");
    program_expect_output(sonde, "\nalone(x=0)");
    struct program *refused =
        sonde_run(test, ARGV("-n", "read_mask:entry { print(*args[0]); }", "--", path));
    expect(refused->status != 0, "the argument was read");
    program_expect_error(refused, "folded");
}

static void names_merged_rust_functions(struct test *test)
{
    test_need_program(test, "rustc");
    const char *path = build(test, "folded.rs", "rustc -O -g -o $OUT $SRC");
    const struct program *sonde = trace(test, path, ARGV("calls", "on_close"));
    expect(occurrences(program_output(sonde), "on_close|on_open(arg0=") == 2,
           "the calls are wrong");
}

int main(int argc, char **argv)
{
    struct suite suite = suite_begin(argc, argv);
    SUITE_ADD_ROWS(&suite, follows_reshaped_code, reshapings);
    SUITE_ADD(&suite, follows_parts_without_jumps);
    SUITE_ADD(&suite, early_returns_are_unknown);
    SUITE_ADD_ROWS(&suite, names_folded_functions_together, foldings);
    SUITE_ADD(&suite, types_folded_functions_only_if_alike);
    SUITE_ADD(&suite, names_merged_rust_functions);
    return suite_run(&suite);
}
