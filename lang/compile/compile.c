#include "lang/compile/aggregation.h"
#include "lang/compile/directive.h"
#include "lang/compile/emit.h"
#include "lang/compile/library.h"
#include "lang/compile/macro.h"

struct program *program_create(const struct options *options)
{
    struct program *program = memory_zeroed(sizeof *program);
    program->options = *options;
    program->compiler = arena_new(&program->arena, struct compiler);
    program->compiler->program = program;
    program->compiler->arena = &program->arena;
    return program;
}

void program_destroy(struct program *program)
{
    if (!program)
        return;
    map_deinit(&program->compiler->names);
    map_deinit(&program->compiler->members);
    vector_deinit(&program->clauses);
    vector_deinit(&program->aggregations);
    vector_deinit(&program->actions);
    arena_deinit(&program->arena);
    free(program);
}

// The first compilation to succeed fixes the size of a string, and with it that of every variable.
static void prepare_library(struct compiler *compiler)
{
    const struct compilation *compilation = compiler->attempt->compilation;
    const uint64_t size = compiler->program->options.strsize + 1;
    if (compiler->string) {
        if (compiler->string->size != size && compilation->source_count)
            fail_in_source(compiler, compilation->sources,
                           "strsize cannot change once something has been compiled");
        return;
    }
    compiler_set(compiler, compiler->string,
                 compiler_new(compiler, struct type, .kind = TYPE_STRING, .name = "string",
                              .size = size, .alignment = 1, .is_complete = true,
                              .element = &type_char));
    library_load(compiler);
}

static void add_clauses(struct compiler *compiler, const struct clause_syntax *syntax)
{
    struct program *program = compiler->program;
    struct clause clause = emit_clause(compiler, check_clause(compiler, syntax));
    vector_each(description, &syntax->descriptions) {
        clause.index = clause.origin = program->clauses.count;
        clause.description = *description;
        vector_push(&program->clauses, arena_copy(compiler->arena, &clause, sizeof clause));
        list_push(compiler, &compiler->clause_syntax, syntax);
    }
}

static void compile(struct compiler *compiler)
{
    const struct compilation *compilation = compiler->attempt->compilation;
    LIST(struct input *) inputs = {0};
    for (size_t i = 0; i < compilation->source_count; i++) {
        list_push(compiler, &inputs, input_add(compiler, &compilation->sources[i], i));
        directives_apply(compiler, vector_last(&inputs));
    }
    prepare_library(compiler);
    vector_each(input, &inputs) {
        const clause_syntax_list clauses = parse_input(compiler, *input);
        vector_each(syntax, &clauses)
            add_clauses(compiler, *syntax);
    }
    aggregations_check_uses(compiler);
    directives_check_subjects(compiler);
    macro_check_arguments(compiler);
}

static bool try_compile(struct compiler *compiler)
{
    if (setjmp(compiler->attempt->failure))
        return false;
    compile(compiler);
    return true;
}

bool program_compile(struct program *program, const struct compilation *compilation,
                     struct error *error)
{
    struct compiler *compiler = program->compiler;
    struct attempt attempt = {.compilation = compilation, .error = error};
    compiler->attempt = &attempt;
    compiler_remember(compiler, &program->options, sizeof program->options);
    size_t *const counts[] = {&program->clauses.count, &program->aggregations.count,
                              &program->actions.count, &compiler->clause_syntax.count};
    for (size_t i = 0; i < COUNT_OF(counts); i++)
        compiler_remember(compiler, counts[i], sizeof(size_t));
    const bool succeeded = try_compile(compiler);
    if (!succeeded)
        compiler_undo(compiler);
    compiler->attempt = NULL;
    return succeeded;
}
