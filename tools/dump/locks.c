#include "tools/dump/locks.h"

#include "base/clock.h"
#include "trace/linux/activity.h"
#include "trace/linux/memory.h"

#include <errno.h>
#include <inttypes.h>
#include <linux/futex.h>
#include <string.h>
#include <sys/syscall.h>

// The members of the C libraries' locks, in 32-bit words. Static initialisers have fixed them.
enum { MUTEX_OWNER = 2, MUTEX_USERS, MUTEX_KIND };
enum { KIND_ROBUST = 16, KIND_LIMIT = 1 << 10, CONTENDED = 2 };
enum { RWLOCK_READERS, RWLOCK_PHASE_FUTEX = 2, RWLOCK_WRITERS_FUTEX, RWLOCK_WRITER = 6 };
enum { WRITE_PHASE = 1, READER_SHIFT = 3, MOST_PHASE = 3 };
enum { MUSL_TYPE = -1, MUSL_WAITERS = 1, MUSL_TYPE_MASK = 15, MUSL_SHARED = 128 };
enum { HIGHEST_TID = 1 << 22 };

static const char *const kind_names[] = {
    [WAIT_MUTEX] = "mutex", [WAIT_RWLOCK] = "rwlock", [WAIT_JOIN] = "join"};

void futex_copy_take(struct futex_copy *copy, const struct thread_stack *thread,
                     struct memory_reader memory)
{
    const uint64_t address = thread->call.arguments[0];
    // A wait with a timeout goes on under this other number once it has been stopped.
    if (thread->call.number != SYS_futex &&
        !(thread->call.number == SYS_restart_syscall && thread->call.arguments[3]))
        return;
    memory.read(memory.context, address - sizeof copy->before, copy->before, sizeof copy->before);
    copy->is_read = memory.read(memory.context, address, copy->from, sizeof copy->from);
}

static uint32_t word_at(const struct waiter *waiter, int index)
{
    const struct futex_copy *copy = &waiter->futex;
    return index < 0 ? copy->before[(int)COUNT_OF(copy->before) + index] : copy->from[index];
}

// What the innermost frames are named for.
enum naming { NAMED_NOTHING, NAMED_MUTEX, NAMED_RWLOCK, NAMED_OTHER };

static enum naming naming_of(const struct thread_stack *thread, struct symbolizer *symbolizer)
{
    enum { LIBRARY_FRAMES = 6 };
    static const struct {
        const char *part;
        enum naming naming;
    } parts[] = {{"pthread_rwlock_", NAMED_RWLOCK},
                 {"pthread_mutex_", NAMED_MUTEX},
                 {"mtx_", NAMED_MUTEX},
                 {"pthread_cond_", NAMED_OTHER},
                 {"sem_", NAMED_OTHER},
                 {"pthread_barrier_", NAMED_OTHER},
                 {"runtime.futex", NAMED_OTHER}};
    for (size_t i = 0; i < min_u64(thread->words.count, LIBRARY_FRAMES); i++) {
        SCOPED_VECTOR frame_name_vector names = {0};
        symbolizer_name_frame(symbolizer, thread->words.items[i], NAME_FUNCTIONS, &names);
        if (!names.count)
            continue;
        const char *name = names.items[0].function;
        if (strcmp(name, "syscall") == 0) // as the locks of Rust and others wait
            return NAMED_OTHER;
        name += string_starts_with(name, "__GI_") ? strlen("__GI_") : 0;
        name += strspn(name, "_");
        for (size_t j = 0; j < COUNT_OF(parts); j++)
            if (string_starts_with(name, parts[j].part))
                return parts[j].naming;
    }
    return NAMED_NOTHING;
}

static void set_lock(struct waiter *waiter, enum wait_kind kind, int start)
{
    waiter->kind = kind;
    waiter->lock = waiter->thread->call.arguments[0] + start * (int64_t)sizeof(uint32_t);
}

static void set_owner(struct waiter *waiter, int index)
{
    waiter->owner_address = waiter->thread->call.arguments[0] + index * (int64_t)sizeof(uint32_t);
    waiter->owner_tid = (pid_t)(word_at(waiter, index) & FUTEX_TID_MASK);
}

