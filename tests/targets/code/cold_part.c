// build: gcc -O2 -g -o $OUT $SRC
// probed jumps to probed.cold, outside its symbol. That is no tail call: the cold part either
// returns by itself or jumps back into the hot part.
#include "../target.h"

long probed(long x);

// clang-format off
__asm__(".pushsection .text\n"
        ASM_BEGIN(probed)
#ifdef __x86_64__
        "    lea 1(%rdi,%rdi,2), %rax\n"
        "    test $1, %dil\n"
        "    jnz probed.cold\n"
        ".Lresume:\n"
        "    ret\n"
#else
        "    mov x1, x0\n"
        "    add x0, x0, x0, lsl #1\n"
        "    add x0, x0, #1\n"
        "    tst x1, #1\n"
        "    b.ne probed.cold\n"
        ".Lresume:\n"
        "    ret\n"
#endif
        ASM_END(probed)
        ".section .text.unlikely,\"ax\",@progbits\n"
        ASM_BEGIN(probed.cold)
#ifdef __x86_64__
        "    neg %rax\n"
        "    test $2, %dil\n"
        "    jnz .Lresume\n"
        "    ret\n"
#else
        "    neg x0, x0\n"
        "    tbnz x1, #1, .Lresume\n"
        "    ret\n"
#endif
        ASM_END(probed.cold)
        ".local probed.cold\n"
        ".popsection");
// clang-format on

int main(void)
{
    wait_for_go();
    for (long i = 0; i < 500; i++)
        check(probed(i) == (i & 1 ? -1 : 1) * (i * 3 + 1), "wrong result");
    return ok(500, 500);
}
