// What the parts of the walker share.
#pragma once

#include "lang/runtime/walk.h"

// More than any process has room for.
#define WALK_ABSURD_COUNT (UINT64_C(1) << 44)

enum { WALK_READ_STEPS = 8, WALK_TEXT_PIECE = 32 };

struct walker {
    const struct walk_table *table;
    const struct walk_source *source;
    uint8_t *stream;
    uint32_t room, used;
    int64_t steps;
    uint64_t computed;   // what is at WALK_COMPUTED_ADDRESS
    const char *secrets; // while a map's key is walked, its globs; else NULL
    bool key_is_secret;
    // A copy of the struct that was read last. It has a word to spare.
    uint64_t window_address, window_size;
    uint8_t window[WALK_WINDOW + sizeof(uint64_t)];
};

// One value that is being walked.
struct walk_visit {
    struct walker *walker;
    const struct walk_visit *outer;
    const struct walk_node *node;
    struct walk_item *item;
    uint64_t address, indexes[WALK_MOST_LOOPS];
    uint32_t level, nesting;
    enum walk_status failure; // of the first term or read that failed
    // A container stops at these, to leave something for what comes after it.
    uint32_t last_used;
    int64_t last_step;
};

static inline const void *walk_in_table(const struct walker *walker, uint32_t offset)
{
    return (const uint8_t *)walker->table + offset;
}

static inline const struct walk_term *walk_term_at(const struct walker *walker, uint64_t index)
{
    return (const struct walk_term *)walk_in_table(walker, sizeof *walker->table) + index;
}

static inline const struct walk_node *walk_node_at(const struct walker *walker, uint64_t index)
{
    return (const struct walk_node *)walk_in_table(walker, walker->table->nodes) + index;
}

static inline const struct walk_part *walk_parts(const struct walk_visit *visit)
{
    const struct walk_part *parts = walk_in_table(visit->walker, visit->walker->table->parts);
    return parts + visit->node->first_part;
}

static inline bool walk_is_in_window(const struct walker *walker, uint64_t address, uint64_t size)
{
    const uint64_t offset = address - walker->window_address;
    return offset < walker->window_size && size <= walker->window_size - offset;
}

// The stream

static inline uint32_t walk_room(const struct walker *walker)
{
    return walker->room - walker->used;
}

// NULL if there is no room.
static inline struct walk_item *walk_add_item(struct walker *walker, enum walk_status status)
{
    if (walk_room(walker) < sizeof(struct walk_item))
        return NULL;
    uint64_t *words = (uint64_t *)(walker->stream + walker->used);
    words[0] = words[1] = 0;
    walker->used += sizeof(struct walk_item);
    struct walk_item *item = (struct walk_item *)words;
    item->status = status;
    return item;
}

// Takes in the bytes that have been read to just after the item.
static inline void walk_add_bytes(struct walk_visit *visit, uint32_t count)
{
    struct walker *walker = visit->walker;
    uint64_t *last = (uint64_t *)(walker->stream + walker->used) + count / sizeof *last;
    if (count % sizeof *last)
        *last = extend_word(*last, count % sizeof *last, false);
    visit->item->count = count;
    walker->used += align_up(count, sizeof *last);
}

// walk_terms.c

enum walk_status walk_read(struct walker *walker, uint64_t address, void *buffer, size_t size);
uint64_t walk_fail(struct walk_visit *visit, enum walk_status status);
uint64_t walk_load(struct walk_visit *visit, uint64_t address, size_t size);
// Once the visit has a failure, the result means nothing.
uint64_t walk_evaluate(struct walk_visit *visit, uint64_t index);
// Whether a term no longer gives what it did.
bool walk_has_changed(struct walk_visit *visit, enum walk_role role, uint64_t before);

// Gives `absent` if the node has no such term.
static inline uint64_t walk_ask(struct walk_visit *visit, unsigned role, uint64_t absent)
{
    const uint16_t term = visit->node->terms[role];
    return term == WALK_NO_TERM ? absent : walk_evaluate(visit, term);
}

// A copy cannot change, and its links do not lead back to it.
static inline bool walk_is_in_place(const struct walk_visit *visit)
{
    return visit->address < SPACE_TAG;
}

// walk_leaves.c

// What comes after the NUL may be unreadable, so it is read in pieces. It stays out of the stream.
enum walk_status walk_terminated(struct walk_visit *visit, uint64_t address, uint64_t size);
enum walk_status walk_string(struct walk_visit *visit);
enum walk_status walk_text(struct walk_visit *visit);
enum walk_status walk_scalar(struct walk_visit *visit);
