// The pieces of machine code that stub.c puts together. Each processor has a stub.c that emits
// them. `park` is as in a struct stub_environment.
#pragma once

#include "trace/patch/stub.h"

// A hook's guard and body, with their addresses noted in the segment. If the hook may skip its
// call, this returns the jump that it then takes, which must land on what the second emits.
struct pending_jump stub_emit_guarded(struct assembler *as,
                                      const struct stub_environment *environment,
                                      struct stub_segment *segment);
void stub_emit_skipped(struct assembler *as, struct stub_segment *segment);

// Until there is a program, the only hook is at the loader's entry, and it has no code to run. It
// makes a harmless system call, at which a tracer can stop the thread within the segment. That
// changes only registers that any call may.
void stub_emit_notice(struct assembler *as);

// Any instruction but a direct jump or a branch; of a call, all but its jump.
void stub_emit_instruction(struct assembler *as, uint64_t park,
                           const struct instruction *instruction);

// In a stub, a way out is one instruction, so a thread is never part-way in it. So are the returns
// and indirect jumps of stub_emit_instruction().
void stub_emit_exit(struct assembler *as, uint64_t park, uint64_t destination);
void stub_emit_call_exit(struct assembler *as, uint64_t park, const struct instruction *call);
// From a function's entry to its caller.
void stub_emit_return(struct assembler *as, uint64_t park);

void stub_emit_rewind(struct assembler *as, const struct window *window);
