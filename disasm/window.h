// A window is the run of instructions that one patch displaces. Control enters it only at its
// first byte. Nothing but its last instruction is a call, a return or an unconditional jump.
#pragma once

#include "disasm/instruction.h"

enum window_kind {
    WINDOW_JUMP,       // a jump over the first bytes, which may run on into padding
    WINDOW_SHORT_JUMP, // a short jump to a full one at `island`, in nearby padding
    WINDOW_BREAKPOINT, // one instruction
    WINDOW_REFUSED,    // one instruction, left alone
};

struct window {
    enum window_kind kind;
    const struct instruction *instructions; // consecutive; they live as long as their module
    size_t count;
    uint64_t island;
    const char *reason; // static text: the tactic that made room for a jump, or why none did
    // If the island is not in padding: the start of the WINDOW_JUMP whose displaced bytes hold it.
    // That jump must be in place before the island is written, and for as long as it is there.
    uint64_t host;
};

static inline uint64_t window_end(const struct window *window)
{
    return instruction_end(&window->instructions[window->count - 1]);
}

typedef VECTOR(struct window) window_vector;

struct window_request {
    const address_vector *sites; // instructions to displace, sorted
    // Sorted addresses where some thread will resume, beyond those that the code itself shows.
    const address_vector *resume_points;
    bool jumps, breakpoints; // what may be used
    bool single_instruction; // resume points are unknown, so a jump may cover only one instruction
    bool hosts;              // islands may have hosts, which may be windows with no site
};

struct code;

// Appends windows that cover every site once, by address.
void windows_choose(struct code *code, const struct window_request *request,
                    window_vector *windows);
