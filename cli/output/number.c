#include "cli/output/number.h"

#include <string.h>

char *number_digits(char *end, uint64_t value, char letter)
{
    const char *digits = letter == 'X' ? "0123456789ABCDEF" : "0123456789abcdef";
    const bool is_hex = letter == 'x' || letter == 'X';
    do {
        const uint64_t base = is_hex ? 16 : letter == 'o' ? 8 : 10;
        const uint64_t rest = is_hex ? value / 16 : letter == 'o' ? value / 8 : value / 10;
        *--end = digits[value - rest * base];
        value = rest;
    } while (value);
    return end;
}

void number_append(struct text *out, uint64_t word, bool is_signed, size_t width)
{
    char buffer[NUMBER_DIGITS_MAX], *end = buffer + sizeof buffer;
    const bool is_negative = is_signed && (int64_t)word < 0;
    char *digits = number_digits(end, is_negative ? -word : word, 'd');
    if (is_negative)
        *--digits = '-';
    const size_t length = end - digits;
    if (length < width)
        text_repeat(out, ' ', width - length);
    text_append(out, digits, length);
}

void align_left(struct text *out, size_t start, size_t width)
{
    if (out->length - start < width)
        text_repeat(out, ' ', width - (out->length - start));
}

void align_right(struct text *out, size_t start, size_t width)
{
    const size_t length = out->length - start;
    if (length >= width)
        return;
    text_repeat(out, ' ', width - length);
    memmove(out->bytes + start + width - length, out->bytes + start, length);
    memset(out->bytes + start, ' ', width - length);
}
