// build: g++ -O2 -g -o $OUT $SRC
// probed's first bytes hold a call. Its callee checks where it will return to, and throws through
// probed every eighth time. Meanwhile a 100 us timer's signal comes wherever it may.
#include "../target.h"

#include <signal.h>
#include <sys/time.h>

enum { CALLS = 2000, MAX_TICKS = 200 };
extern "C" long probed(long x);
extern "C" const char after_call[];
static volatile sig_atomic_t ticks;

__asm__(".text\n" ASM_BEGIN(probed) "push %rbx\n"
                                    ".cfi_adjust_cfa_offset 8\n"
                                    ".cfi_offset %rbx, -16\n"
                                    "call callee\n"
                                    "after_call: add $1, %rax\n"
                                    "pop %rbx\n"
                                    ".cfi_adjust_cfa_offset -8\n"
                                    ".cfi_restore %rbx\n"
                                    "ret\n" ASM_END(probed));

extern "C" OPAQUE long callee(long x)
{
    check(__builtin_return_address(0) == after_call, "the return address has changed");
    if (x % 8 == 0)
        throw x;
    return x * 3;
}

static void set_timer(long usec)
{
    const itimerval timer = {{0, usec}, {0, usec}};
    setitimer(ITIMER_REAL, &timer, nullptr);
}

static void on_alarm(int)
{
    if (++ticks >= MAX_TICKS)
        set_timer(0);
}

int main()
{
    signal(SIGALRM, on_alarm);
    long returns = 0;
    wait_for_go();
    set_timer(100);
    for (long i = 0; i < CALLS; i++) {
        try {
            check(probed(i) == i * 3 + 1, "wrong result");
            returns++;
        } catch (long thrown) {
            check(thrown == i, "wrong exception");
        }
    }
    set_timer(0);
    check(returns == CALLS - CALLS / 8, "wrong number of exceptions");
    return ok(CALLS, returns);
}
