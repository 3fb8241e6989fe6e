// Begins and ends the calls of scripts, and fires their probes.
#include "lang/runtime/script_calls.h"

#include "lang/runtime/adoption.h"
#include "lang/runtime/firing.h"
#include "lang/runtime/script_stacks.h"

enum {
    // Tail calls in a cycle are merged past these, as in hooks.c.
    SCRIPT_MOST_TAILS = 1024,
    SCRIPT_MOST_TIMED_TAILS = 1 << 16,
    SCRIPT_MOST_REPEATS = 1 << 24,
};

static struct script_call *script_take(const struct context *context)
{
    struct block *block = context->block;
    struct script_call *call = script_call_at(context, block->spare_scripts);
    if (RARELY(!call))
        return script_call_at(context, pool_take(&context->env->frames, sizeof *call, false));
    block->spare_scripts = call->next;
    block->spare_script_count--;
    return call;
}

// Endings

// `began_as` is the function that the call's entry knew, or 0 if that was not seen.
ALWAYS_INLINE void script_fire_end(struct context *context, uint32_t function, uint32_t began_as,
                                   enum script_event event, unsigned missing, unsigned wanted)
{
    const uint32_t probe = adopted_probe(context, function, event);
    if (RARELY(began_as && began_as != function))
        firing_run_successor(context, probe, adopted_probe(context, began_as, event), missing,
                             wanted);
    else if (wanted)
        firing_run_only(context, probe, wanted);
    else
        firing_run(context, probe, missing);
}

// The return probe's clauses that read `outcome` run however a call ends.
ALWAYS_INLINE void script_fire_ending(struct context *context, uint32_t function, uint32_t began_as,
                                      enum call_outcome outcome, unsigned missing)
{
    context->outcome = outcome;
    context->argument_places = firing_given_places();
    if (outcome == CALL_OUTCOME_RETURNED) {
        script_fire_end(context, function, began_as, SCRIPT_RETURN, missing, 0);
        return;
    }
    if (outcome == CALL_OUTCOME_UNWOUND || outcome == CALL_OUTCOME_CLOSED)
        script_fire_end(context, function, began_as, SCRIPT_RAISE, missing, 0);
    if (!(missing & NEEDS_DURATION))
        script_fire_end(context, function, began_as, SCRIPT_RETURN, missing, NEEDS_OUTCOME);
}

static __attribute__((noinline)) void script_fire_unseen(struct context *context, uint32_t function,
                                                         enum call_outcome outcome, uint64_t count)
{
    context->call = NULL;
    for (uint64_t i = 0; i < min_u64(count, SCRIPT_MOST_REPEATS); i++)
        script_fire_ending(context, function, 0, outcome, NEEDS_ENTRY | NEEDS_TREE);
    counter_add(&context->block->losses[LOSS_FRAME], count - min_u64(count, SCRIPT_MOST_REPEATS));
}

// The rules may have changed since the call began.
ALWAYS_INLINE uint32_t script_present_function(struct context *context, uint32_t function)
{
    const volatile struct adopted *adopted = adopted_at(context, function);
    if (RARELY(!adopted))
        return 0;
    const _Atomic uint32_t *rules =
        &context->env->scripts->rules[adopted->language % SCRIPT_LANGUAGES];
    return RARELY(adopted->rules != atomic_load_explicit(rules, memory_order_acquire))
               ? adopted_again(context, function)
               : function;
}

// Of a call that is on no list. `now` is 0 unless it is timed.
ALWAYS_INLINE void script_finish(struct context *context, struct script_call *call,
                                 enum call_outcome outcome, uint64_t now)
{
    const uint32_t began_as = call->function, function = script_present_function(context, began_as);
    struct open_call *node = open_call_at(context, call->node);
    if (RARELY(node && node->child))
        trees_end_callees(context, node);
    const uint64_t run = script_end_run(context, call, now);
    const uint64_t duration = now ? pauses_duration(context, call->start, call->paused, now) : 0;
    if (RARELY(call->tails >= SCRIPT_MOST_TAILS - SCRIPT_NEAR) && function)
        script_fire_unseen(context, function, outcome, call->repeats);

