#include "trace/sources/sampling/registers.h"

#include "trace/images/images.h"
#include "trace/patch/code.h"
#include "trace/patch/slots.h"

#include <string.h>

struct registers registers_from_perf(const uint64_t words[PERF_REGISTER_COUNT])
{
    enum { PC = 8, FLAGS, FIRST_NUMBERED };
    static const enum reg named[] = {RAX, RBX, RCX, RDX, RSI, RDI, RBP, RSP};
    struct registers registers = {.pc = words[PC], .flags = words[FLAGS]};
    for (size_t i = 0; i < COUNT_OF(named); i++) {
        registers.general[named[i]] = words[i];
        registers.general[R8 + i] = words[FIRST_NUMBERED + i];
    }
    return registers;
}

// How far a hook has moved the stack pointer, as trace/x86_64/stub.c lays it out.
static uint64_t hook_depth(const struct stub_segment *segment, uint64_t pc)
{
    const uint64_t red_zone =
        convention_has_go_stack(segment->placed->hook.convention) ? 0 : RED_ZONE;
    if (pc <= segment->guard || pc > segment->leave)
        return 0;
    if (pc == segment->save || pc == segment->leave)
        return red_zone;
    return red_zone + sizeof(uint64_t);
}

void registers_undo_stub(struct sample *sample, const struct patch *patch,
                         const struct stub_segment *segment, uint64_t pc)
{
    if (segment->kind == SEGMENT_HOOK) {
        sample->registers.general[RSP] += hook_depth(segment, pc);
        return;
    }
    const struct instruction instruction = patch_instruction(patch, segment->instruction);
    if (segment->kind == SEGMENT_REWIND
            ? patch->window.is_call
            : instruction_is_call(&instruction) &&
                  (segment->kind == SEGMENT_EXIT || pc != segment->range.start))
        sample->registers.general[RSP] += sizeof(uint64_t); // it has pushed its return address
}

enum { WORD = sizeof(uint64_t), LONGEST_PROLOGUE = 48, LARGEST_SEARCH = 64 << 10 };

static bool decode(const struct image *image, uint64_t address, size_t size,
                   struct instruction *instruction)
{
    const uint8_t *bytes = module_bytes(image->module, address - image->bias, size);
    return bytes && instruction_decode(bytes, size, address, instruction);
}

// The bytes that a push or a `sub rsp, N` takes from the stack.
static uint64_t growth(const struct instruction *instruction)
{
    const uint8_t *bytes = instruction->bytes;
    uint32_t wide;
    if ((bytes[bytes[0] == 0x41] & 0xf8) == 0x50)
        return WORD;
    if (memcmp(bytes, "\x48\x83\xec", 3) == 0)
        return bytes[3];
    if (memcmp(bytes, "\x48\x83\xc4\x80", 4) == 0) // add rsp, -128
        return 128;
    memcpy(&wide, bytes + 3, sizeof wide);
    return memcmp(bytes, "\x48\x81\xec", 3) == 0 ? wide : 0;
}

// From the stack pointer up to the frame pointer, unless the function allocates more later.
static uint64_t frame_size(const struct image *image, uint64_t start, uint64_t pc)
{
    struct instruction instruction;
    uint64_t size = 0, at = start;
    bool has_frame = false;
    for (size_t i = 0;
         i < LONGEST_PROLOGUE && at < pc && decode(image, at, INSTRUCTION_MAX_LENGTH, &instruction);
         i++, at += instruction.length) {
        if (has_frame && instruction.flow != FLOW_NEXT)
            break;
        size += has_frame ? growth(&instruction) : 0;
        has_frame |= memcmp(instruction.bytes, "\x48\x89\xe5", 3) == 0; // mov rbp, rsp
    }
    return size;
}

enum evidence { FOLLOWS_NO_CALL, FOLLOWS_SOME_CALL, FOLLOWS_ITS_CALL };

// Whether the word above a supposed frame record is where the function at `start` would return.
static enum evidence evidence_at(struct sample *sample, uint64_t record, uint64_t start)
{
    enum { SHORTEST_CALL = 2, LONGEST_CALL = 8 };
    const uint64_t address = sample_word(sample, record + WORD);
    const struct image *image = images_at(sample->thread->process, address);
    enum evidence evidence = FOLLOWS_NO_CALL;
    for (size_t length = SHORTEST_CALL; image && length <= LONGEST_CALL; length++) {
        struct instruction call;
        if (!decode(image, address - length, length, &call) || call.length != length ||
            !instruction_is_call(&call))
            continue;
        if (call.flow == FLOW_CALL && call.target == start)
            return FOLLOWS_ITS_CALL;
        evidence = FOLLOWS_SOME_CALL;
    }
    return evidence;
}

// A stack is littered with the records of calls that have returned. So one is believed only where
// the prologue puts it, where the thread last had it, or if it is of a call to this very function.
static uint64_t find_record(struct sample *sample, uint64_t pc, uint64_t sp)
{
    const struct image *image = images_at(sample->thread->process, pc);
    const struct function *function =
        image ? module_function_at(image->module, pc - 1 - image->bias) : NULL;
    if (!function)
        return 0;
    const uint64_t start = function->range.start + image->bias;
    const struct registers *stopped = &sample->thread->context.cpu;
    const uint64_t lowest = sp + frame_size(image, start, pc);
    if (evidence_at(sample, lowest, start) == FOLLOWS_ITS_CALL)
        return lowest;
    if (stopped->pc == sample->registers.pc &&
        stopped->general[RSP] == sample->registers.general[RSP] &&
        stopped->general[RBP] >= lowest && evidence_at(sample, stopped->general[RBP], start))
        return stopped->general[RBP];
    if (evidence_at(sample, lowest, start))
        return lowest;
    // Go's runtime has tables for its frames, so here its stack ends, or goes on elsewhere.
    if (module_is_go(image->module) && string_starts_with(function->name ?: "", "runtime."))
        return 0;
    for (uint64_t record = lowest; record < lowest + LARGEST_SEARCH; record += WORD)
        if (evidence_at(sample, record, start) == FOLLOWS_ITS_CALL)
            return record;
    return 0;
}

void frame_pointer_recover(struct sample *sample)
{
    uint64_t *frame_pointer = &sample->registers.general[RBP];
    struct stack_frame last;
    *frame_pointer = 0;
    const enum stack_end end = sample_walk(sample, &last);
    const struct image *image = images_at(sample->thread->process, last.pc);
    const bool is_go = image && module_is_go(image->module);
    // A frame that has its own frame pointer did not fail for want of this.
    // Without unwind tables, a null one looks like the end of the stack.
    if (!last.pc || last.general[RBP] || (end != STACK_BROKEN && !is_go))
        return;
    *frame_pointer = find_record(sample, last.pc, last.sp);
    // A function with no frame of its own leaves its caller's in place.
    if (!*frame_pointer && !last.returns)
        *frame_pointer = find_record(sample, sample_word(sample, last.sp), last.sp + WORD);
}
