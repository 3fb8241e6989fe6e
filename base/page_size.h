// The size of a page, which on some processors is the kernel's choice.
#pragma once

#include <stdint.h>
#include <unistd.h>

// From LEAST_PAGE_SIZE to LARGEST_PAGE_SIZE.
static inline uint64_t page_size(void)
{
    return (uint64_t)getpagesize();
}
