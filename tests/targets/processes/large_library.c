// build: gcc -O2 -g -DLIBRARY -shared -fPIC -Wl,-z,relro -o $OUT.so $SRC && gcc -O2 -g -pthread -o $OUT $SRC -ldl
// Loads and unloads a library of the functions f0000 to f2999, whose constructor calls each, while
// another thread forks. With the argument "bursts" it does so at each line of input.
#include "../target.h"

enum { FUNCTIONS = 3000, SPACING = 32, LOADS = 3 };

#ifdef LIBRARY

#define DIGIT(name) ".irp " #name ",0,1,2,3,4,5,6,7,8,9\n"
__asm__(".text\n"
        ".macro function name\n"
        ".balign 32\n.globl \\name\n.type \\name,@function\n\\name:\n.cfi_startproc\n" FOR_CPU(
            "mov %rdi, %rax\nlea 1(%rax,%rax,2), %rax\n",
            "add x0, x0, x0, lsl 1\nadd x0, x0, 1\n") "ret\n"
                                                      ".cfi_endproc\n.size \\name,.-\\name\n"
                                                      ".endm\n"
                                                      ".irp a,0,1,2\n" DIGIT(b) DIGIT(c)
                                                          DIGIT(d) "function f\\a\\b\\c\\d\n"
                                                                   ".endr\n.endr\n.endr\n.endr\n");

long f0000(long x);

__attribute__((constructor)) static void call_each(void)
{
    for (long i = 0; i < FUNCTIONS; i++)
        check(((long (*)(long))((char *)f0000 + i * SPACING))(i) == i * 3 + 1, "wrong result");
}

#else

#include <dlfcn.h>
#include <limits.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/wait.h>

static atomic_int has_finished;

static void *fork_in_turn(void *unused)
{
    while (!has_finished) {
        int status;
        const pid_t child = fork();
        if (!child)
            _exit(0);
        check(waitpid(child, &status, 0) == child && status == 0, "a child failed");
    }
    return unused;
}

static void load(const char *path, int times)
{
    pthread_t thread;
    has_finished = 0;
    check(!pthread_create(&thread, NULL, fork_in_turn, NULL), "no thread");
    for (int i = 0; i < times; i++) {
        void *library = dlopen(path, RTLD_NOW);
        check(library && !dlclose(library), "dlopen");
    }
    has_finished = 1;
    pthread_join(thread, NULL);
}

int main(int argc, char **argv)
{
    char path[PATH_MAX] = "";
    check(readlink("/proc/self/exe", path, sizeof path - sizeof ".so") > 0, "readlink");
    strcat(path, ".so");
    wait_for_go();
    if (!told(argc, argv, "bursts")) {
        load(path, LOADS);
        return ok((long)LOADS * FUNCTIONS, (long)LOADS * FUNCTIONS);
    }
    char line[16];
    do {
        load(path, 1);
        say("forked");
    } while (read(0, line, sizeof line) > 0);
    return 0;
}

#endif
