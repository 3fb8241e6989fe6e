// Lays out structs and unions as GCC does under the System V ABI, so that a declaration copied from
// the target's source reads the target's memory.
#pragma once

#include "lang/compile/types.h"

// What attributes ask of a member, or of a whole struct.
struct packing {
    bool is_packed;
    uint64_t alignment;   // the least, or 0
    const char *rival_at; // an alignment that differs from an earlier one, or NULL
};

struct declared_member {
    const char *at;
    struct member member; // its place is not yet known
    bool is_bit_field;    // even if its width is 0
    struct packing packing;
};

struct declared_struct {
    enum type_kind kind;
    LIST(struct declared_member) members;
    struct packing packing;
    uint64_t alignment_limit; // from #pragma pack, or 0
};

struct type struct_lay_out(struct compiler *compiler, const struct declared_struct *declared);
