#include "trace/sources/watch/watch.h"

#include "base/clock.h"
#include "trace/sources/sampling/sample.h"
#include "trace/sources/watch/rounds.h"
#include "trace/sources/watch/traps.h"
#include "trace/stops/interpret.h"

#include <inttypes.h>

#define LOOK_INTERVAL (20 * MILLISECOND) // for changes that raise no hit
#define STOP_PATIENCE (2 * MILLISECOND)

struct process_watches {
    struct watch_table table;
    enabling_vector enablings;
    unsigned generation; // of the table
    uint64_t next_look;
    bool has_waiting;
    uint64_t starved_at; // an instruction that cannot succeed while it is watched, or 0
};

struct thread_watches {
    unsigned generation;
    hit_vector waiting; // settled, and yet to fire
    uint64_t waiting_since;
    bool has_run_on; // after a hit, and so may have its signal pending still
    VECTOR(struct watch_report) reports;
};

struct watch_tally {
    uint64_t lost, late;
};

PRIVATE_DATA(process, struct process_watches, watches_of, vector_deinit(&data->enablings))
PRIVATE_DATA(thread, struct thread_watches, own_watches, hits_deinit(&data->waiting);
             vector_deinit(&data->reports))
PRIVATE_DATA(tracer, struct watch_tally, tally_of)

static bool check(struct process *process, struct error *error)
{
    SCOPED_VECTOR enabling_vector enablings = {0};
    const struct watch_table table = watch_table_for(process, &enablings);
    if (table.register_count > DEBUG_REGISTERS)
        return error_set(
            error,
            "that needs %zu hardware watchpoints, and the processor has %d, each for up "
            "to 8 aligned bytes; watch less at once",
            table.register_count, DEBUG_REGISTERS);
    return !table.register_count || traps_check(process, error);
}

// A thread's hits wait in the order in which it made them.
static void settle(struct process *process)
{
    struct process_watches *watches = watches_of(process);
    SCOPED_VECTOR hit_vector settled = {0};
    tally_of(process->tracer)->lost += round_run(process, &watches->table, &settled);
    watches->next_look = clock_now() + LOOK_INTERVAL;
    watches->has_waiting |= settled.count > 0;
    vector_each(hit, &settled) {
        struct thread_watches *own = own_watches(hit->thread);
        if (hit->access.is_exclusive) {
            watches->starved_at = hit->registers.pc;
            text_deinit(&hit->stack);
            continue;
        }
        vector_push(&own->waiting, *hit);
        for (struct hit *at = &vector_last(&own->waiting);
             at > own->waiting.items && at[-1].moment > hit->moment; at--) {
            *at = at[-1];
            at[-1] = *hit;
        }
        own->waiting_since = clock_now();
    }
}

void watch_refresh(struct process *process)
{
    struct watch_table *table = &watches_of(process)->table;
    for (size_t i = 0; i < table->watch_count; i++)
        table->watches[i].value.is_known &= watch_is_unchanged(process, &table->watches[i]);
    if (table->watch_count)
        settle(process);
}

// Firing

static uint64_t extract(const struct watched *watched, uint64_t bits)
{
    const unsigned spare = 64 - watched->bit_width;
    bits = bits >> watched->bit_offset << spare;
    return watched->is_signed ? (uint64_t)((int64_t)bits >> spare) : bits >> spare;
}

static void fire(struct hit *hit, bool is_stopped)
{
    struct process *process = hit->thread->process;
    struct process_watches *watches = watches_of(process);
    struct watch *watch = &watches->table.watches[watches->table.owners[hit->slot]];
    if (hit->is_poised) {
        hit_foresee(hit, watch->range, is_stopped ? watch->value : (struct watched_value){0});
        watch->value = is_stopped ? hit->new : hit->old;
        if (hit->old.is_known && hit->new.is_known && hit->old.bits != hit->new.bits)
            traps_expect(hit->thread, (struct coming_change){watch->range, hit->new.bits});
    }
    if (hit->is_sondes)
        return;
    SCOPED(sample_deinit)
    struct sample sample = {
        hit->thread, hit->registers, .copy = (const void *)text_string(&hit->stack),
        .copy_address = hit->trapped.general[REG_STACK], .copy_size = hit->stack.length};
    struct sampled sampled = {&hit->registers, .cpu = hit->cpu == CPU_UNKNOWN ? NULL : &hit->cpu};
    if (is_stopped && WATCHPOINT_TRAPS_EARLY) {
        sampled.written = watch->range;
        sampled.new_bits = hit->new.is_known ? &hit->new.bits : NULL;
    }
    if (is_stopped)
        vector_push(&own_watches(hit->thread)->reports,
                    {watch->range.start, hit->registers.pc, hit->old.bits, hit->new.bits,
                     hit->old.is_known, hit->new.is_known});
    else
        sampled.memory = sample_memory(&sample);
    own_watches(hit->thread)->has_run_on |= !is_stopped;
    if (!is_stopped && !tally_of(process->tracer)->late++ &&
        process->tracer->program->is_interactive)
        tracer_notify(process->tracer,
                      "thread %d has touched watched memory at %#" PRIx64 ", and cannot be held "
                      "there, since it was blocking signals",
                      hit->thread->tid, hit->registers.pc);
    vector_each(enabling, &watches->enablings) {
        const struct watched *watched = &enabling->watched;
        sampled.arguments = (struct sample_arguments){
            {watched->address, extract(watched, hit->old.bits), extract(watched, hit->new.bits)},
            !hit->old.is_known << 1 | !hit->new.is_known << 2};
        if (watch_is_for(watch, watched) && process->tracer->has_begun)
            interpret_sample(hit->thread, enabling->probe, &sampled);
    }
}

