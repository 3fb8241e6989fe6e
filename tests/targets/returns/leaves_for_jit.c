// build: gcc -O2 -g -o $OUT $SRC
// probed ends with a jump into code that is in no file, where its return cannot be seen.
#include "../target.h"

#include <sys/mman.h>

static long (*volatile generated)(long);

OPAQUE long probed(long x)
{
    return generated(x);
}

int main(void)
{
#ifdef __x86_64__
    static const unsigned char identity[] = {0x48, 0x89, 0xf8, 0xc3}; // mov %rdi, %rax; ret
#else
    static const unsigned identity[] = {0xd65f03c0}; // ret
#endif
    void *page = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    check(page != MAP_FAILED, "no memory");
    memcpy(page, identity, sizeof identity);
    __builtin___clear_cache(page, (char *)page + sizeof identity);
    check(mprotect(page, 4096, PROT_READ | PROT_EXEC) == 0, "cannot make code");
    generated = page;
    for (long i = 0; i < 3; i++)
        check(probed(i) == i, "wrong result");
    return 0;
}
