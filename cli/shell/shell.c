#include "cli/shell/shell.h"

#include "base/clock.h"
#include "cli/channel.h"
#include "cli/output/escape.h"
#include "cli/shell/commands.h"
#include "cli/shell/completion.h"
#include "cli/shell/stepping.h"
#include "cli/shell/stops.h"
#include "cli/shell/viewpoint.h"
#include "cli/shell/wire.h"
#include "lang/compile.h"

#include <poll.h>
#include <string.h>
#include <sys/epoll.h>

static void say(struct shell *shell, bool is_bold, const char *format, va_list arguments)
    PRINTF_LIKE(3, 0);

static void say(struct shell *shell, bool is_bold, const char *format, va_list arguments)
{
    SCOPED_TEXT struct text line = {0};
    text_vprintf(&line, format, arguments);
    text_append_string(&shell->out, is_bold ? "\033[1m" : "");
    escape_append(&shell->out, text_string(&line), line.length, ESCAPE_LINE);
    text_append_string(&shell->out, is_bold ? "\033[0m\n" : "\n");
}

void shell_say(struct shell *shell, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    say(shell, false, format, arguments);
    va_end(arguments);
}

void shell_announce(struct shell *shell, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    say(shell, shell->settings->uses_colour, format, arguments);
    va_end(arguments);
}

static void send_output(struct shell *shell)
{
    reporter_post_frame(shell->reporter, STREAM_DATA, shell->out.bytes, shell->out.length);
    text_truncate(&shell->out, 0);
}

void shell_break_news(struct shell *shell)
{
    shell->is_unseen = true;
    send_output(shell);
    reporter_post_frame(shell->reporter, STREAM_NEWS, "", 1);
}

void shell_finish(struct shell *shell, const struct error *failure)
{
    const char outcome = failure ? SHELL_FAILED : SHELL_SUCCEEDED;
    SCOPED_TEXT struct text message = {0};
    shell->wait = WAIT_NONE;
    shell->has_failed |= failure != NULL;
    send_output(shell);
    if (failure)
        message_format(&message, failure->text);
    reporter_post_frame(shell->reporter, STREAM_MESSAGES, message.bytes, message.length);
    if (!shell->is_ending)
        reporter_post_frame(shell->reporter, STREAM_DONE, &outcome, sizeof outcome);
}

bool shell_compile(struct shell *shell, const char *text, bool has_bare_names, struct error *error)
{
    const struct source *source = arena_copy(
        &shell->arena,
        &(struct source){.text = arena_copy_string(&shell->arena, text), .rightmost = FIELD_NAME},
        sizeof *source);
    const struct compilation compilation = {
        .sources = source,
        .source_count = 1,
        .has_target = true,
        .environment = session_environment(shell->session),
        .has_bare_names = has_bare_names,
        .has_brief_errors = true,
    };
    if (program_compile(shell->program, &compilation, error))
        return true;
    session_explain_unmatched(shell->session, error);
    return false;
}

bool shell_declare_word(struct shell *shell, const char *name, uint32_t *offset,
                        struct error *error)
{
    const uint32_t before = shell->program->globals_size;
    if (!shell_compile(shell, arena_printf(&shell->arena, "uint64_t %s;", name), false, error))
        return false;
    *offset = before;
    return shell->program->globals_size > before || error_set(error, "the name %s is taken", name);
}

static void execute(struct shell *shell, const char *line)
{
    struct error error;
    if (!commands_run(shell, line, &error))
        shell_finish(shell, &error);
    else if (shell->wait == WAIT_NONE)
        shell_finish(shell, NULL);
}

static void complete(struct shell *shell, const char *line)
{
    SCOPED_TEXT struct text answer = {0};
    completion_answer(shell, line, &answer);
    reporter_post_frame(shell->reporter, STREAM_COMPLETIONS, answer.bytes, answer.length);
}

static void serve_request(struct shell *shell, int requests)
{
    SCOPED_TEXT struct text text = {0};
    unsigned request;
    if (!channel_receive(requests, &request, &text))
        shell->is_ending = true;
    else if (request == SHELL_INTERRUPT)
        stops_interrupt(shell);
    else if (request == SHELL_SEEN)
        shell->is_unseen = false;
    else if (request == SHELL_COMPLETE)
        complete(shell, text_string(&text));
    else
        execute(shell, text_string(&text));
}

// Once the last target has gone, what was gathered can still be looked at.
static void serve(struct shell *shell, int requests, int stop, uint64_t end)
{
    enum { REQUESTS, STOP };
    struct pollfd watched[] = {[REQUESTS] = {requests, POLLIN, 0}, [STOP] = {stop, POLLIN, 0}};
    SCOPED_FD int either = epoll_create1(EPOLL_CLOEXEC);
    for (size_t i = 0; i < COUNT_OF(watched); i++)
        epoll_ctl(either, EPOLL_CTL_ADD, watched[i].fd, &(struct epoll_event){.events = EPOLLIN});
    while (!shell->is_ending && !engine_has_exited(shell->engine) && clock_now() < end) {
        if (!shell->has_ended)
            session_serve(shell->session, end, either);
        stops_review(shell);
        send_output(shell);
        if (shell->has_ended)
            session_linger(shell->session, end, either);
        poll(watched, COUNT_OF(watched), 0);
        if (watched[STOP].revents)
            return;
        if (watched[REQUESTS].revents)
            serve_request(shell, requests);
        stops_review(shell); // for a stop whose turn the command has brought
        send_output(shell);
    }
}

static void greet(struct shell *shell)
{
    SCOPED_VECTOR listed_thread_vector threads = {0};
    session_list_threads(shell->session, &threads);
    vector_each(thread, &threads) {
        SCOPED_TEXT struct text message = {0};
        if (thread > threads.items && thread[-1].pid == thread->pid)
            continue;
        if (thread->is_halted)
            text_printf(&message, "process %d is held before main; continue or snap starts it",
                        thread->pid);
        else
            text_printf(&message, "attached to process %d, which keeps running", thread->pid);
        if (shell->settings->is_interactive && thread == threads.items)
            text_append_string(&message, "; help lists the commands");
        if (!shell->program->options.quiet)
            reporter_post(shell->reporter, message.bytes);
    }
    shell_finish(shell, NULL);
}

void shell_run(const struct shell_parts *parts, int stop)
{
    const uint64_t duration = parts->settings->script->arguments->duration;
    struct shell shell = {
        .settings = parts->settings->shell,
        .session = parts->session,
        .program = parts->program,
        .engine = parts->engine,
        .reporter = parts->reporter,
        .inspector = inspector_create(parts->session, parts->program),
        .viewpoint.session = parts->session,
        .is_before_main = session_halt_launched(parts->session) > 0,
    };
    shell.has_launched = shell.is_before_main;
    session_begin(shell.session);
    greet(&shell);
    shell.requests = parts->settings->requests;
    serve(&shell, shell.requests, stop, duration ? clock_now() + duration : NEVER);
    send_output(&shell);
    viewpoint_clear(&shell);
    stepping_destroy(shell.stepper);
    inspector_destroy(shell.inspector);
    vector_deinit(&shell.orders);
    vector_deinit(&shell.queue);
    text_deinit(&shell.out);
    arena_deinit(&shell.arena);
}
