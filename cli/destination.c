#include "cli/destination.h"

#include "cli/channel.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/ioctl.h>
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

struct screen_size screen_size_of(int file)
{
    enum { USUAL_ROWS = 24, USUAL_COLUMNS = 80 };
    struct winsize size;
    if (ioctl(file, TIOCGWINSZ, &size) != 0)
        return (struct screen_size){0};
    return (struct screen_size){size.ws_row ? size.ws_row : USUAL_ROWS,
                                size.ws_col ? size.ws_col : USUAL_COLUMNS};
}
