// build: gcc -O2 -g -o $OUT $SRC
// Two threads of a raw clone share one thread pointer, and the first thread then changes its own
// and changes it back. Each must still have a block to itself.
#include "../target.h"

#include <sched.h>
#include <stdatomic.h>

enum { CALLS = 2000, OTHERS = 2 };

static atomic_int running = OTHERS;
static atomic_long sum;

OPAQUE long probed(long x)
{
    return x * 3 + 1;
}

static void call_often(void)
{
    for (long i = 0; i < CALLS; i++)
        sum += probed(i) == i * 3 + 1;
}

static int work(void *unused)
{
    (void)unused;
    call_often();
    running--;
    return 0;
}

int main(void)
{
    static _Alignas(16) char stacks[OTHERS][1 << 16], other_storage[64];
    void *const own = __builtin_thread_pointer();
    wait_for_go();
    for (int i = 0; i < OTHERS; i++)
        check(clone(work, stacks[i] + sizeof *stacks,
                    CLONE_VM | CLONE_FS | CLONE_FILES | CLONE_SIGHAND | CLONE_THREAD, NULL) > 0,
              "clone");
    call_often();
    while (running)
        sched_yield();
    __asm__ volatile("msr tpidr_el0, %0" : : "r"(other_storage) : "memory");
    call_often();
    __asm__ volatile("msr tpidr_el0, %0" : : "r"(own) : "memory");
    check(sum == (OTHERS + 2L) * CALLS, "wrong result");
    return ok(sum, sum);
}
