// build: gcc -O2 -g -pthread -o $OUT $SRC -ldl && gcc -O2 -static -pthread -DSTATIC -o $OUT.static $SRC && musl-gcc -O2 -static -DSTATIC -o $OUT.musl $SRC && gcc -O2 -shared -fPIC -DLIBRARY -o $OUT.so $SRC && gcc -O2 -pthread -DSTATIC -DSTRAY -o $OUT.stray $SRC
// Makes system calls in every way that is hard to hook, and the same ones in each run, but for
// pread64, with which it polls, and futex. It prints how often its getppid loop was stopped.
// With "jit" it also makes one from code that it has written, and the build with STRAY from code
// that no symbol describes.
#include "../target.h"
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#ifdef LIBRARY
long library_call(void)
{
#ifdef __x86_64__
    long result = SYS_getpgrp;
    __asm__ volatile("syscall" : "+a"(result) : : "rcx", "r11");
#else
    register long number __asm__("x8") = SYS_getpgid, result __asm__("x0") = 0;
    __asm__ volatile("svc 0" : "+r"(result) : "r"(number));
#endif
    return result;
}
#else
enum { CALLS = 1000 };

// The first has two ways to its instruction, each with its own number. The second goes round the
// instruction unless it is told to call, and then needs its rcx. The third returns 1 if the carry
// flag and the red zone outlast a call that fails.
long either_call(int wants_group), maybe_call(int calls), keeps_state(void), stray_call(void);
// clang-format off
__asm__(".pushsection .text\n"
#ifdef __x86_64__
        ASM_BEGIN(either_call)
        "    mov $104, %eax\n" // getgid
        "    test %edi, %edi\n"
        "    jnz 1f\n"
        "    mov $102, %eax\n" // getuid
        "1:  syscall\n"
        "    ret\n"
        "    .skip 8, 0xcc\n"
        ASM_END(either_call)
        ASM_BEGIN(maybe_call)
        "    mov $77, %ecx\n"
        "    test %edi, %edi\n"
        "    jz 1f\n"
        "    mov $107, %eax\n" // geteuid
        "    syscall\n"
        "1:  lea 1000(%rcx), %rax\n"
        "    ret\n"
        ASM_END(maybe_call)
        ASM_BEGIN(keeps_state)
        "    movq $9, -8(%rsp)\n"
        "    mov $-1, %edi\n"
        "    mov %esi, %eax\n"
        "    xor %esi, %eax\n"
        "    add $32, %eax\n" // dup, in a way that hides the number
        "    stc\n"
        "    syscall\n"
        "    adc -8(%rsp), %rax\n" // EBADF is 9
        "    ret\n"
        ASM_END(keeps_state)
#else
        ASM_BEGIN(either_call)
        "    mov x8, #176\n" // getgid
        "    cbnz w0, 1f\n"
        "    mov x8, #174\n" // getuid
        "1:  svc #0\n"
        "    ret\n"
        ASM_END(either_call)
        ASM_BEGIN(maybe_call)
        "    mov x17, #77\n"
        "    cbz w0, 1f\n"
        "    mov x8, #175\n" // geteuid
        "    svc #0\n"
        "1:  add x0, x17, #1000\n"
        "    ret\n"
        ASM_END(maybe_call)
        ASM_BEGIN(keeps_state)
        "    mov x16, #9\n"
        "    mov w0, #-1\n"
        "    eor x8, x1, x1\n"
        "    add x8, x8, #23\n" // dup, in a way that hides the number
        "    cmp x0, x0\n"
        "    svc #0\n"
        "    adc x0, x0, x16\n" // EBADF is 9
        "    ret\n"
        ASM_END(keeps_state)
#endif
        ".popsection");
#ifdef STRAY
__asm__(".pushsection stray, \"ax\"\n"
        "stray_call:\n"
#ifdef __x86_64__
        "    mov $108, %eax\n" // getegid
        "    syscall\n"
#else
        "    mov x8, #177\n" // getegid
        "    svc #0\n"
#endif
        "    ret\n"
        ".popsection");
#endif
// clang-format on

