// Random bytecode must give the same results in the interpreter and as native code. Unlike the
// compiler's, it uses every operation with any registers, sizes and branches.
#include "lang/compile/compile.h"
#include "tests/unit/support/rig.h"

#include <inttypes.h>

enum {
    SEEDS = 150,
    FIRINGS = 12,
    CLAUSES = 6,
    LONGEST_BODY = 40,
    MOST_REGISTERS = 20,
    SPACE_SIZE = 64,
    SPARE = MOST_REGISTERS, // and the few above it
};

struct builder {
    uint64_t random;
    unsigned register_count;
    VECTOR(struct operation) code;
};

static uint64_t below(struct builder *builder, uint64_t limit)
{
    return rig_random(&builder->random) % limit;
}

static void add(struct builder *builder, enum opcode opcode, unsigned to, unsigned a,
                int64_t number)
{
    vector_push(&builder->code, {.opcode = opcode, .to = to, .a = a, .immediate = number});
}

static struct operation random_operation(struct builder *builder, size_t end)
{
    struct operation operation = {.opcode = below(builder, OP_ATOMIC_ADD + 1)};
    operation.size = 1 << below(builder, 4);
    operation.space = SPACE_GLOBALS - (operation.opcode != OP_ATOMIC_ADD && below(builder, 2));
    operation.is_signed = below(builder, 2);
    operation.to = below(builder, builder->register_count);
    operation.a = below(builder, builder->register_count);
    operation.b = below(builder, builder->register_count);
    operation.immediate = (int64_t)rig_random_value(&builder->random);
    if (operation.opcode >= OP_LOAD) {
        operation.immediate = (int64_t)align_down(below(builder, SPACE_SIZE), operation.size);
        if (operation.opcode <= OP_STORE)
            operation.a = SPARE + 2;
    } else if (operation.opcode >= OP_JUMP) {
        const size_t next = builder->code.count + 1;
        operation.immediate = (int64_t)min_u64(next + below(builder, 6), end);
    } else {
        operation.b_is_immediate = operation.opcode >= OP_ADD && below(builder, 2);
    }
    return operation;
}

static void build_code(struct builder *builder)
{
    builder->register_count = 1 + below(builder, MOST_REGISTERS);
    for (unsigned reg = 0; reg < builder->register_count; reg++) {
        if (below(builder, 4))
            add(builder, OP_BUILTIN, reg, 0, (int64_t)(BUILTIN_ARG0 + below(builder, 10)));
        else
            add(builder, OP_CONSTANT, reg, 0, (int64_t)rig_random_value(&builder->random));
    }
    // A little way in, so that the last offsets fault.
    add(builder, OP_CONSTANT, SPARE + 2, 0, (int64_t)space_address(SPACE_LOCALS, 3));
    const size_t end = builder->code.count + below(builder, LONGEST_BODY);
    while (builder->code.count < end)
        vector_push(&builder->code, random_operation(builder, end));
    add(builder, OP_CONSTANT, SPARE + 1, 0, 0);
    for (unsigned reg = 0; reg < builder->register_count; reg++) {
        add(builder, OP_CALL, SPARE, 0, CALL_MARK);
        add(builder, OP_CALL, SPARE + 3, reg, CALL_PUSH_WORD);
        add(builder, OP_CALL, SPARE + 3, SPARE, CALL_RECORD_ACTION);
    }
}

static struct clause *random_clause(struct program *program, struct builder *builder)
{
    builder->code.count = 0;
    build_code(builder);
    struct routine *routine = arena_new(&program->arena, struct routine);
    *routine = (struct routine){
        .operations = arena_copy(&program->arena, builder->code.items,
                                 builder->code.count * sizeof *builder->code.items),
        .length = builder->code.count,
        .register_count = SPARE + 4,
        .tuples_size = sizeof(uint64_t),
        .record_size = MOST_REGISTERS * 2 * sizeof(uint64_t),
    };
    struct clause *clause = arena_new(&program->arena, struct clause);
    *clause = (struct clause){.index = program->clauses.count,
                              .origin = program->clauses.count,
                              .description = {.provider = "pid", .function = "f", .name = "entry"},
                              .body = routine};
    return clause;
}

static struct program *random_program(uint64_t seed)
{
    static const struct type word = {.kind = TYPE_INTEGER};
    static const struct type *const fields[] = {&word};
    static const struct action trace = {.fields = fields, .field_count = 1};
    struct options options;
    options_init(&options);
    struct program *program = program_create(&options, NULL);
    program->globals_size = program->locals_size = SPACE_SIZE;
    vector_push(&program->actions, &trace);
    struct builder builder = {.random = seed};
    while (program->clauses.count < CLAUSES)
        vector_push(&program->clauses, random_clause(program, &builder));
    vector_deinit(&builder.code);
    return program;
}

static struct rig *run_program(uint64_t seed, enum way way)
{
    struct rig *rig = rig_create(random_program(seed));
    const struct rig_hook *hook = rig_point(rig);
    uint64_t *stack = (uint64_t *)rig->main.registers.general[REG_STACK];
    for (int i = 0; i < FIRINGS; i++) {
        for (unsigned reg = 0; reg < REG_COUNT; reg++) {
            stack[reg] = rig_random_value(&seed);
            if (reg != REG_STACK)
                rig->main.registers.general[reg] = rig_random_value(&seed);
        }
        assert_true(rig_thread_run(rig, &rig->main, hook, way));
    }
    return rig;
}

static void both_ways_agree(void **state)
{
    (void)state;
    uint64_t records = 0, faulting_programs = 0;
    for (uint64_t seed = 1; seed <= SEEDS; seed++) {
        struct rig *interpreted = run_program(seed, INTERPRETED),
                   *native = run_program(seed, NATIVE);
        const char *difference = rig_difference(interpreted, native);
        if (difference)
            fail_msg("the %s differ for seed %" PRIu64, difference, seed);
        records += native->records;
        faulting_programs += native->fault_places != 0;
        rig_destroy(interpreted);
        rig_destroy(native);
    }
    assert_true(records > SEEDS * FIRINGS * CLAUSES / 2);
    assert_true(faulting_programs > SEEDS / 2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(both_ways_agree)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
