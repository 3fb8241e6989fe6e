#include "cli/standalone.h"

#include "cli/channel.h"

static void notify(void *context, const char *message)
{
    (void)context;
    message_print("%s", message);
}

struct session *standalone_session(const string_vector *debug_directories)
{
    struct session_settings settings = {.ledger = -1, .notify = notify};
    struct error error;
    sigset_t all;
    sigfillset(&all);
    signal(SIGCHLD, SIG_DFL);
    sigprocmask(SIG_BLOCK, &all, NULL);
    if (debug_directories)
        settings.debug_directories = *debug_directories;
    struct session *session = session_create(&settings, &error);
    if (!session)
        message_print("%s", error.text);
    return session;
}

bool standalone_is_interrupted(void)
{
    static const int endings[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT};
    sigset_t pending;
    sigpending(&pending);
    for (size_t i = 0; i < COUNT_OF(endings); i++) {
        struct sigaction action; // a blocked signal is pending even if it is ignored, as by nohup
        if (sigismember(&pending, endings[i]) && sigaction(endings[i], NULL, &action) == 0 &&
            action.sa_handler != SIG_IGN)
            return true;
    }
    return false;
}
