#include "trace/control/waits.h"

#include "base/clock.h"
#include "trace/control/process.h"
#include "trace/kernel/memory.h"
#include "trace/kernel/seccomp.h"
#include "trace/kernel/tracee.h"
#include "trace/patching/images.h"

#include <errno.h>
#include <linux/futex.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/time.h>

enum timeout_kind {
    TIMEOUT_NONE,
    TIMEOUT_MILLISECONDS, // the argument is an int
    TIMEOUT_TIMESPEC,     // the argument points to one
    TIMEOUT_FUTEX,        // likewise, but only FUTEX_WAIT's is relative
    TIMEOUT_RECEIVE,      // the argument is a socket, which has it as an option
    TIMEOUT_SEND,
};

enum { SYSTEM_CALL_EPOLL_PWAIT2 = 441 }; // older headers lack it

// The calls of signal(7)'s list, and their newer kin. None has had an effect when it gives EINTR.
static const struct interruptible {
    long number;
    enum timeout_kind timeout;
    uint8_t argument;
    int timed_out; // its result
} calls[] = {
    {SYS_epoll_wait, TIMEOUT_MILLISECONDS, 3, 0},
    {SYS_epoll_pwait, TIMEOUT_MILLISECONDS, 3, 0},
    {SYSTEM_CALL_EPOLL_PWAIT2, TIMEOUT_TIMESPEC, 3, 0},
    {SYS_semop, TIMEOUT_NONE, 0, 0},
    {SYS_semtimedop, TIMEOUT_TIMESPEC, 3, -EAGAIN},
    {SYS_rt_sigtimedwait, TIMEOUT_TIMESPEC, 2, -EAGAIN},
    {SYS_io_getevents, TIMEOUT_TIMESPEC, 4, 0},
    {SYS_io_uring_enter, TIMEOUT_NONE, 0, 0},
    {SYS_read, TIMEOUT_RECEIVE, 0, -EAGAIN},
    {SYS_readv, TIMEOUT_RECEIVE, 0, -EAGAIN},
    {SYS_recvfrom, TIMEOUT_RECEIVE, 0, -EAGAIN},
    {SYS_recvmsg, TIMEOUT_RECEIVE, 0, -EAGAIN},
    {SYS_recvmmsg, TIMEOUT_RECEIVE, 0, -EAGAIN},
    {SYS_accept, TIMEOUT_RECEIVE, 0, -EAGAIN},
    {SYS_accept4, TIMEOUT_RECEIVE, 0, -EAGAIN},
    {SYS_write, TIMEOUT_SEND, 0, -EAGAIN},
    {SYS_writev, TIMEOUT_SEND, 0, -EAGAIN},
    {SYS_sendto, TIMEOUT_SEND, 0, -EAGAIN},
    {SYS_sendmsg, TIMEOUT_SEND, 0, -EAGAIN},
    {SYS_sendmmsg, TIMEOUT_SEND, 0, -EAGAIN},
    {SYS_sendfile, TIMEOUT_SEND, 0, -EAGAIN},
    {SYS_connect, TIMEOUT_SEND, 0, -EINPROGRESS},
};

// The kernel resumes these itself, but by having the thread call restart_syscall.
static const struct interruptible resumed_calls[] = {
    {SYS_poll, TIMEOUT_MILLISECONDS, 2, 0},
    {SYS_nanosleep, TIMEOUT_TIMESPEC, 0, 0},
    {SYS_clock_nanosleep, TIMEOUT_TIMESPEC, 2, 0},
    {SYS_futex, TIMEOUT_FUTEX, 3, -ETIMEDOUT},
};

static const struct interruptible *find_in(const struct interruptible *table, size_t count,
                                           long number)
{
    for (size_t i = 0; i < count; i++)
        if (table[i].number == number)
            return &table[i];
    return NULL;
}

static const struct interruptible *find_call(long number)
{
    return find_in(calls, COUNT_OF(calls), number);
}

static const struct interruptible *find_any_call(long number)
{
    return find_call(number) ?: find_in(resumed_calls, COUNT_OF(resumed_calls), number);
}

