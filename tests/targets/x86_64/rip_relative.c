// build: gcc -O2 -g -o $OUT $SRC
// probed starts with a RIP-relative load and ends with a RIP-relative add that has an immediate
// after its displacement; both need fixing up if they are moved.
#include "../target.h"

long value, total;
long probed(void);

// clang-format off
__asm__(".pushsection .text\n"
        ASM_BEGIN(probed)
        "    mov value(%rip), %rax\n"
        "    addq $3, total(%rip)\n"
        "    ret\n"
        ASM_END(probed)
        ".popsection");
// clang-format on

int main(void)
{
    wait_for_go();
    for (value = 0; value < 500; value++)
        check(probed() == value, "wrong load");
    check(total == 3 * 500, "wrong total");
    return ok(500, 500);
}
