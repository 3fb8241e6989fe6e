#include "trace/process/continuation_frame.h"

#include <string.h>

uint64_t continuation_frame_add(struct continuation_frame *frame, const void *data, size_t size)
{
    const size_t room = align_up(size, STACK_GRAIN);
    frame->size += room;
    memcpy(frame->bytes + sizeof frame->bytes - frame->size, data, size);
    return frame->top -= room;
}

void continuation_frame_init(struct continuation_frame *frame,
                             const struct thread_context *interrupted)
{
    const struct stacked_origin origin = {context_call(interrupted), interrupted->cpu.flags,
                                          interrupted->cpu.pc};
    *frame = (struct continuation_frame){.top = context_sp(interrupted) - RED_ZONE};
    frame->origin = continuation_frame_add(frame, &origin, sizeof origin);
}

void continuation_frame_finish(struct continuation_frame *frame, const struct continued_call *calls,
                               size_t count, uint64_t pc, struct thread_context *context)
{
    for (size_t i = count; i-- > 0;) {
        const struct stacked_outcome outcome = {i + 1 < count ? calls[i].whole : INT64_MIN,
                                                calls[i].done, calls[i].if_zero, frame->origin};
        continuation_frame_add(frame, &outcome, sizeof outcome);
        if (i > 0)
            continuation_frame_add(frame, &calls[i].call, sizeof calls[i].call);
    }
    context_prepare_call(context, pc, calls->call.number, calls->call.arguments);
    context->cpu.general[REG_STACK] = frame->top;
}

bool continuation_frame_unwind(struct memory_reader memory, struct thread_context *context)
{
    struct stacked_outcome outcome;
    struct stacked_origin origin;
    if (memory.read(memory.context, context_sp(context), &outcome, sizeof outcome) !=
            sizeof outcome ||
        memory.read(memory.context, outcome.origin, &origin, sizeof origin) != sizeof origin)
        return false;
    context_prepare_call(context, origin.pc, origin.call.number, origin.call.arguments);
    context->system_call = origin.call.number;
    context->cpu.flags = origin.flags;
    context->cpu.general[REG_STACK] =
        outcome.origin + align_up(sizeof origin, STACK_GRAIN) + RED_ZONE;
    context_set_result(context, outcome.done);
    return true;
}
