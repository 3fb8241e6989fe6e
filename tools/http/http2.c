// HTTP/2 after the client's preface, framed as RFC 9113 says. libnghttp2 decompresses its headers.
#include "base/map.h"
#include "base/vector.h"
#include "tools/http/boundaries.h"
#include "tools/http/frames.h"
#include "tools/http/protocol.h"

#include <nghttp2/nghttp2.h>
#include <string.h>

enum { PRIORITY_SIZE = 5, STREAM_ID_SIZE = 4 };

// One direction's place in its present frame.
struct frame_reader {
    // The head, and then the fields that come before a header block.
    uint8_t head[FRAME_HEAD_SIZE + 1 + PRIORITY_SIZE];
    size_t head_size;
    struct transfer began;
    uint32_t content, padding; // what remains after the head
    bool has_begun;            // with its settings, as it must

    nghttp2_hd_inflater *inflater; // NULL until the first header block
    bool is_in_block, block_ends_stream, block_is_promise, block_is_trailers;
};

struct http2 {
    struct exchange_sink sink;
    struct frame_reader sides[2]; // by direction
    struct map exchanges;         // by stream id
    // Streams that the client has reset, oldest first. They are kept for a while, since another
    // thread may be inside a write, which is seen only as it returns.
    address_vector reset_streams;
    uint32_t newest_stream;
    uint64_t begun;
    bool is_midway;        // its start was not seen
    bool block_is_request; // the one being read has a field that only a request's head has
};

static const char malformed[] = "it broke the rules of HTTP/2";

static struct frame_head head_of(const struct frame_reader *side)
{
    return frame_head_parse(side->head);
}

static bool begins_block(struct frame_head head)
{
    return head.type == FRAME_HEADERS || head.type == FRAME_PUSH_PROMISE;
}

static bool has_block(struct frame_head head)
{
    return begins_block(head) || head.type == FRAME_CONTINUATION;
}

static size_t whole_head_size(const struct frame_reader *side)
{
    const struct frame_head head = head_of(side);
    if (side->head_size < FRAME_HEAD_SIZE || !begins_block(head))
        return FRAME_HEAD_SIZE;
    const size_t priority = head.flags & PRIORITY ? PRIORITY_SIZE : 0;
    return FRAME_HEAD_SIZE + (head.flags & PADDED ? 1 : 0) +
           (head.type == FRAME_PUSH_PROMISE ? STREAM_ID_SIZE : priority);
}

static void finish(struct http2 *http, uint32_t stream, enum exchange_end end)
{
    SCOPED_MEMORY struct exchange *exchange = map_remove(&http->exchanges, stream);
    if (!exchange)
        return;
    exchange->end = end;
    http->sink.take(http->sink.context, exchange);
}

void http2_settle(void *state, uint64_t time)
{
    struct http2 *http = state;
    size_t kept = 0;
    vector_each(stream, &http->reset_streams) {
        const struct exchange *exchange = map_get(&http->exchanges, *stream);
        if (exchange && exchange->reset_at >= time)
            http->reset_streams.items[kept++] = *stream;
        else
            finish(http, *stream, EXCHANGE_ABORTED);
    }
    http->reset_streams.count = kept;
}

static void destroy(void *state, bool is_closed)
{
    struct http2 *http = state;
    http2_settle(http, UINT64_MAX);
    vector_deinit(&http->reset_streams);
    SCOPED_VECTOR address_vector streams = {0};
    map_each(entry, &http->exchanges)
        vector_push(&streams, entry->key);
    addresses_sort(&streams);
    vector_each(stream, &streams)
        finish(http, *stream, is_closed ? EXCHANGE_ABORTED : EXCHANGE_OPEN);
    for (size_t i = 0; i < COUNT_OF(http->sides); i++)
        if (http->sides[i].inflater)
            nghttp2_hd_inflate_del(http->sides[i].inflater);
    map_deinit(&http->exchanges);
    free(http);
}

static bool is_named(const nghttp2_nv *field, const char *name)
{
    return field->namelen == strlen(name) &&
           strncasecmp((const char *)field->name, name, field->namelen) == 0;
}

static void take_field(struct exchange *exchange, bool is_request, const nghttp2_nv *field)
{
    const char *value = (const char *)field->value;
    if (is_request && is_named(field, ":method"))
        exchange_set_method(exchange, value, field->valuelen);
    else if (is_request && is_named(field, ":path"))
        exchange_set_target(exchange, value, field->valuelen, false);
    else if (is_request && is_named(field, "traceparent"))
        exchange_add_traceparent(exchange, value, field->valuelen);
    else if (!is_request && is_named(field, ":status"))
        exchange->status = status_parse(value, field->valuelen);
}

