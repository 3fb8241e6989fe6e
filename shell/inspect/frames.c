// The frames of a snapshot, and the values in them. Each of the unwinder's frames is divided among
// the calls that are inlined in it.
#include "lang/program/operations.h"
#include "probes/context/locals.h"
#include "probes/context/nesting.h"
#include "probes/dwarf/folding.h"
#include "probes/module/demangle.h"
#include "shell/inspect/frame_context.h"
#include "shell/inspect/machine.h"

#include <string.h>

static const char *spell(struct frame_context *context, const char *symbol)
{
    SCOPED_TEXT struct text name = {0};
    demangle_append(symbol, &name);
    return arena_copy_string(&context->arena, text_string(&name));
}

// The symbolizer also knows code that was compiled at run time.
static const char *name_without_symbol(struct frame_context *context, uint64_t address)
{
    SCOPED_VECTOR frame_name_vector names = {0};
    const uint64_t word = session_locate(context->session, context->snapshot->pid, address);
    symbolizer_name_frame(session_symbolizer(context->session), word, NAME_FUNCTIONS, &names);
    return names.count ? vector_last(&names).function : "??";
}

static void add_calls(struct frame_context *context, struct call_frame frame,
                      const nested_call_vector *calls)
{
    for (size_t i = calls->count; i-- > 0;) {
        const struct nested_call *call = &calls->items[i];
        struct call_frame each = frame;
        each.is_described = true;
        each.is_inlined = i > 0;
        each.file = call->file;
        each.directory = call->directory;
        each.line = call->line;
        if (call->symbol || call->name)
            each.name = i || (!call->symbol && !frame.point.is_folded)
                            ? spell(context, call->symbol ? call->symbol : call->name)
                            : frame.name;
        // The probe's own point knows more, such as that an inlined copy begins here.
        const bool is_settled =
            frame.point.instance || frame.point.address == frame.point.function->range.start;
        if (i + 1 < calls->count || !is_settled)
            each.point.instance =
                arena_copy(&context->arena, &call->instance, sizeof call->instance);
        if (i + 1 < calls->count)
            each.point.usdt = NULL;
        vector_push(&context->frames, each);
    }
}

// `address` is within the instruction that the frame is at.
static void add_frames(struct frame_context *context, struct call_frame frame, uint64_t address)
{
    SCOPED_VECTOR nested_call_vector calls = {0};
    const bool is_probed = frame.depth == 0 && context->probed_module;
    frame.loaded =
        is_probed ? context->probed_module : module_map_at(&context->module_map, address);
    if (is_probed) {
        frame.point = context->probed;
    } else if (frame.loaded) {
        frame.point = (struct point){.kind = POINT_OFFSET, .address = address - frame.loaded->bias};
        frame.point.function = module_function_at(frame.loaded->module, frame.point.address);
    }
    const struct function *function = frame.point.function;
    const char *together =
        function && frame.loaded ? folding_name(frame.loaded->module, function) : NULL;
    frame.point.is_folded = together != NULL;
    frame.name = together                     ? together
                 : function && function->name ? spell(context, function->name)
                                              : name_without_symbol(context, address);
    frame.point.function_name = frame.name;
    if (function && frame.loaded) {
        struct point here = frame.point;
        const uint64_t own = address - frame.loaded->bias;
        if (here.kind == POINT_RETURN && module_function_at(frame.loaded->module, own) == function)
            here.address = own;
        nesting_at(frame.loaded->module, &here, &calls);
    }
    if (frame.point.kind == POINT_RETURN)
        calls.count = min_u64(calls.count, 1);
    if (calls.count)
        add_calls(context, frame, &calls);
    else
        vector_push(&context->frames, frame);
}

void frame_context_reset_frames(struct frame_context *context)
{
    const struct registers *registers = &context->snapshot->registers;
    context->frames.count = 0;
    context->is_unwound = false;
    add_frames(context, (struct call_frame){.registers = *registers, .known = UINT64_MAX},
               registers->pc);
    if (context->selected >= context->frames.count)
        context->selected = 0;
}

