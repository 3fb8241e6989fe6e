#include "lang/runtime/shadow_stack.h"

#include "lang/runtime/frames.h"
#include "lang/runtime/host.h"
#include "lang/runtime/stacks.h"

enum {
    GRANULE_SIZE = 1024,
    LONGEST_REACH = 1 << 20, // of one scan
    LONGEST_WALK = 1024,     // in frames
    BLIND_REACH = 8 << 10, // above a place that the thread is not at, whose stack has no known top
};

uint64_t frame_key_of(uint64_t goroutine, uint64_t height)
{
    return goroutine ? GO_KEY | (hash_word(goroutine) - height) % GO_KEY : height % THREAD_STACK;
}

static bool shadow_is_within(const volatile struct range *range, uint64_t address)
{
    return address >= range->start && address < range->end;
}

// A coroutine's stack may be a local variable, and so lie inside its thread's.
struct stack_place shadow_place_of(const struct context *context, uint64_t address)
{
    const struct block *block = context->block;
    const bool is_own = shadow_is_within(&block->own_stack, address) &&
                        !shadow_is_within(&block->side_stack, address);
    return (struct stack_place){
        .height = address,
        .stack_id = is_own ? THREAD_STACK | block->owner : GRANULE_STACK | address / GRANULE_SIZE,
    };
}

static bool shadow_read_top(struct context *context, uint64_t goroutine, uint64_t *top)
{
    return host_read(context, goroutine + GOROUTINE_STACK_TOP, top, sizeof *top);
}

static struct stack_place shadow_place_in_go(uint64_t goroutine, uint64_t top, uint64_t address)
{
    return (struct stack_place){address - top, top, goroutine, frame_key_of(goroutine, 0)};
}

// Go's assembly may have anything in the register, which names a goroutine only if the thread is on
// that one's stack.
static __attribute__((noinline)) struct stack_place
shadow_place_of_kernel(struct context *context, enum convention convention)
{
    const uint64_t pointer = context->values[VALUE_STACK_POINTER];
    const uint64_t goroutine = context->values[VALUE_GOROUTINE];
    struct range stack;
    if (convention == CONVENTION_GO_KERNEL && host_read(context, goroutine, &stack, sizeof stack) &&
        range_contains(stack, pointer))
        return shadow_place_in_go(goroutine, stack.end, pointer - SYSTEM_CALL_DEPTH);
    return shadow_place_of(context, pointer - SYSTEM_CALL_DEPTH);
}

struct stack_place shadow_place(struct context *context, enum convention convention)
{
    const uint64_t stack = context->values[VALUE_STACK_POINTER];
    const uint64_t goroutine = context->values[VALUE_GOROUTINE];
    uint64_t top = 0;
    if (convention == CONVENTION_GO && shadow_read_top(context, goroutine, &top) && top > stack)
        return shadow_place_in_go(goroutine, top, stack);
    return convention_is_kernel(convention) ? shadow_place_of_kernel(context, convention)
                                            : shadow_place_of(context, stack);
}

static bool shadow_is_thread(uint64_t stack_id)
{
    return stack_id < GRANULE_STACK;
}

static bool shadow_is_granule(uint64_t stack_id)
{
    return stack_id >= GRANULE_STACK && stack_id < GO_KEY;
}

static struct open_call *shadow_top(const struct context *context, uint64_t stack_id)
{
    uint32_t handle = context->block->innermost_call;
    if (!shadow_is_thread(stack_id)) {
        const struct frame_slot *slot = frames_find_slot(context, stack_id);
        handle = slot ? slot->open : 0;
    }
    struct open_call *call = open_call_at(context, handle);
    return call && call->stack_id == stack_id ? call : NULL;
}

// The innermost call in the lowest granule that has one within the range, from `address` up.
static struct open_call *shadow_scan(const struct context *context, uint64_t address,
                                     struct range stack)
{
    const uint64_t last = min_u64(stack.end - 1, address + LONGEST_REACH) / GRANULE_SIZE;
    for (uint64_t granule = address / GRANULE_SIZE; granule <= last; granule++) {
        struct open_call *call = shadow_top(context, GRANULE_STACK | granule);
        if (call && range_contains(stack, call->height))
            return call;
    }
    return NULL;
}

