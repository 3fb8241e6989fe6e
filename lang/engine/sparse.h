#pragma once

#include <stdlib.h>
#include <sys/mman.h>

// Zeroed private memory that costs nothing until it is touched. Like the allocators of
// base/memory.h, it does not return failure.
static inline void *sparse_map(size_t size)
{
    void *bytes = mmap(NULL, size, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (bytes == MAP_FAILED)
        abort();
    return bytes;
}