void frame_context_unwind(struct frame_context *context)
{
    SCOPED_VECTOR stack_frame_vector walked = {0};
    const struct thread_snapshot *snapshot = context->snapshot;
    if (context->is_unwound)
        return;
    context->is_unwound = true;
    context->end = session_walk_stack(context->session, snapshot->pid, &snapshot->registers,
                                      context->memory.reader, STACK_MOST_FRAMES, &walked);
    for (size_t depth = 1; depth < walked.count; depth++) {
        const struct stack_frame *native = &walked.items[depth];
        struct call_frame frame = {.depth = depth,
                                   .registers = snapshot->registers,
                                   .known = machine_known_registers(native->known)};
        memcpy(frame.registers.general, native->general, sizeof native->general);
        frame.registers.pc = native->pc;
        machine_set_stack_pointer(&frame.registers, native->sp);
        add_frames(context, frame, native->pc - native->returns);
    }
}

const struct call_frame *frame_context_frame(const struct frame_context *context)
{
    return context->snapshot ? &context->frames.items[context->selected] : NULL;
}

void frame_context_unwind_if_needed(struct frame_context *context)
{
    const struct call_frame *frame = context->snapshot ? context->frames.items : NULL;
    if (frame && frame->is_described && frame->point.address != frame->point.function->range.start)
        frame_context_unwind(context);
}

struct callee {
    struct frame_context *frame_context;
    size_t index; // of its frame
};

// The caller may in turn have passed on what it was given.
static bool find_entry_value(void *opaque, int register_number, uint64_t *value)
{
    enum { DEEPEST_ENTRY_VALUE = 8 };
    const struct callee *callee = opaque;
    struct frame_context *context = callee->frame_context;
    const struct call_frame *frame = &context->frames.items[callee->index], *caller = frame;
    const struct call_frame *end = context->frames.items + context->frames.count;
    while (caller < end && caller->depth == frame->depth)
        caller++;
    if (caller == end || context->entry_value_depth == DEEPEST_ENTRY_VALUE)
        return false;
    const struct probe_context probe_context = frame_context_probe(context, caller);
    context->entry_value_depth++;
    const struct term *term =
        call_site_value(&probe_context, frame->loaded, frame->point.function, register_number);
    context->entry_value_depth--;
    return term && frame_evaluate_term(context, caller, term, value) == GAP_NONE;
}

static struct entry_values entry_values_of(struct frame_context *context,
                                           const struct call_frame *frame)
{
    if (!frame || !frame->is_described || !context->is_unwound)
        return (struct entry_values){0};
    const struct callee callee = {context, frame - context->frames.items};
    return (struct entry_values){find_entry_value,
                                 arena_copy(&context->arena, &callee, sizeof callee)};
}

struct probe_context frame_context_probe(struct frame_context *context,
                                         const struct call_frame *frame)
{
    const struct loaded_module *loaded = frame ? frame->loaded : NULL;
    return (struct probe_context){
        .point = loaded ? &frame->point : NULL,
        .loaded = loaded,
        .modules = {context->module_map.modules.items, context->module_map.modules.count},
        .arena = &context->arena,
        .entry_values = entry_values_of(context, frame)};
}

bool frame_context_locals(struct frame_context *context, const struct call_frame *frame,
                          local_vector *locals)
{
    const struct probe_context probe_context = frame_context_probe(context, frame);
    return frame->is_described && locals_list(&probe_context, locals);
}

enum convention frame_context_convention(const struct frame_context *context,
                                         const struct call_frame *frame)
{
    if (context->probed.kind == POINT_CALL_ENTRY || context->probed.kind == POINT_CALL_RETURN)
        return CONVENTION_KERNEL;
    return frame->point.function && frame->point.function->is_go ? CONVENTION_GO : CONVENTION_C;
}

bool frame_context_is_returning(const struct frame_context *context, const struct call_frame *frame)
{
    return frame->depth == 0 &&
           (context->probed.kind == POINT_RETURN || context->probed.kind == POINT_CALL_RETURN);
}

