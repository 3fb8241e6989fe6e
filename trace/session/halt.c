#include "trace/session/halt.h"

#include "trace/patch/block_finder.h"
#include "trace/patch/mapper.h"
#include "trace/process/continuation.h"
#include "trace/process/hold.h"
#include "trace/session/private.h"

static struct thread *find_halted(const struct session *session, pid_t tid)
{
    struct thread *thread = map_get(&session->tracer.threads, tid);
    return thread && thread->halt ? thread : NULL;
}

bool session_next_halt(struct session *session, struct halt_report *report)
{
    return halts_next_report(&session->tracer, report);
}

void session_resume(struct session *session, pid_t tid)
{
    struct thread *thread = find_halted(session, tid);
    if (!thread)
        return;
    watch_refresh(thread->process);
    halts_resume(thread);
}

bool session_watch_report(const struct session *session, pid_t tid, struct range range,
                          struct watch_report *report)
{
    const struct thread *thread = find_halted(session, tid);
    return thread && watch_report(thread, range, report);
}

bool session_halt_bystanders(struct session *session, pid_t pid, struct error *error)
{
    process_update_all(&session->tracer);
    struct process *process = process_find(&session->tracer, pid);
    if (!process)
        return error_set(error, "process %d has exited", pid);
    if (!hold_process(process, error))
        return false;
    halts_keep_bystanders(process);
    // The hold is left for this to end, since it may have been asked for meanwhile as well.
    process_update_all(&session->tracer);
    return true;
}

size_t session_halt_launched(struct session *session)
{
    size_t count = 0;
    vector_each(pid, &session->launches->running) {
        struct process *process = process_find(&session->tracer, *pid);
        if (process) {
            halts_keep_bystanders(process);
            count++;
        }
    }
    return count;
}

void session_resume_bystanders(struct session *session, pid_t pid)
{
    tracer_each_process(process, &session->tracer)
        process_each_thread(thread, process)
            if ((!pid || process->pid == pid) && thread->state == THREAD_HELD && thread->halt &&
                thread->halt->is_bystander)
                halts_resume(thread);
}

bool session_halted_registers(const struct session *session, pid_t tid, struct registers *registers)
{
    const struct thread *thread = find_halted(session, tid);
    if (!thread)
        return false;
    *registers = thread->halt->registers;
    continuation_hide(thread->process, process_reader(thread->process), registers);
    block_finder_hide(thread->process, registers);
    return true;
}

bool session_set_halted_registers(struct session *session, pid_t tid,
                                  const struct registers *registers)
{
    struct thread *thread = find_halted(session, tid);
    if (!thread)
        return false;
    halts_set_registers(thread, registers);
    return true;
}

bool session_halted_vector_word(const struct session *session, pid_t tid, unsigned word,
                                uint64_t *value)
{
    return find_halted(session, tid) && context_read_vector_word(tid, word, value);
}

bool session_set_halted_vector_word(struct session *session, pid_t tid, unsigned word,
                                    uint64_t value)
{
    return find_halted(session, tid) && context_write_vector_word(tid, word, value);
}

static int compare_threads(const void *first, const void *second)
{
    const struct listed_thread *a = first, *b = second;
    if (a->pid != b->pid)
        return compare_u64(a->pid, b->pid);
    return compare_u64(a->tid == a->pid ? 0 : a->tid, b->tid == b->pid ? 0 : b->tid);
}

void session_list_threads(const struct session *session, listed_thread_vector *threads)
{
    map_each(entry, &session->tracer.threads) {
        const struct thread *thread = entry->value;
        if (!thread->is_guest && !thread->process->is_leaving)
            vector_push(threads, {thread->process->pid, thread->tid, thread->halt != NULL});
    }
    vector_sort(threads, compare_threads);
}

bool session_has_thread(const struct session *session, pid_t tid)
{
    return map_get(&session->tracer.threads, tid) != NULL;
}
