// The commands `args`, `locals` and `regs`.
#include "shell/inspect/commands.h"
#include "shell/inspect/evaluate.h"
#include "shell/inspect/machine.h"
#include "shell/inspect/script_frames.h"
#include "values/render.h"

#include "base/escape.h"
#include "probes/dwarf/call.h"
#include "probes/dwarf/inlined.h"
#include "probes/dwarf/types.h"

#include <inttypes.h>
#include <string.h>

enum { GUESSED_ARGUMENTS = 6, MOST_NOTE_ARGUMENTS = 12 };

static void append_value(struct frame_context *context, const struct call_frame *frame,
                         const struct target_value *value, bool is_brief, struct text *out)
{
    SCOPED_VALUE struct value shown = frame_fetch_value(context, frame, value, 0, value->type);
    render_value(&context->memory, &shown, (struct style){.is_brief = is_brief}, out);
}

static bool is_at_entry(const struct call_frame *frame)
{
    const struct point *point = &frame->point;
    return point->instance ? point->instance->is_entry
                           : point->function && point->address == point->function->range.start;
}

static void append_local(struct frame_context *context, const struct call_frame *frame,
                         const struct local *local, bool is_brief, struct text *out)
{
    if (!local->obstacle)
        append_value(context, frame, &local->value, is_brief, out);
    else if (!local->is_parameter && is_at_entry(frame))
        text_append_string(out, "<no value yet>");
    else if (strstr(local->obstacle, "optimised"))
        text_append_string(out, "<optimised out>");
    else
        escape_printf(out, is_brief ? "<unavailable>" : "<unavailable: %s>", local->obstacle);
}

static void show_local(struct frame_context *context, const struct local *local, struct text *out)
{
    const char *name = local->name ? local->name : "(unnamed)";
    if (local->value.type)
        render_declaration(local->value.type, name, out);
    else
        escape_append_name(out, name);
    text_append_string(out, " = ");
    append_local(context, frame_context_frame(context), local, false, out);
    text_append_string(out, "\n");
}

struct target_value variables_find_result(struct frame_context *context, uint64_t address)
{
    struct call_frame frame = {.loaded = module_map_at(&context->module_map, address)};
    const struct function *function =
        frame.loaded ? module_function_at(frame.loaded->module, address - frame.loaded->bias)
                     : NULL;
    struct target_value value = {0};
    if (!function)
        return value;
    frame.point = (struct point){.kind = POINT_RETURN,
                                 .function_name = function->name ? function->name : "the function",
                                 .function = function,
                                 .address = function->range.start};
    const struct probe_context probe_context = frame_context_probe(context, &frame);
    Dwarf_Die *described = locals_function(&probe_context);
    struct error ignored;
    const enum answer answer = locals_find(
        &probe_context, &(struct value_query){.kind = VALUE_RETURNED}, &value, &ignored);
    if (answer != ANSWER_ABSENT)
        return answer == ANSWER_FOUND ? value : (struct target_value){0};
    // A value with no fragments is shown as optimised out.
    const bool is_void = !described || !call_has_result(described);
    return (struct target_value){.type = is_void ? &scalar_void : scalar_integer(1, true)};
}

bool variables_show_result(struct frame_context *context, const struct target_value *result,
                           bool is_brief, struct text *out)
{
    const struct call_frame *frame = context->frames.items;
    if (result->type && result->type->kind == TYPE_VOID)
        return false;
    if (result->type)
        append_value(context, frame, result, is_brief, out);
    else
        render_guess(&context->memory, machine_get(&frame->registers, machine_result()), out);
    return true;
}

static struct target_value probed_result(struct frame_context *context)
{
    const struct loaded_module *loaded = context->probed_module;
    return loaded ? variables_find_result(context,
                                          loaded->bias + context->probed.function->range.start)
                  : (struct target_value){0};
}

