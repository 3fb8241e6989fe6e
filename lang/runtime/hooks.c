#include "lang/runtime/hooks.h"

#include "lang/runtime/catalog.h"
#include "lang/runtime/exceptions.h"
#include "lang/runtime/firing.h"
#include "lang/runtime/frames.h"
#include "lang/runtime/interventions.h"
#include "lang/runtime/lua_hooks.h"
#include "lang/runtime/pauses.h"
#include "lang/runtime/python.h"
#include "lang/runtime/routes.h"
#include "lang/runtime/trees.h"

enum { MOST_REPEATS = 1 << 24 }; // that one return fires

static uint64_t hooks_key(struct context *context, const struct site *site)
{
    const struct stack_place place = shadow_place(context, site->convention);
    return frame_key_of(place.goroutine, place.height);
}

static bool hooks_use_trees(const struct context *context, const struct site *site)
{
    return context->env->settings.uses_trees && site->framed;
}

static uint32_t hooks_return_probe(const struct site *site, size_t index)
{
    return site->probes[site->fired_count + index];
}

// Self time. A running sum grows by each call's self time as it returns, so its growth during a
// call is the time of that call's probed callees. A thread keeps the sum, except in Go, where calls
// move between threads: there it takes the place of the lists in a slot at depth 0.
struct callee_sum {
    volatile uint64_t *time;
    uint32_t owner;
};

static struct callee_sum hooks_callee_sum(struct context *context, const struct site *site)
{
    if (convention_has_go_stack(site->convention)) {
        const uint64_t key = frame_key_of(context->values[VALUE_GOROUTINE], 0);
        struct frame_slot *slot = frames_slot_for(context, key);
        if (slot)
            return (struct callee_sum){&slot->callee_time, 0};
    }
    return (struct callee_sum){&context->block->callee_time, context->block->owner};
}

static __attribute__((noinline)) void hooks_start_selftime(struct context *context,
                                                           struct frame *frame)
{
    const struct callee_sum sum = hooks_callee_sum(context, context->site);
    frame->callee_time = *sum.time;
    frame->owner = sum.owner;
}

static __attribute__((noinline)) void hooks_end_selftime(struct context *context,
                                                         const struct frame *frame)
{
    const struct callee_sum sum = hooks_callee_sum(context, context->site);
    const uint64_t callees = frame->owner == sum.owner ? *sum.time - frame->callee_time : 0;
    context->selftime = context->duration - min_u64(callees, context->duration);
    *sum.time += context->selftime;
}

ALWAYS_INLINE void hooks_fire(struct context *context, const struct site *site, unsigned missing)
{
    context->argument_places = machine_argument_places(site->convention, false);
    for (size_t i = 0; i < site->fired_count; i++)
        firing_run(context, site->probes[i], NEEDS_ENTRY | missing);
}

// Entries

static void hooks_open_frame(struct context *context, struct frame_slot *slot, uint32_t probe,
                             unsigned needs)
{
    const uint32_t handle = frames_take(context);
    struct frame *frame = frames_at(context, handle);
    if (!frame)
        return;
    frame->next = slot->open;
    frame->probe = probe;
    slot->open = handle;
    if (needs & NEEDS_CAPTURE) {
        context->frame = frame;
        firing_capture(context, probe);
    }
    if (context->env->settings.uses_selftime)
        hooks_start_selftime(context, frame);
    else
        frame->call = open_call_handle(context, context->call);
}

// Returns the key's slot, which it claims if it has to.
static struct frame_slot *hooks_open_frames(struct context *context, const struct site *site,
                                            uint64_t key, struct frame_slot *slot)
{
    for (size_t i = site->return_count; i-- > 0;) {
        const uint32_t probe = hooks_return_probe(site, i);
        const unsigned needs = catalog_find(context, probe).needs;
        if (!(needs & (NEEDS_ENTRY | NEEDS_CALL)))
            continue;
        slot = slot ? slot : frames_claim_slot(context, key);
        if (slot)
            hooks_open_frame(context, slot, probe, needs);
    }
    // The clock is read last, to leave the probe's own work out of the duration.
    struct frame *frame = slot ? frames_at(context, slot->open) : NULL;
    const bool is_timed = frame || (context->call && site->role == ROLE_MEMBER);
    if (RARELY(!context->env->arena->has_timed_calls) && is_timed)
        context->env->arena->has_timed_calls = true;
    context->kept_time = 0;
    const uint64_t now = is_timed ? pauses_read_clock(context, site_goroutine(context)) : 0;
    if (context->call) {
        context->call->start = now;
        context->call->paused = context->paused;
    }
    for (size_t i = 0; frame && i < site->return_count; i++) {
        frame->start = now;
        frame->paused = context->paused;
        frame = frames_at(context, frame->next);
    }
    return slot;
}

