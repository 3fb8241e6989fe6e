// What debug information says of tests/targets/values/typed.h and its like, in each form that tools
// make.
#include "base/arena.h"
#include "probes/dwarf/definitions.h"
#include "tests/unit/support/debugger.h"

#include <fnmatch.h>
#include <string.h>
#include <unistd.h>

#define ENTRY(function)                                                                            \
    {                                                                                              \
        "pid", "", function, "entry", .text = function ":entry"                                    \
    }
#define RETURN(function)                                                                           \
    {                                                                                              \
        "pid", "", function, "return", .text = function ":return"                                  \
    }
#define OFFSET(function, offset)                                                                   \
    {                                                                                              \
        "pid", "", function, offset, .text = function ":" offset                                   \
    }
#define LINE(line)                                                                                 \
    {                                                                                              \
        "line", "", "lines.c", line, .text = "lines.c:" line                                       \
    }
#define ARGUMENT(name_)                                                                            \
    &(const struct value_query)                                                                    \
    {                                                                                              \
        VALUE_NAMED_ARGUMENT, .name = (name_)                                                      \
    }
#define LOCAL(name_)                                                                               \
    &(const struct value_query)                                                                    \
    {                                                                                              \
        VALUE_LOCAL, .name = (name_)                                                               \
    }
#define GLOBAL(module_, name_)                                                                     \
    &(const struct value_query)                                                                    \
    {                                                                                              \
        VALUE_GLOBAL, .name = (name_), .module = (module_)                                         \
    }
#define NUMBERED(kind, index_)                                                                     \
    &(const struct value_query)                                                                    \
    {                                                                                              \
        kind, .index = (index_)                                                                    \
    }
#define RESULT NUMBERED(VALUE_RETURNED, 0)
#define HITS NULL

struct observation {
    struct description description;
    const struct value_query *query;
    const char *expected;  // a glob
    const char *optimised; // what optimised code may give instead, or NULL
};

