// Fills the table that lang/aarch64/finder.h searches. Each thread has a slot for its id, and one
// for its thread pointer, which has no block while another thread has the same pointer. A thread
// with no pointer, as in Go, is given the address of its block as one.
#include "trace/patch/block_finder.h"

#include "lang/aarch64/finder.h"
#include "trace/linux/procfs.h"
#include "trace/patch/mapper.h"

// The keys of a thread's slots, or 0.
struct finder_keys {
    uint64_t pointer, id;
    uint64_t block;
};

struct finder_table {
    struct map users;         // how many threads have each pointer
    struct map threads;       // by the keys of their ids
    bool is_known, is_nested; // its threads know themselves by other ids than sonde's
};

PRIVATE_DATA(thread, struct finder_keys, keys_of)
PRIVATE_DATA(process, struct finder_table, table_of, map_deinit(&data->users);
             map_deinit(&data->threads))

static bool is_given(const struct process *process, uint64_t pointer)
{
    return range_contains(mapper_of(process)->claims[CLAIM_ARENA], pointer);
}

// With `may_add`, a free slot if the key has none. The target can write the table, so the search is
// bounded, and the last slot stays empty.
static struct block_slot *find_slot(const struct process *process, uint64_t key, bool may_add)
{
    struct block_slot *slots = engine_block_table(process->engine)->slots, *free_slot = NULL;
    for (size_t i = finder_first_slot(key); i + 1 < BLOCK_TABLE_SLOTS; i++) {
        const uint64_t found = atomic_load_explicit(&slots[i].key, memory_order_relaxed);
        if (found == key)
            return &slots[i];
        if (!free_slot && (!found || found == KEY_REMOVED))
            free_slot = &slots[i];
        if (!found)
            break;
    }
    return may_add ? free_slot : NULL;
}

// Only a stopped thread has the key, so ptrace orders these before its reads. Other searches only
// pass it.
static void put(const struct process *process, uint64_t key, uint64_t block)
{
    struct block_slot *slot = find_slot(process, key, true);
    if (!slot)
        return;
    atomic_store_explicit(&slot->key, key, memory_order_relaxed);
    atomic_store_explicit(&slot->block, block, memory_order_relaxed);
}

// The slots that no search needs to pass any more become empty again.
static void take_out(const struct process *process, uint64_t key)
{
    const struct block_slot *first = engine_block_table(process->engine)->slots;
    struct block_slot *slot = find_slot(process, key, false);
    if (!slot)
        return;
    atomic_store_explicit(&slot->key, KEY_REMOVED, memory_order_relaxed);
    for (; slot >= first && atomic_load_explicit(&slot->key, memory_order_relaxed) == KEY_REMOVED &&
           !atomic_load_explicit(&slot[1].key, memory_order_relaxed);
         slot--)
        atomic_store_explicit(&slot->key, 0, memory_order_relaxed);
}

// Returns how many there then are.
static uintptr_t count_user(const struct process *process, uint64_t pointer, int change)
{
    struct map *users = &table_of(process)->users;
    const uintptr_t count = (uintptr_t)map_remove(users, pointer) + change;
    if (count)
        map_put(users, pointer, (void *)count);
    return count;
}

static void release_pointer(const struct thread *thread)
{
    struct finder_keys *keys = keys_of(thread);
    if (keys->pointer && !count_user(thread->process, keys->pointer, -1))
        take_out(thread->process, keys->pointer);
    keys->pointer = 0;
}

static uint64_t key_of_id(const struct thread *thread)
{
    struct finder_table *table = table_of(thread->process);
    struct proc_status status;
    if ((table->is_known && !table->is_nested && !thread->is_guest) ||
        !procfs_status(thread->tid, &status))
        return KEY_OF_ID | (uint64_t)thread->tid;
    table->is_nested |= status.own_pid != thread->tid;
    table->is_known = true;
    return KEY_OF_ID | (uint64_t)status.own_pid;
}

const char *block_finder_obstacle(const struct thread *thread)
{
    (void)thread;
    return NULL;
}

uint64_t block_finder_get(const struct thread *thread)
{
    return keys_of(thread)->block;
}

// A child that has no arena of its own shares its parent's table. It can only be given a pointer
// that is in no slot, and its id is in none either.
bool block_finder_set(struct thread *thread, uint64_t address)
{
    const struct process *process = thread->process;
    struct finder_keys *keys = keys_of(thread);
    uint64_t *pointer = &thread->context.cpu.thread_pointer;
    const bool can_give = !*pointer || is_given(process, *pointer);
    if (can_give && *pointer != address) {
        *pointer = address;
        thread_store(thread);
    }
    if (!process->engine)
        return can_give;
    if (keys->pointer != *pointer) {
        release_pointer(thread);
        keys->pointer = *pointer;
        count_user(process, *pointer, 1);
    }
    if (!keys->id)
        map_put(&table_of(process)->threads, keys->id = key_of_id(thread), thread);
    keys->block = address;
    put(process, keys->id, address);
    put(process, *pointer, count_user(process, *pointer, 0) == 1 ? address : 0);
    return true;
}

void block_finder_clear(struct thread *thread)
{
    keys_of(thread)->block = 0;
    if (is_given(thread->process, thread->context.cpu.thread_pointer)) {
        thread->context.cpu.thread_pointer = 0;
        thread_store(thread);
    }
}

void block_finder_hide(const struct process *process, struct registers *registers)
{
    if (is_given(process, registers->thread_pointer))
        registers->thread_pointer = 0;
}

// A thread that shared its pointer keeps going by its id until its next stop. A vfork child that is
// let go depends on that, since its parent cannot stop before it has moved on.
void block_finder_forget(struct thread *thread)
{
    struct finder_keys *keys = keys_of(thread);
    release_pointer(thread);
    if (keys->id) {
        take_out(thread->process, keys->id);
        map_remove(&table_of(thread->process)->threads, keys->id);
    }
    *keys = (struct finder_keys){0};
}

struct thread *block_finder_straggler(struct process *process)
{
    if (!process->engine || process->is_gone)
        return NULL;
    struct block_table *shared = engine_block_table(process->engine);
    const uint64_t key = atomic_load_explicit(&shared->last_miss, memory_order_relaxed);
    struct thread *thread = key ? map_get(&table_of(process)->threads, key) : NULL;
    if (key)
        atomic_store_explicit(&shared->last_miss, 0, memory_order_relaxed);
    return thread && thread->state == THREAD_RUNNING &&
                   count_user(process, keys_of(thread)->pointer, 0) == 1
               ? thread
               : NULL;
}
