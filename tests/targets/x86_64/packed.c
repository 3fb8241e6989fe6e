// build: gcc -O2 -g -o $OUT $SRC
// Functions of one to four bytes with nothing between them, all probed at once. One is a short jump
// to another.
#include "../target.h"

void one_probed(void);
void two_probed(void);
int three_probed(int x);
long four_probed(long x);
long jump_probed(long x);

// clang-format off
__asm__(".pushsection .text\n"
        ASM_BEGIN(one_probed)
        "    ret\n"
        ASM_END(one_probed)
        ASM_BEGIN(two_probed)
        "    rep ret\n"
        ASM_END(two_probed)
        ASM_BEGIN(three_probed)
        "    mov %edi, %eax\n"
        "    ret\n"
        ASM_END(three_probed)
        ASM_BEGIN(jump_probed)
        "    jmp 1f\n"
        ASM_END(jump_probed)
        ASM_BEGIN(four_probed)
        "1:  mov %rdi, %rax\n"
        "    ret\n"
        ASM_END(four_probed)
        ".popsection");
// clang-format on

int main(void)
{
    wait_for_go();
    for (int i = 0; i < 100; i++) {
        one_probed();
        two_probed();
        check(three_probed(i) == i && four_probed(i) == i && jump_probed(i) == i, "wrong result");
    }
    return ok(600, 600);
}
