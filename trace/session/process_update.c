// Does for one process whatever has to wait until all of it is stopped.
#include "lang/engine/heap_census.h"
#include "trace/images/facts.h"
#include "trace/images/images.h"
#include "trace/linux/access.h"
#include "trace/match/enable.h"
#include "trace/patch/apply.h"
#include "trace/patch/blocks.h"
#include "trace/patch/code.h"
#include "trace/patch/growth.h"
#include "trace/patch/inheritance.h"
#include "trace/patch/overwrites.h"
#include "trace/patch/replan.h"
#include "trace/patch/script_rules.h"
#include "trace/patch/slots.h"
#include "trace/patch/undo.h"
#include "trace/process/confinement.h"
#include "trace/process/continuation.h"
#include "trace/process/doorbell.h"
#include "trace/process/hold.h"
#include "trace/process/inject.h"
#include "trace/process/source.h"
#include "trace/session/private.h"
#include "trace/stops/detach.h"
#include "trace/stops/forced.h"
#include "trace/stops/halts.h"
#include "trace/stops/interpret.h"
#include "trace/stops/privilege.h"
#include "trace/stops/requests.h"
#include "trace/stops/watched_calls.h"

// With some other process, as it did just before the attach.
PRIVATE_DATA(process, bool, may_share_memory)

void process_update_before_attach(struct process *process)
{
    confinement_survey(process);
    *may_share_memory(process) = process_needs_patches(process) && access_find_sharer(process->pid);
}

bool process_update_after_exec(struct process *process)
{
    if (!process_has_lost_memory(process))
        return true;
    images_drop(process, true);
    injection_set_pad(process, 0);
    continuation_inherit(process, NULL);
    facts_forget(process);
    return process_reopen_memory(process);
}

void process_update_review(struct process *process)
{
    struct proc_status status;
    if (!process->engine || !facts_refresh(process, &status))
        return;
    if (status.has_shadow_stack && journal_of(process)->entries.length)
        hold_to_leave(process, ACCESS_SHADOW_STACK);
    overwrites_review(process);
    confinement_note(process, &status);
    growth_review(process, &status);
    confinement_review_some_threads(process);
    const bool must_check = confinement_of(process)->verdict == FILTERS_UNCHECKED &&
                            code_of(process)->native && !replan_of(process)->why_no_jumps;
    if (forced_review(process, &status) || must_check)
        hold_begin(process);
}

// A followed child that cannot keep its parent's patches starts afresh, but for the globals, which
// it could not always be given again.
static bool settle_inherited(struct process *process, struct error *error)
{
    if (!hold_process(process, error))
        return false;
    if (inheritance_take_up(process))
        return true;
    if (!undo_process(process, true, error))
        return false;
    mapper_claim(process, CLAIM_ARENA, (struct range){0, 0});
    return journal_update(process, error);
}

// The other process would run into the patches with nobody to serve it. A vfork child that was seen
// before the attach has moved on by the time that its parent is held.
static bool check_memory_is_own(struct process *process, struct error *error)
{
    const pid_t sharer = *may_share_memory(process) ? access_find_sharer(process->pid) : 0;
    *may_share_memory(process) = false;
    return !sharer || error_set(error,
                                "cannot patch process %d: process %d shares its memory, and would "
                                "crash at a probe; try again once one has ended or called exec",
                                process->pid, sharer);
}

bool process_update_patches(struct process *process, struct error *error)
{
    struct tracer *tracer = process->tracer;
    if (journal_of(process)->is_inherited && !settle_inherited(process, error))
        return false;
    if (!check_memory_is_own(process, error))
        return false;
    if (!process->is_scanned) {
        // A new process must not run before it has its probes.
        hold_mark_awaited(process);
        images_scan(process);
        if (!images_have_loader(process) && process->phase == PHASE_LOADING) {
            process_enter_phase(process, PHASE_RUNNING);
            watched_calls_on_start(process);
        }
    }
    if (tracer->is_armed && process->phase == PHASE_RUNNING)
        enable_in_new_images(process);
    if (!apply_plans(process, error))
        return false;
    forced_update(process);
    if (!tracer->is_armed && !replan_check_traceable(process, error))
        return false;
    if (!images_have_loader(process)) // nothing will say when it has finished
        process_enter_phase(process, PHASE_RUNNING);
    SOURCES_CALL(tracer, on_process_patched, process);
    process_each_held(thread, process)
        SOURCES_CALL(tracer, on_patched, thread);
    if (tracer->is_armed)
        arming_report_refusals(process);
    return true;
}

