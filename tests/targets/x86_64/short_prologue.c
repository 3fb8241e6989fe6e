// build: gcc -O2 -g -o $OUT $SRC
// probed starts with instructions that are shorter than a jump. Says where in the file it is.
#include "../target.h"

enum { CALLS = 200 };
extern const char __executable_start[];
long probed(long x);

__asm__(".text\n" ASM_BEGIN(probed) "push %rbx\n"
                                    "mov %rdi, %rbx\n"
                                    "lea 1(%rbx,%rbx,2), %rax\n"
                                    "pop %rbx\n"
                                    "ret\n" ASM_END(probed));

int main(void)
{
    printf("offset %ld\n", (long)((const char *)probed - __executable_start));
    wait_for_go();
    for (long i = 0; i < CALLS; i++)
        check(probed(i) == i * 3 + 1, "wrong result");
    return ok(CALLS, CALLS);
}
