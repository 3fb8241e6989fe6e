// Providers that scripts written for other tracers name, and what to use in their place.
#include "probes/providers/providers.h"

#define USE_PID "pid$target::FUNCTION:entry probes a function of the process"
#define USE_SYSCALL "syscall::write:entry and its kin show what the process asks of the kernel"
#define USE_PROFILE "profile-N samples the threads of the process"

static const struct {
    const char *name;
    const char *advice;
} unavailable[] = {
    {"fbt", USE_PID},
    {"rawfbt", USE_PID},
    {"kprobe", "uprobe:PATH:FUNCTION probes a function of the process"},
    {"kretprobe", "uretprobe:PATH:FUNCTION probes a function of the process"},
    {"kfunc", USE_PID},
    {"kretfunc", USE_PID},
    {"fentry", USE_PID},
    {"fexit", USE_PID},
    {"sdt", USE_PID},
    {"rawtp", USE_SYSCALL},
    {"tracepoint", USE_SYSCALL},
    {"rawtracepoint", USE_SYSCALL},
    {"io", USE_SYSCALL},
    {"fsinfo", USE_SYSCALL},
    {"vfs", USE_SYSCALL},
    {"sysinfo", USE_SYSCALL},
    {"ip", USE_SYSCALL},
    {"tcp", USE_SYSCALL},
    {"udp", USE_SYSCALL},
    {"mib", USE_SYSCALL},
    {"vminfo", "pid$target:libc:mmap:entry shows the process asking for memory"},
    {"sched", "`duration` in a return probe shows how long a call waited"},
    {"lockstat", "pid$target::pthread_mutex_lock:return with `duration` shows waits for locks"},
    {"cpc", USE_PROFILE},
    {"hardware", USE_PROFILE},
    {"software", USE_PROFILE},
};

bool providers_check_available(const struct description *description, struct error *error)
{
    for (size_t i = 0; i < COUNT_OF(unavailable); i++) {
        const char *name = unavailable[i].name;
        if (provider_is_named(description->provider, name))
            return error_set(
                error,
                "the %s provider needs a kernel tracer, and sonde sees only inside a process; %s",
                name, unavailable[i].advice);
    }
    return true;
}
