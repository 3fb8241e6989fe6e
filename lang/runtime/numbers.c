// Integers and network addresses, to and from text.
#include "lang/runtime/calls.h"
#include "lang/runtime/spaces.h"
#include "lang/runtime/strings.h"

#include <net/if_arp.h>
#include <sys/socket.h>

enum { LARGEST_BASE = 36, IPV4_BYTES = 4, IPV6_BYTES = 16, IPV6_GROUPS = 8 };
enum { ETHERNET_BYTES = 6, INFINIBAND_BYTES = 20 };

// Only decimal has a sign. Octal and hex have the prefixes of C.
uint64_t call_lltostr(struct context *context, uint64_t out, uint64_t value, uint64_t base)
{
    if (base < 2 || base > LARGEST_BASE)
        return context_fault(context, FAULT_ILLOP, 0);
    struct string_writer writer = string_begin(context, out);
    const bool negative = base == 10 && (int64_t)value < 0;
    if (negative)
        string_append_byte(&writer, '-');
    if (base == 16 || (base == 8 && value))
        string_append_byte(&writer, '0');
    if (base == 16)
        string_append_byte(&writer, 'x');
    string_append_number(&writer, negative ? -value : value, base);
    return string_finish(&writer);
}

static uint8_t number_character(struct string text, size_t at)
{
    return at < text.length ? text.bytes[at] : 0;
}

static unsigned number_digit(uint8_t character)
{
    const uint8_t lower = character | ('a' ^ 'A');
    if (character >= '0' && character <= '9')
        return character - '0';
    return lower >= 'a' && lower <= 'z' ? lower - 'a' + 10 : LARGEST_BASE;
}

static uint64_t number_magnitude(struct string text, size_t at, uint64_t base, uint64_t most)
{
    const bool starts_with_zero = number_character(text, at) == '0';
    const bool has_hex_prefix = starts_with_zero && (number_character(text, at + 1) | ' ') == 'x';
    if (base == 0)
        base = has_hex_prefix ? 16 : starts_with_zero ? 8 : 10;
    if (base == 16 && has_hex_prefix)
        at += 2;
    uint64_t magnitude = 0;
    for (; at < text.length; at++) {
        const unsigned digit = number_digit(text.bytes[at]);
        if (digit >= base)
            break;
        const unsigned __int128 next = (unsigned __int128)magnitude * base + digit;
        magnitude = next > most ? most : (uint64_t)next;
    }
    return magnitude;
}

// As in C, saturating.
uint64_t call_strtoll(struct context *context, uint64_t string, uint64_t base)
{
    if (base == 1 || base > LARGEST_BASE)
        return context_fault(context, FAULT_ILLOP, 0);
    const struct string text = string_fetch(context, string, BUFFER_FIRST);
    size_t at = 0;
    uint8_t first = number_character(text, at);
    while (first == ' ' || (first >= '\t' && first <= '\r'))
        first = number_character(text, ++at);
    if (first == '-')
        return -number_magnitude(text, at + 1, base, (uint64_t)INT64_MIN);
    return number_magnitude(text, at + (first == '+'), base, INT64_MAX);
}

static void number_append_ipv4(struct string_writer *writer, const uint8_t *bytes)
{
    for (size_t i = 0; i < IPV4_BYTES; i++) {
        if (i > 0)
            string_append_byte(writer, '.');
        string_append_number(writer, bytes[i], 10);
    }
}

static unsigned number_ipv6_group(const uint8_t *bytes, size_t group)
{
    return bytes[2 * group] << 8 | bytes[2 * group + 1];
}

// The groups that "::" stands for: the first longest run of two or more zeros.
static struct range number_ipv6_gap(const uint8_t *bytes)
{
    struct range gap = {0};
    for (size_t start = 0, end = 1; end <= IPV6_GROUPS; end++) {
        if (number_ipv6_group(bytes, end - 1))
            start = end;
        else if (end - start > max_u64(gap.end - gap.start, 1))
            gap = (struct range){start, end};
    }
    return gap;
}

static void number_append_ipv6(struct string_writer *writer, const uint8_t *bytes)
{
    const struct range gap = number_ipv6_gap(bytes);
    const bool holds_ipv4 =
        gap.start == 0 && (gap.end == 6 || (gap.end == 5 && number_ipv6_group(bytes, 5) == 0xffff));
    for (size_t i = 0; i < IPV6_GROUPS; i++) {
        const bool in_gap = range_contains(gap, i);
        if (in_gap ? i == gap.start : i > 0)
            string_append_byte(writer, ':');
        if (holds_ipv4 && i == 6) {
            number_append_ipv4(writer, bytes + IPV6_BYTES - IPV4_BYTES);
            return;
        }
        if (!in_gap)
            string_append_number(writer, number_ipv6_group(bytes, i), 16);
    }
    if (gap.end == IPV6_GROUPS)
        string_append_byte(writer, ':');
}

uint64_t call_inet_ntop(struct context *context, uint64_t out, uint64_t family, uint64_t address)
{
    if (family != AF_INET && family != AF_INET6)
        return context_fault(context, FAULT_ILLOP, 0);
    uint8_t bytes[IPV6_BYTES];
    if (!space_read(context, address, bytes, family == AF_INET ? IPV4_BYTES : IPV6_BYTES))
        return 0;
    struct string_writer writer = string_begin(context, out);
    if (family == AF_INET)
        number_append_ipv4(&writer, bytes);
    else
        number_append_ipv6(&writer, bytes);
    return string_finish(&writer);
}

uint64_t call_link_ntop(struct context *context, uint64_t out, uint64_t hardware, uint64_t address)
{
    if (hardware != ARPHRD_ETHER && hardware != ARPHRD_INFINIBAND)
        return context_fault(context, FAULT_ILLOP, 0);
    uint8_t bytes[INFINIBAND_BYTES];
    const size_t size = hardware == ARPHRD_ETHER ? ETHERNET_BYTES : INFINIBAND_BYTES;
    if (!space_read(context, address, bytes, size))
        return 0;
    struct string_writer writer = string_begin(context, out);
    for (size_t i = 0; i < size; i++) {
        if (i > 0)
            string_append_byte(&writer, ':');
        string_append_number(&writer, bytes[i] / 16, 16);
        string_append_number(&writer, bytes[i] % 16, 16);
    }
    return string_finish(&writer);
}

uint64_t call_byte_swap(struct context *context, uint64_t value, uint64_t size)
{
    (void)context;
    return __builtin_bswap64(value) >> (64 - 8 * size) % 64;
}
