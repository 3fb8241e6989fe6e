// Before a pause or a signal's stop, the kernel has already acted on an interrupted call. It has
// put back x0 and the pc if the call is to be repeated, and forgotten the call's number either way.
// So loading works out what the call was, and storing does what the kernel would have done.
//
//   The call         is recognised by          and its first argument is
//   is to repeat     an SVC at the pc          in x0
//   has ended        an SVC before the pc      only in the kernel's copy
//
// A thread that is only about to make a call looks like the first kind. That does no harm, since
// repeating such a call is making it.
#include "trace/aarch64/context.h"

#include "disasm/aarch64/encoding.h"
#include "disasm/aarch64/liveness.h"
#include "trace/images/images.h"
#include "trace/linux/activity.h"
#include "trace/linux/memory.h"

#include <elf.h>
#include <errno.h>
#include <linux/futex.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>

enum { LENGTH = SYSTEM_CALL_LENGTH };

// The kernel insists on restart_syscall if the pc is where it put it. One with a tag is not, and
// the processor drops the tag as the thread goes on.
#define PC_TAG (UINT64_C(1) << 56)

size_t context_read_set(pid_t tid, unsigned set, void *bytes, size_t size)
{
    struct iovec piece = {bytes, size};
    return ptrace(PTRACE_GETREGSET, tid, (uintptr_t)set, &piece) == 0 ? piece.iov_len : 0;
}

bool context_write_set(pid_t tid, unsigned set, const void *bytes, size_t size)
{
    return ptrace(PTRACE_SETREGSET, tid, (uintptr_t)set, &(struct iovec){(void *)bytes, size}) == 0;
}

static bool store_call(pid_t tid, int number)
{
    return context_write_set(tid, NT_ARM_SYSTEM_CALL, &number, sizeof number);
}

// ptrace shows the kernel's copy only at the entry of a call, which it tells by the stop's siginfo.
// So for a moment that says seccomp. If sonde died just then, a signal that the thread has stopped
// for would have the wrong code, so this is done only where the argument matters.
static bool first_argument_in_kernel(pid_t tid, uint64_t *argument)
{
    siginfo_t real;
    struct __ptrace_syscall_info info = {0};
    if (ptrace(PTRACE_GETSIGINFO, tid, 0, &real))
        return false;
    siginfo_t lent = real;
    lent.si_code = SIGTRAP | PTRACE_EVENT_SECCOMP << 8;
    if (ptrace(PTRACE_SETSIGINFO, tid, 0, &lent))
        return false;
    ptrace(PTRACE_GET_SYSCALL_INFO, tid, sizeof info, &info);
    ptrace(PTRACE_SETSIGINFO, tid, 0, &real);
    if (info.op == PTRACE_SYSCALL_INFO_SECCOMP)
        *argument = info.seccomp.args[0];
    return info.op == PTRACE_SYSCALL_INFO_SECCOMP;
}

// From what /proc showed just before the stop.
static bool first_argument_as_seen(const struct blockage *seen,
                                   const struct thread_context *context, uint64_t *argument)
{
    const uint64_t *general = context->cpu.general;
    if (seen->pc != context->cpu.pc || seen->sp != general[SP] ||
        seen->system_call != context_number_to_call(context) ||
        memcmp(seen->arguments + 1, general + 1, sizeof seen->arguments - sizeof *general) != 0)
        return false;
    *argument = seen->arguments[0];
    return true;
}

// The result by which the kernel has such a call repeated.
static int64_t usual_interruption(const struct thread_context *context)
{
    enum { ABSOLUTE = 1 };
    const uint64_t *general = context->cpu.general;
    const int operation = (int)general[X1] & FUTEX_CMD_MASK;
    switch (context->system_call) {
    case SYS_restart_syscall:
    case SYS_clone:
    case SYS_clone3:
    case SYS_execve:
    case SYS_rt_sigreturn:
        return -ERESTARTNOINTR;
    case SYS_nanosleep:
        return -ERESTART_RESTARTBLOCK;
    case SYS_clock_nanosleep:
        return general[X1] & ABSOLUTE ? -ERESTARTNOHAND : -ERESTART_RESTARTBLOCK;
    case SYS_futex:
        if (operation != FUTEX_WAIT && operation != FUTEX_WAIT_BITSET)
            return -ERESTARTNOINTR;
        return general[X3] ? -ERESTART_RESTARTBLOCK : -ERESTARTSYS;
    case SYS_ppoll:
    case SYS_pselect6:
    case SYS_rt_sigsuspend:
    case SYS_msgrcv:
    case SYS_msgsnd:
    case SYS_io_pgetevents:
        return -ERESTARTNOHAND;
    default:
        return -ERESTARTSYS;
    }
}

