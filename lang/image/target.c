// The runtime's surroundings inside a target. native_system_calls() lists the calls made here,
// but for those that an enum growth_permit allows.
#include "base/clock.h"
#include "lang/image/access.h"
#include "lang/runtime/calls.h"
#include "lang/runtime/hooks.h"
#include "lang/runtime/pauses.h"
#include "lang/runtime/routes.h"

#include <errno.h>
#include <linux/futex.h>
#include <linux/tcp.h>
#include <netinet/in.h>
#include <signal.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/uio.h>

// How often a thread that waits for sonde looks whether sonde has died.
#define GATE_POLL_INTERVAL (20 * MILLISECOND)

// In the order of enum image_export.
// clang-format off
__asm__(".pushsection .exports, \"a\"\n"
        "exports:\n"
#define ROW(call, function, arguments, traits) ".long " #function " - exports\n"
#include "lang/abi/calls.def"
        ".irp name, call_builtin, call_load, call_store, target_enter, guarded_copy, guard_failed\n"
        ".long \\name - exports\n"
        ".endr\n"
        ".popsection");
// clang-format on

void host_run(struct context *context, uint64_t routine)
{
    ((void (*)(struct context *))routine)(context);
}

static uint64_t *target_pages(struct context *context)
{
    return (uint64_t *)context_buffer(context, context->env->settings.pages);
}

static __attribute__((noinline)) void target_forget_pages(struct context *context)
{
    memset(target_pages(context), 0, PAGE_CACHE_ENTRIES * sizeof(uint64_t));
}

// A page that loses its place moves to a second, so that two which are read at every hit do not
// drive each other out. Entries are complements.
static uint64_t *target_second_place(struct context *context, uint64_t entry)
{
    return &target_pages(context)[hash_word(entry) % PAGE_CACHE_ENTRIES];
}

static void target_remember_page(struct context *context, uint64_t page)
{
    uint64_t *place = &target_pages(context)[page % PAGE_CACHE_ENTRIES];
    if (*place)
        *target_second_place(context, *place) = *place;
    *place = ~page;
}

// rt_sigprocmask reads its set before it looks at `how`, so a bad `how` changes nothing and tells
// whether the address is readable. A remembered page can be unmapped later. The fault is then
// mended by sonde, but only if SIGSEGV is not blocked: so a thread that blocks it remembers
// nothing.
static bool target_test_page(struct context *context, uint64_t page)
{
    enum { BAD_HOW = -1, KERNEL_SET_SIZE = sizeof(uint64_t) };
    if (page == 0 || system_call(SYS_rt_sigprocmask, BAD_HOW, page * LEAST_PAGE_SIZE, 0,
                                 KERNEL_SET_SIZE, 0) != -EINVAL)
        return false;
    uint64_t blocked = UINT64_MAX;
    system_call(SYS_rt_sigprocmask, SIG_BLOCK, 0, (uintptr_t)&blocked, KERNEL_SET_SIZE, 0);
    if (blocked & (1 << (SIGSEGV - 1) | 1 << (SIGBUS - 1)))
        target_forget_pages(context);
    else
        target_remember_page(context, page);
    return true;
}

static bool target_knows_page(struct context *context, uint64_t page)
{
    return target_pages(context)[page % PAGE_CACHE_ENTRIES] == ~page;
}

static __attribute__((noinline)) bool target_test_range(struct context *context, uint64_t address,
                                                        size_t size)
{
    const uint64_t last = address + size - 1;
    for (uint64_t page = address / LEAST_PAGE_SIZE; page <= last / LEAST_PAGE_SIZE; page++)
        if (!target_knows_page(context, page) && *target_second_place(context, ~page) != ~page &&
            !target_test_page(context, page))
            return false;
    return last >= address;
}

bool host_read(struct context *context, uint64_t address, void *buffer, size_t size)
{
    const bool is_known = size <= LEAST_PAGE_SIZE - address % LEAST_PAGE_SIZE &&
                          target_knows_page(context, address / LEAST_PAGE_SIZE);
    if (RARELY(!is_known) && !target_test_range(context, address, size))
        return false;
    if (guarded_copy(buffer, address, size))
        return true;
    target_forget_pages(context);
    return false;
}

uint64_t host_glance(void *context, uint64_t address)
{
    return target_knows_page(context, address / LEAST_PAGE_SIZE) ? guarded_word(address) : 0;
}

bool host_read_mapped(struct context *context, uint64_t address, uint64_t *word)
{
    (void)context;
    return guarded_copy(word, address, sizeof *word);
}

uint64_t host_word(struct context *context, uint64_t address)
{
    (void)context;
    return guarded_word(address);
}

bool host_write_mapped(struct context *context, uint64_t address, const void *bytes, size_t size)
{
    (void)context;
    return guarded_copy((void *)address, (uintptr_t)bytes, size);
}

bool host_can_override(struct context *context)
{
    (void)context;
    return true;
}

