// Samples that are taken while ptrace has the thread stopped for a moment.
#include "trace/images/images.h"
#include "trace/sources/sampling/state.h"
#include "trace/stops/waits.h"

static void prepare(struct sample *sample, struct thread *thread, bool has_trapped)
{
    *sample =
        (struct sample){thread, thread->context.cpu, .cpu = CPU_UNKNOWN,
                        .kernel_pc = thread->context.system_call < 0 ? 0 : SOMEWHERE_IN_KERNEL};
    const uint64_t trap = sample->registers.pc - BREAKPOINT_ADVANCE;
    const struct patch *patch = images_patch_at(thread->process, trap);
    if (patch && !patch_is_jump(patch) && (has_trapped || tracee_has_pending(thread->tid, SIGTRAP)))
        sample->registers.pc = trap;
    sample_settle(sample, true);
}

bool stops_request(struct meter *meter, uint64_t count, uint64_t runs)
{
    struct sampler *sampler = meter->sampler;
    struct thread *thread = sampler->thread;
    if (meter->awaited) { // so it may have stopped already
        meter->awaited += count;
        return true;
    }
    if (thread->state != THREAD_RUNNING || thread->pending != PENDING_NONE)
        return false;
    // Where calls are watched, it is often the stop at a call's end that has woken sonde.
    const char state = activity_state(thread->tid);
    const bool takes_sleeper =
        !SLEEPER_SHOWS_STACK && sampler->sampling->is_wall && (state == 'S' || state == 'D');
    if (state != 'R' && !takes_sleeper && !(state == 't' && sampler->is_in_call))
        return false;
    if (sampler->is_in_call) {
        // It has the registers that it entered with, and will stop before it changes its stack.
        SCOPED(sample_deinit) struct sample sample;
        prepare(&sample, thread, false);
        meter_fire(meter, &sample, count);
        return true;
    }
    if (takes_sleeper)
        waits_look_at(thread);
    else
        waits_before_sample(thread);
    thread_interrupt(thread);
    sampler->pending_runs = runs;
    sampler->was_interrupted = true;
    meter->awaited = count;
    return true;
}

// A thread that has been woken is runnable while it waits for a processor, and stops in the call in
// which it slept. That is no CPU time. One that was preempted is as good as running.
static bool was_only_waking(struct sampler *sampler)
{
    const struct thread *thread = sampler->thread;
    if (!sampler->pending_runs || thread->context.system_call < 0 ||
        activity_read(thread->tid).runs == sampler->pending_runs)
        return false;
    const uint64_t expected = sampler->sleeps;
    sampler->sleeps = activity_sleeps(thread->tid);
    return sampler->sleeps > expected;
}

static bool will_sleep_again(const struct thread_context *context)
{
    return context_result_means_restart(context_result(context)) || waits_may_repeat(context);
}

void stops_take(struct sampler *sampler, struct event event)
{
    sampler->sleeps++; // a stop counts as one
    bool is_awaited = false;
    sampler_each_meter(meter, sampler)
        is_awaited |= meter->awaited > 0;
    if (!is_awaited)
        return;
    SCOPED(sample_deinit) struct sample sample = {0};
    const bool counts = event.kind == EVENT_EXITING || !was_only_waking(sampler);
    if (counts)
        prepare(&sample, sampler->thread, event.kind == EVENT_SIGNAL && event.signal == SIGTRAP);
    sampler_each_meter(meter, sampler) {
        if (counts)
            meter_fire(meter, &sample, meter->awaited);
        else
            meter->credit += (int64_t)(meter->awaited * meter->rate->interval);
        meter->awaited = 0;
    }
    if (SLEEPER_SHOWS_STACK || !sampler->sampling->is_wall || !sample.kernel_pc ||
        !will_sleep_again(&sampler->thread->context))
        return;
    sample_deinit(&sampler->asleep);
    sampler->asleep = sample;
    sampler->asleep_runs = activity_read(sampler->thread->tid).runs + 1;
    sample = (struct sample){0};
}
