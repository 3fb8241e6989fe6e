// HTTP/1.0 and 1.1, framed as RFC 9112 says.
#include "base/text.h"
#include "tools/http/protocol.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

// Of a longer line only the start is kept, and of a request line its last bytes too.
enum { START_LINE_KEPT = 2 * LONGEST_PATH, FIELD_LINE_KEPT = 256, VERSION_LENGTH = 8 };

enum message_stage {
    STAGE_START_LINE,
    STAGE_FIELDS,
    STAGE_BODY,
    STAGE_CHUNK_SIZE,
    STAGE_CHUNK,
    STAGE_CHUNK_END,
    STAGE_TRAILERS,
    STAGE_UNTIL_CLOSE,
};

struct pending_exchange {
    struct pending_exchange *next;
    struct exchange exchange;
};

// One direction's place in its present message.
struct http1_message {
    enum message_stage stage;
    struct text line;
    bool line_is_cut;
    char line_end[VERSION_LENGTH + 2]; // its last bytes so far
    uint64_t remaining;                // of a body or a chunk
    bool has_length, has_coding, is_chunked;
    bool follows_traceparent;
};

struct http1 {
    struct exchange_sink sink;
    struct http1_message messages[2];         // by direction
    struct pending_exchange *oldest, *newest; // the oldest is the one being answered
    struct pending_exchange *arriving; // NULL between requests, and once it has been answered
    size_t pending_count;
    uint64_t begun;
    bool is_tunnel, asks_for_http2;
};

static const char malformed[] = "it broke the rules of HTTP/1.1";

// A request whose first line never ended is not one.
static void finish_oldest(struct http1 *http, enum exchange_end end)
{
    struct pending_exchange *oldest = http->oldest;
    oldest->exchange.end = end;
    if (oldest->exchange.version)
        http->sink.take(http->sink.context, &oldest->exchange);
    http->oldest = oldest->next;
    http->pending_count--;
    if (http->arriving == oldest)
        http->arriving = NULL;
    free(oldest);
}

static void destroy(void *state, bool is_closed)
{
    struct http1 *http = state;
    if (is_closed && http->oldest && http->messages[DIRECTION_WRITTEN].stage == STAGE_UNTIL_CLOSE)
        finish_oldest(http, EXCHANGE_ANSWERED);
    while (http->oldest)
        finish_oldest(http, is_closed ? EXCHANGE_ABORTED : EXCHANGE_OPEN);
    for (size_t i = 0; i < COUNT_OF(http->messages); i++)
        text_deinit(&http->messages[i].line);
    free(http);
}

static void begin_request(struct http1 *http)
{
    struct pending_exchange *pending = memory_zeroed(sizeof *pending);
    pending->exchange.ordinal = http->begun++;
    *(http->oldest ? &http->newest->next : &http->oldest) = pending;
    http->newest = http->arriving = pending;
    http->pending_count++;
}

static void end_message(struct http1 *http, enum direction direction)
{
    struct http1_message *message = &http->messages[direction];
    *message = (struct http1_message){.line = message->line};
    if (direction == DIRECTION_READ)
        http->arriving = NULL;
    else
        finish_oldest(http, EXCHANGE_ANSWERED);
}

static size_t token_length(const char *text)
{
    size_t length = 0;
    while (isalnum((unsigned char)text[length]) ||
           (text[length] && strchr("!#$%&'*+-.^_`|~", text[length])))
        length++;
    return length;
}

static const char *version_of(const char *text)
{
    if (strncmp(text, "HTTP/1.1", VERSION_LENGTH) == 0)
        return "1.1";
    return strncmp(text, "HTTP/1.0", VERSION_LENGTH) == 0 ? "1.0" : NULL;
}

static const char *not_a_request(const struct http1 *http)
{
    return http->begun == 1 ? conversation_not_http : malformed;
}

// Servers differ on which of these end a target, and what follows one may be a header.
static size_t target_length(const char *target, size_t most)
{
    size_t length = 0;
    while (length < most && !isspace((unsigned char)target[length]))
        length++;
    return length;
}

