// The modules that a process has mapped, as /proc shows them. That needs no help from the loader,
// and is true of static programs too.
#pragma once

#include "trace/state.h"

// Adds the new ones, and marks those that have been unloaded.
void images_scan(struct process *process);
// False while the loader says that it is adding or removing libraries.
bool images_are_consistent(struct process *process);
bool images_have_loader(const struct process *process);

struct image *images_at(const struct process *process, uint64_t address);
// The installed patch whose site holds the address.
struct patch *images_patch_at(const struct process *process, uint64_t address);

// The function that starts exactly at a link-time address, or at the symbol of that name; or NULL.
const struct function *image_function_starting(const struct image *image, uint64_t address);
const struct function *image_function_named(const struct image *image, const char *name);
bool image_is_libc(const struct image *image);
void image_destroy(struct image *image);
