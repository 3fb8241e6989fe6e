// Probe descriptions.
#pragma once

#include "lang/compile/lexer.h"

// The end of the description that starts at `at`, or `at` if none does.
const char *description_scan(const struct input *input, const char *at);
struct description description_parse(struct compiler *compiler, const struct input *input,
                                     const char *at, const char *end);
