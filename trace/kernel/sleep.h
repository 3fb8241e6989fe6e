// When a thread fell asleep, which the kernel shows only by way of its scheduler's clocks.
#pragma once

#include "base/util.h"

#include <sys/types.h>

struct sleep {
    uint64_t since; // by clock_now(), and never too early; 0 if the kernel does not say
    uint64_t runs;  // how often the thread had been scheduled
};

// Read it before stopping the thread, which makes it run.
struct sleep sleep_read(pid_t tid);
// For the thread once it has stopped: whether that is all that it has run for since.
bool sleep_lasted_until_stop(pid_t tid, struct sleep sleep);
