#include "lang/image/access.h"

#include <sys/syscall.h>

#define COPY_IF_BIT(bit, size, suffix)                                                             \
    "tbz x2, #" #bit ", 1f\n"                                                                      \
    "ldr" suffix " w3, [x1], #" #size "; str" suffix " w3, [x0], #" #size "\n"                     \
    "1:\n"

// clang-format off
__asm__(".pushsection .text\n"
        ".p2align 4\n"
        "guarded_copy:\n"
        "    subs x2, x2, #8; b.lo 3f\n"
        "2:  ldr x3, [x1], #8; str x3, [x0], #8\n"
        "    subs x2, x2, #8; b.hs 2b\n"
        "3:\n"
        COPY_IF_BIT(2, 4, "")
        COPY_IF_BIT(1, 2, "h")
        COPY_IF_BIT(0, 1, "b")
        "    mov w0, #1; ret\n"
        "guarded_thread_pointer:\n"
        "    mrs x0, tpidr_el0; ret\n"
        "guarded_word:\n"
        "    ldr x0, [x0]; ret\n"
        "guard_failed:\n"
        "    mov x0, #0; ret\n"
        ".popsection");
// clang-format on

int64_t system_call(int64_t number, uint64_t a, uint64_t b, uint64_t c, uint64_t d, uint64_t e)
{
    register uint64_t first __asm__("x0") = a;
    register uint64_t second __asm__("x1") = b;
    register uint64_t third __asm__("x2") = c;
    register uint64_t fourth __asm__("x3") = d;
    register uint64_t fifth __asm__("x4") = e;
    register uint64_t sixth __asm__("x5") = 0;
    register int64_t call __asm__("x8") = number;
    __asm__ volatile("svc #0"
                     : "+r"(first), "+r"(call)
                     : "r"(second), "r"(third), "r"(fourth), "r"(fifth), "r"(sixth)
                     : "memory");
    return (int64_t)first;
}

#define FOR_EACH_VECTOR(instruction)                                                               \
    ".arch_extension fp\n.irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, "               \
    "15\n" instruction "\n.endr"

void target_read_vectors(uint64_t (*words)[VECTOR_WORDS])
{
    __asm__ volatile(FOR_EACH_VECTOR("str q\\n, [%1, #16 * \\n]") : "=m"(*words) : "r"(words));
}

void target_write_vectors(uint64_t (*words)[VECTOR_WORDS])
{
    __asm__ volatile(FOR_EACH_VECTOR("ldr q\\n, [%1, #16 * \\n]") : : "m"(*words), "r"(words));
}

uint32_t host_cpu(struct context *context)
{
    (void)context;
    uint32_t cpu = 0;
    system_call(SYS_getcpu, (uintptr_t)&cpu, 0, 0, 0, 0);
    return cpu;
}

// Nothing is faster than a loop without the vector registers.

bool target_copy_long(void *to, const void *from, size_t size)
{
    (void)to, (void)from, (void)size;
    return false;
}

bool target_fill_long(void *to, int byte, size_t size)
{
    (void)to, (void)byte, (void)size;
    return false;
}
