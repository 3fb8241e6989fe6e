// The old and the new value at each hit. By the time that sonde can read the memory, other threads
// may have written it again. So what a hit wrote is taken from its instruction and its registers,
// and the readings only begin and end the chain. What neither shows stays unknown.
#include "base/clock.h"
#include "lang/program/operations.h"
#include "trace/sources/watch/hit.h"

#include <sched.h>
#include <string.h>

enum { WORD = sizeof(uint64_t) };

// Traps that are nearer in time than this may be in another order than their writes.
#define TRAP_LATENCY (10 * MICROSECOND)

static const struct watched_value unknown = {0};

static uint64_t size_of(struct range range)
{
    return range.end - range.start;
}

static bool covers(struct range outer, struct range inner)
{
    return outer.start <= inner.start && inner.end <= outer.end;
}

// A sample has no vector registers, but its thread is on its way to a stop unless it blocks
// signals.
static bool read_vector(const struct hit *hit, uint64_t words[2])
{
    const uint64_t deadline = clock_now() + 10 * MILLISECOND;
    struct thread_context context = {0};
    const pid_t tid = hit->thread->tid;
    while (!context_load(tid, &context))
        if (sched_yield() != 0 || clock_now() > deadline)
            return false;
    return hit_is_at(hit, &context.cpu) &&
           context_read_vector_word(tid, 2 * hit->access.vector, &words[0]) &&
           context_read_vector_word(tid, 2 * hit->access.vector + 1, &words[1]);
}

// The watched value, with those of its bytes that are in `range` taken from `source`.
static struct watched_value overlay(struct watched_value value, struct range watched,
                                    struct range range, const void *source, size_t size)
{
    const uint64_t start = max_u64(range.start, watched.start);
    const uint64_t end = min_u64(range.end, watched.end);
    if (start >= end || end - range.start > size)
        return unknown;
    memcpy((uint8_t *)&value.bits + (start - watched.start),
           (const uint8_t *)source + (start - range.start), end - start);
    value.is_known |= covers(range, watched);
    return value;
}

static struct watched_value found_by(const struct hit *hit, struct range watched)
{
    const struct memory_access *access = &hit->access;
    return access->knows_old ? overlay(unknown, watched, access->range, &access->old, WORD)
                             : unknown;
}

static struct watched_value left_by(const struct hit *hit, struct range watched,
                                    struct watched_value old, bool may_wait)
{
    static const enum opcode opcodes[] = {
        [ACCESS_ADD] = OP_ADD, [ACCESS_AND] = OP_AND, [ACCESS_OR] = OP_OR, [ACCESS_XOR] = OP_XOR};
    const struct memory_access *access = &hit->access;
    uint64_t words[2] = {access->value, access->next_value};
    if (access->kind == ACCESS_READ)
        return old;
    if (access->kind == ACCESS_STORE && access->vector < 0)
        return overlay(old, watched, access->range, words, sizeof words);
    if (access->kind == ACCESS_STORE_IF) {
        const struct watched_value expected =
            overlay(old, watched, access->range, &access->old, WORD);
        if (!old.is_known || !covers(watched, access->range))
            return unknown;
        return expected.bits == old.bits ? overlay(old, watched, access->range, words, WORD) : old;
    }
    if (access->kind == ACCESS_STORE)
        return may_wait && read_vector(hit, words)
                   ? overlay(old, watched, access->range, words, sizeof words)
                   : unknown;
    if (access->kind < ACCESS_ADD || !old.is_known || !size_of(access->range) ||
        !covers(watched, access->range))
        return unknown;
    words[0] = opcode_calculate(opcodes[access->kind], false,
                                old.bits >> 8 * (access->range.start - watched.start), words[0]);
    return overlay(old, watched, access->range, words, WORD);
}

static bool is_same(struct watched_value a, struct watched_value b)
{
    return a.is_known && b.is_known && a.bits == b.bits;
}

bool hit_explains(const struct hit *hit, struct range watched, struct watched_value before,
                  struct watched_value after)
{
    return is_same(left_by(hit, watched, before, false), after);
}

