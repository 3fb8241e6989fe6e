// Follows words through registers and the stack along a function's paths, to find where a compiler
// keeps a variable. A word is known only by where it came from.
#pragma once

#include "disasm/effects.h"
#include "disasm/flow.h"

// What `origin` gave, plus a constant.
struct path_word {
    // An instruction's address, plus the index of the part of its effect; or else a register or a
    // slot of the stack as the path began.
    uint64_t origin;
    int64_t offset;
    // If that instruction loaded it: the origin of the pointer, and the offset from that.
    uint64_t holder;
    int64_t member;
};

enum { PATH_SLOTS = 48 };

// The state before an instruction runs.
struct path {
    const struct instruction *at;
    struct effect effect;                  // of that instruction
    unsigned calls, branches;              // that have been passed
    struct path_word registers[REG_COUNT]; // by their numbers in DWARF
    struct {
        int64_t offset; // from the stack pointer as the path began
        struct path_word word;
    } slots[PATH_SLOTS];
    size_t slot_count;
};

enum path_verdict { PATH_GO_ON, PATH_GIVE_UP, PATH_FOUND };

struct path_search {
    const struct flow *flow;
    enum path_verdict (*judge)(void *context, const struct path *path);
    void *context;
};

// Tries the paths from an instruction, the shortest first, until one is found. None passes an
// indirect jump or leaves the function.
bool path_find(const struct path_search *search, uint64_t start, struct path *found);

// What an argument's register holds now, and what it held as the path began.
struct path_word path_argument(const struct path *path, unsigned index);
struct path_word path_first_argument(unsigned index);
// What a place holds now.
struct path_word path_word_at(const struct path *path, struct operand place);
// The address of a place in memory. Its origin is 0 if that is not known.
struct path_word path_address(const struct path *path, struct effect_place place);
// Whether the next instruction reads or writes at that offset from a pointer, not on the stack.
// Only the first takes less than a whole word.
bool path_reads_member(const struct path *path, int64_t member, struct path_word *holder);
bool path_reads_word(const struct path *path, int64_t member, struct path_word *holder);
bool path_writes_member(const struct path *path, int64_t member, struct path_word *word);
bool path_is_on_stack(struct path_word address);
// How far the stack has grown, or -1 if that is not known.
int64_t path_stack_depth(const struct path *path);

// A place is a register, to which the displacement must be added, or a slot of the stack. This
// gives where the word was as the path began.
bool path_source_of(struct path_word word, struct operand *place);
// Where it is now; if `is_kept`, only where a call leaves it.
bool path_locate(const struct path *path, struct path_word word, bool is_kept,
                 struct operand *place);
// Finds a word that was loaded from that member, and that a call would leave where it is.
bool path_find_member(const struct path *path, struct path_word holder, int64_t member,
                      struct path_word *word);
// The place of an argument at a function's entry.
struct operand path_argument_place(unsigned index);

// Whether nothing can depend on the flags that the instruction starts with.
bool path_flags_are_dead(const struct flow *flow, const struct instruction *instruction);
