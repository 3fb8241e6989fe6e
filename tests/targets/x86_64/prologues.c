// build: gcc -O2 -g -pthread -o $OUT $SRC
// Has a function for each kind of first instruction, and calls the one that its argument names flat
// out, from the go line until the next. Says where in the file that function is.
#include "../target.h"
#include <pthread.h>
#include <stdatomic.h>

extern const char __executable_start[];
long pushes(long x), pushes_high(long x), reserves(long x), is_marked(long x), tests(long x),
    moves(long x), loads(long x), does_nothing(long x), follows_return(long x), calls_first(long x);
void returns_last(long x);

// Each returns 3x + 1, and has padding on both sides.
#define ROOM ".fill 144, 1, 0xcc\n.p2align 4\n"
#define FUNCTION(name, body) __asm__(".text\n" ASM_BEGIN(name) body "\nret\n" ASM_END(name) ROOM)
#define RESULT "lea 1(%rdi,%rdi,2), %rax\n"

FUNCTION(pushes, "push %rbx\nmov %rdi, %rbx\nlea 1(%rbx,%rbx,2), %rax\npop %rbx");
FUNCTION(pushes_high, "push %r12\nmov %rdi, %r12\nlea 1(%r12,%r12,2), %rax\npop %r12");
FUNCTION(reserves, "sub $24, %rsp\n" RESULT "add $24, %rsp");
FUNCTION(is_marked, "endbr64\n" RESULT);
FUNCTION(tests, "test %rdi, %rdi\njs 1f\n" RESULT "ret\n1: xor %eax, %eax");
FUNCTION(moves, "mov %rdi, %rax\nlea 1(%rax,%rax,2), %rax");
FUNCTION(loads, RESULT);
FUNCTION(does_nothing, "nop\n" RESULT); // as a static probe does

FUNCTION(calls_first, "sub $8, %rsp\ncall loads\nadd $8, %rsp");

// A branch leads to its last byte, so a jump there would have to borrow the next function's first.
__asm__(".text\n" ASM_BEGIN(returns_last) "test $1, %edi\n"
                                          "{disp32} jz 1f\n"
                                          "mov $1, %eax\n"
                                          "1: ret\n" ASM_END(returns_last));
FUNCTION(follows_return, "push %rbx\n" RESULT "pop %rbx");

static const struct function {
    const char *name;
    long (*call)(long x);
} functions[] = {
    {"pushes", pushes},
    {"pushes_high", pushes_high},
    {"reserves", reserves},
    {"is_marked", is_marked},
    {"tests", tests},
    {"moves", moves},
    {"loads", loads},
    {"does_nothing", does_nothing},
    {"follows_return", follows_return},
    {"calls_first", calls_first},
};

static atomic_int stop;

static void *wait_for_line(void *unused)
{
    for (char c = 0; c != '\n';)
        check(read(0, &c, 1) == 1, "could not read the second line");
    stop = 1;
    return unused;
}

int main(int argc, char **argv)
{
    const struct function *function = functions;
    while (function + 1 < functions + sizeof functions / sizeof *functions &&
           !told(argc, argv, function->name))
        function++;
    printf("offset %ld\n", (long)((const char *)function->call - __executable_start));
    wait_for_go();
    pthread_t waiter;
    check(!pthread_create(&waiter, NULL, wait_for_line, NULL), "pthread_create");
    long calls = 0;
    for (; !stop; calls++) {
        returns_last(calls);
        check(function->call(calls) == calls * 3 + 1, "wrong result");
    }
    pthread_join(waiter, NULL);
    return ok(calls, calls);
}