// glibc has three futexes in one, which differ in their alignment and their values.
static void read_rwlock(struct waiter *waiter, uint32_t expected)
{
    const int start = expected & FUTEX_WAITERS                           ? 0
                      : waiter->thread->call.arguments[0] % sizeof(long) ? -RWLOCK_WRITERS_FUTEX
                      : expected <= MOST_PHASE                           ? -RWLOCK_PHASE_FUTEX
                                                                         : 0;
    set_lock(waiter, WAIT_RWLOCK, start);
    if (expected & FUTEX_WAITERS) // musl's, which names no owner
        return;
    if (word_at(waiter, start + RWLOCK_READERS) & WRITE_PHASE)
        set_owner(waiter, start + RWLOCK_WRITER);
    else
        waiter->readers = word_at(waiter, start + RWLOCK_READERS) >> READER_SHIFT;
}

static bool is_like_glibc_mutex(const struct waiter *waiter, uint32_t expected)
{
    const uint32_t owner = word_at(waiter, MUTEX_OWNER), kind = word_at(waiter, MUTEX_KIND);
    const bool is_robust = kind & KIND_ROBUST && expected == (owner | FUTEX_WAITERS);
    return (expected == CONTENDED || is_robust) && word_at(waiter, 0) && owner &&
           owner <= HIGHEST_TID && word_at(waiter, MUTEX_USERS) && kind < KIND_LIMIT;
}

// Its normal type has a constant in the place of the owner.
static bool is_like_musl_mutex(const struct waiter *waiter, uint32_t expected)
{
    const uint32_t type = word_at(waiter, MUSL_TYPE), owner = expected & FUTEX_TID_MASK;
    return waiter->thread->call.arguments[0] % sizeof(long) && expected & FUTEX_WAITERS &&
           !(type & ~(MUSL_TYPE_MASK | MUSL_SHARED)) && word_at(waiter, MUSL_WAITERS) &&
           (type & MUSL_TYPE_MASK ? owner && owner <= HIGHEST_TID : owner == EBUSY);
}

// Threads by their processes and the ids that they have there.
static uint64_t key_of(pid_t pid, pid_t own_tid)
{
    return (uint64_t)pid << 32 | (uint32_t)own_tid;
}

static void recognise(struct waiter *waiter, const struct map *threads,
                      struct symbolizer *symbolizer)
{
    const uint64_t *arguments = waiter->thread->call.arguments;
    const int operation = (int)arguments[1] & FUTEX_CMD_MASK;
    const uint32_t expected = (uint32_t)arguments[2];
    const struct waiter *joined = map_get(threads, key_of(waiter->pid, (pid_t)expected));
    waiter->is_timed = arguments[3];
    waiter->is_shared = !(arguments[1] & FUTEX_PRIVATE_FLAG);
    if (operation == FUTEX_LOCK_PI || operation == FUTEX_LOCK_PI2) {
        set_lock(waiter, WAIT_MUTEX, 0);
        set_owner(waiter, 0);
        if (waiter->owner_tid == waiter->thread->own_tid) // the kernel has just handed it over
            waiter->kind = WAIT_UNKNOWN;
    }
    if (operation != FUTEX_WAIT && operation != FUTEX_WAIT_BITSET)
        return;
    const enum naming naming = naming_of(waiter->thread, symbolizer);
    const bool is_plain = operation == FUTEX_WAIT && !waiter->is_timed;
    if (joined && word_at(waiter, 0) == expected &&
        arguments[0] - (joined->thread->thread_pointer - DESCRIPTOR_REACH) < LEAST_PAGE_SIZE &&
        !naming) {
        set_lock(waiter, WAIT_JOIN, 0);
        set_owner(waiter, 0);
        waiter->is_shared = false;
    } else if (naming == NAMED_RWLOCK) {
        read_rwlock(waiter, expected);
    } else if (is_like_glibc_mutex(waiter, expected) &&
               (naming == NAMED_MUTEX ||
                // A wait on a condition ends by taking its mutex again, in the plain way.
                (is_plain && waiter->thread->thread_pointer && naming != NAMED_OTHER) ||
                ((is_plain || !naming) &&
                 map_get(threads, key_of(waiter->pid, (pid_t)word_at(waiter, MUTEX_OWNER)))))) {
        set_lock(waiter, WAIT_MUTEX, 0);
        set_owner(waiter, MUTEX_OWNER);
    } else if (naming != NAMED_OTHER && is_like_musl_mutex(waiter, expected)) {
        set_lock(waiter, WAIT_MUTEX, MUSL_TYPE);
        if (word_at(waiter, MUSL_TYPE) & MUSL_TYPE_MASK)
            set_owner(waiter, 0);
    } else if (naming == NAMED_MUTEX && expected == CONTENDED) {
        set_lock(waiter, WAIT_MUTEX, 0); // it is changing hands
    }
}

