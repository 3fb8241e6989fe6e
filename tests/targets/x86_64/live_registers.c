// build: gcc -O2 -g -o $OUT $SRC
// As with -fipa-ra, the caller keeps caller-saved registers, ymm0-15 and the flags live across
// the call because it knows that probed touches none of them. Needs AVX.
#include "../target.h"
#include <string.h>

enum { CALLS = 200, STATUS_FLAGS = 0x8d5 };

struct registers {
    unsigned long ymm[16][4], gpr[9], flags;
} before, after;

void call_with_live_registers(void);

// clang-format off
__asm__(".pushsection .text\n"
        ASM_BEGIN(probed)
        "    nopl 0x100(%rax)\n"
        "    nopl 0x100(%rax)\n"
        "    ret\n"
        ASM_END(probed)
        ASM_BEGIN(call_with_live_registers)
        ".irp n,0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15\n"
        "    vmovdqu before+32*\\n(%rip), %ymm\\n\n"
        ".endr\n"
        ".set .Lat, 512\n"
        ".irp r,rax,rcx,rdx,rsi,rdi,r8,r9,r10,r11\n"
        "    mov before+.Lat(%rip), %\\r\n"
        "    .set .Lat, .Lat+8\n"
        ".endr\n"
        "    pushq before+.Lat(%rip)\n"
        "    popfq\n"
        "    call probed\n"
        ".set .Lat, 512\n"
        ".irp r,rax,rcx,rdx,rsi,rdi,r8,r9,r10,r11\n"
        "    mov %\\r, after+.Lat(%rip)\n"
        "    .set .Lat, .Lat+8\n"
        ".endr\n"
        "    pushfq\n"
        "    popq after+.Lat(%rip)\n"
        ".irp n,0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15\n"
        "    vmovdqu %ymm\\n, after+32*\\n(%rip)\n"
        ".endr\n"
        "    vzeroupper\n"
        "    ret\n"
        ASM_END(call_with_live_registers)
        ".popsection");
// clang-format on

int main(void)
{
    check(__builtin_cpu_supports("avx"), "this CPU has no AVX");
    wait_for_go();
    for (int i = 0; i < CALLS; i++) {
        for (size_t byte = 0; byte < sizeof before; byte++)
            ((unsigned char *)&before)[byte] = rand();
        before.flags &= STATUS_FLAGS;
        call_with_live_registers();
        check(!memcmp(before.gpr, after.gpr, sizeof before.gpr), "a general register changed");
        check(!memcmp(before.ymm, after.ymm, sizeof before.ymm), "a vector register changed");
        check(before.flags == (after.flags & STATUS_FLAGS), "the flags changed");
    }
    return ok(CALLS, CALLS);
}
