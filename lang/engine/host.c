// The runtime's surroundings when the interpreter calls it.
#include "lang/runtime/host.h"
#include "base/clock.h"
#include "lang/engine/state.h"

#include <limits.h>
#include <linux/futex.h>
#include <sched.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

static struct interpreter *interpreter_of(struct context *context)
{
    return (struct interpreter *)((uint8_t *)context - offsetof(struct interpreter, context));
}

static const struct target_access *target_of(struct context *context)
{
    static const struct target_access none = {0};
    const struct target_access *target = interpreter_of(context)->target;
    return target ? target : &none;
}

void host_run(struct context *context, uint64_t routine)
{
    interpreter_run(context, (const struct routine *)(uintptr_t)routine);
}

bool host_read(struct context *context, uint64_t address, void *buffer, size_t size)
{
    const struct memory_reader memory = target_of(context)->memory;
    return memory.read && memory.read(memory.context, address, buffer, size) == size;
}

uint64_t host_glance(void *context, uint64_t address)
{
    (void)context;
    (void)address;
    return 0;
}

bool host_read_mapped(struct context *context, uint64_t address, uint64_t *word)
{
    return host_read(context, address, word, sizeof *word);
}

uint64_t host_word(struct context *context, uint64_t address)
{
    uint64_t word;
    return host_read(context, address, &word, sizeof word) ? word : 0;
}

void host_begin_walk(struct context *context)
{
    interpreter_of(context)->window = (struct range){0, 0};
}

// A read costs a system call, so it takes the rest of the page, where the next frames are.
bool host_read_stack(struct context *context, uint64_t address, uint64_t *word)
{
    struct interpreter *interpreter = interpreter_of(context);
    const struct memory_reader memory = target_of(context)->memory;
    struct range *window = &interpreter->window;
    if (!range_contains(*window, address) && memory.read) {
        const size_t size = memory.read(memory.context, address, interpreter->window_bytes,
                                        LEAST_PAGE_SIZE - address % LEAST_PAGE_SIZE);
        *window = (struct range){address, address + size};
    }
    if (!range_contains(*window, address) || window->end - address < sizeof *word)
        return host_read(context, address, word, sizeof *word);
    memcpy(word, interpreter->window_bytes + (address - window->start), sizeof *word);
    return true;
}

bool host_write(struct context *context, uint64_t address, const void *bytes, size_t size)
{
    const struct target_access *target = target_of(context);
    return target->write && target->write(target->context, address, bytes, size);
}

bool host_write_mapped(struct context *context, uint64_t address, const void *bytes, size_t size)
{
    return host_write(context, address, bytes, size);
}

bool host_can_override(struct context *context)
{
    return target_of(context)->set_vector_word != NULL;
}

void host_raise(struct context *context, int signal)
{
    const struct target_access *target = target_of(context);
    if (target->raise)
        target->raise(target->context, signal);
}

uint64_t host_thread_pointer(struct context *context)
{
    return interpreter_of(context)->thread_pointer;
}

bool host_vector_word(struct context *context, unsigned word, uint64_t *value)
{
    const struct target_access *target = target_of(context);
    return target->vector_word && target->vector_word(target->context, word, value);
}

void host_set_vector_word(struct context *context, unsigned word, uint64_t value)
{
    const struct target_access *target = target_of(context);
    if (target->set_vector_word)
        target->set_vector_word(target->context, word, value);
}

uint64_t host_cpu_time(struct context *context)
{
    const struct target_access *target = target_of(context);
    if (context->site && target->cpu_time)
        return target->cpu_time(target->context);
    struct timespec own;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &own);
    return own.tv_sec * SECOND + own.tv_nsec;
}

uint32_t host_cpu(struct context *context)
{
    const struct target_access *target = target_of(context);
    if (context->site && target->cpu)
        return target->cpu(target->context);
    const int cpu = sched_getcpu();
    return cpu < 0 ? 0 : cpu;
}

uint64_t host_monotonic_time(void)
{
    return clock_now();
}

bool host_tcp_info(struct context *context, int fd, void *info, uint32_t size)
{
    const struct target_access *target = target_of(context);
    return context->site && target->tcp_info && target->tcp_info(target->context, fd, info, size);
}

enum route host_route(struct context *context, uint64_t destination)
{
    const struct target_access *target = target_of(context);
    return target->route ? target->route(target->context, destination) : ROUTE_LOST;
}

void host_want_unwind_map(struct context *context)
{
    const struct target_access *target = target_of(context);
    if (target->want_unwind_map)
        target->want_unwind_map(target->context);
}

static void ring(_Atomic uint32_t *doorbell)
{
    atomic_fetch_add_explicit(doorbell, 1, memory_order_release);
    syscall(SYS_futex, doorbell, FUTEX_WAKE, INT_MAX, NULL, NULL, 0);
}

void host_ring_doorbell(struct context *context)
{
    ring(&context->env->globals->signals.doorbell);
}

void engine_exit(struct engine *engine)
{
    struct globals_head *globals = engine->globals.bytes;
    if (atomic_exchange_explicit(&globals->exited, CANARY, memory_order_acq_rel) == CANARY)
        return;
    atomic_store_explicit(&globals->signals.gate, GATE_CLOSED, memory_order_release);
    ring(&globals->signals.doorbell);
}
