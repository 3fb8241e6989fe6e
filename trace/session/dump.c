#include "trace/session/dump.h"

#include "base/clock.h"
#include "trace/images/goroutines.h"
#include "trace/images/images.h"
#include "trace/linux/access.h"
#include "trace/patch/block_finder.h"
#include "trace/patch/mapper.h"
#include "trace/process/continuation.h"
#include "trace/process/hold.h"
#include "trace/session/halt.h"
#include "trace/session/private.h"
#include "trace/session/stacks.h"
#include "trace/sources/sampling/registers.h"
#include "trace/sources/sampling/sample.h"
#include "trace/stops/detach.h"

#include <errno.h>
#include <pthread.h>
#include <string.h>

struct dump_pause {
    struct process *process;
    bool was_attached;
    uint64_t began;
    paused_thread_vector threads;
};

// The process's first thread comes first, although ids wrap around.
static int compare_threads(const void *first, const void *second, void *process)
{
    const struct paused_thread *a = first, *b = second;
    const pid_t pid = ((const struct process *)process)->pid;
    return compare_u64(a->tid == pid ? 0 : a->tid, b->tid == pid ? 0 : b->tid);
}

static void list_threads(struct dump_pause *pause)
{
    struct process *process = pause->process;
    process_each_thread(thread, process) {
        struct paused_thread paused = {thread->tid, thread->context};
        if (!session_halted_registers(session_of(process), thread->tid, &paused.context.cpu))
            continuation_hide(process, process_reader(process), &paused.context.cpu);
        block_finder_hide(process, &paused.context.cpu);
        if (thread->state != THREAD_GONE && !thread->is_guest)
            vector_push(&pause->threads, paused);
    }
    if (pause->threads.count)
        qsort_r(pause->threads.items, pause->threads.count, sizeof *pause->threads.items,
                compare_threads, process);
}

// Call pause_end either way.
static bool pause_begin(struct dump_pause *pause, struct process *process, struct error *error)
{
    *pause = (struct dump_pause){process, process->is_attached, clock_now(), {0}};
    if (!(pause->was_attached ? hold_process(process, error) : hold_attach(process, error)))
        return process->is_gone && access_explain_loss(process->pid, error);
    if (pause->was_attached || process_update_after_exec(process))
        list_threads(pause);
    return pause->threads.count || access_explain_loss(process->pid, error);
}

// Returns how long it lasted.
static uint64_t pause_end(struct dump_pause *pause)
{
    if (pause->was_attached)
        process_update_all(pause->process->tracer);
    else
        detach_process(pause->process);
    vector_deinit(&pause->threads);
    return clock_now() - pause->began;
}

static struct process *find_target(struct session *session, pid_t pid, struct error *error)
{
    process_update_all(&session->tracer);
    struct process *process = process_find(&session->tracer, pid);
    if (!process)
        error_set(error, "process %d has exited", pid);
    if (process && !process->is_attached)
        repair_leftovers(session, pid);
    if (process)
        images_scan(process); // for its padding
    return process;
}

bool session_dump(struct session *session, pid_t pid, const char *path, struct dump_watcher watcher,
                  struct dump_outcome *outcome, struct error *error)
{
    SCOPED(segments_deinit) struct segments estimate = {0};
    SCOPED(pending_file_close) struct pending_file file = {.fd = -1, .directory = -1};
    struct process *process = find_target(session, pid, error);
    if (!process || !segments_read(process, &estimate, error) ||
        !pending_file_open(&file, path, estimate.most_stored, error))
        return false;
    struct dump_pause pause;
    uint64_t length = 0;
    const bool ok = pause_begin(&pause, process, error) &&
                    core_write(process, &pause.threads, &file, watcher, outcome, &length, error);
    outcome->paused = pause_end(&pause);
    return ok && pending_file_publish(&file, length, error);
}

// Of a thread that could not be stopped. They are zeros if it has woken since.
static struct registers registers_in_wait(struct thread *thread)
{
    struct blockage blockage;
    if (!activity_read_blockage(thread->tid, &blockage))
        return (struct registers){0};
    SCOPED(sample_deinit)
    struct sample sample = {thread, .registers = registers_from_blockage(&blockage)};
    frame_pointer_recover(&sample);
    return sample.registers;
}

static void add_frame(struct thread_stack *stack, uint64_t word, struct object_frame frame)
{
    vector_push(&stack->words, word);
    vector_push(&stack->frames, frame);
}

enum { MOST_FRAMES = 1000 };

typedef VECTOR(stack_frame_vector) native_stack_vector; // for each thread

static void walk(struct process *process, const struct paused_thread *paused,
                 struct thread_stacks *stacks, native_stack_vector *natives)
{
    struct thread *thread = map_get(&process->tracer->threads, paused->tid);
    struct thread_stack stack = {.tid = thread->tid, .is_stuck = thread->state == THREAD_RUNNING};
    const struct registers cpu = stack.is_stuck ? registers_in_wait(thread) : paused->context.cpu;
    const struct memory_reader memory = process_reader(process);
    stack.call = context_call(&paused->context);
    stack.call.number = stack.is_stuck ? -1 : stack.call.number;
    stack.thread_pointer = cpu.thread_pointer;
    stack_frame_vector native = {0};
    SCOPED_VECTOR script_frame_vector scripts = {0};
    const enum stack_end end =
        session_walk_stack(session_of(process), process->pid, &cpu, memory, MOST_FRAMES, &native);
    session_walk_scripts(session_of(process), process->pid, &cpu, memory, MOST_FRAMES, &scripts);
    for (size_t i = 0, script = 0; i <= native.count; i++) {
        for (; script < scripts.count && scripts.items[script].before <= i; script++)
            add_frame(&stack, scripts.items[script].word, scripts.items[script].frame);
        if (i < native.count)
            add_frame(&stack, native.items[i].word, (struct object_frame){0});
    }
    if (end != STACK_WHOLE)
        add_frame(&stack, frame_mark(end), (struct object_frame){0});
    vector_push(&stacks->threads, stack);
    vector_push(natives, native);
}

