// build: $COMPILE -g -o $OUT $SRC
// Static probes with semaphores. The verdict counts the times that the guarded probe was enabled.
#define _SDT_HAS_SEMAPHORES 1 // NOLINT: the header's own switch
#include "../target.h"
#include <stdint.h>
#include <sys/sdt.h>
#include <sys/wait.h>

#define SEMAPHORE(name)                                                                            \
    __attribute__((section(".probes"))) volatile unsigned short shop_##name##_semaphore

SEMAPHORE(order__placed);
SEMAPHORE(twelve);
SEMAPHORE(floats);
SEMAPHORE(places);

enum { ORDERS = 50 };

struct shelf {
    long width;
    int height;
};

int stock = -11;
short prices[4] = {1, 2, -3, 4};
static struct shelf shelf = {5, 6};
__thread int basket = 77;
static long enabled;

static inline __attribute__((always_inline)) void place(long number, const char *where)
{
    if (shop_order__placed_semaphore) {
        enabled++;
        STAP_PROBE2(shop, order__placed, number, where);
    }
}

OPAQUE void by_post(long number, const char *where)
{
    place(number, where);
}

OPAQUE void by_phone(long number, const char *where)
{
    place(-number, where);
}

OPAQUE void twelve(int8_t a, uint8_t b, int16_t c, uint16_t d, int32_t e, uint32_t f, int64_t g,
                   uint64_t h, const char *i)
{
    STAP_PROBE12(shop, twelve, a, b, c, d, e, f, g, h, i, 10, -11, 0x123456789abL);
}

OPAQUE void floats(double weight, float price)
{
    STAP_PROBE2(shop, floats, weight, price);
}

OPAQUE void places(const int *counts, long index, const struct shelf *other)
{
    STAP_PROBE6(shop, places, stock, prices[2], shelf.height, basket, counts[index], other->height);
}

// What a forked child finds in its copy of the semaphore.
static int semaphore_of_child(void)
{
    int status;
    const pid_t child = fork();
    if (child == 0) {
        const int count = shop_order__placed_semaphore;
        by_post(1000, "child");
        _exit(count);
    }
    check(waitpid(child, &status, 0) == child && WIFEXITED(status), "the child was harmed");
    return WEXITSTATUS(status);
}

int main(void)
{
    printf("semaphore at %p\n", (void *)&shop_order__placed_semaphore);
    wait_for_go();
    for (long number = 1; number <= ORDERS; number++) {
        by_post(number, "post");
        by_phone(number, "phone");
    }
    twelve(-1, 255, -300, 65535, -70000, 4000000000U, -5000000000L, UINT64_MAX, "nine");
    floats(2.5, -0.75F);
    shelf.height += getpid() > 0;
    places((const int[]){10, 20, -30}, 2, &(struct shelf){8, 9});
    printf("child has %d\n", semaphore_of_child());
    return ok(enabled, 0);
}
