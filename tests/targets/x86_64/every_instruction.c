// build: gcc -O2 -g -o $OUT $SRC
// At nearly every instruction of probed something is live that a call would not keep: the carry
// and direction flags, both ends of the red zone, or a vector register. It has no branch.
#include "../target.h"

enum { CALLS = 100 };

long probed(long a, long b);
extern const int instructions;

#define COUNTED(instruction) instruction "\n.set .Lcount, .Lcount + 1\n"

// clang-format off
__asm__(".pushsection .text\n"
        ".set .Lcount, 0\n"
        ASM_BEGIN(probed)
        COUNTED("mov %rdi, -8(%rsp)")
        COUNTED("mov %rsi, -128(%rsp)")
        COUNTED("movq %rdi, %xmm0")
        COUNTED("movq %rsi, %xmm15")
        COUNTED("cmp %rsi, %rdi")
        COUNTED("lea -8(%rsp), %rsi")
        COUNTED("std")
        COUNTED("lodsq")
        COUNTED("cld")
        COUNTED("paddq %xmm15, %xmm0")
        COUNTED("adc -128(%rsp), %rax")
        COUNTED("movq %xmm0, %rdx")
        COUNTED("add %rdx, %rax")
        COUNTED("sub %rsp, %rsi")
        COUNTED("add %rsi, %rax")
        COUNTED("ret")
        ASM_END(probed)
        ".section .rodata\n"
        ".balign 4\n"
        "instructions: .long .Lcount\n"
        ".popsection");
// clang-format on

int main(void)
{
    printf("instructions %d\n", instructions);
    wait_for_go();
    for (long a = 0, b = CALLS; a < CALLS; a++, b--)
        check(probed(a, b) == 2 * (a + b) + (a < b) - 16, "wrong result");
    return ok(CALLS, CALLS);
}
