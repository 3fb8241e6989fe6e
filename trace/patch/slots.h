// The slots in a process's executable padding, as a cache of the instructions under breakpoints.
//
// A thread sent into a slot is taken to be in it until its next stop. When few slots are free,
// threads are made to trap on leaving, which frees theirs at once.
#pragma once

#include "trace/images/images.h"
#include "trace/process/borrowed.h"

// A place in padding where the instruction under a breakpoint runs.
struct displaced_slot {
    uint64_t address;
    const struct image *image;
    uint8_t original[DISPLACED_MAX_LENGTH];
    struct instruction instruction; // its address is 0 while the slot is empty
    struct displaced code;
    uint64_t first_word; // of the code, which the target may wipe out by moving its own
    size_t users;        // threads that may still be in it
    uint64_t last_use;
};

struct slot_cache {
    VECTOR(struct displaced_slot *) slots;
    struct map by_site;
    size_t idle; // permanent ones that no thread can be in
    uint64_t clock;
    bool has_breakpoints; // in any plan so far, or in those of the parent that it is a copy of
};

const struct slot_cache *slots_of(const struct process *process);

void slots_inherit(struct process *child, const struct process *parent);
// For a process that will get SIGTRAP from ptrace's watchpoints, and so needs the same care.
void slots_expect_traps(struct process *process);

// Takes the padding that the planned breakpoints can use.
bool slots_provide(struct process *process, struct error *error);
// For an image that has been unloaded.
void slots_forget_image(struct process *process, const struct image *image);

bool slots_can_serve(const struct process *process, const struct instruction *instruction);
// Writes the instruction to a slot unless one has it.
struct displaced_slot *slots_find(struct process *process, const struct instruction *instruction);

void slots_enter(struct thread *thread, struct displaced_slot *slot);
// Likewise, and sets it up to run the instruction. It traps afterwards if it must, or has to.
void slots_send(struct thread *thread, struct displaced_slot *slot, bool must_trap);
// For a thread in the trapping form: gives back the register that was borrowed.
void slots_restore_register(struct thread *thread);
void slots_release(struct thread *thread);
void slots_release_if_left(struct thread *thread);
