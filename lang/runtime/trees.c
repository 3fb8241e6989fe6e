#include "lang/runtime/trees.h"

#include "lang/runtime/calls.h"
#include "lang/runtime/exceptions.h"
#include "lang/runtime/firing.h"
#include "lang/runtime/frames.h"
#include "lang/runtime/pauses.h"
#include "lang/runtime/script_calls.h"

static struct open_call *trees_take(const struct context *context)
{
    const struct pool *pool = &context->env->calls;
    struct block *block = context->block;
    struct open_call *call = pool_at(pool, block->spare_calls, sizeof *call);
    if (RARELY(!call))
        return pool_at(pool, pool_take(pool, sizeof *call, false), sizeof *call);
    block->spare_calls = call->parent;
    block->spare_call_count--;
    return call;
}

static void trees_give(const struct context *context, struct open_call *call)
{
    struct block *block = context->block;
    call->is_open = false;
    if (RARELY(block->spare_call_count >= MOST_SPARE_CALLS)) {
        pool_give(&context->env->calls, open_call_handle(context, call), sizeof *call);
        return;
    }
    call->parent = block->spare_calls;
    block->spare_calls = open_call_handle(context, call);
    block->spare_call_count++;
}

// Deferred frames

static __attribute__((noinline)) void trees_make_frame(struct context *context,
                                                       struct open_call *call)
{
    const uint64_t key = frame_key_of(call->goroutine, call->height);
    const uint32_t probe = call->deferred_probe;
    call->deferred_probe = 0;
    struct frame_slot *slot = frames_slot_for(context, key);
    if (!slot)
        return;
    const uint32_t handle = frames_take(context);
    struct frame *frame = frames_at(context, handle);
    if (frame) {
        frame->next = slot->open;
        frame->probe = probe;
        frame->start = call->start;
        frame->call = open_call_handle(context, call);
        slot->open = handle;
    }
    frames_settle_slot(slot, key, frames_marks(slot));
}

static void trees_make_frames_below(struct context *context, struct open_call *call,
                                    uint64_t height)
{
    for (size_t i = 0; call && call->height <= height && i < MOST_OPEN_CALLS; i++) {
        if (call->deferred_probe && !call->is_script)
            trees_make_frame(context, call);
        call = open_call_at(context, call->parent);
    }
}

void trees_make_frames(struct context *context, const struct site *site)
{
    const uint64_t pointer = context->values[VALUE_STACK_POINTER];
    if (convention_has_go_stack(site->convention)) {
        const struct stack_place place = shadow_place(context, site->convention);
        if (place.goroutine) {
            trees_make_frames_below(context, shadow_find(context, place), place.height);
            return;
        }
    }
    if (pointer < context->block->own_stack.end)
        trees_make_frames_below(context, open_call_at(context, context->block->innermost_call),
                                pointer);
}

// Endings

static uint64_t trees_age(const struct context *context, const struct open_call *call, uint64_t now)
{
    return pauses_duration(context, call->start, call->paused, now);
}

static void trees_describe_ending(struct context *context, struct open_call *call,
                                  enum call_outcome outcome, uint64_t now)
{
    context->call = call;
    context->outcome = outcome;
    context->end_time = now;
    // This saves a record from reading the clock again, and keeps it after the earlier ones.
    context->kept_time = max_u64(now, context->last_time);
    context->duration = trees_age(context, call, now);
    context->selftime = context->duration - min_u64(call->callee_time, context->duration);
}

// These three return the parent, which is billed for the `time` of a member.
ALWAYS_INLINE struct open_call *trees_unlink(struct context *context, struct open_call *call,
                                             uint64_t time)
{
    struct open_call *parent = open_call_at(context, call->parent);
    if (parent) {
        parent->callee_time += call->is_member ? time : call->callee_time;
        parent->child = 0;
    }
    shadow_remove(context, call, parent);
    return parent;
}

ALWAYS_INLINE struct open_call *trees_release(struct context *context, struct open_call *call,
                                              bool has_returned, uint64_t time, uint64_t now)
{
    struct open_call *parent = trees_unlink(context, call, time);
    if (RARELY(call->owns_tags))
        tags_release(context, call);
    if (RARELY(call->has_notes))
        exceptions_pass_on(context, call, parent, has_returned);
    if (call->withheld.first | call->withheld.lost)
        withheld_end(context, call, trees_age(context, call, now), now);
    trees_give(context, call);
    return parent;
}

static struct open_call *trees_close(struct context *context, struct open_call *call,
                                     bool has_returned, uint64_t now)
{
    return trees_release(context, call, has_returned, trees_age(context, call, now), now);
}

// A call's frames are at the head of their list, since its callees' have gone; but for those that
// have no start, and so no call, which end with it.
static bool trees_fire_frames(struct context *context, volatile uint32_t *list, uint32_t call)
{
    size_t fired = 0;
    for (; fired < FRAMES_LONGEST_LIST; fired++) {
        const uint32_t handle = *list;
        struct frame *frame = frames_at(context, handle);
        if (!frame || (frame->start && frame->call != call))
            break;
        *list = frame->next;
        context->frame = frame;
        if (frame->start)
            firing_run_only(context, frame->probe, NEEDS_OUTCOME);
        frames_give(context, handle);
    }
    return fired > 0;
}

