// Where the C library's jumps are about to take the stack pointer.
#include "lang/runtime/host.h"

enum {
    JUMP_BUFFER_STACK_POINTER = 6 * sizeof(uint64_t), // in glibc and in musl
    POINTER_GUARD = 0x30,                             // from the thread pointer, in glibc
    MANGLING_ROTATION = 17,

    // In a ucontext_t.
    CONTEXT_STACK_START = 16,
    CONTEXT_STACK_SIZE = 32,
    CONTEXT_STACK_POINTER = 160,
    LARGEST_STACK = 1 << 30,
};

// glibc scrambles the pointer, and musl does not.
static uint64_t jumps_saved_pointer(struct context *context, uint64_t buffer)
{
    const uint64_t saved = host_try_word(context, buffer + JUMP_BUFFER_STACK_POINTER);
    if (!(saved >> ADDRESS_BITS))
        return saved;
    const uint64_t guard = host_try_word(context, host_thread_pointer(context) + POINTER_GUARD);
    const uint64_t pointer =
        (saved >> MANGLING_ROTATION | saved << (64 - MANGLING_ROTATION)) ^ guard;
    return pointer >> ADDRESS_BITS ? 0 : pointer;
}

// Saving a context leaves its uc_stack alone, so that is rubbish unless makecontext() was given it.
static uint64_t jumps_context_pointer(struct context *context, uint64_t saved, struct range *stack)
{
    const uint64_t pointer = host_try_word(context, saved + CONTEXT_STACK_POINTER);
    const uint64_t start = host_try_word(context, saved + CONTEXT_STACK_START);
    const uint64_t size = host_try_word(context, saved + CONTEXT_STACK_SIZE);
    if (size <= LARGEST_STACK && pointer - start < size)
        *stack = (struct range){start, start + size};
    return pointer;
}

uint64_t machine_next_stack(struct context *context, enum hook_kind kind, struct range *stack)
{
    const uint64_t *values = context->values;
    if (kind == HOOK_LONGJMP)
        return jumps_saved_pointer(context, values[RDI]);
    return jumps_context_pointer(context, values[kind == HOOK_SWAP_CONTEXT ? RSI : RDI], stack);
}
