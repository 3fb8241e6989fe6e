// What the runtime needs in assembly inside a target. Each processor has an image/access.c.
#pragma once

#include "lang/runtime/host.h"

#define HIDDEN __attribute__((visibility("hidden")))

// A value of 2, 4 or 8 bytes is read in one piece. All give 0 through guard_failed.
HIDDEN bool guarded_copy(void *to, uint64_t from, size_t size);
HIDDEN uint64_t guarded_thread_pointer(void);
HIDDEN uint64_t guarded_word(uint64_t address);

// Returns a negative errno on failure. The sixth argument is 0.
int64_t system_call(int64_t number, uint64_t a, uint64_t b, uint64_t c, uint64_t d, uint64_t e);

// The vector registers still hold the thread's own values, since probe code has no use for them.
void target_read_vectors(uint64_t (*words)[VECTOR_WORDS]);
void target_write_vectors(uint64_t (*words)[VECTOR_WORDS]);

// Each does all of a long run, or else returns false and leaves it to a loop.
bool target_copy_long(void *to, const void *from, size_t size);
bool target_fill_long(void *to, int byte, size_t size);