static bool is_marked(struct call_mark mark, const struct thread_context *context)
{
    return mark.pc == context->cpu.pc && mark.sp == context_sp(context);
}

static struct call_mark mark_of(const struct thread_context *context)
{
    return (struct call_mark){context->cpu.pc, context_sp(context), context->first_argument,
                              context_result(context)};
}

// restart_syscall would resume some earlier call of a thread that has yet to make this one, so for
// that the kernel must have the same first argument.
static void recognise_repeat(pid_t tid, struct thread_context *context)
{
    uint64_t argument;
    const bool is_tagged = context->kernel_resumes;
    context->system_call = context_number_to_call(context);
    context->cpu.pc += LENGTH;
    // The mark may be that of an earlier call from the same place.
    const bool is_own = is_marked(context->rewound, context) &&
                        context->rewound.first_argument == context->first_argument &&
                        (is_tagged || usual_interruption(context) != -ERESTART_RESTARTBLOCK);
    int64_t result = is_own ? context->rewound.result : usual_interruption(context);
    if (!is_own && result == -ERESTART_RESTARTBLOCK && first_argument_in_kernel(tid, &argument) &&
        argument != context->first_argument)
        result = -ERESTARTNOINTR;
    if (context->system_call == SYS_restart_syscall)
        result = -ERESTART_RESTARTBLOCK;
    context->kernel_resumes |= result == -ERESTART_RESTARTBLOCK;
    context_set_result(context, result);
    if (!is_own)
        context->rewound = (struct call_mark){0};
}

// A thread that has just come back from a handler or from a call of sonde's is there too, and the
// kernel's copy is then another call's.
static void recognise_end(pid_t tid, const struct blockage *seen, struct thread_context *context)
{
    const struct call_mark marks[] = {context->handled, context->ended};
    const int64_t result = context_result(context);
    uint64_t *argument = &context->first_argument;
    const bool may_go_on = result == -EINTR || result > 0;
    if (((!may_go_on || first_argument_in_kernel(tid, argument)) &&
         !array_find(mark, marks,
                     is_marked(*mark, context) && mark->result == result &&
                         (!may_go_on || mark->first_argument != *argument))) ||
        first_argument_as_seen(seen, context, argument))
        context->system_call = context_number_to_call(context);
}

static uint32_t instruction_at(pid_t tid, uint64_t address)
{
    uint32_t word = 0;
    target_load(tid, address, &word, sizeof word);
    return word;
}

static void recognise_call(pid_t tid, const struct blockage *seen, struct thread_context *context)
{
    if (instruction_at(tid, context->cpu.pc) == WORD_SVC)
        recognise_repeat(tid, context);
    else if (instruction_at(tid, context->cpu.pc - LENGTH) == WORD_SVC)
        recognise_end(tid, seen, context);
}

// At any other stop within a call, such as a clone's, x0 is as it was at the entry.
static bool is_at_exit_stop(pid_t tid)
{
    struct __ptrace_syscall_info info = {0};
    ptrace(PTRACE_GET_SYSCALL_INFO, tid, sizeof info, &info);
    return info.op == PTRACE_SYSCALL_INFO_EXIT;
}

bool context_load(pid_t tid, struct thread_context *context)
{
    struct user_regs_struct saved = {0};
    const struct thread_context last = *context;
    const size_t size = context_read_set(tid, NT_PRSTATUS, &saved, sizeof saved);
    if (!size)
        return false;
    *context = (struct thread_context){.cpu = {.pc = saved.pc & ~PC_TAG, .flags = saved.pstate},
                                       .first_argument = saved.regs[X0],
                                       .is_narrow = size != sizeof saved,
                                       .kernel_call = -1,
                                       .kernel_resumes = saved.pc & PC_TAG,
                                       .rewound = last.rewound,
                                       .handled = last.handled,
                                       .ended = last.ended};
    memcpy(context->cpu.general, saved.regs, sizeof saved.regs);
    context->cpu.general[SP] = saved.sp;
    context_read_set(tid, NT_ARM_TLS, &context->kernel_thread_pointer, sizeof(uint64_t));
    context_read_set(tid, NT_ARM_SYSTEM_CALL, &context->kernel_call, sizeof context->kernel_call);
    context->cpu.thread_pointer = context->kernel_thread_pointer;
    context->system_call = context->kernel_call;
    context->phase = is_at_exit_stop(tid)        ? PHASE_LEAVING
                     : context->kernel_call >= 0 ? PHASE_ENTERING
                                                 : PHASE_LEFT;
    if (context->phase == PHASE_LEFT)
        recognise_call(tid, &last.seen, context);
    else if (context->phase == PHASE_ENTERING)
        context->rewound = (struct call_mark){0};
    else if (last.phase == PHASE_ENTERING && last.cpu.pc == context->cpu.pc)
        context->first_argument = last.first_argument;
    else if (context->kernel_call >= 0)
        first_argument_in_kernel(tid, &context->first_argument);
    return true;
}

