// The parts of the shared memory that sonde's tracer uses directly, rather than through the engine:
// the gate and the doorbell, what probe code knows of its process, and the head of a thread's
// block. shared.h has all the rest.
#pragma once

#include "base/util.h"
#include "lang/abi/cpu.h"

#include <stdatomic.h>

// The first words of the globals mapping, which all traced processes share.
struct engine_signals {
    // Probe code does nothing while this is GATE_CLOSED, which is what the kernel leaves in a
    // robust futex whose owner has died. exit() closes it too. The caller opens it. Probe code
    // reads it relaxed: it leads to no data, and only a hold can make sure that hooks have ended.
    _Atomic uint32_t gate;
    // A futex that probe code bumps and wakes after posting a request, and after exit(). The bump
    // is released, so that whoever hears it finds the cause.
    _Atomic uint32_t doorbell;
    uint64_t reserved[7]; // for the caller
};

enum { GATE_CLOSED = 0x40000000 };

enum { ANCESTORS_MAX = 32 };

struct process_facts {
    uint32_t pid, uid, gid;
    uint32_t ancestors[ANCESTORS_MAX]; // the parent first; ends at a 0
    char executable[64];
    int64_t errno_offset;   // of errno from the thread pointer, or 0 if that is not known
    int64_t clock_offset;   // by which its monotonic clock is ahead of sonde's
    uint64_t pointer_guard; // the address of what glibc mixes into a jmp_buf, or 0
    char arguments[1024];   // the command line, with blanks between its words
};

// The first `ARENA_RESERVED` bytes of an arena are the caller's, and the engine never touches them.
// The last `ARENA_SPARE` of those begin its first zone.
enum { ARENA_RESERVED = 16 << 20, ARENA_SPARE = LARGEST_PAGE_SIZE };

// The start of every block: the part that the code around a hook may use.
struct block_head {
    uint32_t mark;    // BLOCK_LIVE or BLOCK_MUTED; anything else means that it is no block
    uint32_t skipped; // counts the hooks that were passed over while it was muted
    // While the thread runs code outside its stub, this is where in the stub it will come back to.
    uint64_t stub_return;
    // The call that the hook has just entered is not to be made. Whoever acts on this clears it.
    uint64_t skips_call;
    uint64_t reserved[13]; // for the caller
};

enum { BLOCK_LIVE = 0x50de5a7e, BLOCK_MUTED = BLOCK_LIVE + 1 };

// Requests, from a thread that waits in probe code until it is answered or the gate closes.
// REQUEST_CHILL needs no answer: the thread goes on when its time is up.
enum request_kind {
    REQUEST_NONE,
    REQUEST_LOADER,
    REQUEST_ROUTE,
    REQUEST_HALT,
    REQUEST_CHILL,
    REQUEST_UNWIND_MAP,
};

// How many calls of breakpoint() one hook can report.
enum { HALT_CAUSES_MAX = 16 };
