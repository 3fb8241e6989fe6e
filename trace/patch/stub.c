#include "trace/patch/stub_parts.h"

// A hook whose filter has been emitted, and whose guard and body are yet to be.
struct filtered_hook {
    struct stub_segment segment;
    struct emitted_filter filter;
};

// A hook at an entry whose way out, for a call that is not to be made, is yet to be emitted.
struct skipping_hook {
    struct stub_segment segment;
    struct pending_jump jump;
};

struct stub_writer {
    struct assembler *as;
    const struct stub_environment *environment;
    const struct patch *patch;
    stub_layout *layout;
    size_t instruction;
    VECTOR(struct filtered_hook) filtered;
    VECTOR(struct skipping_hook) skipping;
};

static void close_segment(struct stub_writer *writer, struct stub_segment segment)
{
    segment.range.end = asm_here(writer->as);
    segment.instruction = writer->instruction;
    if (writer->layout)
        vector_push(writer->layout, segment);
}

static void emit_guarded(struct stub_writer *writer, struct stub_segment *segment)
{
    const struct pending_jump is_skipped =
        stub_emit_guarded(writer->as, writer->environment, segment);
    if (hook_may_skip_call(&segment->placed->hook))
        vector_push(&writer->skipping, {*segment, is_skipped});
}

static void emit_hook(struct stub_writer *writer, const struct placed_hook *placed)
{
    struct assembler *as = writer->as;
    struct stub_segment segment = {
        SEGMENT_HOOK, {asm_here(as), 0}, writer->instruction, placed, .loads = asm_here(as)};
    if (hook_filter_exists(&placed->hook.filter)) {
        const struct emitted_filter filter = native_emit_filter(as, &placed->hook.filter);
        segment.loads = filter.loads;
        segment.guard = segment.save = segment.resume = asm_here(as);
        vector_push(&writer->filtered, {segment, filter});
    } else {
        emit_guarded(writer, &segment);
        segment.resume = asm_here(as);
    }
    close_segment(writer, segment);
}

// These come after the last exit, so that a function with no probe takes no branch in its filter.
static void emit_filtered_hooks(struct stub_writer *writer)
{
    struct assembler *as = writer->as;
    vector_each(each, &writer->filtered) {
        struct stub_segment segment = each->segment;
        segment.range.start = segment.loads = asm_here(as);
        native_emit_filter_miss(writer->environment->native, as, &segment.placed->hook.filter,
                                &each->filter);
        emit_guarded(writer, &segment);
        asm_jump(as, segment.resume);
        writer->instruction = segment.instruction;
        close_segment(writer, segment);
    }
    vector_deinit(&writer->filtered);
}

static void emit_notice(struct stub_writer *writer, const struct placed_hook *placed)
{
    const struct stub_segment segment = {SEGMENT_HOOK, {asm_here(writer->as), 0}, .placed = placed};
    stub_emit_notice(writer->as);
    close_segment(writer, segment);
}

static void emit_hooks(struct stub_writer *writer, uint64_t address, enum edge edge)
{
    for (size_t i = 0; i < writer->patch->hook_count; i++) {
        const struct placed_hook *placed = &writer->patch->hooks[i];
        if (placed->at != address || placed->edge != edge)
            continue;
        if (writer->environment->native)
            emit_hook(writer, placed);
        else
            emit_notice(writer, placed);
    }
}

static void emit_exit(struct stub_writer *writer, uint64_t destination)
{
    const uint64_t start = asm_here(writer->as);
    stub_emit_exit(writer->as, writer->environment->park, destination);
    close_segment(writer, (struct stub_segment){SEGMENT_EXIT, .range.start = start});
}

static void emit_early_return(struct stub_writer *writer)
{
    const struct stub_segment segment = {SEGMENT_INSTRUCTION, .range.start = asm_here(writer->as)};
    stub_emit_return(writer->as, writer->environment->park);
    close_segment(writer, segment);
}

