#include "trace/process/context.h"

#include "lang/abi/cpu.h"
#include "trace/linux/memory.h"

#include <sched.h>
#include <sys/syscall.h>

int64_t context_result(const struct thread_context *context)
{
    return (int64_t)context->cpu.general[VALUE_RESULT];
}

void context_set_result(struct thread_context *context, int64_t result)
{
    context->cpu.general[VALUE_RESULT] = result;
}

bool context_result_means_restart(int64_t result)
{
    return result <= -ERESTARTSYS && result >= -ERESTART_RESTARTBLOCK;
}

struct system_call context_call(const struct thread_context *context)
{
    struct system_call call = {.number = context->system_call};
    for (size_t i = 0; i < SYSTEM_CALL_ARGUMENTS; i++)
        call.arguments[i] = context_argument(context, i);
    return call;
}

bool context_is_spawning(const struct thread_context *context)
{
    // A call that has just ended cannot always be recognised, but its number may still be there.
    const long call =
        context->system_call >= 0 ? context->system_call : context_number_to_call(context);
#ifdef SYS_vfork
    if (call == SYS_fork || call == SYS_vfork)
        return true;
#endif
    return call == SYS_clone || call == SYS_clone3;
}

uint64_t context_clone_flags(const struct thread_context *context, pid_t tid)
{
    uint64_t flags = 0;
#ifdef SYS_vfork
    if (context->system_call == SYS_vfork)
        flags = CLONE_VM | CLONE_VFORK;
#endif
    if (context->system_call == SYS_clone)
        flags = context_argument(context, 0);
    else if (context->system_call == SYS_clone3)
        target_load(tid, context_argument(context, 0), &flags, sizeof flags);
    return flags;
}

bool context_is_within_handler(const struct thread_context *context, uint64_t handler_sp)
{
    enum { DEEPEST_HANDLER = 1 << 20 };
    const uint64_t sp = context_sp(context);
    return sp <= handler_sp + RETURN_SLOT_SIZE && sp + DEEPEST_HANDLER > handler_sp;
}

bool context_is_leaving_handler(const struct thread_context *context, uint64_t handler_sp)
{
    // The handler's own return has popped any slot.
    return context->system_call == SYS_rt_sigreturn &&
           context_sp(context) == handler_sp + RETURN_SLOT_SIZE;
}
