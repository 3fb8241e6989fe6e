// The engine's own bookkeeping, which is in sonde's private memory.
//
// The producer hands a process to the drainer through `arrivals`, and never frees it: the drainer
// does, once it is removed and empty. A block outlives its thread. The next thread takes it over
// with whatever is still unread in it, so thread churn needs no help from the drainer.
#pragma once

#include "lang/engine/engine.h"
#include "lang/engine/heap_census.h"
#include "lang/engine/registry.h"
#include "lang/engine/site.h"

// What the drainer knows of one block.
struct block_reader {
    bool is_damaged, queue_is_damaged;
    uint32_t chunk, position;
    uint64_t consumed;
    struct record_head next; // the checked head of the record at `position`
    const uint8_t *next_body;

    uint32_t active_half;
    bool has_flipped; // the idle half has rows, and the thread may be in it
    uint32_t busy;    // as it was just after the flip
    uint64_t losses[LOSS_COUNT];
    uint64_t totals[];
};

struct engine_thread {
    struct engine_process *process;
    struct engine_thread *older;     // in the process's list of blocks
    struct engine_thread *next_idle; // while no thread has the block
    struct block *block;
    uint64_t address;
    uint32_t owner;
    uint32_t private_index;
    bool is_muted, is_private;
    struct block_reader *reader;
};

struct block_queue {
    struct engine_thread *first, *last;
};

struct engine_process {
    struct engine *engine;
    struct engine_memory arena;
    uint64_t address;
    struct process_facts facts;
    struct runtime_env env;
    struct unwind_maps *unwind_maps; // NULL unless the program uses stacks
    bool has_had_rules;              // so its cache of scripts' functions may be in use
    size_t blocks_used, blocks_mapped;
    struct block_queue idle, idle_private;
    _Atomic size_t private_blocks;

    _Atomic(struct engine_thread *) newest_block;
    _Atomic uint32_t pid;
    _Atomic bool is_removed, heap_is_discarded, heap_is_unwatched;
    _Atomic uint64_t memory_at_end; // as the producer last measured it, or 0
    struct engine_process *next_arrival;

    // The drainer's.
    uint64_t budget; // how much more may be read in this pass, even if the links form a cycle
    bool is_damaged, is_finished;
    uint64_t refusals;                               // as last reported
    uint32_t skipped;                                // likewise
    uint64_t first_memory, last_memory, most_memory; // as measured for the heap; 0 until then
};

struct drainer {
    VECTOR(struct engine_process *) processes;
    VECTOR(struct engine_thread *) heap; // of those with a record, the oldest first
    VECTOR(uint8_t) record;
    VECTOR(uint64_t) chunk, bucket_rows, key;
    VECTOR(int64_t) words;
    struct heap_census ended; // the heaps of the processes that have been freed
    uint64_t damage;          // not yet reported
    bool globals_are_damaged, has_warmed;
};

struct engine {
    struct clause_table clause_table;
    struct layout layout;
    struct registry registry;
    struct engine_memory globals;
    struct interpreter *interpreter;
    site_bytes site;                  // of the hook that it is running
    struct engine_thread *own_thread; // for BEGIN, END and ticks
    uint32_t first_target;
    struct unwind_maps first_unwind_maps; // for `own_thread`
    struct map shared_tables; // the copies of unwind tables, by the address of sonde's own
    uint64_t shared_tables_end;

    struct map owners; // the threads that exist
    uint32_t last_owner;
    uint64_t orphaned_bytes; // of self-> elements whose threads have ended
    uint8_t *past_marks;     // those of all the threads that have ended

    _Atomic(struct engine_process *) arrivals;
    struct drainer drainer;
};

#define process_each_block(thread, process)                                                        \
    for (struct engine_thread *thread = atomic_load(&(process)->newest_block); thread;             \
         thread = thread->older)

void process_destroy(struct engine_process *process);
// Empties a shared block's cache of the pages that probe code has found readable.
void block_forget_pages(struct engine_thread *thread);

static inline bool block_is_intact(const struct block *block)
{
    return block->canary == CANARY && block->last_canary == CANARY;
}

// Abandons the clause that the block's thread was in, so that the drainer does not wait for it.
static inline void block_end_clause(struct block *block)
{
    const uint32_t busy = atomic_load_explicit(&block->rows.busy, memory_order_relaxed);
    atomic_store_explicit(&block->rows.busy, (busy | 1) + 1, memory_order_release);
    atomic_store_explicit(&block->records.pending_time, 0, memory_order_release);
    atomic_store_explicit(&block->request, REQUEST_NONE, memory_order_release);
    block->halt_count = 0;
}

// Draining. Only the draining thread calls these.

// Frees every process.
void drain_deinit(struct engine *engine);
// Takes over the processes that have been added.
void drain_adopt_arrivals(struct engine *engine);
// Does that, and looks for signs of damage.
void drain_begin(struct engine *engine);
// Sets a flag, and counts a LOSS_DAMAGE the first time. Returns false.
bool drain_note_damage(struct drainer *drainer, bool *is_damaged);
// Returns whether there were any.
bool drain_report_losses(struct engine *engine, const struct sink *sink);

// Does not wait for a thread that is busy.
void drain_rows_of(struct engine_thread *thread, const struct sink *sink);
// Whether a table has used enough of aggsize that it should not wait for the next aggrate.
bool drain_rows_are_pressing(const struct engine_thread *thread);

void drain_census_of(struct engine_process *process, struct heap_census *census);

// interpreter.c

struct interpreter {
    const struct target_access *target; // may be NULL
    uint64_t thread_pointer;
    struct range window; // the part of a stack that is in `window_bytes`
    uint8_t window_bytes[LEAST_PAGE_SIZE];
    struct context context; // its buffers follow
};

// The caller frees it.
struct interpreter *interpreter_create(const struct layout *layout);

// Readies the context for a firing in a thread, with every register zero.
struct context *interpreter_bind(struct interpreter *interpreter, struct engine_thread *thread,
                                 const struct target_access *target);
void interpreter_run(struct context *context, const struct routine *routine);