static const char *name_lock(const struct waiter *waiter, struct symbolizer *symbolizer,
                             struct arena *arena)
{
    SCOPED_VECTOR frame_name_vector names = {0};
    const uint64_t word = waiter->futex.word - (waiter->thread->call.arguments[0] - waiter->lock);
    if (frame_kind_of(word) == FRAME_MODULE)
        symbolizer_name_frame(symbolizer, word, NAME_FUNCTIONS, &names);
    if (!names.count || !names.items[0].has_symbol)
        return NULL;
    const struct frame_name *name = &names.items[0];
    return name->offset ? arena_printf(arena, "%s+0x%" PRIx64, name->function, name->offset)
                        : name->function;
}

// A lock in shared memory may be held in another process.
static const struct waiter *find_owner(const struct waiter *waiter, const struct map *threads)
{
    const struct waiter *owner = map_get(threads, key_of(waiter->pid, waiter->owner_tid));
    if (owner || !waiter->is_shared)
        return owner;
    owner = map_get(threads, key_of(0, waiter->owner_tid));
    return owner && procfs_same_file(waiter->pid, owner->pid, "ns/pid") ? owner : NULL;
}

#define cycle_each(member, first)                                                                  \
    for (const struct waiter *member = (first); member;                                            \
         member = member->owner == (first) ? NULL : member->owner)

static bool still_waits(const struct waiter *waiter)
{
    struct blockage blockage;
    uint32_t owner = 0;
    target_load(waiter->thread->tid, waiter->owner_address, &owner, sizeof owner);
    return (pid_t)(owner & FUTEX_TID_MASK) == waiter->owner_tid &&
           activity_read_blockage(waiter->thread->tid, &blockage) &&
           blockage.arguments[0] == waiter->thread->call.arguments[0];
}

static uint64_t count_runs(const struct waiter *first)
{
    uint64_t runs = 0;
    cycle_each(member, first) runs += activity_read(member->thread->tid).runs;
    return runs;
}

// Processes are paused one at a time, so a cycle through several must be seen again, with none of
// its threads running meanwhile. They may still be on their way back to sleep.
static bool is_simultaneous(const struct waiter *first)
{
    bool is_local = true;
    cycle_each(member, first) is_local &= member->pid == first->pid;
    const struct timespec moment = clock_timespec(5 * MILLISECOND);
    for (const uint64_t deadline = clock_now() + SECOND / 2; !is_local && clock_now() < deadline;
         nanosleep(&moment, NULL)) {
        const uint64_t runs = count_runs(first);
        bool all_wait = true;
        cycle_each(member, first) all_wait &= still_waits(member);
        if (all_wait && count_runs(first) == runs)
            return true;
    }
    return is_local;
}

// Each thread waits for at most one other, so a walk that meets itself has found a cycle.
static void find_cycles(const waiter_vector *waiters, cycle_vector *cycles)
{
    SCOPED_MEMORY size_t *walks = memory_zeroed(waiters->count * sizeof *walks);
    for (size_t walk = 1; walk <= waiters->count; walk++) {
        const struct waiter *at = &waiters->items[walk - 1];
        for (; at && !walks[at - waiters->items]; at = at->owner)
            walks[at - waiters->items] = walk;
        if (at && walks[at - waiters->items] == walk && is_simultaneous(at))
            vector_push(cycles, at);
    }
}

