// Heap allocation that does not return NULL, and guards that release at the end of a scope.
// Running out of memory aborts. That is a crash like any other: the surviving one of sonde's two
// processes restores the target.
#pragma once

#include "base/util.h"

#include <stdio.h>

void *memory_zeroed(size_t size) __attribute__((returns_nonnull));
void *memory_resize(void *memory, size_t count, size_t size) __attribute__((returns_nonnull));
void *memory_copy(const void *source, size_t size) __attribute__((returns_nonnull));
char *memory_copy_string(const char *string) __attribute__((returns_nonnull));

#define SCOPED(release) __attribute__((cleanup(release)))
#define SCOPED_MEMORY SCOPED(release_memory)
#define SCOPED_FD SCOPED(release_fd)
#define SCOPED_FILE SCOPED(release_file)

void release_memory(void *pointer_to_pointer);
// Closes a descriptor unless it is negative, sets it to -1, and preserves errno.
void release_fd(int *fd);
void release_file(FILE **file);
