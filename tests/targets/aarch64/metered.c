// build: gcc -O2 -g -o $OUT $SRC
// Says how many instructions a call of probed has gained since the program became ready. The
// processor counts those of user mode, in rounds of calls. The cheapest round is the one that is
// taken, which leaves out whatever probe code does only once.
#include "../target.h"

#include <limits.h>
#include <linux/perf_event.h>
#include <sys/syscall.h>

enum { ROUNDS = 8, CALLS = 1024, KEYS = 8 };

OPAQUE long probed(long key)
{
    return key + 1;
}

static long reading(int counter)
{
    long count = 0;
    check(read(counter, &count, sizeof count) == sizeof count, "could not read the counter");
    return count;
}

OPAQUE static long cheapest_round(int counter)
{
    long least = LONG_MAX;
    for (int round = 0; round < ROUNDS; round++) {
        const long before = reading(counter);
        for (long i = 0; i < CALLS; i++)
            probed(i % KEYS);
        const long spent = reading(counter) - before;
        least = spent < least ? spent : least;
    }
    return least;
}

int main(void)
{
    struct perf_event_attr event = {.type = PERF_TYPE_HARDWARE,
                                    .size = sizeof event,
                                    .config = PERF_COUNT_HW_INSTRUCTIONS,
                                    .exclude_kernel = 1,
                                    .exclude_hv = 1};
    const int counter = (int)syscall(SYS_perf_event_open, &event, 0, -1, -1, 0);
    const long untraced = counter < 0 ? 0 : cheapest_round(counter);
    say(untraced < CALLS ? "no counter" : "counting");
    wait_for_go();
    if (untraced < CALLS)
        return ok(0, 0);
    printf("gained %ld\n", (cheapest_round(counter) - untraced + CALLS / 2) / CALLS);
    return ok(ROUNDS * CALLS, ROUNDS * CALLS);
}
