#include "tests/live/support/commander.h"

struct program *commander_attach(struct program *target, enum mode mode)
{
    struct test *test = target->test;
    struct program *shell = sonde_start(test, ARGV("shell", "-w", "-p", pid_of(target), "-x",
                                                   test_format(test, "mode=%s", mode_name(mode))));
    program_await_error(shell, "attached to process");
    return shell;
}

void commander_expect(struct program *shell, const char *commands, const char *text)
{
    program_send(shell, commands);
    program_await_output(shell, text);
}

void commander_leave(struct program *shell, int status)
{
    program_close_input(shell);
    program_expect_exit(shell, status);
}
