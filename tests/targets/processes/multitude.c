// build: gcc -O2 -g -o $OUT $SRC
// For the benchmark. Calls each of f00000 to f49999 once, so a glob picks any power of ten of them.
#include "../target.h"

enum { FUNCTIONS = 50000, SPACING = 32 };

#define DIGIT(name) ".irp " #name ",0,1,2,3,4,5,6,7,8,9\n"
__asm__(
    ".text\n"
    ".macro function name\n"
    ".balign 32\n.globl \\name\n.type \\name,@function\n\\name:\n.cfi_startproc\n" FOR_CPU(
        "lea 1(%rdi,%rdi,2), %rax\nsar $7, %rdi\nxor %rdi, %rax\n",
        "add x1, x0, x0, lsl 1\nadd x1, x1, 1\neor x0, x1, x0, asr 7\n") "ret\n"
                                                                         ".cfi_endproc\n.size "
                                                                         "\\name,.-\\name\n"
                                                                         ".endm\n"
                                                                         ".irp a,0,1,2,3,4\n" DIGIT(
                                                                             b) DIGIT(c) DIGIT(d)
                                                                             DIGIT(
                                                                                 e) "function "
                                                                                    "f\\a\\b\\c\\d"
                                                                                    "\\e\n"
                                                                                    ".endr\n."
                                                                                    "endr\n.endr\n."
                                                                                    "endr\n."
                                                                                    "endr\n");

long f00000(long x);

int main(void)
{
    wait_for_go();
    for (long i = 0; i < FUNCTIONS; i++)
        ((long (*)(long))((char *)f00000 + i * SPACING))(i);
    return ok(FUNCTIONS, FUNCTIONS);
}
