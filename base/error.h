// A function that can fail returns false or NULL and leaves a message for the user in an error.
// Messages name the cause and the remedy, start in lower case, and have no "sonde: " prefix.
#pragma once

#include "base/util.h"

struct error {
    char text[2048];
};

// All three return false, so that a caller can `return error_set(...)`.
bool error_set(struct error *error, const char *format, ...) PRINTF_LIKE(2, 3);
// Appends ": " and the text of errno, which it preserves.
bool error_set_errno(struct error *error, const char *format, ...) PRINTF_LIKE(2, 3);
// Puts context in front of the present message.
bool error_prefix(struct error *error, const char *format, ...) PRINTF_LIKE(2, 3);
