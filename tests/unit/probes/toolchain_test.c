// Files as real tools make them: other compilers' switches, separate debug files, and Go programs.
#include "base/arena.h"
#include "tests/unit/support/binaries.h"

#include <string.h>
#include <unistd.h>

static const char c_source[] =
    "#include <string.h>\n"
    "static __attribute__((used, noinline)) int hidden(int x) { return x + 1; }\n"
    "long choose(unsigned op, long x) { switch (op) { case 0: return x + 1; case 1: return x * 5;\n"
    "  case 2: return x ^ 9; case 3: return -x; case 4: return x << 4; case 5: return x * x;\n"
    "  case 6: return x / 3; case 7: return x | 8; case 8: return x & 12; case 9: return x - 7;\n"
    "  case 10: return ~x; case 11: return x >> 2; case 12: return x % 5; case 13: return !x;\n"
    "  case 14: return x * 11; case 15: return x + 99; case 16: return x < 4; }\n"
    "  return 0; }\n"
    "int main(int count, char **words) { return strlen(words[count - 1]); }\n";

static const char go_source[] =
    "package main\n"
    "type T struct{ n [4096]int }\n"
    "//go:noinline\n"
    "func (t *T) Run(i int) int { copy := *t; copy.n[i]++; println(&copy); return i }\n"
    "func main() { new(T).Run(1) }\n";

struct workshop {
    char directory[64];
    struct arena arena;
};

static bool run(struct workshop *shop, const char *command)
{
    // NOLINTNEXTLINE(cert-env33-c): the commands are this file's own
    return system(arena_printf(&shop->arena, "cd %s && (%s) >/dev/null", shop->directory,
                               command)) == 0;
}

static void need(struct workshop *shop, const char *program)
{
    binary_require(run(shop, arena_printf(&shop->arena, "command -v %s", program)), program);
}

static const char *path_of(struct workshop *shop, const char *name)
{
    return arena_printf(&shop->arena, "%s/%s", shop->directory, name);
}

static bool write_file(struct workshop *shop, const char *name, const char *text)
{
    SCOPED_FILE FILE *file = fopen(path_of(shop, name), "w");
    return file && fputs(text, file) >= 0;
}

static int set_up(void **state)
{
    struct workshop *shop = *state =
        memory_copy(&(struct workshop){.directory = "/tmp/sonde-toolchain-XXXXXX"}, sizeof *shop);
    return !(mkdtemp(shop->directory) && write_file(shop, "main.c", c_source) &&
             write_file(shop, "main.go", go_source));
}

static int tear_down(void **state)
{
    SCOPED_MEMORY struct workshop *shop = *state;
    const bool removed = run(shop, "rm -rf ./*") && rmdir(shop->directory) == 0;
    arena_deinit(&shop->arena);
    return !removed;
}

static struct module *build(struct workshop *shop, const char *command)
{
    if (!run(shop, command))
        fail_msg("failed: %s", command);
    return binary_open(path_of(shop, "program"));
}

static void keep_point(void *context, const struct point *point)
{
    *(struct point *)context = *point;
}

// The last match. Only its function and refusal may be used.
static struct point find(struct module *module, const char *function, const char *name)
{
    const struct description description = {
        .provider = "pid", .module = "", .function = function, .name = name};
    struct point point = {0};
    struct error error;
    assert_true(providers_match(&description, &(struct loaded_module){.module = module}, keep_point,
                                &point, &error));
    return point;
}

