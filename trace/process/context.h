// A stopped thread's registers, and the conventions that give them meaning.
//
// On every processor a context shows a call that a stop has interrupted in the same way: with the
// pc past its instruction, its arguments as they were, and a result that says how it is to be
// repeated.
#pragma once

#include "trace/linux/cpu.h"

#include <sys/types.h>

enum { SYSTEM_CALL_ARGUMENTS = 6 };

// What the kernel leaves as the result of a call that it means to repeat.
enum { ERESTARTSYS = 512, ERESTARTNOINTR, ERESTARTNOHAND, ERESTART_RESTARTBLOCK = 516 };

struct system_call {
    int64_t number;
    uint64_t arguments[SYSTEM_CALL_ARGUMENTS];
};

// The context must be zeroed, or be that of the thread's last stop.
bool context_load(pid_t tid, struct thread_context *context);
// For a running thread that is about to be interrupted: notes what its stop would hide.
void context_before_interrupt(pid_t tid, struct thread_context *context);
bool context_store(pid_t tid, struct thread_context *context);
// Of the first sixteen vector registers, which have two words each.
bool context_read_vector_word(pid_t tid, unsigned word, uint64_t *value);
bool context_write_vector_word(pid_t tid, unsigned word, uint64_t value);

static inline uint64_t context_sp(const struct thread_context *context)
{
    return context->cpu.general[REG_STACK];
}

bool context_is_64_bit(const struct thread_context *context);

// At a system-call stop: whether the call has yet to run.
bool context_is_entering_call(const struct thread_context *context);
// Of a stopped thread, on a processor for which /proc does not show it.
bool context_has_shadow_stack(pid_t tid);
// Whether a watchpoint has trapped before the next instruction, and the kernel has turned them all
// off until it has stepped past that.
bool context_is_stepping(const struct thread_context *context);
int64_t context_result(const struct thread_context *context);
void context_set_result(struct thread_context *context, int64_t result);
// Whether the kernel means to repeat the call that has this result, unless a handler runs.
bool context_result_means_restart(int64_t result);
// The call that the thread is in.
struct system_call context_call(const struct thread_context *context);
uint64_t context_argument(const struct thread_context *context, size_t index);
void context_set_argument(struct thread_context *context, size_t index, uint64_t value);
// For a thread just before a system call's instruction: the call's number.
long context_number_to_call(const struct thread_context *context);

// Whether the thread's interrupted call needs the second of these if a signal handler is to run.
bool context_awaits_handler(const struct thread_context *context);
void context_before_handler(struct thread_context *context);
// Whether the kernel would forget how the call was interrupted, if the thread made another. It must
// then be given the context as it leaves a call with the same first argument, and be paused.
bool context_needs_reentry(const struct thread_context *context);
void context_reenter(struct thread_context *context, const struct thread_context *original);

// The registers that a system call may destroy although the thread did not make it.
struct text;
void context_save_volatile(pid_t tid, struct text *saved);
void context_restore_volatile(pid_t tid, const struct text *saved);

// Sets the thread up to make a call with the instruction at `pc`, leaving any that it is in.
void context_prepare_call(struct thread_context *context, uint64_t pc, long number,
                          const uint64_t arguments[SYSTEM_CALL_ARGUMENTS]);

// For a prepared call, at a pause: has it look interrupted, so that it fails with EINTR if a
// handler runs first, and is made otherwise.
void context_interrupt_call(struct thread_context *context);

// Makes a copy of a context what a probe of CONVENTION_KERNEL should see: a failure as the C
// library would report it.
void context_show_call(struct thread_context *context, uint64_t sp, bool has_returned,
                       int64_t result);

// For a thread at a function's entry: has it go on in the caller.
void context_return(struct thread_context *context, pid_t tid);

// Whether the thread is in fork, vfork, clone or clone3.
bool context_is_spawning(const struct thread_context *context);
// For a thread that is.
uint64_t context_clone_flags(const struct thread_context *context, pid_t tid);

// Whether the thread is entering the rt_sigreturn of the handler that began with this stack
// pointer.
bool context_is_leaving_handler(const struct thread_context *context, uint64_t handler_sp);
// A thread whose stack pointer is above that, or far from it, has probably left by longjmp.
bool context_is_within_handler(const struct thread_context *context, uint64_t handler_sp);

// What a signal handler will return to.
struct interrupted {
    uint64_t pc, sp, mask;
    uint64_t address; // of the words that were parsed; SIGNAL_FRAME_REGISTERS_AT counts from it
};

// Whether so many words look like the state that the kernel saves for a signal handler.
bool signal_frame_parse(const uint64_t words[SIGNAL_FRAME_WORDS], struct interrupted *interrupted);

// In Go's own code.
static inline uint64_t context_goroutine(const struct thread_context *context)
{
    return context->cpu.general[REG_GOROUTINE];
}
