// The runtime's knowledge of registers and calling conventions.
#pragma once

#include "lang/abi/cpu.h"
#include "lang/program/hook.h"

enum cpu_source machine_cpu_source(void);

// Whether machine_ticks() runs at one rate in every power state.
bool machine_ticks_are_invariant(void);

// The place of each argument. None of the first REGISTER_ARGUMENTS is on the stack.
static inline const uint8_t *machine_argument_places(enum convention convention, bool returning)
{
    enum { NONE = VALUE_ZERO, STACK = VALUE_STACK };
    static const uint8_t places[][2][16] = {
        ARGUMENT_PLACES,
        [CONVENTION_SAMPLE] = {{VALUE_GIVEN, VALUE_GIVEN + 1, VALUE_GIVEN + 2, VALUE_GIVEN + 3,
                                NONE, NONE, NONE, NONE, NONE, NONE}},
    };
    return places[convention_is_kernel(convention) ? CONVENTION_KERNEL : convention][returning];
}

// Go keeps the running goroutine in a register, and the top of its stack in that structure.
enum { VALUE_GOROUTINE = REG_GOROUTINE, GOROUTINE_STACK_TOP = 8 };

struct context;

// The thread will have that in the register when it goes on.
void machine_set_result(struct context *context, unsigned place, uint64_t word);
// Where a jump through the operand goes. Fails if that cannot be read.
bool machine_destination(struct context *context, struct operand operand, uint64_t *destination);
// The stack pointer with which a longjmp or a change of context goes on, or 0 if that is not known.
// Sets `stack` if it learns the bounds of the stack that this is on.
uint64_t machine_next_stack(struct context *context, enum hook_kind kind, struct range *stack);

// At an entry or an exit: where the call returns to, or 0 if that cannot be read. `slot` is the
// address that the call is known by.
uint64_t machine_return_address(struct context *context, uint64_t slot);
// Whether a call that is known by `slot` seems still to have that return address. `below` is an
// address on the same stack that is in use and no higher, or 0.
bool machine_keeps_return_address(struct context *context, uint64_t slot, uint64_t below,
                                  uint64_t expected);
