// build: gcc -O2 -g -pthread -o $OUT $SRC
// Writes to watch. The argument picks a scene; with none, one thread writes each kind of place.
#include "../target.h"
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <sys/syscall.h>

enum { THREADS = 8, ROUNDS = 300, BAD_THREAD = 5 };

enum phase { IDLE, BUSY };

volatile struct config {
    const char *name;
    int limit;
    signed flag : 3, other : 5;
    enum phase phase;
    double ratio;
    short table[6];
} config = {"first", 10, 1, 2, IDLE, 0.5, {0}};

volatile struct __attribute__((packed, aligned(8))) {
    char pad[6];
    int straddler;
} packed;

volatile long level, words[3], too_many[5];
char text[8];
_Atomic long counter;
__thread int own;

struct order {
    long id, total;
};

OPAQUE void configure(void)
{
    config.limit = 20; // the first write
    config.limit = -3;
    config.limit = -3;
    config.flag = -2;
    config.other = 9;
    config.phase = BUSY;
    config.ratio = 2.25;
    config.table[4] = -8;
    config.name = "second";
    packed.straddler = 0x11223344;
    words[2] = 7;
    own = config.limit + (int)too_many[0];
}

OPAQUE void fill(char *bytes, size_t size)
{
#ifdef __x86_64__
    __asm__ volatile("rep stosb" : "+D"(bytes), "+c"(size) : "a"('x') : "memory");
#else
    for (volatile char *at = bytes; size > 0; size--)
        *at++ = 'x';
#endif
}

OPAQUE void corrupt(void)
{
    level = -7; // the bad write
}

OPAQUE void update(long value)
{
    level = value;
}

static const char *scene;
static pthread_barrier_t start;
static atomic_bool is_over;

static bool is_scene(const char *name)
{
    return !strcmp(scene, name);
}

// The C library lets no thread block its own signals, so "deaf" asks the kernel.
static void block_signals(sigset_t *mask)
{
    sigfillset(mask);
    if (is_scene("blocked") || is_scene("busy"))
        pthread_sigmask(SIG_SETMASK, mask, NULL);
    if (is_scene("deaf"))
        syscall(SYS_rt_sigprocmask, SIG_SETMASK, &(long){-1}, NULL, sizeof(long));
    sigemptyset(mask);
    pthread_sigmask(SIG_BLOCK, NULL, mask);
}

static void *race(void *argument)
{
    const long number = (long)argument;
    sigset_t before, after;
    sigemptyset(&after);
    block_signals(&before);
    pthread_barrier_wait(&start);
    for (long i = 1; i <= ROUNDS || (is_scene("busy") && !is_over); i++) {
        update(number * 1000 + i % 1000);
        atomic_fetch_add(&counter, 3);
        if (number == BAD_THREAD && i == ROUNDS / 2) {
            corrupt();
            printf("the bad thread is %ld\n", syscall(SYS_gettid));
        }
        if (is_scene("deaf"))
            usleep(paced(300));
    }
    pthread_sigmask(SIG_BLOCK, NULL, &after);
    check(!memcmp(&before, &after, sizeof(long)), "a thread's signal mask has changed");
    return NULL;
}

// Half of the threads are there before the attach.
static long run_threads(void)
{
    pthread_t threads[THREADS];
    pthread_barrier_init(&start, NULL, THREADS);
    for (long i = 0; i < THREADS; i++) {
        if (i == THREADS / 2 && !is_scene("busy"))
            wait_for_go();
        pthread_create(&threads[i], NULL, race, (void *)i);
    }
    if (is_scene("busy"))
        wait_for_go();
    is_over = true;
    for (long i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    return THREADS * ROUNDS;
}

OPAQUE void charge(struct order *order, long amount)
{
    order->total += amount;
}

OPAQUE void scribble(long *stale)
{
    stale[1] = -1; // the stray write
}

OPAQUE static long *remember(long *block)
{
    return block;
}

static long dangle(void)
{
    long *first = malloc(2 * sizeof(long)), *stale = remember(first);
    free(first);
    struct order *order = malloc(sizeof *order);
    check((void *)order == stale, "the block was not used again");
    *order = (struct order){42, 0};
    printf("the total is at %p\n", (void *)&order->total);
    wait_for_go();
    charge(order, 5);
    charge(order, 0);
    charge(order, 6);
    scribble(stale);
    free(order);
    return 4;
}

// It blocks every signal only once it is being watched.
static long block_later(void)
{
    sigset_t all;
    sigfillset(&all);
    wait_for_go();
    sigprocmask(SIG_BLOCK, &all, NULL);
    corrupt();
    wait_for_go();
    sigpending(&all);
    check(sigisemptyset(&all), "a signal is pending");
    return 1;
}

int main(int argc, char **argv)
{
    scene = argc > 1 ? argv[1] : "";
    if (*scene) {
        const long writes = is_scene("dangling") ? dangle()
                            : is_scene("later")  ? block_later()
                                                 : run_threads();
        return ok(writes, writes);
    }
    wait_for_go();
    configure();
    fill(text, sizeof text);
    return ok(1, 1);
}