static enum gap read_register(const struct frame_context *context, const struct call_frame *frame,
                              const struct term *term, uint64_t *word)
{
    if (!frame)
        return GAP_NOT_SAVED;
    if (term->kind == TERM_THREAD) {
        *word = machine_thread_pointer(&frame->registers);
        return GAP_NONE;
    }
    const struct target_access *access = &context->snapshot->access;
    if (term->kind == TERM_VECTOR)
        return frame->depth == 0 && access->vector_word &&
                       access->vector_word(access->context, term->value, word)
                   ? GAP_NONE
                   : GAP_NOT_SAVED;
    const struct named_register *which = machine_register_of((enum ureg)term->value);
    if (!which || !(frame->known & UINT64_C(1) << which->ureg))
        return GAP_NOT_SAVED;
    *word = machine_get(&frame->registers, which);
    return GAP_NONE;
}

static enum gap combine(struct frame_context *context, const struct call_frame *frame,
                        const struct term *term, uint64_t left, uint64_t *word)
{
    const enum opcode opcode = (enum opcode)term->value;
    const enum gap gap = frame_evaluate_term(context, frame, term->right, word);
    if (gap)
        return gap;
    if (!*word && (opcode == OP_DIVIDE || opcode == OP_REMAINDER))
        return GAP_OPTIMISED_OUT;
    *word = opcode_calculate(opcode, term->is_signed, left, *word);
    return GAP_NONE;
}

enum gap frame_evaluate_term(struct frame_context *context, const struct call_frame *frame,
                             const struct term *term, uint64_t *word)
{
    *word = term->value;
    if (term->kind == TERM_CONSTANT)
        return GAP_NONE;
    if (term->kind == TERM_AT_ENTRY)
        return GAP_OPTIMISED_OUT;
    if (term->kind == TERM_REGISTER || term->kind == TERM_VECTOR || term->kind == TERM_THREAD)
        return read_register(context, frame, term, word);
    const enum gap gap = frame_evaluate_term(context, frame, term->left, word);
    if (gap)
        return gap;
    if (term->kind == TERM_BINARY)
        return combine(context, frame, term, *word, word);
    uint64_t value = *word;
    const size_t size = min_u64(term->size, sizeof value);
    if (term->kind == TERM_LOAD && frame_context_read(context, *word, &value, size) != size)
        return GAP_UNREAD;
    *word = extend_word(value, size, term->is_signed);
    return GAP_NONE;
}

struct value frame_fetch_value(struct frame_context *context, const struct call_frame *frame,
                               const struct target_value *whole, uint64_t offset,
                               const struct type *type)
{
    struct value shown = value_create(type);
    memset(shown.gaps, GAP_OPTIMISED_OUT, shown.size);
    uint64_t done = 0;
    for (size_t i = 0; i < whole->fragment_count && (done < shown.size || !i); i++) {
        const struct fragment *fragment = &whole->fragments[i];
        if (offset >= fragment->size && fragment->size) {
            offset -= fragment->size;
            continue;
        }
        const uint64_t size = min_u64(fragment->size - offset, shown.size - done);
        uint64_t word = 0;
        const enum gap gap = fragment->kind == FRAGMENT_MISSING
                                 ? GAP_OPTIMISED_OUT
                                 : frame_evaluate_term(context, frame, fragment->term, &word);
        memset(shown.gaps + done, gap, size);
        if (gap == GAP_UNREAD && !shown.unread)
            shown.unread = word;
        if (!gap && fragment->kind == FRAGMENT_IN_MEMORY) {
            value_load(&context->memory, &shown, done, word + offset, size);
            shown.address = size == shown.size ? word + offset : 0;
        } else if (!gap && offset + size <= sizeof word) {
            memcpy(shown.bytes + done, (const uint8_t *)&word + offset, size);
        }
        done += size;
        offset = 0;
    }
    return shown;
}
