// What an instruction does to registers and memory, as far as is needed to follow a value.
// Registers are numbered as in DWARF.
#pragma once

#include "disasm/instruction.h"

enum { NO_NUMBER = -1 };

enum effect_place_kind {
    PLACE_NONE,     // a constant, or a global or thread-local variable
    PLACE_REGISTER, // `offset` bytes into the register
    PLACE_MEMORY,   // `offset` bytes past the address in the register
    PLACE_ANYWHERE, // in memory
};

struct effect_place {
    enum effect_place_kind kind;
    int number;
    int64_t offset;
    uint8_t size;
};

enum effect_kind {
    EFFECT_OTHER,   // changes `to`, if that is anything
    EFFECT_COPY,    // of as many bytes as both places have
    EFFECT_ADDRESS, // `to` gets the address of `from`
    EFFECT_ALIGN,   // `to` is masked with `from.offset`
    EFFECT_PUSH,    // of `from`
};

struct effect {
    enum effect_kind kind;
    struct effect_place to, from;
    struct effect_place memory; // that it reads, or takes the address of
    // A bit for each register. `needs` may lack some, and `changes` may have too many.
    uint64_t needs, changes;
    bool is_arithmetic; // it does nothing but calculate `to` and the flags
    // An EFFECT_OTHER may load two registers from `memory`, or store them `to` it. With any kind,
    // the register that has the address may then move on by a stride.
    struct effect_place pair[2];
    int64_t stride;
};

enum { EFFECT_PARTS = 3 };

// Gives effects with no pair and no stride that do the same in turn, and returns how many.
size_t effect_split(const struct effect *effect, struct effect parts[EFFECT_PARTS]);

struct effects *effects_create(void);
void effects_destroy(struct effects *effects);
// An instruction that is not understood needs nothing and changes everything. So does a call.
struct effect effects_of(struct effects *effects, const struct instruction *instruction);

// What an instruction does to memory, as far as the registers at its watchpoint's trap show.
enum access_kind {
    ACCESS_NONE,
    ACCESS_READ,
    ACCESS_UNKNOWN,  // it may have written anything
    ACCESS_STORE,    // of `value`, or of the vector register numbered `vector` if that is not -1
    ACCESS_STORE_IF, // of `value`, if it finds `old`
    // These combine what was there with `value`.
    ACCESS_ADD,
    ACCESS_AND,
    ACCESS_OR,
    ACCESS_XOR,
};

struct memory_access {
    enum access_kind kind;
    struct range range; // empty if that cannot be told
    uint64_t value, old;
    uint64_t next_value; // for a store of more than a word
    int vector;
    bool knows_old;    // it has left what was there in a register
    bool pushes;       // so the stack pointer was a word higher before
    bool is_exclusive; // it is half of an atomic pair, which any trap makes fail
    bool repeats;      // so it may trap before it has finished
};

struct memory_access effects_access(struct effects *effects, const struct instruction *instruction,
                                    const struct registers *trapped);
