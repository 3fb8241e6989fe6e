#include "shell/inspect/evaluate.h"

#include "probes/context/script_values.h"
#include "probes/dwarf/definitions.h"
#include "probes/dwarf/types.h"
#include "probes/locations/terms.h"
#include "shell/inspect/commands.h"
#include "shell/inspect/expand.h"
#include "shell/inspect/script_frames.h"
#include "values/field.h"
#include "values/objects.h"

#include <inttypes.h>
#include <string.h>

static bool find_function(struct frame_context *context, const char *name,
                          struct target_value *value)
{
    const struct loaded_module *loaded;
    const struct function *function = frame_context_find_function(context, name, &loaded);
    if (!function)
        return false;
    // As in GNU C, adding to a function's address counts bytes.
    static const struct type code = {
        .kind = TYPE_INTEGER, .name = "function", .size = 1, .alignment = 1, .is_complete = true};
    const struct type pointer = scalar_pointer(&code);
    *value = (struct target_value){.type = arena_copy(&context->arena, &pointer, sizeof pointer)};
    value_set_whole(&context->arena, value, FRAGMENT_COMPUTED,
                    term_constant(&context->arena, loaded->bias + function->range.start));
    return true;
}

static enum answer find_result(struct frame_context *context, struct target_value *value,
                               struct error *error)
{
    if (context->result && frame_context_frame(context)->depth == 0) {
        *value = *context->result;
        return value->type ? ANSWER_FOUND : ANSWER_USUAL;
    }
    error_set(error, "retval is known only at a return probe, and after finish");
    return ANSWER_ABSENT;
}

// The engine keeps the names of probes only for a program whose clauses use them.
static enum answer find_probe_name(struct frame_context *context, const char *name,
                                   struct target_value *value, struct error *error)
{
    static const char *const names[] = {"probeprov", "probemod", "probefunc", "probename"};
    const struct probe *probe = context->snapshot ? context->snapshot->probe : NULL;
    size_t index = 0;
    while (index < COUNT_OF(names) && strcmp(names[index], name) != 0)
        index++;
    if (index == COUNT_OF(names))
        return ANSWER_USUAL;
    if (!probe) {
        error_set(error, "%s has no value, since no thread is stopped at a probe", name);
        return ANSWER_ABSENT;
    }
    const char *text =
        (const char *[]){probe->provider, probe->module, probe->function, probe->name}[index];
    if (!index && probe->per_process)
        text = arena_printf(&context->arena, "%s%d", text, context->snapshot->pid);
    SCOPED_VECTOR fragment_vector fragments = {0};
    const struct type character = scalar_base(&context->arena, "char", DW_ATE_signed_char, 1);
    const struct type array =
        scalar_array(arena_copy(&context->arena, &character, sizeof character), strlen(text) + 1);
    *value = (struct target_value){.type = arena_copy(&context->arena, &array, sizeof array)};
    fragments_add_bytes(&context->arena, &fragments, (const uint8_t *)text, array.size);
    value_set_fragments(&context->arena, value, &fragments);
    return ANSWER_FOUND;
}

static enum answer find_in_script(struct frame_context *context, const struct script_frame *script,
                                  const struct value_query *query, struct target_value *value,
                                  struct error *error)
{
    const struct script_stop *stop = &context->snapshot->script;
    const bool has_result =
        stop->is_set && stop->event == SCRIPT_RETURN && script == context->scripts.items;
    if (query->kind == VALUE_RETURNED && !has_result) {
        error_set(error, "retval is known only at a return probe, and after finish");
        return ANSWER_ABSENT;
    }
    return script_values_find(script->frame.is_lua ? SCRIPT_LUA : SCRIPT_PYTHON, SCRIPT_LINE, query,
                              &context->arena, value, error);
}

