#include "trace/stops/detour.h"

#include "trace/images/images.h"
#include "trace/patch/block_finder.h"
#include "trace/patch/code.h"
#include "trace/patch/slots.h"
#include "trace/patch/undo.h"
#include "trace/process/source.h"
#include "trace/stops/forced.h"
#include "trace/stops/waits.h"

#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

// The carrier is a signal that sonde sends to a thread only to get a signal stop, at which it is
// swapped for the kept one. Programs allow for a spurious SIGCHLD, which is what they would get if
// sonde died. A real one is sent to the whole process, and so never merges with it.
enum { CARRIER = SIGCHLD };
enum { FIRST_REAL_TIME_SIGNAL = 32 };

// The signal that has been taken from a thread on a detour, if si_signo is set.
PRIVATE_DATA(thread, siginfo_t, kept)

// A detour leaves these unblocked, since a fault that is raised while blocked resets its handler.
static uint64_t fault_signals(void)
{
    return signal_bit(SIGSEGV) | signal_bit(SIGBUS) | signal_bit(SIGFPE) | signal_bit(SIGILL) |
           signal_bit(SIGTRAP);
}

static bool is_job_control(int signal)
{
    return signal == SIGCONT || signal == SIGSTOP || signal == SIGTSTP || signal == SIGTTIN ||
           signal == SIGTTOU;
}

static void send_carrier(const struct thread *thread)
{
    syscall(SYS_tkill, thread->tid, CARRIER);
}

static bool leave_slot(struct thread *thread)
{
    const struct displaced_slot *slot = thread->slot;
    struct registers *cpu = &thread->context.cpu;
    if (cpu->pc == slot->code.free.end) {
        cpu->pc = instruction_end(&slot->instruction);
        slots_release(thread);
        return false;
    }
    if (cpu->pc == slot->code.free.start && slot->code.trapping.start)
        cpu->pc = slot->code.trapping.start;
    return slot->code.trapping.start != 0;
}

static bool leave_stub(struct thread *thread)
{
    if (!thread->block || block_finder_get(thread) != engine_thread_address(thread->block)) {
        undo_expect_frames(thread->process, NULL);
        return false;
    }
    park_set_masks(thread->block, thread->mask, thread->mask);
    uint64_t *pc = &thread->context.cpu.pc;
    if (code_is_shared(thread->process, *pc))
        pc = native_return_register(code_of(thread->process)->native, &thread->context.cpu)
                 ?: &engine_thread_head(thread->block)->stub_return;
    return code_move_to_twin(thread->process, pc);
}

bool detour_begin(struct thread *thread)
{
    struct process *process = thread->process;
    const struct registers before = thread->context.cpu;
    const uint64_t pc = before.pc;
    enum pending_operation pending = PENDING_NONE;
    if (thread->pending != PENDING_NONE)
        return true;
    if (thread->slot) {
        thread_note_mask(thread, tracee_mask(thread->tid));
        pending = leave_slot(thread) ? PENDING_LEAVE_SLOT : PENDING_NONE;
    } else if (code_contains(process, pc)) {
        thread_note_mask(thread, tracee_mask(thread->tid));
        pending = leave_stub(thread) ? PENDING_LEAVE_STUB : PENDING_NONE;
    } else {
        thread->context.cpu.pc = code_back_from_island(process, pc);
        const struct patch *patch = images_patch_at(process, pc);
        if (patch && patch->window.lead && pc == patch_address(patch))
            stub_rewind(patch, &thread->context.cpu);
    }
    if (memcmp(&thread->context.cpu, &before, sizeof before) != 0)
        thread_store(thread);
    if (pending == PENDING_NONE)
        return false;
    // Signals are blocked only now that the thread is on a path which unblocks them, even if sonde
    // dies.
    const uint64_t mask = thread->mask | ~fault_signals();
    tracee_set_mask(thread->tid,
                    pending == PENDING_LEAVE_SLOT ? mask & ~signal_bit(SIGTRAP) : mask);
    thread_set_pending(thread, pending);
    return true;
}

