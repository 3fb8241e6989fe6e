// Aggregations: the statements that feed them, and the actions that name them.
#pragma once

#include "lang/compile/functions.h"

// The @name in `@name` or `@name[keys]`; else NULL.
const struct node *aggregation_named_by(const struct node *node);
// An assignment to an aggregation.
check_function check_aggregating;
// Gives the action the aggregations that the call's arguments `first` to `end` name.
void aggregations_attach(const struct call_site *site, size_t first, size_t end,
                         struct action *action);
// An action may come before the statement that defines its aggregation, so they are compared last.
void aggregations_check_uses(struct compiler *compiler);
