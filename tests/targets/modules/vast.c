// build: gcc -O2 -o $OUT $SRC
// Has over a million instructions, in functions that it never calls.
#include "../target.h"

__asm__(".text\n"
        ".macro filler\n"
        ".type filler\\@, @function\n"
        "filler\\@: .fill 1000, " FOR_CPU("1, 0x90",
                                          "4, 0xd503201f") "\n"
                                                           "ret\n"
                                                           ".size filler\\@, . - filler\\@\n"
                                                           ".endm\n"
                                                           ".rept 1100\n"
                                                           "filler\n"
                                                           ".endr\n");

int main(void)
{
    wait_for_go();
    return ok(0, 0);
}
