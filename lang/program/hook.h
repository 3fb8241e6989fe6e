// What must happen when control passes one place in the target. The interpreter and the native
// code do the same with a hook, on the same state, so a call may enter by one and leave by the
// other.
//
// Return probes sit on a function's own exits, and return addresses are never changed. That is why
// exceptions, longjmp, coroutines and Go's moving stacks are undisturbed.
//
// Open calls are kept as frames, keyed by the address of the call's return-address slot. A tail
// jump leaves its function's frames on that key, waiting, and marks them as in flight. The next
// entry on the key either receives frames in flight, or finds that those there were unwound and
// drops them. A return fires its own function's probes and then those of the waiting frames,
// innermost first, all with the value really returned.
#pragma once

#include "disasm/cpu.h"
#include "lang/program/program.h"

enum { PROBE_BEGIN = 1, PROBE_END, PROBE_ERROR };

// An enabled probe. It is the same in every traced process, lives as long as the session, and does
// not change once it has been given to the engine.
struct probe {
    uint32_t id;
    const char *provider, *module, *function, *name;
    bool per_process; // the provider is shown with the firing process's id after it
    const struct clause *const *clauses; // in program order
    size_t clause_count;
};

struct probe_list {
    const struct probe *const *items;
    size_t count;
};

enum hook_kind {
    HOOK_POINT,  // fires `fired`; argN is the argument register's present value
    HOOK_ENTRY,  // fires `fired`, then opens a frame for each of `returns` that needs one
    HOOK_LOOP,   // on a branch back to the first byte: the HOOK_ENTRY that follows does nothing
    HOOK_RETURN, // fires `returns`, then the waiting frames
    HOOK_TAIL,   // makes `returns` wait
    HOOK_LOADER, // asks sonde to take a look, as at the list of libraries, and waits until it has
    // For call trees, at the entry of a function that goes on at another place on some stack.
    HOOK_CATCH, // of an exception, by the caller
    HOOK_LONGJMP,
    HOOK_SET_CONTEXT,
    HOOK_SWAP_CONTEXT,
    // Likewise, at the entry and the exits of the function that switches greenlets. At an exit,
    // `offset` is the address of the variable that names the next one.
    HOOK_LEAVE_GREENLET,
    HOOK_ENTER_GREENLET,
    // For naming exceptions, which lang/runtime/exceptions.h explains.
    HOOK_LANDING,
    HOOK_BEGIN_CATCH,
    HOOK_RUST_ABORT,
    HOOK_GO_PANIC,
    HOOK_GO_EXIT,
    HOOK_GO_FATAL,
    // In an interpreter. `offset` is the language's own, to say which of its hooks this is.
    HOOK_PYTHON,
    HOOK_LUA,
    // Just before and after a system call. Each runs the one of its `cases` that has the call's
    // number. The entry notes that in the thread's block, and without a note the return does
    // nothing.
    HOOK_CALL_ENTRY,
    HOOK_CALL_RETURN,
};

// What becomes of waiting frames at a tail jump's destination.
enum route {
    ROUTE_UNKNOWN, // evaluate `destination`, look it up, and ask sonde if it is new
    ROUTE_ENTRY,   // a HOOK_ENTRY with the same key will receive them
    ROUTE_INSIDE,  // the exits there are hooked, but no entry will be passed
    ROUTE_LOST,    // nothing there is hooked: act as HOOK_RETURN, and count a LOSS_EARLY_RETURN
};

enum convention {
    CONVENTION_C,
    CONVENTION_GO,        // Go's registers; stacks move, so the key is (g, top of stack - sp)
    CONVENTION_KERNEL,    // a system call's registers; arg0 and arg1 are both the result
    CONVENTION_SAMPLE,    // a profile probe's: the arguments are given
    CONVENTION_GO_KERNEL, // a system call's, on a stack of Go's
};

static inline bool convention_is_kernel(enum convention convention)
{
    return convention == CONVENTION_KERNEL || convention == CONVENTION_GO_KERNEL;
}

// Such a stack has no red zone, and may have no room for one.
static inline bool convention_has_go_stack(enum convention convention)
{
    return convention == CONVENTION_GO || convention == CONVENTION_GO_KERNEL;
}

enum hook_filter_kind {
    FILTER_CODE,       // the process's cache of functions
    FILTER_LUA_STATE,  // these two are the sets of a struct lua_process
    FILTER_LUA_PC,     // which holds only while no thread is stepping
    FILTER_LUA_STATUS, // the result of a protected call is no error
};

// Lets a stub pass over a hook in an interpreter, in a few instructions, if the process's cache
// says that the function has no probe. The site must be a function's entry, or in one that makes
// calls.
struct hook_filter {
    uint8_t length;       // of `path`; 0 for FILTER_CODE if there is no filter
    struct operand start; // a register or a slot of the stack
    // Pointers are followed at these offsets, to the code's address. They must be valid.
    int16_t path[4];
    int16_t salt;     // the offset of what script_cache_key() takes, beside the last; or 0
    bool keeps_flags; // they are dead at a function's entry, and at a swap
    enum hook_filter_kind kind;
    // If the first pointer leads to any of these bits, `start` must pass FILTER_LUA_STATE too.
    uint16_t tail_member;
    uint32_t tail_bits;
};

static inline bool hook_filter_exists(const struct hook_filter *filter)
{
    return filter->length || filter->kind != FILTER_CODE;
}

struct hook {
    enum hook_kind kind;
    enum convention convention;
    uint64_t address; // the program counter that the script sees
    struct probe_list fired, returns;
    bool framed;    // frames may be on this function's key; if not, no hook of it looks for any
    bool may_loop;  // HOOK_ENTRY: the function has a HOOK_LOOP
    int64_t offset; // HOOK_RETURN and HOOK_TAIL: arg0. HOOK_GO_PANIC: where Go's types begin.

    // HOOK_TAIL. A destination in `own` is no exit at all, and the hook does nothing.
    enum route route;
    struct operand destination;
    const struct range *own;
    size_t own_count;

    struct hook_filter filter; // HOOK_PYTHON and HOOK_LUA

    // HOOK_CALL_ENTRY and HOOK_CALL_RETURN.
    const struct hook_case *cases; // by number
    uint32_t case_count;
    bool has_one_number; // the instruction makes no call but that of its only case
};

struct hook_case {
    uint32_t number;
    struct hook hook; // a HOOK_ENTRY or a HOOK_RETURN
};

// For a HOOK_ENTRY or a HOOK_RETURN: whether it fires a probe or keeps a frame.
bool hook_has_work(const struct hook *hook);
bool hook_cases_have_work(const struct hook *hook);
// Whether it is at an entry, of a function or a system call, and may leave `skips_call` set.
bool hook_may_skip_call(const struct hook *hook);

// Whether it may read the target's memory, other than its stack.
bool clause_reads_target(const struct clause *clause);
// The same, leaving out what walking the stack reads.
bool clause_follows_pointers(const struct clause *clause);
bool clause_names_exceptions(const struct clause *clause);
// The enum clause_need of all their clauses.
unsigned probe_list_needs(struct probe_list probes);
// Whether an entry or return probe's clauses need its function's calls to be in call trees.
bool probe_needs_call(const struct probe *probe);
// Whether a return probe's clauses need its function's entry to be hooked.
bool probe_needs_entry(const struct probe *probe);
