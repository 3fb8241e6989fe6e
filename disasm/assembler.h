// The one writer of machine code. Encodings depend only on the operands given and on whether an
// address is within reach, so emitting the same sequence twice nearby gives the same layout. Each
// processor's folder has its instructions.
#pragma once

#include "base/vector.h"
#include "disasm/cpu.h"

// Zero it and set the origin.
struct assembler {
    uint64_t origin; // where the first byte will run
    VECTOR(uint8_t) bytes;
    bool out_of_reach; // a displacement did not fit, so the code must not be used
};

// A forward branch that waits for asm_land.
struct pending_jump {
    size_t end;
    uint8_t width;
};

void asm_deinit(struct assembler *as);
uint64_t asm_here(const struct assembler *as);
void asm_bytes(struct assembler *as, const void *bytes, size_t size);
void asm_integer(struct assembler *as, uint64_t value, size_t size);
// Pads with breakpoints.
void asm_align(struct assembler *as, size_t alignment);

// These change no register.
void asm_jump(struct assembler *as, uint64_t address);
struct pending_jump asm_jump_forward(struct assembler *as);
void asm_land(struct assembler *as, struct pending_jump jump);
