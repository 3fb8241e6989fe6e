// The instructions at which a source line begins to run.
#pragma once

#include "probes/dwarf/inlined.h"

struct line_place {
    const char *file;
    int line;
    uint64_t address;
    struct instance *instance; // the function or inlined copy that the line belongs to
};

typedef VECTOR(struct line_place) line_place_vector;

// A file is named by any tail of its path, and both patterns may be globs. Control passes one place
// each time that a line runs, as nearly as the line table can tell.
void lines_find(struct debug_info *info, const char *file, const char *line,
                line_place_vector *places);
// Appends the lines of the file that have code, in no order and with repeats.
void lines_list(struct debug_info *info, const char *file, address_vector *lines);
// Appends the base name of each unit's own file.
void lines_list_files(struct debug_info *info, string_vector *files);
