// Machine code that does inside a target what engine_run_hook does outside it. Each processor's
// folder of lang/ has a generator behind backend.h.
//
// A hook's code is a short body inside its site's stub, and shared code (the runtime and the
// clauses) anywhere in the address space. None of it is writable, raises a signal by
// design, uses the thread's stack, or changes a vector register. The only system calls that it
// makes are those of native_system_calls().
#pragma once

#include "disasm/assembler.h"
#include "lang/engine/engine.h"
#include "lang/native/tier.h"

struct native; // what has been emitted into one address space

struct native *native_create(const struct engine *engine, uint64_t globals_address,
                             uint64_t arena_address);
// The address of its struct block_table.
uint64_t native_block_table(const struct native *native);
// For a copy of the address space.
struct native *native_copy(const struct native *native);
void native_destroy(struct native *native);

// Appends to `shared` whatever the hook needs that no earlier call has emitted: about 50 KB and the
// clauses the first time, and seldom anything after that unless the program has grown.
void native_prepare(struct native *native, struct assembler *shared, const struct hook *hook);
// Appends the clauses that the program has gained, if any hook has been prepared. Even a hook that
// is interpreted needs this, since it can leave a frame waiting for a return that is native.
void native_catch_up(struct native *native, struct assembler *shared);

struct code_writer {
    bool (*write)(void *context, uint64_t address, const void *bytes, size_t size);
    void *context;
};

// Fills in the tables by which shared code finds the clauses. Call it once what those two appended
// is in place, and before a thread runs. Fails if the writer does.
bool native_link(struct native *native, struct code_writer writer);

// Emits a prepared hook's body, whose layout does not depend on where it is. The guard before it
// has found the thread's live block, and lowered the stack pointer by `stack_shift`. The body may
// change the registers that the guard has saved, and keeps all else, flags included. It falls
// through at its end. It may hold data, and has no address of its own in it.
void native_emit_body(const struct native *native, struct assembler *as, const struct hook *hook,
                      unsigned stack_shift);

// The tier in which that body runs the hook.
struct tier_choice native_tier(const struct native *native, const struct hook *hook);

struct emitted_filter {
    uint64_t loads; // up to this address, it has changed no register
    // What its second part needs.
    uint64_t rejoin;
    struct pending_jump miss, tail, literals[2];
    size_t literal_count;
};

// Emits a hook's filter, which needs no block, and keeps every register. The first part falls
// through if the hook can be passed over. If not, the second part does, which goes out of line.
struct emitted_filter native_emit_filter(struct assembler *as, const struct hook_filter *filter);
void native_emit_filter_miss(const struct native *native, struct assembler *as,
                             const struct hook_filter *filter, struct emitted_filter *emitted);

// For a thread that took SIGSEGV or SIGBUS in shared code or a body: sets the registers so that it
// goes on. A read of the target fails as a bad address would. Anything else means that the arena
// was overwritten: the hook is abandoned, and false is returned.
bool native_recover(const struct native *native, struct engine_thread *thread,
                    struct registers *registers);

// For a thread in shared code: the register that says where in its stub it will go on, if its
// block's `stub_return` does not just now; otherwise NULL.
uint64_t *native_return_register(const struct native *native, struct registers *registers);

struct system_call_use {
    long number;
    const char *name;
};

// The system calls that this code can ever make, to be checked against a seccomp filter.
size_t native_system_calls(const struct engine *engine, struct system_call_use *uses, size_t most);
