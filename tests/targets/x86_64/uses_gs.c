// build: gcc -O2 -g -o $OUT $SRC
// Keeps its own data at the GS base, as Wine and some sandboxes do. Nothing else may be written
// there, and the base must stay.
#include "../target.h"
#include <asm/prctl.h>
#include <sys/syscall.h>

enum { CALLS = 200, WORDS = 1 << 14, VALUE = 77 };
static long area[WORDS] = {VALUE};

OPAQUE long probed(long x)
{
    long value;
    __asm__ volatile("mov %%gs:0, %0" : "=r"(value));
    return x + value;
}

int main(void)
{
    long *base = NULL;
    check(!syscall(SYS_arch_prctl, ARCH_SET_GS, area), "arch_prctl");
    wait_for_go();
    for (long i = 0; i < CALLS; i++)
        check(probed(i) == i + VALUE, "wrong result");
    check(!syscall(SYS_arch_prctl, ARCH_GET_GS, &base) && base == area, "the GS base changed");
    for (int i = 1; i < WORDS; i++)
        check(area[i] == 0, "something was written through GS");
    return ok(CALLS, CALLS);
}
