// build: gcc -O2 -g -pthread -o $OUT $SRC && gcc -O2 -g -pthread -DINSTRUMENTED -finstrument-functions -o $OUT.instrumented $SRC && gcc -O2 -g -pthread -DPUSHES -o $OUT.pushes $SRC
// Usage: hot_loop CALLS THREADS [deep]
// For the benchmark. Each thread calls probed with 0, 1, 2 and so on; prints the time that took,
// and the processor time.
// With `deep`, probed is the sixteenth frame of its stack.
#include "../target.h"
#include <pthread.h>
#include <time.h>

enum { MAX_THREADS = 10000 };
static pthread_barrier_t start;
static long calls, processor_time, counted;
static __thread long entries;

#ifdef INSTRUMENTED
// The least that a count could cost with the compiler's help.
OPAQUE __attribute__((no_instrument_function)) void __cyg_profile_func_enter(void *function,
                                                                             void *caller)
{
    entries++;
}

OPAQUE __attribute__((no_instrument_function)) void __cyg_profile_func_exit(void *function,
                                                                            void *caller)
{
}
#endif

__attribute__((no_instrument_function)) static long now(clockid_t clock)
{
    struct timespec time;
    clock_gettime(clock, &time);
    return time.tv_sec * 1000000000 + time.tv_nsec;
}

#ifdef PUSHES
// The kernel emulates a push under a uprobe, but steps most other instructions with a second trap.
long probed(long x);
// clang-format off
__asm__(".pushsection .text\n"
        ".p2align 4\n"
        ASM_BEGIN(probed)
#ifdef __x86_64__
        "    push %rbx\n"
        "    .cfi_adjust_cfa_offset 8\n"
        "    lea 1(%rdi,%rdi,2), %rax\n"
        "    sar $7, %rdi\n"
        "    xor %rdi, %rax\n"
        "    pop %rbx\n"
        "    .cfi_adjust_cfa_offset -8\n"
        "    ret\n"
#else
        "    add x1, x0, x0, lsl #1\n"
        "    add x1, x1, #1\n"
        "    eor x0, x1, x0, asr #7\n"
        "    ret\n"
#endif
        ASM_END(probed)
        ".popsection");
// clang-format on
#else
OPAQUE long probed(long x)
{
    return (x * 3 + 1) ^ (x >> 7);
}
#endif

static void *work(void *elapsed)
{
    pthread_barrier_wait(&start);
    entries = 0;
    const long had_run = now(CLOCK_THREAD_CPUTIME_ID), began = now(CLOCK_MONOTONIC);
    for (long i = 0, count = calls; i < count; i++)
        probed(i);
    *(long *)elapsed = now(CLOCK_MONOTONIC) - began;
    __atomic_add_fetch(&processor_time, now(CLOCK_THREAD_CPUTIME_ID) - had_run, __ATOMIC_RELAXED);
    __atomic_add_fetch(&counted, entries, __ATOMIC_RELAXED);
    return NULL;
}

// Each level has a call site of its own, as in a real stack.
#define LEVEL(name, next)                                                                          \
    OPAQUE static void *name(void *elapsed)                                                        \
    {                                                                                              \
        void *volatile result = next(elapsed);                                                     \
        return result;                                                                             \
    }
#define FOUR_LEVELS(name, next)                                                                    \
    LEVEL(name##3, next) LEVEL(name##2, name##3) LEVEL(name##1, name##2) LEVEL(name, name##1)
FOUR_LEVELS(low, work)
FOUR_LEVELS(middle, low)
FOUR_LEVELS(high, middle)

int main(int argc, char **argv)
{
    pthread_t threads[MAX_THREADS];
    long elapsed[MAX_THREADS], total = 0;
    check(argc == 3 || argc == 4, "usage: hot_loop CALLS THREADS [deep]");
    calls = strtol(argv[1], NULL, 10);
    long count = strtol(argv[2], NULL, 10);
    check(count > 0 && count <= MAX_THREADS, "too many or too few threads");
    pthread_barrier_init(&start, NULL, count + 1);
    for (int i = 0; i < count; i++)
        check(!pthread_create(&threads[i], NULL, argc == 4 ? high : work, &elapsed[i]),
              "pthread_create");
    wait_for_go();
    pthread_barrier_wait(&start);
    for (int i = 0; i < count; i++) {
        pthread_join(threads[i], NULL);
        total += elapsed[i];
    }
    printf("nanoseconds %ld processor %ld counted %ld\n", total, processor_time, counted);
    return ok(calls * count, calls * count);
}
