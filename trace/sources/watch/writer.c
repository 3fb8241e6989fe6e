// Finds the instruction that a watchpoint has trapped at, or after.
#include "trace/images/images.h"
#include "trace/linux/memory.h"
#include "trace/patch/code.h"
#include "trace/patch/slots.h"
#include "trace/sources/watch/hit.h"

#include <string.h>

PRIVATE_DATA(tracer, struct effects *, decoder_of, if (*data) effects_destroy(*data))

static struct memory_access access_of(const struct hit *hit, const struct instruction *instruction)
{
    struct effects **effects = decoder_of(hit->thread->process->tracer);
    *effects = *effects ?: effects_create();
    return effects_access(*effects, instruction, &hit->trapped);
}

static bool find_holder(const struct process *process, uint64_t address, struct instruction *found)
{
    const struct image *image = images_at(process, address);
    const struct flow *flow = image ? module_flow_at(image->module, address - image->bias) : NULL;
    const struct instruction *holder =
        flow ? flow_instruction_holding(flow, address - image->bias) : NULL;
    if (holder)
        *found = instruction_rebase(holder, image->bias);
    return holder != NULL;
}

static bool read_at_pc(const struct hit *hit, struct instruction *found)
{
    uint8_t bytes[INSTRUCTION_MAX_LENGTH];
    return instruction_decode(bytes,
                              target_load(hit->thread->tid, hit->trapped.pc, bytes, sizeof bytes),
                              hit->trapped.pc, found);
}

static bool find_ending_at(const struct process *process, uint64_t end, struct instruction *found)
{
    return find_holder(process, end - 1, found) && instruction_end(found) == end;
}

static void blame(struct hit *hit, const struct instruction *instruction)
{
    hit->access = access_of(hit, instruction);
    hit->registers.pc = instruction->address;
    if (hit->access.pushes)
        hit->registers.general[REG_STACK] += sizeof(uint64_t);
}

// A jump may have led here, so what comes before need not be what has just run.
static bool may_have_touched(const struct hit *hit, const struct instruction *instruction,
                             struct range watched)
{
    const struct memory_access access = access_of(hit, instruction);
    const uint64_t sp = hit->trapped.general[REG_STACK];
    const struct range range = access.pushes ? (struct range){sp, sp + sizeof sp} : access.range;
    return access.kind != ACCESS_NONE && instruction->flow == FLOW_NEXT &&
           (range.start == range.end || access.knows_old || ranges_overlap(range, watched));
}

static void find_in_modules(struct hit *hit, struct range watched)
{
    const struct process *process = hit->thread->process;
    const uint64_t pc = hit->trapped.pc, sp = hit->trapped.general[REG_STACK];
    struct instruction instruction;
    uint64_t return_address = 0;
    if (hit->stack.length >= sizeof sp &&
        ranges_overlap((struct range){sp, sp + sizeof sp}, watched))
        memcpy(&return_address, hit->stack.bytes, sizeof return_address);
    if ((find_ending_at(process, pc, &instruction) &&
         may_have_touched(hit, &instruction, watched)) ||
        (find_holder(process, pc, &instruction) && access_of(hit, &instruction).repeats) ||
        (find_ending_at(process, return_address, &instruction) &&
         instruction_is_call(&instruction)))
        blame(hit, &instruction);
}

void hit_find_writer(struct hit *hit, struct range watched)
{
    const struct process *process = hit->thread->process;
    const struct displaced_slot *slot = hit->thread->slot;
    const uint64_t pc = hit->trapped.pc;
    struct stub_segment segment;
    struct instruction instruction;
    hit->registers = hit->trapped;
    hit->access = (struct memory_access){ACCESS_UNKNOWN, .vector = -1};
    if (slot &&
        (WATCHPOINT_TRAPS_EARLY ? pc == slot->code.free.start || pc == slot->code.trapping.start
                                : pc == slot->code.free.end || pc == slot->code.trapping.end)) {
        blame(hit, &slot->instruction);
    } else if (!code_contains(process, pc)) {
        if (!WATCHPOINT_TRAPS_EARLY)
            find_in_modules(hit, watched);
        else if (find_holder(process, pc, &instruction) || read_at_pc(hit, &instruction))
            blame(hit, &instruction);
    } else {
        const struct patch *patch =
            code_segment_at(process, WATCHPOINT_TRAPS_EARLY ? pc : pc - 1, &segment);
        hit->is_sondes = !patch || segment.kind != SEGMENT_INSTRUCTION;
        if (!hit->is_sondes) {
            const struct instruction displaced = patch_instruction(patch, segment.instruction);
            blame(hit, &displaced);
        } else if (code_is_shared(process, pc)) {
            hit->access.kind = ACCESS_READ;
        }
    }
    // Such a processor may also trap for a neighbour of what is watched.
    const struct range touched = hit->access.range;
    if (touched.end && !ranges_overlap(touched, watched) && WATCHPOINT_TRAPS_EARLY) {
        hit->is_sondes = true;
        hit->access.kind = ACCESS_READ;
    }
}
