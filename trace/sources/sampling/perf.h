// A perf event on one thread's CPU clock. At each period the kernel copies the thread's registers
// and the top of its stack into a ring, without stopping it or interrupting a system call.
//
// A watchpoint is such a clock too. It ticks at each access, and its period is 1.
#pragma once

#include "disasm/cpu.h"

#include <sys/types.h>

enum { PERF_STACK_BYTES = 32000, PERF_SMALLEST_RING = 64 << 10, PERF_SAMPLE_BYTES = 32 << 10 };

struct perf_clock {
    int descriptor;
    uint8_t *mapping; // NULL while it is closed
    size_t ring_bytes;
};

struct perf_record {
    uint64_t time;      // on the event's clock
    uint64_t moment;    // on the monotonic clock
    uint64_t kernel_pc; // 0 in user mode
    uint32_t cpu;
    struct registers registers; // the user's, without the segment bases
    const uint8_t *stack;       // until the next record is read
    size_t stack_size;
};

// Whether sonde may sample itself. Fails with errno set.
bool perf_is_allowed(bool in_kernel);
// The ring is halved until it may be locked. Fails with errno set.
bool perf_open(struct perf_clock *clock, pid_t tid, uint64_t period, bool in_kernel,
               size_t ring_bytes);
// Likewise. The range is aligned to its size, and what the kernel does there is not seen.
bool perf_open_watchpoint(struct perf_clock *clock, pid_t tid, struct range range,
                          bool includes_reads, size_t stack_bytes, size_t ring_bytes);
// At each period from now on, the kernel is also to send the thread that signal, unless it is 0.
void perf_send_signals(const struct perf_clock *clock, pid_t tid, int signal);
void perf_close(struct perf_clock *clock);

uint64_t perf_unread_bytes(const struct perf_clock *clock);
// Returns false if there is no more.
bool perf_next(struct perf_clock *clock, struct perf_record *record);
uint64_t perf_time(const struct perf_clock *clock);
// The next sample comes a whole period from now.
void perf_set_period(const struct perf_clock *clock, uint64_t period);
