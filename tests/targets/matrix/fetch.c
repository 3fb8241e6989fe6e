// build: $COMPILE -g -no-pie -o $OUT $SRC
// Something for each of the kernel's fetch forms to find. It tells where its things are.
#include "../target.h"

struct request {
    int id;
    unsigned kind : 3, level : 5;
    const char *names[2];
    short sizes[3];
};

extern char __executable_start[]; // NOLINT: the linker's name

int limit = -42;
__attribute__((section(".probes"))) volatile unsigned short watchers;

OPAQUE long probed(int x, const char *text, const struct request *request, long d, long e, long f,
                   long seventh)
{
    return x + text[0] + request->id + d + e + f + seventh + limit;
}

int main(void)
{
    const struct request request = {7, 5, 9, {"one", "two"}, {1, -2, 3}};
    printf("base=%p probed=%p limit=%p\n", (void *)__executable_start, (void *)probed,
           (void *)&limit);
    wait_for_go();
    check(probed(-3, "hel\nlo", &request, 0, 0, 0, 70) == 136, "wrong result");
    return ok(watchers, 0);
}
