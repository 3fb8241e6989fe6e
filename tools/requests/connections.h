// Follows connections through the script's events, feeds their bytes to the decoders of
// tools/http/, and makes a timeline of each request. A gap in a connection's serial numbers means
// that a record was lost, and makes that one connection undecodable. An SSL object belongs to the
// socket that its thread read during or just before one of its calls, which holds for memory BIOs
// too.
#pragma once

#include "base/map.h"
#include "tools/requests/event.h"
#include "tools/requests/survey.h"
#include "tools/results/requests/timelines.h"

// Set the members up to `context`, and zero the rest.
struct connections {
    uint64_t wall_offset; // from the events' clock to the Unix epoch
    uint64_t tick;        // the kernel's, in nanoseconds
    unsigned slices;      // as in the script's plan
    bool sees_frees;
    void (*take)(void *context, const struct http_request *request);
    // Told once for each connection. The reason is a string constant.
    void (*give_up)(void *context, const char *reason);
    const struct survey *survey;
    void *context;
    struct map processes;
    uint64_t count;
    uint64_t missed; // requests that were answered before their connections could be picked up
};

// Hands over the requests that are still open at `now`, which is by the events' clock.
void connections_finish(struct connections *connections, uint64_t now);
// The event is untrusted.
void connections_add(struct connections *connections, const struct io_event *event);
// How many events of its connection have yet to be added before this one.
uint64_t connections_gap(const struct connections *connections, const struct io_event *event);
// Hands over the requests that their clients gave up before that time.
void connections_settle(struct connections *connections, uint64_t time);

// The reason for a TLS connection that no probed library read.
extern const char connections_unseen_tls[];
