// build: gcc -O2 -g -o $OUT $SRC
// Calls probed(text, 3) with the direction and alignment-check flags set, in turns. Under the
// second, any unaligned access is a SIGBUS. The text is unaligned too.
#include "../target.h"

enum { CALLS = 400, DIRECTION = 1 << 10, ALIGNMENT_CHECK = 1 << 18 };

// Returns the flags that it has after the call.
long call_with_flags(const char *text, long number, long flags);

// clang-format off
__asm__(".pushsection .text\n"
        ASM_BEGIN(probed)
        "    nopl 0x100(%rax)\n"
        "    nopl 0x100(%rax)\n"
        "    ret\n"
        ASM_END(probed)
        ASM_BEGIN(call_with_flags)
        "    pushfq\n"
        "    push %rdx\n"
        "    popfq\n"
        "    call probed\n"
        "    pushfq\n"
        "    pop %rax\n"
        "    popfq\n"
        "    ret\n"
        ASM_END(call_with_flags)
        ".popsection");
// clang-format on

int main(void)
{
    static _Alignas(128) const char text[] = " odd";
    wait_for_go();
    for (int i = 0; i < CALLS; i++) {
        const long flags = (i & 1 ? DIRECTION : 0) | (i & 2 ? ALIGNMENT_CHECK : 0);
        const long after = call_with_flags(text + 1, 3, flags);
        check((after & (DIRECTION | ALIGNMENT_CHECK)) == flags, "the flags changed");
    }
    return ok(CALLS, CALLS);
}
