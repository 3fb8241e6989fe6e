// An object for each request, followed by those of its calls.
#include "cli/output/escape.h"
#include "cli/requests/format.h"

#include <string.h>

// printf would be most of what a request costs the reporter.
static void append_digits(struct text *out, uint64_t value)
{
    char digits[20], *first = digits + sizeof digits;
    do
        *--first = (char)('0' + value % 10);
    while (value /= 10);
    text_append(out, first, digits + sizeof digits - first);
}

#define KEY(name) ",\"" name "\":"

static void append_number(struct text *out, const char *key, uint64_t value)
{
    text_append_string(out, key);
    if (value == NOT_KNOWN)
        text_append_string(out, "null");
    else
        append_digits(out, value);
}

static void append_string(struct text *out, const char *key, const char *value)
{
    text_append_string(out, key);
    if (value)
        escape_append_json(out, value, strlen(value));
    else
        text_append_string(out, "null");
}

static void print(struct timelines *timelines, const struct http_request *request)
{
    struct text *out = timelines->out;
    text_append_string(out, "{\"type\":\"request\"");
    append_string(out, KEY("trace_id"), request->trace_id);
    append_string(out, KEY("parent_id"), request->parent_id);
    append_string(out, KEY("method"), request->method);
    append_string(out, KEY("path"), request->path);
    append_number(out, KEY("status"), request->status);
    append_number(out, KEY("handshake_ns"), request->phases[PHASE_HANDSHAKE]);
    append_number(out, KEY("queue_ns"), request_queue(request));
    append_number(out, KEY("queue_resolution_ns"), request->queue_resolution_ns);
    append_number(out, KEY("app_ns"), request->phases[PHASE_APP]);
    append_number(out, KEY("rtt_ns"), request->rtt_ns);
    append_number(out, KEY("accept_ns"), request->phases[PHASE_ACCEPT]);
    append_number(out, KEY("read_ns"), request->phases[PHASE_READ]);
    append_number(out, KEY("send_ns"), request->phases[PHASE_SEND]);
    append_number(out, KEY("unfinished_ns"), request->phases[PHASE_UNFINISHED]);
    append_number(out, KEY("total_ns"), request_total(request));
    append_number(out, KEY("retransmits"), request->retransmits);
    append_number(out, KEY("request_bytes"), request->request_bytes);
    append_number(out, KEY("response_bytes"), request->response_bytes);
    append_number(out, KEY("read_at_ns"), request->read_at_ns);
    append_number(out, KEY("since_handshake_ns"), request->since_handshake_ns);
    append_number(out, KEY("pid"), request->pid);
    append_number(out, KEY("tid"), request->tid);
    append_number(out, KEY("connection"), request->connection);
    append_string(out, KEY("version"), request->version);
    append_string(out, KEY("outcome"), request_outcomes[request->end]);
    text_append_string(out, request->is_tls ? KEY("tls") "true" : KEY("tls") "false");
    text_append_string(out,
                       request->handshake_is_estimate ? KEY("handshake_estimated") "true" : "");
    text_append_string(out, request->path_is_cut ? KEY("path_cut") "true" : "");
    for (size_t i = 0; i < request->call_count; i++)
        append_number(out, i ? "," : KEY("calls") "[", request->calls[i]->id);
    text_append_string(out, request->call_count ? "]}\n" : "}\n");
    timelines_write_calls(timelines, request);
    text_append_string(out, text_string(&timelines->calls));
}

const struct timeline_format timelines_jsonl = {.print = print};