void host_begin_walk(struct context *context)
{
    context->stack_page = UINT64_MAX;
}

static __attribute__((noinline)) bool target_read_new_page(struct context *context,
                                                           uint64_t address, uint64_t *word)
{
    if (!host_read(context, address, word, sizeof *word))
        return false;
    context->stack_page = address / LEAST_PAGE_SIZE;
    return true;
}

// Even a thread that can remember no page tests each only once in a walk.
bool host_read_stack(struct context *context, uint64_t address, uint64_t *word)
{
    if (RARELY(address / LEAST_PAGE_SIZE != context->stack_page || address % sizeof *word))
        return target_read_new_page(context, address, word);
    *word = guarded_word(address);
    return true;
}

// The process's id in its own namespace.
static uint64_t target_pid(void)
{
    return system_call(SYS_getpid, 0, 0, 0, 0, 0);
}

bool host_write(struct context *context, uint64_t address, const void *bytes, size_t size)
{
    (void)context;
    const struct iovec from = {(void *)bytes, size}, to = {(void *)address, size};
    return system_call(SYS_process_vm_writev, target_pid(), (uintptr_t)&from, 1, (uintptr_t)&to,
                       1) == (int64_t)size;
}

void host_raise(struct context *context, int signal)
{
    (void)context;
    system_call(SYS_kill, target_pid(), signal, 0, 0, 0);
}

uint64_t host_thread_pointer(struct context *context)
{
    (void)context;
    return guarded_thread_pointer();
}

bool host_vector_word(struct context *context, unsigned word, uint64_t *value)
{
    (void)context;
    uint64_t words[VECTOR_WORDS];
    target_read_vectors(&words);
    *value = words[word];
    return true;
}

void host_set_vector_word(struct context *context, unsigned word, uint64_t value)
{
    (void)context;
    uint64_t words[VECTOR_WORDS];
    target_read_vectors(&words);
    words[word] = value;
    target_write_vectors(&words);
}

static uint64_t target_clock(clockid_t clock)
{
    struct timespec time = {0};
    system_call(SYS_clock_gettime, clock, (uintptr_t)&time, 0, 0, 0);
    return time.tv_sec * SECOND + time.tv_nsec;
}

uint64_t host_cpu_time(struct context *context)
{
    (void)context;
    return target_clock(CLOCK_THREAD_CPUTIME_ID);
}

__attribute__((noinline)) uint64_t host_monotonic_time(void)
{
    return target_clock(CLOCK_MONOTONIC);
}

bool host_tcp_info(struct context *context, int fd, void *info, uint32_t size)
{
    (void)context;
    return system_call(SYS_getsockopt, fd, IPPROTO_TCP, TCP_INFO, (uintptr_t)info,
                       (uintptr_t)&size) == 0;
}

// Whether one mapping holds the first `size` bytes of a zone. mremap checks that before it looks
// for room to expand, and there is no such room, since the next zone is in the way. The second call
// shows that the kernel does tell the two failures apart.
static bool target_has_mapped(const struct zone *zone, uint64_t size)
{
    const uint64_t start = (uintptr_t)zone->start, next_zone = zone->size + LARGEST_PAGE_SIZE;
    const uint64_t too_much = next_zone + LARGEST_PAGE_SIZE;
    const int64_t result = system_call(SYS_mremap, start, size, too_much, 0, 0);
    return (result == -ENOMEM || result == -EAGAIN) && // the latter if it is locked
           system_call(SYS_mremap, start, next_zone, too_much, 0, 0) == -EFAULT;
}

// After mlockall, what is added would be filled, pinned, and counted against the limit on that, so
// the zone is unlocked first. Another thread's mlockall can undo that, and unlocking a zone that
// has just grown splits its mapping until all of it is unlocked. Both pass, hence the attempts.
static bool target_take_step(const struct zone *zone, uint64_t mapped, uint64_t next, bool unlocks)
{
    enum { ATTEMPTS = 8 };
    const uint64_t start = (uintptr_t)zone->start;
    for (int attempt = 0; attempt < ATTEMPTS; attempt++) {
        if (target_has_mapped(zone, next) ||
            atomic_load_explicit(zone->mapped, memory_order_acquire) > mapped)
            return true;
        if (unlocks)
            system_call(SYS_munlock, start, mapped, 0, 0, 0);
        if (system_call(SYS_mremap, start, mapped, next, 0, 0) >= 0)
            return true;
    }
    return false;
}

