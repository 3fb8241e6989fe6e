// Walks of the firing thread's stack.
#pragma once

#include "lang/runtime/context.h"
#include "lang/runtime/unwind.h"

struct unwinder stack_unwinder(struct context *context);
// For a context that has a site.
void stack_begin(struct context *context, const struct unwinder *unwinder,
                 struct unwind_cursor *cursor);
