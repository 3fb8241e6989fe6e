// The built-in variables, and the subroutines that tell about the probe and the process.
#include "lang/runtime/calls.h"
#include "lang/runtime/catalog.h"
#include "lang/runtime/hooks.h"
#include "lang/runtime/host.h"
#include "lang/runtime/strings.h"

#include <string.h>

uint64_t builtin_timestamp(struct context *context)
{
    if (!context->state.timestamp) {
        context->state.timestamp = context->last_time = context_read_clock(context);
        atomic_store_explicit(&context->block->records.pending_time, context->state.timestamp,
                              memory_order_release);
    }
    return context->state.timestamp;
}

static uint64_t builtin_argument(struct context *context, uint64_t number)
{
    const unsigned place = context->argument_places[number];
    if (__STDC_HOSTED__ && context->unknown_arguments >> number & 1 &&
        context->probe != PROBE_ERROR)
        return context_fault(context, FAULT_RACED, 0);
    if (place < VALUE_STACK)
        return context->values[place];
    const bool is_go = context->site && context->site->convention == CONVENTION_GO;
    const uint64_t above = STACK_ARGUMENTS_OFFSET +
                           is_go * (GO_STACK_ARGUMENTS_OFFSET - STACK_ARGUMENTS_OFFSET) +
                           (place - VALUE_STACK) * sizeof(uint64_t);
    return call_load(context, context->values[VALUE_STACK_POINTER] + above, sizeof(uint64_t));
}

static uint64_t builtin_errno(struct context *context)
{
    const int64_t offset = context->env->facts->errno_offset;
    int32_t value = 0;
    if (context->site && convention_is_kernel(context->site->convention))
        return context->values[VALUE_CALL_ERRNO];
    if (!offset || !host_read(context, host_thread_pointer(context) + offset, &value, sizeof value))
        return 0;
    return (int64_t)value;
}

uint64_t call_builtin(struct context *context, uint64_t builtin)
{
    const struct process_facts *facts = context->env->facts;
    switch (builtin) {
    case BUILTIN_TIMESTAMP:
        return builtin_timestamp(context);
    case BUILTIN_WALLTIMESTAMP:
        return builtin_timestamp(context) +
               atomic_load_explicit(&context->env->globals->wall_clock, memory_order_relaxed);
    case BUILTIN_VTIMESTAMP:
        return host_cpu_time(context);
    case BUILTIN_DURATION:
        return context->duration;
    case BUILTIN_SELFTIME:
        return context->selftime;
    case BUILTIN_RETVAL:
        return context->values[VALUE_RESULT];
    case BUILTIN_PID:
        return facts->pid;
    case BUILTIN_TID:
        return context->block->tid;
    case BUILTIN_PPID:
        return facts->ancestors[0];
    case BUILTIN_UID:
        return facts->uid;
    case BUILTIN_GID:
        return facts->gid;
    case BUILTIN_CPU:
        return host_cpu(context);
    case BUILTIN_ERRNO:
        return builtin_errno(context);
    case BUILTIN_TARGET:
        return context->site ? facts->pid : context->first_target;
    case BUILTIN_ID:
        return context->probe;
    case BUILTIN_EPID:
        return context_clause(context)->origin + 1;
    default:
        return builtin_argument(context, builtin - BUILTIN_ARG0);
    }
}

// The memory that starts with a name, and has its NUL unless it is damaged.
static struct string builtin_name_source(const struct runtime_env *env, uint32_t probe,
                                         uint32_t names, uint64_t kind)
{
    if (kind == NAME_EXECUTABLE)
        return (struct string){(const uint8_t *)env->facts->executable,
                               sizeof env->facts->executable};
    if (kind == NAME_ARGUMENTS)
        return (struct string){(const uint8_t *)env->facts->arguments,
                               sizeof env->facts->arguments};
    const uint64_t words = catalog_words_with(env, probe);
    const volatile uint32_t *catalog = catalog_with(env, probe);
    const uint64_t distance = names + kind < words ? catalog[names + kind] : 0;
    const uint64_t start = min_u64(names + distance, words);
    return (struct string){(const uint8_t *)(catalog + start), (words - start) * sizeof(uint32_t)};
}

HOT uint64_t call_name(struct context *context, uint64_t out, uint64_t kind)
{
    const struct runtime_env *env = context->env;
    const struct catalog_entry entry = catalog_find(context, context->probe);
    const struct string source = builtin_name_source(env, context->probe, entry.names, kind);
    const bool has_pid = kind == NAME_PROVIDER && entry.needs & CATALOG_PER_PROCESS;
    const size_t room = min_u64(source.length, env->settings.strsize + 1);
    struct string_writer writer = string_begin(context, out);
    if (writer.bytes && !has_pid && string_copy_words(writer.bytes, source.bytes, room) >= 0)
        return out;
    string_append(&writer, string_slice(source, 0, strnlen((const char *)source.bytes, room)));
    if (has_pid)
        string_append_number(&writer, env->facts->pid, 10);
    return string_finish(&writer);
}

uint64_t call_fault(struct context *context, uint64_t fault, uint64_t value)
{
    return context_fault(context, (enum fault)fault, value);
}

uint64_t call_rand(struct context *context)
{
    const uint64_t state = context->block->random + UINT64_C(0xa0761d6478bd642f);
    context->block->random = state;
    return hash_word(hash_word(state)) & INT32_MAX;
}

uint64_t call_progenyof(struct context *context, uint64_t pid)
{
    const struct process_facts *facts = context->env->facts;
    for (size_t i = 0; i < ANCESTORS_MAX && facts->ancestors[i]; i++)
        if (facts->ancestors[i] == pid)
            return true;
    return facts->pid == pid;
}
