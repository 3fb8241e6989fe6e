// What the files that find the sites of Lua's hooks share.
//
// Only the API's functions have names. The rest are told by what calls them, and by which members
// of a state they use.
#pragma once

#include "disasm/paths.h"
#include "probes/interpreters/languages.h"

typedef VECTOR(const struct function *) function_vector;

struct finder {
    struct module *module;
    const struct lua_layout *layout;
    const struct function *loop;
    const struct flow *loop_flow;
    struct script_sites *sites;
    const struct function *finish_call; // luaD_poscall
    // In 5.4, where the loop has these whenever it dispatches.
    bool knows_dispatch;
    struct operand state, pc;
};

struct spot {
    const struct instruction *at;
    enum edge edge;
    struct operand state, operand;
    bool is_thrown; // these two as in a union lua_hook
    uint16_t frame_size;
};

struct goal {
    uint64_t address;    // of the instruction to reach, or else
    enum flow_kind flow; // its kind
    bool may_call, may_branch;
    // On the way, the first read of one member and the first write of another are noted.
    uint16_t read, written;
    struct path_word holder, word;
};

bool finder_add_hook(const struct finder *finder, enum lua_hook_kind kind, struct spot spot);
// The state is that argument, and the operand is the second. `function` may be NULL.
bool finder_hook_entry(const struct finder *finder, enum lua_hook_kind kind,
                       const struct function *function, unsigned state);

// The function that the instruction calls or jumps to, or NULL.
const struct function *finder_callee(const struct finder *finder,
                                     const struct instruction *instruction);
// Adds what the functions reach in at most `depth` calls, but not the loop.
void finder_add_callees(const struct finder *finder, function_vector *functions, unsigned depth);
void finder_add_named(const struct finder *finder, function_vector *functions, const char *name);

// These give the place that an instruction uses at that offset from some pointer other than the
// stack's. Its kind is PLACE_NONE if there is none. To take its address counts as reading it.
struct effect_place finder_member_read(const struct finder *finder,
                                       const struct instruction *instruction, uint16_t member);
struct effect_place finder_member_written(const struct finder *finder,
                                          const struct instruction *instruction, uint16_t member);
bool finder_reach(const struct flow *flow, uint64_t start, struct goal *goal, struct path *path);
bool finder_reach_from_entry(const struct finder *finder, const struct function *function,
                             const struct instruction *instruction, struct path *path);

// Each adds some of the hooks, and fails if one is missing. The calls must be found first.
bool finder_find_calls(struct finder *finder);
bool finder_find_lines(const struct finder *finder);
bool finder_find_unwinding(const struct finder *finder);
bool finder_find_freeing(const struct finder *finder);
