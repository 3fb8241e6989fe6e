// The watchpoints of each thread, and taking their hits. There are two ways to have them.
//
// A perf event ends with sonde's descriptor, so a thread survives whatever happens to sonde. Each
// hit leaves a sample in a ring. It also sends the thread a signal, only so that it stops for the
// clauses, and that is a signal which does nothing if sonde is not there to take it away.
//
// Where perf events are forbidden, ptrace sets the debug registers, if the mode allows that risk.
//
// Some processors trap before the instruction, and the kernel then steps past it. Nothing could
// stop the thread after that step without killing it if sonde were killed, so it stops before,
// "poised".
#pragma once

#include "trace/sources/watch/debug_registers.h"
#include "trace/sources/watch/hit.h"

// Chooses the way. Fails if there is none.
bool traps_check(struct process *process, struct error *error);
int traps_descriptor(const struct tracer *tracer);
void traps_clear_descriptor(const struct tracer *tracer);

// For a stopped thread. It has only those afterwards.
void traps_set(struct thread *thread, const struct debug_register *wanted, size_t count);
void traps_on_stop(struct thread *thread, struct event event);
// For one that has ended.
void traps_forget(struct thread *thread);

// Appends the hits of every access that any thread has made so far, and returns how many were lost.
// That takes a system call for each thread. Unless it `is_thorough`, it may leave out the latest.
uint64_t traps_collect(struct process *process, hit_vector *hits, bool is_thorough);
// Whether the instruction of each of those hits has either run, or is poised.
bool traps_are_at_rest(struct process *process);
bool traps_is_poised(const struct hit *hit);
// Its hits have fired, and it is about to be resumed.
void traps_end_poise(struct thread *thread);

struct coming_change {
    struct range range;
    uint64_t bits;
};

// What will show that the thread's poised instruction has run.
void traps_expect(struct thread *thread, struct coming_change change);

// Whether it has some that have not been collected, as far as is cheap to tell.
bool traps_have_news(const struct thread *thread);

bool traps_own_signal(struct thread *thread, const siginfo_t *info);
// Whether one of those is about to stop the thread.
bool traps_await_signal(const struct thread *thread);
// For a thread whose last hit has not stopped it yet: returns whether that still will.
bool traps_will_stop(struct thread *thread);
// For a held thread: takes away any such signal that it has blocked.
void traps_discard_signals(struct thread *thread);
