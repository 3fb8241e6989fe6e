// In a program with call trees, the open calls of each native stack form a shadow stack. This finds
// which stack an address is on, and the innermost open call there.
//
//   Stack           Known by                                Its innermost call is in
//   a thread's own  the bounds that sonde gave              the thread's block
//   a goroutine's   the g register                          a slot of the table of frames
//   a ucontext's    a hook on swapcontext or setcontext     a slot for each granule of addresses
//   any other       walking it with the unwinder            the same
//
// The last two may be anywhere and may move between threads. So each granule has a stack id of its
// own, and a search goes up through the granules.
#pragma once

#include "lang/runtime/context.h"

// A frame's key is an address, or has GO_KEY. Stack ids are keys of the same table, and so are
// NOTES_KEY with a call's handle, and SCRIPT_KEY with a script's stack.
#define GO_KEY (UINT64_C(1) << 61)
#define GRANULE_STACK (UINT64_C(1) << 60)
#define THREAD_STACK (UINT64_C(1) << 59)
#define NOTES_KEY (THREAD_STACK | UINT64_C(1) << 58)
#define SCRIPT_KEY_SPAN (UINT64_C(1) << 57)
#define SCRIPT_KEY (NOTES_KEY | SCRIPT_KEY_SPAN)

// How far below the stack pointer a system call is placed. A wrapper that has pushed nothing has
// its own frame at that pointer.
enum { SYSTEM_CALL_DEPTH = 128 };

// With a goroutine, the key of the sum of its pauses. No call is above the top of its stack.
enum { PAUSES_HEIGHT = sizeof(uint64_t) };

struct stack_place {
    uint64_t height;    // a caller's is greater; it is the address, except in Go
    uint64_t base;      // the address, less the height
    uint64_t goroutine; // or 0
    uint64_t stack_id;
};

struct stack_place shadow_place_of(const struct context *context, uint64_t address);
// Where the firing thread is. At an entry or an exit, that is the call's return slot.
struct stack_place shadow_place(struct context *context, enum convention convention);

// The key of the frames that return through a place.
uint64_t frame_key_of(uint64_t goroutine, uint64_t height);

// NULL unless the handle names an open call.
static inline struct open_call *open_call_at(const struct context *context, uint32_t handle)
{
    struct open_call *call = pool_at(&context->env->calls, handle, sizeof *call);
    return call && call->is_open ? call : NULL;
}

static inline uint32_t open_call_handle(const struct context *context, const struct open_call *call)
{
    return call ? ((const uint8_t *)call - context->env->calls.zone.start) / POOL_UNIT + 1 : 0;
}

// The innermost call on the place's stack, which may be one that has been unwound; or NULL.
struct open_call *shadow_find(struct context *context, struct stack_place place);
// The last of a call's line of open callees, or the call itself.
struct open_call *shadow_innermost(const struct context *context, struct open_call *call);
// Makes a call the innermost of its stack. Fails, and counts that, if there is no room.
bool shadow_add(struct context *context, const struct open_call *call);
void shadow_remove(struct context *context, const struct open_call *call,
                   const struct open_call *parent);

// Whether a call's return address is still in its slot, as far as can be told. `from` is a place on
// the same stack and no higher, or NULL.
bool shadow_is_intact(struct context *context, const struct open_call *call,
                      const struct stack_place *from);
