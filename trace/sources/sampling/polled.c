// Sampling by the wall clock: of threads that have no perf event, and of waiting time.
#include "base/clock.h"
#include "trace/sources/sampling/registers.h"
#include "trace/sources/sampling/state.h"
#include "trace/stops/waits.h"

// Unspent CPU time is kept for this many periods, and for longer than the kernel's figure lags.
enum { CREDIT_PERIODS = 32 };
#define CREDIT_LAG (20 * MILLISECOND)
// Idle threads are looked at this often in all, but each at least every LONGEST_NEGLECT.
enum { IDLE_LOOKS_PER_SECOND = 5000 };
#define LONGEST_NEGLECT (200 * MILLISECOND)
// A thread that is so often runnable with no sample of CPU time was waiting for a processor.
enum { MOST_RUNNABLE_TICKS = 4 };

static void schedule(struct sampling *sampling, struct rate *rate)
{
    rate->due =
        rate->origin + rate->tick * rate->interval + sampling_random(sampling, rate->interval);
}

void polled_start(struct sampling *sampling, struct rate *rate)
{
    rate->origin = clock_now();
    rate->cursor = SIZE_MAX;
    schedule(sampling, rate);
}

void polled_adopt(struct meter *meter)
{
    const struct rate *rate = meter->rate;
    meter->last_tick = max_u64(rate->tick, (clock_now() - rate->origin) / rate->interval);
    meter->activity = activity_read(meter->sampler->thread->tid);
    // The briefest threads would have no chance without an advance. It is withheld while those
    // before have had too many samples, as they do when they wait for processors.
    const int64_t advance = (int64_t)rate->interval;
    meter->credit = rate->owed > -advance ? advance : -advance;
}

// Runnable threads may outnumber the processors, so each gets no more samples than its CPU time.
static void look_at_cpu_time(struct meter *meter, struct activity now, uint64_t ticks)
{
    const uint64_t interval = meter->rate->interval;
    const int64_t most = (int64_t)min_u64(interval, SECOND) * CREDIT_PERIODS + (int64_t)CREDIT_LAG;
    const uint64_t used = now.runs ? now.cpu_time - meter->activity.cpu_time : ticks * interval;
    meter->credit += (int64_t)used;
    const uint64_t count =
        meter->credit > 0 ? min_u64(ticks, ((uint64_t)meter->credit - 1) / interval + 1) : 0;
    if (count && !meter->is_idle && stops_request(meter, count, now.runs))
        meter->credit -= (int64_t)(count * interval);
    if (meter->credit > most + (int64_t)interval)
        meter->credit = most + (int64_t)interval;
}

// Whether it has only gone back to the call in which its last sample found it.
static bool sleeps_as_sampled(struct sampler *sampler, uint64_t runs)
{
    const struct thread_context *context = &sampler->thread->context;
    struct blockage blockage;
    if (runs != sampler->asleep_runs || !activity_read_blockage(sampler->thread->tid, &blockage) ||
        blockage.sp != context_sp(context) || blockage.pc != context->cpu.pc ||
        blockage.arguments[0] != context_argument(context, 0))
        sample_deinit(&sampler->asleep);
    return sampler->asleep.thread;
}

// The stack is read as the thread sleeps, and kept if it has not run meanwhile.
static bool capture_sleep(struct sampler *sampler, uint64_t runs)
{
    struct thread *thread = sampler->thread;
    struct sample *sample = &sampler->asleep;
    struct blockage blockage, after;
    if (sample->thread && runs && runs == sampler->asleep_runs)
        return true;
    sample_deinit(sample);
    if (!activity_read_blockage(thread->tid, &blockage))
        return false;
    *sample = (struct sample){thread, registers_from_blockage(&blockage),
                              .kernel_pc = SOMEWHERE_IN_KERNEL, .cpu = CPU_UNKNOWN};
    sample->registers.thread_pointer = thread->context.cpu.thread_pointer;
    sample_settle(sample, false);
    sampler->asleep_runs = runs;
    if (runs ? activity_read(thread->tid).runs == runs
             : activity_read_blockage(thread->tid, &after) && after.sp == blockage.sp)
        return true;
    sample_deinit(sample);
    return false;
}

