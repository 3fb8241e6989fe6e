// A record's body, taken apart into its actions. A zeroed one is ready, and can be used again.
#pragma once

#include "cli/output/field.h"
#include "lang/records.h"

// One action, with the fields that its kind has.
struct step {
    const struct action *action;
    const struct field *fields;
};

struct steps {
    VECTOR(struct step) list;
    VECTOR(struct field) fields;
};

// Returns false if the body is not one that the program could have made.
bool steps_decode(struct steps *steps, const struct program *program, const struct record *record);
void steps_deinit(struct steps *steps);