void variables_summarise(struct frame_context *context, const struct call_frame *frame,
                         struct text *out)
{
    SCOPED_VECTOR local_vector locals = {0};
    SCOPED_TEXT struct text result = {0};
    if (frame->point.kind == POINT_RETURN) {
        const struct target_value value = probed_result(context);
        const bool has_result = variables_show_result(context, &value, true, &result);
        text_printf(out, " (returning%s%s)", has_result ? " " : "", text_string(&result));
        return;
    }
    if (!frame_context_locals(context, frame, &locals))
        return;
    text_append_string(out, " (");
    for (size_t i = 0; i < locals.count && locals.items[i].is_parameter; i++) {
        const struct local *local = &locals.items[i];
        text_append_string(out, i ? ", " : "");
        if (local->name)
            escape_printf(out, "%s=", local->name);
        append_local(context, frame, local, true, out);
    }
    text_append_string(out, ")");
}

static void show_result(struct frame_context *context, struct text *out)
{
    const struct target_value value = probed_result(context);
    text_append_string(out, "the arguments are gone, since the call is returning\n");
    if (value.type && value.type->kind == TYPE_VOID)
        return;
    if (value.type && value.fragment_count)
        render_declaration(value.type, "retval", out);
    else
        text_append_string(out, "retval");
    text_append_string(out, " = ");
    variables_show_result(context, &value, false, out);
    text_append_string(out, "\n");
}

static void show_note_arguments(struct frame_context *context, struct text *out)
{
    unsigned index = 0;
    for (struct error ignored; index < MOST_NOTE_ARGUMENTS; index++) {
        struct local local = {arena_printf(&context->arena, "arg%u", index), .is_parameter = true};
        const struct value_query query = {.kind = VALUE_ARGUMENT, .index = index};
        if (evaluate_find(context, &query, &local.value, &ignored) != ANSWER_FOUND)
            break;
        SCOPED_VALUE struct value shown = frame_fetch_value(context, frame_context_frame(context),
                                                            &local.value, 0, local.value.type);
        if (shown.type->kind != TYPE_INTEGER || shown.size != sizeof(uint64_t) ||
            value_gap(&shown, 0, shown.size)) {
            show_local(context, &local, out);
            continue;
        }
        render_declaration(shown.type, local.name, out);
        text_append_string(out, " = ");
        render_guess(&context->memory, value_word(&shown), out);
        text_append_string(out, "\n");
    }
    if (!index)
        text_append_string(out, "no arguments\n");
}

static bool explain_undescribed(const struct call_frame *frame, struct error *error)
{
    SCOPED_TEXT struct text name = {0};
    escape_append_name(&name, frame->name);
    return frame->loaded ? info_explain_absence(info_of(frame->loaded->module), name.bytes, error)
                         : error_set(error, "%s has no debug information", name.bytes);
}

static void guess_arguments(struct frame_context *context, const struct call_frame *frame,
                            struct text *out)
{
    const enum convention convention = frame_context_convention(context, frame);
    if (convention != CONVENTION_KERNEL)
        text_printf(out, "no debug information, so these are guesses from the registers%s\n",
                    is_at_entry(frame) ? "" : ", which may have changed since the call");
    for (size_t i = 0; i < GUESSED_ARGUMENTS; i++) {
        SCOPED_TEXT struct text value = {0};
        const struct named_register *which = machine_argument(convention, false, i);
        const char *kind =
            render_guess(&context->memory, machine_get(&frame->registers, which), &value);
        text_printf(out, "%-4s %-8s arg%zu = %s\n", which->name, kind, i, text_string(&value));
    }
}

static bool show_locals(struct frame_context *context, bool wants_parameters, struct text *out,
                        struct error *error)
{
    SCOPED_VECTOR local_vector locals = {0};
    if (!frame_context_locals(context, frame_context_frame(context), &locals))
        return explain_undescribed(frame_context_frame(context), error);
    const size_t before = out->length;
    vector_each(local, &locals)
        if (local->is_parameter == wants_parameters)
            show_local(context, local, out);
    if (out->length == before)
        text_printf(out, "no %s\n", wants_parameters ? "arguments" : "locals");
    return true;
}

