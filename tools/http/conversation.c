#include "tools/http/conversation.h"

#include "base/memory.h"
#include "tools/http/boundaries.h"
#include "tools/http/protocol.h"

#include <stdlib.h>
#include <string.h>

const char conversation_not_http[] = "it was not HTTP that a server received";

// What may come first, other than a request of HTTP/1. A load balancer's PROXY header is skipped.
enum opening {
    OPENING_HTTP2,
    OPENING_PROXY_TCP,
    OPENING_PROXY_UNKNOWN,
    OPENING_PROXY_BINARY,
    OPENINGS
};

#define PREFACE "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"
#define OPENING(start, more)                                                                       \
    {                                                                                              \
        start, sizeof(start) - 1, sizeof(start) - 1 + (more)                                       \
    }

static const struct {
    const char *start;
    size_t known, size;
} openings[OPENINGS] = {
    [OPENING_HTTP2] = OPENING(PREFACE, 0),
    [OPENING_PROXY_TCP] = OPENING("PROXY TCP", 0),
    [OPENING_PROXY_UNKNOWN] = OPENING("PROXY UNKNOWN", 0),
    // Then come a version, a family, and two bytes with the length of the rest.
    [OPENING_PROXY_BINARY] = OPENING("\r\n\r\n\0\r\nQUIT\n", 4),
};

struct conversation {
    struct exchange_sink sink;
    const struct protocol *protocol; // NULL until the first bytes have told
    void *state;
    const char *failure;
    char opening[sizeof PREFACE];
    size_t opening_seen, proxy_bytes_left;
    bool is_in_proxy_line;
    struct transfer first_read;
    // An HTTP/2 server may send its settings before it reads. They are followed from the start.
    void *eager_http2;

    struct exchange_sink outer;
    enum footing footing;
    uint64_t *missed;
    uint64_t last_transfer; // its end, which tells a further slice of it from a new one
    // What was taken for a request may be a body, until the server has answered it. From rest, it
    // need not be answered, but must be one request and nothing more.
    bool is_on_trial, has_written;
    // It was answered before its body came. Its length is believed, but it is not reported.
    bool is_in_doubt;
    bool has_passed_request; // which nothing has answered
};

static void pass_on(void *context, const struct exchange *exchange)
{
    struct conversation *conversation = context;
    const bool is_acquitted =
        !conversation->is_in_doubt &&
        (exchange->first_write.start ||
         (conversation->footing == FOOTING_AT_REST && exchange->has_whole_head));
    conversation->is_on_trial &= !is_acquitted || conversation->failure;
    conversation->is_in_doubt = false;
    if (!conversation->is_on_trial)
        conversation->outer.take(conversation->outer.context, exchange);
    else if (!conversation->failure)
        ++*conversation->missed;
}

struct conversation *conversation_create(struct exchange_sink sink, enum footing footing,
                                         uint64_t *missed)
{
    struct conversation *conversation = memory_zeroed(sizeof *conversation);
    conversation->sink = (struct exchange_sink){pass_on, conversation};
    conversation->outer = sink;
    conversation->footing = footing;
    conversation->missed = missed;
    return conversation;
}

static void *create_state(const struct protocol *protocol, struct exchange_sink sink)
{
    return memcpy(memory_zeroed(protocol->state_size), &sink, sizeof sink);
}

static void drop_state(struct conversation *conversation, bool is_closed)
{
    if (conversation->state)
        conversation->protocol->destroy(conversation->state, is_closed);
    if (conversation->eager_http2)
        protocol_http2.destroy(conversation->eager_http2, is_closed);
    conversation->state = conversation->eager_http2 = NULL;
}

void conversation_destroy(struct conversation *conversation, bool is_closed)
{
    if (!conversation)
        return;
    if (conversation->has_passed_request)
        ++*conversation->missed;
    drop_state(conversation, is_closed);
    free(conversation);
}

static const char *feed(const struct protocol *protocol, void *state, struct payload payload)
{
    const char *failure = NULL;
    while (!failure && (payload.size || payload.missing))
        failure = protocol->advance(state, &payload);
    return failure;
}

static const char *add_early_write(struct conversation *conversation, struct payload payload)
{
    if (!conversation->eager_http2)
        conversation->eager_http2 = create_state(&protocol_http2, conversation->sink);
    return feed(&protocol_http2, conversation->eager_http2, payload) ? conversation_not_http : NULL;
}

// What looked like an opening, such as the P of POST, is given to HTTP/1 after all.
static const char *begin_http1(struct conversation *conversation)
{
    if (conversation->eager_http2)
        return conversation_not_http;
    conversation->protocol = &protocol_http1;
    conversation->state = create_state(&protocol_http1, conversation->sink);
    return feed(&protocol_http1, conversation->state,
                (struct payload){DIRECTION_READ, &conversation->first_read, conversation->opening,
                                 conversation->opening_seen, 0});
}

static void begin_http2(struct conversation *conversation)
{
    conversation->protocol = &protocol_http2;
    conversation->state = conversation->eager_http2
                              ? conversation->eager_http2
                              : create_state(&protocol_http2, conversation->sink);
    conversation->eager_http2 = NULL;
}

// The opening that goes on with this byte, or OPENINGS.
static enum opening match_opening(struct conversation *conversation, char byte)
{
    const size_t seen = conversation->opening_seen;
    conversation->opening[seen] = byte;
    enum opening opening = 0;
    while (opening < OPENINGS && (seen >= openings[opening].size ||
                                  memcmp(conversation->opening, openings[opening].start,
                                         min_u64(seen + 1, openings[opening].known)) != 0))
        opening++;
    return opening;
}

