// The one look at a thread that /proc does not offer.
#pragma once

#include "tests/live/support/test.h"

#include <sys/types.h>

// Stops an untraced thread for a moment, without its noticing. 0 if the thread has ended.
uint64_t thread_block_register(struct test *test, pid_t tid);
