#include "trace/process/context.h"

#include "lang/runtime/machine.h"
#include "trace/linux/memory.h"
#include "trace/x86_64/context.h"

#include <errno.h>
#include <sched.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>

enum { USER_CODE_SELECTOR = 0x33, USER_DATA_SELECTOR = 0x2b };

#define SAVED(name) offsetof(struct user_regs_struct, name)

static const size_t saved_at[REG_COUNT] = {
    SAVED(rax), SAVED(rcx), SAVED(rdx), SAVED(rbx), SAVED(rsp), SAVED(rbp), SAVED(rsi), SAVED(rdi),
    SAVED(r8),  SAVED(r9),  SAVED(r10), SAVED(r11), SAVED(r12), SAVED(r13), SAVED(r14), SAVED(r15),
};

const enum reg system_call_registers[SYSTEM_CALL_ARGUMENTS] = {RDI, RSI, RDX, R10, R8, R9};

bool context_load(pid_t tid, struct thread_context *context)
{
    struct user_regs_struct *saved = &context->others;
    if (ptrace(PTRACE_GETREGS, tid, NULL, saved) != 0)
        return false;
    for (size_t reg = 0; reg < REG_COUNT; reg++)
        memcpy(&context->cpu.general[reg], (char *)saved + saved_at[reg], sizeof(uint64_t));
    context->cpu.pc = saved->rip;
    context->cpu.flags = saved->eflags;
    context->cpu.thread_pointer = saved->fs_base;
    context->cpu.gs_base = saved->gs_base;
    context->system_call = (long)saved->orig_rax;
    return true;
}

struct user_regs_struct context_saved_registers(const struct thread_context *context)
{
    struct user_regs_struct saved = context->others;
    for (size_t reg = 0; reg < REG_COUNT; reg++)
        memcpy((char *)&saved + saved_at[reg], &context->cpu.general[reg], sizeof(uint64_t));
    saved.rip = context->cpu.pc;
    saved.eflags = context->cpu.flags;
    saved.gs_base = context->cpu.gs_base;
    saved.orig_rax = context->system_call;
    return saved;
}

bool context_store(pid_t tid, struct thread_context *context)
{
    const struct user_regs_struct saved = context_saved_registers(context);
    return ptrace(PTRACE_SETREGS, tid, NULL, &saved) == 0;
}

bool context_read_vector_word(pid_t tid, unsigned word, uint64_t *value)
{
    struct user_fpregs_struct saved;
    if (word >= VECTOR_WORDS || ptrace(PTRACE_GETFPREGS, tid, NULL, &saved) != 0)
        return false;
    memcpy(value, (const char *)saved.xmm_space + word * sizeof *value, sizeof *value);
    return true;
}

bool context_write_vector_word(pid_t tid, unsigned word, uint64_t value)
{
    struct user_fpregs_struct saved;
    if (word >= VECTOR_WORDS || ptrace(PTRACE_GETFPREGS, tid, NULL, &saved) != 0)
        return false;
    memcpy((char *)saved.xmm_space + word * sizeof value, &value, sizeof value);
    return ptrace(PTRACE_SETFPREGS, tid, NULL, &saved) == 0;
}

bool context_is_64_bit(const struct thread_context *context)
{
    return context->others.cs == USER_CODE_SELECTOR;
}

bool context_has_shadow_stack(pid_t tid)
{
    (void)tid;
    return false;
}

bool context_is_stepping(const struct thread_context *context)
{
    (void)context;
    return false;
}

bool context_is_entering_call(const struct thread_context *context)
{
    return context->system_call >= 0 && context_result(context) == -ENOSYS;
}

uint64_t context_argument(const struct thread_context *context, size_t index)
{
    return context->cpu.general[system_call_registers[index]];
}

void context_set_argument(struct thread_context *context, size_t index, uint64_t value)
{
    context->cpu.general[system_call_registers[index]] = value;
}

void context_prepare_call(struct thread_context *context, uint64_t pc, long number,
                          const uint64_t arguments[SYSTEM_CALL_ARGUMENTS])
{
    context->cpu.pc = pc;
    context->cpu.general[RAX] = number;
    context->system_call = -1;
    for (size_t i = 0; i < SYSTEM_CALL_ARGUMENTS; i++)
        context_set_argument(context, i, arguments[i]);
}

void context_interrupt_call(struct thread_context *context)
{
    context->system_call = (long)context->cpu.general[RAX];
    context->cpu.pc += SYSTEM_CALL_LENGTH;
    context_set_result(context, -ERESTARTNOHAND);
}

void context_show_call(struct thread_context *context, uint64_t sp, bool has_returned,
                       int64_t result)
{
    enum { LAST_ERRNO = 4095 };
    const bool failed = has_returned && result < 0 && result >= -LAST_ERRNO;
    context->cpu.general[RSP] = sp;
    context->cpu.general[VALUE_CALL_ERRNO] = failed ? -result : 0;
    context_set_result(context, !has_returned ? context->system_call : failed ? -1 : result);
}

void context_return(struct thread_context *context, pid_t tid)
{
    target_load(tid, context_sp(context), &context->cpu.pc, sizeof context->cpu.pc);
    context->cpu.general[RSP] += sizeof context->cpu.pc;
}

// The words are those of a ucontext from its rsp on. The fourth holds cs, gs, fs and ss.
bool signal_frame_parse(const uint64_t words[SIGNAL_FRAME_WORDS], struct interrupted *interrupted)
{
    if (words[3] != ((uint64_t)USER_DATA_SELECTOR << 48 | USER_CODE_SELECTOR))
        return false;
    *interrupted = (struct interrupted){.pc = words[1], .sp = words[0], .mask = words[17]};
    return true;
}

long context_number_to_call(const struct thread_context *context)
{
    return (uint32_t)context->cpu.general[RAX];
}

// The kernel decides what becomes of an interrupted call only after a stop, by the registers.

void context_before_interrupt(pid_t tid, struct thread_context *context)
{
    (void)tid, (void)context;
}

bool context_awaits_handler(const struct thread_context *context)
{
    (void)context;
    return false;
}

void context_before_handler(struct thread_context *context)
{
    (void)context;
}

bool context_needs_reentry(const struct thread_context *context)
{
    (void)context;
    return false;
}

void context_reenter(struct thread_context *context, const struct thread_context *original)
{
    *context = *original;
}

void context_save_volatile(pid_t tid, struct text *saved)
{
    (void)tid, (void)saved;
}

void context_restore_volatile(pid_t tid, const struct text *saved)
{
    (void)tid, (void)saved;
}
