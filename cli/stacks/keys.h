// Turns the stacks that a script has used as keys into the frames of a profile.
#pragma once

#include "cli/output/field.h"
#include "cli/stacks/profile.h"
#include "probes/stacks/namer.h"

// Adds the stack in a key's field, with a value for each of the profile's columns. A stack with no
// frames gets the one frame `if_empty`.
void profile_add_key(struct profile *profile, struct namer *namer, const struct field *stack,
                     enum name_detail detail, const char *if_empty, const int64_t *values);
