#include "cli/http/conversation.h"

#include "base/memory.h"
#include "cli/http/protocol.h"

#include <stdlib.h>
#include <string.h>

const char conversation_not_http[] = "it was not HTTP that a server received";

static const char preface[] = "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n";

struct conversation {
    struct exchange_sink sink;
    const struct protocol *protocol; // NULL until the first bytes have told
    void *state;
    const char *failure;
    size_t preface_seen;
    struct transfer first_read;
    // An HTTP/2 server may send its settings before it reads. They are followed from the start.
    void *eager_http2;
};

struct conversation *conversation_create(struct exchange_sink sink)
{
    struct conversation *conversation = memory_zeroed(sizeof *conversation);
    conversation->sink = sink;
    return conversation;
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
    if (conversation)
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
        conversation->eager_http2 = protocol_http2.create(conversation->sink);
    return feed(&protocol_http2, conversation->eager_http2, payload) ? conversation_not_http : NULL;
}

// What looked like the preface, such as the P of POST, is given to HTTP/1 after all.
static const char *begin_http1(struct conversation *conversation)
{
    if (conversation->eager_http2)
        return conversation_not_http;
    conversation->protocol = &protocol_http1;
    conversation->state = protocol_http1.create(conversation->sink);
    return feed(&protocol_http1, conversation->state,
                (struct payload){DIRECTION_READ, &conversation->first_read, preface,
                                 conversation->preface_seen, 0});
}

static void begin_http2(struct conversation *conversation)
{
    conversation->protocol = &protocol_http2;
    conversation->state = conversation->eager_http2 ? conversation->eager_http2
                                                    : protocol_http2.create(conversation->sink);
    conversation->eager_http2 = NULL;
}

static const char *choose_protocol(struct conversation *conversation, struct payload *payload)
{
    const size_t wanted = strlen(preface) - conversation->preface_seen;
    const size_t size = min_u64(wanted, payload->size);
    if (!conversation->preface_seen)
        conversation->first_read = *payload->transfer;
    if (size && memcmp(payload->bytes, preface + conversation->preface_seen, size) != 0)
        return begin_http1(conversation);
    conversation->preface_seen += payload_skip(payload, size);
    if (size == wanted)
        begin_http2(conversation);
    return size < wanted && payload->missing ? UNCOPIED_FRAMING : NULL;
}

static const char *add(struct conversation *conversation, struct payload payload)
{
    if (!conversation->protocol && payload.direction == DIRECTION_WRITTEN)
        return add_early_write(conversation, payload);
    const char *failure = conversation->protocol ? NULL : choose_protocol(conversation, &payload);
    if (failure || !conversation->protocol)
        return failure;
    return feed(conversation->protocol, conversation->state, payload);
}

const char *conversation_add(struct conversation *conversation, struct payload payload)
{
    if (!conversation->failure && (conversation->failure = add(conversation, payload)))
        drop_state(conversation, false);
    return conversation->failure;
}