// An index counts back from the newest entry of the table. So if the entries that were missed are
// replaced by nameless ones, every index gives the right field or a nameless one.
static bool fill_table(nghttp2_hd_inflater *inflater)
{
    enum { ENTRIES = 256 };
    static const uint8_t resize_to_64k[] = {0x3f, 0xe1, 0xff, 0x03}, entry[] = {0x40, 1, '?', 0};
    nghttp2_nv field;
    int flags;
    bool ok = nghttp2_hd_inflate_hd2(inflater, &field, &flags, resize_to_64k, sizeof resize_to_64k,
                                     false) >= 0;
    for (size_t i = 0; i < ENTRIES; i++)
        ok &= nghttp2_hd_inflate_hd2(inflater, &field, &flags, entry, sizeof entry, false) >= 0;
    nghttp2_hd_inflate_end_headers(inflater);
    return ok;
}

// Every block is decompressed, even if its fields are not wanted, since later ones refer to it.
static const char *add_to_block(struct http2 *http, enum direction direction, const char *bytes,
                                size_t size, bool is_last)
{
    // The peers agree on a size in their settings. Allowing any up to this saves following those.
    enum { LARGEST_TABLE = 256 << 10 };
    static const char undecodable[] = "its HTTP/2 headers could not be decompressed";
    struct frame_reader *side = &http->sides[direction];
    const bool is_head = !side->block_is_promise && !side->block_is_trailers;
    struct exchange *exchange = is_head ? map_get(&http->exchanges, head_of(side).stream) : NULL;
    if (!side->inflater && (nghttp2_hd_inflate_new(&side->inflater) != 0 ||
                            nghttp2_hd_inflate_change_table_size(side->inflater, LARGEST_TABLE) ||
                            (http->is_midway && !fill_table(side->inflater))))
        return undecodable;
    for (;;) {
        nghttp2_nv field;
        int flags = 0;
        const ssize_t used = nghttp2_hd_inflate_hd2(side->inflater, &field, &flags,
                                                    (const uint8_t *)bytes, size, is_last);
        if (used < 0)
            return undecodable;
        bytes += used;
        size -= used;
        if (exchange && flags & NGHTTP2_HD_INFLATE_EMIT) {
            take_field(exchange, direction == DIRECTION_READ, &field);
            http->block_is_request |= direction == DIRECTION_READ &&
                                      (is_named(&field, ":scheme") || is_named(&field, ":method"));
        }
        if (flags & NGHTTP2_HD_INFLATE_FINAL)
            nghttp2_hd_inflate_end_headers(side->inflater);
        if (flags & NGHTTP2_HD_INFLATE_FINAL || (!(flags & NGHTTP2_HD_INFLATE_EMIT) && !size))
            return NULL;
    }
}

static void count(struct http2 *http, enum direction direction, const struct transfer *transfer,
                  uint64_t size)
{
    const struct frame_reader *side = &http->sides[direction];
    const struct frame_head head = head_of(side);
    struct exchange *exchange = map_get(&http->exchanges, head.stream);
    if (!exchange || !(head.type == FRAME_DATA || (has_block(head) && !side->block_is_promise)))
        return;
    if (exchange->reset_at && transfer->start >= exchange->reset_at)
        finish(http, head.stream, EXCHANGE_ABORTED);
    else if (direction == DIRECTION_READ)
        exchange_note_read(exchange, transfer, size);
    else
        exchange_note_write(exchange, transfer, size);
}

static const char *begin_stream(struct http2 *http, uint32_t stream)
{
    if (http->exchanges.count == MOST_OPEN_EXCHANGES)
        http2_settle(http, UINT64_MAX);
    if (http->exchanges.count == MOST_OPEN_EXCHANGES)
        return TOO_MANY_EXCHANGES;
    struct exchange *exchange = memory_zeroed(sizeof *exchange);
    exchange->version = "2";
    exchange->ordinal = http->begun++;
    exchange->lacks_path = http->is_midway;
    http->block_is_request = false;
    map_put(&http->exchanges, stream, exchange);
    http->newest_stream = stream;
    return NULL;
}

static const char *begin_frame(struct http2 *http, enum direction direction)
{
    struct frame_reader *side = &http->sides[direction];
    const struct frame_head head = head_of(side);
    const uint32_t prefix = side->head_size - FRAME_HEAD_SIZE;
    side->padding = begins_block(head) && head.flags & PADDED ? side->head[FRAME_HEAD_SIZE] : 0;
    if (head.length < prefix + side->padding ||
        side->is_in_block != (head.type == FRAME_CONTINUATION) ||
        (!side->has_begun && (head.type != FRAME_SETTINGS || head.stream)))
        return malformed;
    side->has_begun = true;
    side->content = head.length - prefix - side->padding;
    if (!begins_block(head))
        return NULL;
    side->is_in_block = true;
    side->block_is_promise = head.type == FRAME_PUSH_PROMISE;
    side->block_ends_stream = !side->block_is_promise && head.flags & END_STREAM;
    const bool is_new = direction == DIRECTION_READ && head.stream > http->newest_stream;
    const struct exchange *exchange = map_get(&http->exchanges, head.stream);
    side->block_is_trailers = exchange && (direction == DIRECTION_READ || exchange->status);
    return is_new && !side->block_is_promise ? begin_stream(http, head.stream) : NULL;
}

