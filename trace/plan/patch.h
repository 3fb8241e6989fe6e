// A plan says how one module is to be patched in one process. Making it writes nothing there.
#pragma once

#include "base/arena.h"
#include "disasm/flow.h"
#include "disasm/window.h"
#include "lang/program/hook.h"

// Limits a hook to the calls whose first argument is one of some numbers, if there are any.
struct internal_hook {
    size_t count;
    uint32_t first_arguments[4];
};

struct placed_hook {
    uint64_t at;    // hook.address, or an instruction or a table's entry that leads there
    enum edge edge; // of the instruction at `at`
    struct hook hook;
    const struct internal_hook *internal_hook; // for a HOOK_LOADER that is not the loader's
};

// Addresses are the process's, except within `window`.
//
// A swap is a patch that displaces nothing. Its site is an entry of an interpreter's table of
// handlers, which it points at its stub. Its window is a jump with no instructions.
struct patch {
    struct range site; // the window's instructions
    struct window window;
    uint64_t handler; // of a swap: what the entry held; or 0
    uint64_t bias;
    const struct placed_hook *hooks; // in the order in which they run
    size_t hook_count;
    uint64_t signature; // equal for patches that do the same
    bool is_installed;
    struct range stub; // empty until it is emitted
};

// A static probe's count of tracers, which the target tests before it prepares the arguments.
struct semaphore {
    uint64_t address;
    uint16_t original; // once it is installed
};

struct plan {
    struct arena arena;
    VECTOR(struct patch) patches; // by address
    VECTOR(struct semaphore) semaphores;
    size_t *owners; // NULL unless it has been shared
};

void plan_deinit(struct plan *plan);
// For another process to own too. Only an installed plan can be shared, since that never changes.
struct plan plan_share(struct plan *plan);
bool plan_has_breakpoints(const struct plan *plan);
// The patch whose site holds the address, or NULL.
struct patch *plan_patch_at(const struct plan *plan, uint64_t address);

bool patch_is_jump(const struct patch *patch);
// Where its first byte is written, which is after any lead.
uint64_t patch_address(const struct patch *patch);
// Each is 0 if it has none.
uint64_t patch_island(const struct patch *patch);
uint64_t patch_hop(const struct patch *patch);
struct instruction patch_instruction(const struct patch *patch, size_t index);
// Returns false if none of the window's instructions starts at the address.
bool patch_find_instruction(const struct patch *patch, uint64_t address, size_t *index);
