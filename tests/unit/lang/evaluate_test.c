// Single expressions with bare names, against a made-up target.
#include "lang/engine/evaluate.h"
#include "tests/unit/support/mock_target.h"
#include "tests/unit/support/rig.h"

struct bench {
    struct rig *rig;
    struct environment environment;
    unsigned questions;
    struct compiled_expression compiled;
    struct fault_report fault;
    struct error error;
};

// A bare name is one of the parameters or variables of the mock's f.
static enum answer find(void *function, const struct value_query *query, struct target_value *value,
                        struct error *error)
{
    struct value_query parameter = *query;
    parameter.kind = VALUE_NAMED_ARGUMENT;
    const enum answer answer = mock_find(function, query, value, error);
    if (answer != ANSWER_ABSENT || !query->is_optional)
        return answer;
    return query->kind == VALUE_LOCAL &&
                   mock_find(function, &parameter, value, error) == ANSWER_FOUND
               ? ANSWER_FOUND
               : ANSWER_USUAL;
}

static int set_up(void **state)
{
    struct bench *bench = *state = memory_zeroed(sizeof *bench);
    bench->rig = rig_create(rig_compile("f:entry { total = 40; self->mine = 2; }"));
    bench->environment = mock_environment(&bench->questions);
    rig_run(bench->rig, rig_point(bench->rig), INTERPRETED, 0, 0);
    return 0;
}

static int tear_down(void **state)
{
    struct bench *bench = *state;
    rig_destroy(bench->rig);
    free(bench);
    return 0;
}

static bool compile(struct bench *bench, const char *text)
{
    const struct expression_source source = {text, {find, (void *)"f"}, &bench->environment, NULL};
    return expression_compile(bench->rig->program, &source, &bench->compiled, &bench->error);
}

static bool run(struct bench *bench, const char *text, int64_t *result)
{
    if (!compile(bench, text))
        fail_msg("%s", bench->error.text);
    const struct expression_setting setting = {
        .facts = &(struct process_facts){.pid = 77},
        .thread = bench->rig->main.thread,
        .tid = 78,
        .registers = &(struct registers){.general = {[FIRST_ARGUMENT] = 5, [SECOND_ARGUMENT] = 6}},
        .target = &bench->rig->access,
    };
    assert_in_range(bench->compiled.result_size, 1, sizeof *result);
    *result = 0;
    return expression_evaluate(bench->rig->engine, &bench->compiled, &setting, result,
                               &bench->fault);
}

static void gives_values(void **state)
{
    static const struct {
        const char *text;
        int64_t value;
    } rows[] = {
        {"n + 1", 6},           {"args.n * arg1", 30},       {"p->next->value + 0", 7},
        {"this->high + 0", 19}, {"head.next->value + 0", 7}, {"total + self->mine", 42},
        {"pid + tid", 155},     {"(int)(real * 2)", 5},      {"strlen(p->name)", 4},
        {"green", 6},
    };
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        int64_t result;
        if (!run(*state, rows[i].text, &result) || result != rows[i].value)
            fail_msg("%s gave %ld", rows[i].text, (long)result);
    }
}

static void tells_places_and_needs(void **state)
{
    struct bench *bench = *state;
    int64_t address;
    assert_true(run(bench, "p->next->name", &address));
    assert_int_equal(bench->compiled.kind, EVALUATE_PLACE);
    assert_int_equal(address, (uintptr_t)&mock_tail.name);
    assert_true(compile(bench, "half.c"));
    assert_int_equal(bench->compiled.kind, EVALUATE_FRAGMENTS);
    assert_int_equal(bench->compiled.offset, 8);
    assert_true(compile(bench, "n + uregs[R_PC]"));
    assert_int_equal(bench->compiled.registers, 1U << FIRST_ARGUMENT_UREG | UINT64_C(1) << UREG_PC);
    assert_true(compile(bench, "arg1"));
    assert_int_equal(bench->compiled.argument, 1);
    assert_int_equal(bench->compiled.needs, EVALUATE_NEEDS_ARGUMENTS);
}

static void refuses_and_leaves_the_program_alone(void **state)
{
    static const char *const rows[][2] = {
        {"total = 1", "cannot assign"},
        {"gone + 1", "optimised out"},
        {"nothing", "f has no"},
        {"n n", "syntax error"},
        {"duration", "return probe"},
        {"ustack()", "backtrace"},
        {"exit(0)", "exit"},
        {"__band(1)", "unknown function __band()"},
        {"", "expected an expression"},
    };
    struct bench *bench = *state;
    const struct program before = *bench->rig->program;
    for (size_t i = 0; i < COUNT_OF(rows); i++)
        if (compile(bench, rows[i][0]) || !strstr(bench->error.text, rows[i][1]))
            fail_msg("%s: %s", rows[i][0], bench->error.text);
    int64_t result;
    assert_false(run(bench, "1 / (n - 5)", &result));
    assert_int_equal(bench->fault.fault, FAULT_DIVZERO);
    assert_int_equal(bench->rig->program->clauses.count, before.clauses.count);
    assert_int_equal(bench->rig->program->actions.count, before.actions.count);
    rig_expect(bench->rig, "");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(gives_values),
        cmocka_unit_test(tells_places_and_needs),
        cmocka_unit_test(refuses_and_leaves_the_program_alone),
    };
    return cmocka_run_group_tests(tests, set_up, tear_down);
}
