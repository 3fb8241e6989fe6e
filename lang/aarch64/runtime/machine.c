#include "lang/runtime/calls.h"
#include "lang/runtime/hooks.h"
#include "lang/runtime/host.h"

uint64_t call_ureg(struct context *context, uint64_t ureg)
{
    if (ureg >= UREG_COUNT)
        return context_fault(context, FAULT_BADINDEX, ureg);
    if (!context->site)
        return 0;
    return ureg == UREG_PC ? context->site->address
                           : context->values[ureg == UREG_FLAGS ? VALUE_FLAGS : ureg];
}

void machine_set_result(struct context *context, unsigned place, uint64_t word)
{
    if (place >= UREG_COUNT)
        host_set_vector_word(context, place - UREG_COUNT, word);
    else if (place < REG_COUNT)
        context->values[place] = word;
}

// A jump through a register may authenticate its address.
bool machine_destination(struct context *context, struct operand operand, uint64_t *destination)
{
    const uint64_t base = operand.base < REG_COUNT ? context->values[operand.base] : 0;
    *destination = address_unsigned(base);
    return !operand.is_memory ||
           host_read(context, base + operand.displacement, destination, sizeof *destination);
}

enum cpu_source machine_cpu_source(void)
{
    return CPU_FROM_KERNEL;
}

// The architecture says so.
bool machine_ticks_are_invariant(void)
{
    return true;
}

uint64_t machine_return_address(struct context *context, uint64_t slot)
{
    (void)slot;
    return address_unsigned(context->values[X30]);
}

// The address has no fixed slot. It is still in its register, or else somewhere in the call's
// frame, which lies between the two addresses. gcc puts it at the bottom, and clang at the top.
bool machine_keeps_return_address(struct context *context, uint64_t slot, uint64_t below,
                                  uint64_t expected)
{
    enum { WORD = sizeof(uint64_t) };
    if (!below || slot - below > RETURN_ADDRESS_REACH ||
        machine_return_address(context, slot) == expected)
        return true;
    for (uint64_t at = align_down(below, STACK_GRAIN), word = 0; at < slot; at += WORD)
        if (!host_read_mapped(context, at, &word) || address_unsigned(word) == expected)
            return true;
    return false;
}

enum {
    JUMP_BUFFER_STACK_POINTER = 13 * 8, // in glibc and in musl
    // In a ucontext_t.
    CONTEXT_STACK_START = 16,
    CONTEXT_STACK_SIZE = 32,
    CONTEXT_STACK_POINTER = 432,
    LARGEST_STACK = 1 << 30,
};

// glibc mixes the pointer with a guard, and musl does not.
static uint64_t machine_saved_pointer(struct context *context, uint64_t buffer)
{
    const uint64_t saved = host_try_word(context, buffer + JUMP_BUFFER_STACK_POINTER);
    const uint64_t guard =
        saved >> ADDRESS_BITS ? host_try_word(context, context->env->facts->pointer_guard) : 0;
    return (saved ^ guard) >> ADDRESS_BITS ? 0 : saved ^ guard;
}

// Saving a context leaves its uc_stack alone, so that is rubbish unless makecontext() was given it.
static uint64_t machine_context_pointer(struct context *context, uint64_t saved,
                                        struct range *stack)
{
    const uint64_t pointer = host_try_word(context, saved + CONTEXT_STACK_POINTER);
    const uint64_t start = host_try_word(context, saved + CONTEXT_STACK_START);
    const uint64_t size = host_try_word(context, saved + CONTEXT_STACK_SIZE);
    if (size <= LARGEST_STACK && pointer - start <= size)
        *stack = (struct range){start, start + size + STACK_GRAIN};
    return pointer;
}

// A call is known by the stack pointer of its caller, and the calls that were made with this one
// have ended. So what is given is a little above it.
uint64_t machine_next_stack(struct context *context, enum hook_kind kind, struct range *stack)
{
    const uint64_t *values = context->values;
    const uint64_t pointer =
        kind == HOOK_LONGJMP
            ? machine_saved_pointer(context, values[X0])
            : machine_context_pointer(context, values[kind == HOOK_SWAP_CONTEXT ? X1 : X0], stack);
    return pointer ? pointer + sizeof pointer : 0;
}
