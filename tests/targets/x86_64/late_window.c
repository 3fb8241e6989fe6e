// build: gcc -O2 -g -o $OUT $SRC
// After the go line, a coroutine faults at the second byte of a function, and its handler switches
// away. Only then does probed tail-call that function, where a jump would hide the place at which
// the coroutine goes on.
#include "../target.h"

#include <signal.h>
#include <sys/mman.h>
#include <ucontext.h>

enum { PAGE = 4096 };

__asm__(".text\n.balign 32\n" ASM_BEGIN(load) "push %rbx\nmov (%rdi), %eax\nmov %eax, %ebx\n"
                                              "lea 1(%rbx), %eax\npop %rbx\nret\n" ASM_END(
                                                  load) ".balign 32\n");

int load(const int *address);

static int (*volatile destination)(const int *) = load;
static ucontext_t first, coroutine;
static int *page, loaded;
static char stack[1 << 16];

OPAQUE int probed(const int *address)
{
    check(address != NULL, "no address");
    return destination(address);
}

static void switch_away(int signal)
{
    (void)signal;
    swapcontext(&coroutine, &first);
}

static void run(void)
{
    loaded = load(page);
}

int main(void)
{
    page = mmap(NULL, PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    signal(SIGSEGV, switch_away);
    signal(SIGALRM, switch_away); // as a program that preempts coroutines does
    getcontext(&coroutine);
    coroutine.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
    coroutine.uc_link = &first;
    makecontext(&coroutine, run, 0);
    wait_for_go();
    swapcontext(&first, &coroutine);
    check(probed(&(int){41}) == 42, "wrong result");
    mprotect(page, PAGE, PROT_READ);
    swapcontext(&first, &coroutine);
    check(loaded == 1, "the coroutine went wrong");
    return ok(1, 1);
}
