// build: gcc -O2 -g -o $OUT $SRC
// As with -fipa-ra, the caller keeps caller-saved registers, the vector registers and the flags
// live across the call, because it knows that probed touches none of them.
#include "../target.h"

#include <string.h>

enum { CALLS = 200 };

struct registers {
    unsigned long vectors[32][2], general[19], flags;
};

void call_with_live_registers(const struct registers *before, struct registers *after);

// clang-format off
__asm__(".pushsection .text\n"
        ASM_BEGIN(probed)
        "    nop\n"
        "    ret\n"
        ASM_END(probed)
        ASM_BEGIN(call_with_live_registers)
        "    stp x19, x30, [sp, #-96]!\n"
        "    str x20, [sp, #16]\n"
        "    stp d8, d9, [sp, #32]; stp d10, d11, [sp, #48]\n"
        "    stp d12, d13, [sp, #64]; stp d14, d15, [sp, #80]\n"
        "    mov x19, x0\n"
        "    mov x20, x1\n"
        "    ldr x0, [x19, #512 + 8 * 19]\n"
        "    msr nzcv, x0\n"
        ".irp n,0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31\n"
        "    ldr q\\n, [x19, #16 * \\n]\n"
        ".endr\n"
        ".irp n,0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18\n"
        "    ldr x\\n, [x19, #512 + 8 * \\n]\n"
        ".endr\n"
        "    bl probed\n"
        ".irp n,0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18\n"
        "    str x\\n, [x20, #512 + 8 * \\n]\n"
        ".endr\n"
        ".irp n,0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31\n"
        "    str q\\n, [x20, #16 * \\n]\n"
        ".endr\n"
        "    mrs x0, nzcv\n"
        "    str x0, [x20, #512 + 8 * 19]\n"
        "    ldp d8, d9, [sp, #32]; ldp d10, d11, [sp, #48]\n"
        "    ldp d12, d13, [sp, #64]; ldp d14, d15, [sp, #80]\n"
        "    ldr x20, [sp, #16]\n"
        "    ldp x19, x30, [sp], #96\n"
        "    ret\n"
        ASM_END(call_with_live_registers)
        ".popsection");
// clang-format on

int main(void)
{
    struct registers before, after;
    wait_for_go();
    for (int i = 0; i < CALLS; i++) {
        for (size_t byte = 0; byte < sizeof before; byte++)
            ((unsigned char *)&before)[byte] = (byte + i) * 2654435761U >> 13;
        before.flags &= 0xf0000000;
        call_with_live_registers(&before, &after);
        check(!memcmp(before.general, after.general, sizeof before.general),
              "a general register changed");
        check(!memcmp(before.vectors, after.vectors, sizeof before.vectors),
              "a vector register changed");
        check(before.flags == after.flags, "the flags changed");
    }
    return ok(CALLS, CALLS);
}