static const struct observation in_c[] = {
    {ENTRY("integers"), ARGUMENT("c"), "-1", NULL},
    {ENTRY("integers"), ARGUMENT("s"), "65535", NULL},
    {ENTRY("integers"), ARGUMENT("l"), "-4000000000", NULL},
    {ENTRY("integers"), ARGUMENT("b"), "1", NULL},
    {ENTRY("integers"), ARGUMENT("e"), "-2", NULL},
    {ENTRY("integers"), ARGUMENT("seventh"), "-7", NULL},
    {ENTRY("integers"), NUMBERED(VALUE_ARGUMENT, 7), "8", NULL},
    {ENTRY("integers"), NUMBERED(VALUE_RAW_ARGUMENT, 0), "usual", NULL},
    {ENTRY("integers"), NUMBERED(VALUE_ARGUMENT, 8), "integers declares 8 parameters*", NULL},
    {OFFSET("integers", "0"), ARGUMENT("i"), "-3", NULL},
    {RETURN("integers"), RESULT, "-3", NULL},
    {RETURN("integers"), ARGUMENT("i"), "*write entry(args.i)", NULL},
    {ENTRY("reals"), ARGUMENT("f"), "1.5", NULL},
    {ENTRY("reals"), ARGUMENT("i"), "2", NULL},
    {ENTRY("reals"), ARGUMENT("d"), "-2.25", NULL},
    {ENTRY("reals"), ARGUMENT("e"), "reals has no parameter 'e'; it has f, i, d", NULL},
    {RETURN("reals"), RESULT, "1.25", NULL},
    {ENTRY("many_reals"), ARGUMENT("h"), "8", NULL},
    {ENTRY("many_reals"), ARGUMENT("ninth"), "9.5", NULL},
    {RETURN("many_reals"), NUMBERED(VALUE_ARGUMENT, 1), "45.5", NULL},
    {ENTRY("small"), ARGUMENT("p"), "{1,-2}", NULL},
    {ENTRY("small"), ARGUMENT("m"), "{0.5,7}", NULL},
    {ENTRY("small"), ARGUMENT("f"), "{1,2,3}", NULL},
    {ENTRY("small"), ARGUMENT("after"), "4", NULL},
    {RETURN("small"), RESULT, "{1,8}", NULL},
    {ENTRY("large"), ARGUMENT("before"), "1", NULL},
    {ENTRY("large"), ARGUMENT("b"), "{10,20,30}", NULL},
    {ENTRY("large"), ARGUMENT("t"), "{116,-5}", NULL},
    {ENTRY("large"), ARGUMENT("after"), "2", NULL},
    {RETURN("large"), RESULT, "{30,20,10}", NULL},
    {ENTRY("spilled"), ARGUMENT("p"), "{6,7}", NULL},
    {ENTRY("crowded"), ARGUMENT("pair"), "{6,7}", NULL},
    {ENTRY("crowded"), ARGUMENT("last"), "8", NULL},
    {RETURN("crowded"), RESULT, "{7,6}", NULL},
    {ENTRY("wide"), ARGUMENT("huge"), "{6,5}", "*optimised out*"},
    {ENTRY("wide"), ARGUMENT("after"), "7", NULL},
    {RETURN("wide"), RESULT, LONG_DOUBLE_RESULT, NULL},
    {ENTRY("pointers"), ARGUMENT("text"), "&104", NULL},
    {ENTRY("pointers"), ARGUMENT("node"), "&{&,{321,65},'ring',{{1,2,3},{4,5,6}}}", NULL},
    {ENTRY("pointers"), ARGUMENT("secret"), "&{1234,{5,6}}", NULL},
    {ENTRY("pointers"), ARGUMENT("flags"), "{5,-3,549755813888,1}", NULL},
    {ENTRY("old_style"), ARGUMENT("f"), "2.5", NULL},
    {ENTRY("old_style"), ARGUMENT("c"), "99", NULL},
    {RETURN("old_style"), RESULT, "old_style returns void*", NULL},
    {ENTRY("variadic"), ARGUMENT("count"), "2", NULL},
    {ENTRY("specialised"), ARGUMENT("kept"), "10", NULL},
    {ENTRY("specialised"), ARGUMENT("constant"), "3", "*optimised out*"},
    {ENTRY("specialised"), ARGUMENT("unused"), "11", "*optimised out*"},

    {ENTRY("counted"), GLOBAL(NULL, "counter"), "-7", NULL},
    {ENTRY("counted"), GLOBAL(NULL, "ratio"), "0.25", NULL},
    {ENTRY("counted"), GLOBAL(NULL, "greeting"), "'hello'", NULL},
    {ENTRY("counted"), GLOBAL("a.out", "origin"), "{3,-4}", NULL},
    {ENTRY("counted"), GLOBAL(NULL, "per_thread"), "11", NULL},
    {ENTRY("counted"), GLOBAL(NULL, "per_thread_zero"), "12", NULL},
    {ENTRY("counted"), GLOBAL(NULL, "calls"), "40", NULL},
    {ENTRY("counted"), LOCAL("calls"), "40", NULL},
    {ENTRY("counted"), GLOBAL(NULL, "twin"), "1", NULL},
    {ENTRY("get_secret"), GLOBAL(NULL, "twin"), "2", NULL},
    {ENTRY("counted"), GLOBAL(NULL, "optind"), "9", NULL},
    {ENTRY("counted"), GLOBAL("libc", "optind"), "9", NULL},

    {ENTRY("doubled"), ARGUMENT("n"), "10 11", NULL},
    {ENTRY("doubled"), NUMBERED(VALUE_RAW_ARGUMENT, 0), "10 11", NULL},
    {ENTRY("split"), HITS, "10", NULL},
    {ENTRY("squared"), HITS, "10", NULL},
    {LINE("20"), HITS, "10", NULL},
    {LINE("53"), HITS, "10", NULL},
    {LINE("54"), HITS, "10", NULL},
    {RETURN("doubled"), HITS, "'doubled' exists only inlined*", NULL},
    {ENTRY("lines"), LOCAL("total"), "'total' *", NULL},
    {LINE("100"), ARGUMENT("limit"), "10", NULL},
    {LINE("102"), ARGUMENT("scale"), "0.5", NULL},
    {LINE("103"), HITS, "1", NULL},
    {LINE("104"), LOCAL("i"), "0 1 2 3 4 5 6 7 8 9", NULL},
    {LINE("105"), HITS, "line 105 of lines.c has no code*are 104 and 106", NULL},
    {LINE("107"), LOCAL("total"), "1003 1010 1021 1036 1055", NULL},
    {LINE("112"), LOCAL("limit"), "77", NULL},
    {LINE("112"), ARGUMENT("limit"), "10", NULL},
    {LINE("115"), LOCAL("i"), "lines has no variable 'i' in scope here*total*", NULL},
    {.query = NULL},
};

