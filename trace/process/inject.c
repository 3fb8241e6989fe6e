#include "trace/process/inject.h"

#include "base/clock.h"
#include "trace/linux/access.h"
#include "trace/linux/memory.h"
#include "trace/process/borrowed.h"
#include "trace/process/confinement.h"
#include "trace/process/events.h"

#include <errno.h>
#include <string.h>
#include <sys/syscall.h>

READABLE_DATA(process, struct injection_site, injection_of, site_of)
PRIVATE_DATA(thread, bool, has_entered_call)

void injection_set_pad(struct process *process, uint64_t pad)
{
    site_of(process)->pad = pad;
}

// It starts the pad, where it is also the name of sonde's memory files.
static const char signature[8] = "sonde\0\x7f\x01";
static const uint8_t empty_pad[INJECTION_PAD_SIZE];

bool injection_pad_is_dirty(const struct process *process)
{
    const uint64_t pad = site_of(process)->pad;
    char start[sizeof signature];
    return pad && target_read(process->memory, pad, start, sizeof start) == sizeof start &&
           memcmp(start, signature, sizeof start) == 0;
}

bool injection_pad_is_usable(int memory, uint64_t pad)
{
    uint8_t bytes[INJECTION_PAD_SIZE];
    return target_read(memory, pad, bytes, sizeof bytes) == sizeof bytes &&
           (memcmp(bytes, empty_pad, sizeof bytes) == 0 ||
            memcmp(bytes, signature, sizeof signature) == 0);
}

bool injection_pad_clear(const struct process *process)
{
    return process_write_code(process, injection_of(process)->pad, empty_pad, sizeof empty_pad);
}

// A thread that is taken out of one of these calls loses the signal mask that it was waiting with.
static bool has_temporary_mask(long call)
{
    return call == SYS_rt_sigsuspend || call == SYS_ppoll || call == SYS_pselect6 ||
           call == SYS_epoll_pwait || call == SYS_io_uring_enter;
}

static int suitability(const struct thread *thread)
{
    // The kernel's own workers show as threads with no program counter.
    // A thread that is halted at the entry of a call of its own cannot make another first.
    if (thread->state != THREAD_HELD || !thread->context.cpu.pc ||
        (thread->halt && thread->stop == EVENT_SYSTEM_CALL))
        return 0;
    if (thread->is_guest)
        return 1;
    return (has_temporary_mask(thread->context.system_call) ? 2 : 3) +
           (confinement_of_thread(thread)->count ? 0 : 2);
}

static struct thread *choose_thread(const struct process *process)
{
    struct thread *best = NULL;
    process_each_thread(thread, process)
        if (suitability(thread) > (best ? suitability(best) : 0))
            best = thread;
    return best;
}

static bool write_pad(struct injection *injection)
{
    const struct process *process = injection->thread->process;
    SCOPED(asm_deinit) struct assembler as = {.origin = injection_of(process)->pad};
    asm_bytes(&as, signature, sizeof signature);
    injection->entry = borrowed_emit_system_call(&as, injection->thread, injection->mask);
    return process_write_code(process, as.origin, as.bytes.items, as.bytes.count);
}

bool injection_begin(struct injection *injection, struct process *process, struct error *error)
{
    return injection_begin_in(injection, choose_thread(process), error);
}

bool injection_begin_in(struct injection *injection, struct thread *thread, struct error *error)
{
    if (!thread || !suitability(thread))
        return error_set(error, "none of its threads can be stopped");
    if (context_has_shadow_stack(thread->tid))
        return error_set(error, ACCESS_SHADOW_STACK);
    const struct process *process = thread->process;
    if (!injection_of(process)->pad)
        return error_set(error, "its code has no padding for a system call");
    *injection = (struct injection){
        .thread = thread,
        .original = thread->context,
        .mask = tracee_mask(thread->tid),
        .rseq_slot = tracee_rseq_slot(thread->tid),
    };
    if (!write_pad(injection))
        return error_set_errno(error, "its code cannot be written");
    // The kernel forgets a restartable sequence on seeing the thread elsewhere, and so would not
    // abort it.
    if (injection->rseq_slot)
        target_read_word(process->memory, injection->rseq_slot, &injection->rseq);
    injection->filters = confinement_filters(thread);
    context_save_volatile(thread->tid, &injection->volatile_registers);
    return true;
}

static void proceed(struct thread *thread, int signal)
{
    if (thread->pending == PENDING_PAUSE)
        tracee_interrupt(thread->tid);
    thread_continue(thread, signal, thread->pending == PENDING_SYSTEM_CALL);
}

static bool is_from_filter(const struct thread *thread, struct event event)
{
    siginfo_t info;
    return event.kind == EVENT_SIGNAL && event.signal == SIGSYS &&
           tracee_signal_info(thread->tid, &info) && info.si_code > 0;
}

// Holding a thread discards the signal that it has stopped for.
void injection_on_stop(struct thread *thread, struct event event)
{
    const bool has_returned = event.kind == EVENT_SYSTEM_CALL && *has_entered_call(thread);
    if (event.kind == EVENT_SYSTEM_CALL)
        *has_entered_call(thread) = !has_returned;
    if (thread->pending == PENDING_PAUSE ? event.kind == EVENT_PAUSE
                                         : has_returned || is_from_filter(thread, event))
        thread_hold(thread);
    else
        proceed(thread, event.kind == EVENT_SIGNAL ? event.signal : 0);
}

