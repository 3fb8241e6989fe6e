// Probes on the functions of Python and Lua: all that is the same for both. A language's hooks
// (HOOK_PYTHON, HOOK_LUA) work out what has happened, and say so with the functions here.
//
// No function is known when a description is matched, since modules are loaded at any time and the
// target never waits for sonde. So a description becomes a rule, which is a probe whose names are
// patterns. When probe code first meets a function, it matches the function's names against its
// process's rules, and adopts it: it writes probes for it into the catalog. Those then fire as any
// others do. A hook begins like this:
//
//     uint32_t function;
//     if (!script_cache_find(context, code, salt, &function))
//         function = script_adopt(context, code, &identity); // having read the names
//     context->script = (struct script_values){.frame = frame};
//     script_enter(context, function, &(struct script_activation){...});
//
// A call is known by a stack and a depth. A stack is what is suspended as one: a Lua state, or a
// single Python frame, whose depth is 0. Events may be missing, as for calls that began before
// tracing did. A call that is found to have been left with no word of it counts as suspended.
//
// A script's probes have the arguments in VALUE_GIVEN and after, which its hooks may set.
#pragma once

#include "lang/runtime/strings.h"

// The interpreters of the firing process.
static inline const struct script_runtimes *script_runtimes_of(const struct context *context)
{
    return &context->env->scripts->runtimes;
}

// Functions. Each is a number, and 0 stands for any that has no probe.

// The texts are UTF-8, in the caller's memory.
struct script_identity {
    enum script_language language;
    struct string module, function; // probemod and probefunc
    // Other names that a description may use, or empty: __main__, or the line of a definition.
    struct string module_alias, function_alias;
    struct string file;             // as the interpreter has it; for line probes
    uint32_t first_line, last_line; // of its code, or 0 if that is not known
    uint64_t salt;                  // as for script_cache_key(), or 0
};

// `code` and `salt` are aligned to 8 bytes. Fails if the cache does not have it.
bool script_cache_find(const struct context *context, uint64_t code, uint64_t salt,
                       uint32_t *function);
// Must be called before the code's address is used again. It serves for every salt.
void script_cache_forget(const struct context *context, uint64_t code, bool is_salted);
// Has stubs pass over code that is no function.
void script_cache_pass(const struct context *context, uint64_t code, uint64_t salt);
// Matches the names against the rules, and caches the answer under `code` unless that is 0.
uint32_t script_adopt(struct context *context, uint64_t code,
                      const struct script_identity *identity);
// A bit for each enum script_event at which it has a probe.
unsigned script_function_events(const struct context *context, uint32_t function);

// Events. Each fires clauses, so context->script must have been set.

struct script_activation {
    uint64_t stack;
    uint64_t depth; // a callee's is greater, if it is on the same stack
    // On the native stack: no lower than the stack pointer with which the interpreter calls native
    // code for this call, and no higher than the height of its caller. It is best the stack pointer
    // of the interpreter's loop.
    uint64_t height;
    bool is_tail;  // it takes the place of the call at that depth, which will end when it does
    bool is_async; // it is awaited, or is run as a task: a coroutine, or an async generator
};

void script_enter(struct context *context, uint32_t function,
                  const struct script_activation *activation);
// These two end the call at that depth, and those whose place it took. `function` serves only if
// the call's entry was not seen, and may be 0. Deeper calls of the stack are ended first: by the
// same exception, or else by an unknown one. They are shown no frame.
void script_return(struct context *context, uint32_t function, uint64_t stack, uint64_t depth);
// `exception` is what D's variable of that name gives: a type's name, or a message.
void script_raise(struct context *context, uint32_t function, uint64_t stack, uint64_t depth,
                  struct string exception);
// For a generator that ends by the exception with which its language closes one, which is no error.
void script_close(struct context *context, uint32_t function, uint64_t stack,
                  struct string exception);
// Takes all the stack's calls off the thread. If it `awaits`, the time until it is resumed is its
// own, as that of a blocking call would be. After a yield it is nobody's.
void script_suspend(struct context *context, uint64_t stack, bool awaits);
// Puts them back, on any thread. Does nothing if they are running, or if there are none. With a
// `height` of 0, they go back where they were.
void script_resume(struct context *context, uint64_t stack, uint64_t height);
bool script_is_suspended(const struct context *context, uint64_t stack);
// For a stack that will never go on. Its calls end with an unknown outcome.
void script_abandon(struct context *context, uint64_t stack);
// At the start of a line.
void script_line(struct context *context, uint32_t function, uint32_t line, uint64_t height);
// Whether that would fire a probe.
bool script_has_line(struct context *context, uint32_t function, uint32_t line);

// The innermost call that is running on this thread, of those whose function has a return or raise
// probe or is in a call tree. It fails if there is none, as when the block's `innermost_script` is
// 0. A language that is not told of each call that an exception leaves finds them with this.
bool script_innermost(const struct context *context, enum script_language language,
                      struct script_activation *activation);
