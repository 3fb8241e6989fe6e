// The optimiser, which prepares a routine for any CPU's code generator. It folds constants, works
// out the depth of the tuple stack where it can, and marks what has no effect.
#pragma once

#include "lang/program/program.h"

enum { DEPTH_UNKNOWN = -1 };

// A built-in that only steps have: the firing probe's ROW_FUNCTION_KEY. It takes the place of
// probefunc as a key of an aggregation, so that a hit hashes one word and copies no string.
enum { BUILTIN_FUNCTION_KEY = BUILTIN_COUNT };

struct step_input {
    bool is_constant;
    uint8_t reg; // if it is not
    uint64_t constant;
};

// There is one for each operation, at the same index. A folded one has become OP_CONSTANT, and a
// branch whose outcome is known has become OP_JUMP or is not needed.
struct step {
    struct operation operation;
    bool is_needed;
    bool result_is_used;
    bool is_last_use; // of a branch: nothing after it reads the register that it tests
    // Of a copy of a string to a temporary: how many steps later the next needed one is, if that
    // pushes or saves the string and nothing else reads it; or 0.
    uint8_t to_sole_reader;
    int64_t tuple_depth; // in bytes, before the step
    size_t input_count;
    struct step_input inputs[CALL_MAX_ARGUMENTS]; // a and b, or a call's arguments
};

// The caller frees them.
struct step *steps_prepare(const struct routine *routine);

static inline bool step_is_branch(const struct step *step)
{
    return step->operation.opcode >= OP_JUMP && step->operation.opcode <= OP_JUMP_IF_SET;
}

static inline bool step_is_variable(const struct step *step)
{
    return step->operation.opcode >= OP_GET && step->operation.opcode <= OP_ATOMIC_ADD;
}

static inline bool step_is_call(const struct step *step, enum runtime_call call)
{
    return step->operation.opcode == OP_CALL && step->operation.immediate == call;
}

// For a call on an element: its index in the block's `self`, or -1 if it is not known to be there.
int step_self_index(const struct step *step);
// Lists the registers that the steps use, the busiest first, and returns how many.
size_t steps_rank_registers(const struct step *steps, size_t count,
                            uint8_t ranked[BYTECODE_MAX_REGISTERS]);
