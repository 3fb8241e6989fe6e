// Functions whose arguments are not all where the usual calling convention has them.
#include "../target.h"

struct order {
    long id, amount;
};

// clang's callers do not pass the amount.
__attribute__((noinline)) long charge(struct order order)
{
    return order.id * 3;
}

__attribute__((noinline, FOR_CPU(ms_abi, ))) long windows(int first, double scale,
                                                          struct order order)
{
    return first + (long)scale + order.id + order.amount;
}

int main(int argc, char **argv)
{
    (void)argv;
    wait_for_go();
    const struct order order = {argc + 6, 8500};
    check(charge(order) == 21, "wrong charge");
    check(windows(argc - 4, argc + 1.5, order) == 8506, "wrong sum");
    return ok(0, 0);
}
