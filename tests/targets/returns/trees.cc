// build: g++ -O2 -g -pthread -o $OUT $SRC
// Makes call trees of a known shape. The argument names a scene. Every function whose name starts
// with t_ is meant to be traced, and no other.
#include "../target.h"
#include <csetjmp>
#include <csignal>
#include <pthread.h>
#include <ucontext.h>

#define TRACED extern "C" OPAQUE

static volatile long sink;

static void rest(long milliseconds)
{
    usleep(milliseconds * 1000);
}

TRACED long t_leaf(long id)
{
    sink = id;
    return id + 100;
}

// Known times

struct order {
    int id;
    double amount;
};

TRACED long t_record(long id)
{
    rest(20);
    return id + 100;
}

TRACED long t_place(order order, const char *card)
{
    rest(10);
    sink = (unsigned char)*card;
    return t_record(order.id) + t_leaf(1) - 100;
}

static void times()
{
    sink = t_place({7, 12.5}, "4111-secret");
}

// Fast and slow trees, with tags

TRACED long t_query(long id, long milliseconds)
{
    const long result = t_leaf(id);
    if (milliseconds)
        rest(milliseconds);
    return result + 1;
}

TRACED long t_handle(long id, const char *tenant)
{
    sink = (unsigned char)*tenant;
    return t_query(id, id == 50 ? 600 : 0) + 1;
}

static void requests()
{
    for (long id = 0; id < 100; id++)
        sink = t_handle(id, id % 4 ? "other" : "acme");
}

static void flood()
{
    for (long id = 100; id < 50100; id++)
        sink = t_handle(id, "other");
}

static void *work(void *first)
{
    for (long id = (long)first; id < (long)first + 50; id++)
        sink = t_handle(id, "other");
    return nullptr;
}

static void threads()
{
    pthread_t workers[4];
    for (long i = 0; i < 4; i++)
        pthread_create(&workers[i], nullptr, work, (void *)(1000 * (i + 1)));
    for (pthread_t worker : workers)
        pthread_join(worker, nullptr);
}

TRACED long t_recurse(long levels)
{
    sink = levels > 1 ? t_recurse(levels - 1) : 0;
    return levels;
}

static void recursion()
{
    sink = t_recurse(200);
}

static void abyss()
{
    sink = t_recurse(100000);
}

// Tail calls

TRACED long t_last(long id)
{
    return t_leaf(id) + 1;
}

OPAQUE static long between(long id)
{
    return t_last(id + 1);
}

TRACED long t_first(long id)
{
    return between(id + 1);
}

static void tails()
{
    sink = t_first(1);
    sink = t_last(5);
}

// Unwinding

static jmp_buf escape;
static void *bare_escape[5];
enum way { BY_THROW, BY_LONGJMP, BY_BUILTIN, BY_THREAD_EXIT };

TRACED long t_fail(long way)
{
    if (way == BY_THROW)
        throw way;
    if (way == BY_LONGJMP)
        longjmp(escape, 1);
    if (way == BY_BUILTIN)
        __builtin_longjmp(bare_escape, 1);
    if (way == BY_THREAD_EXIT)
        pthread_exit(nullptr);
    return way;
}

TRACED long t_middle(long way)
{
    return t_fail(way) + 1;
}

// Its buffer covers the return slots of the calls that were left, and keeps them as they were.
OPAQUE static long roomy(long id)
{
    volatile char buffer[8192];
    buffer[0] = 0;
    return t_leaf(id) + buffer[0];
}

OPAQUE static long padded(long way)
{
    volatile char buffer[512];
    buffer[0] = 0;
    return t_middle(way) + buffer[0];
}

TRACED long t_catch(long way)
{
    try {
        if (way == BY_THROW || !setjmp(escape))
            sink = padded(way);
    } catch (long) {
    }
    return roomy(way) + 1;
}

TRACED long t_survive(long way)
{
    if (!__builtin_setjmp(bare_escape))
        sink = t_middle(way);
    return t_leaf(way) + 1;
}

static void *quit(void *)
{
    return (void *)t_middle(BY_THREAD_EXIT);
}

static void unwinding()
{
    pthread_t quitter;
    sink = t_catch(BY_THROW);
    sink = t_catch(BY_LONGJMP);
    sink = t_survive(BY_BUILTIN);
    pthread_create(&quitter, nullptr, quit, nullptr);
    pthread_join(quitter, nullptr);
}

// Coroutines, whose stacks are small and side by side

enum { COROUTINES = 3, STACK_SIZE = 18000 };
static ucontext_t scheduler, contexts[COROUTINES];
static void *bare_scheduler, *bare_contexts[COROUTINES];
static bool is_bare;

