// build: gcc -O2 -g -o $OUT $SRC
// A seccomp filter kills the process on mmap, memfd_create or open, injected ones included.
#include "../target.h"
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#define KILL_ON(nr)                                                                                \
    BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, nr, 0, 1),                                                 \
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS)

OPAQUE long probed(long x)
{
    return x * 3 + 1;
}

int main(void)
{
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        KILL_ON(SYS_mmap),
        KILL_ON(SYS_memfd_create),
        KILL_ON(FOR_CPU(SYS_open, SYS_openat)),
        KILL_ON(SYS_openat),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog filter = {sizeof rules / sizeof *rules, rules};
    check(!prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), "no_new_privs");
    check(!prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter), "seccomp");
    wait_for_go();
    for (long i = 0; i < 200; i++)
        check(probed(i) == i * 3 + 1, "wrong result");
    return ok(200, 200);
}
