// build: gcc -O2 -g -pthread -o $OUT $SRC
// Usage: hot_loop CALLS THREADS [deep]
// For the benchmark. Each thread calls probed with 0, 1, 2 and so on; prints the time that took.
// With `deep`, probed is the sixteenth frame of its stack.
#include "target.h"
#include <pthread.h>
#include <time.h>

enum { MAX_THREADS = 64 };
static pthread_barrier_t start;
static long calls;

OPAQUE long probed(long x)
{
    return (x * 3 + 1) ^ (x >> 7);
}

static void *work(void *elapsed)
{
    struct timespec began, ended;
    pthread_barrier_wait(&start);
    clock_gettime(CLOCK_MONOTONIC, &began);
    for (long i = 0, count = calls; i < count; i++)
        probed(i);
    clock_gettime(CLOCK_MONOTONIC, &ended);
    *(long *)elapsed = (ended.tv_sec - began.tv_sec) * 1000000000 + ended.tv_nsec - began.tv_nsec;
    return NULL;
}

// Each level has a call site of its own, as in a real stack.
#define LEVEL(name, next)                                                                          \
    OPAQUE static void *name(void *elapsed)                                                        \
    {                                                                                              \
        void *volatile result = next(elapsed);                                                     \
        return result;                                                                             \
    }
#define FOUR_LEVELS(name, next) LEVEL(name##3, next) LEVEL(name##2, name##3) LEVEL(name##1, name##2) LEVEL(name, name##1)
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
        check(!pthread_create(&threads[i], NULL, argc == 4 ? high : work, &elapsed[i]), "pthread_create");
    wait_for_go();
    pthread_barrier_wait(&start);
    for (int i = 0; i < count; i++) {
        pthread_join(threads[i], NULL);
        total += elapsed[i];
    }
    printf("nanoseconds %ld\n", total);
    return ok(calls * count, calls * count);
}