// With `keeps_last`, those of the thread's last instruction wait for its stop.
static void fire_waiting(struct thread *thread, bool is_stopped, bool keeps_last)
{
    hit_vector *waiting = &own_watches(thread)->waiting;
    size_t kept = 0;
    if (!waiting->count)
        return;
    const struct hit last = vector_last(waiting);
    size_t first_of_last = waiting->count - 1;
    while (first_of_last && waiting->count - first_of_last < DEBUG_REGISTERS &&
           waiting->items[first_of_last - 1].slot != last.slot &&
           hit_is_at(&last, &waiting->items[first_of_last - 1].trapped))
        first_of_last--;
    for (size_t i = 0; i < waiting->count; i++) {
        struct hit *hit = &waiting->items[i];
        if (i >= first_of_last && keeps_last) {
            waiting->items[kept++] = *hit;
            continue;
        }
        const bool is_live =
            is_stopped && i >= first_of_last && hit_is_at(&last, &thread->context.cpu);
        if (is_live)
            hit->registers.thread_pointer = thread->context.cpu.thread_pointer;
        fire(hit, is_live);
        text_deinit(&hit->stack);
    }
    waiting->count = kept;
}

static void forget_values(struct process *process)
{
    struct watch_table *table = &watches_of(process)->table;
    for (size_t i = 0; i < table->watch_count; i++)
        table->watches[i].value.is_known = false;
}

static bool takes_signal(struct thread *thread, const siginfo_t *info)
{
    if (!watches_of(thread->process)->generation || !traps_own_signal(thread, info))
        return false;
    if (WATCHPOINT_TRAPS_EARLY || traps_have_news(thread) || !own_watches(thread)->waiting.count)
        settle(thread->process);
    if (own_watches(thread)->waiting.count)
        own_watches(thread)->reports.count = 0;
    else if (context_is_stepping(&thread->context))
        forget_values(thread->process); // its hit has fired already, and its write is still to come
    fire_waiting(thread, true, false);
    traps_end_poise(thread);
    return true;
}

static bool awaits_signal(const struct thread *thread)
{
    return watches_of(thread->process)->generation && traps_await_signal(thread);
}

bool watch_report(const struct thread *thread, struct range range, struct watch_report *report)
{
    const struct watch_report *best = NULL;
    vector_each(each, &own_watches(thread)->reports)
        if (range_contains(range, each->address) && (!best || best->old == best->new))
            best = each;
    if (best)
        *report = *best;
    return best != NULL;
}

// Returns when to look again.
static uint64_t fire_overdue(struct process *process)
{
    struct process_watches *watches = watches_of(process);
    if (!watches->has_waiting)
        return watches->next_look;
    watches->has_waiting = false;
    process_each_thread(thread, process) {
        struct thread_watches *own = own_watches(thread);
        if (!own->waiting.count)
            continue;
        const bool is_doubtful = !vector_last(&own->waiting).will_stop ||
                                 own->waiting.count > DEBUG_REGISTERS ||
                                 clock_now() - own->waiting_since > STOP_PATIENCE;
        fire_waiting(thread, false,
                     !is_doubtful ||
                         (traps_will_stop(thread) && vector_last(&own->waiting).will_stop));
        watches->has_waiting |= own->waiting.count > 0;
    }
    return watches->has_waiting ? clock_now() + STOP_PATIENCE : watches->next_look;
}

static void use_table(struct process *process, struct watch_table table);

static void give_up(struct process *process)
{
    const uint64_t address = watches_of(process)->starved_at;
    use_table(process, (struct watch_table){0});
    watches_of(process)->starved_at = 0;
    tracer_note_failure(process->tracer);
    tracer_notify(process->tracer,
                  "process %d is no longer watched: the atomic operation at %#" PRIx64 " is made "
                  "of two exclusive accesses, and would be retried for ever under a watchpoint",
                  process->pid, address);
}

