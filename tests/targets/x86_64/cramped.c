// build: gcc -O2 -g -o $OUT $SRC
// Each function has a return with too little room for a jump, and is walled in by system calls,
// which cannot be moved. Each leaves open a different way to hook that return.
#include "../target.h"

long borrowing_probed(long x), lending_probed(long x), hopping_probed(long x), edges_probed(long x);
void hopeless(void);

#define WALL ".rept 160; syscall; .endr;"
#define WALLED(name, body)                                                                         \
    ".balign 1024\n" ASM_BEGIN(name##_before) WALL "ret\n" ASM_END(name##_before) ASM_BEGIN(name)  \
        body "\n" ASM_END(name) ASM_BEGIN(name##_after) WALL "ret\n" ASM_END(name##_after)
// Returns 0 for 0, and otherwise goes on after the ret with rax at 0.
#define EARLY_RETURN "mov $0, %eax; test %rdi, %rdi; jz 1f; jmp 2f; 1: ret; 2:"
// Adds 1 to rax for each seven bytes.
#define SEVENS(count) ".rept " #count "; .byte 0x48, 0x8d, 0x80, 1, 0, 0, 0; .endr;"

// clang-format off
__asm__(".pushsection .text\n"
        WALLED(borrowing_probed, EARLY_RETURN SEVENS(14) "ret")
        WALLED(lending_probed, EARLY_RETURN "mov $2, %eax;" SEVENS(20) "ret")
        WALLED(hopping_probed, "test %rdi, %rdi; jnz 2f; jmp 1f; 1: xor %eax, %eax; ret;"
                               ".rept 53; syscall; .endr; 2: mov $0, %eax; jmp 3f;"
                               ".rept 30; syscall; .endr; 3:" SEVENS(5) "ret")
        WALLED(edges_probed, "mov $1, %eax; cmp $1, %rdi; jb 1f; ja 2f; mov $2, %eax; jmp 1f;"
                             "2: mov $3, %eax; 1: ret")
        WALLED(hopeless, "ret")
        ".popsection");
// clang-format on

int main(void)
{
    enum { ROUNDS = 300, FUNCTIONS = 4 };
    wait_for_go();
    for (long i = 0; i < ROUNDS; i++) {
        const long x = i % 3;
        check(borrowing_probed(x) == (x ? 14 : 0), "borrowing_probed is wrong");
        check(lending_probed(x) == (x ? 22 : 0), "lending_probed is wrong");
        check(hopping_probed(x) == (x ? 5 : 0), "hopping_probed is wrong");
        check(edges_probed(x) == x + 1, "edges_probed is wrong");
        hopeless();
    }
    return ok(ROUNDS * FUNCTIONS, ROUNDS * FUNCTIONS);
}
