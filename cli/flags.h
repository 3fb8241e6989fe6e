// The options of scripts, some of which subcommands share, and what each does to the arguments.
#pragma once

#include "cli/arguments.h"

struct parser {
    struct arguments *arguments;
    struct error *error;
    char *const *next; // the words not yet read, up to a NULL
    VECTOR(const struct flag *) given;
};

struct flag {
    const char *name;
    const char *value_name; // NULL if it takes no value
    bool (*apply)(struct parser *parser, const struct flag *flag, const char *value);
    const char *text; // for `apply`
    size_t number;    // likewise
    unsigned shared;  // the subcommands that take it have one of these
    bool is_hidden;   // from completion
};

// Ends with a zeroed one.
extern const struct flag flags[];

const struct flag *flag_find(const char *name);
// A NULL subcommand stands for a script.
static inline bool flag_suits(const struct flag *flag, const struct subcommand *subcommand)
{
    return !subcommand || flag->shared & subcommand->takes;
}

// `value` is NULL when none was given.
bool flag_apply(struct parser *parser, const struct flag *flag, const char *value);
// Returns what stands before the first =. The value is NULL if there is none.
const char *flag_split(struct parser *parser, const char *text, const char **value);
