// Conversions between types.
#pragma once

#include "lang/compile/expression.h"

// The type that arithmetic on the value is done in: C's integer promotion.
const struct type *promoted_type(const struct expression *value);
// C's usual arithmetic conversions, of two integers.
const struct type *common_type(const struct expression *left, const struct expression *right);

// An integer as an operand of arithmetic in `type`. Unlike convert(), it leaves an int uncut.
const struct expression *convert_operand(struct compiler *compiler, const struct expression *value,
                                         const struct type *type);
// The value as it is stored or recorded in its own type.
const struct expression *convert_exact(struct compiler *compiler, const struct expression *value);
// Text as a string. A pointer's characters are copied, so that a bad pointer faults here.
const struct expression *convert_to_string(struct compiler *compiler,
                                           const struct expression *value);
// Text as the address of characters that end with a NUL. It is copied only if it might lack one.
const struct expression *convert_to_characters(struct compiler *compiler,
                                               const struct expression *value);
// An array or a string as a pointer to its first element. Anything else stays as it is.
const struct expression *convert_to_pointer(struct compiler *compiler,
                                            const struct expression *value);
// Fails if a pointer to the place would point to a copy of it.
void require_addressable(struct compiler *compiler, const struct expression *place);

// Whether one is an integer and the other a pointer of the target's. These mix, so that `retval`
// and `arg0` can be compared, and can share a variable or a key, with debug information or without.
bool is_target_word(const struct expression *value, const struct type *type);

// As in an assignment. Returns NULL if D does not allow it.
const struct expression *convert_if_possible(struct compiler *compiler,
                                             const struct expression *value,
                                             const struct type *type);
// `what` is like "key #2 of @a".
const struct expression *convert(struct compiler *compiler, const struct expression *value,
                                 const struct type *type, const char *what);
_Noreturn void reject_conversion(struct compiler *compiler, const struct expression *value,
                                 const char *wanted, const char *what);
const struct expression *convert_by_cast(struct compiler *compiler, const char *at,
                                         const struct expression *value, const struct type *type);
