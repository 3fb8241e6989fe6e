#include "tests/live/support/target.h"

#include "tests/live/support/process.h"

#include <string.h>
#include <unistd.h>

const char *target_path(struct test *test, const char *name)
{
#ifdef __x86_64__
    if (strcmp(name, "live_registers") == 0 && !__builtin_cpu_supports("avx"))
        test_skip_unsupported(test, "AVX");
#endif
    const char *path = test_built(test, test_format(test, "tests/targets/%s", name));
    if (access(path, R_OK) != 0)
        test_skip_without(test, test_format(test, "%s to be built", path));
    return path;
}

const char *const *target_argv(struct test *test, const char *name)
{
    const char *space = strchrnul(name, ' ');
    const char *path = target_path(test, test_format(test, "%.*s", (int)(space - name), name));
    const char *const argv[] = {path, *space ? space + 1 : NULL, NULL};
    return test_own(test, memory_copy(argv, sizeof argv));
}

static void ask_to_linger(void)
{
    setenv("TARGET_LINGERS", "1", true);
}

struct program *target_start(struct test *test, const char *name)
{
    struct program *target = program_start_prepared(test, target_argv(test, name), ask_to_linger);
    program_await_output(target, "ready\n");
    return target;
}

void target_await_idle(struct program *target)
{
    test_await(target->test, process_is_in(target->test, target->pid, "S"));
}

const struct snapshot *target_snapshot(struct program *target)
{
    target_await_idle(target);
    return snapshot_take(target->test, target->pid);
}

void target_go(struct program *target)
{
    program_send(target, "go\n");
}

struct counts target_verdict(struct program *target)
{
    const char *line = program_await_line(target, "ok entries=");
    expect(!strstr(program_output(target), "FAIL"), "the target was harmed");
    return (struct counts){.entries = strtol(strchr(line, '=') + 1, NULL, 10),
                           .returns = strtol(strrchr(line, '=') + 1, NULL, 10)};
}

struct counts target_work(struct program *target)
{
    target_go(target);
    return target_verdict(target);
}

void target_end(struct program *target)
{
    program_close_input(target);
    program_expect_exit(target, 0);
    expect(!strstr(program_output(target), "FAIL"), "the target was harmed");
}

struct counts target_finish(struct program *target)
{
    struct counts counts = target_work(target);
    target_end(target);
    return counts;
}
