// build: gcc -O2 -g -pthread -o $OUT $SRC
// Starts threads, and has the last of them run the program again, until there is input.
#include "target.h"
#include <poll.h>
#include <pthread.h>

enum { IDLE_THREADS = 20, CALLS = 3000 };

OPAQUE long probed(long x)
{
    return x * 3 + 1;
}

static void *idle(void *arg)
{
    pause();
    return arg;
}

static void *start_again(void *program)
{
    for (long i = 0; i < CALLS; i++)
        check(probed(i) == i * 3 + 1, "wrong result");
    execl(program, program, "again", NULL);
    check(0, "exec");
    return NULL;
}

int main(int argc, char **argv)
{
    pthread_t thread;
    if (!told(argc, argv, "again"))
        say("ready");
    if (poll(&(struct pollfd){.events = POLLIN}, 1, 0))
        return ok(0, 0);
    for (int i = 0; i < IDLE_THREADS; i++)
        check(!pthread_create(&thread, NULL, idle, NULL), "pthread_create");
    check(!pthread_create(&thread, NULL, start_again, argv[0]), "pthread_create");
    pause();
}
