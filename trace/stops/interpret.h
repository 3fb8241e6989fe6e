// Runs hooks and sonde's own probes in the interpreter, against a live process. They work on the
// same state as the native code in the target does, so a call may enter by one and leave by the
// other.
#pragma once

#include "lang/engine/engine.h"
#include "trace/plan/patch.h"
#include "trace/process/process.h"

// For a thread that is stopped with the registers that the hook should see. A clause may change
// those, and the caller stores them. These two return whether it has skipped the call that was
// being entered, and so has moved the thread on.
bool interpret_hook(struct thread *thread, const struct placed_hook *placed);
bool interpret_edge(struct thread *thread, const struct patch *patch, enum edge edge);
// Does that for a hook that has run in the target.
void interpret_skip_call(struct thread *thread, const struct hook *hook);

struct overridden {
    bool is_made, skips_call;
    int64_t call_result; // of a system call; that of a function is in the registers
};

// With other registers than the thread's. Unless the caller `can_override`, override() faults.
struct overridden interpret_hook_with(struct thread *thread, const struct hook *hook,
                                      struct registers *registers, bool can_override);

// For a thread at a breakpoint whose hooks have run: sets it up to run the instruction.
// It is left at the breakpoint if there is no slot for that just now.
void interpret_displaced(struct thread *thread, const struct patch *patch);

// What a profile or watch probe sees of a thread.
struct sampled {
    const struct registers *registers;
    struct memory_reader memory; // with no `read`, the thread is stopped there, outside probe code
    const uint32_t *cpu;         // or NULL
    struct sample_arguments arguments;
    // The thread has stopped just before it writes there, and clauses see that as done.
    struct range written;
    const uint64_t *new_bits; // or NULL if they are not known
};

void interpret_sample(struct thread *thread, const struct probe *probe,
                      const struct sampled *sampled);
// BEGIN, END or a tick. Pointers are read in the first target.
void interpret_probe(struct tracer *tracer, const struct probe *probe);
// These end the open calls of a thread that is exiting, and of a held process that sonde is
// leaving.
void interpret_thread_end(struct thread *thread);
void interpret_process_end(struct process *process);
