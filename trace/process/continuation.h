// A continuation finishes a system call that one of sonde's stops has cut short. It is a few
// instructions in padding, which make one or two further calls as a frame on the thread's stack
// describes them, and then go back with the registers that the whole call would have left.
//
// It needs no tracer, so the thread comes to no harm if sonde leaves or is killed meanwhile. The
// frame has all of its state, so a later sonde can take over.
#pragma once

#include "trace/process/continuation_frame.h"
#include "trace/process/process.h"

struct continuation_site {
    uint64_t pad;      // 0 if there is no room
    bool is_inherited; // an earlier sonde left the code there
};

const struct continuation_site *continuation_of(const struct process *process);

// With no parent, the process has no pad, as after an exec.
void continuation_inherit(struct process *process, const struct process *parent);
// The process takes it unless it is in some other use.
void continuation_offer_pad(struct process *process, uint64_t pad);

// Sets a thread up to run one. Fails, having changed nothing that matters, if the process has no
// room for the code or the stack has none for the frame.
bool continuation_start(struct thread *thread, struct continuation_frame *frame,
                        const struct continued_call *calls, size_t count);
// Only puts the frame on the thread's stack, for the sake of its data.
bool continuation_write_frame(const struct thread *thread, const struct continuation_frame *frame);
// Whether the address is just before or after a continuation's system call.
bool continuation_is_at_call(const struct process *process, uint64_t pc);
// The registers as they would be in the interrupted call, for showing where a thread is.
void continuation_hide(const struct process *process, struct memory_reader memory,
                       struct registers *registers);

bool continuation_contains(const struct process *process, uint64_t address);
// After a detach: takes the code out, or tells the user that the thread `user` still needs it.
void continuation_remove(const struct process *process, pid_t user);
