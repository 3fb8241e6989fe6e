#include "trace/stops/halts.h"

#include "base/clock.h"
#include "trace/images/images.h"
#include "trace/patch/code.h"
#include "trace/patch/slots.h"
#include "trace/process/hold.h"
#include "trace/stops/detour.h"
#include "trace/stops/interpret.h"
#include "trace/stops/pauses.h"
#include "trace/stops/waits.h"

#include <string.h>

READABLE_DATA(tracer, struct halt_queue, halts_of, queue_of, vector_deinit(&data->reports))
PRIVATE_DATA(tracer, uint64_t, first_wake) // no chill that a halt is serving ends earlier; or 0

static void set_halt(struct thread *thread, const struct halt *halt)
{
    free(thread->halt);
    thread->halt = halt ? memory_copy(halt, sizeof *halt) : NULL;
}

static bool is_due(const struct thread *thread)
{
    return thread->block && engine_thread_wants_halt(thread->block);
}

bool halts_is_asking(const struct thread *thread)
{
    const enum request_kind kind =
        thread->block ? engine_thread_request(thread->block).kind : REQUEST_NONE;
    return kind == REQUEST_HALT || (kind == REQUEST_CHILL && hold_of(thread->process)->is_on);
}

// The rest may say where the thread's block is.
static void set_registers(struct registers *to, const struct registers *from)
{
    memcpy(to->general, from->general, sizeof from->general);
    to->pc = from->pc;
    to->flags = from->flags;
}

static void restore_registers(struct thread *thread)
{
    slots_release(thread);
    set_registers(&thread->context.cpu, &thread->halt->registers);
}

// As interpret_displaced, but with no hook run and no trap to come.
static void place_past_breakpoint(struct thread *thread, const struct patch *patch)
{
    const struct instruction instruction = patch_instruction(patch, 0);
    if (borrowed_emulate(&instruction, thread->tid, &thread->context.cpu))
        return;
    struct displaced_slot *slot = slots_find(thread->process, &instruction);
    if (!slot)
        return;
    slots_enter(thread, slot);
    if (slot->code.free.start)
        thread->context.cpu.pc = slot->code.free.start;
}

void halts_place(struct thread *thread)
{
    const struct halt *halt = thread->halt;
    const uint64_t pc = halt->registers.pc;
    const struct patch *patch = images_patch_at(thread->process, pc);
    restore_registers(thread);
    if (patch && patch_is_jump(patch) && (halt->hooks_have_run || pc != patch->site.start))
        thread->context.cpu.pc =
            code_resume_address(thread->process, patch, pc, halt->hooks_have_run);
    else if (patch && halt->hooks_have_run)
        place_past_breakpoint(thread, patch);
    thread_store(thread);
}

// Returns whether the thread is to halt, which it is not if sonde is leaving its process.
static bool take_causes(struct thread *thread, struct halt_report *report)
{
    if (!is_due(thread))
        return false;
    *report = (struct halt_report){.pid = thread->process->pid, .tid = thread->tid};
    report->cause_count = engine_thread_take_causes(thread->block, report->causes);
    report->chill = engine_thread_take_chill(thread->block);
    thread_want_pause(thread, false);
    return (report->cause_count || report->chill) && !thread->process->is_leaving;
}

// A thread that has no cause is there for a chill, if only for the last moment of one.
static void halt(struct thread *thread, const struct halt_report *report, bool hooks_have_run)
{
    struct tracer *tracer = thread->process->tracer;
    const uint64_t until = report->cause_count ? 0 : clock_now() + report->chill;
    set_halt(thread, &(struct halt){thread->context.cpu, hooks_have_run, false, until});
    halts_place(thread);
    detour_abandon(thread);
    thread_hold(thread);
    if (until) {
        pauses_on_resume(thread, 0); // the rest is time that the script means the calls to take
        *first_wake(tracer) = min_u64(*first_wake(tracer) ?: NEVER, until);
        return;
    }
    vector_push(&queue_of(tracer)->reports, *report);
    queue_of(tracer)->has_news = true;
}

bool halts_take(struct thread *thread, bool hooks_have_run)
{
    struct halt_report report;
    if (!take_causes(thread, &report))
        return false;
    halt(thread, &report, hooks_have_run);
    return true;
}

static uint64_t pc_after_hooks(const struct patch *patch, const struct placed_hook *placed)
{
    size_t index = 0;
    if (placed->edge == EDGE_BEFORE)
        return patch->handler ?: placed->at;
    patch_find_instruction(patch, placed->at, &index);
    const struct instruction instruction = patch_instruction(patch, index);
    return placed->edge == EDGE_TAKEN ? instruction.target : instruction_end(&instruction);
}

// The interpreter runs the hooks that the stub would have run next, so that the thread halts
// between two instructions and not between two hooks.
static void halt_after_hook(struct thread *thread, const struct placed_hook *placed)
{
    const uint64_t address = placed->at;
    const struct patch *patch = images_patch_at(thread->process, address);
    struct halt_report report = {0};
    bool has_left = engine_thread_take_skip(thread->block);
    thread->context.system_call = -1;
    if (has_left)
        interpret_skip_call(thread, &placed->hook);
    for (const struct placed_hook *next = placed + 1;
         !has_left && next < patch->hooks + patch->hook_count; next++)
        if (next->at == address && next->edge == placed->edge)
            has_left = interpret_hook(thread, next);
    if (!has_left)
        thread->context.cpu.pc = pc_after_hooks(patch, placed);
    take_causes(thread, &report);
    report.pid = thread->process->pid;
    report.tid = thread->tid;
    halt(thread, &report, !has_left && placed->edge == EDGE_BEFORE && !patch->handler);
}