    const bool is_known = outcome != CALL_OUTCOME_UNKNOWN;
    const uint64_t excluded = call->excluded + (node ? node->callee_time : 0);
    context->duration = is_known ? duration : UINT64_MAX;
    context->selftime = is_known ? duration - min_u64(excluded, duration) : UINT64_MAX;
    context->call = node;
    context->frame = frames_at(context, call->frame);
    context->end_time = context->kept_time = now;
    if (function)
        script_fire_ending(context, function, began_as, outcome,
                           (now ? 0 : NEEDS_ENTRY) | (node ? 0 : NEEDS_TREE) |
                               (context->frame ? 0 : NEEDS_CAPTURE));
    context->call = NULL;
    context->end_time = context->kept_time = 0;
    if (node)
        trees_close_script(context, node, run, now);
    script_give(context, call);
}

static HOT __attribute__((noinline)) void
script_end_top(struct context *context, struct script_call *top, enum call_outcome outcome)
{
    const uint64_t now = script_clock(context, top);
    context->block->innermost_script = top->next;
    script_finish(context, top, outcome, now);
}

// Ends the stack's innermost calls, from that depth on, whose frames are gone.
static __attribute__((noinline)) void script_end_from(struct context *context, uint64_t stack,
                                                      uint64_t depth, enum call_outcome outcome)
{
    const struct script_values values = context->script;
    struct script_call *top;
    context->script = (struct script_values){.state = values.state};
    if (context->exception)
        context->script.exception = values.exception;
    for (size_t i = 0; (top = script_top(context)) && top->stack == stack && top->depth >= depth &&
                       i < MOST_OPEN_CALLS;
         i++)
        script_end_top(context, top, outcome);
    context->script = values;
}

ALWAYS_INLINE void script_leave(struct context *context, uint32_t function, uint64_t stack,
                                uint64_t depth, enum call_outcome outcome)
{
    struct script_call *top = script_top(context);
    if (RARELY(!top || top->stack != stack || top->depth != depth)) {
        const volatile struct adopted *adopted = adopted_at(context, function);
        if (top && top->stack != stack)
            script_bring_up(context, stack,
                            adopted && adopted->is_followed ? MOST_OPEN_CALLS : SCRIPT_NEAR);
        script_resume(context, stack, 0);
        script_end_from(context, stack, depth + 1, CALL_OUTCOME_UNWOUND);
        top = script_top(context);
        if (!top || top->stack != stack || top->depth != depth) {
            if (adopted)
                script_fire_unseen(context, function, outcome, 1);
            return;
        }
    }
    const uint64_t frame = context->script.frame;
    for (size_t i = 0; i < MOST_OPEN_CALLS; i++) {
        const bool is_last = !top->tails;
        script_end_top(context, top, outcome);
        if (is_last || !(top = script_top(context)) || top->stack != stack || top->depth != depth)
            break;
        context->script.frame = 0;
    }
    context->script.frame = frame;
}

void script_return(struct context *context, uint32_t function, uint64_t stack, uint64_t depth)
{
    script_leave(context, function, stack, depth, CALL_OUTCOME_RETURNED);
}

static __attribute__((noinline)) void script_unwind(struct context *context, uint32_t function,
                                                    uint64_t stack, uint64_t depth,
                                                    struct string exception,
                                                    enum call_outcome outcome)
{
    context->exception = exception.length ? exception.bytes : (const uint8_t *)"";
    context->exception_length = exception.length;
    script_leave(context, function, stack, depth, outcome);
    context->exception = NULL;
}

void script_raise(struct context *context, uint32_t function, uint64_t stack, uint64_t depth,
                  struct string exception)
{
    script_unwind(context, function, stack, depth, exception, CALL_OUTCOME_UNWOUND);
}

void script_close(struct context *context, uint32_t function, uint64_t stack,
                  struct string exception)
{
    script_unwind(context, function, stack, 0, exception, CALL_OUTCOME_CLOSED);
}

