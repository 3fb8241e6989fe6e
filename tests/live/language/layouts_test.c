// A declaration means in a script what it means to the C compiler.
#include "tests/live/harness.h"

enum { STRUCTS = 400, MOST_MEMBERS = 6, LARGEST_SIZE = 2048 };

struct sample {
    unsigned seed;
    struct text declarations, statements; // both C and D
};

static unsigned below(struct sample *sample, size_t limit)
{
    return rand_r(&sample->seed) % limit;
}

static const char *some_attribute(struct sample *sample)
{
    static const char *const attributes[] = {
        "__attribute__((packed))", "__attribute__((__aligned__(2)))",
        "__attribute__((unused, aligned(16)))", "__attribute__((packed, aligned(4)))"};
    return below(sample, 4) ? "" : attributes[below(sample, COUNT_OF(attributes))];
}

static void add_member(struct sample *sample, unsigned owner, unsigned index)
{
    static const struct {
        const char *name;
        unsigned widest; // as a bit-field
    } types[] = {{"signed char", 8},
                 {"unsigned short", 16},
                 {"int", 32},
                 {"unsigned", 32},
                 {"long", 57},
                 {"enum small", 8},
                 {"enum big", 0},
                 {"loose", 0},
                 {"word", 0},
                 {FOR_CPU("_Atomic int", "volatile int"), 0}}; // on Arm, a packed atomic faults
    struct text *out = &sample->declarations;
    const unsigned type = below(sample, COUNT_OF(types)), shape = below(sample, 8);
    if (shape == 0 && owner) {
        text_printf(out, " t%u m%u %s;", below(sample, min_u64(owner, 4)), index,
                    some_attribute(sample));
        return;
    }
    if (shape == 1)
        text_printf(out, " int : %u;", below(sample, 3) * 5);
    text_printf(out, " %s m%u", types[type].name, index);
    if (shape > 4 && types[type].widest) {
        const unsigned width = 1 + below(sample, types[type].widest);
        text_printf(out, " : %u %s", width,
                    width > 16 || below(sample, 4) ? "" : "__attribute__((mode(HI)))");
    }
    text_printf(out, " %s;", some_attribute(sample));
    text_printf(&sample->statements, "printf(\" %%ld\", (long)((t%u *)bytes)->m%u);\n", owner,
                index);
}

static void add_struct(struct sample *sample, unsigned index)
{
    struct text *out = &sample->declarations;
    const bool is_limited = !below(sample, 4);
    if (is_limited)
        text_printf(out, "#pragma pack(push, %u)\n", 1U << below(sample, 5));
    text_printf(out, "typedef %s", below(sample, 6) ? "struct" : "union");
    const char *attribute = some_attribute(sample);
    const bool is_before = below(sample, 2);
    text_printf(out, " %s {", is_before ? attribute : "");
    text_printf(&sample->statements,
                "}\nCLAUSE(%u) { printf(\"\\nt%u %%ld %%ld\", sizeof(t%u), sizeof(after%u));\n",
                index, index, index, index);
    for (unsigned i = 0, count = 1 + below(sample, MOST_MEMBERS); i < count; i++)
        add_member(sample, index, i);
    text_printf(out, " } %s t%u;\n%s", is_before ? "" : attribute, index,
                is_limited ? "#pragma pack(pop)\n" : "");
    text_printf(out, "typedef struct { char first; t%u rest; } after%u;\n", index, index);
}

static const char *write_source(struct test *test)
{
    struct sample sample = {.seed = environment_number("SEED", 1)};
    for (unsigned i = 0; i < LARGEST_SIZE; i++)
        text_printf(&sample.statements, "%sbytes[%u] = %u;\n",
                    i % 128 ? "" : test_format(test, "}\nCLAUSE(f%u) {", i), i,
                    below(&sample, 256));
    for (unsigned i = 0; i < STRUCTS; i++)
        add_struct(&sample, i);
    return test_write_file(test, "layouts.c",
                           test_format(test,
                                       "#include <stdio.h>\n"
                                       "enum __attribute__((packed)) small { S = 200 };\n"
                                       "enum big { B = -40000 } __attribute__((packed));\n"
                                       "typedef long loose __attribute__((aligned(2)));\n"
                                       "typedef int word __attribute__((__mode__(__word__)));\n"
                                       "%s unsigned char bytes[%d];\n"
                                       "#ifdef __sonde__\n#define CLAUSE(name) BEGIN\nBEGIN {\n"
                                       "#else\n#define CLAUSE(name)\nint main(void) {{\n#endif\n"
                                       "%s printf(\"\\n\"); }\n"
                                       "#ifdef __sonde__\nBEGIN { exit(0);\n#endif\n}\n",
                                       (char *)test_own(test, sample.declarations.bytes),
                                       LARGEST_SIZE,
                                       (char *)test_own(test, sample.statements.bytes)));
}

// The two lines that end with the type which `report` names first.
static const char *declaration_of(struct test *test, const char *source, const char *report)
{
    const char *text = test_read_file(test, source);
    const char *end =
        strstr(text, test_format(test, " %.*s;\n", (int)strcspn(report, " "), report));
    const char *start = end;
    for (int lines = 0; start && start > text && lines < 2; start--)
        lines += start[-1] == '\n';
    return end ? test_format(test, "%.*s", (int)(end - start), start) : "none";
}

