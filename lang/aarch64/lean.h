// Lean code does the usual case of a struct hook_work whose clauses only calculate, read the clock,
// use variables that are words, and aggregate. Such a clause can neither fault nor make a record.
//
// A hook's body calls it as it would the trampoline. It saves only the registers that steps change,
// and runs with the stack pointer at the block. First it sees to the call's frame or its node in a
// call tree. If anything is unusual there it bails out to the trampoline, having changed nothing.
// After that it always finishes, so no effect is ever postponed or taken back.
#pragma once

#include "base/map.h"
#include "lang/aarch64/writer.h"

// The lean code of one address space.
struct lean_paths {
    // What all of it shares.
    struct range shared;
    uint64_t leave, last_return, bail_out, aggregate;

    struct map entries, obstacles; // by work_hash(); where there is an obstacle there is no entry
    VECTOR(struct range) code;     // each starts at its entry
    struct map stack_reads;        // the addresses of instructions that bail out if they fault
    size_t size;
};

void lean_unshare(struct lean_paths *paths);
void lean_deinit(struct lean_paths *paths);

// The trampoline must have been emitted.
void lean_emit_shared(struct lean_paths *paths, struct assembler *as,
                      const struct linkage *linkage);
void lean_prepare(struct lean_paths *paths, struct assembler *as, const struct linkage *linkage,
                  const struct hook *hook);
// For a hook that has been prepared. The entry is 0 if it has no lean code.
uint64_t lean_entry(const struct lean_paths *paths, const struct linkage *linkage,
                    const struct hook *hook);
struct tier_choice lean_tier(const struct lean_paths *paths, const struct linkage *linkage,
                             const struct hook *hook);

// Whether a thread there has its way back in x30, and not in its block.
bool lean_is_linked(const struct lean_paths *paths, uint64_t pc);
// Has a thread that has faulted give up its hook. Fails if it is not in lean code.
bool lean_abandon(const struct lean_paths *paths, const struct linkage *linkage, uint64_t block,
                  struct registers *registers);

// The rest is for lean.c and lean_frames.c.

struct lean_writer {
    struct writer writer;
    const struct lean_paths *paths;
    const struct hook_work *work;
    const struct clause_run *run; // the present one
    const struct step *step;      // likewise
    bool keeps_timestamp;         // in the context, where it is 0 until the clock has been read
    jump_vector bail_outs;
    uint64_t stack_read;  // the address of the one that reads a caller's frame, or 0
    const char *obstacle; // set if the code must be thrown away
};

// Leaves clock_read() in x0. Changes LEFT and RIGHT.
void lean_emit_clock(struct lean_writer *lean);
// Loads the id of one of the site's probes.
void lean_emit_probe(const struct lean_writer *lean, enum reg to, uint32_t index);

// These come before and after the clauses. Only the first may bail out.
void lean_begin_frames(struct lean_writer *lean);
void lean_end_frames(struct lean_writer *lean);
// As call_tree_fact(). Fails, having emitted nothing, if lean code does not know it.
bool lean_emit_tree_fact(const struct lean_writer *lean, uint64_t fact);