static const struct observation in_cxx[] = {
    {ENTRY("_ZN7AccountC2Ei"), ARGUMENT("number"), "7", NULL},
    {ENTRY("_ZN7Account7depositERKi"), ARGUMENT("this"), "&{{7},50}", NULL},
    {ENTRY("_ZN7Account7depositERKi"), ARGUMENT("amount"), "&25", NULL},
    {ENTRY("by_value"), ARGUMENT("plain"), "{{1},2}", NULL},
    {ENTRY("by_value"), ARGUMENT("holder"), "{{3}}", NULL},
    {ENTRY("by_value"), ARGUMENT("after"), "4", NULL},
    {RETURN("by_value"), RESULT, "{8}", NULL},
    {ENTRY("by_value"), GLOBAL(NULL, "opened"), "3", NULL},
    {ENTRY("by_value"), GLOBAL(NULL, "branches"), "4", NULL},
    {ENTRY("by_value"), GLOBAL(NULL, "bank::branches"), "4", NULL},
    {ENTRY("by_value"), GLOBAL(NULL, "shop::branches"), "*did you mean branches?", NULL},
    {.query = NULL},
};

static const struct observation in_go[] = {
    {ENTRY("main.mixed"), ARGUMENT("small"), "-3", NULL},
    {ENTRY("main.mixed"), ARGUMENT("text"), "{&104,5}", NULL},
    {ENTRY("main.mixed"), ARGUMENT("scale"), "1.5", NULL},
    {ENTRY("main.mixed"), ARGUMENT("pair"), "{1,2}", NULL},
    {ENTRY("main.mixed"), ARGUMENT("grid"), "{7,8}", NULL},
    {ENTRY("main.mixed"), GLOBAL(NULL, "total"), "42", NULL},
    {RETURN("main.mixed"), RESULT, "{-3,17}", NULL},
    {.query = NULL},
};

static const struct observation in_rust[] = {
    {ENTRY("mixed"), ARGUMENT("small"), "-3", NULL},
    {ENTRY("mixed"), ARGUMENT("text"), "{&104,5}", NULL},
    {ENTRY("mixed"), ARGUMENT("scale"), "1.5", NULL},
    {RETURN("mixed"), RESULT, "3", NULL},
    {ENTRY("with_struct"), ARGUMENT("before"), "-4", NULL},
    {ENTRY("with_struct"), ARGUMENT("after"), "9", NULL},
    {RETURN("with_struct"), RESULT, "12", NULL},
    {.query = NULL},
};

static const struct observation undescribed[] = {
    {ENTRY("reals"), ARGUMENT("f"), "*no debug information*-g*--debug-dir*arg0*", NULL},
    {RETURN("reals"), RESULT, "usual", NULL},
    {ENTRY("reals"), GLOBAL(NULL, "counter"), "-7", NULL},
    {ENTRY("reals"), GLOBAL(NULL, "greeting"), "'hello'", NULL},
    {ENTRY("reals"), GLOBAL(NULL, "per_thread"), "11", NULL},
    {ENTRY("reals"), GLOBAL(NULL, "twin"), "*several static variables*", NULL},
    {LINE("104"), HITS, "*no debug information*", NULL},
    {.query = NULL},
};

static const struct observation duplicated_by_gcc[] = {
    {ENTRY("clamped"), HITS, "10", NULL},
    {.query = NULL},
};

static const struct observation hoisted_by_clang[] = {
    {ENTRY("clamped"), HITS, "5", "10"},
    {.query = NULL},
};

static const struct observation in_prologue[] = {
    {OFFSET("reals", "4"), ARGUMENT("i"), "'i' is not in its place*", NULL},
    {.query = NULL},
};

#define C(command)                                                                                 \
    command " -w -x c -DSECOND_UNIT -c -o second.o $T/values/typed.h && " command                  \
            " -w -x c -c -o first.o $T/values/typed.h && " command                                 \
            " -w -o program first.o second.o"