static void hooks_enter(struct context *context, const struct site *site)
{
    const uint64_t key = hooks_key(context, site);
    struct frame_slot *slot = frames_find_slot(context, key);
    bool has_room = true;
    if (slot && site->may_loop && frames_marks(slot) & SLOT_LOOPING) {
        frames_settle_slot(slot, key, frames_marks(slot) & ~SLOT_LOOPING);
        return;
    }
    if (hooks_use_trees(context, site)) {
        has_room = trees_enter(context, site);
        slot = slot ? frames_find_slot(context, key) : NULL; // ending a call may have freed it
    }
    if (slot) {
        frames_drop(context, &slot->open);
        if (!(frames_marks(slot) & SLOT_IN_FLIGHT))
            frames_drop(context, &slot->waiting);
    }
    hooks_fire(context, site, has_room ? 0 : NEEDS_CALL);
    if (site->framed && has_room)
        slot = hooks_open_frames(context, site, key, slot);
    if (slot)
        frames_settle_slot(slot, key, 0);
}

static void hooks_loop(struct context *context, const struct site *site)
{
    const uint64_t key = hooks_key(context, site);
    struct frame_slot *slot = frames_slot_for(context, key);
    if (slot)
        frames_settle_slot(slot, key, SLOT_LOOPING);
}

// Returns

// Unlinks a probe's open frame, and returns its handle or 0.
static uint32_t hooks_take_open(const struct context *context, struct frame_slot *slot,
                                uint32_t probe)
{
    volatile uint32_t *link = &slot->open;
    for (size_t i = 0; i < FRAMES_LONGEST_LIST; i++) {
        const uint32_t handle = *link;
        struct frame *frame = frames_at(context, handle);
        if (!frame)
            break;
        if (frame->probe == probe) {
            *link = frame->next;
            return handle;
        }
        link = &frame->next;
    }
    return 0;
}

struct returning {
    uint64_t now;   // 0 until it is needed
    uint64_t start; // of the call that was timed last, which several probes' frames may share
    bool is_early;  // the call goes on in code that cannot be followed
};

// Clauses that need the result or a time are skipped. Those that read `outcome` run for every call,
// and are told that nothing more is known.
static __attribute__((noinline)) void hooks_fire_early(struct context *context, uint32_t probe,
                                                       unsigned missing)
{
    const uint64_t result = context->values[VALUE_RESULT];
    const uint64_t duration = context->duration, selftime = context->selftime;
    context->outcome = CALL_OUTCOME_UNKNOWN;
    context->duration = context->selftime = UINT64_MAX;
    context->values[VALUE_RESULT] = 0;
    firing_run(context, probe, missing | NEEDS_RESULT);
    context->values[VALUE_RESULT] = result;
    context->duration = duration;
    context->selftime = selftime;
}

ALWAYS_INLINE void hooks_fire_ending(struct context *context, const struct returning *returning,
                                     uint32_t probe, unsigned missing)
{
    if (RARELY(returning->is_early))
        hooks_fire_early(context, probe, missing);
    else
        firing_run(context, probe, missing);
}

// `frame` is NULL, or has no start, if the call's entry was not seen.
ALWAYS_INLINE void hooks_fire_return(struct context *context, struct returning *returning,
                                     uint32_t probe, struct frame *frame)
{
    const uint64_t start = frame ? frame->start : 0;
    if (start && !returning->now)
        returning->now = pauses_read_clock(context, site_goroutine(context));
    if (context->env->settings.uses_trees) {
        trees_return(context, start ? frame->call : 0, returning->now);
        context->frame = frame;
        hooks_fire_ending(context, returning, probe, context->call ? 0 : NEEDS_ENTRY | NEEDS_TREE);
        return;
    }
    if (start && start != returning->start) {
        returning->start = start;
        context->duration = pauses_duration(context, start, frame->paused, returning->now);
        if (context->env->settings.uses_selftime)
            hooks_end_selftime(context, frame);
    }
    context->frame = frame;
    hooks_fire_ending(context, returning, probe, start ? 0 : NEEDS_ENTRY);
}

