// Values that take several lines.
#pragma once

#include "cli/output/field.h"

// A hex dump, after a newline and a heading.
void dump_bytes(struct text *out, const uint8_t *bytes, size_t size);
// What print() shows: a line for each part that is not zero, and "..." where the bytes run out.
void dump_typed(struct text *out, const struct field *value);
