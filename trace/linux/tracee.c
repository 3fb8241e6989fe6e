#include "trace/linux/tracee.h"

#include "trace/linux/activity.h"

#include <errno.h>
#include <pthread.h>
#include <setjmp.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    // Without TRACESYSGOOD, a system-call stop would turn into a real SIGTRAP if sonde died.
    OPTIONS = PTRACE_O_TRACESYSGOOD | PTRACE_O_TRACECLONE | PTRACE_O_TRACEFORK |
              PTRACE_O_TRACEVFORK | PTRACE_O_TRACEVFORKDONE | PTRACE_O_TRACEEXEC |
              PTRACE_O_TRACEEXIT,
    // Children of sonde's other threads are theirs to wait for.
    WAIT_FLAGS = WNOHANG | __WALL | __WNOTHREAD,
    SYSTEM_CALL_STOP = SIGTRAP | 0x80,
    GET_RSEQ_CONFIGURATION = 0x420f, // Linux 5.13; older headers lack it
};

static long request(long what, pid_t tid, uintptr_t address, uintptr_t data)
{
    return syscall(SYS_ptrace, what, (long)tid, address, data);
}

static struct event stop_event(pid_t tid, int status)
{
    const int signal = status & 0xff;
    switch (status >> 8) {
    case 0:
        return signal == SYSTEM_CALL_STOP ? (struct event){.kind = EVENT_SYSTEM_CALL, .tid = tid}
                                          : (struct event){EVENT_SIGNAL, tid, .signal = signal};
    case PTRACE_EVENT_CLONE:
    case PTRACE_EVENT_FORK:
    case PTRACE_EVENT_VFORK:
        return (struct event){.kind = EVENT_SPAWN, .tid = tid};
    case PTRACE_EVENT_VFORK_DONE:
        return (struct event){.kind = EVENT_VFORK_DONE, .tid = tid};
    case PTRACE_EVENT_EXEC:
        return (struct event){.kind = EVENT_EXEC, .tid = tid};
    case PTRACE_EVENT_EXIT:
        return (struct event){.kind = EVENT_EXITING, .tid = tid};
    default:
        return (struct event){EVENT_PAUSE, tid, .signal = signal == SIGTRAP ? 0 : signal};
    }
}

static int wait_status(const siginfo_t *info)
{
    return info->si_code == CLD_EXITED
               ? W_EXITCODE(info->si_status, 0)
               : info->si_status | (info->si_code == CLD_DUMPED ? WCOREFLAG : 0);
}

bool tracee_next_event(pid_t tid, struct event *event)
{
    siginfo_t info = {0};
    if (waitid(tid ? P_PID : P_ALL, tid, &info, WEXITED | WNOWAIT | WAIT_FLAGS) || !info.si_pid)
        return false;
    if (info.si_code == CLD_TRAPPED || info.si_code == CLD_STOPPED) {
        *event = stop_event(info.si_pid, info.si_status);
        return true;
    }
    *event = (struct event){EVENT_GONE, info.si_pid, .status = wait_status(&info),
                            .cpu_time = activity_read(info.si_pid).cpu_time};
    waitid(P_PID, event->tid, &info, WEXITED | WAIT_FLAGS);
    return true;
}

bool tracee_is_ours(pid_t tid)
{
    siginfo_t info;
    return waitid(P_PID, tid, &info, WEXITED | WNOWAIT | WAIT_FLAGS) == 0;
}

void tracee_consume_stop(pid_t tid)
{
    siginfo_t info = {0};
    waitid(P_PID, tid, &info, WSTOPPED | WAIT_FLAGS);
    // The thread was killed since its stop was looked at, and nothing would report this one again.
    if (stop_event(tid, info.si_status).kind == EVENT_EXITING)
        tracee_continue(tid, 0, false);
}

pid_t tracee_event_message(pid_t tid)
{
    unsigned long message = 0;
    request(PTRACE_GETEVENTMSG, tid, 0, (uintptr_t)&message);
    return (pid_t)message;
}

bool tracee_seize(pid_t tid)
{
    return request(PTRACE_SEIZE, tid, 0, OPTIONS) == 0;
}

static sigjmp_buf seize_interrupted;

static void interrupt_seize(int signal)
{
    (void)signal;
    siglongjmp(seize_interrupted, 1);
}

// Going back to SIG_DFL would discard a SIGCHLD that is pending.
static void keep_signal(int signal)
{
    (void)signal;
}

