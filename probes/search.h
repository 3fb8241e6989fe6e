// Finds modules and functions by the names that people write.
#pragma once

#include "base/arena.h"
#include "probes/provider.h"

// An empty pattern matches anything, and any pattern matches its own text.
bool pattern_matches(const char *pattern, const char *name);
bool pattern_is_wild(const char *pattern);

// By "a.out", file name, soname, either of those up to a dot, or path; or a glob of any.
bool search_module(const struct scope *scope, const char *pattern);

struct function_match {
    const struct function *function;
    const char *name; // as it is shown
    const char *note; // see struct point
};

struct function_search {
    VECTOR(struct function_match) matches; // by address, each function once
    struct arena names;
};

#define SCOPED_SEARCH SCOPED(search_deinit)

void search_functions(const struct scope *scope, const char *pattern,
                      struct function_search *search);
void search_deinit(struct function_search *search);
