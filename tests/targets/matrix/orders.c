// build: $COMPILE -g -o $OUT $SRC
// Values of every kind for the shell to look at. It works until its input says to stop.
#include "../target.h"
#include <poll.h>
#include <stdbool.h>

enum state { NEW, PAID, SHIPPED };

struct point {
    int x, y;
};

struct order {
    int id;
    const char *customer;
    char code[8];
    enum state state;
    unsigned urgent : 1, boxes : 5;
    bool gift;
    struct point where;
    struct order *next;
    short sizes[32];
};

int limit = 1234;
const char *motto = "tab\there \033[31m\"red\"";
long *far_away;
long ledger[1 << 17];
volatile long sink, opaque = 8000;

OPAQUE long weigh(long grams)
{
    sink = grams;
    return grams * 2;
}

static inline __attribute__((always_inline)) long pack(long parcel)
{
    return weigh(parcel) + parcel; // in pack
}

OPAQUE long probed(struct order *order, const char *note, int count, double rate, struct point at)
{
    long total = order->id + count;
    char label[16] = "";
    snprintf(label, sizeof label, "%s-%d", note, at.y);
    total += pack(total);          // calls pack
    sink = (long)label[0] + total; // after pack
    return total + (long)rate;
}

// `fleeting` is dead, in a register that no callee saves, by the time of the second call.
OPAQUE long serve(struct order *order, long ticket, long fleeting)
{
    sink = fleeting;
    const long result = probed(order, "rush", 3, 2.5, (struct point){10, -20}); // calls probed
    return result + ticket;
}

int main(void)
{
    enum { FAR = 1 << 20 };
    struct order *second = (struct order *)calloc(1, FAR);
    far_away = (long *)calloc(1, FAR);
    check(second && far_away, "out of memory");
    *second = (struct order){.id = 43, .customer = strdup("Bob")};
    struct order first = {42, strdup("Ada"), "AB-7", PAID, 1, 9, true, {1, 2}, second, {5, 6}};
    *far_away = 777;
    long calls = 0, last = 0;
    wait_for_go();
    for (struct pollfd input = {0, POLLIN, 0}; !calls || poll(&input, 1, 1) == 0; calls++) {
        const long result = serve(&first, 7000, opaque);
        if (result != last) {
            printf("result=%ld id=%d boxes=%u code=%s\n", result, first.id, first.boxes,
                   first.code);
            fflush(stdout);
        }
        last = result;
        ++*(long *)&second->sizes[4];
    }
    return ok(calls, calls);
}
