// build: gcc -m32 -nostdlib -static -o $OUT $SRC
// A 32-bit process, which says "ready" and sleeps. It needs no 32-bit libc.

// clang-format off
__asm__(".globl _start\n"
        "_start:\n"
        "    mov $4, %eax\n" // write
        "    mov $1, %ebx\n"
        "    mov $2f, %ecx\n"
        "    mov $6, %edx\n"
        "    int $0x80\n"
        "1:  mov $29, %eax\n" // pause
        "    int $0x80\n"
        "    jmp 1b\n"
        "2:  .ascii \"ready\\n\"\n");
// clang-format on
