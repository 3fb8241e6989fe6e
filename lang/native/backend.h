// What native.c asks of each processor's code generator, and what it keeps for it.
#pragma once

#include "lang/native/image.h"
#include "lang/native/native.h"
#include "lang/native/shortcut.h"

// Where the things that code refers to are, in the target.
struct linkage {
    const struct layout *layout;
    struct runtime_env env;
    uint64_t image, trampoline, env_address, waiting_table;
};

// An array in the shared code, with room to grow. One that is outgrown is left behind.
struct code_array {
    uint64_t address;
    size_t room, size, linked; // in bytes
};

struct native {
    const struct engine *engine;
    struct range general_path; // empty until it has been emitted
    struct linkage linkage;
    VECTOR(struct range) routines; // where the clauses' code is
    VECTOR(struct clause_code) clauses;
    VECTOR(struct shortcut) shortcuts; // by clause index
    struct code_array clause_table, aggregation_table, env_table;
    struct backend *backend;
};

// Returns the table's address.
void *code_array_resize(struct code_array *table, struct assembler *as, size_t size);
bool code_array_link(struct code_array *table, const void *items, struct code_writer writer);
// Whether the address is in the general path or in a clause's routine.
bool native_is_general(const struct native *native, uint64_t pc);

// The copy of NULL is a new one.
struct backend *backend_copy(const struct backend *backend);
void backend_destroy(struct backend *backend);

// Emits the way from a hook's body into the image and back, and completes the linkage.
void backend_emit_entry(struct native *native, struct assembler *as);
// Compiles a routine to a function that takes a context, as C would, and returns its address.
// The image must be within reach.
uint64_t routine_emit(struct assembler *as, const struct linkage *linkage,
                      const struct routine *routine);
bool backend_link(struct native *native, struct code_writer writer);

// These two are only for hooks that may be fast, whose probes have all their clauses.
void backend_prepare(struct native *native, struct assembler *shared, const struct hook *hook);
struct tier_choice backend_tier(const struct native *native, const struct hook *hook);

void backend_emit_body(const struct native *native, struct assembler *as, const struct hook *hook,
                       unsigned stack_shift, bool may_be_fast);
// The body of a HOOK_CALL_ENTRY or a HOOK_CALL_RETURN. It picks the case for the call's number, and
// gives that an ordinary body, of whichever tier suits it.
void backend_emit_system_call(const struct native *native, struct assembler *as,
                              const struct hook *hook, unsigned stack_shift);

// Where a thread goes on that has faulted in a fast path's reading of the target; otherwise 0.
uint64_t backend_escape(const struct native *native, uint64_t pc);
// For a thread that has faulted anywhere else: has it give up its hook.
void backend_abandon(const struct native *native, uint64_t block, struct registers *registers);
