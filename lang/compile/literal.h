// Numbers, characters and strings.
#pragma once

#include "lang/compile/names.h"

// Both complete a token of which only `at` is set.
void literal_read_number(struct compiler *compiler, struct token *token);
void literal_read_quotation(struct compiler *compiler, struct token *token);

// Makes the token the integer that `text` starts with, and returns where that ends.
const char *literal_integer(struct compiler *compiler, const char *text, struct token *token);
// Replaces escape sequences, and updates the length.
char *literal_unescape(struct compiler *compiler, const char *text, size_t *length);
