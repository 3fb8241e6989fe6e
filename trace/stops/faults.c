#include "trace/stops/faults.h"

#include "trace/images/images.h"
#include "trace/patch/block_finder.h"
#include "trace/patch/code.h"
#include "trace/patch/conflicts.h"
#include "trace/patch/replan.h"
#include "trace/patch/slots.h"
#include "trace/process/hold.h"
#include "trace/process/source.h"
#include "trace/stops/detour.h"
#include "trace/stops/forced.h"
#include "trace/stops/halts.h"
#include "trace/stops/interpret.h"

// A handler that is running for a fault in a displaced instruction.
struct fault_watch {
    uint64_t pc;
    uint64_t handler_sp; // 0 until the handler is about to start
};

struct thread_faults {
    VECTOR(struct fault_watch) watches;
    uint64_t returning_to; // it is in the sigreturn of a watched fault at this address
};

PRIVATE_DATA(thread, struct thread_faults, faults_of, vector_deinit(&data->watches))

bool faults_watch_calls(const struct thread *thread)
{
    return faults_of(thread)->watches.count || faults_of(thread)->returning_to;
}

static bool is_fault(const siginfo_t *info)
{
    const int signal = info->si_signo;
    return info->si_code > 0 && (signal == SIGSEGV || signal == SIGBUS || signal == SIGFPE ||
                                 signal == SIGILL || signal == SIGTRAP);
}

static void deliver_at(struct thread *thread, siginfo_t info, uint64_t original)
{
    if ((uint64_t)info.si_addr == thread->context.cpu.pc) {
        info.si_addr = (void *)original;
        tracee_set_signal_info(thread->tid, &info);
    }
    // If the thread had the signal blocked, the kernel has unblocked it to kill the process.
    thread_note_mask(thread, thread->mask & ~signal_bit(info.si_signo));
    detour_abandon(thread);
    thread->context.cpu.pc = original;
    thread_store(thread);
    vector_push(&faults_of(thread)->watches, {.pc = original});
    thread_want_pause(thread, true);
    forced_before_delivery(thread, info.si_signo);
    SOURCES_CALL(thread->process->tracer, on_delivery, thread, info.si_signo);
    thread_resume(thread, info.si_signo);
}

static void on_slot_fault(struct thread *thread, const siginfo_t *info)
{
    const struct displaced_slot *slot = thread->slot;
    if (thread->context.cpu.pc == slot->code.trapping.start)
        slots_restore_register(thread);
    slots_release(thread);
    deliver_at(thread, *info, slot->instruction.address);
}

// For a process that has written over sonde's memory: takes its probes out. The memory stays mapped
// until the end, since whatever wrote there may not have finished.
static void give_up(struct process *process)
{
    tracer_note_damage(process->tracer);
    replan_refuse_all(process, "the target has overwritten sonde's memory");
    if (replan_is_pending(process))
        hold_begin(process);
}

// A stub's guard has faulted or trapped: it found no room on the stack, or no block of sonde's.
static void on_guard(struct thread *thread, const struct stub_segment *segment, int signal)
{
    const uint64_t block = thread->block ? engine_thread_address(thread->block) : 0;
    if (signal == SIGTRAP && block && block_finder_get(thread) == block)
        give_up(thread->process);
    else if (interpret_hook(thread, segment->placed))
        return;
    thread->context.cpu.pc = segment->resume;
}

// Returns false for a trap that the target asked for, by stepping or with a watchpoint.
static bool recover(struct thread *thread, const struct stub_segment *segment, int signal)
{
    struct process *process = thread->process;
    if (segment &&
        stub_unwind_guard(segment, signal, process_reader(process), &thread->context.cpu))
        on_guard(thread, segment, signal);
    else if (signal == SIGTRAP)
        return false;
    else if (!thread->block ||
             !native_recover(code_of(process)->native, thread->block, &thread->context.cpu))
        give_up(process);
    forced_mend(thread, signal);
    if (segment && thread->context.cpu.pc == segment->resume &&
        halts_after_hook(thread, segment->placed))
        return true;
    thread_store(thread);
    thread_resume(thread, 0);
    return true;
}

bool faults_on_signal(struct thread *thread, const siginfo_t *info)
{
    const uint64_t pc = thread->context.cpu.pc;
    if (!is_fault(info))
        return false;
    if (thread->slot && info->si_signo != SIGTRAP) {
        on_slot_fault(thread, info);
        return true;
    }
    if (!code_contains(thread->process, pc))
        return false;
    struct stub_segment segment;
    const struct patch *patch = code_segment_at(thread->process, pc, &segment);
    if (!patch || segment.kind == SEGMENT_HOOK)
        return recover(thread, patch ? &segment : NULL, info->si_signo);
    if (info->si_signo == SIGTRAP)
        return false;
    deliver_at(thread, *info, patch_instruction(patch, segment.instruction).address);
    return true;
}

void faults_on_pause(struct thread *thread)
{
    struct thread_faults *faults = faults_of(thread);
    if (!faults->watches.count || vector_last(&faults->watches).handler_sp)
        return;
    const struct fault_watch newest = {vector_last(&faults->watches).pc,
                                       context_sp(&thread->context)};
    // An earlier handler whose frame was in the same place has left without returning.
    size_t kept = 0;
    vector_each(watch, &faults->watches)
        if (watch->handler_sp && watch->handler_sp != newest.handler_sp)
            faults->watches.items[kept++] = *watch;
    faults->watches.count = kept;
    vector_push(&faults->watches, newest);
    detour_fetch_kept(thread);
}

// The handler may also have moved the thread on to a later instruction of the same window.
static void resume_displaced(struct thread *thread, uint64_t faulted_at)
{
    const uint64_t pc = thread->context.cpu.pc;
    const struct patch *patch = images_patch_at(thread->process, pc);
    if (!patch || (pc == patch->site.start && pc != faulted_at))
        return;
    if (patch_is_jump(patch))
        thread->context.cpu.pc = code_resume_address(thread->process, patch, pc, pc == faulted_at);
    else
        interpret_displaced(thread, patch);
    thread_store(thread);
}

void faults_on_system_call(struct thread *thread)
{
    struct thread_faults *faults = faults_of(thread);
    if (faults->returning_to) {
        resume_displaced(thread, faults->returning_to);
        faults->returning_to = 0;
        return;
    }
    if (code_contains(thread->process, thread->context.cpu.pc)) // on a stack of its own
        return;
    while (faults->watches.count) {
        const struct fault_watch watch = vector_last(&faults->watches);
        const bool is_returning = context_is_leaving_handler(&thread->context, watch.handler_sp);
        if (!is_returning && context_is_within_handler(&thread->context, watch.handler_sp))
            return;
        faults->watches.count--;
        if (is_returning) {
            faults->returning_to = watch.pc;
            return;
        }
        // It may only have changed stacks, and would then come back unwatched.
        if (conflicts_open_window(thread->process, watch.pc))
            hold_begin(thread->process);
    }
}
