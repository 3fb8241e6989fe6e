// ustack() and its kin. A quick walk follows only the stack pointer and the frame pointer. At a
// signal frame, an expression or code with no rule, the walk starts again and follows every
// register.
#include "lang/runtime/stacks.h"

#include "lang/runtime/calls.h"
#include "lang/runtime/hooks.h"
#include "lang/runtime/host.h"
#include "lang/runtime/interpreters/walk.h"
#include "lang/runtime/spaces.h"
#include "lang/runtime/tuples.h"

#include <string.h>

enum { STACK_DEPTH_LIMIT = 1 << 16, STACK_TRIES = 3 };

// Where a walk puts its frames. With no `words`, it only counts them.
struct stack_writer {
    uint64_t *words;
    size_t count, most;
};

// Fails if there is no room, which cuts the stack.
ALWAYS_INLINE bool stack_add(struct stack_writer *writer, uint64_t word)
{
    if (RARELY(writer->count == writer->most))
        return false;
    if (writer->words)
        writer->words[writer->count] = word;
    writer->count++;
    return true;
}

static bool stack_read(void *context, uint64_t address, uint64_t *word)
{
    return host_read_stack(context, address, word);
}

// How much of the tables may be read. Those of a map are there before it is made current.
static uint64_t stack_tables_size(const struct runtime_env *env)
{
    if (__STDC_HOSTED__)
        return env->unwind_tables_size;
    const struct zone *zone = &env->zones[ZONE_UNWIND_TABLES];
    zone_has(zone, atomic_load_explicit(&env->globals->unwind_tables_used, memory_order_relaxed));
    return min_u64(atomic_load_explicit(zone->mapped, memory_order_acquire), zone->size);
}

struct unwinder stack_unwinder(struct context *context)
{
    const struct runtime_env *env = context->env;
    const uint32_t current =
        atomic_load_explicit(&env->unwind_maps->current, memory_order_acquire) & 1;
    host_begin_walk(context);
    return (struct unwinder){
        .map = &env->unwind_maps->halves[current],
        .tables = env->unwind_tables,
        .tables_size = stack_tables_size(env),
        .cache = (struct unwind_cache *)context_buffer(context, env->settings.unwind_cache),
        .read = stack_read,
        .context = context,
    };
}

void stack_begin(struct context *context, const struct unwinder *unwinder,
                 struct unwind_cursor *cursor)
{
    const struct site *site = context->site;
    const bool is_at_edge = site->kind != HOOK_POINT && site->kind != HOOK_LOOP &&
                            !convention_is_kernel(site->convention);
    unwind_begin(cursor, unwinder, context->values, site->address, is_at_edge);
}

// The fields of an object are read one by one, and host_read_stack() remembers their page.
static bool script_read_target(void *context, uint64_t address, void *buffer, size_t size)
{
    uint64_t word;
    const size_t offset = address % sizeof word;
    if (offset + size > sizeof word)
        return host_read(context, address, buffer, size);
    if (!host_read_stack(context, address - offset, &word))
        return false;
    if (size == sizeof word)
        __builtin_memcpy(buffer, &word, sizeof word);
    else
        memcpy(buffer, (const uint8_t *)&word + offset, size);
    return true;
}

// Gives at most `most` frames, both native and of scripts. With no `words`, it only counts them.
static __attribute__((noinline)) enum stack_end script_take_stack(struct context *context,
                                                                  struct unwind_cursor *cursor,
                                                                  uint64_t *words, size_t most,
                                                                  size_t *count)
{
    const struct script_runtimes runtimes = cursor->unwinder->map->scripts;
    struct script_walk walk = {
        .runtimes = &runtimes,
        .names = context->env->script_names,
        .names_zone = &context->env->zones[ZONE_SCRIPT_NAMES],
        .read = script_read_target,
        .context = context,
        .thread_pointer = host_thread_pointer(context),
        .capacity = most,
    };
    walk.words = words;
    if (context->site->kind == HOOK_LUA)
        script_walk_begin_at_lua_hook(&walk, cursor, context->script.state, context->script.frame);
    const enum stack_end end = script_walk_all(&walk, cursor);
    *count = walk.count;
    return end;
}

static __attribute__((noinline)) enum stack_end
stack_walk_with_care(struct context *context, const struct unwinder *unwinder,
                     struct stack_writer *writer)
{
    struct unwind_cursor cursor;
    enum stack_end end = STACK_WHOLE;
    if (!context->site->address) // a sample whose registers are unknown
        return end;
    stack_begin(context, unwinder, &cursor);
    if (script_runtimes_any(&unwinder->map->scripts))
        return script_take_stack(context, &cursor, writer->words, writer->most, &writer->count);
    do {
        if (!stack_add(writer, cursor.word))
            return STACK_CUT;
    } while (unwind_next(&cursor, &end));
    return end;
}

