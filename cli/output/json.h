// Writes JSON straight into a text, which costs far less for each record than building objects.
#pragma once

#include "base/text.h"

// NULL is null.
void json_append_string(struct text *out, const char *string);

// These add to an object that has a member already. A key is sonde's own, and is not escaped.
void json_put_key(struct text *out, const char *key);
void json_put_string(struct text *out, const char *key, const char *string);
// UINT64_MAX stands for what is not known, and is null.
void json_put_figure(struct text *out, const char *key, uint64_t figure);
// Adds nothing unless it is set.
void json_put_flag(struct text *out, const char *key, bool is_set);
