// build: gcc -O2 -g -o $OUT $SRC
// probed is read(2), and the tracer arrives while it is blocked, one instruction from its start.
// That first call has a return but no entry.
#include "../target.h"

long probed(int fd, char *byte, size_t size);

// clang-format off
__asm__(".pushsection .text\n"
        ASM_BEGIN(probed)
#ifdef __x86_64__
        "    xor %eax, %eax\n"
        "    syscall\n"
        "    ret\n"
#else
        "    mov x8, #63\n"
        "    svc #0\n"
        "    ret\n"
#endif
        ASM_END(probed)
        ".popsection");
// clang-format on

int main(void)
{
    long calls = 0;
    say("ready");
    for (char c = 0; c != '\n'; calls++)
        check(probed(0, &c, 1) == 1, "could not read the go line");
    return ok(calls - 1, calls);
}