static void end_opening(struct conversation *conversation, enum opening opening)
{
    const uint8_t *end = (const uint8_t *)conversation->opening + conversation->opening_seen;
    conversation->opening_seen = 0;
    if (opening == OPENING_HTTP2)
        begin_http2(conversation);
    else if (opening == OPENING_PROXY_BINARY)
        conversation->proxy_bytes_left = end[-2] << 8 | end[-1];
    else
        conversation->is_in_proxy_line = true;
}

// Takes at most a byte.
static const char *choose_protocol(struct conversation *conversation, struct payload *payload)
{
    if (!payload->size)
        return UNCOPIED_FRAMING;
    if (conversation->proxy_bytes_left) {
        conversation->proxy_bytes_left--;
    } else if (conversation->is_in_proxy_line) {
        conversation->is_in_proxy_line = *payload->bytes != '\n';
    } else {
        if (!conversation->opening_seen)
            conversation->first_read = *payload->transfer;
        const enum opening opening = match_opening(conversation, *payload->bytes);
        if (opening == OPENINGS)
            return begin_http1(conversation);
        if (++conversation->opening_seen == openings[opening].size)
            end_opening(conversation, opening);
    }
    payload_skip(payload, 1);
    return NULL;
}

static const char *add(struct conversation *conversation, struct payload payload)
{
    if (!conversation->protocol && payload.direction == DIRECTION_WRITTEN)
        return add_early_write(conversation, payload);
    const char *failure = NULL;
    while (!failure && !conversation->protocol && (payload.size || payload.missing))
        failure = choose_protocol(conversation, &payload);
    if (failure || !conversation->protocol)
        return failure;
    return feed(conversation->protocol, conversation->state, payload);
}

static void lose_footing(struct conversation *conversation)
{
    conversation->footing = FOOTING_NONE;
    conversation->failure = conversation_not_http;
    drop_state(conversation, false);
    conversation->protocol = NULL;
    conversation->failure = NULL;
    conversation->is_on_trial = conversation->has_written = conversation->is_in_doubt = false;
}

enum { FIRST_FINAL_STATUS = 200 };

// A client reads the head of a response before any body, so it never gets a footing.
static void seek(struct conversation *conversation, const struct payload *payload)
{
    const unsigned status = payload_status(payload);
    if (payload->direction == DIRECTION_WRITTEN) {
        if (status)
            conversation->footing = status >= FIRST_FINAL_STATUS ? FOOTING_ANSWERED : FOOTING_NONE;
        *conversation->missed += status >= FIRST_FINAL_STATUS;
        conversation->has_passed_request &= status && status < FIRST_FINAL_STATUS;
    } else if (conversation->footing != FOOTING_NONE && payload_starts_request(payload)) {
        conversation->protocol = &protocol_http1;
        conversation->state = create_state(&protocol_http1, conversation->sink);
        conversation->is_on_trial = true;
    } else if (payload_starts_frames(payload, true)) {
        begin_http2(conversation);
        http2_begin_midway(conversation->state);
        conversation->is_on_trial = true;
    } else {
        conversation->footing = FOOTING_NONE;
        conversation->has_passed_request |= payload_starts_request(payload);
    }
}

// Whether the next payload shows that what is on trial may be a body.
static bool is_suspect(const struct conversation *conversation, const struct payload *payload)
{
    const enum arrival arrival = http1_arrival(conversation->state);
    // Of two requests with no answer between them, either may be a body.
    if (payload->direction == DIRECTION_READ)
        return payload_starts_request(payload);
    return arrival == ARRIVAL_SEVERAL ||
           (arrival == ARRIVAL_PARTIAL && payload_status(payload) >= FIRST_FINAL_STATUS);
}

// Returns whether the payload is to be decoded.
static bool find_footing(struct conversation *conversation, const struct payload *payload)
{
    const bool is_new = payload->transfer->end != conversation->last_transfer;
    conversation->last_transfer = payload->transfer->end;
    if (conversation->is_on_trial && conversation->protocol == &protocol_http1 &&
        !conversation->has_written && is_new) {
        conversation->is_in_doubt = payload->direction == DIRECTION_WRITTEN &&
                                    payload_status(payload) >= FIRST_FINAL_STATUS &&
                                    http1_arrival(conversation->state) == ARRIVAL_HEAD;
        if (is_suspect(conversation, payload))
            lose_footing(conversation);
    }
    conversation->has_written |= conversation->protocol && payload->direction == DIRECTION_WRITTEN;
    if (!conversation->protocol && is_new)
        seek(conversation, payload);
    return conversation->protocol;
}

const char *conversation_add(struct conversation *conversation, struct payload payload)
{
    if (conversation->failure ||
        (conversation->footing != FOOTING_FIRST_BYTE && !find_footing(conversation, &payload)))
        return conversation->failure;
    conversation->failure = add(conversation, payload);
    if (conversation->failure && conversation->is_on_trial)
        lose_footing(conversation);
    else if (conversation->failure)
        drop_state(conversation, false);
    return conversation->failure;
}

void conversation_settle(struct conversation *conversation, uint64_t time)
{
    if (conversation && conversation->state && conversation->protocol == &protocol_http2)
        http2_settle(conversation->state, time);
}
