// Samples the goroutines that are on no thread, for wall time. They are read as the process runs.
#include "base/clock.h"
#include "trace/images/goroutines.h"
#include "trace/sources/sampling/registers.h"
#include "trace/sources/sampling/state.h"

#include <string.h>

// With many goroutines, rounds are further apart than ticks, and each stands for several.
// The rests are of random lengths, so that no loop can keep in step with them.
enum { MOST_RESTS_PER_ROUND = 6, MOST_TRIES = 3 };

// A goroutine that has run during the first copy has left a different second one.
static bool capture(const struct process *process, uint64_t record, struct goroutine *goroutine,
                    struct stack_copy *copy)
{
    SCOPED(stack_copy_deinit) struct stack_copy again = {0};
    struct goroutine after;
    for (int tries = 0; tries < MOST_TRIES; tries++) {
        if (!goroutine_read(process, record, goroutine) || goroutine->has_thread ||
            !goroutine_copy_stack(process, goroutine, copy))
            return false;
        if (goroutine_read(process, record, &after) && !after.has_thread &&
            after.sp == goroutine->sp && after.pc == goroutine->pc &&
            goroutine_copy_stack(process, &after, &again) &&
            again.bytes.count == copy->bytes.count &&
            memcmp(again.bytes.items, copy->bytes.items, copy->bytes.count) == 0)
            return true;
    }
    return false;
}

// A sample fires on a thread's block, and any of the process's will do.
static struct thread *any_thread(struct tracer *tracer, pid_t pid)
{
    const struct process *process = process_find(tracer, pid);
    if (!process || process->is_leaving)
        return NULL;
    process_each_thread(thread, process)
        if (thread->state != THREAD_GONE && !thread->is_guest && thread->block)
            return thread;
    return NULL;
}

static void look(struct tracer *tracer, const struct rate *rate, struct parked_goroutine parked)
{
    SCOPED(stack_copy_deinit) struct stack_copy copy = {0};
    struct thread *thread = any_thread(tracer, parked.pid);
    struct goroutine goroutine;
    if (!thread || !capture(thread->process, parked.record, &goroutine, &copy))
        return;
    SCOPED(sample_deinit)
    struct sample sample = {
        thread,
        registers_from_blockage(&(struct blockage){-1, .sp = goroutine.sp, .pc = goroutine.pc}),
        .cpu = CPU_UNKNOWN,
        .goroutine = goroutine.id,
        .copy = copy.bytes.items,
        .copy_address = copy.address,
        .copy_size = copy.bytes.count,
    };
    sample_fire(&sample, rate->probe, rate->round.ticks);
}

static void begin_round(struct tracer *tracer, struct rate *rate)
{
    struct parked_round *round = &rate->round;
    round->ticks = rate->tick - round->last_tick;
    round->last_tick = rate->tick;
    tracer_each_process(process, tracer) {
        SCOPED_VECTOR address_vector records = {0};
        goroutines_list(process, &records);
        vector_each(record, &records)
            vector_push(&round->left, {process->pid, *record});
    }
}

uint64_t parked_run(struct tracer *tracer, struct sampling *sampling, struct rate *rate)
{
    struct parked_round *round = &rate->round;
    const uint64_t began = clock_now();
    if (!round->left.count && rate->tick > round->last_tick && began >= round->rest_until) {
        round->spent = 0;
        begin_round(tracer, rate);
    }
    if (!round->left.count)
        return NEVER;
    while (round->left.count && clock_now() - began < LONGEST_PART)
        look(tracer, rate, round->left.items[--round->left.count]);
    round->spent += clock_now() - began;
    if (round->left.count)
        return began;
    round->rest_until =
        clock_now() + sampling_random(sampling, MOST_RESTS_PER_ROUND * round->spent + 1);
    return NEVER;
}

void parked_finish(struct tracer *tracer, struct sampling *sampling, struct rate *rate)
{
    while (rate->round.left.count || rate->tick > rate->round.last_tick) {
        rate->round.rest_until = 0;
        parked_run(tracer, sampling, rate);
    }
    vector_deinit(&rate->round.left);
}
