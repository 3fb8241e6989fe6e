#include "trace/stops/waits.h"

#include "base/clock.h"
#include "trace/images/facts.h"
#include "trace/images/images.h"
#include "trace/linux/memory.h"
#include "trace/patch/block_finder.h"
#include "trace/process/confinement.h"
#include "trace/process/continuation.h"

#include <errno.h>
#include <limits.h>
#include <linux/futex.h>
#include <poll.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/time.h>

#define LOOK_INTERVAL (20 * MILLISECOND)

struct wait_schedule {
    uint64_t next_deadline, next_look;
    size_t looks;       // at sleeping threads, in turn
    pid_t last_spawner; // whom a SIGCHLD is likely to wake
    scheduler_clocks clocks;
};

READABLE_DATA(thread, struct thread_wait, waits_of, wait_of)
PRIVATE_DATA(tracer, struct wait_schedule, schedule_of, vector_deinit(&data->clocks))

uint64_t waits_sleep_began(const struct thread *thread, struct sleep sleep)
{
    return sleep_began(sleep, &schedule_of(thread->process->tracer)->clocks);
}

void waits_on_spawn(const struct thread *thread)
{
    schedule_of(thread->process->tracer)->last_spawner = thread->tid;
}

void waits_on_unwatched(struct thread *thread)
{
    wait_of(thread)->entered_at = 0;
}

void waits_reconsider(struct tracer *tracer)
{
    schedule_of(tracer)->next_deadline = 0;
}

enum timeout_kind {
    TIMEOUT_NONE,
    TIMEOUT_MILLISECONDS, // the argument is an int
    TIMEOUT_TIMESPEC,     // the argument points to one
    TIMEOUT_FUTEX,        // likewise, but only FUTEX_WAIT's is relative
    TIMEOUT_RING,         // the argument points to a struct ring_wait, if the flags say so
    TIMEOUT_RECEIVE,      // the argument is a socket, which has it as an option
    TIMEOUT_SEND,
};

enum { SYSTEM_CALL_EPOLL_PWAIT2 = 441 }; // older headers lack it

// io_uring_getevents_arg, which they lack too.
struct ring_wait {
    uint64_t others[2], timespec;
};

// The calls of signal(7)'s list, and their newer kin. None has had an effect when it gives EINTR.
static const struct interruptible_call {
    long number;
    enum timeout_kind timeout;
    uint8_t argument;
    int timed_out;   // its result
    bool is_resumed; // the kernel resumes it itself, but by having the thread call restart_syscall
} calls[] = {
#ifdef SYS_poll
    {SYS_poll, TIMEOUT_MILLISECONDS, 2, 0, true},
    {SYS_epoll_wait, TIMEOUT_MILLISECONDS, 3, 0, false},
#endif
    {SYS_epoll_pwait, TIMEOUT_MILLISECONDS, 3, 0, false},
    {SYSTEM_CALL_EPOLL_PWAIT2, TIMEOUT_TIMESPEC, 3, 0, false},
    {SYS_semop, TIMEOUT_NONE, 0, 0, false},
    {SYS_semtimedop, TIMEOUT_TIMESPEC, 3, -EAGAIN, false},
    {SYS_rt_sigtimedwait, TIMEOUT_TIMESPEC, 2, -EAGAIN, false},
    {SYS_io_getevents, TIMEOUT_TIMESPEC, 4, 0, false},
    {SYS_io_pgetevents, TIMEOUT_TIMESPEC, 4, 0, false},
    {SYS_io_uring_enter, TIMEOUT_RING, 4, -ETIME, false},
    {SYS_read, TIMEOUT_RECEIVE, 0, -EAGAIN, false},
    {SYS_readv, TIMEOUT_RECEIVE, 0, -EAGAIN, false},
    {SYS_preadv2, TIMEOUT_RECEIVE, 0, -EAGAIN, false},
    {SYS_splice, TIMEOUT_RECEIVE, 0, -EAGAIN, false},
    {SYS_recvfrom, TIMEOUT_RECEIVE, 0, -EAGAIN, false},
    {SYS_recvmsg, TIMEOUT_RECEIVE, 0, -EAGAIN, false},
    {SYS_recvmmsg, TIMEOUT_RECEIVE, 0, -EAGAIN, false},
    {SYS_accept, TIMEOUT_RECEIVE, 0, -EAGAIN, false},
    {SYS_accept4, TIMEOUT_RECEIVE, 0, -EAGAIN, false},
    {SYS_write, TIMEOUT_SEND, 0, -EAGAIN, false},
    {SYS_writev, TIMEOUT_SEND, 0, -EAGAIN, false},
    {SYS_pwritev2, TIMEOUT_SEND, 0, -EAGAIN, false},
    {SYS_sendto, TIMEOUT_SEND, 0, -EAGAIN, false},
    {SYS_sendmsg, TIMEOUT_SEND, 0, -EAGAIN, false},
    {SYS_sendmmsg, TIMEOUT_SEND, 0, -EAGAIN, false},
    {SYS_sendfile, TIMEOUT_SEND, 0, -EAGAIN, false},
    {SYS_connect, TIMEOUT_SEND, 0, -EINPROGRESS, false},
    {SYS_nanosleep, TIMEOUT_TIMESPEC, 0, 0, true},
    {SYS_clock_nanosleep, TIMEOUT_TIMESPEC, 2, 0, true},
    {SYS_futex, TIMEOUT_FUTEX, 3, -ETIMEDOUT, true},
};

