// The code that a clause compiles to. lang/engine/interpreter.c defines what it means.
//
// Registers hold 64 bits, start undefined, and keep their values across calls. Branches only go
// forward, so every routine ends. A fault ends the routine and drops its unfinished record.
#pragma once

#include "lang/abi/abi.h"
#include "lang/abi/cpu.h"

enum { BYTECODE_MAX_REGISTERS = 256, CALL_MAX_ARGUMENTS = 5 };

enum opcode {
    OP_CONSTANT, // to = immediate
    OP_MOVE,     // to = a
    OP_EXTEND,   // to = the low `size` bytes of a, extended as `is_signed` says

    // to = a OP b, where b is `immediate` if `b_is_immediate`. These wrap at 64 bits. Shifts take
    // their count modulo 64. A zero divisor faults, and INT64_MIN / -1 wraps. `is_signed` matters
    // to division, OP_SHIFT_RIGHT and the orderings. Comparisons give 0 or 1.
    OP_ADD,
    OP_SUBTRACT,
    OP_MULTIPLY,
    OP_DIVIDE,
    OP_REMAINDER,
    OP_AND,
    OP_OR,
    OP_XOR,
    OP_SHIFT_LEFT,
    OP_SHIFT_RIGHT,
    OP_EQUAL,
    OP_NOT_EQUAL,
    OP_LESS,
    OP_LESS_EQUAL,
    OP_GREATER,
    OP_GREATER_EQUAL,

    OP_JUMP,         // to the operation numbered `immediate`; the routine's length ends it
    OP_JUMP_IF_ZERO, // likewise, if a is zero
    OP_JUMP_IF_SET,  // likewise, if it is not

    // Of `size` bytes: 1, 2, 4 or 8. Values read are extended as `is_signed` says.
    OP_LOAD,       // to = *(a + immediate), in any space or the target; may fault
    OP_STORE,      // *(a + immediate) = b; faults outside the writable spaces
    OP_GET,        // to = what is at offset `immediate` of `space`, known to be in bounds
    OP_SET,        // that place = a
    OP_ATOMIC_ADD, // to = that place, which is in SPACE_GLOBALS and aligned; then it grows by a

    OP_BUILTIN, // to = the enum builtin `immediate`
    OP_CALL, // to = the enum runtime_call `immediate`, of the `size` registers from a up; may fault
};

struct operation {
    uint8_t opcode, size, space;
    bool is_signed, b_is_immediate;
    uint8_t to, a, b;
    int64_t immediate;
};

enum builtin {
    BUILTIN_ARG0, // an argument on an unreadable stack faults
    BUILTIN_ARG9 = BUILTIN_ARG0 + 9,
#define ROW(builtin, ...) builtin,
#include "lang/abi/builtins.def"
    BUILTIN_COUNT,
};

enum name_kind {
    NAME_PROVIDER,
    NAME_MODULE,
    NAME_FUNCTION,
    NAME_PROBE,
    NAME_EXECUTABLE,
    NAME_ARGUMENTS,
};

enum runtime_call {
#define ROW(call, function, arguments, traits) call,
#include "lang/abi/calls.def"
    CALL_COUNT,
};

// What those who examine a routine have to know of a call.
enum call_trait {
    CALL_READS = 1 << 0,            // it follows a pointer that may lead into the target
    CALL_UNWINDS = 1 << 1,          // it walks the firing thread's stack
    CALL_POPS = 1 << 2,             // it pops the tuple at the mark, which is its first argument
    CALL_NAMES_EXCEPTIONS = 1 << 3, // it needs the hooks of lang/runtime/exceptions.h
};

// The second byte of a stored string that is NULL.
enum { STRING_NULL_MARK = 0xff };

#define VARIABLE_PER_THREAD (UINT64_C(1) << 31)

struct routine {
    const struct operation *operations;
    size_t length;
    unsigned register_count;
    const uint8_t *constants; // SPACE_CONSTANTS
    uint32_t constants_size;
    uint32_t frame_size;  // SPACE_FRAME
    uint32_t tuples_size; // the most that the tuple stack can hold
    uint32_t record_size; // the most that the record's body can hold
};

// What a clause reads from its probe, beyond what every probe has.
enum clause_need {
    NEEDS_RETURN = 1 << 0,   // retval, or any of the next three
    NEEDS_DURATION = 1 << 1, // with these three, a call whose entry was not seen is skipped
    NEEDS_SELFTIME = 1 << 2,
    NEEDS_CAPTURE = 1 << 3,   // entry()
    NEEDS_TREE = 1 << 8,      // a call's place in its tree
    NEEDS_TAGS = 1 << 9,      // annotate() or annotation()
    NEEDS_OUTCOME = 1 << 10,  // it runs for calls that do not return, too
    NEEDS_OVERRIDE = 1 << 11, // it may change a result, or return from an entry
    NEEDS_CHILL = 1 << 12,    // it may delay its thread
    NEEDS_RESULT = 1 << 29,   // a result or a time, which an early return lacks; the engine sets it
    NEEDS_ENTRY = NEEDS_DURATION | NEEDS_SELFTIME | NEEDS_CAPTURE,
    NEEDS_CALL = NEEDS_TREE | NEEDS_TAGS,
};
