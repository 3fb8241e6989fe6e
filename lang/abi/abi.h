// The encodings that the compiler, the runtime and the reader of records agree on: addresses,
// faults, tuples, aggregations and losses. Like all of this folder, it needs no C library.
#pragma once

#include "base/util.h"

// Addresses. A D pointer below SPACE_TAG points into the target. The rest name a byte of sonde's
// own memory by space and offset, so they mean the same inside the target and in the interpreter,
// and every access can be bounded. A string, struct or array value is the address of its bytes.
#define SPACE_TAG UINT64_C(0xffffd00000000000)

enum space {
    SPACE_CONSTANTS, // the running clause's literals; read-only
    SPACE_FRAME,     // the running clause's temporaries; not cleared
    SPACE_SCRATCH,   // what the running clause got from CALL_ALLOCA
    SPACE_LOCALS,    // this-> variables
    SPACE_GLOBALS,   // scalar and struct globals
    SPACE_COUNT,
};

static inline uint64_t space_address(enum space space, uint32_t offset)
{
    return SPACE_TAG | (uint64_t)space << 32 | offset;
}

// DTRACEFLT_*
enum fault {
    FAULT_UNKNOWN,
    FAULT_BADADDR,
    FAULT_BADALIGN,
    FAULT_ILLOP,
    FAULT_DIVZERO,
    FAULT_NOSCRATCH,
    FAULT_KPRIV,
    FAULT_UPRIV,
    FAULT_TUPOFLOW,
    FAULT_BADSTACK,
    FAULT_BADSIZE,
    FAULT_BADINDEX,
    FAULT_ABSENT,
    FAULT_NOTEXT,
    FAULT_BADTYPE, // see lang/abi/objects.h
    FAULT_TOOLATE, // to override the call
    FAULT_RACED,   // a watched value is not known
    FAULT_COUNT,
};

// Tuples. Keys and records are runs of fields. A scalar field is one 64-bit word, extended as its
// type says. A string or bytes field is a word with its length, then the bytes (no NUL), then
// zeros up to a multiple of 8. Equal tuples have equal bytes.
//
// A record's body is, for each action that ran, a word with the action's id and then its fields.

enum aggregate_function {
    AGGREGATE_COUNT,      // words: count
    AGGREGATE_SUM,        // sum
    AGGREGATE_MIN,        // least
    AGGREGATE_MAX,        // greatest
    AGGREGATE_AVG,        // count, sum
    AGGREGATE_STDDEV,     // count, sum, low and high half of the sum of squares
    AGGREGATE_TIMING,     // enum timing_word
    AGGREGATE_QUANTIZE,   // a count for each bucket, from the lowest up
    AGGREGATE_LQUANTIZE,  // likewise
    AGGREGATE_LLQUANTIZE, // likewise
};

// __timing(duration, selftime), whose second argument goes where a histogram's weight does.
enum timing_word { TIMING_COUNT, TIMING_TOTAL, TIMING_SELF, TIMING_MIN, TIMING_MAX, TIMING_WORDS };

struct aggregate_shape {
    uint32_t function; // enum aggregate_function
    uint32_t factor;   // llquantize
    int64_t low, high; // lquantize's bounds, or llquantize's magnitudes
    int64_t step;      // lquantize's step, or llquantize's steps
};

// Call trees. These are the values of `outcome`.
enum call_outcome {
    CALL_OUTCOME_RETURNED,
    CALL_OUTCOME_UNWOUND,
    CALL_OUTCOME_OPEN,
    CALL_OUTCOME_UNKNOWN,
    CALL_OUTCOME_CLOSED
};

// The first byte of what CALL_EXCEPTION gives, which says what the rest is.
enum exception_kind {
    EXCEPTION_MANGLED_TYPE = 'M', // as std::type_info has it
    EXCEPTION_TYPE = 'T',
    EXCEPTION_PANIC = 'P', // its text; nothing if that may not be copied
};

enum tree_fact { FACT_ID, FACT_PARENT, FACT_DEPTH, FACT_TAIL, FACT_START, FACT_OUTCOME };

enum { MOST_TAGS = 16, MOST_OPEN_CALLS = 1 << 18 };

// What can go missing. Each is counted, and told to the user.
enum loss {
    LOSS_RECORD,       // bufsize
    LOSS_AGGREGATION,  // aggsize
    LOSS_VARIABLE,     // dynvarsize
    LOSS_FRAME,        // too many open calls
    LOSS_TAG,          // MOST_TAGS, or too many open calls
    LOSS_SPECULATION,  // nspec
    LOSS_STRING_CUT,   // strsize
    LOSS_MISSING,      // a comparison was with a name that a script does not have
    LOSS_EARLY_RETURN, // a return probe fired at a tail jump that could not be followed
    LOSS_HEAP_BLOCK,   // heapblocks
    LOSS_HEAP_STACK,   // HEAP_MOST_STACKS
    LOSS_HEAP_POOL,    // HEAP_MOST_POOLS, or heapblocks
    LOSS_FUNCTION,     // a script's function could not be adopted
    LOSS_JIT,          // Python ran code that its JIT had compiled
    LOSS_MEMORY,       // a zone could not grow
    LOSS_HIT,          // a thread had no block
    LOSS_DAMAGE,       // the target wrote over sonde's memory
    // These are counted in the same way, but nothing is lost.
    LOSS_OVERRIDDEN,
    LOSS_CHILLED,
    LOSS_COUNT,
};

#define HASH_MULTIPLIER UINT64_C(0x9e3779b97f4a7c15)

static inline uint64_t hash_word(uint64_t value)
{
    const unsigned __int128 product = (unsigned __int128)value * HASH_MULTIPLIER;
    return (uint64_t)product ^ (uint64_t)(product >> 64);
}
