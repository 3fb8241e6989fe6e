// The few functions of the C library that the runtime uses, or that a compiler calls for it.
#include "lang/image/access.h"
#include "lang/runtime/strings.h"

#include <string.h>

enum { WORD = sizeof(uint64_t), BURST = 8 * WORD };

// Keeps a compiler from turning a loop back into a call of the function that it is in.
#define OPAQUE(variable) __asm__("" : "+r"(variable))

static void copy_upward(uint8_t *to, const uint8_t *from, size_t size)
{
    if (target_copy_long(to, from, size))
        return;
    for (; size >= BURST; size -= BURST, to += BURST, from += BURST) {
#pragma GCC unroll 8
        for (size_t i = 0; i < BURST; i += WORD)
            *(loose_word *)(to + i) = *(const loose_word *)(from + i);
        OPAQUE(to);
    }
    for (; size >= WORD; size -= WORD, to += WORD, from += WORD) {
        *(loose_word *)to = *(const loose_word *)from;
        OPAQUE(to);
    }
    for (; size > 0; size--) {
        *to++ = *from++;
        OPAQUE(to);
    }
}

__attribute__((used)) void *memcpy(void *restrict dest, const void *restrict src, size_t n)
{
    copy_upward(dest, src, n);
    return dest;
}

__attribute__((used)) void *memmove(void *dest, const void *src, size_t n)
{
    if ((uintptr_t)dest - (uintptr_t)src >= n) {
        copy_upward(dest, src, n);
        return dest;
    }
    while (n-- > 0) {
        ((uint8_t *)dest)[n] = ((const uint8_t *)src)[n];
        OPAQUE(n);
    }
    return dest;
}

__attribute__((used)) void *memset(void *s, int c, size_t n)
{
    uint8_t *to = s;
    if (target_fill_long(to, c, n))
        return s;
    for (; n >= WORD; n -= WORD, to += WORD) {
        *(loose_word *)to = (uint8_t)c * (UINT64_MAX / UINT8_MAX);
        OPAQUE(to);
    }
    for (; n > 0; n--) {
        *to++ = (uint8_t)c;
        OPAQUE(to);
    }
    return s;
}

int memcmp(const void *s1, const void *s2, size_t n)
{
    const uint8_t *a = s1, *b = s2;
    for (size_t i = 0; i < n; i++)
        if (a[i] != b[i])
            return a[i] - b[i];
    return 0;
}

size_t strnlen(const char *string, size_t maxlen)
{
    size_t length = 0;
    for (; maxlen - length >= WORD; length += WORD) {
        const uint64_t zeros = word_find_zero(*(const loose_word *)(string + length));
        if (zeros)
            return length + __builtin_ctzll(zeros) / 8;
    }
    while (length < maxlen && string[length])
        length++;
    return length;
}