void context_before_interrupt(pid_t tid, struct thread_context *context)
{
    activity_read_blockage(tid, &context->seen);
}

static bool is_to_repeat(const struct thread_context *context)
{
    return context->phase != PHASE_ENTERING && context->system_call >= 0 &&
           context_result_means_restart(context_result(context));
}

static struct user_regs_struct registers_of(const struct thread_context *context)
{
    // After an indirect branch, these bits would have the next instruction checked as a landing
    // pad.
    const uint64_t branch_type = 3 << 10;
    struct user_regs_struct saved = {.sp = context_sp(context),
                                     .pc = context->cpu.pc,
                                     .pstate = context->cpu.flags & ~branch_type};
    memcpy(saved.regs, context->cpu.general, sizeof saved.regs);
    return saved;
}

struct user_regs_struct context_saved_registers(const struct thread_context *context)
{
    struct user_regs_struct saved = registers_of(context);
    if (is_to_repeat(context)) {
        saved.regs[X0] = context->first_argument;
        saved.regs[X8] = context->system_call;
        saved.pc -= LENGTH;
    }
    return saved;
}

bool context_store(pid_t tid, struct thread_context *context)
{
    const bool has_left = context->phase == PHASE_LEFT;
    struct user_regs_struct saved =
        has_left ? context_saved_registers(context) : registers_of(context);
    const int call = has_left ? -1 : (int)context->system_call;
    if (has_left && is_to_repeat(context) && context->kernel_resumes &&
        context_result(context) != -ERESTART_RESTARTBLOCK)
        saved.pc |= PC_TAG;
    if ((call != context->kernel_call && !store_call(tid, call)) ||
        (context->cpu.thread_pointer != context->kernel_thread_pointer &&
         !context_write_set(tid, NT_ARM_TLS, &context->cpu.thread_pointer, sizeof(uint64_t))))
        return false;
    context->kernel_call = call;
    context->kernel_thread_pointer = context->cpu.thread_pointer;
    if (has_left && is_to_repeat(context) && context_result(context) == -ERESTARTNOHAND)
        context->rewound = mark_of(context);
    else if (has_left && context->system_call >= 0 && !is_to_repeat(context))
        context->ended = mark_of(context);
    return context_write_set(tid, NT_PRSTATUS, &saved, sizeof saved);
}

bool context_awaits_handler(const struct thread_context *context)
{
    return context->phase == PHASE_LEFT && context->system_call >= 0;
}

// The kernel knows nothing of a repeat that sonde has arranged.
void context_before_handler(struct thread_context *context)
{
    if (context_result(context) == -ERESTARTNOHAND && is_marked(context->rewound, context))
        context_set_result(context, -EINTR);
    context->rewound = (struct call_mark){0};
    context->handled = mark_of(context);
    if (is_to_repeat(context))
        context->handled.result = -EINTR;
}

bool context_needs_reentry(const struct thread_context *context)
{
    return is_to_repeat(context);
}

void context_reenter(struct thread_context *context, const struct thread_context *original)
{
    context->cpu = original->cpu;
    context->cpu.general[X8] = context->system_call = original->system_call;
}

// Older headers lack these.
enum { STREAMING_VECTORS = 0x40b, GUARDED_STACK = 0x410 };

// A set's header says whether it is in use. If neither is, a call has nothing to discard.
void context_save_volatile(pid_t tid, struct text *saved)
{
    enum { IS_SCALABLE = 1 };
    static const unsigned sets[] = {STREAMING_VECTORS, NT_ARM_SVE};
    struct {
        uint32_t size, most_size;
        uint16_t length, most_length, flags, reserved;
    } header = {0};
    const unsigned *set = array_find(each, sets,
                                     context_read_set(tid, *each, &header, sizeof header) &&
                                         header.flags & IS_SCALABLE);
    if (!set)
        return;
    text_repeat(saved, '\0', header.size);
    text_truncate(saved, context_read_set(tid, *set, saved->bytes, header.size));
    text_append(saved, set, sizeof *set);
}

