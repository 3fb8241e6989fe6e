// build: gcc -O2 -g -o $OUT $SRC
// probed makes an indirect tail call to each of f0000 to f9999 in turn.
#include "../target.h"

enum { FUNCTIONS = 10000, SPACING = 32 };

#define DIGIT(name) ".irp " #name ",0,1,2,3,4,5,6,7,8,9\n"
__asm__(".text\n"
        ".macro function name\n"
        ".balign 32\n.globl \\name\n.type \\name,@function\n\\name:\n.cfi_startproc\n" FOR_CPU(
            "lea 1(%rdi,%rdi,2), %rax\nadd %rdi, %rax\nsub %rdi, %rax\n",
            "add x0, x0, x0, lsl 1\nadd x0, x0, 1\n") "ret\n"
                                                      ".cfi_endproc\n.size \\name,.-\\name\n"
                                                      ".endm\n" DIGIT(a) DIGIT(b) DIGIT(c)
                                                          DIGIT(d) "function f\\a\\b\\c\\d\n"
                                                                   ".endr\n.endr\n.endr\n.endr\n");

long f0000(long x);

OPAQUE long probed(long x)
{
    return ((long (*)(long))((char *)f0000 + x * SPACING))(x);
}

int main(void)
{
    wait_for_go();
    for (long i = 0; i < FUNCTIONS; i++)
        check(probed(i) == 3 * i + 1, "wrong result");
    return ok(FUNCTIONS, FUNCTIONS);
}