bool halts_after_hook(struct thread *thread, const struct placed_hook *placed)
{
    if (thread->process->is_leaving)
        take_causes(thread, &(struct halt_report){0});
    if (!is_due(thread))
        return false;
    halt_after_hook(thread, placed);
    return true;
}

// Probe code asks to be halted only when its hook is done, so nothing is lost if the thread never
// goes back there.
bool halts_on_request(struct thread *thread)
{
    const struct process *process = thread->process;
    struct stub_segment segment;
    if (!halts_is_asking(thread))
        return false;
    const bool is_in_hook =
        code_of(process)->native && code_is_shared(process, thread->context.cpu.pc) &&
        code_segment_at(process, engine_thread_head(thread->block)->stub_return, &segment) &&
        segment.kind == SEGMENT_HOOK;
    const bool halts = is_in_hook && !process->is_leaving;
    if (halts) {
        engine_thread_hook_registers(thread->block, &thread->context.cpu);
        if (segment.placed->hook.kind == HOOK_CALL_RETURN)
            context_set_result(&thread->context, engine_thread_call_result(thread->block));
        halt_after_hook(thread, segment.placed);
    } else {
        take_causes(thread, &(struct halt_report){0});
    }
    engine_thread_answer(thread->block);
    return halts;
}

// Elsewhere than in a stub, the thread is halted at the pause that comes first.
bool halts_after_instruction(struct thread *thread)
{
    struct stub_segment segment;
    if (!is_due(thread) || engine_thread_request(thread->block).kind != REQUEST_NONE)
        return false;
    const struct patch *patch = code_segment_at(
        thread->process, thread->context.cpu.pc - (WATCHPOINT_TRAPS_EARLY ? 0 : 1), &segment);
    const struct instruction last =
        patch ? patch_instruction(patch, segment.instruction) : (struct instruction){0};
    if (!patch || segment.kind != SEGMENT_INSTRUCTION || last.flow != FLOW_NEXT ||
        thread->process->is_leaving) {
        thread_want_pause(thread, true);
        return false;
    }
    if (WATCHPOINT_TRAPS_EARLY) {
        thread->context.cpu.pc = last.address;
        return halts_take(thread, true);
    }
    for (const struct placed_hook *each = patch->hooks; each < patch->hooks + patch->hook_count;
         each++)
        if (each->at == last.address && each->edge == EDGE_AFTER)
            interpret_hook(thread, each);
    thread->context.cpu.pc = instruction_end(&last);
    return halts_take(thread, false);
}

bool halts_on_pause(struct thread *thread)
{
    return is_due(thread) && !thread->slot &&
           !code_contains(thread->process, thread->context.cpu.pc) && halts_take(thread, false);
}

void halts_keep_bystanders(struct process *process)
{
    process_each_thread(thread, process) {
        if (thread->state == THREAD_HELD && !thread->halt)
            set_halt(thread, &(struct halt){thread->context.cpu, .is_bystander = true});
        else if (thread->halt && thread->halt->until)
            *thread->halt = (struct halt){thread->halt->registers, thread->halt->hooks_have_run,
                                          .is_bystander = true};
    }
}

void halts_resume(struct thread *thread)
{
    const struct patch *patch = images_patch_at(thread->process, thread->halt->registers.pc);
    const bool is_at_breakpoint = patch && !patch_is_jump(patch) && thread->halt->hooks_have_run;
    if (is_at_breakpoint) {
        restore_registers(thread);
        interpret_displaced(thread, patch);
        thread_store(thread);
    }
    set_halt(thread, NULL);
    waits_reconsider(thread->process->tracer);
    if (is_at_breakpoint && halts_take(thread, false))
        return;
    detour_fetch_kept(thread);
    if (hold_of(thread->process)->is_on || thread->pending != PENDING_NONE)
        thread_resume(thread, 0);
    else
        thread_release(thread);
}

uint64_t halts_end_chills(struct tracer *tracer)
{
    if (!*first_wake(tracer) || clock_now() < *first_wake(tracer))
        return *first_wake(tracer) ?: NEVER;
    const uint64_t now = clock_now();
    *first_wake(tracer) = 0;
    tracer_each_process(process, tracer) {
        process_each_held(thread, process) {
            const uint64_t until = thread->halt ? thread->halt->until : 0;
            if (until > now)
                *first_wake(tracer) = min_u64(*first_wake(tracer) ?: NEVER, until);
            else if (until)
                halts_resume(thread);
        }
    }
    return *first_wake(tracer) ?: NEVER;
}

void halts_resume_all(struct process *process)
{
    process_each_held(thread, process)
        if (thread->halt)
            halts_resume(thread);
}

void halts_on_thread_end(struct thread *thread)
{
    const struct tracer *tracer = thread->process->tracer;
    queue_of(tracer)->has_news |= tracer->program && tracer->program->is_interactive;
    set_halt(thread, NULL);
}

void halts_set_registers(struct thread *thread, const struct registers *registers)
{
    struct halt *halt = thread->halt;
    if (registers->pc != halt->registers.pc) {
        halt->hooks_have_run = false;
        thread->context.system_call = -1;
    }
    set_registers(&halt->registers, registers);
    halts_place(thread);
}

bool halts_next_report(struct tracer *tracer, struct halt_report *report)
{
    struct halt_queue *queue = queue_of(tracer);
    if (!queue->reports.count)
        return false;
    *report = queue->reports.items[0];
    memmove(queue->reports.items, queue->reports.items + 1,
            --queue->reports.count * sizeof *report);
    return true;
}

void halts_clear_news(struct tracer *tracer)
{
    queue_of(tracer)->has_news = false;
}