static __attribute__((noinline)) void
hooks_fire_waiting(struct context *context, struct returning *returning, struct frame_slot *slot)
{
    uint64_t repeats_left = MOST_REPEATS;
    uint32_t handle = slot->waiting;
    slot->waiting = 0;
    for (size_t i = 0; i < FRAMES_LONGEST_LIST && frames_at(context, handle); i++) {
        struct frame *frame = frames_at(context, handle);
        const uint32_t probe = frame->probe, next = frame->next;
        // Only damage can give repeats to a frame that no merge has reached.
        const uint64_t repeats = frame->depth >= MERGE_DEPTH - MERGE_REACH ? frame->repeats : 0;
        const uint64_t fired = min_u64(repeats, repeats_left);
        context->values[VALUE_EXIT_OFFSET] = frame->offset;
        for (uint64_t repeat = 0; repeat < fired; repeat++)
            hooks_fire_ending(context, returning, probe, NEEDS_ENTRY | NEEDS_TREE);
        hooks_fire_return(context, returning, probe, frame);
        repeats_left -= fired;
        counter_add(&context->block->losses[LOSS_FRAME], repeats - fired);
        frames_give(context, handle);
        handle = next;
    }
}

static void hooks_return(struct context *context, const struct site *site, uint64_t key,
                         struct frame_slot *slot)
{
    struct returning returning = {.is_early = site->kind == HOOK_TAIL};
    context->argument_places = machine_argument_places(site->convention, true);
    context->values[VALUE_EXIT_OFFSET] = site->offset;
    const size_t count = RARELY(context->has_fired_own) ? 0 : site->return_count;
    context->has_fired_own = false;
    for (size_t i = 0; i < count; i++) {
        const uint32_t probe = hooks_return_probe(site, i);
        const uint32_t handle = slot ? hooks_take_open(context, slot, probe) : 0;
        hooks_fire_return(context, &returning, probe, handle ? frames_at(context, handle) : NULL);
        if (handle)
            frames_give(context, handle);
    }
    if (slot && slot->waiting)
        hooks_fire_waiting(context, &returning, slot);
    if (slot)
        frames_settle_slot(slot, key, 0);
    if (hooks_use_trees(context, site))
        trees_leave(context, site, returning.now);
}

// Tail jumps

static bool hooks_merge(const struct context *context, struct frame *head, uint32_t probe,
                        int64_t offset)
{
    for (size_t i = 0; head && i < MERGE_REACH; i++, head = frames_at(context, head->next)) {
        if (head->probe == probe && head->offset == offset) {
            head->repeats++;
            return true;
        }
    }
    return false;
}

static uint64_t hooks_return_address(struct context *context)
{
    return machine_return_address(context, context->values[VALUE_STACK_POINTER]);
}

// The loader's resolver has no entry on the key at which it leaves, so nothing has yet dropped the
// frames of a call that was unwound there. Call trees find those by themselves.
static void hooks_drop_unwound(struct context *context, struct frame_slot *slot, uint64_t key)
{
    const struct frame *head = frames_at(context, slot->waiting);
    if (!head || context->env->settings.uses_trees ||
        head->return_address == hooks_return_address(context))
        return;
    frames_drop(context, &slot->waiting);
    frames_settle_slot(slot, key, 0);
}

static void hooks_make_wait(struct context *context, struct frame_slot *slot, uint32_t probe,
                            int64_t offset)
{
    const uint32_t opened = hooks_take_open(context, slot, probe);
    struct frame *head = frames_at(context, slot->waiting);
    const uint64_t depth = head ? head->depth + UINT64_C(1) : 0;
    const bool merged = depth >= (opened ? MERGE_DEPTH_WITH_ENTRY : MERGE_DEPTH) &&
                        hooks_merge(context, head, probe, offset);
    if (merged || depth >= FRAMES_LONGEST_LIST) {
        if (opened || !merged)
            context_lose(context, LOSS_FRAME);
        if (opened)
            frames_give(context, opened);
        return;
    }
    const uint32_t handle = opened ? opened : frames_take(context);
    struct frame *frame = frames_at(context, handle);
    if (!frame)
        return;
    frame->next = slot->waiting;
    frame->probe = probe;
    frame->start = opened ? frame->start : 0;
    frame->offset = offset;
    frame->depth = depth;
    frame->repeats = 0;
    frame->return_address = hooks_return_address(context);
    slot->waiting = handle;
}

// ROUTE_UNKNOWN means that the jump does not leave the function, or is about to fault.
static enum route hooks_route(struct context *context, const struct site *site)
{
    if (site->route != ROUTE_UNKNOWN)
        return (enum route)site->route;
    const size_t probes_size = (site->fired_count + site->return_count) * sizeof(uint32_t);
    const struct site_jump *jump = (const void *)((const uint8_t *)(site + 1) + probes_size);
    uint64_t destination = 0;
    if (!machine_destination(context, jump->destination, &destination))
        return ROUTE_UNKNOWN;
    for (size_t i = 0; i < jump->own_count; i++)
        if (range_contains(jump->own[i], destination))
            return ROUTE_UNKNOWN;
    enum route route = routes_get(context->env->arena, destination);
    if (route == ROUTE_UNKNOWN) {
        const uint64_t asked = destination;
        route = host_route(context, asked);
        // While this thread waited, another may have finished a lazy binding.
        if (machine_destination(context, jump->destination, &destination) && destination != asked)
            route = host_route(context, destination);
    }
    return route == ROUTE_UNKNOWN ? ROUTE_LOST : route;
}

