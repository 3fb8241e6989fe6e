#include "disasm/aarch64/encoding.h"
#include "lang/aarch64/hook.h"
#include "trace/images/images.h"
#include "trace/patch/code.h"
#include "trace/patch/slots.h"
#include "trace/sources/sampling/registers.h"

enum { WORD = sizeof(uint64_t), LENGTH = INSTRUCTION_MAX_LENGTH };

struct registers registers_from_perf(const uint64_t words[PERF_REGISTER_COUNT])
{
    struct registers registers = {.pc = words[REG_COUNT]};
    memcpy(registers.general, words, sizeof registers.general);
    return registers;
}

// Whether the four registers of a guard are on the stack. A filter saves them too, and one that has
// missed still has them saved.
static bool has_saved(const struct stub_segment *segment, uint64_t pc)
{
    if (pc >= segment->guard)
        return pc > segment->save && pc <= segment->leave;
    return segment->placed->hook.filter.kind != FILTER_LUA_STATUS && pc > segment->range.start;
}

void registers_undo_stub(struct sample *sample, const struct patch *patch,
                         const struct stub_segment *segment, uint64_t pc)
{
    (void)patch;
    uint64_t *general = sample->registers.general;
    if (segment->kind != SEGMENT_HOOK || !has_saved(segment, pc))
        return;
    if (pc != segment->save + LENGTH && pc != segment->range.start + LENGTH)
        general[X30] = sample_word(sample, general[SP] + SAVED_X30);
    general[SP] += SAVED_SIZE;
}

// The call just before an address, if there is one.
static bool find_call(const struct sample *sample, uint64_t address, struct instruction *call)
{
    const struct image *image = images_at(sample->thread->process, address - LENGTH);
    const uint8_t *bytes =
        image ? module_bytes(image->module, address - LENGTH - image->bias, LENGTH) : NULL;
    return bytes && instruction_decode(bytes, LENGTH, address - LENGTH, call) &&
           instruction_is_call(call);
}

// /proc shows neither the frame pointer nor the link register, and the wrapper of a system call may
// keep its return address in that. If the thread is where it last stopped, they are taken to be as
// they were then, provided that the stack bears the frame pointer out.
void frame_pointer_recover(struct sample *sample)
{
    const struct registers *stopped = &sample->thread->context.cpu;
    uint64_t *general = sample->registers.general;
    struct instruction call;
    const bool is_same =
        stopped->general[SP] == general[SP] &&
        stopped->pc - sample->registers.pc + LENGTH <= 2 * (uint64_t)LENGTH &&
        find_call(sample, address_unsigned(sample_word(sample, stopped->general[X29] + WORD)),
                  &call);
    general[X29] = is_same ? stopped->general[X29] : 0;
    general[X30] = is_same ? stopped->general[X30] : 0;
}
