// Macros, integer helpers and address ranges. Code that runs in the target includes this too, so it
// uses nothing of the C library.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define ALWAYS_INLINE static inline __attribute__((always_inline))
#define PRINTF_LIKE(format_at, first_at) __attribute__((format(printf, format_at, first_at)))

// Defines `name` as the text of a file of the source. The Makefile must list that file for the
// object, and build it with -fno-lto.
#define EMBED_TEXT(name, path)                                                                     \
    __asm__(".pushsection .rodata\n.globl " #name "\n.hidden " #name "\n" #name                    \
            ": .incbin \"" path "\"\n.byte 0\n.popsection");                                       \
    extern const char name[]

static inline uint64_t min_u64(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

static inline uint64_t max_u64(uint64_t a, uint64_t b)
{
    return a > b ? a : b;
}

// Alignments are powers of two.
static inline uint64_t align_down(uint64_t value, uint64_t alignment)
{
    return value & ~(alignment - 1);
}

static inline uint64_t align_up(uint64_t value, uint64_t alignment)
{
    return align_down(value + alignment - 1, alignment);
}

// The three-way comparison that qsort wants.
static inline int compare_u64(uint64_t a, uint64_t b)
{
    return (a > b) - (a < b);
}

// The addresses from start up to, but not including, end.
struct range {
    uint64_t start, end;
};

static inline bool range_contains(struct range range, uint64_t address)
{
    return address >= range.start && address < range.end;
}

static inline bool ranges_overlap(struct range a, struct range b)
{
    return a.start < b.end && b.start < a.end;
}

static inline uint64_t extend_word(uint64_t value, unsigned size, bool is_signed)
{
    const unsigned spare = (64 - 8 * size) % 64;
    return is_signed ? (uint64_t)((int64_t)(value << spare) >> spare) : value << spare >> spare;
}

// No processor has smaller pages, so memory can be read in aligned pieces of this size.
enum { LEAST_PAGE_SIZE = 4096 };

// Names the header of a layer's folder for the processor, which the Makefile gives as CPU.
// clang-format off
#define CPU_HEADER(layer) CPU_HEADER_OF(layer, CPU)
#define CPU_HEADER_OF(layer, processor) CPU_HEADER_NAME(layer/processor/cpu.h)
#define CPU_HEADER_NAME(text) #text
// clang-format on
