// The user's libraries: files of declarations that are read before the scripts, each after those
// that it depends on.
#pragma once

#include "lang/compile/compiler.h"

typedef LIST(struct input *) input_list;

// Returns false if the compilation has no library of that name.
bool dependency_add(struct compiler *compiler, struct input *input, const char *name);
// There is an input for each of the compilation's libraries, and its directives have been applied.
void dependencies_parse(struct compiler *compiler, input_list libraries);
