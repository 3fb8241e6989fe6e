// build: $COMPILE -fno-builtin -g -pthread -o $OUT $SRC
// Functions whose symbols are not simply a name and a size. Each is called once, with a marker.
#include "../target.h"
#include <pthread.h>

OPAQUE long original(long x)
{
    return x + 1;
}

long aliased(long x) __attribute__((alias("original")));
long sizeless(long x);

__asm__(".pushsection .text\n" ASM_BEGIN(sizeless)
            FOR_CPU("lea 2(%rdi), %rax; test %rdi, %rdi; jz 1f; ret; 1: ud2",
                    "cbz x0, 1f; add x0, x0, 2; ret; 1: udf 0") "\n.cfi_endproc\n.popsection\n");

static void *idle(void *argument)
{
    return argument;
}

int main(void)
{
    static char from[12345] = "a marker of some length", to[sizeof from];
    pthread_t thread;
    wait_for_go();
    check(strlen(from) == 23, "wrong length");
    check(memcpy(to, from, sizeof from) == to && to[0] == 'a', "wrong copy");
    check(aliased(10) == 11 && sizeless(20) == 22, "wrong result");
    check(!pthread_create(&thread, NULL, idle, (void *)30) && !pthread_join(thread, NULL),
          "no thread");
    return ok(0, 0);
}
