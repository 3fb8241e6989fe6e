// Providers that scripts written for other tracers name, and what to use in their place.
#include "probes/providers/providers.h"

#define USE_PID "pid$target::FUNCTION:entry probes a function of the process"
#define USE_SYSCALL "syscall::write:entry and its kin show what the process asks of the kernel"

static const struct {
    const char *name;
    bool needs_kernel;
    const char *advice;
} unavailable[] = {
    {"fbt", true, USE_PID},
    {"rawfbt", true, USE_PID},
    {"kprobe", true, "uprobe:PATH:FUNCTION probes a function of the process"},
    {"kretprobe", true, "uretprobe:PATH:FUNCTION probes a function of the process"},
    {"kfunc", true, USE_PID},
    {"kretfunc", true, USE_PID},
    {"fentry", true, USE_PID},
    {"fexit", true, USE_PID},
    {"sdt", true, USE_PID},
    {"rawtp", true, USE_SYSCALL},
    {"tracepoint", true, USE_SYSCALL},
    {"rawtracepoint", true, USE_SYSCALL},
    {"io", true, USE_SYSCALL},
    {"fsinfo", true, USE_SYSCALL},
    {"vfs", true, USE_SYSCALL},
    {"sysinfo", true, USE_SYSCALL},
    {"ip", true, USE_SYSCALL},
    {"tcp", true, USE_SYSCALL},
    {"udp", true, USE_SYSCALL},
    {"mib", true, USE_SYSCALL},
    {"vminfo", true, "pid$target:libc:mmap:entry shows the process asking for memory"},
    {"sched", true, "`duration` in a return probe shows how long a call waited"},
    {"lockstat", true,
     "pid$target::pthread_mutex_lock:return with `duration` shows waits for locks"},
    {"cpc", true, "tick-N is the only timer"},
    {"hardware", true, "tick-N is the only timer"},
    {"software", true, "tick-N is the only timer"},
};

bool providers_check_available(const struct description *description, struct error *error)
{
    for (size_t i = 0; i < COUNT_OF(unavailable); i++) {
        const char *name = unavailable[i].name;
        if (provider_is_named(description->provider, name))
            return error_set(error, "the %s provider %s; %s", name,
                             unavailable[i].needs_kernel
                                 ? "needs a kernel tracer, and sonde sees only inside a process"
                                 : "is not built yet",
                             unavailable[i].advice);
    }
    return true;
}
