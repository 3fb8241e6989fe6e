// build: gcc -O2 -g -pthread -o $OUT $SRC
// Makes a tracer want memory, by calling probed with many different arguments, in threads that
// start together. Before that:
//   lock     it locks all its memory, present and future, under the usual limit
//   repin    it starts a thread that locks all its memory again and again
//   limit    it limits its address space, and afterwards takes most of what that left
//   squat    it maps a page just after each of the tracer's shared mappings
//   filter   it has a filter that kills for mremap
//   confine  it installs that filter only after the go line
//   fork     it forks, and the child does the same with other arguments
// Or else:
//   crowd    ten thousand threads, all alive at once, each make a few calls
//   pinned   forty do, and it then locks all its memory under the usual limit
//   cramped  a thousand do, under a limit on address space
#include "../target.h"
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <malloc.h>
#include <pthread.h>
#include <semaphore.h>
#include <stddef.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>

// On AArch64 a thread can have no smaller stack, and sonde has a table of threads too.
enum { KB = 1024, MB = KB * KB, PAGE = 4096, STACK = FOR_CPU(32, 128) * KB, FILL = 0x5a };
enum { WORKERS = 4, BURST = 25000, FEW = 50, MOST_SQUATS = 64 };

static pthread_barrier_t start;
static sem_t done;
static char *squats[MOST_SQUATS];
static size_t squat_count;
static long first_argument;

OPAQUE long probed(long x)
{
    return x * 3 + 1;
}

static long status_bytes(const char *label)
{
    char line[256];
    long kilobytes = -1;
    FILE *status = fopen("/proc/self/status", "r");
    check(status != NULL, "fopen");
    while (fgets(line, sizeof line, status))
        if (!strncmp(line, label, strlen(label)))
            kilobytes = strtol(line + strlen(label), NULL, 10);
    fclose(status);
    return kilobytes * KB;
}

static void limit(int resource, rlim_t most)
{
    check(!setrlimit(resource, &(struct rlimit){most, most}), "setrlimit");
}

static pthread_t spawn(void *(*function)(void *), long argument)
{
    pthread_t thread;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK);
    pthread_attr_setguardsize(&attributes, FOR_CPU(PAGE, 0)); // or else 64 kB
    check(!pthread_create(&thread, &attributes, function, (void *)argument), "pthread_create");
    return thread;
}

static void call(long first, long count)
{
    for (long i = first; i < first + count; i++)
        check(probed(i) == i * 3 + 1, "wrong result");
}

static void *work(void *index)
{
    pthread_barrier_wait(&start);
    call(first_argument + (long)index * BURST, BURST);
    return NULL;
}

static long burst(void)
{
    pthread_t workers[WORKERS];
    pthread_barrier_init(&start, NULL, WORKERS);
    for (long i = 0; i < WORKERS; i++)
        workers[i] = spawn(work, i);
    for (long i = 0; i < WORKERS; i++)
        pthread_join(workers[i], NULL);
    return (long)WORKERS * BURST;
}

static long sleeps(void)
{
    struct rusage usage;
    getrusage(RUSAGE_THREAD, &usage);
    return usage.ru_nvcsw;
}

static void *join_crowd(void *unused)
{
    const long before = sleeps();
    call(0, FEW);
    check(sleeps() - before < FEW, "a thread was stopped at each call");
    sem_post(&done);
    while (pause())
        continue;
    return unused;
}

static long crowd(long count)
{
    for (long i = 0; i < count; i++)
        spawn(join_crowd, 0);
    for (long i = 0; i < count; i++)
        sem_wait(&done);
    return count * FEW;
}

static void squat(void)
{
    char line[PAGE];
    FILE *maps = fopen("/proc/self/maps", "r");
    check(maps != NULL, "fopen");
    while (fgets(line, sizeof line, maps) && squat_count < MOST_SQUATS) {
        void *end = (void *)strtoul(strchr(line, '-') + 1, NULL, 16);
        if (strstr(line, " rw-s ") &&
            mmap(end, PAGE, PROT_READ | PROT_WRITE,
                 MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0) == end)
            squats[squat_count++] = memset(end, FILL, PAGE);
    }
    fclose(maps);
}

static void check_squats(void)
{
    for (size_t i = 0; i < squat_count * PAGE; i++)
        check(squats[i / PAGE][i % PAGE] == FILL, "a page was written to");
}

static void forbid_mremap(void)
{
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_mremap, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog filter = {sizeof rules / sizeof *rules, rules};
    check(!prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), "no_new_privs");
    check(!prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter), "seccomp");
}

static long burst_while_locked(void)
{
    check(!mlockall(MCL_CURRENT | MCL_FUTURE), "mlockall");
    const long locked = status_bytes("VmLck:"), calls = burst();
    check(locked < 8 * MB, "much was pinned");
    check(status_bytes("VmLck:") < locked + MB / 2, "more was pinned later");
    return calls;
}

static void *keep_locking(void *unused)
{
    while (sem_trywait(&done)) {
        check(!mlockall(MCL_CURRENT | MCL_FUTURE), "mlockall");
        usleep(100);
    }
    return unused;
}

static long burst_while_locking(void)
{
    const pthread_t locker = spawn(keep_locking, 0);
    const long calls = burst();
    sem_post(&done);
    pthread_join(locker, NULL);
    return calls;
}

static long burst_with_child(void)
{
    int status;
    call(-BURST, BURST);
    const pid_t child = fork();
    first_argument = child ? 0 : (long)WORKERS * BURST;
    const long calls = burst();
    if (!child)
        _exit(0);
    check(waitpid(child, &status, 0) == child && !status, "the child failed");
    return BURST + 2 * calls;
}

int main(int argc, char **argv)
{
    const int is_limited = told(argc, argv, "limit"), is_cramped = told(argc, argv, "cramped");
    mallopt(M_ARENA_MAX, 1);
    sem_init(&done, 0, 0);
    if (is_limited || is_cramped)
        limit(RLIMIT_AS, status_bytes("VmSize:") + 64L * MB);
    if (told(argc, argv, "lock") || told(argc, argv, "pinned"))
        limit(RLIMIT_MEMLOCK, 8L * MB);
    if (told(argc, argv, "filter"))
        forbid_mremap();
    wait_for_go();
    if (told(argc, argv, "confine"))
        forbid_mremap();
    if (told(argc, argv, "squat"))
        squat();
    const long calls = told(argc, argv, "lock")     ? burst_while_locked()
                       : told(argc, argv, "repin")  ? burst_while_locking()
                       : told(argc, argv, "crowd")  ? crowd(10000)
                       : told(argc, argv, "fork")   ? burst_with_child()
                       : told(argc, argv, "pinned") ? crowd(FOR_CPU(40, 20))
                       : is_cramped                 ? crowd(FOR_CPU(1000, 360))
                                                    : burst();
    check(!told(argc, argv, "pinned") || !mlockall(MCL_CURRENT), "mlockall");
    void *volatile most = is_limited ? malloc(FOR_CPU(58L, 55L) * MB) : argv;
    check(most != NULL, "out of memory");
    ok(calls, calls);
    check_squats(); // A tracer may have detached since the verdict.
    return 0;
}
