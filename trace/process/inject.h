// Has one thread of a held process make system calls. They run from code in padding that goes on to
// restore the thread by itself, and are driven by system-call stops, which raise no signal. So the
// thread comes to no harm if sonde is killed at any point.
#pragma once

#include "trace/linux/seccomp.h"
#include "trace/process/process.h"

#include <sys/syscall.h>

// The pad is the end of the vDSO, or failing that of another module's code. It is zero but while it
// is in use, and then starts with the string "sonde", which also names sonde's memory files.
enum { INJECTION_PAD_SIZE = 256 };
#define OWN_FILE_PREFIX "/memfd:sonde " // as /proc shows those

// Merely skipping a call would put the number -1 to the seccomp filters. Its stand-in is one that
// probe code makes anyway, with 0 for this argument so that it does nothing.
enum { STAND_IN_CALL = SYS_rt_sigprocmask, STAND_IN_SIZE = 3 };

struct injection_site {
    uint64_t pad;          // 0 if there is no room
    bool has_trapped_call; // a filter refused an injected call with SIGSYS
};

const struct injection_site *injection_of(const struct process *process);

void injection_set_pad(struct process *process, uint64_t pad);

struct injection {
    struct thread *thread;
    struct thread_context original;
    struct text volatile_registers;
    uint64_t mask, entry;
    bool has_run;
    const struct filter *filters;
    bool was_filtered; // a call was not made, because seccomp might have killed the process
    uint64_t rseq_slot, rseq;
    uint64_t scratch;
    uint8_t scratch_bytes[64];
};

bool injection_begin(struct injection *injection, struct process *process, struct error *error);
bool injection_begin_in(struct injection *injection, struct thread *thread, struct error *error);
void injection_end(struct injection *injection);
// Instead, leaves the thread to make one call once it is let go, and then to restore itself.
void injection_end_with(struct injection *injection, long number,
                        const uint64_t arguments[SYSTEM_CALL_ARGUMENTS]);

// Returns the result, or minus an errno.
int64_t injection_call(struct injection *injection, long number,
                       const uint64_t arguments[SYSTEM_CALL_ARGUMENTS]);
#define INJECT(injection, number, ...)                                                             \
    injection_call(injection, number, (const uint64_t[SYSTEM_CALL_ARGUMENTS]){__VA_ARGS__})

// Writable memory for a call's argument, whose contents are put back at the end; or 0.
uint64_t injection_borrow_stack(struct injection *injection, size_t size);

// Whether a pad is unused, or still holds what a killed sonde wrote there.
bool injection_pad_is_usable(int memory, uint64_t pad);
bool injection_pad_is_dirty(const struct process *process);
bool injection_pad_clear(const struct process *process);

void injection_on_stop(struct thread *thread, struct event event);
// Tells the user if an injected call is what has killed the thread.
void injection_on_death(const struct thread *thread, int status);
