// From a place as it is typed at the prompt to a probe description.
#pragma once

#include "base/error.h"
#include "base/text.h"
#include "probes/provider.h"
#include "trace/session.h"

// `f` and `module:f` are a function's entry; `f:return`, `f+0x1c` and `file.c:42` are as they look.
// A description is left as it is.
bool place_describe(const char *place, struct text *description, struct error *error);
// Tells of each point that the place names. Fails, saying why, if there is none.
bool place_each_point(struct session *session, const char *place, point_callback *found,
                      void *context, struct error *error);