#define CXX(command) command " -std=c++17 -w -x c++ -o program $T/values/classes.h"
#define SEPARATED                                                                                  \
    " && objcopy --only-keep-debug --compress-debug-sections program program.debug && "            \
    "objcopy -g --add-gnu-debuglink=program.debug program"
#define GO(flags) "cp $T/go/go_typed.go . && go build " flags " -o program go_typed.go"
#define RUST(flags) "rustc -g " flags " -o program $T/rust/rust_typed.rs"

static const struct build {
    const char *name, *tool, *command;
    const struct observation *observations;
    bool is_optimised;
} builds[] = {
    {"gcc -O0", "gcc", C("gcc -O0 -g"), in_c, false},
    {"gcc -O2", "gcc", C("gcc -O2 -g"), in_c, true},
    {"clang -O0", "clang", C("clang -O0 -g"), in_c, false},
    {"clang -O2", "clang", C("clang -O2 -g"), in_c, true},
    {"DWARF 2", "gcc", C("gcc -O0 -gdwarf-2 -no-pie -fno-pie"), in_c, false},
    {"DWARF 4, type units", "gcc", C("gcc -O2 -gdwarf-4 -fdebug-types-section"), in_c, true},
    {"no frame pointer", "clang", C("clang -O0 -gdwarf-4 -fomit-frame-pointer"), in_c, false},
    {"split units", "gcc", C("gcc -O2 -g -gsplit-dwarf"), in_c, true},
    {"separate file", "objcopy", C("gcc -O2 -g") SEPARATED, in_c, true},
    {"link-time optimisation", "gcc", C("gcc -O0 -g -flto"), in_c, false},
    {"no debug information", "gcc", C("gcc -O2"), undescribed, true},
    {"gcc's copies", "gcc", C("gcc -O3 -g"), duplicated_by_gcc, true},
    {"clang's copies", "clang", C("clang -O2 -g"), hoisted_by_clang, true},
    {"gcc's prologue", "gcc", C("gcc -O0 -g " PLAIN_BRANCHES_OPTION), in_prologue, false},
    {"clang's prologue", "clang", C("clang -O0 -g"), in_prologue, false},
    {"g++ -O0", "g++", CXX("g++ -O0 -g"), in_cxx, false},
    {"g++ -O2", "g++", CXX("g++ -O2 -g"), in_cxx, true},
    {"clang++ -O0", "clang++", CXX("clang++ -O0 -g"), in_cxx, false},
    {"clang++ -O2", "clang++", CXX("clang++ -O2 -g"), in_cxx, true},
    {"go", "go", GO(""), in_go, true},
    {"rustc", "rustc", RUST(""), in_rust, false},
    {"rustc -O", "rustc", RUST("-O"), in_rust, true},
};

struct workshop {
    const struct build *build;
    char directory[32];
    struct arena arena;
};

// Tests run from the root of the tree.
static bool run(struct workshop *shop, const char *command)
{
    // NOLINTNEXTLINE(cert-env33-c): the commands are this file's own
    return system(arena_printf(&shop->arena, "T=$PWD/tests/targets; cd %s && (%s) >/dev/null",
                               shop->directory, command)) == 0;
}

static int set_up(void **state)
{
    const struct workshop fresh = {.build = *state, .directory = "/tmp/sonde-sight-XXXXXX"};
    struct workshop *shop = *state = memory_copy(&fresh, sizeof fresh);
    return !mkdtemp(shop->directory);
}

static int tear_down(void **state)
{
    SCOPED_MEMORY struct workshop *shop = *state;
    const bool removed = run(shop, "rm -rf ./*") && rmdir(shop->directory) == 0;
    arena_deinit(&shop->arena);
    return !removed;
}

static const char *build_program(struct workshop *shop)
{
    const char *tool = shop->build->tool;
    binary_require(run(shop, arena_printf(&shop->arena, "command -v %s", tool)), tool);
    assert_true(run(shop, shop->build->command));
    return arena_printf(&shop->arena, "%s/program", shop->directory);
}

