// What sonde tells the hooks in a Lua interpreter, and what they keep. lang/runtime/lua_hooks.c
// has the overview.
#pragma once

#include "base/util.h"

#include <stdatomic.h>

enum lua_hook_kind {
    LUA_HOOK_ENTRY,        // a Lua function's call has been set up
    LUA_HOOK_RETURN,       // luaD_poscall is about to be called
    LUA_HOOK_SHORT_RETURN, // 5.4 is about to do without that; the operand is the pc
    LUA_HOOK_CAUGHT,       // a protected call has failed; the operand says which call goes on
    LUA_HOOK_RESUME,       // a coroutine is about to run
    LUA_HOOK_STOPPED,      // it has yielded or ended
    LUA_HOOK_FAILED,       // it has an error, which one of its own calls may yet catch
    LUA_HOOK_ABANDON,      // it is closed or collected
    LUA_HOOK_INSTRUCTION,  // the operand is the pc, in the versions that keep it in a register
    LUA_HOOK_FREE,         // the operand is a Proto
};

// Where a word is: in a register, less `offset`; or that many words above the stack pointer.
struct lua_place {
    uint16_t reg : 5, is_on_stack : 1;
    int16_t offset : 10;
};

// It takes the place of a hook's `offset`.
union lua_hook {
    struct {
        uint8_t kind;
        bool is_thrown; // a C++ exception is being caught, and the status is not yet in a register
        uint16_t frame_size; // LUA_HOOK_ENTRY: how far the call's height is above the stack pointer
        struct lua_place state, operand;
    };
    int64_t word;
};

// Sets of what a stub can pass over, like a process's cache of functions: the word at an address's
// index equals that address.
enum {
    LUA_STATE_SHIFT = 6,
    LUA_STATE_WORDS = 1 << 14,
    LUA_PC_SHIFT = 2,
    LUA_PC_WORDS = 1 << 16,
    LUA_STEP_WORDS = 1 << 16,
};

// Each word is complete in itself, and a thread depends only on what was stored for the state that
// it is running, which the target hands from thread to thread. So all are relaxed.
struct lua_process {
    _Atomic uint64_t idle_states[LUA_STATE_WORDS]; // which have no open call that is probed
    _Atomic uint64_t idle_pcs[LUA_PC_WORDS];       // which are on no probed line
    _Atomic uint64_t stepping; // how many threads must see their next instruction all the same
    // By the key of a call, the instruction that it has just run on a probed line.
    _Atomic uint64_t steps[LUA_STEP_WORDS];
};
