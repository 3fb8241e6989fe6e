// build: for shape in PLAIN CALL TAIL TEXT POINTER CLOCKS; do gcc -O2 -g -D$shape -o $OUT.$shape $SRC || exit; done && cp $OUT.PLAIN $OUT
// Usage: hot_shape CALLS 1
// For the benchmark, as hot_loop is, with a build for each shape of probed. Every call is made
// under one call of handle, which has a string to tag it with.
#include "../target.h"
#include <time.h>
#include <x86intrin.h>

static _Alignas(64) const char tenant[] = "tenant-acme";

OPAQUE long callee(long x)
{
    return (x * 3 + 1) ^ (x >> 7);
}

#if defined TEXT
#define ARGUMENT(i) tenant
OPAQUE long probed(const char *text)
{
    return text[0] * 3 + text[1];
}
#elif defined POINTER
static const struct point {
    long x, y;
    int z;
} point = {1, 2, 3};
#define ARGUMENT(i) &point
OPAQUE long probed(const struct point *at)
{
    return at->x * 3 + at->y;
}
#else
#define ARGUMENT(i) i
OPAQUE long probed(long x)
{
#if defined CALL
    return callee(x) + 1;
#elif defined TAIL
    return callee(x + 1);
#elif defined CLOCKS
    const long began = (long)__rdtsc();
    return ((x * 3 + 1) ^ (x >> 7)) + (long)__rdtsc() - began;
#else
    return (x * 3 + 1) ^ (x >> 7);
#endif
}
#endif

OPAQUE long handle(const char *name, long calls)
{
    struct timespec began, ended;
    (void)name;
    clock_gettime(CLOCK_MONOTONIC, &began);
    for (long i = 0; i < calls; i++)
        probed(ARGUMENT(i));
    clock_gettime(CLOCK_MONOTONIC, &ended);
    return (ended.tv_sec - began.tv_sec) * 1000000000 + ended.tv_nsec - began.tv_nsec;
}

int main(int argc, char **argv)
{
    check(argc == 3, "usage: hot_shape CALLS 1");
    const long calls = strtol(argv[1], NULL, 10);
    wait_for_go();
    printf("nanoseconds %ld\n", handle(tenant, calls));
    return ok(calls, calls);
}
