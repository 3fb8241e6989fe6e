// build: $COMPILE -g -pthread -o $OUT $SRC
// main calls outer, middle, inner and probed, or gets to outer in the way that its argument names.
#include "../target.h"
#include <alloca.h>
#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <ucontext.h>

enum { CALLS = 10, DEEP = 300 };
static volatile long sink;
long a_global[4];

OPAQUE long probed(long x)
{
    return sink += x;
}

// The stack is realigned, and grows.
OPAQUE long inner(long size, long a, long b, long c, long d, long e, long on_stack)
{
    _Alignas(64) char aligned[64];
    sink = (long)aligned + (long)alloca(size);
    return probed(a + b + c + d + e + on_stack) + 1; // line 25
}

static inline __attribute__((always_inline)) long folded(long x)
{
    return inner(x, 1, 2, 3, 4, 5, sink) + sink; // line 30
}

OPAQUE long middle(long x)
{
    return folded(x) + sink; // line 35
}

// It needs its frame pointer back.
OPAQUE void outer(void)
{
    for (long i = 0; i < CALLS; i++)
        sink = middle(16 + i) + (long)alloca(sink & 8);
}

OPAQUE void recurse(int depth)
{
    depth ? recurse(depth - 1) : outer();
    sink++;
}

OPAQUE void handler(int signal)
{
    outer();
    sink += signal;
}

OPAQUE void *worker(void *unused)
{
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, NULL);
    outer();
    return unused;
}

// It has no unwind entry, and its frame pointer is the argument.
void lost(long frame_pointer);
__asm__(".globl lost\n.type lost,@function\nlost:\n" FOR_CPU(
    "push %rbp; mov %rdi, %rbp; call outer; pop %rbp",
    "stp x29, x30, [sp, -16]!; mov x29, x0; bl outer; ldp x29, x30, [sp], 16") "; ret\n.size "
                                                                               "lost,.-lost");

static char other_stack[1 << 16];

// Returns a function that calls its argument, and keeps a frame pointer.
static void (*compile(const char *name))(void (*)(void))
{
#ifdef __x86_64__
    static const unsigned char code[] = {0x55, 0x48, 0x89, 0xe5, 0xff, 0xd7, 0x5d, 0xc3};
#else
    static const unsigned code[] = {0xa9bf7bfd, 0x910003fd, 0xd63f0000, 0xa8c17bfd, 0xd65f03c0};
#endif
    char path[64], *page = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC,
                                MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memcpy(page, code, sizeof code);
    __builtin___clear_cache(page, page + sizeof code);
    snprintf(path, sizeof path, "/tmp/perf-%d.map", getpid());
    FILE *map = fopen(path, "w");
    fprintf(map, "%lx 100 replaced\nnonsense\n%lx %zx %s\n", (long)page, (long)page, sizeof code,
            name);
    fclose(map);
    return (void (*)(void (*)(void)))page;
}

int main(int argc, char **argv)
{
    if (!told(argc, argv, "child"))
        wait_for_go();
    if (told(argc, argv, "deep")) {
        recurse(DEEP);
    } else if (told(argc, argv, "signal")) {
        sigaltstack(&(stack_t){other_stack, 0, sizeof other_stack}, NULL);
        sigaction(SIGUSR1, &(struct sigaction){.sa_handler = handler, .sa_flags = SA_ONSTACK},
                  NULL);
        raise(SIGUSR1);
    } else if (told(argc, argv, "thread")) {
        pthread_t thread;
        pthread_create(&thread, NULL, worker, NULL);
        pthread_join(thread, NULL);
    } else if (told(argc, argv, "coroutine")) {
        static ucontext_t back, coroutine;
        getcontext(&coroutine);
        coroutine.uc_stack = (stack_t){other_stack, 0, sizeof other_stack};
        coroutine.uc_link = &back;
        makecontext(&coroutine, (void (*)(void))handler, 1, 0);
        swapcontext(&back, &coroutine);
    } else if (told(argc, argv, "lost")) {
        sigset_t all;
        sigfillset(&all);
        sigprocmask(SIG_BLOCK, &all, NULL);
        lost(((long)&all & -8) + (12 << 20));
    } else if (told(argc, argv, "compiled")) {
        compile("made<\"up\"> \033[1m")(outer);
    } else {
        // A child has the same stacks, at other addresses after an exec.
        for (int i = 0; told(argc, argv, "family") && i < 2; i++) {
            if (!fork()) {
                if (i)
                    execl(argv[0], argv[0], "child", (char *)NULL);
                argc = 0;
                break;
            }
            wait(NULL);
        }
        outer();
    }
    return !argc || told(argc, argv, "child") ? 0 : ok(CALLS, CALLS);
}
