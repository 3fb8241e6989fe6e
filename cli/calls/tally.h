// Figures for each function: the rows of `sonde stats`. Its size does not grow with the calls.
#pragma once

#include "cli/calls/call.h"

struct tally;

struct tally *tally_create(void);
void tally_destroy(struct tally *tally);
// Forgets every row.
void tally_clear(struct tally *tally);

// Adds one call, and not its children. `has_failed` says that an --error held for it.
void tally_add_call(struct tally *tally, const struct call *call, bool has_failed);

// text, jsonl, folded and svg, and then NULL.
extern const char *const tally_formats[];

// Appends the rows, the greatest self time first.
void tally_print(const struct tally *tally, const char *format, struct text *out);