static const char *take_request_line(struct http1 *http, const struct http1_message *message)
{
    const char *line = text_string(&message->line);
    const size_t method = token_length(line);
    const char *end = message->line_end + sizeof message->line_end;
    const char *version = version_of(end - VERSION_LENGTH - (end[-1] == '\r'));
    if (!http->arriving || !method || line[method] != ' ' || !version)
        return not_a_request(http);
    struct exchange *exchange = &http->arriving->exchange;
    const char *target = line + method + strspn(line + method, " ");
    const size_t rest = message->line.length - (target - line);
    const size_t length = target_length(target, rest);
    exchange->version = version;
    exchange_set_method(exchange, line, method);
    exchange_set_target(exchange, target, length, length == rest);
    return NULL;
}

static const char *take_status_line(struct http1 *http, const struct http1_message *message)
{
    const char *line = text_string(&message->line);
    if (!http->oldest->exchange.version)
        return "its server answered before the request's first line had ended";
    if (!version_of(line) || line[VERSION_LENGTH] != ' ')
        return malformed;
    const char *code = line + VERSION_LENGTH + 1;
    http->oldest->exchange.status = status_parse(code, strcspn(code, " "));
    return http->oldest->exchange.status ? NULL : malformed;
}

// The value without blanks around it, or NULL if the field has another name.
static const char *field_value(struct text *line, const char *name)
{
    const size_t length = strlen(name);
    if (line->length <= length || line->bytes[length] != ':' ||
        strncasecmp(line->bytes, name, length) != 0)
        return NULL;
    while (line->bytes[line->length - 1] == ' ' || line->bytes[line->length - 1] == '\t')
        text_truncate(line, line->length - 1);
    return line->bytes + length + 1 + strspn(line->bytes + length + 1, " \t");
}

static bool parse_number(const char *text, int base, const char *enders, uint64_t *number)
{
    const size_t digits = strspn(text, base == 16 ? "0123456789abcdefABCDEF" : "0123456789");
    *number = strtoull(text, NULL, base);
    return digits && *number < UINT64_MAX && strchr(enders, text[digits]);
}

static const char *take_length(struct http1_message *message, const char *value)
{
    uint64_t length;
    if (!parse_number(value, 10, "", &length) ||
        (message->has_length && length != message->remaining))
        return malformed;
    message->has_length = true;
    message->remaining = length;
    return NULL;
}

// Servers differ on whether such a field frames a body, so the body could pass for a request.
static bool is_padded(const char *line, const char *name)
{
    line += strspn(line, " \t");
    const size_t length = strlen(name);
    return strncasecmp(line, name, length) == 0 &&
           line[length + strspn(line + length, " \t")] == ':';
}

static void take_request_field(struct exchange *exchange, struct http1_message *message)
{
    struct text *line = &message->line;
    const char *value = field_value(line, "traceparent");
    if (value)
        exchange_add_traceparent(exchange, value, line->length - (value - line->bytes));
    else if (message->follows_traceparent && isblank((unsigned char)*line->bytes))
        exchange_add_traceparent(exchange, "", 0); // folded, and so not valid
    message->follows_traceparent = value != NULL;
}

static const char *take_field(struct http1 *http, enum direction direction)
{
    struct http1_message *message = &http->messages[direction];
    struct text *line = &message->line;
    const char *value;
    if (direction == DIRECTION_READ && http->arriving)
        take_request_field(&http->arriving->exchange, message);
    if ((value = field_value(line, "content-length")))
        return message->line_is_cut ? malformed : take_length(message, value);
    if ((value = field_value(line, "transfer-encoding"))) {
        const char *last = strrchr(value, ',');
        last = last ? last + 1 + strspn(last + 1, " \t") : value;
        message->has_coding = true;
        message->is_chunked = strcasecmp(last, "chunked") == 0;
        return message->line_is_cut ? malformed : NULL;
    }
    if (direction == DIRECTION_WRITTEN && (value = field_value(line, "upgrade")))
        http->asks_for_http2 = strcasecmp(value, "h2c") == 0;
    const bool is_ambiguous =
        is_padded(line->bytes, "content-length") || is_padded(line->bytes, "transfer-encoding");
    return is_ambiguous ? malformed : NULL;
}

