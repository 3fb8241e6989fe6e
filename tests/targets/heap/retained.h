// Leaves blocks that are lost, and blocks that are held in several ways. Each kind has a function
// and a size of its own. With the argument "threaded" a thread does the work, and then ends.
#include "../target.h"
#include <pthread.h>
#include <sys/mman.h>

enum { COUNT = 300 };

struct entry {
    struct entry *next;
    char *value;
    char rest[48];
};

// These two are allocated before the attach.
struct registry {
    long count;
    char **slots;
};

struct registry *registry;
struct entry *cache;
char *middle;
static char **mapped;

#define ALLOCATOR(name, size)                                                                      \
    OPAQUE void *name(void)                                                                        \
    {                                                                                              \
        void *volatile block = calloc(1, size);                                                    \
        return block;                                                                              \
    }

ALLOCATOR(make_dropped, 1000)
ALLOCATOR(make_huge_dropped, 1 << 20)
ALLOCATOR(make_ring_link, sizeof(struct entry))
ALLOCATOR(make_entry, sizeof(struct entry))
ALLOCATOR(make_value, 200)
ALLOCATOR(make_registered, 300)
ALLOCATOR(make_pointed_into, 400)
ALLOCATOR(make_local, 500)
ALLOCATOR(make_mapped, 600)
ALLOCATOR(make_orphan, 700)
ALLOCATOR(make_half_kept, 800)

OPAQUE static void work(void)
{
    struct entry *start = make_ring_link(), *ring = start;
    for (int i = 0; i < COUNT; i++) {
        struct entry *entry = make_entry();
        *entry = (struct entry){.next = cache, .value = make_value()};
        cache = entry;
        registry->slots[i] = make_registered();
        make_dropped();
        ring = ring->next = i < COUNT - 1 ? make_ring_link() : start;
        registry->slots[COUNT + i / 2] = make_half_kept();
    }
    make_huge_dropped();
    middle = (char *)make_pointed_into() + 100;
    *mapped = make_mapped();
    char *volatile *holder = malloc(2000);
    holder[100] = make_orphan();
    free((void *)holder);
}

// Leaves no address in dead stack, or in the registers that a call may destroy.
OPAQUE static void *work_and_wipe(void *unused)
{
    work();
    void (*volatile wipe)(void *, size_t) = explicit_bzero;
    const size_t size = 64 << 10;
    char *below = __builtin_alloca(size);
    wipe(below, size);
#ifdef __x86_64__
    __asm__ volatile("xor %%r8d, %%r8d; xor %%r9d, %%r9d; xor %%r10d, %%r10d; pxor %%xmm0, %%xmm0;"
                     "pxor %%xmm1, %%xmm1" ::
                         : "r8", "r9", "r10", "xmm0", "xmm1");
#else
    __asm__ volatile(".irp n, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15; mov x\\n, 0; .endr; "
                     "movi v0.2d, 0; movi v1.2d, 0" ::
                         : "x2", "x3", "x4", "x5", "x6", "x7", "x8", "x9", "x10", "x11", "x12",
                           "x13", "x14", "x15", "v0", "v1");
#endif
    return unused;
}

int main(int argc, char **argv)
{
    pthread_t thread;
    registry = calloc(1, sizeof *registry);
    registry->slots = calloc(2 * COUNT, sizeof *registry->slots);
    mapped = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    wait_for_go();
    void *volatile local = make_local();
    if (told(argc, argv, "threaded"))
        check(!pthread_create(&thread, NULL, work_and_wipe, NULL) && !pthread_join(thread, NULL),
              "the thread failed");
    else
        work_and_wipe(NULL);
    ok(0, 0);
    exit(!local);
}
