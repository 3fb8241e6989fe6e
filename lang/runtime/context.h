// The runtime does what clauses and hooks need beyond arithmetic. It is built twice: into sonde,
// where the interpreter calls it, and as an image for targets, where generated code does. host.h
// has all that differs. A hit comes in at hooks_run(), which has firing.c run each clause, and a
// clause calls the functions of calls.h. All of them work on the context that is defined here.
//
// A thread may be stopped anywhere, so the runtime takes no lock. The target can write the shared
// memory, so it checks every offset and bounds every loop. It uses no library and no floating
// point, and raises no signal.
#pragma once

#include "lang/abi/script.h"
#include "lang/abi/unwind_table.h"
#include "lang/runtime/machine.h"
#include "lang/runtime/pool.h"

// Inlines all that a function calls.
#define HOT __attribute__((flatten))
#define RARELY(condition) __builtin_expect(!!(condition), 0)

// A clause as the runtime runs it. `body` and `capture` are what host_run() takes.
struct clause_code {
    uint64_t body, capture;
    uint32_t needs;
    uint32_t capture_offset, capture_size; // of its struct capture, in a frame
    uint32_t origin;
    uint32_t mark; // its origin's index in block_marks()
};

enum { NO_TOTALS = -1 };

struct aggregation_code {
    struct aggregate_shape shape;
    uint32_t row_words; // of one row's value
    // Its place in a block's `totals`. The value comes after a count of the updates that might
    // otherwise not show, such as adding zero.
    int32_t totals;
};

struct extent {
    uint64_t offset, size;
};

struct clock_scale {
    uint64_t ticks, nanoseconds; // one moment, by both clocks
    uint64_t rate;               // nanoseconds per 2^32 ticks; 0 if ticks cannot be trusted
};

// The options and sizes that the runtime needs. They are the same for every process.
struct settings {
    uint64_t strsize, bufsize, aggsize, nspec;
    uint32_t clause_count, element_buckets;
    uint32_t catalog_words, adopted; // from that word on, the catalog is ZONE_ADOPTED
    uint32_t marks;                  // their offset from a block
    uint32_t record_chunk_size, row_chunk_size, frame_size;
    bool uses_selftime, uses_trees; // trees have their own way to self time, so never both
    enum cpu_source cpu_source;
    struct clock_scale clock;
    struct heap_shape heap;
    uint64_t globals_size;
    // From the start of a context. `strings` holds STRING_BUFFERS of equal size.
    struct extent frame, locals, tuples, record, strings, scratch, pages, unwind_cache, heap_stack;
};

// A byte for each clause as written, from 1 up, which is set when the thread comes to that clause.
// A mark is only ever set, and leads to no data, so it is relaxed.
static inline _Atomic uint8_t *block_marks(struct block *block, const struct settings *settings)
{
    return (_Atomic uint8_t *)block + settings->marks;
}

// Inside a target, `pages` remembers which were found readable.
enum { PAGE_CACHE_ENTRIES = 256 };

enum string_buffer { BUFFER_FIRST, BUFFER_SECOND, BUFFER_TOKENS, STRING_BUFFERS };

// Where everything is, as one process addresses it. The target cannot write this.
struct runtime_env {
    struct settings settings;
    const struct clause_code *clauses;
    const struct aggregation_code *aggregations;
    const volatile uint32_t *catalog;
    const struct process_facts *facts;
    struct zone zones[ZONE_COUNT];

    struct globals_head *globals;
    uint8_t *variables;
    _Atomic uint64_t *speculations, *element_buckets;
    struct pool elements, element_lists;

    struct arena_head *arena;
    struct pool records, rows, frames, calls;
    struct heap_tables heap;

    // If the program uses stacks.
    const struct unwind_maps *unwind_maps;
    uintptr_t unwind_tables;
    uint64_t unwind_tables_size;
    struct script_names *script_names;

    struct script_process *scripts; // if the program may probe Python or Lua
};

// Starts as zeros in each routine.
struct clause_state {
    uint64_t timestamp;
    uint32_t tuples_used, scratch_used;
    uint32_t record_size; // 0 until the record is started
    bool faulted, exiting;
    bool withholds; // the record waits with its tree
};

// Code that may yet bail out must not count a string that is cut, since it would be counted again.
enum cut_watch { CUT_COUNTED, CUT_WATCHED, CUT_SEEN };

enum { CONTEXT_SPILLS = 44 };

enum { RESULT_PLACES = UREG_COUNT + VECTOR_WORDS };

// See lang/runtime/interventions.c.
struct override {
    unsigned __int128 given; // a bit for each of `words`
    bool is_made;
    uint64_t words[RESULT_PLACES];
};

struct site;

// The state of one firing. The buffers that `settings` describes follow it.
struct context {
    uint64_t values[VALUE_COUNT]; // the thread's registers, and arguments that are in none
    const struct runtime_env *env;
    struct block *block;
    const struct site *site;        // NULL if no thread is firing
    const uint8_t *argument_places; // for each of arg0 to arg9, an index in `values`

    struct clause_state state;
    uint32_t probe, clause;
    const uint8_t *constants;
    uint64_t constants_size;
    struct fault_details fault;

    uint32_t next_token; // one more than where strtok() goes on, or 0
    uint32_t first_target;
    uint32_t unknown_arguments; // a bit for each that a watchpoint could not be given
    uint64_t duration, selftime;
    uint64_t paused;     // see pauses_read_clock()
    struct frame *frame; // of the call that is returning or being entered
    uint64_t kept_time;  // a reading of the clock for context_read_clock() to use, or 0
    uint64_t last_time;  // the latest timestamp that a clause of this hit has had, or 0
    uint64_t stack_page; // the last that this walk of a stack could read

    // For lean code.
    uint32_t has_fired_own; // the site's return probes, so only the frames that wait remain
    enum cut_watch cut_watch;
    uint64_t spills[CONTEXT_SPILLS];

    // With call trees.
    struct open_call *call; // the one that the clauses are about, or NULL
    uint64_t end_time;      // of that call, if it is ending
    enum call_outcome outcome;

    // At a probe of Python or Lua.
    struct script_values script;
    const uint8_t *exception; // its name, while a call is being left by one; or NULL
    uint32_t exception_length;

    // What raise() was given. It waits for the end of the hook, since a signal may end the process.
    uint8_t signal_count, signals[15];

    struct override override;
};

static inline uint8_t *context_buffer(struct context *context, struct extent extent)
{
    return (uint8_t *)context + extent.offset;
}

static inline const struct clause_code *context_clause(const struct context *context)
{
    return &context->env->clauses[context->clause];
}

static inline void context_lose(const struct context *context, enum loss loss)
{
    counter_add(&context->block->losses[loss], 1);
}

// Ends the routine once the present call has returned. Only the first fault counts. Returns 0.
static inline uint64_t context_fault(struct context *context, enum fault fault, uint64_t value)
{
    if (!context->state.faulted)
        context->fault = (struct fault_details){.fault = fault, .value = value};
    context->state.faulted = true;
    return 0;
}
