// build: gcc -O2 -g -pthread -o $OUT $SRC
// One thread for each kind of wait with a relative timeout, each well into it by "ready". Every one
// must time out when it would have: one that started over would be late by all that had passed.
// With "signalled", the waits begin after the go line, and an ignored signal cuts into each.
#include "../target.h"
#include <errno.h>
#include <linux/aio_abi.h>
#include <linux/io_uring.h>
#include <pthread.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <time.h>

enum { TIMEOUT_MS = 2000, HEAD_START_MS = 1200 };
enum way { INLINE_EPOLL, SIGTIMEDWAIT, RECV, ACCEPT, SEND, AIO, AIO_MASKED, RING, WAYS };
static const char *const names[] = {"epoll_wait",    "sigtimedwait",  "recv",
                                    "accept",        "send",          "io_getevents",
                                    "io_pgetevents", "io_uring_enter"};
static const struct timespec timeout = {TIMEOUT_MS / 1000, 0};

OPAQUE long probed(long x)
{
    return x * 3 + 1;
}

static long now_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

static int waits_in_inline_epoll(void)
{
    struct epoll_event event;
#ifdef __x86_64__
    long result = SYS_epoll_wait, epoll = epoll_create1(0);
    register long milliseconds __asm__("r10") = TIMEOUT_MS;
    __asm__ volatile("syscall"
                     : "+a"(result), "+r"(milliseconds)
                     : "D"(epoll), "S"(&event), "d"(1L)
                     : "rcx", "r11", "memory");
#else
    const long epoll = epoll_create1(0);
    register long number __asm__("x8") = SYS_epoll_pwait, result __asm__("x0") = epoll,
                         most __asm__("x2") = 1;
    register long milliseconds __asm__("x3") = TIMEOUT_MS, mask __asm__("x4") = 0;
    register void *events __asm__("x1") = &event;
    __asm__ volatile("svc 0"
                     : "+r"(result), "+r"(milliseconds)
                     : "r"(number), "r"(events), "r"(most), "r"(mask)
                     : "memory");
#endif
    return result == 0 && milliseconds == TIMEOUT_MS;
}

static int waits_on_socket(enum way way)
{
    const struct timeval span = {timeout.tv_sec, 0};
    int ends[2];
    char byte = 0;
    check(!socketpair(AF_UNIX, SOCK_STREAM, 0, ends), "socketpair");
    if (way == ACCEPT) { // on a name that the kernel makes up
        ends[0] = socket(AF_UNIX, SOCK_STREAM, 0);
        check(!bind(ends[0], &(struct sockaddr){.sa_family = AF_UNIX}, sizeof(sa_family_t)) &&
                  !listen(ends[0], 1),
              "listen");
    }
    while (way == SEND && send(ends[0], &byte, 1, MSG_DONTWAIT) > 0)
        continue;
    setsockopt(ends[0], SOL_SOCKET, way == SEND ? SO_SNDTIMEO : SO_RCVTIMEO, &span, sizeof span);
    const long result = way == SEND   ? send(ends[0], &byte, 1, 0)
                        : way == RECV ? recv(ends[0], &byte, 1, 0)
                                      : accept(ends[0], NULL, NULL);
    return result < 0 && errno == EAGAIN;
}

// A kernel without these just sleeps.
static int waits_for_events(long number)
{
    aio_context_t context = 0;
    struct io_event event;
    if (syscall(SYS_io_setup, 1, &context))
        return !nanosleep(&timeout, NULL);
    return syscall(number, context, 1, 1, &event, &timeout, NULL) == 0;
}

static int waits_on_ring(void)
{
    struct io_uring_params parameters = {0};
    const struct io_uring_getevents_arg wait = {.ts = (unsigned long)&timeout};
    const long ring = syscall(SYS_io_uring_setup, 1, &parameters);
    if (ring < 0 || !(parameters.features & IORING_FEAT_EXT_ARG))
        return !nanosleep(&timeout, NULL);
    return syscall(SYS_io_uring_enter, ring, 0, 1, IORING_ENTER_GETEVENTS | IORING_ENTER_EXT_ARG,
                   &wait, sizeof wait) < 0 &&
           errno == ETIME;
}

static int times_out(enum way way)
{
    switch (way) {
    case INLINE_EPOLL:
        return waits_in_inline_epoll();
    case SIGTIMEDWAIT:
        return sigtimedwait(&(sigset_t){0}, NULL, &timeout) < 0 && errno == EAGAIN;
    case AIO:
    case AIO_MASKED:
        return waits_for_events(way == AIO ? SYS_io_getevents : SYS_io_pgetevents);
    case RING:
        return waits_on_ring();
    default:
        return waits_on_socket(way);
    }
}

static void *wait_once(void *argument)
{
    enum { TICK_MS = 10 }; // sockets count in the kernel's ticks
    const enum way way = (enum way)(long)argument;
    const long start = now_ms();
    const int has_timed_out = times_out(way), cause = errno;
    const long waited = now_ms() - start;
    // Without these files, a tracer cannot know when the wait began.
    const int is_knowable =
        !access("/proc/self/sched", R_OK) && !access("/proc/self/schedstat", R_OK);
    char complaint[128];
    snprintf(complaint, sizeof complaint, "%s %s after %ld ms, with errno %d", names[way],
             has_timed_out ? "timed out" : "failed", waited, cause);
    check(has_timed_out && waited >= TIMEOUT_MS - TICK_MS &&
              (!is_knowable || waited < TIMEOUT_MS + HEAD_START_MS),
          complaint);
    return NULL;
}

int main(int argc, char **argv)
{
    const int is_signalled = told(argc, argv, "signalled");
    pthread_t threads[WAYS];
    if (is_signalled)
        wait_for_go();
    for (long way = 0; way < WAYS; way++)
        check(!pthread_create(&threads[way], NULL, wait_once, (void *)way), "pthread_create");
    usleep(HEAD_START_MS * 1000);
    if (!is_signalled)
        wait_for_go();
    for (int way = 0; is_signalled && way < WAYS; way++)
        pthread_kill(threads[way], SIGCHLD);
    for (int way = 0; way < WAYS; way++)
        pthread_join(threads[way], NULL);
    return ok(probed(0), 1);
}