static void plain_calls(void)
{
    struct rusage before, after;
    getrusage(RUSAGE_THREAD, &before);
    for (int i = 0; i < CALLS; i++)
        check(getppid() == syscall(SYS_getppid), "getppid");
    getrusage(RUSAGE_THREAD, &after);
    printf("stops %ld\n", after.ru_nvcsw - before.ru_nvcsw);
    check(syscall(SYS_close, -1) == -1 && errno == EBADF, "errno");
    check(either_call(0) == getuid() && either_call(1) == getgid(), "either_call");
    check(maybe_call(1) && maybe_call(0) == 1077, "rcx has changed");
    check(keeps_state() == 1, "a flag or the red zone has changed");
}

static int ends[2];
static sigjmp_buf escape;
static _Atomic pid_t reader_id;

static void feed(int signal)
{
    check(signal && syscall(SYS_write, ends[1], "x", 1) == 1, "write");
}

static void leave(int signal)
{
    siglongjmp(escape, signal);
}

static void *read_one(void *unused)
{
    char byte;
    (void)unused;
    if (sigsetjmp(escape, 1))
        return (void *)2;
    reader_id = syscall(SYS_gettid);
    return (void *)read(ends[0], &byte, 1);
}

static int open_task_file(pid_t id, const char *name)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/self/task/%d/%s", id, name);
    return open(path, O_RDONLY);
}

static pthread_t start_reader(void)
{
    pthread_t thread;
    char line[8] = "";
    reader_id = 0;
    check(!pipe(ends) && !pthread_create(&thread, NULL, read_one, NULL), "reader");
    while (!reader_id)
        continue;
    const int file = open_task_file(reader_id, "syscall");
    while (pread(file, line, sizeof line, 0) < 2 || strncmp(line, FOR_CPU("0 0", "63 "), 3) != 0)
        continue;
    return thread;
}

// With no handler, the reader is cancelled.
static void interrupt_read(void (*handler)(int), int flags, void *expected)
{
    void *result;
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = handler, .sa_flags = flags}, NULL);
    const pthread_t thread = start_reader();
    check(!(handler ? pthread_kill(thread, SIGUSR1) : pthread_cancel(thread)), "signal");
    check(!pthread_join(thread, &result) && result == expected, "a read has ended wrongly");
}

static void end_detached_thread(void)
{
    char byte;
    pthread_detach(start_reader());
    const int file = open_task_file(reader_id, "stat");
    feed(1);
    while (pread(file, &byte, 1, 0) == 1)
        continue;
}

static void reap(pid_t child)
{
    int status;
    check(waitpid(child, &status, 0) == child && status == 0, "a child has failed");
}

static void make_children(void)
{
    char *const command[] = {"true", NULL};
    sigset_t children;
    sigemptyset(&children);
    sigaddset(&children, SIGCHLD);
    sigprocmask(SIG_BLOCK, &children, NULL);
    pid_t child = fork();
    if (child == 0)
        _exit(getppid() <= 0);
    reap(child);
    child = vfork();
    if (child == 0) {
        execv("/no/such/program", command);
        execv("/bin/true", command);
        _exit(1);
    }
    reap(child);
    check(!posix_spawn(&child, "/bin/true", NULL, NULL, command, environ), "posix_spawn");
    reap(child);
}

static void call_from_library(const char *program)
{
#ifndef STATIC
    char path[4096];
    snprintf(path, sizeof path, "%s.so", program);
    void *library = dlopen(path, RTLD_NOW);
    check(library && ((long (*)(void))dlsym(library, "library_call"))() > 0, "library");
#endif
    (void)program;
}

static void call_from_own_code(void)
{
#ifdef __x86_64__
    static const unsigned char code[] = {0xb8, SYS_getegid, 0, 0, 0, 0x0f, 0x05, 0xc3};
#else
    static const unsigned code[] = {0xd2800008 | SYS_getegid << 5, 0xd4000001, 0xd65f03c0};
#endif
    void *page =
        mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    check(page != MAP_FAILED, "mmap");
    memcpy(page, code, sizeof code);
    __builtin___clear_cache(page, (char *)page + sizeof code);
    ((long (*)(void))page)();
}

int main(int argc, char **argv)
{
    wait_for_go();
    plain_calls();
    interrupt_read(feed, SA_RESTART, (void *)1);
    interrupt_read(feed, 0, (void *)-1);
    interrupt_read(leave, SA_RESTART, (void *)2);
    interrupt_read(NULL, 0, PTHREAD_CANCELED);
    end_detached_thread();
    make_children();
    call_from_library(argv[0]);
#ifdef STRAY
    stray_call();
#endif
    if (told(argc, argv, "jit"))
        call_from_own_code();
    return ok(CALLS, CALLS);
}
#endif
