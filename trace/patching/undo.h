// Takes out of a held process everything that its journal lists. Detaching, stripping a forked
// child and repairing are all this. The journal may be stale or forged, so each entry is checked
// against the process first.
#pragma once

#include "trace/patching/journal.h"

// Restores the entries of one kind.
void undo_bytes(const struct process *process, const struct text *journal, enum journal_kind kind);

// Fails if some of sonde's memory had to stay.
bool undo_process(struct process *process, bool keep_globals, struct error *error);