static void agrees_with_gcc(struct test *test)
{
    const char *source = write_source(test), *built = test_path(test, "layouts");
    program_expect_exit(
        program_run(test, ARGV(test_need_program(test, "gcc"), "-Wno-packed-bitfield-compat", "-w",
                               "-o", built, source)),
        0);
    const char *wanted = program_output(program_run(test, ARGV(built)));
    assert_int_equal(occurrences(wanted, "\nt"), STRUCTS);
    struct program *sonde = sonde_run(test, ARGV("-Cqs", source));
    program_expect_exit(sonde, 0);
    const char *got = program_output(sonde);
    for (size_t length; *wanted; wanted += length, got += length) {
        length = strcspn(wanted, "\n") + 1;
        expect(strncmp(wanted, got, length) == 0, "gcc has %.*s and sonde %.*s for %s", (int)length,
               wanted, (int)length, got, declaration_of(test, source, wanted));
    }
}

static const struct header {
    const char *name, *type;
} headers[] = {
    {"aio.h", "struct aiocb"},
    {"link.h", FOR_CPU("La_x86_64_regs", "La_aarch64_regs")},
    {"linux/if_ether.h", "struct ethhdr"},
    {"linux/io_uring.h", "struct io_uring_sqe"},
    {"linux/perf_event.h", "struct perf_event_attr"},
    {"linux/virtio_input.h", "struct virtio_input_config"},
    {"regex.h", "regex_t"},
    {"stdarg.h", "va_list"},
    {"stdatomic.h", "atomic_long"},
    {"stddef.h", "max_align_t"},
    {"stdlib.h", "register_t"},
    {"sys/epoll.h", "struct epoll_event"},
    {"sys/user.h", FOR_CPU("struct user", "struct user_fpsimd_struct")},
};

// Compares the size of the `struct s` that is declared.
static void expect_size_of_gcc(struct test *test, const char *declared)
{
    struct program *sonde = sonde_run(
        test,
        ARGV("-Cqn", test_format(test, "%sBEGIN { trace(sizeof(struct s)); exit(0); }", declared)));
    program_expect_exit(sonde, 0);
    const char *check = test_format(test, "%s_Static_assert(sizeof(struct s) == %ld, \"\");",
                                    declared, program_number(sonde, ""));
    program_expect_exit(program_run(test, ARGV(test_need_program(test, "gcc"), "-fsyntax-only",
                                               test_write_file(test, "check.c", check))),
                        0);
}

static void reads_a_system_header(struct test *test)
{
    const struct header *row = test->row;
    expect_size_of_gcc(test,
                       test_format(test, "#include <%s>\nstruct s { char first; %s rest; };\n",
                                   row->name, row->type));
}

static const struct placement {
    const char *name, *declared;
} placements[] = {
    {"early_typedef", "typedef struct later t ALIGNED(16); struct later { int n; };"
                      "struct s { char c; t x; };"},
    {"anonymous", "struct s { char c; __attribute__((packed)) struct { int n; }; };"},
    {"anonymous_alignas", "struct s { char c; _Alignas(16) ALIGNED(32) struct { int n; }; };"},
    {"pointer", "struct s { char c; int *ALIGNED(2) p; };"},
    {"inner_pointer", "struct s { char c; int *ALIGNED(16) *p; };"},
    {"zero_width", "struct s { char c; int : 0 ALIGNED(16); char d; };"},
    {"type_of_bits", "typedef int t ALIGNED(16); struct s { char c; t n : 3; };"},
    {"narrow_mode_of_bits", "struct s { char c; int n : 3 __attribute__((mode(QI))); };"},
    {"wide_mode_of_bits", "struct s { char c; char n : 3 __attribute__((mode(DI))); };"},
    {"mode_of_zero_width", "struct s { char c; int : 0 __attribute__((mode(DI))); char d; };"},
    {"member_aligned_twice", "struct s { char c; ALIGNED(16) int *ALIGNED(2) p ALIGNED(4); };"},
    {"type_aligned_alike", "struct ALIGNED(16) s { char c; } ALIGNED(16);"},
    {"type_name", "struct s { char c[_Alignof(int ALIGNED(16))]; };"},
    {"atomic", "struct s { char c; _Atomic struct pair x; };"},
    {"atomic_array", "struct s { char c; _Atomic struct pair x[2][3]; };"},
    {"atomic_typedef_array", "typedef _Atomic struct pair t; struct s { char c; t x[2]; };"},
    {"atomic_loose_array", "struct s { char c; _Atomic loose x[2]; };"},
    {"atomic_loose_specifier_array", "struct s { char c; _Atomic(loose) x[2]; };"},
    {"atomic_aligned_array", "typedef _Atomic int t ALIGNED(2); struct s { char c; t x[2]; };"},
    {"atomic_vector_array", "typedef int v __attribute__((vector_size(16))); typedef _Atomic v t;"
                            "struct s { char c; t x[2]; };"},
};

static void places_an_attribute(struct test *test)
{
    const struct placement *row = test->row;
    expect_size_of_gcc(
        test, test_format(test,
                          "#define ALIGNED(n) __attribute__((aligned(n)))\n"
                          "struct pair { short a, b; }; typedef long loose ALIGNED(2);\n%s\n",
                          row->declared));
}

int main(int argc, char **argv)
{
    struct suite suite = suite_begin(argc, argv);
    SUITE_ADD(&suite, agrees_with_gcc);
    SUITE_ADD_ROWS(&suite, reads_a_system_header, headers);
    SUITE_ADD_ROWS(&suite, places_an_attribute, placements);
    return suite_run(&suite);
}
