#include "trace/sources/watch/debug_registers.h"

#include <errno.h>
#include <sys/ptrace.h>
#include <sys/user.h>

enum { STATUS = 6, CONTROL = 7 };

static size_t place_of(size_t number)
{
    return offsetof(struct user, u_debugreg) + number * sizeof(uint64_t);
}

static bool poke(pid_t tid, size_t number, uint64_t value)
{
    return ptrace(PTRACE_POKEUSER, tid, place_of(number), value) == 0;
}

// The kernel checks a new address against the old length, so those are cleared first.
bool debug_registers_set(pid_t tid, const struct debug_register *wanted, size_t count)
{
    enum { WRITES = 1, READS_AND_WRITES = 3 };
    static const uint64_t lengths[] = {[1] = 0, [2] = 1, [4] = 3, [8] = 2};
    uint64_t control = 0;
    bool ok = poke(tid, CONTROL, 0);
    for (size_t i = 0; ok && i < count; i++) {
        const uint64_t kind = wanted[i].includes_reads ? READS_AND_WRITES : WRITES;
        const uint64_t length = lengths[wanted[i].range.end - wanted[i].range.start];
        control |= UINT64_C(1) << 2 * i | (kind | length << 2) << (16 + 4 * i);
        ok = poke(tid, i, wanted[i].range.start);
    }
    return ok && poke(tid, CONTROL, control);
}

unsigned debug_registers_take_hits(pid_t tid)
{
    errno = 0;
    const long status = ptrace(PTRACE_PEEKUSER, tid, place_of(STATUS), NULL);
    return !errno && poke(tid, STATUS, 0) ? status & ((1 << DEBUG_REGISTERS) - 1) : 0;
}
