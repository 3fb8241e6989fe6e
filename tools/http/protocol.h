// What conversation.c asks of each version of HTTP.
#pragma once

#include "tools/http/conversation.h"

enum { MOST_OPEN_EXCHANGES = 4096 }; // on one connection

struct protocol {
    size_t state_size; // of a struct that begins with its sink, and is otherwise zeroed
    void (*destroy)(void *state, bool is_closed);
    // Takes some of the payload from its front, and returns as conversation_add does.
    const char *(*advance)(void *state, struct payload *payload);
};

extern const struct protocol protocol_http1, protocol_http2;

// For a new state: the headers that were compressed before are unknown, and each direction begins
// at its first transfer that looks like frames.
void http2_begin_midway(void *state);
// Hands over the exchanges whose streams the client reset before that time.
void http2_settle(void *state, uint64_t time);

enum arrival { ARRIVAL_PARTIAL, ARRIVAL_HEAD, ARRIVAL_WHOLE, ARRIVAL_SEVERAL };
// How much of a first request has been read.
enum arrival http1_arrival(const void *state);

#define UNCOPIED_FRAMING                                                                           \
    "its framing lay in a part of a large transfer that was not copied; raise --copy"
#define TOO_MANY_EXCHANGES "it had more than 4,096 requests open at once"

// Takes up to so many bytes, copied or not, and returns how many.
static inline uint64_t payload_skip(struct payload *payload, uint64_t most)
{
    const size_t copied = min_u64(most, payload->size);
    const uint64_t missing = min_u64(most - copied, payload->missing);
    payload->bytes += copied;
    payload->size -= copied;
    payload->missing -= missing;
    return copied + missing;
}
