// The functions that allocate and free, and the D that follows them.
#pragma once

#include "base/text.h"
#include "trace/session.h"

// Whether any target now has a function that allocates.
bool allocators_are_present(struct session *session);
void allocators_write_clauses(struct text *script);
