#include "trace/process/doorbell.h"

#include "base/clock.h"

#include <errno.h>
#include <linux/futex.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/eventfd.h>
#include <sys/syscall.h>
#include <unistd.h>

_Static_assert(GATE_CLOSED == FUTEX_OWNER_DIED, "the kernel closes the gate");

struct doorbell {
    struct engine_signals *signals; // NULL until it is opened
    int rung;
    atomic_bool is_closing;
    bool is_abandoned;
    pthread_t listener;
    // The gate is the one lock on the tracing thread's robust list.
    struct robust_list_head locks;
    struct robust_list gate_lock;
    struct robust_list_head *former_locks;
};

// The word is the target's to scribble on, so no wait for it is unbounded.
static void *listen_for_bell(void *argument)
{
    struct doorbell *doorbell = argument;
    const struct timespec longest_wait = clock_timespec(SECOND);
    _Atomic uint32_t *bell = &doorbell->signals->doorbell;
    for (uint32_t heard = 0; !doorbell->is_closing;) {
        syscall(SYS_futex, bell, FUTEX_WAIT, heard, &longest_wait);
        const uint32_t now = atomic_load_explicit(bell, memory_order_acquire);
        if (now != heard)
            eventfd_write(doorbell->rung, 1);
        heard = now;
    }
    return NULL;
}

static void set_gate(struct engine_signals *signals, uint32_t value)
{
    atomic_store_explicit(&signals->gate, value, memory_order_release);
}

static bool open_gate(struct doorbell *doorbell)
{
    size_t size;
    doorbell->gate_lock.next = &doorbell->locks.list;
    doorbell->locks.list.next = &doorbell->gate_lock;
    doorbell->locks.futex_offset =
        (long)((uintptr_t)&doorbell->signals->gate - (uintptr_t)&doorbell->gate_lock);
    if (syscall(SYS_get_robust_list, 0, &doorbell->former_locks, &size) ||
        syscall(SYS_set_robust_list, &doorbell->locks, sizeof doorbell->locks))
        return false;
    set_gate(doorbell->signals, syscall(SYS_gettid));
    return true;
}

static void close_gate(struct doorbell *doorbell)
{
    set_gate(doorbell->signals, GATE_CLOSED);
    syscall(SYS_set_robust_list, doorbell->former_locks, sizeof doorbell->locks);
}

static void shut(struct doorbell *doorbell)
{
    if (!doorbell->signals)
        return;
    close_gate(doorbell);
    doorbell->is_closing = true;
    atomic_fetch_add_explicit(&doorbell->signals->doorbell, 1, memory_order_release);
    syscall(SYS_futex, &doorbell->signals->doorbell, FUTEX_WAKE, INT32_MAX);
    pthread_join(doorbell->listener, NULL);
    release_fd(&doorbell->rung);
}

PRIVATE_DATA(tracer, struct doorbell, doorbell_of, shut(data))

bool doorbell_open(struct tracer *tracer, struct engine_signals *signals, struct error *error)
{
    struct doorbell *doorbell = doorbell_of(tracer);
    doorbell->signals = signals;
    doorbell->rung = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (doorbell->rung >= 0 && open_gate(doorbell)) {
        const int failure = pthread_create(&doorbell->listener, NULL, listen_for_bell, doorbell);
        if (!failure)
            return true;
        close_gate(doorbell);
        errno = failure;
    }
    error_set_errno(error, "cannot listen for the target");
    release_fd(&doorbell->rung);
    doorbell->signals = NULL;
    return false;
}

int doorbell_descriptor(const struct tracer *tracer)
{
    return doorbell_of(tracer)->signals ? doorbell_of(tracer)->rung : -1;
}

// The gate is acquired, so that if exit() has closed it, the exit is seen too.
bool doorbell_mend_gate(const struct tracer *tracer)
{
    struct engine_signals *signals = doorbell_of(tracer)->signals;
    if (!signals || doorbell_of(tracer)->is_abandoned ||
        atomic_load_explicit(&signals->gate, memory_order_acquire) == syscall(SYS_gettid) ||
        engine_has_exited(tracer->engine))
        return false;
    set_gate(signals, syscall(SYS_gettid));
    return true;
}

void doorbell_abandon_gate(struct tracer *tracer)
{
    struct doorbell *doorbell = doorbell_of(tracer);
    if (!doorbell->signals || doorbell->is_abandoned)
        return;
    doorbell->is_abandoned = true;
    set_gate(doorbell->signals, GATE_CLOSED);
    tracer_notify(tracer, "no probe in code fires from here on, since a process that sonde may not "
                          "touch has the same probes; run sonde as root");
    tracer_note_failure(tracer);
}
