// The modules that a process has mapped, as /proc shows them, which is true of static programs too.
// The loader's list adds those whose code has been moved to anonymous or huge pages. An image that
// has been unloaded is only marked, and stays in the list until its patches have been forgotten.
#pragma once

#include "trace/plan/planner.h"
#include "trace/process/process.h"

// A module as one process has it.
struct image {
    struct module *module;
    uint64_t bias, device, inode;
    struct range reach;                 // the part that its stubs must be near
    struct range extent, padding;       // in the process; the padding is executable and unused
    uint64_t text_address, text_offset; // in the process and the file: how it is recognised
    bool is_executable, is_loader, is_vdso;
    bool is_permanent; // it cannot be unloaded
    bool is_copy;      // a second mapping of a part of another image's code
    bool is_gone, has_leak_check;
    const struct function *loader_hook; // which the loader calls when its list changes; or NULL
    struct patch_spec spec;
    struct plans plans;
    struct data_registry registry; // a child inherits what is plain in it
};

// Adds the new ones, and marks those that have been unloaded.
void images_scan(struct process *process);
// Frees those that are gone, or all of them after an exec. Returns how many.
size_t images_drop(struct process *process, bool drops_all);
// Gives a new child its parent's, in the same order, with their specs and installed plans.
void images_inherit(struct process *child, const struct process *parent);
// Takes that back.
void images_disown(struct process *process);
// False while the loader says that it is adding or removing libraries.
bool link_map_is_consistent(const struct process *process);
// Whether the loader lists the image, and has yet to relocate it.
bool image_awaits_loader(const struct process *process, const struct image *image);
bool images_have_loader(const struct process *process);
// The program has just come, and may have no need to hear of libraries.
void images_review_loader(struct process *process);

struct image_traits {
    struct process *process;          // once it has been scanned
    bool has_leak_check, uses_ptrace; // any image has ever brought LeakSanitizer, or that call
    bool has_race_detector;           // or ThreadSanitizer
};

const struct image_traits *images_of(const struct process *process);

// Whether the script has probes for it, or sonde must at least see its leak check coming.
bool process_needs_patches(const struct process *process);

struct image *images_at(const struct process *process, uint64_t address);
// The installed patch whose site holds the address.
struct patch *images_patch_at(const struct process *process, uint64_t address);

// The function that starts exactly at a link-time address, or at the symbol of that name; or NULL.
const struct function *image_function_starting(const struct image *image, uint64_t address);
const struct function *image_function_named(const struct image *image, const char *name);
bool image_is_libc(const struct image *image);
// Likewise, or a static program.
bool image_has_c_library(const struct image *image);
