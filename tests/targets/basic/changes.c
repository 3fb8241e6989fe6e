// build: gcc -O2 -g -o $OUT $SRC
// Does to itself what a careless tracer might do, as its argument says, to test the snapshots.
#include "../target.h"
#ifdef __x86_64__
#include <asm/prctl.h>
#endif
#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/syscall.h>

static void map(int protection)
{
    check(mmap(NULL, 1, protection, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) != MAP_FAILED, "mmap");
}

int main(int argc, char **argv)
{
    sigset_t all;
    sigfillset(&all);
    wait_for_go();
    if (told(argc, argv, "code"))
        check(pwrite(open("/proc/self/mem", O_RDWR), "\xcc", 1, (off_t)main) == 1, "pwrite");
    if (told(argc, argv, "mapping"))
        map(PROT_NONE);
    if (told(argc, argv, "anonymous-code"))
        map(PROT_READ | PROT_EXEC);
    if (told(argc, argv, "descriptor"))
        check(dup(0) >= 0, "dup");
    if (told(argc, argv, "memfd"))
        check(memfd_create("left", 0) >= 0, "memfd_create");
    if (told(argc, argv, "mask"))
        sigprocmask(SIG_BLOCK, &all, NULL);
    if (told(argc, argv, "handler"))
        signal(SIGTRAP, SIG_IGN);
#ifdef __x86_64__
    if (told(argc, argv, "gs"))
        check(!syscall(SYS_arch_prctl, ARCH_SET_GS, &all), "arch_prctl");
#endif
    return ok(0, 0);
}