static const struct interruptible_call *find_any_call(long number)
{
    for (size_t i = 0; i < COUNT_OF(calls); i++)
        if (calls[i].number == number)
            return &calls[i];
    return NULL;
}

static const struct interruptible_call *find_call(long number)
{
    const struct interruptible_call *call = find_any_call(number);
    return call && !call->is_resumed ? call : NULL;
}

// A seccomp filter may forbid restart_syscall, which a program that is never stopped does not need.
static bool may_die_of_resuming(struct thread *thread)
{
    return context_result(&thread->context) == -ERESTART_RESTARTBLOCK &&
           find_any_call(thread->context.system_call) &&
           !confinement_allows(thread, SYS_restart_syscall);
}

static uint64_t nanoseconds(int64_t seconds, uint64_t more)
{
    enum { TOO_FAR_TO_MATTER = 1 << 30 };
    return seconds >= 0 && seconds < TOO_FAR_TO_MATTER ? seconds * SECOND + more : NEVER;
}

static uint64_t socket_timeout(pid_t pid, int descriptor, int option)
{
    SCOPED_FD int copy = target_copy_descriptor(pid, descriptor);
    struct timeval timeout;
    socklen_t size = sizeof timeout;
    if (getsockopt(copy, SOL_SOCKET, option, &timeout, &size) || !timerisset(&timeout))
        return NEVER;
    return nanoseconds(timeout.tv_sec, timeout.tv_usec * MICROSECOND);
}

static bool read_ring_wait(const struct thread *thread, uint64_t address, struct ring_wait *wait)
{
    enum { FLAGS = 3, EXT_ARG = 1 << 3, ABS_TIMER = 1 << 5, EXT_ARG_REG = 1 << 6 };
    const uint64_t flags = context_argument(&thread->context, FLAGS);
    return (flags & (EXT_ARG | ABS_TIMER | EXT_ARG_REG)) == EXT_ARG &&
           target_load(thread->tid, address, wait, sizeof *wait) == sizeof *wait;
}

static uint64_t read_timespec(const struct thread *thread, uint64_t address)
{
    struct timespec span;
    return address && target_load(thread->tid, address, &span, sizeof span) == sizeof span
               ? nanoseconds(span.tv_sec, span.tv_nsec)
               : NEVER;
}

static uint64_t timeout_of(const struct thread *thread, const struct interruptible_call *call)
{
    const uint64_t argument = context_argument(&thread->context, call->argument);
    struct ring_wait ring;
    switch (call->timeout) {
    case TIMEOUT_MILLISECONDS:
        return (int)argument < 0 ? NEVER : (uint32_t)argument * MILLISECOND;
    case TIMEOUT_TIMESPEC:
        return read_timespec(thread, argument);
    case TIMEOUT_FUTEX:
        return ((int)context_argument(&thread->context, 1) & FUTEX_CMD_MASK) == FUTEX_WAIT
                   ? read_timespec(thread, argument)
                   : NEVER;
    case TIMEOUT_RING:
        return read_ring_wait(thread, argument, &ring) ? read_timespec(thread, ring.timespec)
                                                       : NEVER;
    case TIMEOUT_RECEIVE:
        return socket_timeout(thread->process->pid, (int)argument, SO_RCVTIMEO);
    case TIMEOUT_SEND:
        return socket_timeout(thread->process->pid, (int)argument, SO_SNDTIMEO);
    default:
        return NEVER;
    }
}

