// What is wanted of one module in one process, and what has been found to stand in the way. It is
// the planner's input, and changes only through the functions here. Each change that calls for a
// new plan makes it stale. Addresses are link-time ones.
#pragma once

#include "base/map.h"
#include "probes/context/point.h"
#include "trace/plan/patch.h"

// A probe and its place, as in DTrace.
struct enabling {
    const struct probe *probe;
    enum point_kind kind;
    enum script_language language; // these two of a POINT_SCRIPT
    enum script_event event;
    const struct function *function;
    uint64_t address, interval, semaphore;
    struct watched watched;
    const char *refusal, *prototype;
    bool is_waypoint;
};

typedef VECTOR(struct enabling) enabling_vector;

// A system call that a syscall probe needs, and that cannot be hooked.
struct missed_call {
    uint64_t address;
    const char *reason; // NULL if there is none
};

struct patch_spec {
    struct module *module;
    uint64_t bias;
    bool is_stale;
    enabling_vector enablings;
    VECTOR(const struct function *) followed; // their exits are hooked for their tail callers
    struct map followed_set;
    struct map barred; // instruction -> why it cannot be patched
    size_t times_barred;
    struct map bypassed;            // the returns that are hooked on the edges that lead to them
    address_vector resume_points;   // no jump may hide these, since some thread will go on there
    bool awaits_relocation;         // so it must be planned again when a thread asks for a look
    bool is_foreign_patched;        // so only the bytes of sites are displaced
    const struct call_table *calls; // NULL unless the module can make one of them
    struct missed_call missed_call; // the first
};

void spec_deinit(struct patch_spec *spec);
struct patch_spec spec_copy(const struct patch_spec *spec);
// For a change in the planner's rules; and for the planner, once it has taken the spec in.
void spec_invalidate(struct patch_spec *spec);
void spec_settle(struct patch_spec *spec);

void spec_enable(struct patch_spec *spec, struct enabling enabling);
// Removes the enablings that `picks` says to, or all if it is NULL.
void spec_disable(struct patch_spec *spec,
                  bool (*picks)(const struct enabling *enabling, void *context), void *context);
// Refuses one of its enablings if that needs an instruction which cannot be hooked.
void spec_check(const struct patch_spec *spec, struct enabling *enabling);
void spec_refuse_all(struct patch_spec *spec, const char *reason);
void spec_follow(struct patch_spec *spec, const struct function *function);
// NULL stands for every function.
void spec_unfollow(struct patch_spec *spec, const struct function *function);
// Rules out an instruction, and so the probes that need it.
void spec_bar(struct patch_spec *spec, uint64_t address, const char *reason);
// Rules out the instructions of a patch that something else has written over.
void spec_bar_patch(struct patch_spec *spec, const struct patch *patch, const char *reason);
void spec_hook_calls(struct patch_spec *spec, const struct call_table *calls);
void spec_miss_call(struct patch_spec *spec, uint64_t address, const char *reason);
void spec_bypass(struct patch_spec *spec, uint64_t address);
void spec_await_relocation(struct patch_spec *spec, bool awaits);
void spec_add_resume_point(struct patch_spec *spec, uint64_t address);

// The events of a language that its hooks must report, as a bit for each enum script_event. One who
// wants to know how a call ends needs all of the first three, with suspensions and resumptions.
unsigned spec_script_events(const struct patch_spec *spec, enum script_language language);
void spec_refuse_script(struct patch_spec *spec, enum script_language language, const char *reason);

// The first instruction that runs just once for each time that the function is entered.
uint64_t spec_entry_of(const struct patch_spec *spec, const struct function *function);
// Why the function's entry, or one of its exits, cannot be hooked; or NULL.
const char *spec_entry_obstacle(const struct patch_spec *spec, const struct function *function);
const char *spec_exit_obstacle(const struct patch_spec *spec, const struct function *function);
// Whether a return probe depends on its function's entry being hooked.
bool spec_return_needs_entry(const struct patch_spec *spec, const struct enabling *enabling);
bool spec_has_exit(const struct patch_spec *spec, const struct function *function,
                   enum exit_kind kind);
