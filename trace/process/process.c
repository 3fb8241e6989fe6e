#include "trace/process/process.h"

#include "trace/linux/access.h"
#include "trace/linux/memory.h"
#include "trace/linux/procfs.h"
#include "trace/process/source.h"

#include <unistd.h>

struct process *process_add(struct tracer *tracer, pid_t pid, int memory)
{
    struct process *process = memory_zeroed(sizeof *process);
    process->tracer = tracer;
    process->pid = pid;
    process->memory = memory;
    process->phase = PHASE_RUNNING;
    vector_push(&tracer->processes, process);
    return process;
}

struct process *process_create(struct tracer *tracer, pid_t pid, pid_t tid)
{
    const int memory = target_memory_open(tid);
    return memory < 0 ? NULL : process_add(tracer, pid, memory);
}

struct process *process_open(struct tracer *tracer, pid_t pid)
{
    struct process *process = NULL;
    for (int tries = 0; !process && tries < ACCESS_REFUSALS_TO_BELIEVE; tries++)
        process = process_create(tracer, pid, procfs_live_thread(pid));
    return process;
}

// Only an address space that is gone reads as empty; a bad address is an error.
bool process_has_lost_memory(const struct process *process)
{
    uint8_t byte;
    return pread(process->memory, &byte, sizeof byte, 0) == 0;
}

bool process_reopen_memory(struct process *process)
{
    release_fd(&process->memory);
    process->memory = target_memory_open(process_proc_id(process));
    return process->memory >= 0;
}

void process_enter_phase(struct process *process, enum process_phase phase)
{
    process->phase = phase;
}

void process_leave(struct process *process)
{
    process->is_leaving = true;
}

void process_pin(struct process *process, bool is_pinned)
{
    process->is_pinned = is_pinned;
    process->tracer->needs_sweep = true;
}

void process_forget(struct process *process)
{
    process_each_thread(thread, process)
        thread_forget(thread);
    process->is_gone = process->tracer->needs_sweep = true;
}

static void sweep_threads(struct process *process)
{
    for (size_t i = process->threads.count; i-- > 0;) {
        if (process->threads.items[i]->state == THREAD_GONE) {
            registry_deinit(&process->threads.items[i]->registry);
            free(process->threads.items[i]);
            vector_remove(&process->threads, i);
        }
    }
}

void processes_sweep(struct tracer *tracer)
{
    size_t kept = 0;
    if (!tracer->needs_sweep)
        return;
    tracer->needs_sweep = false;
    tracer_each_process(process, tracer) {
        sweep_threads(process);
        if (!process->is_gone || process->is_pinned) {
            tracer->processes.items[kept++] = process;
            continue;
        }
        registry_deinit(&process->registry);
        vector_deinit(&process->threads);
        release_fd(&process->memory);
        free(process);
    }
    tracer->processes.count = kept;
}

struct process *process_first(const struct tracer *tracer)
{
    tracer_each_process(process, tracer)
        if (!process->is_gone)
            return process;
    return NULL;
}

struct process *process_find(const struct tracer *tracer, pid_t pid)
{
    tracer_each_process(process, tracer)
        if (process->pid == pid && !process->is_gone)
            return process;
    return NULL;
}

pid_t process_proc_id(const struct process *process)
{
    process_each_thread(thread, process)
        if (thread->state != THREAD_GONE)
            return thread->tid;
    return procfs_live_thread(process->pid);
}

static size_t read_process(void *process, uint64_t address, void *buffer, size_t size)
{
    return target_read(((const struct process *)process)->memory, address, buffer, size);
}

struct memory_reader process_reader(struct process *process)
{
    return (struct memory_reader){read_process, process};
}

pid_t process_stopped_thread(const struct process *process)
{
    process_each_thread(thread, process)
        if (thread->state != THREAD_GONE && tracee_is_stopped_in_place(thread->tid))
            return thread->tid;
    return 0;
}

