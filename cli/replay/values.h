// The arguments, result and tags of a saved call.
#pragma once

#include "base/arena.h"
#include "cli/calls/call.h"
#include "cli/replay/record.h"

void values_read(struct call *call, struct saved_record *record, struct arena *arena);
