// The uprobe: and uretprobe: descriptions, and --uprobe with the kernel's syntax.
#include "tests/live/harness.h"
#include "tests/live/support/matrix.h"
#include "tests/live/support/printing.h"

struct subject {
    struct program *target;
    const char *path;
    long base, address, offset; // the last two are probed's
};

static struct subject start_subject(struct test *test, const char *name)
{
    struct subject subject = {.target = target_start(test, name), .path = target_path(test, name)};
    subject.base = program_number(subject.target, "base=");
    subject.address = program_number(subject.target, "probed=");
    subject.offset = subject.address - subject.base;
    return subject;
}

static struct program *trace(struct subject subject, enum mode mode, const char *const arguments[])
{
    struct program *sonde = sonde_attach_with(subject.target, mode, arguments);
    target_finish(subject.target);
    program_expect_exit(sonde, 0);
    program_expect_no_error(sonde, "invalid address");
    return sonde;
}

#define FIRST_REGISTER FOR_CPU("%di", "%x0")
#define SECOND_REGISTER FOR_CPU("%si", "%x1")
#define THIRD_REGISTER FOR_CPU("%dx", "%x2")
#define FIFTH_REGISTER FOR_CPU("%r8", "%x4")

static const struct fetch {
    const char *name, *head, *arguments, *shown;
} fetches[] = {
    {"registers", "p:hit",
     "x=" FIRST_REGISTER ":s32 " FIRST_REGISTER
     ":u8 " FOR_CPU("%rdi", "%x0") ":x16 " FIFTH_REGISTER,
     "x=-3 arg2=253 arg3=0xfffd arg4=0x0"},
    {"strings", "p:group/hit",
     "s=+0(" SECOND_REGISTER "):string +u1(" SECOND_REGISTER "):ustring +0(+8(" THIRD_REGISTER
     ")):string +8(" THIRD_REGISTER "):string[2]",
     "s=\"hel\\nlo\" arg2=\"el\\nlo\" arg3=\"one\" arg4={\"one\",\"two\"}"},
    {"members", "p:hit",
     "id=+0(" THIRD_REGISTER "):u32 level=+4(" THIRD_REGISTER "):b5@3/32 sizes=+24(" THIRD_REGISTER
     "):s16[3] +0(" SECOND_REGISTER "):char[2]",
     "id=7 level=9 sizes={1,-2,3} arg4={'h','e'}"},
    {"stack", "p:hit",
     FOR_CPU("$stack1:s64 +8($stack):u8 +8(%sp)", "%x6:s64 %x6:u8 %x6") " $arg7:s32 $arg1:s8",
     "arg1=70 arg2=70 arg3=0x46 arg4=70 arg5=-3"},
    {"constants", "p:hit", "\\0x10:u8 \\-1:s16 \\\"a%d\" $comm",
     "arg1=16 arg2=-1 arg3=\"a%d\" arg4=\"fetch\""},
    {"faults", "p:hit",
     "+0(" FIFTH_REGISTER "):string -8(+0(" FIFTH_REGISTER ")) @0x10:u8[2] x=" FIRST_REGISTER
     ":s32",
     "arg1=(fault) arg2=(fault) arg3={(fault),(fault)} x=-3"},
    {"symbol", "p:hit", "limit=@limit+0:s32", "limit=-42"},
    {"return", "r:hit",
     FOR_CPU("$retval:s64 %ax x=$arg1:s32 $stack0:u8", "$retval:s64 %x0 x=$arg1:s32 $arg7:u8"),
     "arg1=136 arg2=0x88 x=-3 arg4=70"},
};

static void fetches_as_the_kernel_does(struct test *test)
{
    const struct fetch *row = test->row;
    const struct subject subject = start_subject(test, matrix_target(test, "fetch"));
    const struct program *sonde =
        trace(subject, matrix_mode(test),
              ARGV("--uprobe", test_format(test, "%s %s:%#lx %s", row->head, subject.path,
                                           subject.offset, row->arguments)));
    program_expect_output(sonde, test_format(test, " fetch-%-7d [", subject.target->pid));
    program_expect_output(sonde, ": hit: (0x");
    program_expect_output(sonde, test_format(test, "%#lx) %s\n", subject.address, row->shown));
    assert_int_equal(occurrences(program_output(sonde), ": hit: "), 1);
}

static void reads_by_address_and_mixes_with_scripts(struct test *test)
{
    const struct subject subject = start_subject(test, "gcc-O2/fetch");
    const long limit = program_number(subject.target, "limit=");
    const char *arguments = test_format(test, "@%#lx:s32 @+%#lx:s32", limit, limit - subject.base);
    const struct program *sonde = trace(
        subject, test->variant,
        ARGV("--uprobe", test_format(test, "p %s:%ld %s", subject.path, subject.offset, arguments),
             "--uprobe",
             test_format(test, "p:g/ %s:%#lx%%return %s", subject.path, subject.offset, arguments),
             "-n", "probed:entry { @[\"calls\"] = count(); }"));
    assert_int_equal(occurrences(program_output(sonde), " arg1=-42 arg2=-42\n"), 2);
    program_expect_output(
        sonde, test_format(test, "p_fetch_%#lx: (%#lx)", subject.offset, subject.address));
    program_expect_output(sonde, test_format(test, " <- %#lx)", subject.address));
    sonde_expect_value(sonde, "calls", 1);
}

