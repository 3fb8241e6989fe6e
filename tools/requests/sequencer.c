#include "tools/requests/sequencer.h"

#include "base/clock.h"

#include <string.h>

#define LONGEST_WAIT (200 * MILLISECOND)
enum { MOST_WAITING = 256 };

static bool is_early(const struct sequencer *sequencer, const struct io_event *event)
{
    const uint64_t gap = connections_gap(sequencer->connections, event);
    return gap && gap < MOST_WAITING;
}

static void hand_over_waiting(struct sequencer *sequencer, size_t index)
{
    struct io_event *items = sequencer->waiting.items;
    const struct io_event event = items[index];
    memmove(items + index, items + index + 1, (--sequencer->waiting.count - index) * sizeof event);
    connections_add(sequencer->connections, &event);
    free((void *)event.bytes);
}

static void hand_over_due(struct sequencer *sequencer)
{
    for (const struct io_event *due;
         (due = vector_find(event, &sequencer->waiting, !is_early(sequencer, event)));)
        hand_over_waiting(sequencer, (size_t)(due - sequencer->waiting.items));
}

void sequencer_release(struct sequencer *sequencer, uint64_t now)
{
    while (sequencer->waiting.count && (sequencer->waiting.count >= MOST_WAITING ||
                                        sequencer->waiting.items[0].end + LONGEST_WAIT < now)) {
        hand_over_waiting(sequencer, 0);
        hand_over_due(sequencer);
    }
    if (now > sequencer->settled_at + LONGEST_WAIT) {
        connections_settle(sequencer->connections, sequencer->settled_at);
        sequencer->settled_at = now;
    }
}

void sequencer_add(struct sequencer *sequencer, const struct io_event *event)
{
    if (is_early(sequencer, event)) {
        vector_push(&sequencer->waiting, *event);
        vector_last(&sequencer->waiting).bytes =
            memcpy(memory_zeroed(event->copied + 1), event->bytes, event->copied);
    } else {
        connections_add(sequencer->connections, event);
        hand_over_due(sequencer);
    }
    sequencer_release(sequencer, event->end);
}