// A thread that dies in an injected call has most likely died with its process. sonde waits for the
// other threads to report that, so as not to take it for a failure of its own.
static void await_end(struct process *process)
{
    const uint64_t deadline = clock_now() + SECOND;
    while (!process->is_gone && events_handle_one(process->tracer, deadline) &&
           clock_now() < deadline)
        continue;
}

// Returns false if the thread has died.
static bool run_operation(struct thread *thread, enum pending_operation pending)
{
    thread_set_pending(thread, pending);
    proceed(thread, 0);
    while (thread->state == THREAD_RUNNING)
        events_handle_one(thread->process->tracer, clock_now() + SECOND);
    thread_set_pending(thread, PENDING_NONE);
    if (thread->state == THREAD_GONE)
        await_end(thread->process);
    return thread->state == THREAD_HELD;
}

static enum filter_answer judge(const struct injection *injection, long number,
                                const uint64_t *arguments)
{
    struct seccomp_data call = {
        .nr = (int)number,
        .arch = SYSTEM_CALL_ARCHITECTURE,
        .instruction_pointer = injection->entry + SYSTEM_CALL_LENGTH,
    };
    memcpy(call.args, arguments, sizeof call.args);
    return filters_judge(injection->filters, &call, false);
}

// A call that a filter kills or traps seems to return its own number. The SIGSYS comes after that.
static bool has_raised_signal(const struct thread *thread, long number)
{
    return context_result(&thread->context) == number && tracee_has_pending(thread->tid, SIGSYS);
}

int64_t injection_call(struct injection *injection, long number,
                       const uint64_t arguments[SYSTEM_CALL_ARGUMENTS])
{
    struct thread *thread = injection->thread;
    struct process *process = thread->process;
    if (thread->state != THREAD_HELD)
        return -ESRCH;
    const enum filter_answer answer = judge(injection, number, arguments);
    const bool suspends = answer != FILTER_ALLOWS && tracee_suspend_seccomp(thread->tid, true);
    const bool is_on_trust =
        answer == FILTER_CANNOT_TELL && !suspends && process->tracer->settings.trust_seccomp;
    if (site_of(process)->has_trapped_call ||
        (answer != FILTER_ALLOWS && !suspends && !is_on_trust)) {
        injection->was_filtered = true;
        return -EPERM;
    }
    context_prepare_call(&thread->context, injection->entry, number, arguments);
    thread_store(thread);
    // If SIGSYS were blocked, a trap would reset its handler.
    tracee_set_mask(thread->tid, injection->filters ? ~signal_bit(SIGSYS) : UINT64_MAX);
    injection->has_run = true;
    const bool survived = run_operation(thread, PENDING_SYSTEM_CALL);
    if (suspends)
        tracee_suspend_seccomp(thread->tid, false);
    if (!survived)
        return -ESRCH;
    if (!has_raised_signal(thread, number))
        return context_result(&thread->context);
    site_of(process)->has_trapped_call = injection->was_filtered = true;
    run_operation(thread, PENDING_SYSTEM_CALL);
    return -EPERM;
}

uint64_t injection_borrow_stack(struct injection *injection, size_t size)
{
    const size_t most = sizeof injection->scratch_bytes;
    const uint64_t address = align_down(context_sp(&injection->original) - RED_ZONE - most, most);
    if (!injection->scratch && target_read(injection->thread->process->memory, address,
                                           injection->scratch_bytes, most) == most)
        injection->scratch = address;
    return size <= most ? injection->scratch : 0;
}

// The kernel restarts an interrupted call only on the way out of a pause or a signal. Returns false
// if the thread has died.
static bool come_to_pause(struct injection *injection)
{
    struct thread *thread = injection->thread;
    if (context_needs_reentry(&injection->original) &&
        INJECT(injection, STAND_IN_CALL, context_argument(&injection->original, 0)) == -EINVAL) {
        tracee_interrupt(thread->tid); // first, so that the call is restarted even if sonde dies
        tracee_set_mask(thread->tid, injection->mask);
        context_reenter(&thread->context, &injection->original);
        thread_store(thread);
    }
    return thread->state == THREAD_HELD && run_operation(thread, PENDING_PAUSE);
}

void injection_end(struct injection *injection)
{
    struct thread *thread = injection->thread;
    const struct process *process = thread->process;
    if (injection->scratch)
        target_write(process->memory, injection->scratch, injection->scratch_bytes,
                     sizeof injection->scratch_bytes);
    if (injection->has_run && come_to_pause(injection)) {
        context_restore_volatile(thread->tid, &injection->volatile_registers);
        if (injection->rseq)
            target_write(process->memory, injection->rseq_slot, &injection->rseq,
                         sizeof injection->rseq);
        tracee_set_mask(thread->tid, injection->mask);
        thread->context = injection->original;
        thread_store(thread);
    }
    injection_pad_clear(process);
    text_deinit(&injection->volatile_registers);
}

void injection_end_with(struct injection *injection, long number,
                        const uint64_t arguments[SYSTEM_CALL_ARGUMENTS])
{
    context_prepare_call(&injection->thread->context, injection->entry, number, arguments);
    thread_store(injection->thread);
    text_deinit(&injection->volatile_registers);
}

void injection_on_death(const struct thread *thread, int status)
{
    struct tracer *tracer = thread->process->tracer;
    if (thread->pending != PENDING_SYSTEM_CALL || !WIFSIGNALED(status) ||
        WTERMSIG(status) != SIGSYS)
        return;
    tracer_notify(tracer,
                  "thread %d of process %d was killed by its seccomp filter, for a system call "
                  "that sonde had it make",
                  thread->tid, thread->process->pid);
    site_of(thread->process)->has_trapped_call = true;
    tracer_note_failure(tracer);
}