static bool shadow_has_unwind_map(const struct context *context)
{
    const struct unwind_maps *maps = context->env->unwind_maps;
    const uint32_t current = atomic_load_explicit(&maps->current, memory_order_acquire) & 1;
    return atomic_load_explicit(&maps->halves[current].generation, memory_order_relaxed);
}

// Only a walk can tell a large frame from the gap between two stacks. Few programs come here, so
// the tables that it takes are not made until one does.
static __attribute__((noinline)) struct open_call *shadow_walk(struct context *context,
                                                               uint64_t address)
{
    if (!shadow_has_unwind_map(context))
        host_want_unwind_map(context);
    const struct unwinder unwinder = stack_unwinder(context);
    struct unwind_cursor cursor;
    enum stack_end end;
    stack_begin(context, &unwinder, &cursor);
    for (size_t i = 0; i < LONGEST_WALK && unwind_next(&cursor, &end); i++) {
        if (cursor.sp == address)
            continue; // where a call pushes nothing, a function may have no frame
        if (cursor.sp - address > LONGEST_REACH)
            break; // a signal's frame leads to another stack
        struct open_call *call = shadow_scan(context, address, (struct range){0, cursor.sp + 1});
        if (call)
            return call;
        address = cursor.sp - 1;
    }
    return NULL;
}

// A granule is too small to hold parts of two stacks, so a call that is found there needs no walk.
static __attribute__((noinline)) struct open_call *shadow_search(struct context *context,
                                                                 uint64_t address)
{
    const struct block *block = context->block;
    const struct range side = {block->side_stack.start, block->side_stack.end};
    if (range_contains(side, address))
        return shadow_innermost(context, shadow_scan(context, address, side));
    struct open_call *call = shadow_top(context, GRANULE_STACK | address / GRANULE_SIZE);
    if (!call && context->site && address == context->values[VALUE_STACK_POINTER])
        call = shadow_walk(context, address);
    else if (!call)
        call = shadow_scan(context, address, (struct range){0, address + BLIND_REACH});
    return shadow_innermost(context, call);
}

struct open_call *shadow_innermost(const struct context *context, struct open_call *call)
{
    for (size_t i = 0; call && i < MOST_OPEN_CALLS; i++) {
        struct open_call *child = open_call_at(context, call->child);
        if (!child)
            break;
        call = child;
    }
    return call;
}

struct open_call *shadow_find(struct context *context, struct stack_place place)
{
    return shadow_is_granule(place.stack_id) ? shadow_search(context, place.height)
                                             : shadow_top(context, place.stack_id);
}

bool shadow_add(struct context *context, const struct open_call *call)
{
    const uint64_t stack_id = call->stack_id;
    if (shadow_is_thread(stack_id)) {
        context->block->innermost_call = open_call_handle(context, call);
        return true;
    }
    struct frame_slot *slot = frames_slot_for(context, stack_id);
    if (slot)
        slot->open = open_call_handle(context, call);
    return slot != NULL;
}

void shadow_remove(struct context *context, const struct open_call *call,
                   const struct open_call *parent)
{
    const uint64_t stack_id = call->stack_id;
    const uint32_t handle = open_call_handle(context, call);
    const uint32_t next_top =
        parent && parent->stack_id == stack_id ? open_call_handle(context, parent) : 0;
    if (shadow_is_thread(stack_id)) {
        if (context->block->innermost_call == handle)
            context->block->innermost_call = next_top;
        return;
    }
    struct frame_slot *slot = frames_find_slot(context, stack_id);
    if (slot && slot->open == handle) {
        slot->open = next_top;
        frames_settle_slot(slot, stack_id, 0);
    }
}

bool shadow_is_intact(struct context *context, const struct open_call *call,
                      const struct stack_place *from)
{
    const uint64_t expected = call->return_address, goroutine = call->goroutine;
    uint64_t base = 0;
    if (!expected || call->is_parked)
        return true;
    if (from && !shadow_is_granule(from->stack_id))
        return machine_keeps_return_address(context, from->base + call->height,
                                            from->base + from->height, expected);
    return (goroutine && !shadow_read_top(context, goroutine, &base)) ||
           machine_keeps_return_address(context, base + call->height, 0, expected);
}
