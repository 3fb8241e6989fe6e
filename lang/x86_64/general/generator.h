// What the parts of the code generator share; generator.c has the overview. A step may change rax,
// rcx, rdx, r10 and r11.
#pragma once

#include "lang/engine/layout.h"
#include "lang/native/backend.h"
#include "lang/native/image.h"
#include "lang/native/steps.h"
#include "lang/x86_64/general/instructions.h"

struct open_jump {
    struct pending_jump jump;
    size_t step; // that it goes to, or that it comes from
};

typedef VECTOR(struct open_jump) open_jumps;

enum { HOME_REGISTERS = 5 };

struct generator;

// What differs between the two kinds of code that the generator emits: the general routines of
// routine.c, and the lean code of lang/x86_64/fast/.
struct tier {
    // Emits a step, by generator_emit_step() unless it has a way of its own. Returns whether
    // control can go on to the next.
    bool (*emit_step)(struct generator *generator, const struct step *step);
    // Emits a call of the runtime, whose arguments after the context are in their registers.
    void (*call_runtime)(struct generator *generator, enum image_export function);
    // Emits what happens when inline code cannot do a call after all, as for a key with no row yet.
    void (*leave_to_runtime)(struct generator *generator, const struct step *step);
    void (*emit_zero_divisor)(struct generator *generator, const struct step *step);
};

struct generator {
    const struct tier *tier;
    struct assembler *as;
    const struct linkage *linkage;
    struct operand context;                       // where the struct context is
    struct operand homes[BYTECODE_MAX_REGISTERS]; // where each bytecode register is kept
    size_t homes_in_registers, homes_on_stack;
    size_t at; // the index of the present step
    open_jumps branches;
    open_jumps failures; // jumps that end the routine early; the tier lands them
    bool tracks_tuples;  // it keeps state.tuples_used up to date
    bool holds_rows;     // after an aggregate_emit_search()
};

static inline enum reg home_register(size_t index)
{
    static const enum reg registers[HOME_REGISTERS] = {RBP, R12, R13, R14, R15};
    return registers[index];
}

static inline struct operand in_context(const struct generator *generator, size_t offset)
{
    return at_reg(generator->context.base, generator->context.displacement + (int64_t)offset);
}

static inline struct operand in_block(const struct generator *generator, size_t offset)
{
    return in_context(generator, offset - generator->linkage->layout->block.context);
}

#define IN_CONTEXT(generator, field) in_context(generator, offsetof(struct context, field))
#define IN_BLOCK(generator, field) in_block(generator, offsetof(struct block, field))

static inline void generator_fail(struct generator *generator, struct pending_jump jump)
{
    vector_push(&generator->failures, {jump, generator->at});
}

static inline void generator_fail_if(struct generator *generator, enum condition condition)
{
    generator_fail(generator, asm_branch_forward(generator->as, condition));
}

// Homes on the stack go up from `stack_offset` above rsp.
void generator_assign_homes(struct generator *generator, const struct step *steps, size_t count,
                            int64_t stack_offset);
void generator_emit_steps(struct generator *generator, const struct step *steps, size_t count);
// Leaves any result in rax.
void generator_emit_step(struct generator *generator, const struct step *step);
void generator_deinit(struct generator *generator);

void generator_load(struct generator *generator, enum reg to, struct step_input input);
// The register that has an input: its home, or else `spare`.
enum reg generator_register(struct generator *generator, struct step_input input, enum reg spare);
// Calls the runtime for an OP_CALL.
void generator_call(struct generator *generator, const struct step *step);
// Replaces the probe's id in rax by its ROW_FUNCTION_KEY. Changes rcx.
void generator_make_function_key(struct generator *generator);
// Replaces rax by its hash_word(). Changes rdx.
void generator_hash(struct generator *generator);
// Turns the handle in eax into the address of `size` bytes in rax. Changes rdx. Returns a jump that
// is taken if the pool has no such bytes.
struct pending_jump generator_resolve(struct generator *generator, const struct pool *pool,
                                      uint64_t size);
// Follows a comparison of rax, an offset in such units, with a pool's bound. Returns a jump that is
// taken unless it was below that, and `size` bytes there are mapped. Only the runtime maps more.
struct pending_jump generator_check_mapped(struct generator *generator, const struct pool *pool,
                                           unsigned unit, uint64_t size, enum reg spare);

// The parts that have files of their own. Each leaves any result in rax.
void arithmetic_emit(struct generator *generator, const struct step *step);
void aggregate_emit(struct generator *generator, const struct step *step);
// The same in parts. The search fails if it cannot be done inline. It leaves rax as it is for a
// block's totals, and else points it to the row's value and keeps sonde away until the release.
bool aggregate_emit_search(struct generator *generator, const struct step *step);
void aggregate_emit_update(struct generator *generator, const struct step *step);
void aggregate_emit_release(struct generator *generator);
void aggregate_emit_band(struct generator *generator, const struct step *step);