__attribute__((noinline)) void script_abandon(struct context *context, uint64_t stack)
{
    script_resume(context, stack, context->values[VALUE_STACK_POINTER]);
    script_end_from(context, stack, 0, CALL_OUTCOME_UNKNOWN);
}

// Beginnings

static __attribute__((noinline)) bool script_merge_tail(const struct context *context,
                                                        struct script_call *call, uint32_t function)
{
    for (size_t i = 0; call && call->tails && i < SCRIPT_NEAR; i++) {
        if (call->function == function) {
            call->repeats++;
            return true;
        }
        call = script_call_at(context, call->next);
    }
    return false;
}

// Returns NULL if the call is not kept by itself.
ALWAYS_INLINE struct script_call *script_open(struct context *context, uint32_t function,
                                              bool is_timed, const struct script_activation *at)
{
    // What is left on the stack at this depth was either never resumed, or unwound unseen.
    struct frame_slot *slot = frames_find_slot(context, script_slot_key(at->stack));
    if (RARELY(slot))
        script_resume_slot(context, slot, at->stack, at->height);
    const uint64_t height = script_make_way(context, at->stack, at->height);
    struct script_call *top = script_top(context);
    if (RARELY(top && top->stack == at->stack && top->depth >= at->depth + at->is_tail)) {
        script_end_from(context, at->stack, at->depth + at->is_tail,
                        slot ? CALL_OUTCOME_UNKNOWN : CALL_OUTCOME_UNWOUND);
        top = script_top(context);
    }
    const uint32_t tails = at->is_tail && top && top->stack == at->stack && top->depth == at->depth
                               ? top->tails + 1
                               : 0;
    const bool is_merged =
        RARELY(tails > (is_timed ? SCRIPT_MOST_TIMED_TAILS : SCRIPT_MOST_TAILS)) &&
        script_merge_tail(context, top, function);
    struct script_call *call = is_merged ? NULL : script_take(context);
    if (RARELY(!call)) {
        counter_add(&context->block->losses[LOSS_FRAME], is_timed || !is_merged);
        return NULL;
    }
    call->function = function;
    call->frame = call->node = call->awaiter = 0;
    call->tails = tails;
    call->is_async = at->is_async;
    call->is_suspended = call->knows_awaiter = false;
    call->stack = at->stack;
    call->depth = at->depth;
    call->height = height;
    call->start = call->excluded = call->repeats = 0;
    return call;
}

// A coroutine that no other awaits is a task, which may outlive whatever runs it.
ALWAYS_INLINE struct open_call *script_open_node(struct context *context, struct script_call *call,
                                                 enum site_role role)
{
    const struct script_call *caller = script_top(context);
    struct open_call *node =
        trees_open_script(context, shadow_place_of(context, call->height), role,
                          call->is_async && !(caller && caller->is_async));
    if (RARELY(!node))
        return NULL;
    node->script_call = script_call_handle(context, call);
    node->is_tail = call->tails > 0;
    call->node = open_call_handle(context, node);
    call->parent_id = node->depth > 1 ? node->parent_id : 0;
    return node;
}

static __attribute__((noinline)) void script_capture(struct context *context,
                                                     struct script_call *call)
{
    call->frame = frames_take(context);
    context->frame = frames_at(context, call->frame);
    for (unsigned event = SCRIPT_RETURN; context->frame && event <= SCRIPT_RAISE; event++)
        firing_capture(context, adopted_probe(context, call->function, event));
}