static void proves_switches_to_be_no_exits(void **state)
{
    struct workshop *shop = *state;
    static const char *const compilers[] = {"gcc", "clang"};
    static const char *const options[] = {"-O0 -fPIE -pie", "-O2 -fPIE -pie " GUARD_BRANCHES_OPTION,
                                          "-O0 -fno-pie -no-pie", "-O2 -fno-pie -no-pie"};
    for (size_t i = 0; i < COUNT_OF(compilers) * COUNT_OF(options); i++) {
        const char *compiler = compilers[i / COUNT_OF(options)];
        need(shop, compiler);
        SCOPED_MODULE struct module *module =
            build(shop, arena_printf(&shop->arena, "%s %s main.c -o program", compiler,
                                     options[i % COUNT_OF(options)]));
        const struct flow *flow = module_flow(module, find(module, "choose", "return").function);
        size_t indirect_jumps = 0;
        vector_each(instruction, &flow->instructions)
            indirect_jumps += instruction->flow == FLOW_JUMP_INDIRECT;
        assert_true(indirect_jumps == 1 && flow->exits.count && !flow->incomplete &&
                    !flow->is_opaque);
        vector_each(exit, &flow->exits)
            assert_int_equal(exit->kind, EXIT_RETURN);
    }
}

static void resolves_ifuncs_in_a_static_program(void **state)
{
    need(*state, "gcc");
    SCOPED_MODULE struct module *module = build(*state, "gcc -static main.c -o program");
    binary_expect_text(find(module, "strlen", "entry").function->name, "__strlen_");
    if (LIBC_HAS_SIGNAL_RETURN)
        binary_expect_text(find(module, "__restore_rt", "entry").refusal, "signal handler");
}

static void finds_separate_debug_files(void **state)
{
#define SPLIT(id)                                                                                  \
    "gcc -Wl,--build-id=" id                                                                       \
    " main.c -o program && objcopy --only-keep-debug program kept && strip program && "
#define LINKED "objcopy --add-gnu-debuglink=kept program"
#define BY_ID "mkdir -p debug/.build-id/ab && mv kept debug/.build-id/ab/cdef12.debug"
    static const struct {
        const char *command;
        bool is_found;
    } cases[] = {
        {SPLIT("0xabcdef12") "true", false},
        {SPLIT("0xabcdef12") LINKED, true},
        {SPLIT("none") LINKED, true},
        {SPLIT("none") LINKED " && echo >>kept", false},
        {SPLIT("0xabcdef12") LINKED " && gcc -Wl,--build-id=0xabcdef99 main.c -o kept", false},
        {SPLIT("0xabcdef12") BY_ID, true},
        {SPLIT("none") "xz kept && objcopy --add-section .gnu_debugdata=kept.xz program", true},
    };
    need(*state, "gcc");
    need(*state, "objcopy");
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        SCOPED_MODULE struct module *module = build(*state, cases[i].command);
        module_add_debug_directory(module, path_of(*state, "debug"));
        if ((find(module, "hidden", "entry").function != NULL) != cases[i].is_found)
            fail_msg("wrong after: %s", cases[i].command);
    }
}

static void reads_go_programs(void **state)
{
    static const char *const commands[] = {"go build -o program main.go",
                                           "go build -ldflags=-s -o program main.go"};
    need(*state, "go");
    for (size_t i = 0; i < COUNT_OF(commands); i++) {
        SCOPED_MODULE struct module *module = build(*state, commands[i]);
        const struct point point = find(module, "main.(*T).Run", "return");
        assert_true(module_is_go(module) && point.function->is_go && !point.refusal);
        // The last exit is the restart after the stack has grown.
        assert_int_equal(vector_last(&module_flow(module, point.function)->exits).kind, EXIT_LOOP);
        binary_expect_text(find(module, "runtime.sigtramp*", "entry").refusal, "Go assembly");
        binary_expect_text(find(module, "runtime.mcall", "entry").refusal, "Go assembly");
        assert_null(find(module, "runtime.memmove", "return").refusal);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(proves_switches_to_be_no_exits),
        cmocka_unit_test(resolves_ifuncs_in_a_static_program),
        cmocka_unit_test(finds_separate_debug_files),
        cmocka_unit_test(reads_go_programs),
    };
    return cmocka_run_group_tests_name("toolchain", tests, set_up, tear_down);
}
