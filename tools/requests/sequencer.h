// Puts each connection's events in the order of their serial numbers. Records come in order of
// time, and where two threads use one connection at once, as Go's do, the two orders can differ.
// An event waits only briefly for those before it, which may have been lost.
#pragma once

#include "base/vector.h"
#include "tools/requests/connections.h"

// Set the first member, and zero the rest.
struct sequencer {
    struct connections *connections;
    uint64_t settled_at;
    VECTOR(struct io_event) waiting; // oldest first; each owns its bytes
};

void sequencer_add(struct sequencer *sequencer, const struct io_event *event);
// Hands over those that have waited long enough by the events' clock; with NEVER, all.
void sequencer_release(struct sequencer *sequencer, uint64_t now);
