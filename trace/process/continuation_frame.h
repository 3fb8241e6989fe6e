// The code and the stack frame of a continuation; see trace/process/continuation.h. The code is the
// same for every thread, and pops all that it needs. From the top of the stack:
//
//     outcome     of the call that is being made
//     call        \ only if a second call
//     outcome     / is to follow
//     data        that the calls' arguments point to
//     origin      the interrupted call's number and arguments, the flags, and where to go on
//     red zone
#pragma once

#include "disasm/assembler.h"
#include "trace/process/context.h"

// What the thread is given for a call's result R.
struct continued_call {
    struct system_call call;
    int64_t whole;   // if R is this, the second call is made instead
    int64_t done;    // is added to a positive R, and unless it is 0, stands in for an error
    int64_t if_zero; // stands in for 0
};

// Each takes a whole number of STACK_GRAIN.
struct stacked_outcome {
    int64_t whole, done, if_zero;
    uint64_t origin;
};

struct stacked_origin {
    struct system_call call;
    uint64_t flags, pc;
};

enum { CONTINUATION_MOST_CALLS = 2, CONTINUATION_MOST_BYTES = 384 };

// It is built downwards from the end of `bytes`.
struct continuation_frame {
    uint64_t origin, top; // addresses in the process
    size_t size;
    uint8_t bytes[CONTINUATION_MOST_BYTES];
};

// It starts with its system call instruction.
void continuation_emit(struct assembler *as);
struct thread;
// Whether that code can bring the thread back to where it is, with no loss.
bool continuation_can_return(const struct thread *thread);

// For a thread that is stopped at the end of a call.
void continuation_frame_init(struct continuation_frame *frame,
                             const struct thread_context *interrupted);
// Returns the address that the data will have.
uint64_t continuation_frame_add(struct continuation_frame *frame, const void *data, size_t size);
// Completes the frame, and sets the context up to make the first call with the code at `pc`.
void continuation_frame_finish(struct continuation_frame *frame, const struct continued_call *calls,
                               size_t count, uint64_t pc, struct thread_context *context);

static inline const uint8_t *continuation_frame_bytes(const struct continuation_frame *frame)
{
    return frame->bytes + sizeof frame->bytes - frame->size;
}

// For a thread just before or after the code's system call: makes the context that of the
// interrupted call's end, with the call's `done` as its result.
bool continuation_frame_unwind(struct memory_reader memory, struct thread_context *context);
