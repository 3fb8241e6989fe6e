// What -x, `#pragma D option` and setopt() set.
#pragma once

#include "base/error.h"

enum arming_mode { MODE_AUTO, MODE_JUMP, MODE_BREAKPOINT };

struct options {
    bool quiet, flowindent, destructive, zdefs, defaultargs, argref, rawbytes;
    bool aggsortkey, aggsortrev;
    uint64_t aggsortkeypos, aggsortpos, stackindent, printsize;
    uint64_t strsize;     // characters kept, not counting the NUL
    uint64_t bufsize;     // bytes of one thread's unread records
    uint64_t aggsize;     // bytes of one thread's unread aggregation rows
    uint64_t dynvarsize;  // bytes of associative arrays and self-> variables
    uint64_t scratchsize; // bytes that one clause may alloca() and copyin()
    uint64_t nspec, specsize;
    uint64_t switchrate, aggrate; // nanoseconds between reads of records and of aggregations
    enum arming_mode mode;
};

void options_init(struct options *options);
// `value` is NULL when none was given. With `running`, only options that setopt() may change.
bool options_set(struct options *options, const char *name, const char *value, bool running,
                 struct error *error);

// Parses "10s", "1.5ms" or "97hz" into nanoseconds. A bare number is taken to be in `default_unit`.
// A zero gives 0 in any unit.
bool options_parse_interval(const char *text, const char *default_unit, uint64_t *nanoseconds);
