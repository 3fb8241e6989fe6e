// build: gcc -O2 -g -o $OUT $SRC
// An instruction at the start of probed faults. The handler must see that instruction's
// own address, and then resumes it. It is the second one, unless:
//   first    the first faults, and running it again is no new entry
//   skip     the handler steps over it
//   away     the handler makes its system call on another stack
//   again    it faults twice, with a real-time signal in between and SIGCHLD blocked
//   waiting  it faults once, and the handler waits for the go line, so a tracer that attaches
//            finds that address only in a signal frame
#include "../target.h"
#include <signal.h>
#include <sys/mman.h>
#include <ucontext.h>

enum { CALLS = 100, PAGE = 4096, LOAD_SIZE = FOR_CPU(3, 4) };
static long *page;
static long faulting_offset;
static int skip, away, again, waiting;
static volatile long faults, signals;

long probed(const long *a, const long *b);

// clang-format off
__asm__(".pushsection .text\n"
        ASM_BEGIN(probed)
#ifdef __x86_64__
        "    mov (%rdi), %rax\n"
        "    add (%rsi), %rax\n"
        "    nopl 0x100(%rax)\n"
        "    ret\n"
#else
        "    ldr x0, [x0]\n"
        "    ldr x1, [x1]\n"
        "    add x0, x0, x1\n"
        "    ret\n"
#endif
        ASM_END(probed)
        ".popsection");
// clang-format on

static void allow_reading(void)
{
    mprotect(page, PAGE, PROT_READ);
}

static void allow_reading_from_afar(void)
{
    static char stack[16 * PAGE];
    ucontext_t here, there;
    getcontext(&there);
    there.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
    there.uc_link = &here;
    makecontext(&there, allow_reading, 0);
    swapcontext(&here, &there);
}

static void on_signal(int sig)
{
    signals += sig == SIGRTMIN;
}

static void on_fault(int sig, siginfo_t *info, void *context)
{
    mcontext_t *registers = &((ucontext_t *)context)->uc_mcontext;
    long long *pc = (long long *)&registers->FOR_CPU(gregs[REG_RIP], pc);
    check(sig == SIGSEGV && info->si_addr == page, "wrong fault");
    check(*pc == (long long)probed + faulting_offset,
          "the fault was reported at another instruction");
    if (waiting)
        wait_for_go();
    if (again && faults++ % 2 == 0) {
        raise(SIGRTMIN);
        return;
    }
    if (skip)
        *pc += FOR_CPU(LOAD_SIZE, 2 * LOAD_SIZE); // with the addition
    (away ? allow_reading_from_afar : allow_reading)();
}

int main(int argc, char **argv)
{
    skip = told(argc, argv, "skip");
    away = told(argc, argv, "away");
    again = told(argc, argv, "again");
    waiting = told(argc, argv, "waiting");
    faulting_offset = told(argc, argv, "first") ? 0 : LOAD_SIZE;
    page = mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    *page = 1000;
    struct sigaction action = {.sa_sigaction = on_fault, .sa_flags = SA_SIGINFO};
    sigaddset(&action.sa_mask, SIGRTMIN);
    sigaction(SIGSEGV, &action, NULL);
    signal(SIGRTMIN, on_signal);
    sigset_t blocked = {0};
    sigaddset(&blocked, SIGCHLD);
    sigprocmask(SIG_BLOCK, again ? &blocked : NULL, NULL);
    if (!waiting)
        wait_for_go();
    for (long i = 0; i < CALLS; i++) {
        if (!waiting || i == 0)
            mprotect(page, PAGE, PROT_NONE);
        long sum = faulting_offset ? probed(&i, page) : probed(page, &i);
        check(sum == i + (skip ? 0 : 1000), "wrong result");
        check(signals == (again ? i + 1 : 0), "a signal was lost");
    }
    return ok(CALLS - waiting, CALLS);
}