void context_restore_volatile(pid_t tid, const struct text *saved)
{
    unsigned set;
    if (!saved->length)
        return;
    memcpy(&set, saved->bytes + saved->length - sizeof set, sizeof set);
    context_write_set(tid, set, saved->bytes, saved->length - sizeof set);
}

bool context_has_shadow_stack(pid_t tid)
{
    uint64_t features[3] = {0};
    context_read_set(tid, GUARDED_STACK, features, sizeof features);
    return features[0] & 1;
}

bool context_read_vector_word(pid_t tid, unsigned word, uint64_t *value)
{
    struct user_fpsimd_struct saved;
    if (word >= VECTOR_WORDS || !context_read_set(tid, NT_PRFPREG, &saved, sizeof saved))
        return false;
    memcpy(value, (const char *)saved.vregs + word * sizeof *value, sizeof *value);
    return true;
}

bool context_write_vector_word(pid_t tid, unsigned word, uint64_t value)
{
    struct user_fpsimd_struct saved;
    if (word >= VECTOR_WORDS || !context_read_set(tid, NT_PRFPREG, &saved, sizeof saved))
        return false;
    memcpy((char *)saved.vregs + word * sizeof value, &value, sizeof value);
    return context_write_set(tid, NT_PRFPREG, &saved, sizeof saved);
}

bool context_is_64_bit(const struct thread_context *context)
{
    return !context->is_narrow;
}

bool context_is_stepping(const struct thread_context *context)
{
    enum { SOFTWARE_STEP = 1 << 21 };
    return context->cpu.flags & SOFTWARE_STEP;
}

bool context_is_entering_call(const struct thread_context *context)
{
    return context->system_call >= 0 && context->phase == PHASE_ENTERING;
}

uint64_t context_argument(const struct thread_context *context, size_t index)
{
    return index || context->system_call < 0 ? context->cpu.general[index]
                                             : context->first_argument;
}

void context_set_argument(struct thread_context *context, size_t index, uint64_t value)
{
    if (!index)
        context->first_argument = value;
    if (index || context->system_call < 0 || context->phase == PHASE_ENTERING)
        context->cpu.general[index] = value;
}

long context_number_to_call(const struct thread_context *context)
{
    return (uint32_t)context->cpu.general[X8];
}

void context_prepare_call(struct thread_context *context, uint64_t pc, long number,
                          const uint64_t arguments[SYSTEM_CALL_ARGUMENTS])
{
    context->cpu.pc = pc;
    context->cpu.general[X8] = number;
    context->system_call = -1;
    for (size_t i = 0; i < SYSTEM_CALL_ARGUMENTS; i++)
        context_set_argument(context, i, arguments[i]);
}

void context_interrupt_call(struct thread_context *context)
{
    context->system_call = context_number_to_call(context);
    context->cpu.pc += LENGTH;
    context_set_result(context, -ERESTARTNOHAND);
}

void context_show_call(struct thread_context *context, uint64_t sp, bool has_returned,
                       int64_t result)
{
    enum { LAST_ERRNO = 4095 };
    const bool failed = has_returned && result < 0 && result >= -LAST_ERRNO;
    context->cpu.general[SP] = sp;
    context->cpu.call_errno = failed ? -result : 0;
    context_set_result(context, !has_returned ? (int64_t)context->first_argument
                                : failed      ? -1
                                              : result);
}

void context_return(struct thread_context *context, pid_t tid)
{
    (void)tid;
    context->cpu.pc = context->cpu.general[X30];
}

// The words are those of a ucontext from its mask on. The vector registers' record follows the
// rest.
bool signal_frame_parse(const uint64_t words[SIGNAL_FRAME_WORDS], struct interrupted *interrupted)
{
    const uint64_t *general = words + SIGNAL_FRAME_REGISTERS_AT;
    if (words[SIGNAL_FRAME_WORDS - 1] !=
        ((uint64_t)sizeof(struct fpsimd_context) << 32 | FPSIMD_MAGIC))
        return false;
    *interrupted = (struct interrupted){.pc = general[SP + 1], .sp = general[SP], .mask = words[0]};
    return true;
}

static const uint8_t *original_bytes(void *process, uint64_t address, size_t size)
{
    const struct image *image = images_at(process, address);
    return image ? module_bytes(image->module, address - image->bias, size) : NULL;
}

uint32_t context_dead_registers(const struct thread *thread, uint64_t pc)
{
    return liveness_dead_registers(original_bytes, thread->process, pc);
}
