// $1, $$1, $target and the other macros.
#pragma once

#include "lang/compile/names.h"

// Completes a token that starts with $.
void macro_read(struct compiler *compiler, const struct input *input, struct token *token);
// The text from `at` to `end`, with its macros replaced. $target stands for every traced process
// and so has no text: it is dropped where it ends a provider's name, and is an error elsewhere.
char *macro_expand(struct compiler *compiler, const struct input *input, const char *at,
                   const char *end);
// Fails if the last argument has gone unused.
void macro_check_arguments(struct compiler *compiler);