// Finding a stopped thread among running ones is slow, and seldom needed.
bool process_write_code(const struct process *process, uint64_t address, const void *bytes,
                        size_t size)
{
    return target_write(process->memory, address, bytes, size) ||
           target_write_code(process->memory, process_stopped_thread(process), address, bytes,
                             size);
}

struct thread *thread_create(struct process *process, pid_t tid)
{
    struct thread *thread = memory_zeroed(sizeof *thread),
                  *vanished = map_get(&process->tracer->threads, tid);
    thread->process = process;
    thread->tid = tid;
    vector_push(&process->threads, thread);
    if (vanished) // an exec has given its id to this one
        thread_forget(vanished);
    map_put(&process->tracer->threads, tid, thread);
    process->is_attached = true;
    return thread;
}

bool thread_is_last(const struct thread *thread, bool counts_guests)
{
    // A detach forgets the first threads first, so a live one is soonest found from the end.
    for (size_t i = thread->process->threads.count; i-- > 0;) {
        const struct thread *other = thread->process->threads.items[i];
        if (other != thread && other->state != THREAD_GONE && (counts_guests || !other->is_guest))
            return false;
    }
    return true;
}

void thread_forget(struct thread *thread)
{
    struct process *process = thread->process;
    if (thread->state == THREAD_GONE)
        return;
    SOURCES_CALL(process->tracer, on_forget, thread);
    thread->state = THREAD_GONE;
    process->tracer->needs_sweep = true;
    map_remove(&process->tracer->threads, thread->tid);
    process->tracer->handlers->on_thread_end(thread);
    if (!thread_is_last(thread, false))
        return;
    // Guests keep the patched memory alive, and so have to be restored.
    process->is_gone = thread_is_last(thread, true);
    process->is_leaving = true;
}

void thread_continue(struct thread *thread, int signal, bool watches_calls)
{
    thread->state = THREAD_RUNNING;
    if (context_is_stepping(&thread->context) && !watches_calls)
        tracee_finish_step(thread->tid, signal);
    else
        tracee_continue(thread->tid, signal, watches_calls);
}

void thread_resume(struct thread *thread, int signal)
{
    const struct tracer_handlers *handlers = thread->process->tracer->handlers;
    // Any stop uses up an earlier interrupt.
    if (handlers->must_pause(thread) ||
        (thread->pending == PENDING_NONE && (thread->is_group_stopped || thread->wants_pause)))
        tracee_interrupt(thread->tid);
    handlers->on_resume(thread, signal);
    thread_continue(thread, signal, handlers->watches_calls(thread));
}

void thread_interrupt(struct thread *thread)
{
    context_before_interrupt(thread->tid, &thread->context);
    tracee_interrupt(thread->tid);
}

void thread_hold(struct thread *thread)
{
    tracee_consume_stop(thread->tid);
    thread->state = THREAD_HELD;
}

void thread_release(struct thread *thread)
{
    if (thread->is_group_stopped) {
        thread->state = THREAD_RUNNING;
        thread->process->tracer->handlers->on_resume(thread, 0);
        tracee_listen(thread->tid);
    } else {
        thread_resume(thread, 0);
    }
}

void thread_store(struct thread *thread)
{
    context_store(thread->tid, &thread->context);
}

void thread_want_pause(struct thread *thread, bool wants)
{
    thread->wants_pause = wants;
}

bool thread_note_stop(struct thread *thread, struct event event)
{
    if (!context_load(thread->tid, &thread->context))
        return false;
    thread->stop = event.kind;
    if (event.kind == EVENT_PAUSE)
        thread->is_group_stopped = event.signal != 0;
    return true;
}

void thread_note_mask(struct thread *thread, uint64_t mask)
{
    thread->mask = mask;
}

void thread_note_vfork(struct thread *thread, bool is_in_vfork)
{
    thread->is_in_vfork = is_in_vfork;
}

void thread_set_pending(struct thread *thread, enum pending_operation pending)
{
    thread->pending = pending;
}