__attribute__((noinline)) struct open_call *
trees_end(struct context *context, struct open_call *call, enum call_outcome outcome, uint64_t now)
{
    const uint64_t key = frame_key_of(call->goroutine, call->height);
    const uint32_t handle = open_call_handle(context, call);
    const uint8_t *places = context->argument_places;
    if (RARELY(call->is_script)) {
        struct open_call *parent = open_call_at(context, call->parent);
        return script_calls_interrupt(context, call, outcome, now)
                   ? parent
                   : trees_close(context, call, false, now);
    }
    if (call->deferred_probe)
        trees_make_frame(context, call);
    struct frame_slot *slot = frames_find_slot(context, key);
    if (slot) {
        trees_describe_ending(context, call, outcome, now);
        context->argument_places = firing_given_places();
        if (trees_fire_frames(context, &slot->open, handle) ||
            trees_fire_frames(context, &slot->waiting, handle))
            frames_settle_slot(slot, key, frames_marks(slot));
        context->argument_places = places;
        context->call = NULL;
        context->end_time = context->kept_time = 0;
    }
    return trees_close(context, call, false, now);
}

// One that shares the returning call's slot was reached by a tail jump, and has returned with it.
static struct open_call *trees_end_inner(struct context *context, struct open_call *call,
                                         uint64_t height, uint64_t now)
{
    return call->height == height ? trees_close(context, call, true, now)
                                  : trees_end(context, call, CALL_OUTCOME_UNWOUND, now);
}

void trees_return(struct context *context, uint32_t handle, uint64_t now)
{
    struct open_call *call = open_call_at(context, handle);
    context->call = NULL;
    if (!call)
        return;
    struct open_call *inner = shadow_innermost(context, call);
    for (size_t i = 0; inner && inner != call && i < MOST_OPEN_CALLS; i++)
        inner = trees_end_inner(context, inner, call->height, now);
    trees_describe_ending(context, call, CALL_OUTCOME_RETURNED, now);
}

void trees_leave(struct context *context, const struct site *site, uint64_t now)
{
    struct open_call *call = context->call;
    uint64_t height = call ? call->height : 0;
    if (!call) {
        const struct stack_place place = shadow_place(context, site->convention);
        call = shadow_find(context, place);
        height = place.height;
    }
    for (size_t i = 0; call && call->height <= height && i < MOST_OPEN_CALLS; i++) {
        now = now ? now : pauses_read_clock(context, call->goroutine);
        call = trees_end_inner(context, call, height, now);
    }
}

// At an entry, a call on the same slot goes on only if it has just made a tail jump.
ALWAYS_INLINE struct open_call *trees_survivor(struct context *context, struct stack_place place,
                                               bool is_entry)
{
    struct open_call *call = shadow_find(context, place);
    uint64_t now = 0;
    for (size_t i = 0; call && i < MOST_OPEN_CALLS; i++) {
        const uint64_t height = call->height;
        const bool is_above =
            height > place.height || (height == place.height && (!is_entry || call->has_jumped));
        if (is_above && shadow_is_intact(context, call, &place))
            return call;
        now = now ? now : pauses_read_clock(context, call->goroutine);
        call = trees_end(context, call, CALL_OUTCOME_UNWOUND, now);
    }
    return NULL;
}

__attribute__((noinline)) struct open_call *trees_settle(struct context *context,
                                                         struct stack_place place)
{
    return trees_survivor(context, place, false);
}

// Beginnings

// A call that is no member only hands tags down, so it takes its parent's id and depth.
static void trees_inherit(struct context *context, struct open_call *call,
                          const struct open_call *parent, bool is_root)
{
    static const struct open_call no_parent;
    const struct open_call *from = parent && !is_root ? parent : &no_parent;
    struct block *block = context->block;
    call->parent = open_call_handle(context, parent);
    call->tags = parent ? parent->tags : 0;
    call->is_tail = from->height == call->height && (from->is_member || from->is_tail);
    if (call->is_member) {
        call->id = (uint64_t)block->owner << CALL_SERIAL_BITS | ++block->calls_made;
        call->parent_id = from->id;
        call->depth = from->depth + 1;
        call->root = from->root ? from->root : open_call_handle(context, call);
    } else {
        call->id = from->id;
        call->parent_id = from->parent_id;
        call->depth = from->depth;
        call->root = from->root;
    }
}

ALWAYS_INLINE struct open_call *trees_open(struct context *context, enum site_role role,
                                           struct stack_place place, uint64_t return_address,
                                           struct open_call *parent, bool is_root)
{
    struct open_call *call = trees_take(context);
    if (RARELY(!call)) {
        context_lose(context, LOSS_FRAME);
        return NULL;
    }
    call->height = place.height;
    call->stack_id = place.stack_id;
    call->goroutine = place.goroutine;
    call->return_address = return_address;
    call->tid = context->block->tid;
    call->start = call->callee_time = call->lost_height = 0;
    call->child = call->withheld.first = call->withheld.size = call->withheld.lost = 0;
    // All the flags and the deferred probe at once, since each bit-field would wait for the last.
    __builtin_memset((void *)&call->is_open, 0,
                     offsetof(struct open_call, id) - offsetof(struct open_call, is_open));
    call->is_member = role == ROLE_MEMBER;
    trees_inherit(context, call, parent, is_root);
    if (RARELY(!shadow_add(context, call))) {
        trees_give(context, call);
        return NULL;
    }
    call->is_open = true;
    if (parent)
        parent->child = open_call_handle(context, call);
    return call;
}

