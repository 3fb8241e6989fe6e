// build: gcc -O2 -g -o $OUT $SRC
// At nearly every instruction of probed something is live that a call would not keep: the carry
// flag, a register that stubs use, the words below the stack pointer, or a vector register. It has
// no branch.
#include "../target.h"

enum { CALLS = 100 };

long probed(long a, long b);
extern const int instructions;

#define COUNTED(instruction) instruction "\n.set .Lcount, .Lcount + 1\n"

// clang-format off
__asm__(".pushsection .text\n"
        ".set .Lcount, 0\n"
        ASM_BEGIN(probed)
        COUNTED("stur x0, [sp, #-8]")
        COUNTED("mov x15, x30")
        COUNTED("mov x16, x1")
        COUNTED("fmov d0, x0")
        COUNTED("fmov d31, x1")
        COUNTED("cmp x0, x1")
        COUNTED("adr x17, 1f")
        COUNTED("adrp x30, instructions")
        COUNTED("ldr x2, 1f")
        COUNTED("ldr d1, 1f")
        COUNTED("add v0.2d, v0.2d, v31.2d")
        COUNTED("ldur x0, [sp, #-8]")
        COUNTED("adc x0, x0, x16")
        COUNTED("ldr x17, [x17]")
        COUNTED("ldr w30, [x30, #:lo12:instructions]")
        COUNTED("add v0.2d, v0.2d, v1.2d")
        COUNTED("fmov x1, d0")
        COUNTED("add x0, x0, x1")
        COUNTED("add x0, x0, x2")
        COUNTED("add x0, x0, x17")
        COUNTED("add x0, x0, x30")
        COUNTED("mov x30, x15")
        COUNTED("ret")
        ASM_END(probed)
        ".balign 8\n"
        "1:  .quad 1000\n"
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
        check(probed(a, b) == 2 * (a + b) + (a >= b) + 3000 + instructions, "wrong result");
    return ok(CALLS, CALLS);
}