void locks_analyse(waiter_vector *waiters, struct symbolizer *symbolizer, struct arena *arena,
                   cycle_vector *cycles)
{
    SCOPED(map_deinit) struct map threads = {0};
    vector_each(waiter, waiters) {
        map_put(&threads, key_of(waiter->pid, waiter->thread->own_tid), waiter);
        map_put(&threads, key_of(0, waiter->thread->own_tid), waiter);
    }
    vector_each(waiter, waiters) {
        if (waiter->futex.is_read)
            recognise(waiter, &threads, symbolizer);
        if (waiter->kind && waiter->kind != WAIT_JOIN)
            waiter->name = name_lock(waiter, symbolizer, arena);
        if (waiter->kind && waiter->owner_tid)
            waiter->owner = find_owner(waiter, &threads);
    }
    find_cycles(waiters, cycles);
}

void wait_describe(const struct waiter *waiter, struct text *out)
{
    const struct waiter *owner = waiter->owner;
    if (!waiter->kind)
        return;
    text_printf(out, "waits%s for ", waiter->is_timed ? ", with a timeout," : "");
    if (waiter->kind == WAIT_JOIN) {
        text_printf(out, "thread %d to end", owner->thread->tid);
        return;
    }
    if (waiter->name)
        escape_printf(out, "%s %s (0x%" PRIx64 ")", kind_names[waiter->kind], waiter->name,
                      waiter->lock);
    else
        text_printf(out, "%s 0x%" PRIx64, kind_names[waiter->kind], waiter->lock);
    if (owner)
        text_printf(out, ", held by thread %d", owner->thread->tid);
    if (owner && owner->pid != waiter->pid)
        text_printf(out, " of process %d", owner->pid);
    if (!owner && waiter->owner_tid)
        text_printf(out, ", held by thread %d, which %s", waiter->owner_tid,
                    waiter->is_shared ? "has ended or is in another process"
                                      : "has ended or was left behind by a fork");
    if (waiter->readers)
        text_printf(out, ", held by %u reader%s that it does not name", waiter->readers,
                    waiter->readers == 1 ? "" : "s");
    if (!waiter->owner_tid && !waiter->readers)
        text_append_string(out, ", whose owner is unknown");
}

static void write_members(const struct waiter *waiter, struct json *json)
{
    const pid_t owner = waiter->owner ? waiter->owner->thread->tid : waiter->owner_tid;
    char address[sizeof "0x" + 16];
    snprintf(address, sizeof address, "0x%" PRIx64, waiter->lock);
    json_string(json, "kind", kind_names[waiter->kind]);
    json_string(json, "address", waiter->kind == WAIT_JOIN ? NULL : address);
    json_string(json, "name", waiter->name);
    json_figure(json, "owner", owner ? (uint64_t)owner : UINT64_MAX);
    json_flag(json, "owner_absent", owner && !waiter->owner);
    if (waiter->readers)
        json_unsigned(json, "readers", waiter->readers);
    json_flag(json, "timed", waiter->is_timed);
}

void wait_write_json(const struct waiter *waiter, struct json *json)
{
    if (!waiter->kind)
        return;
    json_begin_object(json, "waits_for");
    write_members(waiter, json);
    json_end(json);
}

void cycle_write_text(const struct waiter *first, struct text *out)
{
    cycle_each(member, first)
    {
        text_printf(out, "%s thread %d ", member == first ? "deadlock:" : ";", member->thread->tid);
        wait_describe(member, out);
    }
    text_append_string(out, "\n");
}

void cycle_write_json(const struct waiter *first, struct text *out)
{
    struct json json = json_begin_line(out, "deadlock");
    json_begin_array(&json, "cycle");
    cycle_each(member, first)
    {
        json_begin_object(&json, NULL);
        json_signed(&json, "pid", member->pid);
        json_signed(&json, "tid", member->thread->tid);
        write_members(member, &json);
        json_end(&json);
    }
    json_end_line(&json);
}
