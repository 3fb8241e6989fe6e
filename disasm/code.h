// The machine code of one module, and what is known so far about where control can go in it. A
// function is decoded when it is first needed, by a walk of its control flow (walk.h) that follows
// jump tables, landing pads and cold parts.
//
// No patch may cover a place where control can arrive. So the sets that the walks fill err on the
// safe side: `landings` and `mentions` may hold too much and `padding` too little, never the
// reverse.
#pragma once

#include "base/address_set.h"
#include "disasm/flow.h"

// A function, or a part that the compiler has split from one.
struct piece {
    struct range range;
    bool is_named;
    bool is_cold;    // its name says that it is a part
    bool is_guessed; // it may end sooner than `range` says
    // The piece whose unwind entry comes just before its own, as a function's does for its part.
    struct piece *predecessor;
    struct piece *namesake; // of a cold part: the one function that its name points to, or NULL

    struct piece *enclosing; // an earlier piece that holds its start
    struct piece *owner;
    struct flow *flow;
    bool is_analysed;
};

enum frame_state {
    FRAME_UNKNOWN,
    FRAME_ABSENT, // the stack pointer points at the return address
    FRAME_PRESENT,
    FRAME_ELSEWHERE, // the stack has been realigned, or switched for another
};

// What the analysis asks of the file that holds the code.
struct code_source {
    // NULL unless all are there.
    const uint8_t *(*bytes)(void *context, uint64_t address, size_t size);
    // The address that a word of data holds once it has been relocated.
    bool (*pointer)(void *context, uint64_t address, uint64_t *value);
    enum frame_state (*frame_at)(void *context, uint64_t address);
    // Adds the exception landing pads of the range. Fails if their tables are damaged.
    bool (*landing_pads)(void *context, struct range range, address_vector *pads);
    // Whether the linker made the code there, to reach a function in another module.
    bool (*is_stub)(void *context, uint64_t address);
    // Adds every place in the code that a symbol, a pointer or a long branch may refer to. A branch
    // within one piece is left to the walk of that piece.
    bool (*references)(void *context, struct address_set *places);
    // Whether the linker left the bytes empty, to align the next section.
    bool (*is_between_sections)(void *context, struct range range);
};

// Code that must run exactly where and as it is.
struct frozen_range {
    struct range range;
    const char *reason;
};

// The creator fills in the first group, and then calls code_init.
struct code {
    const struct code_source *source;
    void *context;
    bool is_fixed;               // not position-independent, so a constant may be an address
    bool guards_branches;        // an indirect one must arrive at an instruction that allows it
    VECTOR(struct piece) pieces; // by start, no two with the same
    VECTOR(struct frozen_range) frozen;

    struct decoder *decoder;
    struct arena arena;
    struct address_set landings; // where control may arrive other than from the instruction before
    struct address_set branches; // more landings: where a piece jumps to within itself
    // What bytes elsewhere in the file may refer to. Most are chance, so one that points into the
    // middle of a decoded instruction is not taken for a landing.
    struct address_set mentions;
    struct address_set padding; // filler that nothing runs into, or whose value cannot matter
    bool is_scanned, scan_failed;
};

void code_init(struct code *code);
void code_deinit(struct code *code);

bool code_decode(struct code *code, uint64_t address, struct instruction *instruction);
// Why the bytes may not be touched, or NULL.
const char *code_frozen_reason(const struct code *code, struct range range);
// Why the instruction must run where it is, or NULL.
const char *code_why_immovable(const struct code *code, const struct instruction *instruction);

// The innermost piece that holds the address, or NULL.
struct piece *code_piece_at(const struct code *code, uint64_t address);
// Whether the piece starts in the middle of some function's work, and so cannot be called.
bool code_is_fragment(const struct code *code, const struct piece *piece);
// The function that a part's name, or else the order of the unwind entries, assigns it to; or NULL.
struct piece *code_likely_owner(const struct code *code, const struct piece *part);
// Whether the code at the address is a thunk that stands for a ret or an indirect jump.
bool code_is_thunk(const struct code *code, uint64_t address);
// The function that a piece was split from, or else the piece itself.
struct piece *code_owner(struct code *code, struct piece *piece);
const struct flow *code_flow(struct code *code, struct piece *piece);

// Makes `landings` and `padding` complete within the range. Fails if the file cannot be read.
bool code_analyse(struct code *code, struct range range);
// Allows for short branches out of bytes that could not be decoded.
void code_scan_undecoded(struct code *code, struct range range);
