#pragma once

#include "lang/runtime/context.h"

// The first call in a clause reads the clock.
uint64_t builtin_timestamp(struct context *context);