bool inspect_arguments(struct inspector *inspector, const char *operands, struct text *out,
                       struct error *error)
{
    struct frame_context *context = inspector_stopped_context(inspector, operands, error);
    if (!context)
        return false;
    if (script_frames_selected(context))
        return script_show_variables(context, true, out, error);
    const struct call_frame *frame = frame_context_frame(context);
    if (frame_context_is_returning(context, frame))
        show_result(context, out);
    else if (frame->point.usdt)
        show_note_arguments(context, out);
    else if (frame->depth == 0 && (!frame->is_described ||
                                   frame_context_convention(context, frame) == CONVENTION_KERNEL))
        guess_arguments(context, frame, out);
    else
        return show_locals(context, true, out, error);
    return true;
}

bool inspect_locals(struct inspector *inspector, const char *operands, struct text *out,
                    struct error *error)
{
    struct frame_context *context = inspector_stopped_context(inspector, operands, error);
    if (context && script_frames_selected(context))
        return script_show_variables(context, false, out, error);
    if (context && frame_context_frame(context)->point.kind == POINT_RETURN)
        return error_set(error, "a function's variables are gone when it returns; break at a line");
    return context && show_locals(context, false, out, error);
}

static void show_register(struct frame_context *context, const struct named_register *which,
                          struct text *out)
{
    const struct call_frame *frame = frame_context_frame(context);
    const uint64_t value = machine_get(&frame->registers, which);
    if (!(frame->known & UINT64_C(1) << which->ureg)) {
        text_printf(out, "%-7s <unavailable>\n", which->name);
        return;
    }
    SCOPED_TEXT struct text meaning = {0}, guess = {0};
    if (!machine_spell_flags(which, value, &meaning)) {
        const bool is_number = strcmp(render_guess(&context->memory, value, &guess), "number") == 0;
        const char *after_address = strchrnul(guess.bytes, ' ');
        if (is_number)
            text_printf(&meaning, "%" PRId64, (int64_t)value);
        else
            text_append_string(&meaning, after_address + (*after_address != '\0'));
    }
    text_printf(out, "%-7s 0x%-*" PRIx64 "%s\n", which->name, meaning.length ? 18 : 0, value,
                text_string(&meaning));
}

static void show_vector(struct frame_context *context, unsigned number, const char *name,
                        struct text *out)
{
    uint64_t words[2];
    for (unsigned i = 0; i < COUNT_OF(words); i++) {
        const struct term term = {.kind = TERM_VECTOR, .value = 2 * number + i};
        if (frame_evaluate_term(context, frame_context_frame(context), &term, &words[i])) {
            text_printf(out, "%-7s <unavailable>\n", name);
            return;
        }
    }
    double wide;
    float narrow;
    memcpy(&wide, words, sizeof wide);
    memcpy(&narrow, words, sizeof narrow);
    text_printf(out, "%-7s 0x%016" PRIx64 "%016" PRIx64 "  double %g, float %g\n", name, words[1],
                words[0], wide, narrow);
}

bool inspect_registers(struct inspector *inspector, const char *operands, struct text *out,
                       struct error *error)
{
    struct frame_context *context = inspector_stopped_context(inspector, "", error);
    if (!context)
        return false;
    const char *wanted = operands + (*operands == '$');
    const bool wants_all = strcmp(wanted, "all") == 0;
    const struct named_register *named = machine_register_named(wanted, strlen(wanted));
    const size_t before = out->length;
    for (const struct named_register *each = machine_registers; each->name; each++)
        if (!*wanted || wants_all || each == named)
            show_register(context, each, out);
    for (unsigned i = 0; i < MACHINE_VECTOR_REGISTERS; i++) {
        const char *name = arena_printf(&context->arena, "%s%u", machine_vector_prefix, i);
        if (wants_all || strcmp(wanted, name) == 0)
            show_vector(context, i, name, out);
    }
    return out->length > before ||
           error_set(error, "there is no register '%s'; `regs all` shows every one", wanted);
}
