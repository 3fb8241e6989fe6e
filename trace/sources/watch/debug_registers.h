// The processor's watchpoints as ptrace sets them, in one stopped thread. They outlive a tracer
// that is killed, and their SIGTRAP is then fatal.
#pragma once

#include "base/util.h"

#include <sys/types.h>

enum { DEBUG_REGISTERS = 4 };

// What one of them watches. The range is of 1, 2, 4 or 8 bytes, and aligned to that.
struct debug_register {
    struct range range;
    bool includes_reads;
};

// Clears the rest. Fails with errno set.
bool debug_registers_set(pid_t tid, const struct debug_register *wanted, size_t count);
// A bit for each that has trapped since this was last called.
unsigned debug_registers_take_hits(pid_t tid);