static void begin_body(struct http1 *http, enum direction direction)
{
    struct http1_message *message = &http->messages[direction];
    if (message->is_chunked)
        message->stage = STAGE_CHUNK_SIZE;
    else if (direction == DIRECTION_WRITTEN && (message->has_coding || !message->has_length))
        message->stage = STAGE_UNTIL_CLOSE;
    else if (message->remaining)
        message->stage = STAGE_BODY;
    else
        end_message(http, direction);
}

static const char *end_response_head(struct http1 *http)
{
    enum { SWITCHING_PROTOCOLS = 101, OK = 200, NO_CONTENT = 204, NOT_MODIFIED = 304 };
    struct http1_message *message = &http->messages[DIRECTION_WRITTEN];
    struct exchange *exchange = &http->oldest->exchange;
    const unsigned status = exchange->status;
    http->is_tunnel = status == SWITCHING_PROTOCOLS ||
                      (status / 100 == 2 && strcmp(exchange->method, "CONNECT") == 0);
    if (http->is_tunnel || status == NO_CONTENT || status == NOT_MODIFIED ||
        (status >= OK && strcmp(exchange->method, "HEAD") == 0)) {
        end_message(http, DIRECTION_WRITTEN);
    } else if (status >= OK) {
        begin_body(http, DIRECTION_WRITTEN);
    } else {
        *message = (struct http1_message){.line = message->line};
        exchange->status = 0;
        exchange->first_write = exchange->last_write = (struct transfer){0};
    }
    return http->is_tunnel && http->asks_for_http2 ? "it was upgraded to HTTP/2 in mid-course"
                                                   : NULL;
}

static const char *take_line(struct http1 *http, enum direction direction)
{
    struct http1_message *message = &http->messages[direction];
    const bool is_request = direction == DIRECTION_READ, is_blank = !message->line.length;
    switch (message->stage) {
    case STAGE_START_LINE:
        message->stage = STAGE_FIELDS;
        return is_request ? take_request_line(http, message) : take_status_line(http, message);
    case STAGE_FIELDS:
        if (!is_blank)
            return take_field(http, direction);
        if (!is_request)
            return end_response_head(http);
        if (message->has_coding && !message->is_chunked)
            return malformed;
        if (http->arriving)
            http->arriving->exchange.has_whole_head = true;
        begin_body(http, direction);
        return NULL;
    case STAGE_CHUNK_SIZE:
        if (!parse_number(text_string(&message->line), 16, "; \t", &message->remaining))
            return malformed;
        message->stage = message->remaining ? STAGE_CHUNK : STAGE_TRAILERS;
        return NULL;
    case STAGE_CHUNK_END:
        message->stage = STAGE_CHUNK_SIZE;
        return is_blank ? NULL : malformed;
    default:
        if (is_blank)
            end_message(http, direction);
        return NULL;
    }
}

static void extend_line(struct http1_message *message, const char *bytes, size_t size)
{
    const size_t most = message->stage == STAGE_START_LINE ? START_LINE_KEPT : FIELD_LINE_KEPT;
    const size_t room = most - message->line.length;
    text_append(&message->line, bytes, min_u64(size, room));
    message->line_is_cut |= size > room;
    if (message->stage != STAGE_START_LINE)
        return;
    const size_t fresh = min_u64(size, sizeof message->line_end);
    const size_t kept = sizeof message->line_end - fresh;
    memmove(message->line_end, message->line_end + fresh, kept);
    memcpy(message->line_end + kept, bytes + size - fresh, fresh);
}

static void count(struct http1 *http, const struct payload *payload, uint64_t size)
{
    if (payload->direction == DIRECTION_WRITTEN)
        exchange_note_write(&http->oldest->exchange, payload->transfer, size);
    else if (http->arriving)
        exchange_note_read(&http->arriving->exchange, payload->transfer, size);
}

