#include "tests/live/support/x86_64.h"

#include "tests/live/support/process.h"

#include <errno.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

// The kernel's own code for a call to be repeated unless a handler runs.
enum { ERESTARTNOHAND = 514 };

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

uint64_t thread_gs_base(struct test *test, pid_t tid)
{
    if (ptrace(PTRACE_SEIZE, tid, NULL, NULL) < 0) {
        int cause = errno;
        expect(strchr("ZX", process_state(test, tid)), "cannot look at thread %d: %s", tid,
               strerror(cause));
        return 0;
    }
    ptrace(PTRACE_INTERRUPT, tid, NULL, NULL);
    int signal = 0;
    struct user_regs_struct registers = {0};
    if (!await_stop(test, tid, &signal))
        return 0;
    ptrace(PTRACE_GETREGS, tid, NULL, &registers);
    // A mere stop makes epoll_wait and its kin fail.
    if ((long long)registers.orig_rax >= 0 && (long long)registers.rax == -EINTR) {
        registers.rax = (unsigned long long)-ERESTARTNOHAND;
        ptrace(PTRACE_SETREGS, tid, NULL, &registers);
    }
    ptrace(PTRACE_DETACH, tid, NULL, (void *)(uintptr_t)signal);
    return registers.gs_base;
}
