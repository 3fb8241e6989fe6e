// Checks the next plans against a held process, for what the files could not show.
#pragma once

#include "trace/patching/resumers.h"

// Whether some thread would resume inside a new jump. With `avoid`, the images concerned are to be
// planned again so that it will not.
bool conflicts_with_resumers(struct process *process, struct resumers *resumers, bool avoid);
// Bars the sites whose bytes are not those of the file, and returns whether there were any.
bool conflicts_with_code(struct process *process);