static bool is_as_expected(const char *path, const struct observation *each, bool is_optimised)
{
    SCOPED_TEXT struct text text = {0};
    debugger_observe(path, &each->description, each->query, &text);
    text_truncate(&text, text.length - string_ends_with(text_string(&text), " "));
    const char *seen = text_string(&text);
    if (fnmatch(each->expected, seen, 0) == 0 ||
        (is_optimised && each->optimised && fnmatch(each->optimised, seen, 0) == 0))
        return true;
    print_error("%s %s: expected %s, but saw %s\n", each->description.text,
                each->query && each->query->name ? each->query->name : "", each->expected, seen);
    return false;
}

static void gives_the_right_values(void **state)
{
    struct workshop *shop = *state;
    const char *path = build_program(shop);
    size_t wrong = 0;
    for (const struct observation *each = shop->build->observations; each->expected; each++)
        wrong += !is_as_expected(path, each, shop->build->is_optimised);
    assert_int_equal(wrong, 0);
}

struct listing_of_prototypes {
    const struct loaded_module *loaded;
    struct text text;
};

static void add_prototype(void *context, const struct point *point)
{
    struct listing_of_prototypes *prototypes = context;
    probe_context_prototype(&(struct probe_context){.point = point, .loaded = prototypes->loaded},
                            &prototypes->text);
    text_append_string(&prototypes->text, "\n");
}

static void spells_prototypes(void **state)
{
    SCOPED_MODULE struct module *module = binary_open(build_program(*state));
    struct listing_of_prototypes prototypes = {.loaded = &(struct loaded_module){.module = module}};
    struct error error;
    providers_match(&(struct description)ENTRY("*"), prototypes.loaded, add_prototype, &prototypes,
                    &error);
    const char *text = text_string(&prototypes.text);
    binary_expect_text(text, "\ndouble reals(float f, int i, double d)\n");
    binary_expect_text(text, "\nint variadic(int count, ...)\n");
    binary_expect_text(text, "\nint counted(void)\n");
    binary_expect_text(text,
                       "\nconst char *pointers(const char *text, const struct node *node, struct "
                       "secret *secret, long int (*callback)(long int), struct flags flags)\n");
    text_deinit(&prototypes.text);
}

static const struct type *find_type(struct module_list modules, const char *name)
{
    struct definitions definitions = {.name = name};
    struct error error;
    module_list_gather_types(modules, &definitions);
    return definitions_choose(&definitions, &error);
}

static bool find_enumerator(struct module_list modules, const char *name, int64_t *value)
{
    struct definitions definitions = {.name = name, .is_enumerator = true};
    struct error error;
    module_list_gather_types(modules, &definitions);
    return definitions_choose_value(&definitions, value, &error);
}

static void finds_types_by_name(void **state)
{
    SCOPED_MODULE struct module *module = binary_open(build_program(*state));
    const struct module_list modules = {&(struct loaded_module){.module = module}, 1};
    const struct type *node = find_type(modules, "struct node");
    assert_ptr_equal(node->members[0].type->element, node);
    assert_null(node->members[1].name);
    // Each unit has its own entry for struct point.
    assert_ptr_equal(find_type(modules, "struct secret")->members[1].type,
                     find_type(modules, "struct point"));
    assert_int_equal(find_type(modules, "struct packet")->members[1].type->count, 0);
    assert_string_equal(find_type(modules, "mixed")->members[1].name, "count");
    assert_int_equal(find_type(modules, "mixed")->alignment, 8);
    assert_int_equal(find_type(modules, "struct tight")->alignment, 1);
    assert_string_equal(find_type(modules, "enum colour")->enumerators[1].name, "GREEN");
    assert_null(find_type(modules, "point"));
    assert_null(find_type(modules, "union point"));
    int64_t value;
    assert_true(find_enumerator(modules, "BLUE", &value) && value == -2);
    assert_false(find_enumerator(modules, "MAUVE", &value));
}

int main(void)
{
    struct CMUnitTest tests[COUNT_OF(builds) + 2] = {
        cmocka_unit_test_prestate_setup_teardown(spells_prototypes, set_up, tear_down,
                                                 (void *)builds),
        cmocka_unit_test_prestate_setup_teardown(finds_types_by_name, set_up, tear_down,
                                                 (void *)builds),
    };
    for (size_t i = 0; i < COUNT_OF(builds); i++)
        tests[2 + i] = (struct CMUnitTest){builds[i].name, gives_the_right_values, set_up,
                                           tear_down, (void *)&builds[i]};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
