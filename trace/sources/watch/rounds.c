#include "trace/sources/watch/rounds.h"

#include "base/address_set.h"
#include "trace/sources/watch/traps.h"

#include <inttypes.h>

static int compare_hits(const void *first, const void *second)
{
    const struct hit *a = first, *b = second;
    return compare_u64(a->moment, b->moment);
}

// One access can trap in several of a watch's registers.
static bool is_echo(const hit_vector *hits, const struct hit *hit)
{
    enum { REACH = 16 };
    for (size_t i = hits->count; i-- > 0 && hits->count - i <= REACH;)
        if (hits->items[i].thread == hit->thread)
            return hits->items[i].slot != hit->slot && hit_is_at(hit, &hits->items[i].trapped);
    return false;
}

static void tell_of_unseen_write(const struct process *process, const struct watch *watch)
{
    if (tracer_is_first_mention(process->tracer, watch->range.start))
        tracer_notify(process->tracer,
                      "the memory at %#" PRIx64
                      " has changed with no hit: a system call or another "
                      "process wrote it, which no watchpoint sees",
                      watch->range.start);
}

// Of a thread's hits, only the last can be poised. Memory does not show it yet.
static void take_poised(hit_vector *hits, hit_vector *settled)
{
    SCOPED(address_set_deinit) struct address_set threads = {0};
    for (size_t i = hits->count; i-- > 0;) {
        struct hit *hit = &hits->items[i];
        hit->is_poised = !address_set_has(&threads, hit->thread->tid) && traps_is_poised(hit);
        address_set_add(&threads, hit->thread->tid);
        if (!hit->is_poised)
            continue;
        vector_push(settled, *hit);
        memmove(hit, hit + 1, (--hits->count - i) * sizeof *hit);
    }
}

// `after` is unknown if the threads would not keep still, and with `has_lost` the hits are not all.
static void settle_watch(const struct process *process, struct watch_table *table, size_t index,
                         hit_vector *all, struct watched_value after, bool has_lost,
                         hit_vector *settled)
{
    struct watch *watch = &table->watches[index];
    SCOPED_VECTOR hit_vector hits = {0};
    vector_each(hit, all) {
        if (table->owners[hit->slot] != index || is_echo(&hits, hit))
            continue;
        vector_push(&hits, *hit);
        hit->stack = (struct text){0};
    }
    if (WATCHPOINT_TRAPS_EARLY)
        take_poised(&hits, settled);
    if (!hits.count && !has_lost && after.is_known && watch->value.is_known &&
        after.bits != watch->value.bits)
        tell_of_unseen_write(process, watch);
    hits_find_values(&hits, watch->range, has_lost ? (struct watched_value){0} : watch->value,
                     has_lost ? (struct watched_value){0} : after);
    if (after.is_known || hits.count || has_lost)
        watch->value = after.is_known || has_lost ? after : vector_last(&hits).new;
    vector_each(hit, &hits) {
        if (hit->is_sondes)
            text_deinit(&hit->stack);
        else
            vector_push(settled, *hit);
    }
}

struct round {
    const struct watch_table *table;
    hit_vector hits;
    struct watched_value values[DEBUG_REGISTERS]; // by watch
    uint64_t lost;
};

static void round_deinit(struct round *round)
{
    hits_deinit(&round->hits);
}

static void read_values(const struct process *process, struct round *round)
{
    const struct watch_table *table = round->table;
    for (size_t i = 0; i < table->watch_count; i++)
        round->values[i] = watch_read(process, &table->watches[i]);
}

// Returns whether there were any more.
static bool collect(struct process *process, struct round *round, bool is_thorough)
{
    const struct watch_table *table = round->table;
    const size_t known = round->hits.count;
    const uint64_t lost = traps_collect(process, &round->hits, is_thorough);
    for (struct hit *hit = round->hits.items + known; hit < round->hits.items + round->hits.count;
         hit++)
        hit_find_writer(hit, table->watches[table->owners[hit->slot]].range);
    round->lost += lost;
    return lost || round->hits.count > known;
}

// Then it does not matter whether another thread is just about to report a hit.
static bool is_explained(const struct watch_table *table, const struct round *round)
{
    const struct hit *only = round->hits.count == 1 && !round->lost ? round->hits.items : NULL;
    for (size_t i = 0; only && i < table->watch_count; i++) {
        const struct watch *watch = &table->watches[i];
        if (table->owners[only->slot] == i
                ? !hit_explains(only, watch->range, watch->value, round->values[i])
                : watch->value.bits != round->values[i].bits)
            return false;
    }
    return only != NULL;
}

// A thread that stops for its hit makes no other, so the memory is soon still.
uint64_t round_run(struct process *process, struct watch_table *table, hit_vector *settled)
{
    const size_t most_tries = min_u64(process->threads.count + 2, 16);
    SCOPED(round_deinit) struct round round = {.table = table};
    collect(process, &round, false);
    read_values(process, &round);
    bool is_still = !WATCHPOINT_TRAPS_EARLY && is_explained(table, &round), is_at_rest = true;
    for (size_t tries = 0; !is_still && tries < most_tries; tries++) {
        is_at_rest = traps_are_at_rest(process);
        if (tries || WATCHPOINT_TRAPS_EARLY)
            read_values(process, &round);
        is_still = !collect(process, &round, true);
    }
    vector_sort(&round.hits, compare_hits);
    // A write that is still to come may follow that of a later hit, so the moments give no order.
    const bool is_disordered =
        WATCHPOINT_TRAPS_EARLY && !(is_still && is_at_rest) && process->threads.count > 1;
    vector_each(hit, &round.hits)
        hit->moment = is_disordered ? 0 : hit->moment;
    for (size_t i = 0; i < table->watch_count; i++) {
        settle_watch(process, table, i, &round.hits,
                     is_still && is_at_rest ? round.values[i] : (struct watched_value){0},
                     round.lost, settled);
        table->watches[i].value.is_known &= !is_disordered;
    }
    return round.lost;
}
