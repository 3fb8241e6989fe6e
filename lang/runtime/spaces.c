#include "lang/runtime/spaces.h"

#include "lang/runtime/calls.h"
#include "lang/runtime/host.h"

#include <string.h>

struct span space_span(struct context *context, enum space space)
{
    const struct settings *settings = &context->env->settings;
    switch (space) {
    case SPACE_CONSTANTS:
        return (struct span){(uint8_t *)context->constants, context->constants_size};
    case SPACE_FRAME:
        return (struct span){context_buffer(context, settings->frame), settings->frame.size};
    case SPACE_SCRATCH:
        return (struct span){context_buffer(context, settings->scratch),
                             context->state.scratch_used};
    case SPACE_LOCALS:
        return (struct span){context_buffer(context, settings->locals), settings->locals.size};
    default:
        return (struct span){context->env->variables, settings->globals_size};
    }
}

static __attribute__((noinline)) struct span space_rest_of_any(struct context *context,
                                                               uint64_t address)
{
    const uint64_t space = (address - SPACE_TAG) >> 32;
    const uint32_t offset = (uint32_t)address;
    if (space >= SPACE_COUNT)
        return (struct span){0};
    const struct span whole = space_span(context, (enum space)space);
    if (offset >= whole.size)
        return (struct span){0};
    return (struct span){whole.bytes + offset, whole.size - offset};
}

// Nearly every address is a temporary's.
struct span space_rest(struct context *context, uint64_t address)
{
    const struct span frame = space_span(context, SPACE_FRAME);
    const uint64_t offset = address - space_address(SPACE_FRAME, 0);
    if (RARELY(offset >= frame.size))
        return space_rest_of_any(context, address);
    return (struct span){frame.bytes + offset, frame.size - offset};
}

uint8_t *space_writable(struct context *context, uint64_t address, uint64_t size)
{
    const struct span rest = space_rest(context, address);
    if (rest.bytes && size <= rest.size && space_is_writable(address))
        return rest.bytes;
    context_fault(context, FAULT_BADADDR, address);
    return NULL;
}

static __attribute__((noinline)) bool space_read_own(struct context *context, uint64_t address,
                                                     void *buffer, uint64_t size)
{
    const struct span rest = space_rest(context, address);
    if (!rest.bytes || size > rest.size)
        return context_fault(context, FAULT_BADADDR, address);
    memmove(buffer, rest.bytes, size);
    return true;
}

bool space_read(struct context *context, uint64_t address, void *buffer, uint64_t size)
{
    return size == 0 || (address < SPACE_TAG && host_read(context, address, buffer, size)) ||
           space_read_own(context, address, buffer, size);
}

HOT uint64_t call_load(struct context *context, uint64_t address, uint64_t size)
{
    union {
        uint8_t byte;
        uint16_t half;
        uint32_t single;
        uint64_t word;
    } value = {.word = 0};
    space_read(context, address, &value, size);
    // Reading no more than was just written lets the processor forward the store.
    return size == 8 ? value.word : size == 4 ? value.single : size == 2 ? value.half : value.byte;
}

uint64_t call_store(struct context *context, uint64_t address, uint64_t value, uint64_t size)
{
    uint8_t *place = space_writable(context, address, size);
    if (place)
        memcpy(place, &value, size);
    return 0;
}

// A script may use it as a lock, so it orders what comes before and after.
HOT uint64_t call_atomic_add(struct context *context, uint64_t address, uint64_t addend,
                             uint64_t size)
{
    void *place = space_writable(context, address, size);
    if (!place || context->state.faulted)
        return 0;
    // A locked access across two cache lines stalls every processor, or raises SIGBUS.
    if ((uintptr_t)place & (size - 1)) {
        const uint64_t old = call_load(context, address, size);
        call_store(context, address, old + addend, size);
        return old;
    }
    switch (size) {
    case sizeof(uint8_t):
        return atomic_fetch_add_explicit((_Atomic uint8_t *)place, (uint8_t)addend,
                                         memory_order_seq_cst);
    case sizeof(uint16_t):
        return atomic_fetch_add_explicit((_Atomic uint16_t *)place, (uint16_t)addend,
                                         memory_order_seq_cst);
    case sizeof(uint32_t):
        return atomic_fetch_add_explicit((_Atomic uint32_t *)place, (uint32_t)addend,
                                         memory_order_seq_cst);
    case sizeof(uint64_t):
        return atomic_fetch_add_explicit((_Atomic uint64_t *)place, addend, memory_order_seq_cst);
    default:
        return context_fault(context, FAULT_BADSIZE, size);
    }
}

uint64_t call_alloca(struct context *context, uint64_t size)
{
    const struct extent scratch = context->env->settings.scratch;
    const uint32_t used = context->state.scratch_used;
    if (size > scratch.size - used)
        return context_fault(context, FAULT_NOSCRATCH, 0);
    size = align_up(size, sizeof(uint64_t));
    memset(context_buffer(context, scratch) + used, 0, size);
    context->state.scratch_used += size;
    return space_address(SPACE_SCRATCH, used);
}

uint64_t call_copy(struct context *context, uint64_t to, uint64_t from, uint64_t size)
{
    uint8_t *place = size ? space_writable(context, to, size) : NULL;
    if (place)
        space_read(context, from, place, size);
    return to;
}

uint64_t call_zero(struct context *context, uint64_t to, uint64_t size)
{
    uint8_t *place = size ? space_writable(context, to, size) : NULL;
    if (place)
        memset(place, 0, size);
    return to;
}

uint64_t call_is_zero(struct context *context, uint64_t address, uint64_t size)
{
    uint8_t piece[128];
    for (uint64_t done = 0; done < size; done += sizeof piece) {
        const size_t length = min_u64(size - done, sizeof piece);
        if (!space_read(context, address + done, piece, length))
            return false;
        for (size_t i = 0; i < length; i++)
            if (piece[i])
                return false;
    }
    return true;
}
