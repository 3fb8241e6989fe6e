// build: gcc -O2 -g -pthread -o $OUT $SRC
// One thread for each kind of blocking transfer, each stuck part-way from before "ready" until the
// go line. Every call must then return its whole count, with the right bytes, and with its argument
// registers as they were. With "handled", a signal handler ends each early, as it does untraced.
#include "../target.h"
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <termios.h>

enum { SIZE = 1 << 20, HEAD_START = 1000, MESSAGES = 1000, MESSAGE = 1000 };
enum way { WRITE, TERMINAL, WRITEV, SEND, SENDMSG, SENDFILE, SENDMMSG, RECV, RECVMSG, WAYS };
static const char *const names[] = {"write",    "terminal", "writev", "send",   "sendmsg",
                                    "sendfile", "sendmmsg", "recv",   "recvmsg"};

static unsigned char pattern[SIZE];
static struct job {
    pthread_t thread;
    atomic_int tid;
    int near, far;
    long result;
    unsigned char received[SIZE];
} jobs[WAYS];

OPAQUE long probed(long x)
{
    return x * 3 + 1;
}

static long raw_call(long number, long a, const void *b, long c, long d)
{
#ifdef __x86_64__
    long result = number, a_after = a, c_after = c;
    const void *b_after = b;
    register long r10 __asm__("r10") = d, r8 __asm__("r8") = 0, r9 __asm__("r9") = 0;
    __asm__ volatile("syscall"
                     : "+a"(result), "+D"(a_after), "+S"(b_after), "+d"(c_after), "+r"(r10),
                       "+r"(r8), "+r"(r9)
                     :
                     : "rcx", "r11", "memory");
    const int is_kept = a_after == a && b_after == b && c_after == c && r10 == d && !r8 && !r9;
#else
    register long x0 __asm__("x0") = a, x2 __asm__("x2") = c, x3 __asm__("x3") = d;
    register long x4 __asm__("x4") = 0, x5 __asm__("x5") = 0, x8 __asm__("x8") = number;
    register const void *x1 __asm__("x1") = b;
    __asm__ volatile("svc 0"
                     : "+r"(x0), "+r"(x1), "+r"(x2), "+r"(x3), "+r"(x4), "+r"(x5), "+r"(x8)
                     :
                     : "memory");
    const long result = x0;
    const int is_kept = x1 == b && x2 == c && x3 == d && !x4 && !x5 && x8 == number;
#endif
    check(is_kept, "a call changed its arguments");
    return result;
}

static long send_file(int socket)
{
    const int file = memfd_create("pattern", 0);
    check(pwrite(file, pattern, SIZE, 0) == SIZE, "pwrite");
    const long sent = raw_call(SYS_sendfile, socket, (void *)(long)file, 0, SIZE);
    close(file);
    return sent;
}

static long send_messages(int socket)
{
    static struct iovec parts[MESSAGES];
    static struct mmsghdr messages[MESSAGES];
    for (size_t i = 0; i < MESSAGES; i++) {
        parts[i] = (struct iovec){pattern + i * MESSAGE, MESSAGE};
        messages[i].msg_hdr = (struct msghdr){.msg_iov = &parts[i], .msg_iovlen = 1};
    }
    return raw_call(SYS_sendmmsg, socket, messages, MESSAGES, 0) * MESSAGE;
}

OPAQUE long transfer(enum way way, struct job *job)
{
    unsigned char *bytes = way >= RECV ? job->received : pattern;
    struct iovec parts[] = {
        {bytes, 10}, {bytes + 10, SIZE / 2 - 10}, {bytes, 0}, {bytes + SIZE / 2, SIZE / 2}};
    struct msghdr message = {.msg_iov = parts, .msg_iovlen = 4};
    switch (way) {
    case WRITEV:
        return raw_call(SYS_writev, job->near, parts, 4, 0);
    case SEND:
        return raw_call(SYS_sendto, job->near, bytes, SIZE, MSG_NOSIGNAL);
    case SENDMSG:
        return raw_call(SYS_sendmsg, job->near, &message, 0, 0);
    case SENDFILE:
        return send_file(job->near);
    case SENDMMSG:
        return send_messages(job->near);
    case RECV:
        return raw_call(SYS_recvfrom, job->near, bytes, SIZE, MSG_WAITALL);
    case RECVMSG:
        return raw_call(SYS_recvmsg, job->near, &message, MSG_WAITALL, 0);
    default:
        return raw_call(SYS_write, job->near, bytes, SIZE, 0);
    }
}

