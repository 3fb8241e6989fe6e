// What the runtime needs from where it runs. lang/engine/host.c provides it in sonde, and
// lang/image/target.c inside a target.
#pragma once

#include "lang/runtime/context.h"

void host_run(struct context *context, uint64_t routine);

// These two reach the firing process's memory, and fail at a bad address.
bool host_read(struct context *context, uint64_t address, void *buffer, size_t size);
bool host_write(struct context *context, uint64_t address, const void *bytes, size_t size);

// 0 if it cannot be read.
static inline uint64_t host_try_word(struct context *context, uint64_t address)
{
    uint64_t word = 0;
    return host_read(context, address, &word, sizeof word) ? word : 0;
}

// An aligned word, if that is very cheap to read; else 0. It takes a struct context.
uint64_t host_glance(void *context, uint64_t address);
// For a word that must be there, such as one on the stack that the thread is running on.
bool host_read_mapped(struct context *context, uint64_t address, uint64_t *word);
// Likewise, but gives 0 if it is not.
uint64_t host_word(struct context *context, uint64_t address);
// Likewise, to write it.
bool host_write_mapped(struct context *context, uint64_t address, const void *bytes, size_t size);
// Whether the thread will go on with the registers that the hook leaves in the context.
bool host_can_override(struct context *context);
void host_raise(struct context *context, int signal);
// Reads a word, and may take what it has learned since host_begin_walk() to be still true.
bool host_read_stack(struct context *context, uint64_t address, uint64_t *word);
void host_begin_walk(struct context *context);

uint64_t host_thread_pointer(struct context *context);
// `word` is below VECTOR_WORDS.
bool host_vector_word(struct context *context, unsigned word, uint64_t *value);
void host_set_vector_word(struct context *context, unsigned word, uint64_t value);
uint64_t host_cpu_time(struct context *context);
uint32_t host_cpu(struct context *context);
uint64_t host_monotonic_time(void);
// Reads TCP_INFO of one of the firing process's descriptors.
bool host_tcp_info(struct context *context, int fd, void *info, uint32_t size);

// Asks sonde about a tail jump's destination.
enum route host_route(struct context *context, uint64_t destination);
// Asks sonde to fill in the unwind map, and waits until it has.
void host_want_unwind_map(struct context *context);
void host_ring_doorbell(struct context *context);

static inline uint64_t clock_read(const struct clock_scale *scale)
{
    if (RARELY(!scale->rate))
        return host_monotonic_time();
    const uint64_t ticks = machine_ticks() - scale->ticks;
    return scale->nanoseconds + (uint64_t)((unsigned __int128)ticks * scale->rate >> 32);
}

// Every process's times are by sonde's clock, whatever time namespace it is in.
static inline uint64_t context_now(const struct context *context)
{
    const struct runtime_env *env = context->env;
    const uint64_t time = clock_read(&env->settings.clock);
    return __STDC_HOSTED__ || env->settings.clock.rate ? time : time - env->facts->clock_offset;
}

// Reads the clock, unless this hit has kept a reading. Native code keeps its own when it leaves a
// histogram's missing row to the runtime. A second, later reading could fall in the next bucket
// every time, and the row would never be made.
static inline uint64_t context_read_clock(struct context *context)
{
    const uint64_t time = context->kept_time;
    context->kept_time = 0;
    return time ? time : context_now(context);
}