// Below a call that found no room, none is opened, since it would get the wrong parent.
bool trees_enter(struct context *context, const struct site *site)
{
    const struct stack_place place = shadow_place(context, site->convention);
    struct open_call *parent = trees_survivor(context, place, true);
    if (parent && parent->height == place.height)
        parent->has_jumped = false;
    if (site->role == ROLE_NONE)
        return true;
    if (RARELY(parent && place.height < parent->lost_height)) {
        context_lose(context, LOSS_FRAME);
        return false;
    }
    uint64_t return_address = 0;
    if (!convention_is_kernel(site->convention))
        return_address = machine_return_address(context, place.base + place.height);
    context->call = trees_open(context, site->role, place, return_address, parent, false);
    if (parent)
        parent->lost_height = context->call ? 0 : place.height;
    return context->call != NULL;
}

struct open_call *trees_exiting(struct context *context, const struct site *site)
{
    const struct stack_place place = shadow_place(context, site->convention);
    struct open_call *call = trees_settle(context, place);
    return call && call->height == place.height ? call : NULL;
}

__attribute__((noinline)) void trees_follow_jump(struct context *context, const struct site *site)
{
    if (site->kind == HOOK_CATCH) {
        struct stack_place caller = shadow_place(context, site->convention);
        caller.height += sizeof(uint64_t);
        if (caller.goroutine)
            exceptions_recover(context, caller);
        trees_settle(context, caller);
        return;
    }
    struct block *block = context->block;
    struct range stack = {block->side_stack.start, block->side_stack.end};
    const uint64_t pointer = machine_next_stack(context, site->kind, &stack);
    if (!pointer)
        return;
    if (!range_contains(stack, pointer))
        stack = (struct range){0, 0};
    block->side_stack.start = stack.start;
    block->side_stack.end = stack.end;
    const struct stack_place next = shadow_place_of(context, pointer);
    if (site->kind == HOOK_LONGJMP)
        exceptions_abandon(context, next);
    trees_settle(context, next);
}

// Scripts

struct open_call *trees_open_script(struct context *context, struct stack_place place,
                                    enum site_role role, bool is_root)
{
    struct open_call *parent = trees_survivor(context, place, false);
    struct open_call *call = trees_open(context, role, place, 0, parent, is_root);
    if (call)
        call->is_script = true;
    return call;
}

// Only damage leaves a script's call here, and that must not lead to a recursion.
__attribute__((noinline)) void trees_end_callees(struct context *context, struct open_call *call)
{
    const uint64_t paused = context->paused, now = pauses_read_clock(context, 0);
    struct open_call *inner = shadow_innermost(context, call);
    for (size_t i = 0; inner && inner != call && i < MOST_OPEN_CALLS; i++)
        inner = inner->is_script ? trees_close(context, inner, false, now)
                                 : trees_end(context, inner, CALL_OUTCOME_UNWOUND, now);
    context->paused = paused;
}

void trees_take_off(struct context *context, struct open_call *call, uint64_t run)
{
    if (call->tags)
        tags_keep(context, call);
    trees_unlink(context, call, run);
    call->parent = 0;
    if (!call->is_member)
        call->callee_time = 0;
}

void trees_close_script(struct context *context, struct open_call *call, uint64_t run, uint64_t now)
{
    trees_release(context, call, true, run, now);
}

// The root that it had may have ended, so its records now wait with the tree that it runs in.
void trees_put_back(struct context *context, struct open_call *call, struct stack_place place,
                    const struct open_call *awaiter)
{
    const uint32_t handle = open_call_handle(context, call);
    struct open_call *parent = trees_settle(context, place);
    const struct open_call *host = awaiter ? awaiter : parent;
    if (call->root && call->root != handle)
        call->root = host && host->root ? host->root : call->is_member ? handle : 0;
    call->height = place.height;
    call->stack_id = place.stack_id;
    call->tid = context->block->tid;
    if (!shadow_add(context, call) || !parent)
        return;
    call->parent = open_call_handle(context, parent);
    parent->child = handle;
}

uint64_t call_tree_fact(struct context *context, uint64_t fact)
{
    const struct open_call *call = context->call;
    if (!call)
        return 0;
    switch (fact) {
    case FACT_ID:
        return call->id;
    case FACT_PARENT:
        return call->is_script   ? script_calls_parent(context, call)
               : call->depth > 1 ? call->parent_id
                                 : 0;
    case FACT_DEPTH:
        return call->depth;
    case FACT_TAIL:
        return call->is_tail;
    case FACT_START:
        return call->start;
    default:
        return context->outcome;
    }
}