void hit_foresee(struct hit *hit, struct range watched, struct watched_value old)
{
    hit->old = old;
    hit->new = left_by(hit, watched, old, true);
}

static void move(struct hit *from, struct hit *to)
{
    const struct hit moved = *from;
    if (from < to)
        memmove(from, from + 1, (to - from) * sizeof moved);
    else
        memmove(to + 1, to, (from - to) * sizeof moved);
    *to = moved;
}

// No thread's own hits change their order.
static bool can_move(const struct hit *from, const struct hit *to)
{
    const struct hit *first = from < to ? from + 1 : to;
    return !items_find(each, first, (size_t)(from < to ? to - from : from - to),
                       each->thread == from->thread);
}

enum { REACH = 16 }; // of a hit, when the order is mended

static void end_with_last_store(hit_vector *hits, struct watched_value after)
{
    struct hit *last = &vector_last(hits);
    if (!last->new.is_known || is_same(last->new, after))
        return;
    for (struct hit *hit = last; hit-- > hits->items && last - hit < REACH;) {
        if (is_same(hit->new, after) && can_move(hit, last)) {
            move(hit, last);
            return;
        }
    }
}

static void go_on_with_finder(hit_vector *hits, struct hit *next, struct watched_value value)
{
    if (!next->old.is_known)
        return;
    for (struct hit *hit = next; hit <= &vector_last(hits) && hit - next < REACH; hit++) {
        if (is_same(hit->old, value) && can_move(hit, next)) {
            move(hit, next);
            return;
        }
    }
}

// Whether each of these surely comes after the one before it.
static bool are_apart(const hit_vector *hits, size_t first, size_t end)
{
    for (size_t i = max_u64(first, 1); i < min_u64(end, hits->count); i++) {
        const struct hit *a = &hits->items[i - 1], *b = a + 1;
        if (b->moment < a->moment + (a->cpu == b->cpu ? 1 : TRAP_LATENCY))
            return false;
    }
    return true;
}

// Each hit starts with what its own instruction shows. Returns false if the chain ends with another
// value than `after`.
static bool link_values(hit_vector *hits, struct range watched, struct watched_value value,
                        struct watched_value after)
{
    const struct watched_value before = value;
    for (size_t i = 0; i < hits->count; i++) {
        struct hit *hit = &hits->items[i];
        go_on_with_finder(hits, hit, value);
        if (!hit->old.is_known)
            hit->old = value;
        if (!hit->new.is_known)
            hit->new = left_by(hit, watched, hit->old, false);
        // Of two, the first is the one that found the first value.
        const bool is_placed =
            hits->count == 1 || are_apart(hits, i, i + 3) ||
            (hits->count == 2 && is_same(found_by(hits->items, watched), before));
        if (!hit->new.is_known && is_placed)
            hit->new = i + 1 < hits->count ? hit[1].old : after;
        value = hit->new;
    }
    return !value.is_known || !after.is_known || value.bits == after.bits;
}

void hits_find_values(hit_vector *hits, struct range watched, struct watched_value before,
                      struct watched_value after)
{
    const bool is_race = hits->count > 1;
    vector_each(hit, hits) {
        const bool is_threads_last = !items_find(
            later, hit + 1, min_u64(&vector_last(hits) - hit, REACH), later->thread == hit->thread);
        hit->old = found_by(hit, watched);
        hit->new = left_by(hit, watched, hit->old, is_race && is_threads_last && hit->will_stop);
    }
    if (!hits->count || (is_race && !hits->items->moment))
        return;
    end_with_last_store(hits, after);
    SCOPED_MEMORY struct hit *unlinked = memory_copy(hits->items, hits->count * sizeof *unlinked);
    if (link_values(hits, watched, before, after))
        return;
    // Something that no watchpoint sees has written too.
    memcpy(hits->items, unlinked, hits->count * sizeof *unlinked);
    if (!is_race && !hits->items->new.is_known)
        hits->items->new = after;
    if (!is_race && hits->items->access.kind == ACCESS_READ)
        hits->items->old = after;
}
