// The prompt's history, kept in $XDG_STATE_HOME/sonde/history.
#pragma once

// Returns the file's path, which the caller frees, or NULL if there can be no file.
char *history_open(void);
// Each line is saved as it is typed, so that a kill loses none. The path may be NULL.
void history_remember(const char *path, const char *line);
