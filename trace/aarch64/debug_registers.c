#include "trace/sources/watch/debug_registers.h"

#include <errno.h>

// ptrace's watchpoints trap before their instruction, over and over unless the tracer steps past it
// each time. perf's need no such help, so only those are used.
bool debug_registers_set(pid_t tid, const struct debug_register *wanted, size_t count)
{
    (void)tid, (void)wanted;
    errno = EOPNOTSUPP;
    return count == 0;
}

unsigned debug_registers_take_hits(pid_t tid)
{
    (void)tid;
    return 0;
}
