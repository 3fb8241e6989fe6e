// One decoded instruction. capstone stays behind this header.
#pragma once

#include "disasm/assembler.h"
#include "disasm/cpu.h"

enum flow_kind {
    FLOW_NEXT,          // goes on to the next instruction
    FLOW_JUMP,          // to `target`
    FLOW_BRANCH,        // to `target` or the next instruction
    FLOW_CALL,          // to `target`
    FLOW_JUMP_INDIRECT, // through `operand`
    FLOW_CALL_INDIRECT, // through `operand`
    FLOW_RETURN,
    FLOW_STOP, // never goes on, such as ud2 and hlt
};

struct instruction {
    uint64_t address;
    uint64_t target;        // of a direct branch, or what a pc-relative operand refers to
    struct operand operand; // of an indirect jump or call
    uint8_t bytes[INSTRUCTION_MAX_LENGTH];
    uint8_t length;
    uint8_t flow; // enum flow_kind
    // If a walk finds that it leads into a thunk: FLOW_RETURN, FLOW_JUMP_INDIRECT or
    // FLOW_CALL_INDIRECT, whichever that stands for, with `operand` to match. Otherwise FLOW_NEXT.
    uint8_t thunk;
    uint8_t relative_at; // if an operand refers to `target`: a byte of that in `bytes`; otherwise 0
    bool is_filler;      // has no effect: a nop of any length, or a landing pad
    bool is_pinned;      // must run where it is: system calls, traps, xbegin, far transfers
};

// Remembers what it has learnt, which makes it far faster than instruction_decode for many.
struct decoder *decoder_create(void);
void decoder_destroy(struct decoder *decoder);
bool decoder_decode(struct decoder *decoder, const uint8_t *bytes, size_t available,
                    uint64_t address, struct instruction *instruction);

// Fails rather than guess.
bool instruction_decode(const uint8_t *bytes, size_t available, uint64_t address,
                        struct instruction *instruction);
// The same instruction in a module loaded `bias` bytes higher.
struct instruction instruction_rebase(const struct instruction *instruction, uint64_t bias);
// Whether a FLOW_BRANCH would be taken. The loop instructions count down in `registers`.
bool instruction_take_branch(const struct instruction *instruction, struct registers *registers);

struct text;

// Appends it as the GNU assembler has it, or as its bytes if capstone does not know it.
void instruction_spell(const struct instruction *instruction, struct text *text);

// For bytes that may be data: whether they are an instruction that a compiler would write.
bool decoder_finds_plausible(struct decoder *decoder, const struct instruction *instruction);

// Whether it is of a kind that fills the gaps between functions and blocks.
bool instruction_is_padding(const struct instruction *instruction);

static inline bool instruction_is_call(const struct instruction *instruction)
{
    return instruction->flow == FLOW_CALL || instruction->flow == FLOW_CALL_INDIRECT;
}

// Whether it is a jump, conditional or not, to `target`.
static inline bool instruction_is_direct_jump(const struct instruction *instruction)
{
    return instruction->flow == FLOW_JUMP || instruction->flow == FLOW_BRANCH;
}

// Whether the instruction after it may be the next of this function to run.
static inline bool instruction_falls_through(const struct instruction *instruction)
{
    return instruction->flow == FLOW_NEXT || instruction->flow == FLOW_BRANCH ||
           instruction_is_call(instruction);
}

static inline uint64_t instruction_end(const struct instruction *instruction)
{
    return instruction->address + instruction->length;
}

// For a FLOW_BRANCH: falls through if the original would be taken, else takes the returned jump.
struct pending_jump relocate_condition(struct assembler *as, const struct instruction *instruction);
