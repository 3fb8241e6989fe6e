// Restores a process that a killed sonde left patched.
#include "trace/images/images.h"
#include "trace/linux/access.h"
#include "trace/patch/undo.h"
#include "trace/process/continuation.h"
#include "trace/process/hold.h"
#include "trace/process/inject.h"
#include "trace/session/cancel.h"
#include "trace/session/private.h"
#include "trace/sources/watch/debug_registers.h"
#include "trace/stops/detach.h"

#include <errno.h>

// A sonde's own holder has arenas mapped too, but not where their journals say.
static bool load_journal(struct process *process, struct error *error)
{
    SCOPED_MAPS struct maps maps = {0};
    maps_read(process_proc_id(process), &maps);
    vector_each(mapping, &maps.mappings) {
        SCOPED_TEXT struct text journal = {0};
        struct journal_owner owner;
        if (!string_starts_with(mapping->path, OWN_FILE_PREFIX) || mapping->offset)
            continue;
        const enum journal_status status =
            journal_load(process->memory, mapping->range.start, &owner, &journal);
        if (status == JOURNAL_TOO_NEW)
            return error_set(error, "process %d was patched by a newer sonde; repair it with that",
                             process->pid);
        if (status == JOURNAL_READ && owner.arena == mapping->range.start)
            journal_adopt(process, &journal, false);
    }
    return true;
}

// An attach that follows takes a continuation over, and has no need to remove it first.
static enum repair_outcome repair(struct process *process, const struct text *journal,
                                  bool is_before_attach, struct error *error)
{
    if (journal)
        journal_adopt(process, journal, false);
    else if (!load_journal(process, error))
        return REPAIR_FAILED;
    images_scan(process);
    if (!journal_of(process)->entries.length &&
        (is_before_attach || !continuation_of(process)->is_inherited) &&
        !injection_pad_is_dirty(process))
        return REPAIR_NOT_NEEDED;
    session_commit(session_of(process));
    if (!access_check(process->pid, error) || !hold_attach(process, error))
        return REPAIR_FAILED;
    process_each_held(thread, process)
        debug_registers_set(thread->tid, NULL, 0);
    return undo_process(process, false, error) ? REPAIR_DONE : REPAIR_FAILED;
}

static enum repair_outcome open_and_repair(struct session *session, pid_t pid,
                                           const struct text *journal, bool is_before_attach,
                                           struct error *error)
{
    struct process *process = process_open(&session->tracer, pid);
    if (!process) {
        access_explain(pid, errno, error);
        return procfs_live_thread(pid) ? REPAIR_FAILED : REPAIR_NOT_NEEDED;
    }
    process_leave(process);
    undo_expect_frames(process, NULL);
    const enum repair_outcome outcome = repair(process, journal, is_before_attach, error);
    detach_process(process);
    return outcome;
}

enum repair_outcome session_repair(struct session *session, pid_t pid, const struct text *journal,
                                   struct error *error)
{
    return open_and_repair(session, pid, journal, false, error);
}

void session_find_abandoned(pid_vector *pids)
{
    SCOPED_VECTOR pid_vector all = {0};
    procfs_processes(&all);
    vector_each(pid, &all) {
        const pid_t tid = procfs_live_thread(*pid);
        SCOPED_MAPS struct maps maps = {0};
        struct proc_status status;
        if (procfs_status(tid, &status) && maps_read(tid, &maps) &&
            journal_is_abandoned(&status, &maps))
            vector_push(pids, *pid);
    }
}

void repair_leftovers(struct session *session, pid_t pid)
{
    struct error error;
    const enum repair_outcome outcome = open_and_repair(session, pid, NULL, true, &error);
    if (outcome == REPAIR_DONE)
        session_notify(session, "repaired process %d, which a killed sonde had left patched", pid);
    else if (outcome == REPAIR_FAILED)
        session_notify(session, "%s", error.text);
}