// A sleep that is given one place for its request and its remainder has just had it brought up to
// date.
static bool timeout_is_remainder(const struct thread_context *context,
                                 const struct interruptible_call *call)
{
    return (call->number == SYS_nanosleep || call->number == SYS_clock_nanosleep) &&
           context_argument(context, call->argument) ==
               context_argument(context, call->argument + 1);
}

// When the wait began. In doubt the answer is later than the truth, since a wait must never end
// early.
static uint64_t start_of_wait(struct thread *thread, const struct interruptible_call *call)
{
    struct thread_wait *wait = wait_of(thread);
    uint64_t start = wait->entered_at;
    const struct system_call present = context_call(&thread->context);
    if (!start && memcmp(&present, &wait->asleep_in, sizeof present) == 0 &&
        sleep_lasted_until_stop(thread->tid, wait->sleep))
        start = waits_sleep_began(thread, wait->sleep);
    return start && !timeout_is_remainder(&thread->context, call) ? start : clock_now();
}

static bool has_timed_out(struct thread *thread, const struct interruptible_call *call)
{
    struct thread_wait *wait = wait_of(thread);
    struct wait_schedule *schedule = schedule_of(thread->process->tracer);
    const uint64_t timeout = wait->deadline ? NEVER : timeout_of(thread, call);
    if (timeout != NEVER) {
        wait->deadline = start_of_wait(thread, call) + timeout;
        wait->pc = thread->context.cpu.pc;
        schedule->next_deadline = min_u64(schedule->next_deadline, wait->deadline);
    }
    return wait->deadline && clock_now() >= wait->deadline;
}

bool waits_has_timed_out(struct thread *thread)
{
    const struct interruptible_call *call = find_call(thread->context.system_call);
    return call && has_timed_out(thread, call);
}

// By clock_now(), for a time on one of the target's clocks; or 0.
static uint64_t absolute_deadline(const struct thread *thread, clockid_t clock, uint64_t time)
{
    if (time == NEVER || (clock != CLOCK_MONOTONIC && clock != CLOCK_REALTIME))
        return 0;
    return time - (clock == CLOCK_REALTIME ? clock_wall() - clock_now()
                                           : (uint64_t)facts_of(thread->process)->clock_offset);
}

uint64_t waits_kernel_deadline(struct thread *thread)
{
    const struct thread_context *context = &thread->context;
    const struct interruptible_call *call = find_any_call(context->system_call);
    if (!call || !call->is_resumed)
        return 0;
    const int flags = (int)context_argument(context, 1);
    const uint64_t argument = context_argument(context, call->argument);
    if (call->number == SYS_clock_nanosleep && flags & TIMER_ABSTIME)
        return absolute_deadline(thread, (clockid_t)context_argument(context, 0),
                                 read_timespec(thread, argument));
    if (call->number == SYS_futex && (flags & FUTEX_CMD_MASK) == FUTEX_WAIT_BITSET)
        return absolute_deadline(thread,
                                 flags & FUTEX_CLOCK_REALTIME ? CLOCK_REALTIME : CLOCK_MONOTONIC,
                                 read_timespec(thread, argument));
    const uint64_t timeout = timeout_of(thread, call);
    return timeout == NEVER ? 0 : start_of_wait(thread, call) + timeout;
}

void waits_forget(struct thread *thread)
{
    wait_of(thread)->deadline = 0;
}

static bool sleeps_in_timed_call(const struct thread *thread, struct system_call *call)
{
    struct blockage blockage;
    if (!activity_read_blockage(thread->tid, &blockage))
        return false;
    call->number = blockage.system_call;
    memcpy(call->arguments, blockage.arguments, sizeof call->arguments);
    const bool has_timeout = call->number != SYS_futex || call->arguments[3];
    return confinement_of(thread->process)->count ||
                   (has_timeout && tracer_times_calls(thread->process->tracer))
               ? find_any_call(call->number)
               : find_call(call->number);
}

// Notes the call that a thread sleeps in, and since when. Most threads need only the first read of
// /proc. The call is read again in case it changed before the thread's runs were counted.
static void look_at(struct thread *thread)
{
    struct thread_wait *wait = wait_of(thread);
    struct system_call call = {0};
    if (thread->state != THREAD_RUNNING || wait->deadline ||
        (!wait->sleep.last_ran && !sleeps_in_timed_call(thread, &call)))
        return;
    const uint64_t runs = activity_read(thread->tid).runs;
    if (runs == wait->sleep.runs)
        return;
    const struct sleep sleep =
        sleeps_in_timed_call(thread, &call) ? sleep_read(thread->tid, runs) : (struct sleep){0};
    // It may be on its way to a stop, or at one that sonde has yet to hear of. The earlier look is
    // then the one that is needed.
    if (!strchr("Rt", activity_state(thread->tid))) {
        wait->sleep = sleep;
        wait->asleep_in = call;
    }
}

