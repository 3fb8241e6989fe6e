// Stacks with weights, and the formats that show them.
#pragma once

#include "base/text.h"

struct profile;

// Names are raw text from the target. The profile copies them.
struct profile_frame {
    const char *function;
    const char *module, *file; // or NULL
    unsigned line;             // or 0
};

enum profile_unit { UNIT_COUNT, UNIT_NANOSECONDS, UNIT_BYTES };

struct profile_column {
    const char *field; // in jsonl
    const char *name;  // in pprof and in headings
    enum profile_unit unit;
};

// It must outlive the profile. The first column is the weight, in formats that show only one.
struct profile_kind {
    const char *type; // in jsonl
    const char *title;
    const struct profile_column *columns;
    size_t column_count;
};

struct profile_view {
    const char *format; // one of profile_formats
    bool by_line;       // frames of one function differ if their lines do
    size_t top;         // rows of the text table; 0 for the usual number
    uint64_t period;    // nanoseconds that a sample stands for, or 0
    uint64_t duration;  // of the whole profile, or 0
};

// text, jsonl, folded, svg and pprof, and then NULL.
extern const char *const profile_formats[];

struct profile *profile_create(const struct profile_kind *kind);
void profile_destroy(struct profile *profile);
// The innermost frame is first. Equal stacks are merged. There is a value for each column.
void profile_add(struct profile *profile, const struct profile_frame *frames, size_t count,
                 const int64_t *values);
void profile_write(const struct profile *profile, const struct profile_view *view,
                   struct text *out);
