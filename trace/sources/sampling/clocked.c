// Sampling by a perf event on each thread's CPU clock.
#include "base/clock.h"
#include "trace/patch/code.h"
#include "trace/sources/sampling/registers.h"
#include "trace/sources/sampling/state.h"

#include <errno.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/resource.h>
#include <unistd.h>

// Rings are locked memory. One should last this long unread, but they shrink as they multiply.
#define RING_SPAN (250 * MILLISECOND)
enum { LARGEST_RING = 8 << 20, AMPLE_RINGS = 16 << 20, ALL_RINGS = 96 << 20 };
// A shorter one would leave the thread no time between samples.
#define SHORTEST_PERIOD (40 * MICROSECOND)
// The period changes a little this often, so that no loop can keep in step with it.
#define TUNING_SPAN (40 * MILLISECOND)
enum { LEAST_TUNING_SAMPLES = 4, DITHER_FRACTION = 8 };
// A thread is polled instead if its event misses the stacks of this part of its samples: they are
// in a kernel that it cannot see, or need a stop and find the thread asleep.
enum { UNSEEN_FRACTION = 40, LEAST_UNSEEN = 3, RECENT_SAMPLES = 512 };

static size_t ring_size(const struct sampling *sampling, uint64_t interval)
{
    struct rlimit locked = {0};
    getrlimit(RLIMIT_MEMLOCK, &locked);
    const uint64_t ample = geteuid() ? min_u64(locked.rlim_cur / 2, AMPLE_RINGS) : AMPLE_RINGS;
    size_t size = 2 * PERF_SMALLEST_RING;
    while (size < LARGEST_RING && size / PERF_SAMPLE_BYTES <= RING_SPAN / interval &&
           sampling->ring_bytes + 2 * size <= ample)
        size *= 2;
    return size;
}

void clocked_open(struct meter *meter, bool is_new_thread)
{
    struct sampling *sampling = meter->sampler->sampling;
    const uint64_t interval = meter->rate->interval;
    // The first period is random, or a thread that runs for less than one would never be seen.
    meter->period =
        max_u64(is_new_thread ? sampling_random(sampling, interval) : interval, SHORTEST_PERIOD);
    meter->is_tuned = !is_new_thread;
    errno = ENOMEM;
    if (sampling->ring_bytes >= ALL_RINGS ||
        !perf_open(&meter->clock, meter->sampler->thread->tid, meter->period,
                   sampling->access == PERF_ALL, ring_size(sampling, interval))) {
        const int cause = errno;
        if (cause != ESRCH && !sampling->told_of_refusal)
            tracer_notify(
                meter->sampler->thread->process->tracer,
                "sampling some threads with ptrace, since they cannot have a perf event: %s",
                cause == ENOMEM ? "there is no more locked memory for them" : strerror(cause));
        sampling->told_of_refusal |= cause != ESRCH;
        return;
    }
    struct epoll_event readable = {.events = EPOLLIN | EPOLLET};
    epoll_ctl(sampling->ready, EPOLL_CTL_ADD, meter->clock.descriptor, &readable);
    sampling->ring_bytes += meter->clock.ring_bytes;
    sampling->clocked_count++;
}

void clocked_close(struct meter *meter)
{
    struct sampling *sampling = meter->sampler->sampling;
    if (!meter->clock.mapping)
        return;
    sampling->ring_bytes -= meter->clock.ring_bytes;
    sampling->clocked_count--;
    epoll_ctl(sampling->ready, EPOLL_CTL_DEL, meter->clock.descriptor, NULL);
    perf_close(&meter->clock);
}

static uint64_t weight_of(struct meter *meter, uint64_t samples)
{
    const uint64_t ticks = meter->runnable_ticks;
    meter->runnable_ticks = 0;
    return meter->sampler->sampling->is_wall ? ticks : samples;
}

// Periods that ended in the kernel, for a user who may not sample it. Their stacks are unknown.
static void count_unseen(struct meter *meter, uint64_t count)
{
    struct sampling *sampling = meter->sampler->sampling;
    SCOPED(sample_deinit)
    struct sample sample = {meter->sampler->thread, .kernel_pc = SOMEWHERE_IN_KERNEL,
                            .cpu = CPU_UNKNOWN};
    if (sampling->access == PERF_ALL || !count)
        return;
    meter->unseen += count;
    const uint64_t weight = weight_of(meter, count);
    sampling->unplaced += weight;
    meter_fire(meter, &sample, weight);
}

// Probe code has a stack of its own, and an interpreter has its frames in the heap.
static bool needs_stop(const struct meter *meter)
{
    struct process *process = meter->sampler->thread->process;
    return meter->rate->needs_stop || code_of(process)->native ||
           (process->tracer->program->uses_stacks && script_runtimes_any(scripts_of(process)));
}

