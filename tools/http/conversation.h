// Follows the HTTP of one connection, as its server sees it.
// The bytes are hostile. Memory is bounded, and nothing is guessed: a conversation that cannot be
// followed says why, and ignores the rest.
//
// The framing is written by hand, since HTTP libraries want every byte and a part in the exchange.
// Here both directions are only watched, and large bodies have gaps that were never copied. Only
// HTTP/2's header compression is left to a library.
#pragma once

#include "tools/http/exchange.h"

struct conversation;

enum direction { DIRECTION_READ, DIRECTION_WRITTEN };

// What one transfer moved: `size` bytes that were copied, and then `missing` that were not, which
// is harmless inside a body.
struct payload {
    enum direction direction;
    const struct transfer *transfer;
    const char *bytes;
    size_t size;
    uint64_t missing;
};

struct exchange_sink {
    void (*take)(void *context, const struct exchange *exchange);
    void *context;
};

// What is known of a connection as its first transfer is seen.
enum footing {
    FOOTING_FIRST_BYTE,
    FOOTING_AT_REST,  // the server spoke last, so it seems to have answered every request
    FOOTING_ANSWERED, // a response has begun since the last read, though maybe before that was due
    FOOTING_NONE,
};

// Unless it starts from the first byte, it waits for a sure place to begin, and the connection may
// turn out to be a client's or of another protocol. `missed` counts the requests that it passes by.
struct conversation *conversation_create(struct exchange_sink sink, enum footing footing,
                                         uint64_t *missed);
// Hands over the exchanges that are unfinished. `is_closed` says that the connection has ended.
void conversation_destroy(struct conversation *conversation, bool is_closed);

// Returns NULL, or why it is undecodable from here on: a string constant.
const char *conversation_add(struct conversation *conversation, struct payload payload);
// Hands over the exchanges that the client gave up before that time.
void conversation_settle(struct conversation *conversation, uint64_t time);

// The reason for a connection whose first bytes are of some other protocol, or of a client.
extern const char conversation_not_http[];
