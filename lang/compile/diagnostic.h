// Positions in the sources, and errors that point at them.
#pragma once

#include "lang/compile/compiler.h"

struct location {
    const char *file; // NULL for the script itself
    int line;
    const char *line_start;
};

// Copies the source and indexes its lines.
struct input *input_add(struct compiler *compiler, const struct source *source, size_t index);
// Gives the line after the one at `at` a new number, and unless `file` is NULL a new file.
void input_mark_line(struct compiler *compiler, struct input *input, const char *at, int line,
                     const char *file);
struct location input_locate(const struct input *input, const char *at);

// These end the compilation.
_Noreturn void fail(struct compiler *compiler, const char *at, const char *format, ...)
    PRINTF_LIKE(3, 4);
_Noreturn void fail_in_source(struct compiler *compiler, const struct source *source,
                              const char *message);
// Passes on the error of a compiler_try().
_Noreturn void fail_as_reported(struct compiler *compiler, const struct error *error);