enum answer evaluate_find(void *opaque, const struct value_query *query, struct target_value *value,
                          struct error *error)
{
    struct frame_context *context = opaque;
    const struct call_frame *frame = frame_context_frame(context);
    struct probe_context probe_context = frame_context_probe(context, frame);
    const struct value_resolver resolver = probe_context_resolver(&probe_context);
    size_t number = 0;
    if (query->kind == VALUE_GLOBAL && !*history_scan(context->history, query->name, &number) &&
        number) {
        history_recall(context->history, number, &context->arena, value);
        return ANSWER_FOUND;
    }
    if (script_frames_selected(context))
        return find_in_script(context, script_frames_selected(context), query, value, error);
    if (query->kind != VALUE_GLOBAL && query->kind != VALUE_LOAD_BIAS && !query->is_optional) {
        const bool is_numbered = query->kind == VALUE_RAW_ARGUMENT || query->kind == VALUE_ARGUMENT;
        if (!frame) {
            frame_context_explain_no_thread(error);
            return ANSWER_ABSENT;
        }
        if (query->kind == VALUE_RETURNED && !frame_context_is_returning(context, frame))
            return find_result(context, value, error);
        if (frame_context_convention(context, frame) == CONVENTION_KERNEL && frame->depth == 0 &&
            (is_numbered || query->kind == VALUE_RETURNED))
            return ANSWER_USUAL;
        if (is_numbered && !query->index && frame_context_is_returning(context, frame)) {
            error_set(error, "arguments are gone when a function returns; its result is retval");
            return ANSWER_ABSENT;
        }
    }
    const enum answer answer = resolver.find(resolver.context, query, value, error);
    if (answer == ANSWER_USUAL && query->is_optional && query->kind == VALUE_GLOBAL)
        return find_probe_name(context, query->name, value, error);
    if (answer == ANSWER_ABSENT && query->kind == VALUE_GLOBAL && !query->is_optional &&
        !query->module && find_function(context, query->name, value))
        return ANSWER_FOUND;
    return answer;
}

// Each source file may give a name its own meaning, so the frame's comes first.
static struct definitions gather(struct frame_context *context, const char *name,
                                 bool is_enumerator)
{
    const struct probe_context probe_context =
        frame_context_probe(context, frame_context_frame(context));
    struct definitions definitions = {.name = name, .is_enumerator = is_enumerator};
    if (!probe_context_gather_types(&probe_context, &definitions))
        module_list_gather_types(probe_context.modules, &definitions);
    return definitions;
}

static const struct type *find_type(void *context, const struct type_query *query,
                                    struct error *error)
{
    struct definitions definitions = gather(context, query->name, false);
    return definitions_choose(&definitions, error);
}

static bool find_enumerator(void *context, const struct type_query *query, int64_t *value,
                            struct error *error)
{
    struct definitions definitions = gather(context, query->name, true);
    return definitions_choose_value(&definitions, value, error);
}

bool evaluate_compile(struct frame_context *context, const char *text, const struct type *wanted,
                      struct compiled_expression *compiled, struct error *error)
{
    SCOPED_TEXT struct text expanded = {0};
    if (!expand_expression(context, text, &expanded, error))
        return false;
    const struct environment environment = {find_type, find_enumerator, NULL, context};
    const struct expression_source source = {
        text_string(&expanded), {evaluate_find, context}, &environment, wanted};
    if (expression_compile(context->program, &source, compiled, error))
        return true;
    expand_restore_values(error);
    return false;
}

static bool check_needs(struct frame_context *context, const struct compiled_expression *compiled,
                        struct error *error)
{
    const struct call_frame *frame = frame_context_frame(context);
    if (!frame)
        return !(compiled->needs || compiled->registers) || frame_context_explain_no_thread(error);
    if (frame->depth && compiled->needs & EVALUATE_NEEDS_ARGUMENTS)
        return error_set(error, "arg0 to arg9 are unavailable outside the innermost frame");
    if ((frame->depth && compiled->needs & EVALUATE_NEEDS_VECTORS) ||
        compiled->registers & ~frame->known)
        return error_set(error,
                         "the value is unavailable: it needs a register that frame %zu's callees "
                         "did not save",
                         backtrace_selected_number(context));
    return true;
}

static bool explain_fault(const struct frame_context *context, const struct fault_report *fault,
                          struct error *error)
{
    SCOPED_TEXT struct text text = {0};
    switch (fault->fault) {
    case FAULT_BADTYPE:
        objects_explain_fault(fault->value, &text);
        return error_set(error, "%s", text.bytes);
    case FAULT_BADADDR:
        return frame_context_explain_unread(context, fault->value, error);
    case FAULT_DIVZERO:
        return error_set(error, "division by zero");
    case FAULT_BADINDEX:
        return error_set(error, "index %" PRId64 " is outside the array", (int64_t)fault->value);
    case FAULT_ABSENT:
        return error_set(error, "the value is not set, or is of another variant");
    case FAULT_NOTEXT:
        return error_set(error, "the value's text is not known; variant() gives its type");
    case FAULT_BADSIZE:
        return error_set(error, "the size, %" PRId64 ", is invalid", (int64_t)fault->value);
    case FAULT_NOSCRATCH:
        return error_set(error, "out of scratch space; raise -x scratchsize");
    default:
        return error_set(error, "the expression cannot be evaluated: D fault %d", fault->fault);
    }
}

