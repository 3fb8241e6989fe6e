// A sample's registers, from each of the places that give some.
#pragma once

#include "trace/linux/activity.h"
#include "trace/patch/stub.h"
#include "trace/sources/sampling/sample.h"

struct registers registers_from_perf(const uint64_t words[PERF_REGISTER_COUNT]);
// Those that a blocked thread does not show are 0.
struct registers registers_from_blockage(const struct blockage *blockage);

static inline uint64_t registers_sp(const struct registers *registers)
{
    return registers->general[REG_STACK];
}

// What an unwinder would find just below the stack pointer, where perf copies nothing. It looks
// there only in an epilogue, for a frame pointer that has just been popped.
static inline uint64_t registers_last_popped(const struct registers *registers)
{
    return registers->general[REG_FRAME];
}

// Moves a sample that is in a stub, a slot or the runtime to the instruction that was probed.
// Returns false if the frame pointer has been lost on the way.
bool registers_leave_probe_code(struct sample *sample);

// /proc shows a sleeping thread's stack pointer and pc, but not the frame pointer, without which a
// walk ends at the first function that uses one.
// Sets it in the sample if it is needed, and the stack bears a value out. Otherwise it is 0.
void frame_pointer_recover(struct sample *sample);

// Each processor has the rest.

// Takes back what a stub has done to the registers by `pc`, which is in that segment.
void registers_undo_stub(struct sample *sample, const struct patch *patch,
                         const struct stub_segment *segment, uint64_t pc);