// Whether take_field() would make nothing of a line. Most are such, and need not be copied.
static bool is_irrelevant_field(const char *line, size_t size)
{
    static const char relevant[] = "content-l";
    const int first = size ? tolower((unsigned char)*line) : 0;
    if (first == *relevant)
        return size < strlen(relevant) || tolower((unsigned char)line[strlen(relevant) - 1]) != 'l';
    return islower(first) && first != 't' && first != 'u';
}

static const char *advance_in_line(struct http1 *http, struct payload *payload)
{
    struct http1_message *message = &http->messages[payload->direction];
    struct text *line = &message->line;
    const char *end = memchr(payload->bytes, '\n', payload->size);
    const size_t size = end ? (size_t)(end - payload->bytes) : payload->size;
    const bool is_irrelevant = end && message->stage == STAGE_FIELDS && !line->length &&
                               is_irrelevant_field(payload->bytes, size);
    if (!is_irrelevant)
        extend_line(message, payload->bytes, size);
    count(http, payload, payload_skip(payload, size + (end != NULL)));
    if (is_irrelevant) {
        message->follows_traceparent = false;
        return NULL;
    }
    if (!end) // another protocol may never send a newline
        return message->stage == STAGE_START_LINE && !token_length(text_string(line))
                   ? not_a_request(http)
                   : NULL;
    if (!message->line_is_cut && line->length && line->bytes[line->length - 1] == '\r')
        text_truncate(line, line->length - 1);
    const char *failure = take_line(http, payload->direction);
    text_truncate(line, 0);
    message->line_is_cut = false;
    return failure;
}

static void advance_in_body(struct http1 *http, struct payload *payload)
{
    struct http1_message *message = &http->messages[payload->direction];
    const bool has_end = message->stage != STAGE_UNTIL_CLOSE;
    const uint64_t size = payload_skip(payload, has_end ? message->remaining : UINT64_MAX);
    count(http, payload, size);
    if (!has_end || (message->remaining -= size))
        return;
    if (message->stage == STAGE_CHUNK)
        message->stage = STAGE_CHUNK_END;
    else
        end_message(http, payload->direction);
}

// What follows a chunk is known without being seen, so one large chunk to a write is no trouble.
static const char *advance_unseen(struct http1 *http, struct payload *payload)
{
    struct http1_message *message = &http->messages[payload->direction];
    const size_t size = strlen("\r\n") - min_u64(message->line.length, 1);
    if (message->stage != STAGE_CHUNK_END || payload->missing != size)
        return UNCOPIED_FRAMING;
    count(http, payload, payload_skip(payload, size));
    text_truncate(&message->line, 0);
    message->stage = STAGE_CHUNK_SIZE;
    return NULL;
}

static const char *advance(void *state, struct payload *payload)
{
    struct http1 *http = state;
    const struct http1_message *message = &http->messages[payload->direction];
    const enum message_stage stage = message->stage;
    const bool is_between = stage == STAGE_START_LINE && !message->line.length;
    if (http->is_tunnel)
        payload_skip(payload, UINT64_MAX);
    else if (stage == STAGE_BODY || stage == STAGE_CHUNK || stage == STAGE_UNTIL_CLOSE)
        advance_in_body(http, payload);
    else if (!payload->size)
        return advance_unseen(http, payload);
    else if (is_between && (*payload->bytes == '\r' || *payload->bytes == '\n'))
        payload_skip(payload, 1);
    else if (payload->direction == DIRECTION_WRITTEN && !http->oldest)
        return "its server sent a response that nothing had asked for";
    else if (payload->direction == DIRECTION_WRITTEN || !is_between || http->arriving)
        return advance_in_line(http, payload);
    else if (http->pending_count == MOST_OPEN_EXCHANGES)
        return TOO_MANY_EXCHANGES;
    else
        begin_request(http);
    return NULL;
}

enum arrival http1_arrival(const void *state)
{
    const struct http1 *http = state;
    if (http->begun > 1 || !http->arriving)
        return http->begun > 1 ? ARRIVAL_SEVERAL : ARRIVAL_WHOLE;
    return http->arriving->exchange.has_whole_head ? ARRIVAL_HEAD : ARRIVAL_PARTIAL;
}

const struct protocol protocol_http1 = {sizeof(struct http1), destroy, advance};
