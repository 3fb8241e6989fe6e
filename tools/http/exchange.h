// One HTTP request and its response: all that is kept of them.
#pragma once

#include "base/util.h"

enum { TRACE_ID_DIGITS = 32, SPAN_ID_DIGITS = 16, LONGEST_METHOD = 31, LONGEST_PATH = 1023 };

// One read or write by the server. The decoders only pass it on.
struct transfer {
    uint64_t start, end; // of the call; `start` is 0 if there has been no such transfer
    uint32_t tid;
    // What the kernel said of the connection just before; UINT64_MAX where that is not known.
    uint64_t queue_ns, rtt_ns, retransmits;
};

enum exchange_end {
    EXCHANGE_ANSWERED,
    EXCHANGE_ABORTED, // its stream was reset or its connection closed
    EXCHANGE_OPEN,    // tracing ended, or the connection could no longer be followed
};

struct exchange {
    const char *version; // "1.0", "1.1" or "2"
    uint64_t ordinal;    // on its connection, from 0
    char method[LONGEST_METHOD + 1];
    char path[LONGEST_PATH + 1]; // raw bytes, without scheme, authority, parameters or query
    bool path_is_cut, has_whole_head;
    bool lacks_path; // HTTP/2 has referred to one that was not seen; a method is then empty
    unsigned status; // 0 until there is a final one
    char trace_id[TRACE_ID_DIGITS + 1], parent_id[SPAN_ID_DIGITS + 1]; // or empty
    unsigned traceparents;                  // how many such headers there were
    uint64_t request_bytes, response_bytes; // with headers and framing, before encryption
    // `last_read` is the last before the response began. Interim responses are no part of it.
    struct transfer first_read, last_read, first_write, last_write;
    enum exchange_end end;
    uint64_t reset_at; // when its HTTP/2 stream was, or 0
};

// Each takes hostile bytes.
void exchange_set_method(struct exchange *exchange, const char *method, size_t length);
// `is_cut` says that the target went on.
void exchange_set_target(struct exchange *exchange, const char *target, size_t length, bool is_cut);
// An invalid value is ignored, and so are all if there are several, as W3C Trace Context says.
void exchange_add_traceparent(struct exchange *exchange, const char *value, size_t length);

void exchange_note_read(struct exchange *exchange, const struct transfer *transfer, uint64_t size);
void exchange_note_write(struct exchange *exchange, const struct transfer *transfer, uint64_t size);
// Three digits, or else 0.
unsigned status_parse(const char *text, size_t length);
