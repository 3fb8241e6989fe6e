// build: gcc -O2 -g -o $OUT $SRC
// After the go line, confines itself to a few system calls, and then calls probed under a timer.
#include "target.h"
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <stddef.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/time.h>

#define ALLOW(nr)                                                                                  \
    BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, nr, 0, 1), BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)

enum { TICKS = 30 };
static volatile sig_atomic_t ticks;

OPAQUE long probed(const char *text)
{
    return text[0];
}

static void on_alarm(int sig)
{
    ticks += sig == SIGALRM;
}

int main(int argc, char **argv)
{
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        ALLOW(SYS_read),
        ALLOW(SYS_write),
        ALLOW(SYS_exit_group),
        ALLOW(SYS_rt_sigreturn),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
    };
    struct sock_fprog filter = {sizeof rules / sizeof *rules, rules};
    long calls = 0;
    signal(SIGALRM, on_alarm);
    wait_for_go();
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 1000}, {0, 1000}}, NULL);
    check(!prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), "no_new_privs");
    if (told(argc, argv, "seccomp"))
        check(!syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, &filter), "seccomp");
    else
        check(!prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter), "prctl");
    for (ticks = 0; ticks < TICKS || calls == 0; calls++)
        check(probed("a") == 'a', "wrong result");
    return ok(calls, calls);
}
