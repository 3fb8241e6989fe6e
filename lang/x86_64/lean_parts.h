// What the parts of lean code share. Each may change all the working registers.
#pragma once

#include "lang/x86_64/generator.h"

// Leaves the thread's stack pointer in rcx. Changes nothing else.
void lean_emit_height(struct generator *generator);

#define IN_CALL(field) at_reg(R11, offsetof(struct open_call, field))

// Gives up unless an entry is usual. Describes its call in a spare node, which changes nothing.
void lean_tree_prepare(struct generator *generator);
// Opens that call. Leaves its handle in ecx, and its address in r11.
void lean_tree_open(struct generator *generator);
// Gives up unless this is a usual return of the innermost call. Sets its duration and self time, as
// of the clause's timestamp. Leaves its address in r11.
void lean_tree_expect(struct generator *generator);
// Leaves its address in r11.
void lean_tree_close(struct generator *generator);

// The most that a routine's record can take; or 0 if lean code cannot make it.
uint32_t lean_record_room(const struct settings *settings, const struct step *steps, size_t count);
// Queues the record, if one was started, for the site's first probe. It cannot give up.
void lean_record_publish(struct generator *generator, const struct clause *clause);
