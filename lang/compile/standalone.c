#include "lang/compile/standalone.h"

#include "lang/compile/check.h"
#include "lang/compile/clause_group.h"
#include "lang/compile/dynamic.h"
#include "lang/compile/emitter.h"
#include "lang/compile/fragments.h"
#include "lang/compile/parser.h"
#include "lang/program/operations.h"

struct expression_job {
    const struct expression_source *source;
    struct compiled_expression *compiled;
};

static const struct node *parse(struct compiler *compiler, const char *text)
{
    const struct input *input = input_add(compiler, &(struct source){.text = text}, 0);
    struct parser parser = parser_start(compiler, input);
    const struct node *node = parse_expression(&parser);
    if (!parser_sees(&parser, TOKEN_END))
        parser_reject(&parser, "an operator, or the end");
    if (parser.saw_assignment)
        fail(compiler, node->at, "this expression cannot assign; == compares, and set assigns");
    return node;
}

// An array of characters is given its text as it is, so that the caller can see whether it fits.
static const struct expression *to_stored(struct compiler *compiler, const struct expression *value,
                                          const struct type *type)
{
    if (type->kind == TYPE_ARRAY && type_is_text(type))
        return convert(compiler, value, compiler->string, "the new value");
    if (value->type->kind == TYPE_STRING)
        fail(compiler, value->at,
             "a string is not in the target's memory, so only an array of characters can hold it");
    if (type_is_by_reference(type))
        return convert(compiler, value, type, "the new value");
    return convert_by_cast(compiler, value->at, value, type);
}

// The result is left at the start of the frame.
static void emit_result(struct compiler *compiler, const struct expression *result,
                        struct compiled_expression *compiled)
{
    struct clause clause = {0};
    struct emitter emitter = {.compiler = compiler, .clause = &clause, .at = result->at};
    compiled->result_size = result->type->size;
    const uint32_t offset = frame_reserve(&emitter, compiled->result_size);
    emit_value(&emitter, make_copy(compiler, result), 1);
    emit_space_address(&emitter, 0, SPACE_FRAME, offset);
    emit_constant(&emitter, 2, (int64_t)compiled->result_size);
    emit_call(&emitter, CALL_COPY, 0, 3);
    compiled->routine = emitter_finish(&emitter);
    if (clause.needs & NEEDS_ENTRY)
        fail(compiler, result->at,
             "duration, selftime and entry() are known only in a return probe's own clause, as is "
             "a result whose address the optimiser has dropped");
}

static void note_needs(struct compiled_expression *compiled)
{
    for (size_t i = 0; i < compiled->routine->length; i++) {
        const struct operation *operation = &compiled->routine->operations[i];
        const int64_t builtin = operation->opcode == OP_BUILTIN ? operation->immediate : -1;
        const int64_t call = operation->opcode == OP_CALL ? operation->immediate : -1;
        const struct operation *before = i ? operation - 1 : NULL;
        const bool has_constant = before && before->opcode == OP_CONSTANT &&
                                  before->to == operation->a &&
                                  (uint64_t)before->immediate < UREG_COUNT;
        if (call == CALL_UREG)
            compiled->registers |= has_constant ? UINT64_C(1) << before->immediate : UINT64_MAX;
        if (call == CALL_VECTOR_WORD)
            compiled->needs |= EVALUATE_NEEDS_VECTORS;
        if (builtin >= BUILTIN_ARG0 && builtin <= BUILTIN_RETVAL)
            compiled->needs |= EVALUATE_NEEDS_ARGUMENTS;
        if (builtin == BUILTIN_TID || builtin == BUILTIN_ERRNO || builtin == BUILTIN_CPU ||
            builtin == BUILTIN_VTIMESTAMP || call == CALL_THREAD_POINTER)
            compiled->needs |= EVALUATE_NEEDS_THREAD;
    }
}

static void describe(struct compiler *compiler, const struct expression *value,
                     struct compiled_expression *compiled)
{
    if (value->kind == EXPRESSION_ARGUMENT)
        compiled->argument = (int)value->value;
    if (value->kind == EXPRESSION_CALL && value->call == CALL_UREG &&
        expression_is_constant(value->operands[0]))
        compiled->ureg = (int)value->operands[0]->value;
    const struct expression *whole = expression_whole(value);
    if (whole->kind == EXPRESSION_DEREFERENCE && !whole->is_own) {
        compiled->kind = EVALUATE_PLACE;
        compiled->bit_field = expression_is_bit_field(value) ? value->member : NULL;
        value = make(compiler, value->at, EXPRESSION_ADDRESS, &type_void_pointer, OPERANDS(value));
    }
    emit_result(compiler, value, compiled);
    note_needs(compiled);
    // The evaluation has no unwind tables, and would see an empty stack.
    if (compiled->type->role != ROLE_PLAIN || routine_traits(compiled->routine) & CALL_UNWINDS)
        fail(compiler, value->at, "stacks and symbols are for clauses; use backtrace or print/a");
}

static void compile(struct compiler *compiler, void *context)
{
    const struct expression_job *job = context;
    const struct expression_source *source = job->source;
    struct attempt *attempt = compiler->attempt;
    struct clause_syntax *syntax = arena_new(compiler->arena, struct clause_syntax);
    attempt->parsed_clause = syntax;
    const struct node *node = parse(compiler, source->text);
    syntax->at = node->at;
    attempt->clause = (struct clause_context){
        .group = compiler_new(compiler, struct clause_group, .syntax = syntax, .is_typed = true),
        .resolver = &source->resolver,
    };
    compiler->replies.count = 0;
    const struct expression *value = check_value(compiler, node);
    if (is_dynamic(value) && !source->wanted)
        value = dynamic_keep(compiler, value, dynamic_kept_type(compiler), true);
    if (source->wanted)
        value = to_stored(compiler, value, source->wanted);
    *job->compiled = (struct compiled_expression){.type = value->type, .ureg = -1, .argument = -1};
    if (value->type->kind != TYPE_ARRAY)
        type_require_object(compiler, node->at, value->type, "the value");
    if (value->kind != EXPRESSION_FRAGMENTS || value->slice->guard) {
        describe(compiler, value, job->compiled);
        return;
    }
    job->compiled->kind = EVALUATE_FRAGMENTS;
    job->compiled->whole = value->slice->whole;
    job->compiled->offset = value->slice->offset;
}

bool expression_compile(struct program *program, const struct expression_source *source,
                        struct compiled_expression *compiled, struct error *error)
{
    static const struct compilation compilation = {
        .has_target = true, .has_bare_names = true, .has_brief_errors = true};
    struct compiler *compiler = program->compiler;
    const struct environment *usual = compiler->environment;
    struct attempt attempt = {.compilation = &compilation};
    compiler->attempt = &attempt;
    compiler->environment = source->environment;
    const bool succeeded =
        compiler_try(compiler, compile, &(struct expression_job){source, compiled}, error);
    compiler->environment = usual;
    compiler->attempt = NULL;
    return succeeded;
}
