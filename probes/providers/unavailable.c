// Providers that scripts written for other tracers name, and what to use in their place.
#include "probes/providers/providers.h"

#include <string.h>

#define USE_PID "pid$target::FUNCTION:entry probes a function of the process"
#define USE_WRAPPER "probe the C library's wrapper instead, as in pid$target:libc:write:entry"

static const struct {
    const char *name;
    bool needs_kernel;
    const char *advice;
} unavailable[] = {
    {"syscall", false, USE_WRAPPER},
    {"proc", false, "probe the C library instead, as in pid$target:libc:fork:return"},
    {"line", false, "probe an offset instead, as in pid$target::FUNCTION:1c"},
    {"usdt", false, USE_PID},
    {"fbt", true, USE_PID},
    {"rawfbt", true, USE_PID},
    {"kprobe", true, "uprobe:PATH:FUNCTION probes a function of the process"},
    {"kretprobe", true, "uretprobe:PATH:FUNCTION probes a function of the process"},
    {"kfunc", true, USE_PID},
    {"kretfunc", true, USE_PID},
    {"fentry", true, USE_PID},
    {"fexit", true, USE_PID},
    {"sdt", true, USE_PID},
    {"rawtp", true, USE_WRAPPER},
    {"tracepoint", true, USE_WRAPPER},
    {"rawtracepoint", true, USE_WRAPPER},
    {"io", true, USE_WRAPPER},
    {"fsinfo", true, USE_WRAPPER},
    {"vfs", true, USE_WRAPPER},
    {"sysinfo", true, USE_WRAPPER},
    {"ip", true, USE_WRAPPER},
    {"tcp", true, USE_WRAPPER},
    {"udp", true, USE_WRAPPER},
    {"mib", true, USE_WRAPPER},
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
    // A process id may follow the name.
    const size_t length = strcspn(description->provider, "0123456789$");
    for (size_t i = 0; i < COUNT_OF(unavailable); i++) {
        const char *name = unavailable[i].name;
        if (strlen(name) == length && strncmp(name, description->provider, length) == 0)
            return error_set(error, "the %s provider %s; %s", name,
                             unavailable[i].needs_kernel
                                 ? "needs a kernel tracer, and sonde sees only inside a process"
                                 : "is not built yet",
                             unavailable[i].advice);
    }
    return true;
}
