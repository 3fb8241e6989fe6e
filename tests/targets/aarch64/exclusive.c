// build: gcc -O2 -g -pthread -o $OUT $SRC
// probed starts with an exclusive load, and several threads contend for its word. A failed store
// branches back to the first instruction, which is no new call.
#include "../target.h"

#include <pthread.h>

enum { THREADS = 3, CALLS = 300 };

long probed(long *word);

// clang-format off
__asm__(".pushsection .text\n"
        ASM_BEGIN(probed)
        "1:  ldaxr x1, [x0]\n"
        "    add x1, x1, #1\n"
        "    stlxr w2, x1, [x0]\n"
        "    cbnz w2, 1b\n"
        "    mov x0, x1\n"
        "    ret\n"
        ASM_END(probed)
        ".popsection");
// clang-format on

static void *work(void *word)
{
    for (int i = 0; i < CALLS; i++)
        probed(word);
    return NULL;
}

int main(void)
{
    pthread_t threads[THREADS];
    long total = 0;
    wait_for_go();
    for (int i = 0; i < THREADS; i++)
        pthread_create(&threads[i], NULL, work, &total);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    check(total == (long)THREADS * CALLS, "an increment was lost");
    return ok(total, total);
}
