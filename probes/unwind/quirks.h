// Mends what compilers and linkers leave out of their unwind information, or get wrong in it. Each
// processor has its own implementation.
#pragma once

#include "probes/elf/go.h"
#include "probes/unwind/rules.h"

// A register that has been popped is still said to be in its slot. That lies below the stack
// pointer, where a copy of the stack does not reach.
void quirks_forget_popped(const struct frame_rules *before, struct frame_rules *after);
// Adds the rows that are missing or wrong within one that has just been added.
void quirks_split_row(struct rule_set *set, struct range row, const struct frame_rules *rules);
// gcc describes the last two instructions of a retpoline within a function as if there were no
// frame, and leaves that rule in force. If the row starts at them, this adds their true rule and
// returns the address after them, where `before` holds again. Otherwise it returns 0.
uint64_t quirks_mend_retpoline(struct rule_set *set, struct range row,
                               const struct frame_rules *before, const struct frame_rules *rules);
// Adds rules for a section that the linker or the C library's start files made, and did not
// describe.
void quirks_add_section(struct rule_set *set, const struct section *section);

// The functions by which a Go thread leaves a goroutine for its system stack leave a frame pointer
// that leads into a goroutine which is by then parked, or running on another thread. This adds all
// the rules of such a function, and returns false for any other.
bool quirks_add_go_switch(struct rule_set *set, const struct go_table *table,
                          const struct go_function *function);
// Where a function of Go has things, once it has moved the stack pointer so far.
struct frame_rules quirks_go_rules(const struct go_function *function, int64_t frame_size);
