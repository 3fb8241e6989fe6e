#include "trace/kernel/sleep.h"

#include "base/clock.h"
#include "trace/kernel/activity.h"
#include "trace/kernel/procfs.h"

#include <sched.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

// se.exec_start : MILLISECONDS.NANOSECONDS
static uint64_t read_time(pid_t tid)
{
    SCOPED_TEXT struct text text = {0};
    procfs_read(tid, "sched", &text);
    const char *line = strstr(text_string(&text), "\nse.exec_start");
    char *rest = line ? strchr(line, ':') : NULL;
    if (!rest)
        return 0;
    const uint64_t milliseconds = strtoull(rest + 1, &rest, 10);
    return *rest == '.' ? milliseconds * MILLISECOND + strtoull(rest + 1, NULL, 10) : 0;
}

// Each processor's clock leaves out its own stolen and interrupt time, so sonde goes to the same
// one to read it.
static uint64_t read_clock_of(size_t cpu)
{
    cpu_set_t allowed, only;
    CPU_ZERO(&only);
    CPU_SET(cpu % CPU_SETSIZE, &only);
    if (sched_getaffinity(0, sizeof allowed, &allowed) || sched_setaffinity(0, sizeof only, &only))
        return 0;
    struct timespec ignored;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &ignored); // brings this thread's own figure up to date
    const uint64_t now = read_time((pid_t)syscall(SYS_gettid));
    sched_setaffinity(0, sizeof allowed, &allowed);
    return now;
}

struct sleep sleep_read(pid_t tid)
{
    const uint64_t runs = activity_read(tid).runs, then = runs ? read_time(tid) : 0;
    const uint64_t now = then ? read_clock_of(procfs_stat_field(tid, STAT_PROCESSOR)) : 0;
    return (struct sleep){now > then ? clock_now() - (now - then) : 0, runs};
}

bool sleep_lasted_until_stop(pid_t tid, struct sleep sleep)
{
    return sleep.since && activity_read(tid).runs == sleep.runs + 1;
}
