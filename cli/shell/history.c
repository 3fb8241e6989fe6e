#include "cli/shell/history.h"

#include "base/text.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include <readline/history.h>

enum { LINES_KEPT = 2000 };

// The XDG specification has relative paths ignored.
static bool find_path(struct text *path)
{
    const char *state = getenv("XDG_STATE_HOME"), *home = getenv("HOME");
    if (state && *state == '/')
        text_printf(path, "%s/sonde/history", state);
    else if (home && *home == '/')
        text_printf(path, "%s/.local/state/sonde/history", home);
    return path->length;
}

static bool create(char *path)
{
    for (char *slash = path; (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        mkdir(path, S_IRWXU);
        *slash = '/';
    }
    SCOPED_FD int file = open(path, O_WRONLY | O_CREAT | O_NONBLOCK | O_CLOEXEC, S_IRUSR | S_IWUSR);
    struct stat status;
    return file >= 0 && fstat(file, &status) == 0 && S_ISREG(status.st_mode);
}

char *history_open(void)
{
    SCOPED_TEXT struct text path = {0};
    using_history();
    if (!find_path(&path) || !create(path.bytes))
        return NULL;
    history_truncate_file(path.bytes, LINES_KEPT);
    read_history(path.bytes);
    return memory_copy_string(path.bytes);
}

void history_remember(const char *path, const char *line)
{
    const HIST_ENTRY *last = history_get(history_base + history_length - 1);
    if (!line[strspn(line, " \t")] || (last && strcmp(last->line, line) == 0))
        return;
    add_history(line);
    if (path)
        append_history(1, path);
}