static bool run(struct frame_context *context, const struct compiled_expression *compiled,
                void *result, struct error *error)
{
    static const struct registers none = {0};
    const struct call_frame *frame = frame_context_frame(context);
    const struct thread_snapshot *snapshot = context->snapshot;
    if (!check_needs(context, compiled, error))
        return false;
    struct target_access access = snapshot ? snapshot->access : (struct target_access){0};
    access.memory = context->memory.reader;
    access.write = NULL;
    access.raise = NULL;
    struct expression_setting setting = {
        .facts = &context->module_map.facts,
        .tid = snapshot ? snapshot->tid : 0,
        .probe_id = snapshot && snapshot->probe ? snapshot->probe->id : 0,
        .convention = frame ? frame_context_convention(context, frame) : CONVENTION_C,
        .is_returning = frame && frame_context_is_returning(context, frame),
        .registers = frame ? &frame->registers : &none,
        .target = &access,
    };
    const struct script_frame *script = script_frames_selected(context);
    if (script && snapshot) {
        access.memory = script_frames_reader(context).memory;
        setting.runtimes = &context->runtimes;
        setting.exception = script_exception_name(context);
        setting.script = snapshot->script.values;
        setting.script.frame = script->frame.address;
        setting.script.state = script->frame.state;
        setting.script.position = script->frame.position;
    }
    struct fault_report fault;
    const bool has_run = inspection_evaluate(context->session, compiled, setting, result, &fault);
    return history_check_unchanged(context->history, error) &&
           (has_run || explain_fault(context, &fault, error));
}

bool evaluate_place(struct frame_context *context, const struct compiled_expression *compiled,
                    uint64_t *address, struct error *error)
{
    return run(context, compiled, address, error);
}

// Leaves the bits as a whole value of their type.
static void extract_bits(struct value *shown, struct member member)
{
    member.offset = 0;
    const struct type holder = {.kind = TYPE_STRUCT, .count = 1, .members = &member};
    struct field bits;
    if (field_member(&(struct field){&holder, 0, shown->bytes, shown->size}, 0, &bits))
        memcpy(shown->bytes, &bits.word, min_u64(shown->size, sizeof bits.word));
    shown->address = 0;
}

bool evaluate_compiled(struct frame_context *context, const struct compiled_expression *compiled,
                       struct value *shown, struct error *error)
{
    if (compiled->kind == EVALUATE_FRAGMENTS) {
        *shown = frame_fetch_value(context, frame_context_frame(context), &compiled->whole,
                                   compiled->offset, compiled->type);
        return true;
    }
    SCOPED_MEMORY uint64_t *result = memory_zeroed(compiled->result_size + sizeof *result);
    if (!run(context, compiled, result, error))
        return false;
    if (compiled->kind == EVALUATE_VALUE) {
        *shown = value_create(compiled->type);
        memcpy(shown->bytes, result, shown->size);
        return true;
    }
    *shown = value_at(&context->memory, compiled->type, *result);
    if (compiled->bit_field)
        extract_bits(shown, *compiled->bit_field);
    return true;
}

bool evaluate(struct frame_context *context, const char *text, struct value *shown,
              struct error *error)
{
    struct compiled_expression compiled;
    return evaluate_compile(context, text, NULL, &compiled, error) &&
           evaluate_compiled(context, &compiled, shown, error);
}

bool evaluate_require_whole(struct frame_context *context, const struct value *shown,
                            struct error *error)
{
    switch (value_gap(shown, 0, shown->size)) {
    case GAP_NONE:
        return true;
    case GAP_UNREAD:
        return frame_context_explain_unread(context, shown->unread, error);
    case GAP_NOT_SAVED:
        return error_set(error,
                         "the value is unavailable: it was in a register that was not saved");
    default:
        return error_set(error, "the value is optimised out here");
    }
}

bool evaluate_address(struct frame_context *context, const char *text, uint64_t *address,
                      struct error *error)
{
    SCOPED_VALUE struct value shown = {0};
    if (!evaluate(context, text, &shown, error))
        return false;
    if (type_is_by_reference(shown.type) || shown.type->kind == TYPE_FLOAT) {
        *address = shown.address;
        return shown.address || error_set(error, "%s is not in the target's memory", text);
    }
    *address = value_word(&shown);
    return evaluate_require_whole(context, &shown, error);
}