// Puts the mask back.
static void end_detour(struct thread *thread)
{
    if (thread->pending != PENDING_NONE)
        tracee_set_mask(thread->tid, thread->mask);
    thread_set_pending(thread, PENDING_NONE);
}

void detour_abandon(struct thread *thread)
{
    if (thread->pending == PENDING_LEAVE_SLOT && kept(thread)->si_signo)
        send_carrier(thread);
    end_detour(thread);
}

void detour_fetch_kept(struct thread *thread)
{
    if (!kept(thread)->si_signo)
        return;
    thread_note_mask(thread, tracee_mask(thread->tid));
    send_carrier(thread); // it merges with the first, unless that has been discarded
    tracee_set_mask(thread->tid, ~signal_bit(CARRIER));
    thread_set_pending(thread, PENDING_FETCH);
}

static bool is_parking(const struct thread *thread)
{
    return thread->pending == PENDING_LEAVE_STUB &&
           range_contains(code_of(thread->process)->park, thread->context.cpu.pc);
}

static void finish_parking(struct thread *thread)
{
    park_finish(thread->block, process_reader(thread->process), &thread->context.cpu);
    thread->context.system_call = -1;
    thread_store(thread);
    thread_set_pending(thread, PENDING_NONE);
}

void detour_on_system_call(struct thread *thread)
{
    // The call has restored the mask, unless the carrier is to come first.
    if (is_parking(thread) && thread->context.system_call == SYS_rt_sigprocmask &&
        !context_is_entering_call(&thread->context) && !kept(thread)->si_signo)
        finish_parking(thread);
}

static void defer(struct thread *thread, const siginfo_t *info)
{
    const int signal = info->si_signo;
    const bool is_unblocked = fault_signals() & signal_bit(signal);
    const bool keep = signal >= FIRST_REAL_TIME_SIGNAL || is_job_control(signal) || is_unblocked;
    if (!keep || kept(thread)->si_signo) {
        if (is_unblocked)
            tracee_set_mask(thread->tid, tracee_mask(thread->tid) | signal_bit(signal));
        thread_resume(thread, signal);
        return;
    }
    *kept(thread) = *info;
    if (thread->pending == PENDING_LEAVE_STUB) {
        park_set_masks(thread->block, ~signal_bit(CARRIER), thread->mask);
        send_carrier(thread);
    }
    thread_resume(thread, 0);
}

// Stopping and continuing can happen anywhere, and must not change places with each other.
static bool only_controls_job(const struct thread *thread, int signal)
{
    return is_job_control(signal) && !activity_catches(thread->tid, signal);
}

static void deliver(struct thread *thread, const siginfo_t *info)
{
    const int signal = info->si_signo;
    if (only_controls_job(thread, signal)) {
        if (signal == SIGCONT)
            waits_on_interruption(thread);
        thread_resume(thread, signal);
    } else if (detour_begin(thread)) {
        defer(thread, info);
    } else {
        waits_on_interruption(thread);
        waits_before_signals(thread, signal_bit(signal));
        forced_before_delivery(thread, signal);
        SOURCES_CALL(thread->process->tracer, on_delivery, thread, signal);
        thread_resume(thread, signal);
    }
}

static void deliver_kept(struct thread *thread)
{
    const siginfo_t info = *kept(thread);
    kept(thread)->si_signo = 0;
    tracee_set_signal_info(thread->tid, &info);
    deliver(thread, &info);
}

void detour_on_signal(struct thread *thread, const siginfo_t *info)
{
    if (info->si_signo != CARRIER || info->si_code != SI_TKILL || !kept(thread)->si_signo) {
        deliver(thread, info);
        return;
    }
    if (is_parking(thread)) {
        tracee_set_mask(thread->tid, thread->mask);
        finish_parking(thread);
    } else if (thread->pending == PENDING_FETCH) {
        end_detour(thread);
    }
    deliver_kept(thread);
}

void detour_resume(struct thread *thread)
{
    const bool has_left_slot = thread->pending == PENDING_LEAVE_SLOT;
    if (has_left_slot)
        end_detour(thread);
    if (has_left_slot && kept(thread)->si_signo)
        deliver_kept(thread);
    else
        thread_resume(thread, 0);
}