static void raises_reference_counter(struct test *test)
{
    const struct subject subject = start_subject(test, "gcc-O2/fetch");
    const struct program *sections = program_run(
        test, ARGV("sh", "-c", "objdump -h \"$0\" | awk '$2 == \".probes\" { print \"at 0x\" $6 }'",
                   subject.path));
    struct program *sonde = sonde_attach_with(
        subject.target, MODE_JUMP,
        ARGV("--uprobe", test_format(test, "p %s:%#lx(%#lx)", subject.path, subject.offset,
                                     program_number(sections, "at "))));
    assert_int_equal(target_finish(subject.target).entries, 1);
    program_expect_exit(sonde, 0);
}

static void takes_lines_from_perf(struct test *test)
{
    const struct subject subject = start_subject(test, "gcc-O2/fetch");
    const struct program *perf =
        program_run(test, ARGV("env", test_format(test, "HOME=%s", test_path(test, "")),
                               test_need_program(test, "perf"), "probe", "-x", subject.path, "-D",
                               "probed x text:string request->id request->sizes[1]", "-D",
                               "probed%return $retval"));
    const struct program *sonde = trace(subject, MODE_JUMP, ARGV("--uprobe", program_output(perf)));
    program_expect_output(sonde, " x=-3 ");
    program_expect_output(sonde, "=\"hel\\nlo\" id=7 sizes=-2\n");
    program_expect_output(sonde, " arg1=0x88\n");
}

static void descriptions_name_each_kind_of_place(struct test *test)
{
    const struct subject subject = start_subject(test, matrix_target(test, "fetch"));
    const char *script = test_format(
        test,
        "uprobe:%s:%#lx, uprobe:%s:probed, uprobe:fetch:prob*+0 { printf(\"in %%d\\n\", "
        "(int)arg0); } "
        "uretprobe:%s:probed, uretprobe:%s:%#lx { printf(\"out %%d\\n\", arg1); }",
        subject.path, subject.offset, subject.path, subject.path, subject.path, subject.offset);
    printing_expect(printing_run(subject.target, matrix_mode(test), script, NULL),
                    "in -3\nin -3\nin -3\nout 136\nout 136\n");
}

// At -O0, a function starts by moving the stack pointer.
#define SECOND_INSTRUCTION FOR_CPU(1, 4)

static void probes_inside_a_function(struct test *test)
{
    const struct subject subject = start_subject(test, "gcc-O0/fetch");
    const char *script = test_format(
        test, "uprobe:%s:probed+%#x, uprobe:%s:%#lx { printf(\"%%d\\n\", %s); }", subject.path,
        SECOND_INSTRUCTION, subject.path, subject.offset + SECOND_INSTRUCTION,
        FOR_CPU("((long *)uregs[R_SP])[2]", "uregs[R_X6]"));
    printing_expect(printing_run(subject.target, test->variant, script, NULL), "70\n70\n");
}

static void explains_bad_places(struct test *test)
{
    const struct subject subject = start_subject(test, "gcc-O0/fetch");
    printing_expect_refusal(subject.target,
                            test_format(test, "uprobe:%s:%#lx", subject.path, subject.address),
                            test_format(test, "in fetch that is %#lx", subject.offset));
    printing_expect_refusal(subject.target, test_format(test, "uprobe:%s:probed+2", subject.path),
                            "the nearest boundaries are " FOR_CPU("0x1", "0x0") " and 0x4");
    printing_expect_refusal(
        subject.target,
        test_format(test, "uretprobe:%s:probed+%d", subject.path, SECOND_INSTRUCTION),
        "goes at the start of a function");
    printing_expect_refusal(
        subject.target, test_format(test, "uprobe:%s:probed:%#lx", subject.path, subject.offset),
        "cannot be a semaphore");
}

static void points_at_the_mistake(struct test *test)
{
    static const char *const cases[][2] = {
        {"q:x /a:1", "column 1: a line starts with p or r"},
        {"p:x-y /a:1", "column 4: an event's name"},
        {"p:x /a", "column 5: expected PATH:0xOFFSET"},
        {"p /a:0x1g", "column 6: expected a number"},
        {"p /a:1 a=+0(%zz)", "there is no register %zz"},
        {"p /a:1 +0(%sp", "expected )\n    p /a:1 +0(%sp\n                 ^"},
        {"p /a:1 $retval", "needs a return probe"},
        {"p /a:1 %sp:u7", "column 12: there is no type 'u7'"},
        {"p /a:1 %sp:u8[2]", "only memory can be an array"},
        {"p /a:1 +0(%sp):u8[65]", "from 1 to 64 elements"},
        {"p /a:1 %sp:b9@24/32", "does not fit in 32 bits"},
        {"p /a:1 $comm:u8", "only the type string"},
        {"p /a:1 a=%sp a=%sp", "column 14: another argument is already named a"},
        {"# nothing", "--uprobe needs a line"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct program *sonde = sonde_run(test, ARGV("-e", "--uprobe", cases[i][0]));
        program_expect_exit(sonde, 1);
        program_expect_error(sonde, cases[i][1]);
    }
}

int main(int argc, char **argv)
{
    struct suite suite = suite_begin(argc, argv);
    SUITE_ADD_ROWS_AND_MATRIX(&suite, fetches_as_the_kernel_does, fetches);
    SUITE_ADD_MODES(&suite, reads_by_address_and_mixes_with_scripts);
    SUITE_ADD(&suite, raises_reference_counter);
    SUITE_ADD_MATRIX(&suite, descriptions_name_each_kind_of_place);
    SUITE_ADD_MODES(&suite, probes_inside_a_function);
    SUITE_ADD(&suite, explains_bad_places);
    SUITE_ADD(&suite, points_at_the_mistake);
    SUITE_ADD(&suite, takes_lines_from_perf);
    return suite_run(&suite);
}
