// Lines that start with #. They are read before anything else, so that an option holds for the
// whole compilation wherever it is set. The lexer then takes them for blanks.
#pragma once

#include "lang/compile/compiler.h"

void directives_apply(struct compiler *compiler, struct input *input);
// Fails if `#pragma D attributes` or `binding` has named something that was never declared.
void directives_check_subjects(struct compiler *compiler);
// What `#pragma pack` says at that position, or 0.
uint64_t directives_alignment_limit(const struct input *input, const char *at);
