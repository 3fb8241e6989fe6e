#include "tests/bench/meters.h"

#include "tests/live/harness.h"

#include <fcntl.h>
#include <malloc.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>

const char *const *stopwatch_command(struct test *test, const char *const argv[],
                                     struct stopwatch **stopwatch)
{
    const char *path = test_path(test, "stopwatch");
    unlink(path);
    SCOPED_FD int file = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    expect(ftruncate(file, sizeof **stopwatch) == 0, "cannot make %s", path);
    *stopwatch = mmap(NULL, sizeof **stopwatch, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    expect(*stopwatch != MAP_FAILED, "cannot map %s", path);
    return joined(test,
                  ARGV("env", test_format(test, "STOPWATCH=%s", path),
                       test_format(test, "LD_PRELOAD=%s", target_path(test, "stopwatch"))),
                  argv);
}

struct watched watched_start(struct test *test, const char *const argv[])
{
    struct watched watched;
    watched.target = program_start(test, stopwatch_command(test, argv, &watched.stopwatch));
    program_await_output(watched.target, "ready\n");
    stopwatch_lap(test, watched.stopwatch);
    return watched;
}

double stopwatch_lap(struct test *test, struct stopwatch *stopwatch)
{
    const uint64_t now = clock_now();
    test_await(test, stopwatch->last_woke > now);
    const uint64_t longest = stopwatch->longest_gap;
    stopwatch->longest_gap = 0;
    return (double)longest / (double)MILLISECOND;
}

double milliseconds_since(uint64_t time)
{
    return (double)(clock_now() - time) / (double)MILLISECOND;
}

struct session_cost session_begin(enum tracer_id id, struct program *target, const struct job *job)
{
    malloc_trim(0); // a child's peak memory starts at what this process has when it forks
    const uint64_t started = clock_now();
    struct program *tracer = tracers[id].attach(target, job);
    tracers[id].await_armed(tracer);
    return (struct session_cost){.milliseconds = milliseconds_since(started), .tracer = tracer};
}

// The largest of a program and its children. Only the system call gives that without reaping.
static long await_peak_kilobytes(const struct program *program)
{
    siginfo_t info;
    struct rusage usage;
    expect(poll(&(struct pollfd){program->pidfd, POLLIN, 0}, 1, PATIENCE / MILLISECOND) == 1 &&
               syscall(SYS_waitid, P_PID, program->pid, &info, WEXITED | WNOWAIT, &usage) == 0,
           "process %d did not end", program->pid);
    return usage.ru_maxrss;
}

void session_end(enum tracer_id id, struct session_cost *cost)
{
    struct program *tracer = cost->tracer;
    // The larger of sonde's two processes is the holder.
    const long front =
        id == BPFTRACE ? 0 : process_status_number(tracer->test, tracer->pid, "VmHWM");
    const uint64_t interrupted = clock_now();
    program_signal(tracer, SIGINT);
    cost->megabytes = (double)(front + await_peak_kilobytes(tracer)) / 1024;
    cost->milliseconds += milliseconds_since(interrupted);
    program_expect_exit(tracer, 0);
}