// Follows only the stack pointer and the frame pointer. It gives STACK_BROKEN at anything unusual,
// and otherwise what the careful walk would.
ALWAYS_INLINE enum stack_end stack_walk_quickly(struct context *context,
                                                const struct unwinder *unwinder,
                                                struct stack_writer *writer)
{
    uint64_t sp = context->values[UNWIND_STACK_POINTER];
    uint64_t frame_pointer = context->values[UNWIND_FRAME_POINTER], saved_at = 0;
    for (uint64_t key = unwind_key(context->site->address, false), pc;;
         key = unwind_key(pc, true)) {
        const struct unwind_memo *memo = unwind_recall(unwinder, key);
        if (RARELY(memo->shape > SHAPE_OUTERMOST))
            return STACK_BROKEN;
        if (!stack_add(writer, memo->word))
            return STACK_CUT;
        if (memo->shape == SHAPE_OUTERMOST)
            return STACK_WHOLE;
        uint64_t cfa = sp;
        if (memo->shape == SHAPE_FROM_FRAME_POINTER) {
            if (saved_at && !host_read_stack(context, saved_at, &frame_pointer))
                return STACK_BROKEN;
            cfa = frame_pointer;
            saved_at = 0;
        }
        cfa += memo->cfa_offset;
        saved_at = memo->frame_pointer_offset ? cfa + memo->frame_pointer_offset : saved_at;
        if (RARELY(cfa <= sp || !host_read_stack(context, cfa - sizeof pc, &pc) ||
                   !unwind_may_be_code(pc)))
            return STACK_BROKEN;
        sp = cfa;
    }
}

// sonde rewrites a map only after it has switched to the other, so a second try is rare.
ALWAYS_INLINE enum stack_end stack_walk(struct context *context, struct stack_writer *writer)
{
    for (int tries = 0; tries < STACK_TRIES; tries++) {
        const struct unwinder unwinder = stack_unwinder(context);
        struct stack_writer quick = *writer, careful = *writer;
        unwind_refresh(&unwinder);
        const uint64_t generation = unwinder.cache->generation;
        enum stack_end end = RARELY(script_runtimes_any(&unwinder.map->scripts))
                                 ? STACK_BROKEN
                                 : stack_walk_quickly(context, &unwinder, &quick);
        if (RARELY(end == STACK_BROKEN)) {
            end = stack_walk_with_care(context, &unwinder, &careful);
            quick = careful;
        }
        // The fence keeps the walk's reads of the map before the second look at its generation.
        atomic_thread_fence(memory_order_acquire);
        if (generation &&
            atomic_load_explicit(&unwinder.map->generation, memory_order_relaxed) == generation) {
            *writer = quick;
            return end;
        }
        unwinder.cache->generation = UINT64_MAX;
    }
    return STACK_BROKEN;
}

HOT size_t stack_take(struct context *context, uint64_t *words, size_t most)
{
    struct stack_writer writer = {words, 0, most};
    const enum stack_end end = context->site ? stack_walk(context, &writer) : STACK_WHOLE;
    if (end != STACK_WHOLE)
        words[writer.count++] = frame_mark(end);
    return writer.count;
}

static uint64_t *stack_value_at(struct context *context, uint64_t address, uint64_t most)
{
    return (uint64_t *)space_writable(context, address, (most + 1) * sizeof(uint64_t));
}

uint64_t call_stack(struct context *context, uint64_t out, uint64_t most)
{
    uint64_t *words = stack_value_at(context, out, most);
    if (!words)
        return 0;
    const size_t count = stack_take(context, words, most);
    memset(words + count, 0, (most + 1 - count) * sizeof *words);
    return out;
}

uint64_t call_stack_resize(struct context *context, uint64_t out, uint64_t most, uint64_t from,
                           uint64_t from_most)
{
    uint64_t *words = stack_value_at(context, out, most);
    if (!words)
        return 0;
    memset(words, 0, (most + 1) * sizeof *words);
    space_read(context, from, words, (min_u64(most, from_most) + 1) * sizeof *words);
    if (words[most] && !frame_is_mark(words[most]))
        words[most] = frame_mark(STACK_CUT);
    return out;
}

// Gives back the part of a field that it did not need.
static uint64_t stack_end_field(struct context *context, uint64_t *field, size_t most, size_t count)
{
    field[0] = count * sizeof *field;
    context->state.tuples_used -= (most + 1 - count) * sizeof *field;
    return 0;
}

uint64_t call_push_new_stack(struct context *context, uint64_t most)
{
    uint64_t *field = tuple_grow(context, most + 2);
    return field ? stack_end_field(context, field, most, stack_take(context, field + 1, most)) : 0;
}

uint64_t call_push_stack(struct context *context, uint64_t from, uint64_t most)
{
    uint64_t *field = tuple_grow(context, most + 2);
    if (!field || !space_read(context, from, field + 1, (most + 1) * sizeof *field))
        return 0;
    size_t count = 0;
    while (count <= most && field[1 + count])
        count++;
    return stack_end_field(context, field, most, count);
}

uint64_t call_stack_depth(struct context *context)
{
    struct stack_writer writer = {NULL, 0, STACK_DEPTH_LIMIT};
    if (context->site)
        stack_walk(context, &writer);
    return writer.count;
}

uint64_t call_caller(struct context *context)
{
    if (!context->site)
        return 0;
    const struct unwinder unwinder = stack_unwinder(context);
    struct unwind_cursor cursor;
    enum stack_end end;
    stack_begin(context, &unwinder, &cursor);
    return unwind_next(&cursor, &end) ? cursor.pc : 0;
}

uint64_t call_locate(struct context *context, uint64_t out, uint64_t address)
{
    const struct unwinder unwinder = stack_unwinder(context);
    uint64_t *word = stack_value_at(context, out, 0);
    if (word)
        *word = unwind_locate(&unwinder, address);
    return out;
}