static void forget_interim_response(struct exchange *exchange)
{
    if (!exchange || exchange->status / 100 != 1)
        return;
    exchange->status = 0;
    exchange->first_write = exchange->last_write = (struct transfer){0};
}

static void reset(struct http2 *http, enum direction direction, uint32_t stream)
{
    struct exchange *exchange = map_get(&http->exchanges, stream);
    if (!exchange || exchange->reset_at)
        return;
    exchange->reset_at = http->sides[direction].began.end;
    if (direction == DIRECTION_READ)
        vector_push(&http->reset_streams, stream);
    else
        finish(http, stream, EXCHANGE_ABORTED);
}

static const char *end_frame(struct http2 *http, enum direction direction)
{
    struct frame_reader *side = &http->sides[direction];
    const struct frame_head head = head_of(side);
    bool ends_stream = head.type == FRAME_DATA && head.flags & END_STREAM;
    if (has_block(head) && head.flags & END_HEADERS) {
        const char *failure = add_to_block(http, direction, "", 0, true);
        if (failure)
            return failure;
        side->is_in_block = false;
        // It is the trailers of a request that was missed, or a client's view of a response.
        if (http->is_midway && direction == DIRECTION_READ && !side->block_is_trailers &&
            !http->block_is_request)
            free(map_remove(&http->exchanges, head.stream));
        ends_stream = side->block_ends_stream;
        struct exchange *exchange = map_get(&http->exchanges, head.stream);
        if (exchange)
            exchange->has_whole_head = true;
        forget_interim_response(exchange);
    }
    if (head.type == FRAME_RST_STREAM)
        reset(http, direction, head.stream);
    else if (ends_stream && direction == DIRECTION_WRITTEN)
        finish(http, head.stream, EXCHANGE_ANSWERED);
    side->head_size = 0;
    return NULL;
}

static const char *advance_in_head(struct http2 *http, struct payload *payload)
{
    struct frame_reader *side = &http->sides[payload->direction];
    const size_t size = min_u64(whole_head_size(side) - side->head_size, payload->size);
    if (!size)
        return UNCOPIED_FRAMING;
    if (!side->head_size)
        side->began = *payload->transfer;
    memcpy(side->head + side->head_size, payload->bytes, size);
    side->head_size += payload_skip(payload, size);
    if (side->head_size < whole_head_size(side))
        return NULL;
    const char *failure = begin_frame(http, payload->direction);
    count(http, payload->direction, &side->began, 0);
    count(http, payload->direction, payload->transfer, side->head_size);
    return failure;
}

static const char *advance_in_content(struct http2 *http, struct payload *payload)
{
    struct frame_reader *side = &http->sides[payload->direction];
    const bool is_block = side->content && has_block(head_of(side));
    uint32_t *remaining = side->content ? &side->content : &side->padding;
    const char *bytes = payload->bytes;
    if (is_block && !payload->size)
        return UNCOPIED_FRAMING;
    const uint64_t size =
        payload_skip(payload, is_block ? min_u64(*remaining, payload->size) : *remaining);
    *remaining -= size;
    count(http, payload->direction, payload->transfer, size);
    return is_block ? add_to_block(http, payload->direction, bytes, size, false) : NULL;
}

// What is passed over may have held responses.
static void pass_over(struct http2 *http, struct payload *payload)
{
    payload_skip(payload, UINT64_MAX);
    map_each(entry, &http->exchanges)
        free(entry->value);
    map_deinit(&http->exchanges);
}

static const char *advance(void *state, struct payload *payload)
{
    struct http2 *http = state;
    struct frame_reader *side = &http->sides[payload->direction];
    if (http->is_midway && !side->has_begun &&
        !(side->has_begun = payload_starts_frames(payload, false))) {
        pass_over(http, payload);
        return NULL;
    }
    const char *failure = side->head_size < whole_head_size(side)
                              ? advance_in_head(http, payload)
                              : advance_in_content(http, payload);
    if (failure || side->head_size < whole_head_size(side) || side->content || side->padding)
        return failure;
    return end_frame(http, payload->direction);
}

void http2_begin_midway(void *state)
{
    ((struct http2 *)state)->is_midway = true;
}

const struct protocol protocol_http2 = {sizeof(struct http2), destroy, advance};
