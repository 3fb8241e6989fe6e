// build: gcc -O2 -g -pthread -o $OUT $SRC
// One thread keeps setting SIGTRAP to be ignored, which discards any that is pending in the others.
// A thread that lost a breakpoint's would skip the first byte of probed, and return half a value.
#include "../target.h"

#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>

enum { THREADS = 3, CALLS = 300 };
static atomic_int finished;

long probed(long x);
__asm__(".text\n" ASM_BEGIN(probed)
            FOR_CPU("mov %rdi, %rax; add $1, %rax", "add x0, x0, 1") "; ret\n" ASM_END(probed));

static void *work(void *unused)
{
    for (long i = 0; i < CALLS; i++)
        check(probed(i << 40) == (i << 40) + 1, "an instruction ran from its second byte");
    finished++;
    return unused;
}

int main(void)
{
    pthread_t threads[THREADS];
    wait_for_go();
    for (int i = 0; i < THREADS; i++)
        check(!pthread_create(&threads[i], NULL, work, NULL), "no thread");
    do
        check(signal(SIGTRAP, SIG_IGN) != SIG_ERR, "could not ignore SIGTRAP");
    while (finished < THREADS);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    check(signal(SIGTRAP, SIG_DFL) == SIG_IGN, "SIGTRAP was not ignored");
    return ok((long)THREADS * CALLS, (long)THREADS * CALLS);
}
