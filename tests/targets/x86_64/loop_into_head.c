// build: gcc -O2 -g -o $OUT $SRC
// A loop branches back to probed+2, the middle of any 5-byte jump written at the entry.
#include "../target.h"

long probed(long n);

// clang-format off
__asm__(".pushsection .text\n"
        ASM_BEGIN(probed)
        "    xor %eax, %eax\n"
        "1:  add %rdi, %rax\n"
        "    dec %rdi\n"
        "    jnz 1b\n"
        "    ret\n"
        ASM_END(probed)
        ".popsection");
// clang-format on

int main(void)
{
    wait_for_go();
    for (long n = 1; n <= 500; n++)
        check(probed(n) == n * (n + 1) / 2, "wrong result");
    return ok(500, 500);
}