extern "C" void bare_switch(void **save, void *load);

// clang-format off
__asm__(".pushsection .text\n"
        ASM_BEGIN(bare_switch)
#ifdef __x86_64__
        "    push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15\n"
        "    mov %rsp, (%rdi); mov %rsi, %rsp\n"
        "    pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp\n"
#else
        "    stp x29, x30, [sp, -96]!; stp x19, x20, [sp, 16]; stp x21, x22, [sp, 32]\n"
        "    stp x23, x24, [sp, 48]; stp x25, x26, [sp, 64]; stp x27, x28, [sp, 80]\n"
        "    mov x2, sp; str x2, [x0]; mov sp, x1\n"
        "    ldp x23, x24, [sp, 48]; ldp x25, x26, [sp, 64]; ldp x27, x28, [sp, 80]\n"
        "    ldp x19, x20, [sp, 16]; ldp x21, x22, [sp, 32]; ldp x29, x30, [sp], 96\n"
#endif
        "    ret\n"
        ASM_END(bare_switch)
        ".popsection");
// clang-format on

static void yield(long id)
{
    if (is_bare)
        bare_switch(&bare_contexts[id], bare_scheduler);
    else
        swapcontext(&contexts[id], &scheduler);
}

// Its frame is larger than the distance from one stack's calls to the next one's.
TRACED long t_wait(long id)
{
    volatile char buffer[12000];
    buffer[0] = 0;
    sink = t_leaf(id) + buffer[0];
    yield(id);
    return t_leaf(id) + 1;
}

TRACED long t_task(long id)
{
    sink = t_wait(id);
    yield(id);
    return t_leaf(id) + 1;
}

static void start_task()
{
    static long started;
    const long id = COROUTINES - ++started;
    sink = t_task(id);
    yield(id);
}

TRACED long t_schedule(long turns)
{
    for (long turn = 0; turn < turns; turn++) {
        const long id = COROUTINES - 1 - turn % COROUTINES;
        if (is_bare)
            bare_switch(&bare_scheduler, bare_contexts[id]);
        else
            swapcontext(&scheduler, &contexts[id]);
    }
    return t_leaf(turns) + 1;
}

static void run_tasks(char (*stacks)[STACK_SIZE])
{
    for (int id = 0; id < COROUTINES; id++) {
        getcontext(&contexts[id]);
        contexts[id].uc_stack = {stacks[id], 0, STACK_SIZE};
        makecontext(&contexts[id], start_task, 0);
        if (is_bare) {
            void **top = (void **)(stacks[id] + STACK_SIZE);
            top[-1] = nullptr;
            top[FOR_CPU(-2, -11)] = (void *)start_task;
            bare_contexts[id] = top - FOR_CPU(8, 12);
        }
    }
    sink = t_schedule(3 * COROUTINES);
}

static void coroutines()
{
    alignas(16) static char stacks[COROUTINES][STACK_SIZE];
    run_tasks(stacks);
}

static void local_coroutines()
{
    alignas(16) char stacks[COROUTINES][STACK_SIZE];
    run_tasks(stacks);
}

static void bare_coroutines()
{
    is_bare = true;
    coroutines();
}

// Calls that do not end

TRACED long t_hang(long signal)
{
    if (signal)
        raise(signal);
    say("waiting");
    return getchar() + 1;
}

TRACED long t_serve(long signal, long requests)
{
    for (long id = 0; id < requests; id++)
        sink = t_leaf(id);
    return t_hang(signal) + 1;
}

static void hang()
{
    sink = t_serve(0, 1);
}

static void crash()
{
    sink = t_serve(SIGSEGV, 1);
}

static void endless()
{
    sink = t_serve(0, 300000);
}

// Nothing that sonde hooks runs after the calls are left.
static void abandon()
{
    if (!__builtin_setjmp(bare_escape))
        sink = padded(BY_BUILTIN);
    say("waiting");
    sink = getchar();
}

#define SCENE(name)                                                                                \
    {                                                                                              \
#name, name                                                                                \
    }

static const struct {
    const char *name;
    void (*play)();
} scenes[] = {
    SCENE(times),           SCENE(requests),
    SCENE(flood),           SCENE(threads),
    SCENE(recursion),       SCENE(abyss),
    SCENE(tails),           SCENE(unwinding),
    SCENE(coroutines),      SCENE(local_coroutines),
    SCENE(bare_coroutines), SCENE(hang),
    SCENE(crash),           SCENE(endless),
    SCENE(abandon),
};

int main(int argc, char **argv)
{
    wait_for_go();
    for (const auto &scene : scenes)
        if (argc > 1 && strcmp(argv[1], scene.name) == 0)
            scene.play();
    return ok(0, 0);
}
