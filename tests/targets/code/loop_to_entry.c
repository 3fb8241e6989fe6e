// build: gcc -O2 -g -o $OUT $SRC
// A loop branches back to probed+0, so the first instruction runs three times in each call.
#include "../target.h"

long probed(long n, long sum);

// clang-format off
__asm__(".pushsection .text\n"
        ASM_BEGIN(probed)
#ifdef __x86_64__
        "1:  add %rdi, %rsi\n"
        "    dec %rdi\n"
        "    jnz 1b\n"
        "    mov %rsi, %rax\n"
        "    ret\n"
#else
        "1:  add x1, x1, x0\n"
        "    subs x0, x0, #1\n"
        "    b.ne 1b\n"
        "    mov x0, x1\n"
        "    ret\n"
#endif
        ASM_END(probed)
        ".popsection");
// clang-format on

int main(void)
{
    wait_for_go();
    for (long i = 0; i < 500; i++)
        check(probed(3, i) == i + 6, "wrong result");
    return ok(500, 500);
}
