// A thread may be running in the kernel when it is interrupted. A blocking write, or a read that
// would have been filled, then returns what it has done so far. sonde has the thread make further
// calls for the rest, and gives it their sum as the result.
#pragma once

#include "trace/kernel/tracee.h"
#include "trace/state.h"

struct transfer {
    const struct transfer_call *call; // NULL while none is being finished
    struct context interrupted;
    uint64_t done, asked;
};

// At a pause or the end of a call that began no sooner than `since`. Returns whether a transfer is
// short. Unless its timeout may be why, the thread is then set up to go on with it.
bool transfer_begin(struct transfer *transfer, struct thread *thread, uint64_t since);
// At any later stop. Returns whether the thread is to go on with it; if not, it has its result.
bool transfer_continue(struct transfer *transfer, struct thread *thread, struct event event);
