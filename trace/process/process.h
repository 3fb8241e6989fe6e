// The records of traced processes and threads, and letting a stopped thread go on. Only process.c
// writes them, but for the fields that name another owner, and a stopped thread's registers.
// Other modules keep what they know of a process or a thread in its registry.
#pragma once

#include "trace/process/context.h"
#include "trace/process/tracer.h"

enum process_phase {
    PHASE_FORKED,  // a launched command before its exec
    PHASE_LOADING, // the dynamic loader has yet to map the libraries
    PHASE_RUNNING,
};

// An address space: an exec ends one of these and starts another.
struct process {
    struct tracer *tracer;
    pid_t pid;
    int memory; // -1 for a child that sonde may not touch, and can only mute
    enum process_phase phase;
    bool is_attached, is_gone;
    bool is_leaving; // sonde is to detach
    bool is_pinned;  // the record stays although the process is gone
    VECTOR(struct thread *) threads;
    struct data_registry registry;

    VECTOR(struct image *) images; // trace/images/images.c
    bool is_scanned;               // likewise
    bool lacks_privilege;          // trace/stops/lifecycle.c: see privilege.h there
    bool has_written_patches;      // trace/patch/: all are written, and none is being undone
    struct engine_process *engine; // trace/patch/target_mappings.c
};

enum thread_state { THREAD_RUNNING, THREAD_HELD, THREAD_GONE };

// What a thread is running for sonde's sake.
enum pending_operation {
    PENDING_NONE,
    PENDING_LEAVE_STUB,  // through the twin, with signals blocked
    PENDING_LEAVE_SLOT,  // through the trapping form, with signals blocked
    PENDING_SYSTEM_CALL, // an injected one
    PENDING_FETCH,       // to the carrier of a kept signal, which its own mask would block
    PENDING_PAUSE,       // to a stop from which an interrupted call can restart
};

struct halt {
    struct registers registers; // as they would be with no probe there
    bool hooks_have_run;        // those before the instruction at its pc
    bool is_bystander;          // it is halted for the sake of another thread's hit
    uint64_t until;             // the end of the chill() that it is halted for; or 0
};

struct thread {
    struct process *process;
    pid_t tid;
    enum thread_state state;
    enum pending_operation pending;
    enum event_kind stop;          // its latest
    struct thread_context context; // as of that; a handler may change it, and then stores it
    uint64_t mask;                 // the signals that it blocked when sonde last looked
    bool is_group_stopped, wants_pause;
    bool is_in_vfork; // it cannot stop, and cannot run either
    struct data_registry registry;

    bool is_guest; // trace/stops/lifecycle.c: another process in this memory, as a vfork child is
    pid_t vfork_parent;                  // likewise; or 0
    struct engine_thread *block;         // trace/patch/blocks.c
    struct engine_process *guest_engine; // likewise
    struct displaced_slot *slot;         // trace/patch/slots.c: the one that it may be in
    struct halt *halt; // trace/stops/halts.c: unless NULL, it stays held when a hold ends
};

#define pointers_each(type, name, vector)                                                          \
    for (type *const *name##_at = (vector)->items, *name;                                          \
         name##_at && name##_at < (vector)->items + (vector)->count && (name = *name##_at);        \
         name##_at++)
#define tracer_each_process(name, tracer) pointers_each(struct process, name, &(tracer)->processes)
#define process_each_image(name, process) pointers_each(struct image, name, &(process)->images)
#define process_each_thread(name, process) pointers_each(struct thread, name, &(process)->threads)
#define process_each_held(name, process)                                                           \
    process_each_thread(name, process)                                                             \
        if (name->state == THREAD_HELD)

// Only opens the process's memory, through one of its live threads. Fails with errno set.
struct process *process_create(struct tracer *tracer, pid_t pid, pid_t tid);
// Likewise, through any of its threads that is alive.
struct process *process_open(struct tracer *tracer, pid_t pid);
// Makes the record, for memory that is open already or is -1.
struct process *process_add(struct tracer *tracer, pid_t pid, int memory);
// Whether it has ended or called exec since it was opened.
bool process_has_lost_memory(const struct process *process);
bool process_reopen_memory(struct process *process);
void process_enter_phase(struct process *process, enum process_phase phase);
// The session's loop will restore it and detach.
void process_leave(struct process *process);
void process_pin(struct process *process, bool is_pinned);
// Marks it and its threads as gone, without touching them.
void process_forget(struct process *process);
// Frees whatever is marked as gone.
void processes_sweep(struct tracer *tracer);
struct process *process_first(const struct tracer *tracer);
struct process *process_find(const struct tracer *tracer, pid_t pid);

// An id under which /proc shows this address space.
pid_t process_proc_id(const struct process *process);
struct memory_reader process_reader(struct process *process);
// One of its threads through which code can be written now, or 0.
pid_t process_stopped_thread(const struct process *process);
bool process_write_code(const struct process *process, uint64_t address, const void *bytes,
                        size_t size);

struct thread *thread_create(struct process *process, pid_t tid);
// Whether every other thread of its process has gone, with or without the guests.
bool thread_is_last(const struct thread *thread, bool counts_guests);
// Its process is gone with its last thread.
void thread_forget(struct thread *thread);

// Resumes a stopped thread. If it has to stop again, it does so before its next instruction.
void thread_resume(struct thread *thread, int signal);
// Has a running thread come to a pause.
void thread_interrupt(struct thread *thread);
// For a thread at an EVENT_PAUSE: leaves it there, or lets it do what it would without sonde.
void thread_hold(struct thread *thread);
void thread_release(struct thread *thread);

// Resumes it with no handler told, and no further stop asked for.
void thread_continue(struct thread *thread, int signal, bool watches_calls);
// A pause is the stop of PTRACE_INTERRUPT, and the only one from which a call can be restarted.
void thread_want_pause(struct thread *thread, bool wants);

// Loads its registers. Fails if it has been killed.
bool thread_note_stop(struct thread *thread, struct event event);
void thread_store(struct thread *thread);
void thread_note_mask(struct thread *thread, uint64_t mask);
void thread_note_vfork(struct thread *thread, bool is_in_vfork);
void thread_set_pending(struct thread *thread, enum pending_operation pending);
