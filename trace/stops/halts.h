// Halts a thread at a hook, for the shell: it stays stopped while the rest of its process runs. A
// chill() that cannot be spent in probe code is a halt too, which nobody is told of.
//
// A halted thread has two sets of registers. Those that the user sees are the ones that it would
// have at the site with no probe there. Those in the kernel are ready to go on from just after the
// hooks, in the stub or a slot, so the thread needs nothing more from a sonde that dies. The second
// set is made from the first again whenever the patches change.
#pragma once

#include "lang/engine/engine.h"

#include <sys/types.h>

struct placed_hook;
struct process;
struct thread;
struct tracer;

struct halt_report {
    pid_t pid, tid;
    struct halt_cause causes[HALT_CAUSES_MAX];
    size_t cause_count;
    uint64_t chill;
};

// Whether the thread waits in probe code to be halted, or is chilled there in the way of a hold.
bool halts_is_asking(const struct thread *thread);

// Each of these returns whether it has halted the thread, which must then not be resumed.
// The first is for a thread that is asking, at a pause. The second is for one whose clause ran at
// an event of the kernel's, at a pause or the entry of a system call.
bool halts_on_request(struct thread *thread);
bool halts_on_pause(struct thread *thread);
// With the registers of a hook of a stub that has run.
bool halts_after_hook(struct thread *thread, const struct placed_hook *placed);
// For a thread that a watchpoint has stopped at an instruction of the target's, wherever that is.
bool halts_after_instruction(struct thread *thread);
// With registers that are the target's own.
bool halts_take(struct thread *thread, bool hooks_have_run);

// Halts the other threads of a held process.
void halts_keep_bystanders(struct process *process);
// Gives the kernel registers that suit the patches as they now are.
void halts_place(struct thread *thread);
void halts_resume(struct thread *thread);
// Resumes the threads whose chills are over, and returns when to be called again.
uint64_t halts_end_chills(struct tracer *tracer);
void halts_resume_all(struct process *process);
void halts_on_thread_end(struct thread *thread);

// For a halted thread.
void halts_set_registers(struct thread *thread, const struct registers *registers);

// Takes the oldest halt that nobody has been told of.
bool halts_next_report(struct tracer *tracer, struct halt_report *report);

struct halt_queue {
    VECTOR(struct halt_report) reports; // the oldest first
    bool has_news;                      // a thread of an interactive session has halted or ended
};

const struct halt_queue *halts_of(const struct tracer *tracer);

void halts_clear_news(struct tracer *tracer);
