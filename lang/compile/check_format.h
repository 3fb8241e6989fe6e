// Formats, checked against the values that they print.
#pragma once

#include "lang/compile/functions.h"

// The format in the call's first argument, which must be a constant.
const struct format *check_format_text(const struct call_site *site);
// Checks the call's other arguments against the format, and returns them as they are recorded.
expression_list check_format_arguments(const struct call_site *site, const struct format *format);
// For printa(), whose plain conversions take the keys.
void check_format_keys(struct compiler *compiler, const char *at, const struct format *format,
                       const struct aggregation *aggregation);
