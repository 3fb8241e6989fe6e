#include "cli/destination.h"

#include "base/clock.h"
#include "cli/channel.h"
#include "cli/endings.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <unistd.h>

bool destination_open(struct destination *destination, const char *path)
{
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    *destination = (struct destination){STDOUT_FILENO, path ? path : "standard output", false};
    if (path)
        destination->file = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, S_IRUSR | S_IWUSR);
    if (destination->file < 0)
        message_print("cannot open %s for output: %s", path, strerror(errno));
    return destination->file >= 0;
}

void destination_close(struct destination *destination)
{
    if (destination->file > STDERR_FILENO)
        release_fd(&destination->file);
}

bool destination_write(struct destination *destination, struct text *text)
{
    const bool is_whole = write_fully(destination->file, text->bytes, text->length) == text->length;
    if (!is_whole && errno != EPIPE && !destination->has_failed) {
        message_print("cannot write to %s: %s", destination->name, strerror(errno));
        destination->has_failed = true;
    }
    text_truncate(text, 0);
    return is_whole;
}

// The signals are held back only meanwhile, so that one can still end a write that is blocked.
bool destination_wait(const struct destination *destination, uint64_t deadline)
{
    sigset_t endings, usual;
    endings_fill(&endings);
    sigprocmask(SIG_BLOCK, &endings, &usual);
    SCOPED_FD int signals = signalfd(-1, &endings, SFD_CLOEXEC | SFD_NONBLOCK);
    struct pollfd watched[] = {{signals, POLLIN, 0}, {destination->file, 0, 0}};
    int ready = 0;
    for (uint64_t now; ready <= 0 && (now = clock_now()) < deadline;) {
        const struct timespec timeout = clock_timespec(deadline - now);
        ready = ppoll(watched, COUNT_OF(watched), &timeout, NULL);
    }
    if (ready <= 0)
        sigprocmask(SIG_SETMASK, &usual, NULL);
    return ready <= 0;
}

bool destination_can_redraw(void)
{
    const char *kind = getenv("TERM");
    return isatty(STDOUT_FILENO) && !(kind && strcmp(kind, "dumb") == 0);
}

struct screen_size screen_size_of(int file)
{
    enum { USUAL_ROWS = 24, USUAL_COLUMNS = 80 };
    struct winsize size;
    if (ioctl(file, TIOCGWINSZ, &size) != 0)
        return (struct screen_size){0};
    return (struct screen_size){size.ws_row ? size.ws_row : USUAL_ROWS,
                                size.ws_col ? size.ws_col : USUAL_COLUMNS};
}
