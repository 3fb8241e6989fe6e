#include "cli/holder.h"

#include "cli/announce.h"
#include "cli/job.h"
#include "cli/list.h"
#include "cli/reporter.h"
#include "cli/shell/shell.h"
#include "cli/status.h"
#include "trace/session.h"
#include "trace/stacks.h"

#include <fcntl.h>
#include <sys/epoll.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <unistd.h>

struct holder {
    const struct holder_settings *settings;
    const struct arguments *arguments;
    struct program *program;
    struct engine *engine;
    struct reporter *reporter;
    struct session *session;
};

static void notify(void *reporter, const char *message)
{
    reporter_post(reporter, message);
}

static void raise_limit(int resource)
{
    struct rlimit limit;
    if (getrlimit(resource, &limit) == 0) {
        limit.rlim_cur = limit.rlim_max;
        setrlimit(resource, &limit);
    }
}

static void give_up(int descriptor)
{
    SCOPED_FD int nothing = open("/dev/null", O_RDWR | O_CLOEXEC);
    dup2(nothing, descriptor);
}

static void leave_job(void)
{
    setsid();
    give_up(STDIN_FILENO);
}

// Launched commands come first, so that they get the user's job, descriptors and limits.
static void go_into_background(void)
{
    leave_job();
    give_up(STDOUT_FILENO);
    raise_limit(RLIMIT_NOFILE);
    raise_limit(RLIMIT_FSIZE); // which counts memory files too
}

static void use_program(struct holder *holder, struct program *program)
{
    holder->program = program;
    program->is_interactive = holder->settings->shell != NULL;
    holder->engine = engine_create(program);
    session_set_program(holder->session, program, holder->engine);
}

static bool compile_for_targets(struct holder *holder, struct error *error)
{
    const struct script *script = holder->settings->script;
    const struct job *job = holder->settings->job;
    const struct environment *environment = session_environment(holder->session);
    SCOPED_TEXT struct text written = {0};
    if (job && !job->write_script(job->report.context, holder->session, &written, error))
        return false;
    struct program *program =
        job ? script_compile_text(script, text_string(&written), environment, error)
            : script_compile(script, environment, error);
    if (!program) {
        session_explain_unmatched(holder->session, error);
        return false;
    }
    script_show_bytecode(script, program);
    use_program(holder, program);
    return true;
}

static bool start(struct holder *holder, struct error *error)
{
    const struct arguments *arguments = holder->arguments;
    if (holder->settings->program)
        use_program(holder, holder->settings->program);
    vector_each(process, &arguments->processes)
        if (!session_add_process(holder->session, *process, error))
            return false;
    if (holder->settings->shell) // its input and its Ctrl-C are not for a launched command
        leave_job();
    vector_each(command, &arguments->launches)
        if (!session_launch(holder->session, *command, &holder->settings->command_mask, error))
            return false;
    go_into_background();
    return reporter_start(holder->reporter, error) && session_load(holder->session, error) &&
           (holder->program || compile_for_targets(holder, error)) &&
           session_match(holder->session, error);
}

static void announce(const struct holder *holder)
{
    const bool job = holder->settings->job;
    if (job || arguments_have_only_uprobes(holder->arguments) ? holder->arguments->options.quiet
                                                              : holder->program->options.quiet)
        return;
    if (job)
        announce_job(holder->session, holder->reporter);
    else
        announce_scripts(holder->session, holder->arguments, holder->reporter);
}

// Readable when the front says so, or when the holder itself is told to end.
static int watch_for_stop(int from_front, int *signals)
{
    sigset_t endings;
    sigemptyset(&endings);
    sigaddset(&endings, SIGINT);
    sigaddset(&endings, SIGTERM);
    *signals = signalfd(-1, &endings, SFD_CLOEXEC);
    const int either = epoll_create1(EPOLL_CLOEXEC);
    struct epoll_event readable = {.events = EPOLLIN};
    epoll_ctl(either, EPOLL_CTL_ADD, from_front, &readable);
    epoll_ctl(either, EPOLL_CTL_ADD, *signals, &readable);
    return either;
}

static bool trace(struct holder *holder, struct error *error)
{
    const struct holder_settings *settings = holder->settings;
    SCOPED_FD int signals = -1;
    SCOPED_FD int stop = watch_for_stop(settings->stop, &signals);
    if (!holder->program->clauses.count && !settings->shell)
        return error_set(error, "no probes matched: the script has no clause");
    if (stop < 0)
        return error_set_errno(error, "cannot start");
    if (!session_arm(holder->session, error))
        return false;
    announce(holder);
    reporter_begin_consuming(holder->reporter, holder->program, holder->engine,
                             session_namer(holder->session));
    if (settings->shell)
        shell_run(&(struct shell_parts){settings, holder->session, holder->program, holder->engine,
                                        holder->reporter},
                  stop);
    else
        session_run(holder->session, holder->arguments->duration, stop);
    return true;
}

static bool front_is_alive(const struct holder_settings *settings)
{
    char byte;
    return recv(settings->stop, &byte, sizeof byte, MSG_DONTWAIT | MSG_PEEK) != 0;
}

static int run(struct holder *holder)
{
    const struct holder_settings *settings = holder->settings;
    const bool lists = holder->arguments->command == COMMAND_LIST;
    SCOPED_TEXT struct text listing = {0};
    struct error error;
    bool ok = start(holder, &error);
    if (ok && lists)
        list_probes(holder->session, holder->arguments, &listing);
    else if (ok && !holder->arguments->compile_only)
        ok = trace(holder, &error);
    if (!ok && holder->arguments->processes.count == 1 && !holder->arguments->launches.count)
        session_blame_exit(holder->session, &error);
    if (!ok)
        reporter_post(holder->reporter, error.text);
    ok &= session_end(holder->session);
    const int status = reporter_finish(holder->reporter, &listing);
    if (front_is_alive(settings))
        session_signal_launched(holder->session, SIGTERM);
    if (!ok)
        return STATUS_FAILURE;
    return status == STATUS_OK && settings->job ? session_launched_status(holder->session) : status;
}

int holder_run(const struct holder_settings *settings)
{
    const struct arguments *arguments = settings->script->arguments;
    struct holder holder = {settings, arguments, .reporter = reporter_create(settings)};
    const struct session_settings session_settings = {
        .follow = arguments->follow,
        .trust_seccomp = arguments->trust_seccomp,
        .only_lists = arguments->command == COMMAND_LIST,
        .debug_directories = arguments->debug_directories,
        .shows_prototypes = arguments->command == COMMAND_LIST && arguments->verbose,
        .hides_script = settings->job != NULL,
        .ledger = settings->ledger,
        .notify = notify,
        .context = holder.reporter,
    };
    struct error error;
    int status = STATUS_FAILURE;
    if ((holder.session = session_create(&session_settings, &error))) {
        status = run(&holder);
        session_destroy(holder.session);
    } else {
        reporter_post(holder.reporter, error.text);
    }
    reporter_destroy(holder.reporter);
    if (holder.engine)
        engine_destroy(holder.engine);
    if (holder.program != settings->program)
        program_destroy(holder.program);
    return status;
}