// A function returns from its entry, and a system call goes on after its instruction.
static void emit_skips(struct stub_writer *writer)
{
    struct assembler *as = writer->as;
    vector_each(each, &writer->skipping) {
        struct stub_segment segment = each->segment;
        const struct hook *hook = &segment.placed->hook;
        writer->instruction = segment.instruction;
        segment.range.start = asm_here(as);
        asm_land(as, each->jump);
        stub_emit_skipped(as, &segment);
        close_segment(writer, segment);
        if (hook->cases)
            emit_exit(writer, hook->address);
        else
            emit_early_return(writer);
    }
    vector_deinit(&writer->skipping);
}

static void emit_call_exit(struct stub_writer *writer, const struct instruction *call)
{
    const uint64_t start = asm_here(writer->as);
    stub_emit_call_exit(writer->as, writer->environment->park, call);
    close_segment(writer, (struct stub_segment){SEGMENT_EXIT, .range.start = start});
}

static void emit_branch(struct stub_writer *writer, const struct instruction *instruction)
{
    const struct stub_segment segment = {SEGMENT_INSTRUCTION, .range.start = asm_here(writer->as)};
    const struct pending_jump not_taken = relocate_condition(writer->as, instruction);
    close_segment(writer, segment);
    emit_hooks(writer, instruction->address, EDGE_TAKEN);
    emit_exit(writer, instruction->target);
    asm_land(writer->as, not_taken);
}

// Returns whether control can fall through.
static bool emit_instruction(struct stub_writer *writer, const struct instruction *instruction)
{
    const struct stub_segment segment = {SEGMENT_INSTRUCTION, .range.start = asm_here(writer->as)};
    const enum flow_kind flow = instruction->flow;
    if (flow == FLOW_BRANCH) {
        emit_branch(writer, instruction);
        return true;
    }
    if (flow != FLOW_JUMP)
        stub_emit_instruction(writer->as, writer->environment->park, instruction);
    close_segment(writer, segment);
    if (flow == FLOW_JUMP)
        emit_hooks(writer, instruction->address, EDGE_TAKEN);
    if (flow == FLOW_JUMP || flow == FLOW_CALL)
        emit_exit(writer, instruction->target);
    else if (flow == FLOW_CALL_INDIRECT)
        emit_call_exit(writer, instruction);
    return flow == FLOW_NEXT || flow == FLOW_STOP;
}

static void emit_rewind(struct stub_writer writer)
{
    const struct stub_segment segment = {SEGMENT_REWIND, .range.start = asm_here(writer.as)};
    stub_emit_rewind(writer.as, &writer.patch->window);
    writer.instruction = writer.patch->window.lead != 0;
    close_segment(&writer, segment);
}

void stub_emit(struct assembler *as, const struct stub_environment *environment,
               const struct patch *patch, stub_layout *layout)
{
    struct stub_writer writer = {as, environment, patch, layout, .instruction = 0};
    if (patch->handler) {
        emit_hooks(&writer, patch->site.start, EDGE_BEFORE);
        emit_exit(&writer, patch->handler);
    }
    if (patch->window.lead || patch->window.is_call)
        emit_rewind(writer);
    for (; writer.instruction < patch->window.count; writer.instruction++) {
        const struct instruction instruction = patch_instruction(patch, writer.instruction);
        emit_hooks(&writer, instruction.address, EDGE_BEFORE);
        if (!emit_instruction(&writer, &instruction))
            break;
        emit_hooks(&writer, instruction.address, EDGE_AFTER);
        if (writer.instruction + 1 == patch->window.count)
            emit_exit(&writer, instruction_end(&instruction));
    }
    emit_filtered_hooks(&writer);
    emit_skips(&writer);
}

size_t stub_twin_excess(const struct patch *patch)
{
    enum { LONGEST_PARKING_EXIT = 64 };
    size_t exits = patch->window.count + 1;
    for (size_t i = 0; i < patch->hook_count; i++)
        exits += hook_may_skip_call(&patch->hooks[i].hook);
    return exits * LONGEST_PARKING_EXIT;
}