// Every thread takes the same step from the same size. So one that loses a race can tell that the
// step was taken, and need not wait for the winner to say so.
static bool target_extend(const struct zone *zone, uint64_t mapped)
{
    enum { LEAST_STEP = 64 << 10 };
    struct growth *growth = zone->growth;
    const uint32_t permit = atomic_load_explicit(&growth->permit, memory_order_relaxed),
                   bit = UINT32_C(1) << zone->id;
    const uint64_t step = align_up(max_u64(mapped / 2, LEAST_STEP), LARGEST_PAGE_SIZE);
    const uint64_t next = min_u64(mapped + step, zone->size);
    uint64_t total = next - mapped;
    for (size_t id = 0; id < ZONE_COUNT; id++)
        total += atomic_load_explicit(&growth->mapped[id], memory_order_relaxed);
    if ((permit != PERMIT_REMAP && permit != PERMIT_UNLOCK_AND_REMAP) || !mapped ||
        total > atomic_load_explicit(&growth->allowance, memory_order_relaxed) ||
        atomic_load_explicit(&growth->blocked, memory_order_relaxed) & bit)
        return atomic_load_explicit(zone->mapped, memory_order_acquire) > mapped;
    if (!target_take_step(zone, mapped, next, permit == PERMIT_UNLOCK_AND_REMAP)) {
        atomic_fetch_or_explicit(&growth->blocked, bit, memory_order_relaxed);
        return false;
    }
    if (atomic_compare_exchange_strong_explicit(zone->mapped, &mapped, next, memory_order_release,
                                                memory_order_relaxed))
        atomic_fetch_and_explicit(&growth->blocked, ~bit, memory_order_relaxed);
    return true;
}

__attribute__((noinline, cold)) bool host_grow(const struct zone *zone, uint64_t size)
{
    enum { MOST_STEPS = 64 };
    for (int steps = 0; steps < MOST_STEPS && size <= zone->size; steps++) {
        const uint64_t mapped = atomic_load_explicit(zone->mapped, memory_order_acquire);
        if (size <= mapped)
            return true;
        if (!target_extend(zone, mapped))
            break;
    }
    atomic_fetch_add_explicit(&zone->growth->refusals, 1, memory_order_relaxed);
    return false;
}

void host_ring_doorbell(struct context *context)
{
    _Atomic uint32_t *doorbell = &context->env->globals->signals.doorbell;
    atomic_fetch_add_explicit(doorbell, 1, memory_order_release);
    system_call(SYS_futex, (uintptr_t)doorbell, FUTEX_WAKE, INT32_MAX, 0, 0);
}

static bool target_is_unanswered(const struct context *context, enum request_kind kind)
{
    return atomic_load_explicit(&context->block->request, memory_order_acquire) == kind &&
           !(atomic_load_explicit(&context->env->globals->signals.gate, memory_order_relaxed) &
             GATE_CLOSED);
}

// Returns whether it has waited for all of the time.
static bool target_wait(struct block *block, enum request_kind kind, uint64_t time)
{
    const struct timespec patience = clock_timespec(time);
    return system_call(SYS_futex, (uintptr_t)&block->request, FUTEX_WAIT, kind,
                       (uintptr_t)&patience, 0) == -ETIMEDOUT;
}

// If sonde needs the thread out of probe code meanwhile, it halts it for the rest of the time.
static __attribute__((noinline)) void target_chill(struct context *context)
{
    struct block *block = context->block;
    atomic_store_explicit(&block->request, REQUEST_CHILL, memory_order_release);
    for (uint64_t left; (left = block->chill) && target_is_unanswered(context, REQUEST_CHILL);) {
        const uint64_t slice = min_u64(left, GATE_POLL_INTERVAL);
        if (target_wait(block, REQUEST_CHILL, slice))
            block->chill = left - slice;
    }
    atomic_store_explicit(&block->request, REQUEST_NONE, memory_order_release);
    block->chill = 0;
}

static __attribute__((noinline)) void target_ask(struct context *context, enum request_kind kind,
                                                 uint64_t destination)
{
    struct block *block = context->block;
    block->destination = destination;
    atomic_store_explicit(&block->request, kind, memory_order_release);
    // A program that times nothing reads no clock, which a target can forbid.
    if (context->env->arena->has_timed_calls)
        pauses_begin(context, kind == REQUEST_LOADER ? 0 : site_goroutine(context),
                     context_now(context));
    host_ring_doorbell(context);
    while (target_is_unanswered(context, kind))
        target_wait(block, kind, GATE_POLL_INTERVAL);
    atomic_store_explicit(&block->request, REQUEST_NONE, memory_order_release);
    pauses_end(context, UINT64_MAX);
}

enum route host_route(struct context *context, uint64_t destination)
{
    target_ask(context, REQUEST_ROUTE, destination);
    return routes_get(context->env->arena, destination);
}

void host_want_unwind_map(struct context *context)
{
    target_ask(context, REQUEST_UNWIND_MAP, 0);
}

void target_enter(struct context *context, const struct site *site);

HOT void target_enter(struct context *context, const struct site *site)
{
    if (RARELY(site->kind == HOOK_LOADER))
        target_ask(context, REQUEST_LOADER, 0);
    else
        hooks_run(context, site);
    if (RARELY(context->block->chill))
        target_chill(context);
    if (RARELY(context->block->halt_count))
        target_ask(context, REQUEST_HALT, 0);
}
