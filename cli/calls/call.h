// Trees of calls, as `sonde calls` makes them and `sonde report` reads them back.
#pragma once

#include "base/text.h"

// A value that is not known, in any of the numbers below.
#define NOT_KNOWN UINT64_MAX

enum datum_kind {
    DATUM_UNKNOWN,  // optimised out, or unreadable: null
    DATUM_REDACTED, // never copied
    DATUM_NUMBER,   // `text` is a JSON number
    DATUM_STRING,   // `text` is raw bytes from the target
    DATUM_WORD,     // `text` is shown without quotes: a pointer in hex, an enumerator, nan
    DATUM_STRUCT,
    DATUM_ARRAY,
};

// An argument, a member, a result or a tag.
struct datum {
    const char *name; // NULL for an element or a result
    enum datum_kind kind;
    const char *text;
    bool is_cut; // a string or an array goes on
    const struct datum *members;
    size_t member_count;
};

enum outcome { OUTCOME_RETURNED, OUTCOME_UNWOUND, OUTCOME_OPEN };

struct call {
    uint64_t id; // from 1, and unique in a recording
    // A call with no parent whose `is_orphan` is set may have had one that was dropped.
    const struct call *parent, *first_child, *next_sibling;
    bool is_orphan, is_tail;
    uint32_t pid, tid;
    const char *module, *function;
    uint64_t start_ns; // since the Unix epoch
    uint64_t duration_ns, self_ns;
    enum outcome outcome;
    const struct datum *arguments, *tags;
    size_t argument_count, tag_count;
    const struct datum *result; // NULL if it has none
};
