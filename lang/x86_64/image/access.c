#include "lang/image/access.h"

#include <sys/syscall.h>

#define COPY_IF_BIT(size, part)                                                                    \
    "test $" #size ", %dl; jz 1f\n"                                                                \
    "mov (%rsi), " part "; mov " part ", (%rdi)\n"                                                 \
    "add $" #size ", %rsi; add $" #size ", %rdi\n"                                                 \
    "1:\n"

// clang-format off
__asm__(".pushsection .text\n"
        ".p2align 4\n"
        "guarded_copy:\n"
        "    sub $8, %rdx; jb 3f\n"
        "2:  mov (%rsi), %rax; mov %rax, (%rdi)\n"
        "    add $8, %rsi; add $8, %rdi\n"
        "    sub $8, %rdx; jae 2b\n"
        "3:\n"
        COPY_IF_BIT(4, "%eax")
        COPY_IF_BIT(2, "%ax")
        COPY_IF_BIT(1, "%al")
        "    mov $1, %eax; ret\n"
        "guarded_thread_pointer:\n"
        "    mov %fs:0, %rax; ret\n"
        "guarded_word:\n"
        "    mov (%rdi), %rax; ret\n"
        "guard_failed:\n"
        "    xor %eax, %eax; ret\n"
        ".popsection");
// clang-format on

int64_t system_call(int64_t number, uint64_t a, uint64_t b, uint64_t c, uint64_t d, uint64_t e)
{
    register uint64_t fourth __asm__("r10") = d;
    register uint64_t fifth __asm__("r8") = e;
    register uint64_t sixth __asm__("r9") = 0;
    __asm__ volatile("syscall"
                     : "+a"(number)
                     : "D"(a), "S"(b), "d"(c), "r"(fourth), "r"(fifth), "r"(sixth)
                     : "rcx", "r11", "memory");
    return number;
}

#define FOR_EACH_VECTOR(instruction)                                                               \
    ".irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15\n" instruction "\n.endr"

void target_read_vectors(uint64_t (*words)[VECTOR_WORDS])
{
    __asm__ volatile(FOR_EACH_VECTOR("movups %%xmm\\n, 16 * \\n(%1)") : "=m"(*words) : "r"(words));
}

void target_write_vectors(uint64_t (*words)[VECTOR_WORDS])
{
    __asm__ volatile(FOR_EACH_VECTOR("movups 16 * \\n(%1), %%xmm\\n") : : "m"(*words), "r"(words));
}

uint32_t host_cpu(struct context *context)
{
    uint64_t word = 0;
    if (context->env->settings.cpu_source == CPU_FROM_RDPID)
        __asm__ volatile("rdpid %0" : "=r"(word));
    else if (context->env->settings.cpu_source == CPU_FROM_RDTSCP)
        __asm__ volatile("rdtscp" : "=c"(word) : : "rax", "rdx");
    else
        system_call(SYS_getcpu, (uintptr_t)&word, 0, 0, 0, 0);
    return word & MACHINE_CPU_BITS;
}

// From this size on, the string instructions repay their start-up time.
enum { LONG_RUN = 1024 };

bool target_copy_long(void *to, const void *from, size_t size)
{
    if (size < LONG_RUN)
        return false;
    __asm__ volatile("rep movsb" : "+D"(to), "+S"(from), "+c"(size) : : "memory");
    return true;
}

bool target_fill_long(void *to, int byte, size_t size)
{
    if (size < LONG_RUN)
        return false;
    __asm__ volatile("rep stosb" : "+D"(to), "+c"(size) : "a"(byte) : "memory");
    return true;
}
