// What sonde and its targets share in order to probe Python and Lua. lang/runtime/script.h has the
// overview.
#pragma once

#include "lang/abi/cpu.h"
#include "lang/abi/interpreters.h"
#include "lang/abi/lua_hooks.h"
#include "lang/abi/python_hooks.h"

#include <stdatomic.h>

enum script_language { SCRIPT_PYTHON, SCRIPT_LUA, SCRIPT_LANGUAGES };

enum script_event {
    SCRIPT_ENTRY,
    SCRIPT_RETURN,
    SCRIPT_RAISE,
    SCRIPT_LINE,
    SCRIPT_STATIC, // one of the interpreter's static probes, which is no rule: its hooks fire it
};

// Where the values of a script's probe are. Each is an address in the target, or 0 for none.
struct script_values {
    uint64_t frame;     // Python's frame, or Lua's CallInfo, while its variables can be read
    uint64_t state;     // the lua_State
    uint64_t result;    // the object, or the first of Lua's results on its stack
    uint64_t exception; // the object, or the place of Lua's error value
    uint32_t result_count;
    uint32_t position; // of the instruction that is running, plus 1; 0 if the frame knows it
};

// A process's cache, from the address of a code object or a Proto to its function. The word at
// script_cache_index() equals that address if the function is known to have no probe, so a stub can
// pass over it with one comparison.
enum { SCRIPT_CACHE_SHIFT = 6, SCRIPT_CACHE_WORDS = 1 << 16 };

static inline size_t script_cache_index(uint64_t code)
{
    return (code >> SCRIPT_CACHE_SHIFT) % SCRIPT_CACHE_WORDS;
}

// Where one code object may serve under several names, the address of whatever gives it its name
// is mixed into the word. No two salts give one code the same key, and the factor keeps them from
// cancelling the difference between two codes. A key has the bits of an aligned address.
enum { SCRIPT_SALT_SHIFT = 13, SCRIPT_SALT_FACTOR = 1 + (1 << SCRIPT_SALT_SHIFT) };

static inline uint64_t script_cache_key(uint64_t code, uint64_t salt)
{
    return code ^ salt * SCRIPT_SALT_FACTOR % (UINT64_C(1) << ADDRESS_BITS);
}

// In an arena. A word of `cache` or of `rules` is released after what it names, and acquired by
// whoever follows it. A stub follows neither, and needs no ordering. The marks and the words of
// `python_lines` are each complete in themselves, and relaxed.
struct script_process {
    _Atomic uint64_t cache[SCRIPT_CACHE_WORDS];
    _Atomic uint32_t rules[SCRIPT_LANGUAGES]; // where in the catalog each language's are, or 0
    struct script_runtimes runtimes;
    _Atomic bool has_greenlets;
    _Atomic bool has_python_lines; // in the next
    _Atomic uint64_t python_lines[PYTHON_LINE_WORDS];
    struct lua_process lua;
};
