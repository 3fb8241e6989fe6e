#include "trace/stops/pauses.h"

#include "base/clock.h"
#include "trace/images/images.h"
#include "trace/linux/memory.h"
#include "trace/patch/code.h"
#include "trace/process/events.h"
#include "trace/process/hold.h"
#include "trace/stops/transfers.h"
#include "trace/stops/waits.h"

#include <errno.h>
#include <sys/syscall.h>

// For stops that may be shorter than this, asking the kernel gets only a part of sonde's time.
#define GLARING (10 * MILLISECOND)
enum { TIME_SHARE = 10 };

struct thread_pause {
    uint64_t began; // 0 while the thread runs
    uint64_t resumed_at;
    bool is_asleep;
    uint64_t deadline; // of its sleep, or 0
    uint64_t doubtful; // lost, if the repeated call does not sleep
    uint64_t sleeps;   // as it entered that call
};

PRIVATE_DATA(thread, struct thread_pause, pause_of)
PRIVATE_DATA(tracer, uint64_t, next_look) // at when a thread stopped

static bool is_interrupted(const struct thread *thread)
{
    const int64_t result = context_result(&thread->context);
    return thread->context.system_call >= 0 &&
           (result == -EINTR || result == -ERESTARTSYS || result == -ERESTARTNOHAND ||
            result == -ERESTART_RESTARTBLOCK) &&
           !code_contains(thread->process, thread->context.cpu.pc);
}

// A hold stops a thread at once, unless that has to finish a system call first. The time of any
// other stop is when the scheduler last saw the thread run.
static uint64_t time_of_stop(const struct thread *thread, struct event event, uint64_t now)
{
    struct tracer *tracer = thread->process->tracer;
    const uint64_t resumed_at = pause_of(thread)->resumed_at,
                   held_at = hold_of(thread->process)->began_at;
    if (hold_of(thread->process)->is_on && held_at > resumed_at &&
        (is_interrupted(thread) ? event.kind != EVENT_SIGNAL
                                : event.kind == EVENT_PAUSE && thread->context.system_call < 0))
        return held_at;
    const uint64_t unheard = now - min_u64(max_u64(tracer->heard_at, resumed_at), now);
    if (unheard < (now < *next_look(tracer) ? GLARING : NOTABLE_STOP))
        return now;
    const uint64_t time =
        waits_sleep_began(thread, sleep_read(thread->tid, activity_read(thread->tid).runs));
    *next_look(tracer) = now + (clock_now() - now) * TIME_SHARE;
    return time ? min_u64(max_u64(time, resumed_at), now) : now;
}

// The register names a goroutine only if that has the stack which the thread is on.
static uint64_t running_goroutine(const struct thread *thread)
{
    const struct image *image = images_at(thread->process, thread->context.cpu.pc);
    const uint64_t goroutine = context_goroutine(&thread->context);
    struct range stack;
    return image && module_is_go(image->module) &&
                   target_load(thread->tid, goroutine, &stack, sizeof stack) == sizeof stack &&
                   range_contains(stack, context_sp(&thread->context))
               ? goroutine
               : 0;
}

// These are repeated with the time that they had left at the stop, so they time out late.
static bool has_timed_out_late(const struct thread_context *context)
{
    const long call = context->system_call;
    bool is_late = call == SYS_pselect6 || call == SYS_ppoll;
#ifdef SYS_select
    is_late |= call == SYS_select;
#endif
    return is_late && context_result(context) == 0;
}

// Returns how much of the earlier stops turns out to have been lost. This stop counts as a sleep.
static uint64_t follow_repeated_call(struct thread *thread)
{
    struct thread_pause *pause = pause_of(thread);
    const uint64_t doubtful = pause->doubtful, sleeps = activity_sleeps(thread->tid);
    if (context_is_entering_call(&thread->context)) {
        pause->sleeps = sleeps;
        return 0;
    }
    pause->doubtful = 0;
    // This stop has used up any interrupt, and only a pause can hide the result of that.
    if (waits_may_repeat(&thread->context))
        thread_want_pause(thread, true);
    return !is_interrupted(thread) &&
                   (sleeps == pause->sleeps + 1 || has_timed_out_late(&thread->context))
               ? doubtful
               : 0;
}

void pauses_on_stop(struct thread *thread, struct event event)
{
    struct thread_pause *pause = pause_of(thread);
    if (pause->began || !thread->block || !tracer_times_calls(thread->process->tracer))
        return;
    const bool is_call = event.kind == EVENT_SYSTEM_CALL;
    const uint64_t now = clock_now();
    pause->began = time_of_stop(thread, event, now);
    if (is_call && pause->doubtful)
        pause->began -= follow_repeated_call(thread);
    // The entry of a call that is being repeated is still part of the sleep.
    if (!is_call || !context_is_entering_call(&thread->context))
        pause->is_asleep = is_interrupted(thread);
    if (!pause->is_asleep)
        pause->doubtful = 0;
    else if (is_interrupted(thread) && thread->context.system_call != SYS_restart_syscall)
        pause->deadline = hold_of(thread->process)->is_on || now - pause->began >= NOTABLE_STOP
                              ? waits_kernel_deadline(thread)
                              : 0;
    engine_begin_pause(thread->block, running_goroutine(thread), clock_now() - pause->began);
}

static uint64_t lost_by_sleeper(struct thread *thread, int signal, uint64_t now)
{
    struct thread_pause *pause = pause_of(thread);
    const uint64_t length = now - pause->began;
    const uint64_t deadline = waits_of(thread)->deadline ?: pause->deadline;
    if (signal && (length < NOTABLE_STOP || activity_catches(thread->tid, signal))) {
        pause->is_asleep = false;
        pause->doubtful = 0;
        return length < NOTABLE_STOP ? 0 : length;
    }
    if (deadline && deadline < now) {
        pause->doubtful = 0;
        return now - deadline;
    }
    if (length >= NOTABLE_STOP && is_interrupted(thread))
        pause->doubtful += length;
    return 0;
}

void pauses_on_resume(struct thread *thread, int signal)
{
    struct thread_pause *pause = pause_of(thread);
    if (!pause->began)
        return;
    uint64_t lost = NEVER;
    if (thread->is_group_stopped || transfer_of(thread)->state == TRANSFER_CONTINUING)
        lost = 0;
    else if (pause->is_asleep)
        lost = lost_by_sleeper(thread, signal, clock_now());
    if (thread->block)
        engine_end_pause(thread->block, lost);
    pause->began = 0;
    pause->resumed_at = clock_now();
}

bool pauses_watch_calls(const struct thread *thread)
{
    return pause_of(thread)->doubtful != 0;
}
