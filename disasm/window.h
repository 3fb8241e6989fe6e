// A window is the run of instructions that one patch displaces. Control enters it only at its first
// byte. Nothing but its last instruction is a call, a return or an unconditional jump. System
// calls, traps and restartable sequences are never displaced, and sites that share bytes share a
// window.
//
// Where all instructions are as long as a jump, a window is one of them. On x86-64, these are tried
// in turn for a site:
//
//   1. A jump over the instructions there, the padding after them, or those before (window.c).
//   2. A short jump to a full one nearby, which is called an island (island.c).
//   3. A punned short jump, of which only the opcode is written (pun.c).
//   4. For a return, hooks on the edges that lead to it, which the caller asks for.
//   5. A breakpoint.
#pragma once

#include "disasm/flow.h"

enum window_kind {
    WINDOW_JUMP,       // a jump over the first bytes, which may run on into padding
    WINDOW_SHORT_JUMP, // a short jump to a full one at `island`
    WINDOW_BREAKPOINT, // one instruction
    WINDOW_REFUSED,    // one instruction, left alone
};

// Bytes that never run, and so can hold a jump.
struct room {
    uint64_t address; // 0 if there is none
    // If it is not in padding: the start of the WINDOW_JUMP that has displaced those bytes. That
    // jump must be in place before the room is written, and for as long as it is in use.
    uint64_t host;
};

struct window {
    enum window_kind kind;
    const struct instruction *instructions; // consecutive; they live as long as their module
    size_t count;
    struct room island;
    struct room hop;    // a second short jump, on the way to the island
    const char *reason; // static text: the tactic that made room for a jump, or why none did
    // Only the short jump's opcode is written, and the next byte serves as its distance. If another
    // window starts at that byte, it too must be in place first, and for as long as this one is.
    bool is_punned;
    uint8_t prefix; // written before the jump, for a punned window to borrow; or 0
    // If the first instruction stays where it is, its length. The full jump comes after it, and the
    // stub starts by undoing it.
    uint8_t lead;
    bool borrows_from_entry; // it is punned, and a kernel uprobe is likely on the borrowed byte
    bool is_call;            // the full jump is written as a call, which fills the window (calls.c)
};

enum { PATCH_MAX_LENGTH = INSTRUCTION_MAX_LENGTH };

static inline bool window_is_jump(const struct window *window)
{
    return window->kind == WINDOW_JUMP || window->kind == WINDOW_SHORT_JUMP;
}

static inline uint64_t window_end(const struct window *window)
{
    return instruction_end(&window->instructions[window->count - 1]);
}

// How many bytes at its start are written, or must stay as they are for its lead.
static inline size_t window_patch_size(const struct window *window)
{
    if (!window_is_jump(window))
        return BREAKPOINT_LENGTH;
    if (window->is_punned)
        return 1;
    if (window->is_call)
        return window_end(window) - window->instructions->address;
    return window->lead + (window->prefix != 0) +
           (window->kind == WINDOW_JUMP ? JUMP_LENGTH : SHORT_JUMP_LENGTH);
}

typedef VECTOR(struct window) window_vector;

struct window_request {
    const address_vector *sites; // instructions to displace, sorted
    // Sorted addresses where some thread will resume, beyond those that the code itself shows.
    const address_vector *resume_points;
    bool jumps;              // else only breakpoints are used
    bool single_instruction; // resume points are unknown, so a jump may cover only one instruction
    bool hosts;              // windows with no site may be added, to make room for others
    bool uprobes;            // the kernel may put a uprobe over a patch
};

struct code;

// Appends windows that cover every site once, by address. It passes checkpoints.
void windows_choose(struct code *code, const struct window_request *request,
                    window_vector *windows);

// A return that has no room for a jump can be hooked on each edge that leads to it instead, since
// nothing happens between the edge and the return.
typedef VECTOR(struct incoming_edge {
    uint64_t address;
    enum edge edge;
}) incoming_edge_vector;

// Fails unless the instruction is a return, every way to it is known, and each can be displaced.
bool edges_to_return(struct code *code, uint64_t address, incoming_edge_vector *ways);

// How far the window's lead lowers the stack pointer.
int64_t window_lead_depth(const struct window *window);