// Seizing waits for an exec to finish, and an exec waits until sonde has let go of the threads that
// it has killed. The kernel restarts the request after any handler, so this one does not return.
bool tracee_seize_sibling(pid_t tid)
{
    sigset_t children;
    volatile int failure = EINTR;
    volatile bool was_interrupted = false;
    sigemptyset(&children);
    sigaddset(&children, SIGCHLD);
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = interrupt_seize}, NULL);
    if (!sigsetjmp(seize_interrupted, true)) {
        pthread_sigmask(SIG_UNBLOCK, &children, NULL);
        failure = tracee_seize(tid) ? 0 : errno;
        pthread_sigmask(SIG_BLOCK, &children, NULL);
    } else {
        was_interrupted = true;
    }
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = keep_signal}, NULL);
    const bool is_seized = !failure || (failure == EINTR && tracee_is_ours(tid));
    // Unless the caller is told, the event is still unheard, and must interrupt the next seize.
    if (was_interrupted && (is_seized || failure != EINTR))
        raise(SIGCHLD);
    errno = failure;
    return is_seized;
}

void tracee_interrupt(pid_t tid)
{
    request(PTRACE_INTERRUPT, tid, 0, 0);
}

void tracee_continue(pid_t tid, int signal, bool stop_at_system_calls)
{
    request(stop_at_system_calls ? PTRACE_SYSCALL : PTRACE_CONT, tid, 0, signal);
}

void tracee_finish_step(pid_t tid, int signal)
{
    request(PTRACE_SINGLESTEP, tid, 0, signal);
}

void tracee_listen(pid_t tid)
{
    request(PTRACE_LISTEN, tid, 0, 0);
}

void tracee_detach(pid_t tid)
{
    request(PTRACE_DETACH, tid, 0, 0);
}

uint64_t tracee_mask(pid_t tid)
{
    uint64_t mask = 0;
    request(PTRACE_GETSIGMASK, tid, sizeof mask, (uintptr_t)&mask);
    return mask;
}

void tracee_set_mask(pid_t tid, uint64_t mask)
{
    request(PTRACE_SETSIGMASK, tid, sizeof mask, (uintptr_t)&mask);
}

bool tracee_signal_info(pid_t tid, siginfo_t *info)
{
    return request(PTRACE_GETSIGINFO, tid, 0, (uintptr_t)info) == 0;
}

void tracee_set_signal_info(pid_t tid, const siginfo_t *info)
{
    request(PTRACE_SETSIGINFO, tid, 0, (uintptr_t)info);
}

bool tracee_has_pending(pid_t tid, int signal)
{
    siginfo_t pending[32];
    struct __ptrace_peeksiginfo_args where = {.nr = COUNT_OF(pending)};
    for (;;) {
        const long count = request(PTRACE_PEEKSIGINFO, tid, (uintptr_t)&where, (uintptr_t)pending);
        if (count <= 0)
            return false;
        for (long i = 0; i < count; i++)
            if (pending[i].si_signo == signal)
                return !(tracee_mask(tid) & signal_bit(signal));
        where.off += count;
    }
}

bool tracee_is_stopped_in_place(pid_t tid)
{
    siginfo_t info;
    return tracee_signal_info(tid, &info) && info.si_code != (SIGTRAP | PTRACE_EVENT_EXEC << 8);
}

bool tracee_write(pid_t tid, uint64_t address, const void *bytes, size_t size)
{
    uint64_t word;
    for (size_t done = 0, step; done < size; done += step) {
        const size_t skip = (address + done) % sizeof word;
        const uint64_t at = address + done - skip;
        step = min_u64(size - done, sizeof word - skip);
        if (step < sizeof word && request(PTRACE_PEEKTEXT, tid, at, (uintptr_t)&word))
            return false;
        memcpy((uint8_t *)&word + skip, (const uint8_t *)bytes + done, step);
        if (request(PTRACE_POKETEXT, tid, at, word))
            return false;
    }
    return true;
}

uint64_t tracee_rseq_slot(pid_t tid)
{
    enum { SEQUENCE_OFFSET = 8 }; // of rseq_cs in struct rseq
    struct {
        uint64_t area;
        uint32_t size, signature, flags, padding;
    } configuration = {0};
    request(GET_RSEQ_CONFIGURATION, tid, sizeof configuration, (uintptr_t)&configuration);
    return configuration.area ? configuration.area + SEQUENCE_OFFSET : 0;
}

bool tracee_read_filter(pid_t tid, size_t index, filter_program *program)
{
    vector_reserve(program, BPF_MAXINSNS);
    const long count = request(PTRACE_SECCOMP_GET_FILTER, tid, index, (uintptr_t)program->items);
    program->count = count > 0 ? count : 0;
    return count > 0;
}

bool tracee_suspend_seccomp(pid_t tid, bool suspend)
{
    const long options = OPTIONS | (suspend ? PTRACE_O_SUSPEND_SECCOMP : 0);
    return request(PTRACE_SETOPTIONS, tid, 0, options) == 0;
}