static void *run(void *argument)
{
    struct job *job = argument;
    job->tid = gettid();
    job->result = transfer((enum way)(job - jobs), job);
    shutdown(job->near, SHUT_WR);
    return NULL;
}

static void connect_ends(enum way way, struct job *job)
{
    int ends[2];
    struct termios raw = {0};
    if (way == TERMINAL) {
        ends[0] = posix_openpt(O_RDWR | O_NOCTTY);
        check(ends[0] >= 0 && !unlockpt(ends[0]), "no pseudo-terminal");
        ends[1] = open(ptsname(ends[0]), O_RDWR | O_NOCTTY);
        cfmakeraw(&raw);
        tcsetattr(ends[1], TCSANOW, &raw);
    } else if (way == WRITE || way == WRITEV) {
        check(!pipe(ends), "pipe");
    } else {
        check(!socketpair(AF_UNIX, way == SENDMMSG ? SOCK_SEQPACKET : SOCK_STREAM, 0, ends),
              "socketpair");
    }
    job->far = ends[0];
    job->near = ends[1];
    if (way >= RECV)
        check(write(job->far, pattern, HEAD_START) == HEAD_START, "write");
}

static void await_sleep(const struct job *job)
{
    for (char line[256] = ""; !strstr(line, ") S "); usleep(1000)) {
        snprintf(line, sizeof line, "/proc/self/task/%d/stat", job->tid);
        FILE *file = fopen(line, "r");
        if (file && fgets(line, sizeof line, file))
            fclose(file);
    }
}

static void drain(struct job *job, long size)
{
    for (long done = 0, got; done < size; done += got)
        check((got = read(job->far, job->received + done, SIZE - done)) > 0, "bytes are missing");
    fcntl(job->far, F_SETFL, O_NONBLOCK);
    check(read(job->far, &(char){0}, 1) <= 0, "bytes were sent twice");
}

static void expect_whole(enum way way, struct job *job)
{
    const long size = way == SENDMMSG ? MESSAGES * MESSAGE : SIZE;
    check(pthread_tryjoin_np(job->thread, NULL) != 0, names[way]);
    if (way >= RECV)
        for (long done = HEAD_START; done < size;)
            done += write(job->far, pattern + done, size - done);
    else
        drain(job, size);
    pthread_join(job->thread, NULL);
    check(job->result == size && !memcmp(job->received, pattern, size), names[way]);
}

static void expect_part(enum way way, struct job *job)
{
    pthread_kill(job->thread, SIGUSR1);
    pthread_join(job->thread, NULL);
    check(job->result > 0 && job->result < SIZE, names[way]);
    if (way < RECV)
        drain(job, job->result);
    check(!memcmp(job->received, pattern, job->result), names[way]);
}

static void do_nothing(int signal)
{
    (void)signal;
}

int main(int argc, char **argv)
{
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = do_nothing}, NULL);
    for (int i = 0; i < SIZE; i++)
        pattern[i] = (unsigned char)(i % 251);
    for (enum way way = 0; way < WAYS; way++) {
        connect_ends(way, &jobs[way]);
        check(!pthread_create(&jobs[way].thread, NULL, run, &jobs[way]), "pthread_create");
        await_sleep(&jobs[way]);
    }
    wait_for_go();
    for (enum way way = 0; way < WAYS; way++) {
        pthread_kill(jobs[way].thread, SIGCHLD); // which only a traced thread is woken for
        probed(way);
        (told(argc, argv, "handled") ? expect_part : expect_whole)(way, &jobs[way]);
    }
    return ok(WAYS, WAYS);
}