// A program that is never stopped has no need to allow restart_syscall.
static bool may_die_of_resuming(const struct thread *thread)
{
    const struct seccomp_data call = {.nr = SYS_restart_syscall, .arch = SYSTEM_CALL_ARCHITECTURE};
    if (context_result(&thread->context) != -ERESTART_RESTARTBLOCK ||
        !find_any_call(thread->context.system_call))
        return false;
    SCOPED_FILTERS struct filters filters;
    filters_read(thread->tid, &filters);
    return filters.kind == FILTERING_UNREADABLE ? !thread->process->session->settings.trust_seccomp
                                                : !filters_allow(&filters, &call, true);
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

static uint64_t timeout_of(const struct thread *thread, const struct interruptible *call)
{
    const uint64_t argument = context_argument(&thread->context, call->argument);
    struct timespec span;
    if (call->timeout == TIMEOUT_FUTEX &&
        ((int)context_argument(&thread->context, 1) & FUTEX_CMD_MASK) != FUTEX_WAIT)
        return NEVER;
    switch (call->timeout) {
    case TIMEOUT_MILLISECONDS:
        return (int)argument < 0 ? NEVER : (uint32_t)argument * MILLISECOND;
    case TIMEOUT_TIMESPEC:
    case TIMEOUT_FUTEX:
        if (target_read(thread->process->memory, argument, &span, sizeof span) != sizeof span)
            return NEVER;
        return nanoseconds(span.tv_sec, span.tv_nsec);
    case TIMEOUT_RECEIVE:
        return socket_timeout(thread->process->pid, (int)argument, SO_RCVTIMEO);
    case TIMEOUT_SEND:
        return socket_timeout(thread->process->pid, (int)argument, SO_SNDTIMEO);
    default:
        return NEVER;
    }
}

uint64_t waits_timeout(const struct thread *thread)
{
    const struct interruptible *call = find_call(thread->context.system_call);
    return call ? timeout_of(thread, call) : NEVER;
}

static void start_watching(struct thread *thread, const struct interruptible *call)
{
    struct session *session = thread->process->session;
    const uint64_t timeout = timeout_of(thread, call);
    if (timeout == NEVER)
        return;
    const bool knows_start = sleep_lasted_until_stop(thread->tid, thread->wait.sleep);
    thread->wait.deadline = (knows_start ? thread->wait.sleep.since : clock_now()) + timeout;
    thread->wait.pc = thread->context.cpu.pc;
    session->next_wait_deadline = min_u64(session->next_wait_deadline, thread->wait.deadline);
}

void waits_before_interrupt(struct thread *thread)
{
    // Sockets seldom have timeouts, and many threads may be waiting on them.
    const struct interruptible *call = find_call(procfs_system_call(thread->tid));
    if (call && (call->timeout == TIMEOUT_MILLISECONDS || call->timeout == TIMEOUT_TIMESPEC) &&
        !thread->wait.deadline)
        thread->wait.sleep = sleep_read(thread->tid);
}

void waits_on_interruption(struct thread *thread)
{
    struct context *context = &thread->context;
    const struct interruptible *call = find_any_call(context->system_call);
    const int64_t result = context_result(context);
    // A stop that the user asked for gives EINTR without sonde too.
    if (call && !thread->is_group_stopped &&
        (result == -EINTR || (result == -ERESTARTNOHAND && thread->wait.deadline) ||
         may_die_of_resuming(thread))) {
        if (!thread->wait.deadline)
            start_watching(thread, call);
        const bool timed_out = thread->wait.deadline && clock_now() >= thread->wait.deadline;
        context_set_result(context, timed_out ? call->timed_out : -ERESTARTNOHAND);
        thread_store(thread);
        if (timed_out)
            thread->wait.deadline = 0;
    }
    thread->wait.sleep.since = 0;
}

bool waits_may_repeat(const struct context *context)
{
    return find_call(context->system_call) && context_result(context) == -EINTR;
}

void waits_on_system_call(struct thread *thread)
{
    const struct context *context = &thread->context;
    const bool is_same_call = thread->wait.deadline && context->cpu.pc == thread->wait.pc &&
                              find_any_call(context->system_call);
    if ((is_same_call && context_result(context) == -EINTR) || may_die_of_resuming(thread))
        thread->wants_pause = true; // the result can only be changed on the way through a pause
    else if (!is_same_call || !context_is_entering_call(context))
        thread->wait.deadline = 0;
}

uint64_t waits_expire(struct session *session)
{
    const uint64_t now = clock_now();
    if (now < session->next_wait_deadline)
        return session->next_wait_deadline;
    session->next_wait_deadline = NEVER;
    map_each(entry, &session->threads) {
        struct thread *thread = entry->value;
        if (!thread->wait.deadline || thread->is_group_stopped || thread->halt.kind)
            continue;
        // It is asked again shortly, in case this finds it just outside the call.
        const bool is_due = thread->wait.deadline <= now;
        if (is_due)
            tracee_interrupt(thread->tid);
        session->next_wait_deadline = min_u64(session->next_wait_deadline,
                                              is_due ? now + MILLISECOND : thread->wait.deadline);
    }
    return session->next_wait_deadline;
}

// The kernel keeps a call's arguments, and inline assembly may count on that. A library's wrapper
// has no further use for them.
static bool is_in_wrapper(const struct thread *thread)
{
    const struct image *image = images_at(thread->process, thread->context.cpu.pc);
    if (!image)
        return false;
    const struct function *function =
        module_function_at(image->module, thread->context.cpu.pc - image->bias);
    const char *name = function && function->name ? function->name : "";
    return image_is_libc(image) || (function && function->is_go) ||
           string_starts_with(name + strspn(name, "_"), "epoll_");
}

// Nobody will be there to end the call, so it is given only the time that it has left.
void waits_before_detach(struct thread *thread)
{
    const struct interruptible *call = find_any_call(thread->context.system_call);
    if (!thread->wait.deadline || !call || call->timeout != TIMEOUT_MILLISECONDS ||
        context_result(&thread->context) != -ERESTARTNOHAND || !is_in_wrapper(thread))
        return;
    const uint64_t left = thread->wait.deadline - min_u64(thread->wait.deadline, clock_now());
    context_set_argument(&thread->context, call->argument, (left + MILLISECOND - 1) / MILLISECOND);
    thread_store(thread);
}