void script_enter(struct context *context, uint32_t function,
                  const struct script_activation *activation)
{
    const volatile struct adopted *adopted = adopted_at(context, function);
    if (!adopted)
        return;
    const enum site_role role = (enum site_role)adopted->role;
    struct script_call *call = adopted->is_followed
                                   ? script_open(context, function, role == ROLE_MEMBER, activation)
                                   : NULL;
    struct open_call *node = call && role != ROLE_NONE && context->env->settings.uses_trees
                                 ? script_open_node(context, call, role)
                                 : NULL;
    if (call)
        script_make_top(context, call);
    context->call = node;
    context->argument_places = firing_given_places();
    if (adopted->events & 1U << SCRIPT_ENTRY)
        firing_run(context, adopted_probe(context, function, SCRIPT_ENTRY),
                   NEEDS_ENTRY | (node ? 0 : NEEDS_CALL));
    if (!call || role != ROLE_MEMBER)
        return;
    if ((adopted->probes[SCRIPT_RETURN].needs | adopted->probes[SCRIPT_RAISE].needs) &
        NEEDS_CAPTURE)
        script_capture(context, call);
    if (RARELY(!context->env->arena->has_timed_calls))
        context->env->arena->has_timed_calls = true;
    // The clock is read last, to leave the probe's own work out of the duration.
    context->kept_time = 0;
    const uint64_t now = pauses_read_clock(context, 0);
    call->start = now;
    call->paused = context->paused;
    script_mark_time(context, call, now);
    if (node) {
        node->start = now;
        node->paused = context->paused;
    }
}

// Lines

bool script_has_line(struct context *context, uint32_t function, uint32_t line)
{
    return adopted_line(context, function, line);
}

__attribute__((noinline)) void script_line(struct context *context, uint32_t function,
                                           uint32_t line, uint64_t height)
{
    const uint32_t own = adopted_line(context, function, line);
    const volatile struct adopted *adopted = adopted_at(context, own);
    if (!adopted)
        return;
    context->call = adopted->role != ROLE_NONE && context->env->settings.uses_trees
                        ? trees_settle(context, shadow_place_of(context, height | 1))
                        : NULL;
    context->argument_places = firing_given_places();
    firing_run(context, adopted_probe(context, own, SCRIPT_LINE), NEEDS_ENTRY);
}

bool script_innermost(const struct context *context, enum script_language language,
                      struct script_activation *activation)
{
    const struct script_call *call = script_top(context);
    for (size_t i = 0; call && i < MOST_OPEN_CALLS; i++) {
        const volatile struct adopted *adopted = adopted_at(context, call->function);
        if (adopted && adopted->language == language) {
            *activation = (struct script_activation){call->stack, call->depth, call->height,
                                                     call->tails > 0, call->is_async};
            return true;
        }
        call = script_call_at(context, call->next);
    }
    return false;
}

// For call trees and the engine

static struct script_call *script_call_of(const struct context *context,
                                          const struct open_call *node)
{
    struct script_call *call = script_call_at(context, node->script_call);
    return call && call->node == open_call_handle(context, node) ? call : NULL;
}

uint64_t script_calls_parent(const struct context *context, const struct open_call *node)
{
    const struct script_call *call = script_call_of(context, node);
    return call ? call->parent_id : 0;
}

static bool script_is_running_here(const struct context *context, const struct script_call *call)
{
    const struct script_call *each = script_top(context);
    for (size_t i = 0; each && each != call && i < MOST_OPEN_CALLS; i++)
        each = script_call_at(context, each->next);
    return each == call;
}

__attribute__((noinline)) bool script_calls_interrupt(struct context *context,
                                                      struct open_call *node,
                                                      enum call_outcome outcome, uint64_t now)
{
    struct script_call *call = script_call_of(context, node);
    if (!call)
        return false;
    const bool is_here = script_is_running_here(context, call);
    if (is_here)
        script_uncover(context, call);
    if (is_here && outcome == CALL_OUTCOME_UNWOUND) {
        script_suspend_call(context, call, true);
        return true;
    }
    if (!__STDC_HOSTED__)
        return false;
    if (is_here)
        context->block->innermost_script = call->next;
    now = call->start ? now : 0;
    if (call->is_suspended)
        script_end_rest(context, call, now);
    context->script = (struct script_values){0};
    script_finish(context, call, CALL_OUTCOME_OPEN, now);
    return true;
}

void script_calls_drop(const struct context *context)
{
    struct script_call *top;
    for (size_t i = 0; (top = script_top(context)) && i < MOST_OPEN_CALLS; i++) {
        context->block->innermost_script = top->next;
        script_give(context, top);
    }
    context->block->innermost_script = 0;
}
