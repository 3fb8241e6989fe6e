// build: gcc -O2 -g -o $OUT $SRC
// probed starts with a test and a short conditional jump, which must be widened if it is moved.
#include "../target.h"

int probed(int x);

// clang-format off
__asm__(".pushsection .text\n"
        ASM_BEGIN(probed)
#ifdef __x86_64__
        "    test %edi, %edi\n"
        "    jz 1f\n"
        "    mov $11, %eax\n"
        "    ret\n"
        "1:  mov $22, %eax\n"
        "    ret\n"
#else
        "    cbz w0, 1f\n"
        "    mov w0, #11\n"
        "    ret\n"
        "1:  mov w0, #22\n"
        "    ret\n"
#endif
        ASM_END(probed)
        ".popsection");
// clang-format on

int main(void)
{
    wait_for_go();
    for (int i = 0; i < 500; i++)
        check(probed(i & 1) == (i & 1 ? 11 : 22), "wrong branch");
    return ok(500, 500);
}
