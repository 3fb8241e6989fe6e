// What the files of Lua's hooks share.
#pragma once

#include "lang/runtime/host.h"
#include "lang/runtime/interpreters/lua.h"
#include "lang/runtime/script.h"

struct lua_hit {
    struct context *context;
    const struct lua_layout *layout;
    struct lua_process *process;
    union lua_hook hook;
    uint64_t state;
};

// For what the interpreter is itself about to use.
static inline uint64_t lua_word(const struct lua_hit *hit, uint64_t address)
{
    return host_word(hit->context, address);
}

// Reads only the aligned word that holds it.
static inline uint32_t lua_part(const struct lua_hit *hit, uint64_t address, unsigned size)
{
    const unsigned offset = address % sizeof(uint64_t);
    return lua_word(hit, address - offset) >> 8 * offset & ((UINT64_C(1) << 8 * size) - 1);
}

static inline uint64_t lua_value_in(const struct lua_hit *hit, struct lua_place place)
{
    const uint64_t *values = hit->context->values;
    return place.is_on_stack
               ? lua_word(hit, values[VALUE_STACK_POINTER] + place.offset * sizeof(uint64_t))
               : values[place.reg] + place.offset;
}

static inline uint64_t lua_argument(const struct lua_hit *hit, unsigned number)
{
    return hit->context->values[machine_argument_places(CONVENTION_C, false)[number]];
}

static inline uint64_t lua_proto_at(const struct lua_hit *hit, uint64_t function)
{
    return lua_word(hit, lua_word(hit, function) + hit->layout->closure_body);
}

static inline uint64_t lua_depth_of(const struct lua_hit *hit, uint64_t function)
{
    return (function - lua_word(hit, hit->state + hit->layout->state_stack)) / LUA_VALUE_SIZE;
}

static inline bool lua_read_target(void *context, uint64_t address, void *buffer, size_t size)
{
    return host_read(context, address, buffer, size);
}

static inline struct script_walk lua_begin_reading(const struct lua_hit *hit)
{
    return (struct script_walk){.runtimes = script_runtimes_of(hit->context),
                                .read = lua_read_target,
                                .context = hit->context};
}

static inline struct string lua_string_of(const char *bytes, size_t length)
{
    return (struct string){(const uint8_t *)bytes, length};
}

// Adopts it if it is new.
uint32_t lua_function_of(const struct lua_hit *hit, uint64_t proto);

void lua_follow_instruction(const struct lua_hit *hit);
// For a Proto that is being freed.
void lua_forget_instructions(const struct lua_hit *hit, uint64_t proto);
