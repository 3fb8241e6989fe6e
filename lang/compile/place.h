// Where a value is kept, and the code that reads and writes it there.
//
// A dynamic variable has no address. A scalar or a string is got and set whole; to reach into a
// struct or an array, the element is copied to the frame, and after a write copied back.
#pragma once

#include "lang/compile/emitter.h"

enum place_kind {
    PLACE_FIXED,    // at `offset` of `space`
    PLACE_INDIRECT, // at `offset` from the register `base`
    PLACE_DYNAMIC,  // the whole element of `variable`
};

struct place {
    enum place_kind kind;
    enum space space;
    unsigned base;
    int64_t offset;
    const struct type *type;
    const struct member *bit_field;
    unsigned cut_size; // unless 0, the struct ends after this many bytes of the bit-field's word
    bool is_part;      // of a struct or an array
    unsigned free;     // the first register that it does not need

    // The dynamic variable that it is or is a part of, or NULL.
    const struct variable *variable;
    const struct expression *const *key_values;
    unsigned keys; // the first of their registers
    uint32_t copy; // where in the frame the element has been copied to
};

struct place place_in_frame(uint32_t offset, const struct type *type, unsigned free);
// Finds a variable, a member, an element or a dereference, with the registers from `first` up.
// Any other expression that is held by reference counts as the place where its bytes are.
void place_locate(struct emitter *emitter, const struct expression *expression, unsigned first,
                  struct place *place);
// Narrows the place of a struct or a union, which must not be PLACE_DYNAMIC, to that of a member.
void place_step_to_member(struct emitter *emitter, struct place *place,
                          const struct member *member);
void place_address(struct emitter *emitter, struct place *place, unsigned to);
void place_load(struct emitter *emitter, struct place *place, unsigned to);
void place_store(struct emitter *emitter, struct place *place, unsigned from);

bool place_can_add_atomically(const struct place *place);
// Leaves the old value in the place's first free register.
void place_add_atomically(struct emitter *emitter, struct place *place, unsigned addend);

// Fails unless a register can hold the scalar type.
void require_word_size(struct emitter *emitter, const struct type *type);