// Appends the frames from the first that is on the goroutine's stack. Returns whether there are
// any.
static bool add_own_frames(const struct goroutine *goroutine, const stack_frame_vector *frames,
                           address_vector *words)
{
    vector_each(frame, frames)
        if (words->count || range_contains(goroutine->stack, frame->sp))
            vector_push(words, frame->word);
    return words->count;
}

static void add_saved_frames(struct process *process, const struct goroutine *goroutine,
                             address_vector *words)
{
    SCOPED(stack_copy_deinit) struct stack_copy copy = {0};
    SCOPED_VECTOR stack_frame_vector frames = {0};
    const struct registers saved =
        registers_from_blockage(&(struct blockage){-1, .sp = goroutine->sp, .pc = goroutine->pc});
    const enum stack_end end =
        goroutine_copy_stack(process, goroutine, &copy)
            ? session_walk_stack(session_of(process), process->pid, &saved,
                                 stack_copy_reader(&copy), MOST_FRAMES, &frames)
            : STACK_BROKEN;
    add_own_frames(goroutine, &frames, words);
    if (end != STACK_WHOLE)
        vector_push(words, frame_mark(end));
}

static void walk_goroutines(struct process *process, const native_stack_vector *natives,
                            const string_vector *reasons, struct thread_stacks *stacks)
{
    SCOPED_VECTOR address_vector records = {0};
    goroutines_list(process, &records);
    vector_each(record, &records) {
        SCOPED_VECTOR address_vector words = {0};
        struct goroutine goroutine;
        pid_t tid = 0;
        if (!goroutine_read(process, *record, &goroutine))
            continue;
        for (size_t i = 0; goroutine.has_thread && !tid && i < natives->count; i++)
            if (add_own_frames(&goroutine, &natives->items[i], &words))
                tid = stacks->threads.items[i].tid;
        if (!tid)
            add_saved_frames(process, &goroutine, &words);
        vector_push(&stacks->goroutines,
                    {goroutine.id, goroutine_state(&goroutine, reasons), tid,
                     arena_copy(&stacks->arena, words.items, words.count * sizeof *words.items),
                     words.count});
    }
    stacks->lacks_goroutines = !stacks->goroutines.count && (records.count || reasons->count);
}

struct stack_job {
    struct process *process;
    struct pause_watcher watcher;
    struct thread_stacks *stacks;
    const string_vector *reasons;
    struct error *error;
    bool succeeded;
};

static void *take_stacks(void *argument)
{
    struct stack_job *job = argument;
    struct dump_pause pause;
    SCOPED_VECTOR native_stack_vector natives = {0};
    job->succeeded = pause_begin(&pause, job->process, job->error);
    if (job->succeeded)
        images_scan(job->process);
    vector_each(thread, &pause.threads)
        walk(job->process, thread, job->stacks, &natives);
    vector_each(stack, &job->stacks->threads) {
        struct proc_status status = {0};
        procfs_status(stack->tid, &status);
        memcpy(stack->name, status.name, sizeof stack->name);
        stack->own_tid = status.own_pid;
    }
    if (job->succeeded) {
        walk_goroutines(job->process, &natives, job->reasons, job->stacks);
        job->watcher.look(job->watcher.context, scripts_of(job->process),
                          process_reader(job->process));
    }
    job->stacks->paused = pause_end(&pause);
    vector_each(native, &natives)
        vector_deinit(native);
    return NULL;
}

bool session_dump_stacks(struct session *session, pid_t pid, struct pause_watcher watcher,
                         struct thread_stacks *stacks, struct error *error)
{
    *stacks = (struct thread_stacks){0};
    SCOPED_VECTOR string_vector reasons = {0};
    struct stack_job job = {
        find_target(session, pid, error), watcher, stacks, &reasons, error, false};
    if (!job.process)
        return false;
    session_locate(session, pid, 0); // builds the unwind tables while the process still runs
    goroutines_read_reasons(job.process, &stacks->arena, &reasons);
    if (job.process->is_attached) {
        take_stacks(&job);
        return job.succeeded;
    }
    hold_allow_stuck(job.process);
    // A thread that never stops cannot be detached, and would wait for sonde once it woke. Only
    // the end of the thread that traces it lets it go.
    pthread_t tracer;
    errno = pthread_create(&tracer, NULL, take_stacks, &job);
    if (errno)
        return error_set_errno(error, "cannot start a thread");
    pthread_join(tracer, NULL);
    return job.succeeded;
}

void thread_stacks_deinit(struct thread_stacks *stacks)
{
    vector_each(stack, &stacks->threads) {
        vector_deinit(&stack->words);
        vector_deinit(&stack->frames);
    }
    vector_deinit(&stacks->threads);
    vector_deinit(&stacks->goroutines);
    arena_deinit(&stacks->arena);
}
