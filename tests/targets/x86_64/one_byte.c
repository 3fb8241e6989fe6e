// build: gcc -O2 -g -o $OUT $SRC
// probed is a lone ret packed against its neighbour: entry and return share one address.
#include "../target.h"

void probed(void);
long neighbour(long x);

// clang-format off
__asm__(".pushsection .text\n"
        ASM_BEGIN(probed)
        "    ret\n"
        ASM_END(probed)
        ASM_BEGIN(neighbour)
        "    lea 7(%rdi), %rax\n"
        "    ret\n"
        ASM_END(neighbour)
        ".popsection");
// clang-format on

int main(void)
{
    wait_for_go();
    for (long i = 0; i < 500; i++) {
        probed();
        check(neighbour(i) == i + 7, "the neighbour was damaged");
    }
    return ok(500, 500);
}
