// What the files that turn steps into code share. They write both the routines of the general path
// and lean code.
//
// A step leaves its result in x0. It may change the flags, x0 to x5, and the registers that a guard
// has saved: x15, x16, x17 and x30. The busiest bytecode registers have homes from x27 down.
#pragma once

#include "lang/aarch64/hook.h"

#define CONTEXT X28
#define FIRST_HOME X27
// The functions here may change these.
#define LEFT X15
#define RIGHT X17
#define FAR X30

typedef VECTOR(struct pending_jump) jump_vector;

struct step_jump {
    struct pending_jump jump;
    size_t step; // that it goes to, or that it comes from
};

struct literal_load {
    struct pending_jump load;
    uint64_t value;
};

struct writer {
    struct assembler *as;
    const struct linkage *linkage;
    struct lean_writer *lean; // NULL in a routine
    struct operand homes[BYTECODE_MAX_REGISTERS];
    size_t at;    // the index of the present step
    bool is_long; // a conditional branch might not reach its end
    VECTOR(struct step_jump) branches, failures;
    VECTOR(struct literal_load) literals;
};

static inline struct operand in_context(uint64_t offset)
{
    return at_reg(CONTEXT, (int64_t)offset);
}

#define IN_CONTEXT(field) in_context(offsetof(struct context, field))

static inline struct operand writer_in_block(const struct writer *writer, uint64_t offset)
{
    return writer->lean ? at_reg(SP, (int64_t)offset)
                        : in_context(offset - writer->linkage->layout->block.context);
}

// routine.c

void writer_load(const struct writer *writer, enum reg to, struct step_input input);
// The register that has an input: its home, or else `spare`.
enum reg writer_register(const struct writer *writer, struct step_input input, enum reg spare);
void writer_store(const struct writer *writer, struct operand to, enum reg from, size_t size);
// For a constant that would take several instructions.
void writer_literal(struct writer *writer, enum reg to, uint64_t value);
// Lands the jumps here, and frees the list.
void writer_land(const struct writer *writer, jump_vector *jumps);
// Calls the function that an OP_CALL names.
void writer_call(struct writer *writer, const struct step *step);
// Their registers must have homes.
void writer_emit_steps(struct writer *writer, const struct step *steps, size_t count);
// Emits the literals, which must be out of the code's way, and frees what the writer has.
void writer_finish(struct writer *writer);

// aggregate.c

// Replaces the word in a register by its hash_word(). `multiplier` has HASH_MULTIPLIER.
void writer_hash(const struct writer *writer, enum reg word, enum reg multiplier);
// As pool_at(), with jumps for NULL. The piece has `size` bytes, and then as many handles as the
// register `handles` says, unless that is NO_REG.
void writer_pool_at(struct writer *writer, enum reg to, const struct pool *pool, enum reg handle,
                    uint64_t size, enum reg handles, jump_vector *failures);
void aggregate_emit(struct writer *writer, const struct step *step);
void aggregate_emit_band(const struct writer *writer, const struct step *step);

// lean.c

// Emits a step that lean code does in a way of its own, or else returns false.
bool lean_emit_step(struct writer *writer, const struct step *step);
// In place of a call of the runtime, whose arguments are in their registers.
void lean_call_runtime(struct writer *writer, enum image_export function);
