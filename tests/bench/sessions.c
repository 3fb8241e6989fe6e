// What it costs to come and go: time, memory, and how long the target stands still.
#include "tests/bench/meters.h"
#include "tests/bench/rows.h"

#include <sys/mman.h>
#include <sys/stat.h>

static const enum tracer_id attachers[] = {SONDE, BPFTRACE};

static struct program *start_endless_loop(struct test *test)
{
    const char *path = private_copy(test, target_path(test, "hot_loop"), "hot_loop");
    struct program *target = program_start(test, ARGV(path, "1000000000000", "1"));
    program_await_output(target, "ready\n");
    target_go(target);
    return target;
}

static void kill_target(struct program *target)
{
    program_signal(target, SIGKILL);
    program_expect_exit(target, KILLED_BY(SIGKILL));
}

static void time_first_hit(struct test *test, const char *row, enum tracer_id id,
                           const struct job *job)
{
    struct program *target = start_endless_loop(test);
    const uint64_t started = clock_now();
    struct program *tracer = tracers[id].attach(target, job);
    program_expect_exit(tracer, 0);
    figure_add(row, tracers[id].name, "ms", milliseconds_since(started));
    expect(tracers[id].total(tracer) > 0, "%s saw no hit", tracers[id].name);
    kill_target(target);
}

static void measure_start_to_detach(struct test *test)
{
    const struct job job = {ARGV("-n", "probed:entry { @ = count(); exit(0); }"),
                            "uprobe:PATH:probed { @ = count(); exit(); }"};
    for (long round = rounds(); round > 0; round--)
        for (size_t i = 0; i < COUNT_OF(attachers); i++)
            if (tracer_is_usable(test, attachers[i]))
                time_first_hit(test, "start, attach, first hit, detach", attachers[i], &job);
}

static void weigh(struct test *test, enum tracer_id id)
{
    enum { CALLS = 1000 };
    const struct job job = {ARGV("-n", "probed:entry { @ = count(); }"),
                            "uprobe:PATH:probed { @ = count(); }"};
    const char *path = private_copy(test, target_path(test, "hot_loop"), "hot_loop");
    struct program *target = program_start(
        test, ARGV("env", "TARGET_LINGERS=1", path, test_format(test, "%d", CALLS), "1"));
    program_await_output(target, "ready\n");
    struct session_cost cost = session_begin(id, target, &job);
    target_work(target);
    session_end(id, &cost);
    tracer_expect_total(id, cost.tracer, CALLS);
    figure_add("peak memory", tracers[id].name, "MB", cost.megabytes);
    target_end(target);
}

static void measure_memory(struct test *test)
{
    for (long round = rounds(); round > 0; round--)
        for (size_t i = 0; i < COUNT_OF(attachers); i++)
            if (tracer_is_usable(test, attachers[i]))
                weigh(test, attachers[i]);
}

// The function is being called throughout, so the thread is mostly stopped inside a probe.
static void measure_pause(struct test *test)
{
    const char *row = "longest pause, one function";
    const struct job job = {.sonde = ARGV("-n", "probed:entry { @ = count(); }")};
    const struct watched loop =
        watched_start(test, ARGV(target_path(test, "hot_loop"), "1000000000000", "1"));
    target_go(loop.target);
    for (long round = 2 * rounds(); round > 0; round--) {
        stopwatch_lap(test, loop.stopwatch);
        test_pause(test, 20 * MILLISECOND);
        figure_add(row, "untraced", "ms", stopwatch_lap(test, loop.stopwatch));
        struct session_cost cost = session_begin(SONDE, loop.target, &job);
        test_pause(test, 10 * MILLISECOND);
        session_end(SONDE, &cost);
        figure_add(row, "sonde", "ms", stopwatch_lap(test, loop.stopwatch));
        expect(tracers[SONDE].total(cost.tracer) > 0, "sonde saw no hit");
        if (round % 2 && tracer_is_usable(test, GDB)) {
            gdb_visit(loop.target);
            figure_add(row, "gdb", "ms", stopwatch_lap(test, loop.stopwatch));
        }
    }
    kill_target(loop.target);
}

// A virtual machine may give its free memory to the host, and the tool that is first to need it
// again would be charged for that.
static void claim_free_memory(void)
{
    const size_t size = (size_t)2 << 30;
    void *memory =
        mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
    if (memory != MAP_FAILED)
        munmap(memory, size);
}

static void dump(const struct watched *ballast, const char *name, const char *const argv[],
                 const char *file)
{
    struct test *test = ballast->target->test;
    struct stat status;
    claim_free_memory();
    stopwatch_lap(test, ballast->stopwatch);
    program_expect_exit(program_run(test, argv), 0);
    figure_add("longest pause, a dump of 1 GB", name, "ms",
               stopwatch_lap(test, ballast->stopwatch));
    expect(stat(file, &status) == 0 && status.st_size > 1 << 30, "%s is too small", file);
    unlink(file);
}

static void measure_dump(struct test *test)
{
    const struct watched ballast = watched_start(test, ARGV(target_path(test, "ballast")));
    const char *pid = pid_of(ballast.target), *core = test_path(test, "core");
    for (long round = rounds(); round > 0; round--) {
        dump(&ballast, "sonde", ARGV(sonde_path(test), "dump", "-p", pid, "-o", core), core);
        if (tracer_is_usable(test, GDB))
            dump(&ballast, "gcore", ARGV("gcore", "-o", core, pid),
                 test_format(test, "%s.%s", core, pid));
    }
    target_finish(ballast.target);
}

void sessions_add_rows(struct suite *suite)
{
    suite_add(suite, measure_start_to_detach, NULL, 0, "start to detach");
    suite_add(suite, measure_memory, NULL, 0, "peak memory");
    suite_add(suite, measure_pause, NULL, 0, "pause");
    suite_add(suite, measure_dump, NULL, 0, "dump");
}
