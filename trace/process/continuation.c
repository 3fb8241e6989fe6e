#include "trace/process/continuation.h"

#include "trace/linux/memory.h"

#include <string.h>

READABLE_DATA(process, struct continuation_site, continuation_of, site_of)

void continuation_inherit(struct process *process, const struct process *parent)
{
    *site_of(process) = parent ? *site_of(parent) : (struct continuation_site){0};
}

struct pad {
    uint8_t bytes[CONTINUATION_PAD_SIZE];
};

static const struct pad empty_pad;

static struct pad code_for(uint64_t address)
{
    SCOPED(asm_deinit) struct assembler as = {.origin = address};
    struct pad pad = {0};
    continuation_emit(&as);
    memcpy(pad.bytes, as.bytes.items, min_u64(as.bytes.count, sizeof pad.bytes));
    return pad;
}

static bool holds(int memory, uint64_t address, struct pad wanted)
{
    struct pad found;
    return address && target_read(memory, address, &found, sizeof found) == sizeof found &&
           memcmp(&found, &wanted, sizeof found) == 0;
}

static bool holds_code(int memory, uint64_t pad)
{
    return holds(memory, pad, code_for(pad));
}

void continuation_offer_pad(struct process *process, uint64_t pad)
{
    const bool is_dirty = holds_code(process->memory, pad);
    if (is_dirty || holds(process->memory, pad, empty_pad))
        *site_of(process) = (struct continuation_site){pad, is_dirty};
}

static bool write_code(const struct process *process)
{
    const uint64_t address = continuation_of(process)->pad;
    const struct pad code = code_for(address);
    return holds(process->memory, address, code) ||
           (address && process_write_code(process, address, &code, sizeof code));
}

// Reading through /proc makes the first thread's stack grow, as the thread's own write would. The
// store, unlike a write through /proc, stops at a guard page.
bool continuation_write_frame(const struct thread *thread, const struct continuation_frame *frame)
{
    uint64_t ignored;
    target_read_word(thread->process->memory, frame->top, &ignored);
    return target_store(thread->tid, frame->top, continuation_frame_bytes(frame), frame->size);
}

bool continuation_start(struct thread *thread, struct continuation_frame *frame,
                        const struct continued_call *calls, size_t count)
{
    struct thread_context context = thread->context;
    continuation_frame_finish(frame, calls, count, continuation_of(thread->process)->pad, &context);
    if (!continuation_can_return(thread) || !write_code(thread->process) ||
        !continuation_write_frame(thread, frame))
        return false;
    thread->context = context;
    thread_store(thread);
    return true;
}

bool continuation_is_at_call(const struct process *process, uint64_t pc)
{
    const uint64_t pad = continuation_of(process)->pad;
    return pad && (pc == pad || pc == pad + SYSTEM_CALL_LENGTH);
}

// A continuation that a later sonde has interrupted has another nested in it.
void continuation_hide(const struct process *process, struct memory_reader memory,
                       struct registers *registers)
{
    enum { MOST_NESTED = 4 };
    struct thread_context context = {.cpu = *registers};
    for (int i = 0; i < MOST_NESTED && continuation_is_at_call(process, context.cpu.pc); i++)
        continuation_frame_unwind(memory, &context);
    *registers = context.cpu;
}

bool continuation_contains(const struct process *process, uint64_t address)
{
    return continuation_of(process)->pad &&
           address - continuation_of(process)->pad < CONTINUATION_PAD_SIZE;
}

void continuation_remove(const struct process *process, pid_t user)
{
    if (user)
        tracer_notify(process->tracer,
                      "thread %d of process %d is still in a system call that sonde interrupted; "
                      "the code that finishes it stays in unused padding, until the next attach "
                      "or `sonde repair`",
                      user, process->pid);
    else if (holds_code(process->memory, continuation_of(process)->pad))
        process_write_code(process, continuation_of(process)->pad, &empty_pad, sizeof empty_pad);
}
