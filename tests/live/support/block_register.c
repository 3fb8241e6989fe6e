#include "tests/live/support/block_register.h"

#include "base/text.h"
#include "tests/live/support/process.h"

#include <elf.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

// Leaves the exit of a child of ours for program_wait. False if the thread ended instead.
static bool await_stop(struct test *test, pid_t tid, int *signal)
{
    for (uint64_t deadline = clock_now() + test->patience; clock_now() < deadline; usleep(50)) {
        siginfo_t event = {0};
        if (waitid(P_PID, (id_t)tid, &event, WSTOPPED | WEXITED | WNOHANG | WNOWAIT | __WALL) < 0)
            return false;
        if (!event.si_pid)
            continue;
        if (event.si_code == CLD_TRAPPED) {
            *signal = event.si_status >> 8 ? 0 : event.si_status;
            return true;
        }
        if (process_status_number(test, tid, "Tgid") != tid)
            waitpid(tid, NULL, WNOHANG | __WALL);
        return false;
    }
    test_fail("thread %d did not stop", tid);
}

#ifdef __x86_64__
// The kernel's own code for a call to be repeated unless a handler runs.
enum { ERESTARTNOHAND = 514 };

static uint64_t look_at(pid_t tid, const char *call)
{
    (void)call;
    struct user_regs_struct registers = {0};
    ptrace(PTRACE_GETREGS, tid, NULL, &registers);
    // A mere stop makes epoll_wait and its kin fail.
    if ((long long)registers.orig_rax >= 0 && (long long)registers.rax == -EINTR) {
        registers.rax = (unsigned long long)-ERESTARTNOHAND;
        ptrace(PTRACE_SETREGS, tid, NULL, &registers);
    }
    return registers.gs_base;
}
#else
static void transfer(int request, pid_t tid, uintptr_t set, void *bytes, size_t size)
{
    ptrace(request, tid, set, &(struct iovec){bytes, size});
}

// A mere stop makes epoll_wait and its kin fail. To repeat one takes its first argument, which only
// /proc had.
static void repeat_failed_call(pid_t tid, const char *call)
{
    struct user_regs_struct registers = {0};
    transfer(PTRACE_GETREGSET, tid, NT_PRSTATUS, &registers, sizeof registers);
    if ((long long)registers.regs[0] != -EINTR || !strchr(call, ' '))
        return;
    registers.regs[0] = strtoull(strchr(call, ' '), NULL, 16);
    registers.pc -= sizeof(uint32_t);
    transfer(PTRACE_SETREGSET, tid, NT_PRSTATUS, &registers, sizeof registers);
}

// A thread pointer that the thread did not make itself is in memory of sonde's, where Linux maps
// nothing unasked.
static uint64_t look_at(pid_t tid, const char *call)
{
    uint64_t pointer = 0;
    transfer(PTRACE_GETREGSET, tid, NT_ARM_TLS, &pointer, sizeof pointer);
    repeat_failed_call(tid, call);
    return pointer >> 40 == 0x55 ? pointer : 0;
}
#endif

uint64_t thread_block_register(struct test *test, pid_t tid)
{
    if (ptrace(PTRACE_SEIZE, tid, NULL, NULL) < 0) {
        int cause = errno;
        expect(strchr("ZX", process_state(test, tid)), "cannot look at thread %d: %s", tid,
               strerror(cause));
        return 0;
    }
    SCOPED_TEXT struct text call = {0};
    text_read_file(&call, test_format(test, "/proc/%d/syscall", tid), 256);
    ptrace(PTRACE_INTERRUPT, tid, NULL, NULL);
    int signal = 0;
    if (!await_stop(test, tid, &signal))
        return 0;
    const uint64_t value = look_at(tid, text_string(&call));
    ptrace(PTRACE_DETACH, tid, NULL, (void *)(uintptr_t)signal);
    return value;
}
