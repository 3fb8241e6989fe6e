// build: gcc -O2 -g -nostartfiles -mbranch-protection=standard -Wl,-z,now,-e,start -o $OUT $SRC
// The loader guards this program's code, where the processor can, so a call through a pointer
// faults unless it arrives at a landing pad. probed starts with a BTI, or with SIGNS by signing its
// return address. Debian's start files have no landing pads, so it has its own.
#include "../target.h"

enum { CALLS = 300 };

OPAQUE long leaf(long x)
{
    return x * 3;
}

OPAQUE long probed(long x)
{
#ifdef SIGNS
    return leaf(x) + 1;
#else
    return x * 3 + 1;
#endif
}

void start(void)
{
    long (*volatile pointer)(long) = probed;
    wait_for_go();
    for (long i = 0; i < CALLS; i++)
        check(pointer(i) == i * 3 + 1, "wrong result");
    exit(ok(CALLS, CALLS));
}
