// The code that sonde maps into a process: stubs near each module, and shared code for the runtime
// and the clauses. This maps it, emits it, and says what an address in it stands for. Code is
// written before any patch leads to it.
#pragma once

#include "trace/images/images.h"
#include "trace/patch/mapper.h"
#include "trace/patch/stub.h"

// All zero while the process has only breakpoints.
struct process_code {
    struct native *native;
    struct code_region *shared; // the runtime, the clauses and the parking code; it grows in place
    struct range park;
    VECTOR(struct code_region *) regions; // those of the stubs too
};

const struct process_code *code_of(const struct process *process);

// Whether the process has all that has been emitted for it.
bool code_is_all_written(const struct process *process);
// For a child that has inherited its parent's images; and to take that back.
void code_inherit(struct process *child, const struct process *parent);
void code_disown(struct process *process);

// Maps the shared code, and room for the stubs that are planned.
bool code_map(struct mapper *mapper);
// For a held process. Makes sure that the shared code is mapped up to that address.
bool code_extend_shared(struct process *process, uint64_t end, struct error *error);

// Gives each new jump of the next plans a stub, mapping more memory as needed.
bool code_emit(struct process *process, struct error *error);
// Does that for some of an image's patches, as far as there is room already. Nothing leads to the
// new code yet, so the process may be running.
void code_emit_ahead(struct process *process, const struct image *image, size_t first,
                     size_t count);
// How much to map near an image that needs stubs and has nowhere for them; or 0.
size_t code_room_lacking(const struct process *process, const struct image *image);
// For a held process: maps what code_emit_ahead will need for the image.
bool code_make_room(struct process *process, const struct image *image, struct error *error);
// For a held process: frees the stubs of a library that has been unloaded.
void code_forget_image(struct process *process, const struct image *image);

bool code_contains(const struct process *process, uint64_t address);
bool code_is_shared(const struct process *process, uint64_t address);
// The patch whose stub or twin holds the address, and which part that is; or NULL.
const struct patch *code_segment_at(const struct process *process, uint64_t address,
                                    struct stub_segment *segment);
// Changes an address in a stub to the same place in its twin, which is emitted on first use.
bool code_move_to_twin(struct process *process, uint64_t *address);
// Where in its stub the window's instruction at `original` is, before or after its hooks.
uint64_t code_resume_address(const struct process *process, const struct patch *patch,
                             uint64_t original, bool hooks_have_run);
// A thread at an island or a hop has done nothing yet, so it may as well be at the site. Other
// addresses are returned as they are.
uint64_t code_back_from_island(const struct process *process, uint64_t address);