static uint64_t poll_watches(struct tracer *tracer)
{
    uint64_t next = NEVER;
    tracer_each_process(process, tracer) {
        struct process_watches *watches = watches_of(process);
        if (watches->starved_at && !process->is_gone)
            give_up(process);
        if (!watches->table.watch_count || process->is_gone)
            continue;
        if (clock_now() >= watches->next_look) {
            watches->next_look = clock_now() + LOOK_INTERVAL;
            // With ptrace's watchpoints, a round stops every running thread.
            if (items_find(each, watches->table.watches, watches->table.watch_count,
                           !watch_is_unchanged(process, each)))
                settle(process);
        }
        next = min_u64(next, fire_overdue(process));
    }
    return next;
}

static void on_ready(struct tracer *tracer)
{
    traps_clear_descriptor(tracer);
    tracer_each_process(process, tracer)
        if (!process->is_gone && vector_find(thread, &process->threads, traps_have_news(*thread)))
            settle(process);
}

// Threads and processes that come and go

static void flush(struct process *process)
{
    if (!watches_of(process)->table.watch_count)
        return;
    settle(process);
    process_each_thread(thread, process)
        fire_waiting(thread, false, false);
}

static void use_table(struct process *process, struct watch_table table)
{
    struct process_watches *watches = watches_of(process);
    if (watch_tables_are_same(&table, &watches->table))
        return;
    flush(process);
    process_each_thread(thread, process)
        if (thread->state != THREAD_HELD)
            traps_forget(thread);
    watches->table = table;
    watches->generation++;
    for (size_t i = 0; i < table.watch_count; i++)
        watches->table.watches[i].value = watch_read(process, &table.watches[i]);
}

// A library that is loaded later may bring more than can be had. Those that there are go on.
static void on_process_patched(struct process *process)
{
    struct process_watches *watches = watches_of(process);
    SCOPED_VECTOR enabling_vector enablings = {0};
    struct error error;
    const struct watch_table table = watch_table_for(process, &enablings);
    if (table.register_count && !check(process, &error)) {
        if (tracer_is_first_mention(process->tracer, hash_string(error.text)))
            tracer_notify(process->tracer, "in process %d: %s", process->pid, error.text);
        tracer_note_failure(process->tracer);
        return;
    }
    use_table(process, table);
    watches->enablings.count = 0;
    vector_each(enabling, &enablings)
        vector_push(&watches->enablings, *enabling);
}

// A guest is about to run another program.
static void arm(struct thread *thread)
{
    const struct process_watches *watches = watches_of(thread->process);
    if (!watches->generation || thread->is_guest ||
        own_watches(thread)->generation == watches->generation)
        return;
    own_watches(thread)->generation = watches->generation;
    traps_set(thread, watches->table.registers, watches->table.register_count);
}

static void on_patched(struct thread *thread)
{
    arm(thread);
    if (!watches_of(thread->process)->generation || !own_watches(thread)->has_run_on)
        return;
    own_watches(thread)->has_run_on = false;
    traps_discard_signals(thread);
}

static void on_leave(struct process *process)
{
    use_table(process, (struct watch_table){0});
    process_each_held(thread, process)
        on_patched(thread);
}

static void on_thread_end(struct thread *thread)
{
    if (!watches_of(thread->process)->generation)
        return;
    if (traps_have_news(thread))
        settle(thread->process);
    fire_waiting(thread, false, false);
}

static void on_thread_exit(struct thread *thread, int status)
{
    (void)status;
    on_thread_end(thread);
}

static void on_forget(struct thread *thread)
{
    on_thread_end(thread);
    if (watches_of(thread->process)->generation)
        traps_forget(thread);
}

static void tell_tally(struct tracer *tracer)
{
    const struct watch_tally *tally = tally_of(tracer);
    if (tally->late)
        tracer_notify(tracer,
                      "%" PRIu64 " watch hit%s in threads that were blocking signals, and so did "
                      "not stop: such a hit has its values and its stack, and no other memory",
                      tally->late, tally->late == 1 ? " was" : "s were");
    if (tally->lost)
        tracer_notify(tracer,
                      "%" PRIu64 " watch hit%s dropped, as such a thread made them faster than "
                      "sonde could read them",
                      tally->lost, tally->lost == 1 ? " was" : "s were");
}

const struct event_source watch_source = {
    .check = check,
    .end = tell_tally,
    .poll = poll_watches,
    .descriptor = traps_descriptor,
    .on_ready = on_ready,
    .on_stop = traps_on_stop,
    .takes_signal = takes_signal,
    .awaits_signal = awaits_signal,
    .on_pause = arm,
    .on_process_patched = on_process_patched,
    .on_patched = on_patched,
    .on_leave = on_leave,
    .on_exit = on_thread_exit,
    .on_forget = on_forget,
};
