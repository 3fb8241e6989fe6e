// build: gcc -O2 -g -pthread -o $OUT $SRC
// After the go line, confines itself to a few system calls, and then calls probed under a timer.
//   seccomp  it uses that call and not prctl
//   thread   a second thread does it all, and waits for another go line once it is confined
#include "../target.h"
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <signal.h>
#include <stddef.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/time.h>

#define ALLOW(nr)                                                                                  \
    BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, nr, 0, 1), BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)

enum { TICKS = 30 };
static volatile sig_atomic_t ticks;
static int uses_seccomp, is_threaded;

OPAQUE long probed(const char *text)
{
    return text[0];
}

static void on_alarm(int sig)
{
    ticks += sig == SIGALRM;
}

static void *work(void *unused)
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
    sigprocmask(SIG_SETMASK, &(sigset_t){0}, NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, paced(1000)}, {0, paced(1000)}}, NULL);
    check(!prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), "no_new_privs");
    if (uses_seccomp)
        check(!syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, &filter), "seccomp");
    else
        check(!prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter), "prctl");
    if (is_threaded)
        wait_for_go();
    for (ticks = 0; ticks < TICKS || calls == 0; calls++)
        check(probed("a") == 'a', "wrong result");
    exit(ok(calls, calls));
    return unused;
}

int main(int argc, char **argv)
{
    pthread_t thread;
    sigset_t alarm = {0};
    uses_seccomp = told(argc, argv, "seccomp");
    is_threaded = told(argc, argv, "thread");
    if (!is_threaded)
        work(NULL);
    sigaddset(&alarm, SIGALRM);
    sigprocmask(SIG_BLOCK, &alarm, NULL);
    check(!pthread_create(&thread, NULL, work, NULL), "pthread_create");
    return pthread_join(thread, NULL);
}