// Returns false if the thread changed state too quickly to be caught in either.
static bool look_at_wall_time(struct meter *meter, struct activity now, uint64_t ticks)
{
    struct sampler *sampler = meter->sampler;
    if (SLEEPER_SHOWS_STACK ? capture_sleep(sampler, now.runs)
                            : sleeps_as_sampled(sampler, now.runs)) {
        if (meter->runnable_ticks >= MOST_RUNNABLE_TICKS) {
            ticks += meter->runnable_ticks;
            meter->runnable_ticks = 0;
        }
        sample_fire(&sampler->asleep, meter->rate->probe, ticks);
        return true;
    }
    if (!meter->clock.mapping)
        return stops_request(meter, ticks, 0);
    if (!activity_is_runnable(sampler->thread->tid))
        return !SLEEPER_SHOWS_STACK && stops_request(meter, ticks, 0);
    meter->runnable_ticks += ticks;
    return true;
}

static uint64_t idle_stride(const struct sampling *sampling, const struct rate *rate)
{
    const uint64_t wanted = sampling->samplers.count * SECOND / IDLE_LOOKS_PER_SECOND;
    return max_u64(min_u64(wanted, LONGEST_NEGLECT) / rate->interval, 1);
}

static void look(struct sampling *sampling, struct meter *meter)
{
    const struct sampler *sampler = meter->sampler;
    const struct rate *rate = meter->rate;
    const uint64_t stride = meter->is_idle ? idle_stride(sampling, rate) : 1;
    if ((meter->clock.mapping && !sampling->is_wall) || rate->tick <= meter->last_tick ||
        (rate->tick + sampler->index) / stride == (meter->last_tick + sampler->index) / stride)
        return;
    const uint64_t ticks = rate->tick - meter->last_tick;
    const struct activity now = activity_read(sampler->thread->tid);
    const bool was_idle = meter->is_idle;
    meter->is_idle =
        now.runs && now.runs == meter->activity.runs && now.cpu_time == meter->activity.cpu_time &&
        (sampling->is_wall ? sampler->asleep.thread != NULL
                           : stride > 1 || !activity_is_runnable(sampler->thread->tid));
    if (meter->is_idle && !was_idle) // it may be interrupted just as its timeout wakes it
        waits_look_at(sampler->thread);
    if (!sampling->is_wall)
        look_at_cpu_time(meter, now, ticks);
    if (!sampling->is_wall || look_at_wall_time(meter, now, ticks))
        meter->last_tick = rate->tick;
    meter->activity = now;
}

uint64_t polled_run(struct sampling *sampling, struct rate *rate)
{
    const size_t which = (size_t)(rate - sampling->rates.items);
    const uint64_t now = clock_now();
    if (!sampling->is_wall &&
        sampling->clocked_count == sampling->samplers.count * sampling->rates.count)
        return NEVER;
    if (now >= rate->due && rate->cursor >= sampling->samplers.count) {
        rate->tick = max_u64(rate->tick + 1, (now - rate->origin) / rate->interval);
        rate->cursor = 0;
        schedule(sampling, rate);
    }
    while (rate->cursor < sampling->samplers.count) {
        look(sampling, &sampling->samplers.items[rate->cursor++]->meters[which]);
        if (clock_now() - now > LONGEST_PART)
            return now;
    }
    rate->cursor = SIZE_MAX;
    return rate->due;
}

void polled_finish(struct sampling *sampling, struct sampler *sampler)
{
    sampler_each_meter(meter, sampler)
        if (sampling->is_wall && meter->is_idle && sampler->asleep.thread &&
            meter->rate->tick > meter->last_tick)
            sample_fire(&sampler->asleep, meter->rate->probe, meter->rate->tick - meter->last_tick);
}