// The copy serves if it holds all that is read. Otherwise the thread is stopped where it is by now,
// unless it has gone to sleep.
static void take(struct meter *meter, const struct perf_record *record, uint64_t count)
{
    struct thread *thread = meter->sampler->thread;
    struct rate *rate = meter->rate;
    const bool is_running = meter->sampler->sampling->is_running;
    if (!count || (needs_stop(meter) && is_running && stops_request(meter, count, 0)))
        return;
    SCOPED(sample_deinit)
    struct sample sample = {
        .thread = thread,
        .registers = record->registers,
        .kernel_pc = record->kernel_pc,
        .cpu = record->cpu,
        .copy = record->stack,
        .copy_address = registers_sp(&record->registers),
        .copy_size = record->stack_size,
    };
    sample.registers.thread_pointer = thread->context.cpu.thread_pointer;
    sample_settle(&sample, true);
    if (sample.has_strayed && is_running && stops_request(meter, count, 0))
        return;
    meter->unseen += needs_stop(meter) || sample.has_strayed;
    sample.reads_late = rate->needs_stop;
    meter_fire(meter, &sample, count);
}

// The kernel's count of lost records comes late, and includes repeats. So losses are
// found by the time that has passed.
static void count_missed(struct meter *meter, uint64_t count)
{
    struct sampling *sampling = meter->sampler->sampling;
    if (!meter->has_overflowed) {
        count_unseen(meter, count);
    } else if (!sampling->is_wall) {
        sampling->lost += count;
        meter->counted += count;
    }
    meter->has_overflowed = false;
}

// The first period has ended by then with no sample, so it ended in the kernel.
static void miss_first_period(struct meter *meter, uint64_t time)
{
    if (meter->sampler->sampling->access != PERF_USER || meter->is_tuned || meter->since_tuning ||
        time < meter->period)
        return;
    count_unseen(meter, 1);
    meter->last_time = meter->period;
    meter->since_tuning = 1;
}

static void on_sample(struct meter *meter, const struct perf_record *record)
{
    miss_first_period(meter, record->time - min_u64(record->time, meter->period));
    const uint64_t interval = meter->rate->interval;
    const uint64_t passed = record->time - min_u64(record->time, meter->last_time);
    // The short first period repeats until sonde changes it.
    const bool is_repeat = !meter->is_tuned && meter->since_tuning;
    const uint64_t expected = is_repeat ? interval : meter->period;
    if (is_repeat && passed + meter->period / 2 < interval)
        return;
    const uint64_t missed = (passed + interval / 2 - min_u64(passed, expected)) / interval;
    count_missed(meter, missed);
    meter->last_time = record->time;
    meter->since_tuning++;
    if (++meter->seen > RECENT_SAMPLES) {
        meter->seen /= 2;
        meter->unseen /= 2;
    }
    take(meter, record, weight_of(meter, 1));
}

// A new period starts afresh, so it is set only just after a sample, and makes up for the delay.
static void tune(struct meter *meter)
{
    const uint64_t interval = meter->rate->interval;
    const uint64_t samples = max_u64(TUNING_SPAN / interval, LEAST_TUNING_SAMPLES);
    if (meter->since_tuning < (meter->is_tuned ? samples : 1))
        return;
    const uint64_t now = perf_time(&meter->clock), delay = now - meter->last_time;
    if (meter->is_tuned && delay > interval / 2)
        return;
    count_missed(meter, delay / interval);
    const uint64_t spread = interval / DITHER_FRACTION;
    meter->period = interval - spread / 2 + sampling_random(meter->sampler->sampling, spread) -
                    delay % interval / samples;
    perf_set_period(&meter->clock, meter->period);
    meter->last_time = now;
    meter->since_tuning = 0;
    meter->is_tuned = true;
}

static void drain(struct meter *meter)
{
    // A thread that fills its ring as fast as it is read must not keep sonde here.
    size_t room = meter->clock.ring_bytes / PERF_SAMPLE_BYTES + 1;
    struct perf_record record;
    if (!meter->clock.mapping)
        return;
    const bool was_full =
        perf_unread_bytes(&meter->clock) + PERF_SAMPLE_BYTES > meter->clock.ring_bytes;
    for (; room && perf_next(&meter->clock, &record); room--)
        on_sample(meter, &record);
    meter->has_overflowed |= was_full;
    tune(meter);
}

static void poll_if_blind(struct meter *meter)
{
    struct sampling *sampling = meter->sampler->sampling;
    if (meter->unseen < LEAST_UNSEEN || meter->unseen * UNSEEN_FRACTION <= meter->seen ||
        !sampling->is_running ||
        tracer_options(meter->sampler->thread->process->tracer)->sampler == SAMPLER_PERF)
        return;
    if (!sampling->told_of_misses)
        tracer_notify(
            meter->sampler->thread->process->tracer,
            "sampling some threads with ptrace, since perf events miss their stacks: they "
            "are busy in the kernel, or run too briefly to be stopped");
    sampling->told_of_misses = true;
    clocked_close(meter);
    polled_adopt(meter);
}

void clocked_drain(struct meter *meter)
{
    drain(meter);
    poll_if_blind(meter);
}

void clocked_review(struct meter *meter)
{
    const struct sampling *sampling = meter->sampler->sampling;
    const uint64_t interval = meter->rate->interval;
    if (!meter->clock.mapping)
        return;
    const uint64_t now =
        sampling->access == PERF_USER || !sampling->is_running ? perf_time(&meter->clock) : 0;
    drain(meter);
    if (!sampling->is_running)
        miss_first_period(meter, now);
    if (!perf_unread_bytes(&meter->clock) && now > meter->last_time + 2 * interval) {
        const uint64_t missed = (now - meter->last_time) / interval - 1;
        count_missed(meter, missed);
        meter->last_time += missed * interval;
    }
    poll_if_blind(meter);
}