static __attribute__((noinline)) void hooks_tail(struct context *context, const struct site *site)
{
    const uint64_t key = hooks_key(context, site);
    struct open_call *call = hooks_use_trees(context, site) ? trees_exiting(context, site) : NULL;
    struct frame_slot *slot = frames_find_slot(context, key);
    if (slot && slot->waiting) {
        hooks_drop_unwound(context, slot, key);
        slot = frames_find_slot(context, key);
    }
    if (!site->return_count && !(site->framed && slot && slot->waiting) && !call)
        return;
    const enum route route = hooks_route(context, site);
    if (route == ROUTE_UNKNOWN)
        return;
    if (call)
        call->has_jumped = route == ROUTE_ENTRY;
    // With no entry hook to drop them, frames of calls that were unwound may still be here.
    if (slot && !site->framed)
        frames_drop(context, &slot->waiting);
    if (route == ROUTE_LOST) {
        context_lose(context, LOSS_EARLY_RETURN);
        hooks_return(context, site, key, slot);
        return;
    }
    slot = slot ? slot : frames_claim_slot(context, key);
    if (!slot)
        return;
    for (size_t i = site->return_count; i-- > 0;)
        hooks_make_wait(context, slot, hooks_return_probe(site, i), site->offset);
    // A jump through a word that is not bound yet may find it bound, and go straight to an entry.
    const bool may_enter = route == ROUTE_ENTRY || site->route == ROUTE_UNKNOWN;
    frames_settle_slot(slot, key, may_enter ? SLOT_IN_FLIGHT : 0);
}

ALWAYS_INLINE void hooks_leave(struct context *context, const struct site *site)
{
    const uint64_t key = site->framed ? hooks_key(context, site) : 0;
    hooks_return(context, site, key, site->framed ? frames_find_slot(context, key) : NULL);
}

// A call that was overridden at its entry returns from there. But a system call's return has a hook
// of its own, which comes next.
static __attribute__((noinline)) void hooks_end_override(struct context *context,
                                                         const struct site *site)
{
    if (site->kind == HOOK_ENTRY)
        interventions_skip_call(context);
    if (site->kind == HOOK_ENTRY && !convention_is_kernel(site->convention)) {
        context->call = NULL;
        context->end_time = context->last_time = context->kept_time = 0;
        hooks_leave(context, site);
    }
    context->override.is_made = false;
}

void hooks_run(struct context *context, const struct site *site)
{
    context->site = site;
    context->signal_count = 0;
    context->call = NULL;
    context->exception = NULL;
    context->end_time = context->last_time = 0;
    if (context->env->settings.uses_trees && site->kind < HOOK_PYTHON)
        trees_make_frames(context, site);
    if (site->kind == HOOK_RETURN) {
        hooks_leave(context, site);
    } else if (site->kind == HOOK_ENTRY && (site->framed || site->may_loop)) {
        hooks_enter(context, site);
    } else if (site->kind == HOOK_ENTRY || site->kind == HOOK_POINT) {
        if (RARELY(site->role != ROLE_NONE) && context->env->settings.uses_trees)
            context->call = trees_settle(context, shadow_place(context, site->convention));
        hooks_fire(context, site, 0);
    } else if (site->kind == HOOK_PYTHON) {
        python_run_hook(context, site);
    } else if (site->kind == HOOK_LUA) {
        lua_hooks_run(context, site);
    } else if (site->kind == HOOK_TAIL) {
        hooks_tail(context, site);
    } else if (site->kind == HOOK_LOOP) {
        hooks_loop(context, site);
    } else if (site->kind == HOOK_LEAVE_GREENLET || site->kind == HOOK_ENTER_GREENLET) {
        greenlets_follow(context, site);
    } else if (site->kind >= HOOK_LANDING && site->kind < HOOK_PYTHON) {
        exceptions_follow(context, site);
    } else if (site->kind >= HOOK_CATCH && site->kind < HOOK_LANDING) {
        trees_follow_jump(context, site);
    }
    if (RARELY(context->override.is_made))
        hooks_end_override(context, site);
    context->kept_time = 0;
    if (RARELY(context->signal_count))
        firing_send_signals(context);
}