// The processor's clock is read now, so that no stopped thread waits for that.
void waits_look_at(struct thread *thread)
{
    look_at(thread);
    waits_sleep_began(thread, wait_of(thread)->sleep);
}

void waits_before_sample(struct thread *thread)
{
    if (wait_of(thread)->sleep.last_ran &&
        activity_read(thread->tid).runs != wait_of(thread)->sleep.runs)
        wait_of(thread)->sleep = (struct sleep){0};
}

void waits_on_interruption(struct thread *thread)
{
    struct thread_context *context = &thread->context;
    const struct interruptible_call *call = find_any_call(context->system_call);
    const int64_t result = context_result(context);
    // An absolute sleep, too, is repeated with ERESTARTNOHAND, and needs no help.
    const bool starts_afresh =
        result == -ERESTARTNOHAND && (wait_of(thread)->deadline || find_call(context->system_call));
    // A stop that the user asked for gives EINTR without sonde too.
    if (!call || thread->is_group_stopped ||
        !(result == -EINTR || starts_afresh || may_die_of_resuming(thread)))
        return;
    const bool timed_out = has_timed_out(thread, call);
    context_set_result(context, timed_out ? call->timed_out : -ERESTARTNOHAND);
    thread_store(thread);
    if (timed_out)
        waits_forget(thread);
}

void waits_before_signals(struct thread *thread, uint64_t signals)
{
    struct proc_status status;
    if (!context_awaits_handler(&thread->context) || !procfs_status(thread->tid, &status) ||
        !((signals ?: (status.pending | status.shared_pending) & ~status.blocked) & status.caught))
        return;
    context_before_handler(&thread->context);
    thread_store(thread);
    waits_forget(thread);
}

bool waits_may_repeat(const struct thread_context *context)
{
    return find_call(context->system_call) && context_result(context) == -EINTR;
}

void waits_on_system_call(struct thread *thread)
{
    struct thread_wait *wait = wait_of(thread);
    const struct thread_context *context = &thread->context;
    const bool is_same_call =
        wait->deadline && context->cpu.pc == wait->pc && find_any_call(context->system_call);
    const int64_t result = context_result(context);
    if (context_is_entering_call(context))
        wait->entered_at = clock_now();
    if ((is_same_call && (result == -EINTR || result == -ERESTARTNOHAND)) ||
        may_die_of_resuming(thread))
        thread_want_pause(thread, true); // only on the way through one can the result change
    else if (!is_same_call || !context_is_entering_call(context))
        wait->deadline = 0;
}

static uint64_t expire(struct tracer *tracer, uint64_t now)
{
    struct wait_schedule *schedule = schedule_of(tracer);
    if (now < schedule->next_deadline)
        return schedule->next_deadline;
    schedule->next_deadline = NEVER;
    map_each(entry, &tracer->threads) {
        struct thread *thread = entry->value;
        if (!wait_of(thread)->deadline || thread->is_group_stopped || thread->halt)
            continue;
        // It is asked again shortly, in case this finds it just outside the call.
        const bool is_due = wait_of(thread)->deadline <= now;
        if (is_due)
            tracee_interrupt(thread->tid);
        schedule->next_deadline = min_u64(schedule->next_deadline,
                                          is_due ? now + MILLISECOND : wait_of(thread)->deadline);
    }
    return schedule->next_deadline;
}

static void look_at_some(struct tracer *tracer)
{
    enum { THREADS_AT_A_TIME = 8 };
    const struct map *threads = &tracer->threads;
    struct thread *spawner = map_get(threads, schedule_of(tracer)->last_spawner);
    if (spawner)
        look_at(spawner);
    for (size_t left = min_u64(threads->count, THREADS_AT_A_TIME); left;) {
        struct thread *thread =
            threads->entries[schedule_of(tracer)->looks++ % threads->capacity].value;
        if (thread) {
            look_at(thread);
            left--;
        }
    }
}

