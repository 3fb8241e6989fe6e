#include "cli/http/exchange.h"

#include <ctype.h>
#include <string.h>

// A NUL would hide the rest.
static void keep(char *to, size_t most, const char *from, size_t length)
{
    length = min_u64(length, most);
    for (size_t i = 0; i < length; i++)
        to[i] = from[i] ? from[i] : ' ';
    to[length] = '\0';
}

void exchange_set_method(struct exchange *exchange, const char *method, size_t length)
{
    keep(exchange->method, LONGEST_METHOD, method, length);
}

static size_t length_before(const char *text, size_t length, const char *stops)
{
    size_t at = 0;
    while (at < length && !(text[at] && strchr(stops, text[at])))
        at++;
    return at;
}

// The authority of an absolute target may hold a password, and so may CONNECT's.
void exchange_set_target(struct exchange *exchange, const char *target, size_t length, bool is_cut)
{
    const size_t end = length_before(target, length, "?#");
    size_t start = 0;
    if (end && *target != '/' && *target != '*') {
        const char *authority = memmem(target, end, "://", strlen("://"));
        start = authority ? (size_t)(authority - target) + strlen("://") : 0;
        start += length_before(target + start, end - start, "/");
    }
    keep(exchange->path, LONGEST_PATH, target + start, end - start);
    exchange->path_is_cut = end - start > LONGEST_PATH || (is_cut && end == length);
}

static bool is_hex(const char *digits, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (!isxdigit((unsigned char)digits[i]) || isupper((unsigned char)digits[i]))
            return false;
    return true;
}

static bool is_id(const char *digits, size_t count)
{
    return is_hex(digits, count) && length_before(digits, count, "123456789abcdef") < count;
}

// version-trace-parent-flags, of which a later version may have more after another dash.
enum {
    TRACE_AT = 3,
    PARENT_AT = TRACE_AT + TRACE_ID_DIGITS + 1,
    FLAGS_AT = PARENT_AT + SPAN_ID_DIGITS + 1,
    TRACEPARENT_LENGTH = FLAGS_AT + 2,
};

static bool is_traceparent(const char *value, size_t length)
{
    if (length < TRACEPARENT_LENGTH || !is_hex(value, 2) || memcmp(value, "ff", 2) == 0)
        return false;
    if (length > TRACEPARENT_LENGTH &&
        (memcmp(value, "00", 2) == 0 || value[TRACEPARENT_LENGTH] != '-'))
        return false;
    return value[TRACE_AT - 1] == '-' && is_id(value + TRACE_AT, TRACE_ID_DIGITS) &&
           value[PARENT_AT - 1] == '-' && is_id(value + PARENT_AT, SPAN_ID_DIGITS) &&
           value[FLAGS_AT - 1] == '-' && is_hex(value + FLAGS_AT, 2);
}

void exchange_add_traceparent(struct exchange *exchange, const char *value, size_t length)
{
    *exchange->trace_id = *exchange->parent_id = '\0';
    if (exchange->traceparents++ || !is_traceparent(value, length))
        return;
    keep(exchange->trace_id, TRACE_ID_DIGITS, value + TRACE_AT, TRACE_ID_DIGITS);
    keep(exchange->parent_id, SPAN_ID_DIGITS, value + PARENT_AT, SPAN_ID_DIGITS);
}

void exchange_note_read(struct exchange *exchange, const struct transfer *transfer, uint64_t size)
{
    if (!exchange->first_read.start)
        exchange->first_read = *transfer;
    if (!exchange->first_write.start)
        exchange->last_read = *transfer;
    exchange->request_bytes += size;
}

void exchange_note_write(struct exchange *exchange, const struct transfer *transfer, uint64_t size)
{
    if (!exchange->first_write.start)
        exchange->first_write = *transfer;
    exchange->last_write = *transfer;
    exchange->response_bytes += size;
}

unsigned status_parse(const char *text, size_t length)
{
    unsigned status = 0;
    for (size_t i = 0; i < length; i++) {
        if (!isdigit((unsigned char)text[i]))
            return 0;
        status = status * 10 + (text[i] - '0');
    }
    return length == 3 && status >= 100 ? status : 0;
}
