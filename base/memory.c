#include "base/memory.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void *checked(void *memory)
{
    if (!memory) {
        fputs("sonde: out of memory\n", stderr);
        abort();
    }
    return memory;
}

void *memory_zeroed(size_t size)
{
    return checked(calloc(1, size ? size : 1));
}

void *memory_resize(void *memory, size_t count, size_t size)
{
    return checked(reallocarray(memory, count ? count : 1, size ? size : 1));
}

void *memory_copy(const void *source, size_t size)
{
    void *copy = memory_resize(NULL, 1, size);
    return size ? memcpy(copy, source, size) : copy;
}

char *memory_copy_string(const char *string)
{
    return memory_copy(string, strlen(string) + 1);
}

void release_memory(void *pointer_to_pointer)
{
    free(*(void **)pointer_to_pointer);
}

void release_fd(int *fd)
{
    const int saved = errno;
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
    errno = saved;
}

void release_file(FILE **file)
{
    if (*file)
        fclose(*file);
}
