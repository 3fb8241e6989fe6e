// build: gcc -O2 -g -o $OUT $SRC
// A timer's handler switches between coroutines, so most are suspended in probed's first bytes, on
// stacks that no thread is using. There are no counts to compare.
#include "../target.h"
#include <signal.h>
#include <sys/time.h>
#include <ucontext.h>

enum { COROUTINES = 16 };
static ucontext_t contexts[COROUTINES];
static char stacks[COROUTINES][1 << 16];
static volatile sig_atomic_t switches;

long probed(long x);

// clang-format off
__asm__(".pushsection .text\n"
        ASM_BEGIN(probed)
#ifdef __x86_64__
        "    push %rbx\n"
        "    pause\n"
        "    pause\n"
        "    lea 1(%rdi,%rdi,2), %rax\n"
        "    pop %rbx\n"
        "    ret\n"
#else
        "    yield\n"
        "    yield\n"
        "    add x0, x0, x0, lsl #1\n"
        "    add x0, x0, #1\n"
        "    ret\n"
#endif
        ASM_END(probed)
        ".popsection");
// clang-format on

static void on_alarm(int sig)
{
    const int from = switches++;
    (void)sig;
    swapcontext(&contexts[from % COROUTINES], &contexts[(from + 1) % COROUTINES]);
}

static void work(void)
{
    for (long i = 0;; i++)
        check(probed(i) == i * 3 + 1, "wrong result");
}

static void let_each_run(void)
{
    for (const int start = switches; switches < start + COROUTINES;)
        continue;
}

int main(void)
{
    for (int i = 1; i < COROUTINES; i++) {
        getcontext(&contexts[i]);
        contexts[i].uc_stack = (stack_t){.ss_sp = stacks[i], .ss_size = sizeof stacks[i]};
        makecontext(&contexts[i], work, 0);
    }
    signal(SIGALRM, on_alarm);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 2000}, {0, 2000}}, NULL);
    let_each_run();
    wait_for_go();
    let_each_run();
    signal(SIGALRM, SIG_IGN);
    return ok(0, 0);
}
