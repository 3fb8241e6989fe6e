// Hooks of sonde's own, on the C library's ways of changing what sonde must know about a process
// before it next acts: the handlers of the signals that it may force, and the seccomp filters.
//
// A lookout only has the thread's next system calls watched, since what the kernel is given is
// exact.
#pragma once

#include "trace/state.h"

// Those that the image should have now.
void lookouts_choose(const struct process *process, const struct image *image,
                     lookout_place_vector *places);
// Marks the images that have to be planned again, because the process needs more of them.
void lookouts_review(struct process *process);

// For a thread that has reached one, and will be resumed before it goes on.
void lookouts_on_hit(struct thread *thread);
void lookouts_on_system_call(struct thread *thread);
