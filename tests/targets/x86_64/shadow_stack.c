// build: gcc -O2 -g -o $OUT $SRC
// Asks for a shadow stack just after its libraries are loaded, as glibc 2.39 can, and then says
// whether it is traced. It is meant for a filter that makes the request seem to succeed.
#include "../target.h"
#include <sys/syscall.h>

enum { ARCH_SHSTK_ENABLE = 0x5001, ARCH_SHSTK_SHSTK = 1 };

int main(void)
{
    char line[256];
    check(!syscall(SYS_arch_prctl, ARCH_SHSTK_ENABLE, ARCH_SHSTK_SHSTK), "arch_prctl");
    FILE *status = fopen("/proc/self/status", "r");
    while (fgets(line, sizeof line, status))
        if (strstr(line, "TracerPid"))
            fputs(line, stdout);
    exit(0);
}
