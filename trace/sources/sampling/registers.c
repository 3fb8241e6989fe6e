#include "trace/sources/sampling/registers.h"

#include "trace/images/images.h"
#include "trace/patch/code.h"
#include "trace/patch/slots.h"

#include <string.h>

struct registers registers_from_blockage(const struct blockage *blockage)
{
    struct thread_context context = {0};
    context_prepare_call(&context, blockage->pc, blockage->system_call, blockage->arguments);
    context.cpu.general[REG_STACK] = blockage->sp;
    return context.cpu;
}

static void leave_stub(struct sample *sample, uint64_t pc)
{
    const struct process *process = sample->thread->process;
    struct registers *registers = &sample->registers;
    struct stub_segment segment;
    const struct patch *patch = code_segment_at(process, pc, &segment);
    if (!patch)
        return;
    if (range_contains(mapper_of(process)->claims[CLAIM_ARENA], registers->general[REG_STACK]))
        registers->general[REG_STACK] =
            sample_word(sample, engine_thread_saved_stack(sample->thread->block));
    registers_undo_stub(sample, patch, &segment, pc);
    if (segment.kind == SEGMENT_HOOK) {
        registers->pc = segment.placed->hook.address;
        return;
    }
    const struct instruction instruction = patch_instruction(patch, segment.instruction);
    registers->pc = instruction.address;
    if (segment.kind == SEGMENT_EXIT && instruction.flow == FLOW_NEXT)
        registers->pc = instruction_end(&instruction);
}

bool registers_leave_probe_code(struct sample *sample)
{
    const struct process *process = sample->thread->process;
    const struct displaced_slot *slot = sample->thread->slot;
    uint64_t *pc = &sample->registers.pc;
    if (slot && *pc >= slot->code.free.start && *pc <= slot->code.free.end) {
        *pc = *pc == slot->code.free.start ? slot->instruction.address
                                           : instruction_end(&slot->instruction);
        return true;
    }
    if (!code_of(process)->native || !sample->thread->block)
        return true;
    const bool in_runtime = code_is_shared(process, *pc);
    const uint64_t *linked =
        in_runtime ? native_return_register(code_of(process)->native, &sample->registers) : NULL;
    if (linked)
        leave_stub(sample, *linked);
    else if (in_runtime)
        leave_stub(sample, sample_word(sample, engine_thread_address(sample->thread->block) +
                                                   offsetof(struct block_head, stub_return)));
    else if (code_contains(process, *pc))
        leave_stub(sample, *pc);
    else
        *pc = code_back_from_island(process, *pc);
    return !in_runtime || linked;
}
