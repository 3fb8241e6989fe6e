// build: gcc -O2 -o $OUT $SRC
// Static probes written in assembly, with the operands that a compiler picks only now and then.
#include "../target.h"
#include <sys/sdt.h>

long table[4] = {100, 101, 102, 103};
long small[2] = {7, -8};

void operands(void), undecodable(void), outside(void);

// clang-format off
// The header's own macro takes no comma.
#define PROBE(name, operands)                                                       \
    "1: nop\n .pushsection .note.stapsdt, \"\", @note\n .balign 4\n"                \
    ".4byte 8, 3f - 2f, 3\n .asciz \"stapsdt\"\n 2: .8byte 1b, _.stapsdt.base, 0\n" \
    ".asciz \"forms\", \"" #name "\", \"" operands "\"\n 3: .balign 4\n .popsection\n"

__asm__(".pushsection .text\n"
    ASM_BEGIN(operands)
    "mov x0, 0x8899; movk x0, 0x5566, lsl 16; movk x0, 0x3344, lsl 32; movk x0, 0x1122, lsl 48\n"
    "adrp x1, table; add x2, x1, :lo12:table; mov x3, 2; mov x4, 0x88; fmov d7, 2.5\n"
    "adrp x5, small; add x5, x5, :lo12:small; add x6, x5, 16; mov w7, -1; add x8, x2, 8\n"
    "str x2, [sp, -16]!; .cfi_adjust_cfa_offset 16\n"
    STAP_PROBE_ASM(forms, registers, 1@x4 -1@x4 -1@w0 2@x0 -4@w0 8@x0 8f@d7 8@x3)
    PROBE(memory, "8@[x8, x3, lsl 3] 8@[x2] 8@[x2, 8] 8@[x1, :lo12:table+16] 8@[x5] -8@[x6, -8] "
                  "-8@[x6, w7, sxtw 3] 8@[sp] 8@x2")
    PROBE(hard, "-4@-5 8@[x1, :lo12:missing] 16@x0")
    "add sp, sp, 16; .cfi_adjust_cfa_offset -16; ret\n"
    ASM_END(operands)
    ASM_BEGIN(undecodable)
    "mov w0, 3\n"
    STAP_PROBE_ASM(forms, lost, -4@x0)
    "cbz w0, 1f; ret; 1: .inst 0xffffffff\n"
    ASM_END(undecodable)
    // With neither a symbol of its own nor an unwind entry.
    "outside: mov w0, 4\n"
    STAP_PROBE_ASM(forms, lost, -4@x0)
    "ret\n"
    ".popsection\n");
// clang-format on

int main(void)
{
    wait_for_go();
    operands();
    undecodable();
    outside();
    return ok(0, 0);
}
