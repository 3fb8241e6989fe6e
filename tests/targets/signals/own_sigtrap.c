// build: gcc -O2 -g -o $OUT $SRC
// The program has its own SIGTRAP handler, an int3 inside probed and raises SIGTRAP too:
// it must get each of its own traps and no others.
#include "../target.h"
#include <signal.h>

enum { CALLS = 100 };
static volatile sig_atomic_t from_int3, from_raise;

static void on_trap(int sig, siginfo_t *info, void *context)
{
    (void)sig, (void)context;
    from_int3 += info->si_code == FOR_CPU(SI_KERNEL, TRAP_BRKPT);
#ifdef __aarch64__
    ((ucontext_t *)context)->uc_mcontext.pc += info->si_code == TRAP_BRKPT ? 4 : 0;
#endif
    from_raise += info->si_code == SI_TKILL;
}

OPAQUE long probed(long x)
{
    volatile long result = x * 3 + 1;
    __asm__ volatile(FOR_CPU("int3", "brk 0")::: "memory");
    return result;
}

int main(void)
{
    sigaction(SIGTRAP, &(struct sigaction){.sa_sigaction = on_trap, .sa_flags = SA_SIGINFO}, NULL);
    wait_for_go();
    for (long i = 0; i < CALLS; i++) {
        check(probed(i) == i * 3 + 1, "wrong result");
        raise(SIGTRAP);
    }
    check(from_int3 == CALLS, "int3 traps were lost or added");
    check(from_raise == CALLS, "raised traps were lost or added");
    return ok(CALLS, CALLS);
}
