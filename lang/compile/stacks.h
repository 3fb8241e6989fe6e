// ustack(), and the functions that name an address.
#pragma once

#include "lang/compile/functions.h"

extern const struct function_table stack_table;

// How many frames a stack of the type can have, not counting its mark.
uint64_t stack_type_frames(const struct type *type);
// The same stack in another stack type, cut if need be.
const struct expression *stack_resize(struct compiler *compiler, const struct expression *stack,
                                      const struct type *type);
// What uaddr() gives for the address.
const struct expression *stack_locate(struct compiler *compiler, const struct expression *address);
// Call for a value that the script names, in case it is ucaller or ustackdepth.
void stack_note_use(struct compiler *compiler, const struct expression *value);
