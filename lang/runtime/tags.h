// annotate(). A call shares its parent's set of tags until it sets one, and then has a copy. The
// parent's cannot change meanwhile, since only the innermost call is ever tagged.
#pragma once

#include "lang/runtime/context.h"

// For a call that `owns_tags`.
void tags_release(struct context *context, struct open_call *call);