uint64_t waits_run(struct tracer *tracer)
{
    struct wait_schedule *schedule = schedule_of(tracer);
    const uint64_t now = clock_now();
    if (!tracer->threads.count)
        return NEVER;
    if (now >= schedule->next_look) {
        tracer_each_process(process, tracer) {
            struct thread *straggler = block_finder_straggler(process);
            if (straggler)
                thread_interrupt(straggler);
        }
        look_at_some(tracer);
        schedule->next_look = now + LOOK_INTERVAL;
    }
    return min_u64(expire(tracer, now), schedule->next_look);
}

// The kernel keeps a call's arguments, and inline assembly may count on that. A library's wrapper
// has no further use for them, and neither has a continuation.
static bool is_in_wrapper(const struct thread *thread)
{
    const struct image *image = images_at(thread->process, thread->context.cpu.pc);
    if (!image)
        return false;
    const struct function *function =
        module_function_at(image->module, thread->context.cpu.pc - image->bias);
    const char *name = function && function->name ? function->name : "";
    return continuation_is_at_call(thread->process, thread->context.cpu.pc) ||
           image_is_libc(image) || (function && function->is_go) ||
           string_starts_with(name + strspn(name, "_"), "epoll_");
}

static uint64_t whole_milliseconds(uint64_t nanoseconds)
{
    return min_u64((nanoseconds + MILLISECOND - 1) / MILLISECOND, INT_MAX);
}

// The value for the call's timeout argument, with whatever that points to put in the frame.
static uint64_t shorter_timeout(const struct thread *thread, const struct interruptible_call *call,
                                uint64_t left, struct continuation_frame *frame)
{
    if (call->timeout == TIMEOUT_MILLISECONDS)
        return whole_milliseconds(left);
    const struct timespec span = clock_timespec(left);
    struct ring_wait ring = {0};
    if (call->timeout == TIMEOUT_RING)
        read_ring_wait(thread, context_argument(&thread->context, call->argument), &ring);
    ring.timespec = continuation_frame_add(frame, &span, sizeof span);
    return call->timeout == TIMEOUT_RING ? continuation_frame_add(frame, &ring, sizeof ring)
                                         : ring.timespec;
}

#ifdef SYS_poll
enum { POLLING_CALL = SYS_poll };
#else
enum { POLLING_CALL = SYS_ppoll };
#endif

// A socket's timeout is not the call's to change, so a poll does the waiting.
static struct continued_call poll_first(const struct thread *thread,
                                        const struct interruptible_call *call, uint64_t left,
                                        struct continuation_frame *frame)
{
    const struct pollfd socket = {(int)context_argument(&thread->context, call->argument),
                                  call->timeout == TIMEOUT_SEND ? POLLOUT : POLLIN, 0};
    const uint64_t address = continuation_frame_add(frame, &socket, sizeof socket);
    const struct timespec span = clock_timespec(left);
    const uint64_t timeout = (long)POLLING_CALL == SYS_ppoll
                                 ? continuation_frame_add(frame, &span, sizeof span)
                                 : whole_milliseconds(left);
    return (struct continued_call){
        {POLLING_CALL, {address, 1, timeout}}, .whole = 1, .if_zero = call->timed_out};
}

void waits_before_detach(struct thread *thread)
{
    waits_before_signals(thread, 0);
    struct thread_context *context = &thread->context;
    const struct interruptible_call *call = find_any_call(context->system_call);
    if (!wait_of(thread)->deadline || !call || context_result(context) != -ERESTARTNOHAND)
        return;
    const uint64_t left =
        wait_of(thread)->deadline - min_u64(wait_of(thread)->deadline, clock_now());
    const bool is_socket = call->timeout == TIMEOUT_RECEIVE || call->timeout == TIMEOUT_SEND;
    struct continued_call rest[] = {{.call = context_call(context)},
                                    {.call = context_call(context)}};
    uint64_t *timeout = &rest->call.arguments[call->argument];
    struct continuation_frame frame;
    continuation_frame_init(&frame, context);
    if (is_socket && !confinement_allows(thread, POLLING_CALL))
        return;
    if (is_socket)
        rest[0] = poll_first(thread, call, left, &frame);
    else
        *timeout = shorter_timeout(thread, call, left, &frame);

    // The C library calls futex in loops of its own.
    if (!is_socket && call->timeout != TIMEOUT_FUTEX && is_in_wrapper(thread) &&
        (call->timeout == TIMEOUT_MILLISECONDS || continuation_write_frame(thread, &frame)))
        context_set_argument(context, call->argument, *timeout);
    else if (continuation_start(thread, &frame, rest, is_socket ? 2 : 1))
        context_interrupt_call(context);
    thread_store(thread);
}
