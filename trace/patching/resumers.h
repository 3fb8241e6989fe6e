// Finds where the threads of a held process may resume, other than where they are: under signal
// handlers that are running, and in goroutines and coroutines that have been preempted. Stale words
// on a stack can only add to the answer.
#pragma once

#include "trace/state.h"

typedef VECTOR(struct interrupted) interrupted_vector;

void resumers_signal_frames(const struct thread *thread, const struct maps *maps,
                            interrupted_vector *frames);
// Sorted.
void resumers_find(const struct process *process, address_vector *addresses);
// False for a Go program whose goroutines cannot be found.
bool resumers_are_knowable(const struct image *image);