// For a child whose memory sonde may not write. Its registers can still be set, so its threads are
// pointed at the muted block.
static void mute(struct process *process)
{
    process_each_held(thread, process)
        if (mapper_of(process)->claims[CLAIM_ARENA].start && !blocks_mute(thread))
            doorbell_abandon_gate(process->tracer);
    mapper_claim(process, CLAIM_ARENA, (struct range){0, 0});
    tracer_notify(
        process->tracer,
        "new process %d is not dumpable, so only root could take the probes out of it; %s",
        process->pid,
        slots_of(process)->has_breakpoints ? "it will die at a breakpoint"
                                           : "they do nothing there");
}

void process_update_leave(struct process *process)
{
    struct error error;
    process_leave(process);
    halts_resume_all(process);
    // Patches cannot be taken from under a running thread, so for those there is only waiting.
    while (process->is_attached && !hold_process(process, &error) && !process->is_gone &&
           journal_of(process)->entries.length)
        tracer_notify(process->tracer, "still detaching: %s", error.text);
    if (!process->is_gone) {
        SOURCES_CALL(process->tracer, on_leave, process);
        interpret_process_end(process);
        overwrites_review_last(process);
    }
    if (!process->is_gone && process->engine)
        engine_stop_measuring(process->engine, process->pid, procfs_anonymous_bytes);
    // A thread may have trapped on its way to the hold.
    if (!process->is_gone && journal_of(process)->entries.length && process->memory >= 0)
        forced_update(process);
    const bool is_patched = !process->is_gone && journal_of(process)->entries.length;
    if (is_patched && process->memory < 0) {
        mute(process);
    } else if (is_patched && !undo_process(process, false, &error)) {
        tracer_notify(process->tracer, "%s", error.text);
        tracer_note_failure(process->tracer);
    }
    if (!process->is_gone && process->lacks_privilege && !privilege_repeat_exec(process, &error))
        tracer_notify(process->tracer, "process %d runs without its privilege, since %s",
                      process->pid, error.text);
    detach_process(process);
}

static bool needs_update(const struct process *process)
{
    return !process->is_gone && process->phase != PHASE_FORKED &&
           (hold_of(process)->is_on || process->is_leaving || replan_is_pending(process));
}

static void update_process(struct process *process)
{
    struct error error;
    if (!process->is_leaving && !process_update_patches(process, &error)) {
        if (!process->is_gone && !process->tracer->is_cancelled)
            tracer_notify(process->tracer, "no longer tracing process %d: %s", process->pid,
                          error.text);
        process_leave(process);
    }
    if (process->is_leaving)
        process_update_leave(process);
    else
        hold_release(process);
}

bool process_update_all(struct tracer *tracer)
{
    // Those born meanwhile wait for the next call, or a target that keeps forking would keep this
    // one from returning.
    const size_t count = tracer->processes.count;
    bool has_updated = false;
    for (size_t i = 0; i < count; i++) {
        growth_provide_blocks(tracer->processes.items[i]);
        if (needs_update(tracer->processes.items[i])) {
            update_process(tracer->processes.items[i]);
            has_updated = true;
        }
    }
    processes_sweep(tracer);
    return has_updated;
}

// The loader's thread is answered by a second look, which finds nothing left to match.
bool process_update_new_images(struct tracer *tracer)
{
    bool has_updated = false;
    for (size_t i = 0, count = tracer->processes.count; i < count; i++) {
        struct process *process = tracer->processes.items[i];
        size_t first;
        if (process->is_gone || !requests_take_new_images(process, &first))
            continue;
        enable_while_running(process);
        script_rules_note_images(process);
        replan_process(process);
        if (apply_ahead_of_loader(process, first))
            update_process(process);
        else
            requests_serve(process);
        has_updated = true;
    }
    return has_updated;
}

static bool any_needs_update(const struct tracer *tracer, const pid_vector *pids)
{
    vector_each(pid, pids) {
        const struct process *process = process_find(tracer, *pid);
        if (process && needs_update(process))
            return true;
    }
    return false;
}

void process_update_until_settled(struct tracer *tracer)
{
    SCOPED_VECTOR pid_vector pids = {0};
    tracer_each_process(process, tracer)
        vector_push(&pids, process->pid);
    while (process_update_all(tracer) && any_needs_update(tracer, &pids))
        continue;
}
