// The formats of the memory that sonde shares with its targets: one globals mapping for all of
// them, and an arena for each, in which every thread has a block.
//
// A target can write all of it at any time. So it holds no pointer that sonde follows, and each
// number is read once (hence `volatile`) and checked before it is used.
//
// A word that one thread may write while another reads it is _Atomic. Its ordering is given here,
// or where it is used. Any other has one user at a time, and changes hands through such a word, at
// a ptrace stop, or when the target itself passes a stack to another thread. The exceptions
// are what is read first and checked afterwards (elements, unwind maps and a pool's links), and a
// script's own variables, which move in one piece and are ordered only by its additions.
#pragma once

#include "lang/abi/bytecode.h"
#include "lang/abi/control.h"
#include "lang/abi/heap.h"
#include "lang/abi/python_hooks.h"
#include "lang/abi/script.h"
#include "lang/abi/zone.h"

#include <stdatomic.h>

// A value that changes only if something has written over the memory around it.
#define CANARY UINT64_C(0x50de0ca9a21e5afe)

// Adds to a counter that has one writer at a time, and so needs no locked instruction. sonde only
// takes the difference between two readings, which tells it about no other word.
static inline void counter_add(_Atomic uint64_t *counter, uint64_t amount)
{
    const uint64_t sum = atomic_load_explicit(counter, memory_order_relaxed) + amount;
    atomic_store_explicit(counter, sum, memory_order_relaxed);
}

// The state of an allocator of lang/runtime/pool.h.
enum { POOL_CLASSES = 35 };

struct pool_head {
    _Alignas(64) _Atomic uint64_t used;
    _Atomic uint64_t free[POOL_CLASSES]; // a version, then the first piece's handle
};

// The globals mapping

struct globals_head {
    struct engine_signals signals;
    // CANARY, after exit(). It is released, so sonde then finds the record that has the status.
    _Atomic uint64_t exited;
    // walltimestamp less timestamp. Any recent value will do, so it is relaxed.
    _Alignas(64) _Atomic uint64_t wall_clock;
    volatile uint64_t canary;
    _Atomic uint64_t unwind_tables_used; // relaxed: the map that names a table is released after it
    struct pool_head elements, element_lists;
};

// The catalog describes the enabled probes. It is an array of 32-bit words, with an entry for each
// id at its start, and the clause lists and names that the entries point to from CATALOG_DATA on.
struct catalog_entry {
    uint32_t clauses, clause_count; // the indexes of its clauses
    uint32_t names;                 // by enum name_kind, four distances from there to strings
    uint32_t needs;                 // those of all its clauses, and CATALOG_PER_PROCESS
};

enum {
    CATALOG_ENTRY_WORDS = sizeof(struct catalog_entry) / sizeof(uint32_t),
    CATALOG_DATA = CATALOG_ENTRY_WORDS << 20,
    CATALOG_PER_PROCESS = 1 << 30,
};

// Records

// Records and rows are kept in lists of chunks.
struct chunk {
    _Atomic uint32_t next;
    _Atomic uint32_t used; // how many of the bytes are complete
    uint8_t bytes[];
};

struct record_head {
    uint32_t size; // with this head
    uint32_t probe, clause, speculation;
    uint64_t timestamp;
    uint32_t tid;
    uint16_t cpu;
    uint16_t is_fault; // the body is a struct fault_details
};

struct fault_details {
    uint32_t fault, operation;
    uint64_t value;
};

// The thread appends to the last chunk, and sonde frees each of the others once it has read it.
// The thread releases `first`, and a chunk's `next` and `used`, after what they lead to, and sonde
// acquires them. A chunk comes back through its pool, so `consumed` is only a number, and relaxed.
struct record_queue {
    _Atomic uint32_t first; // set once
    volatile uint32_t last;
    volatile uint64_t written;
    _Atomic uint64_t consumed;
    // The running clause's timestamp, or 0. A record as old as that may still come. Each value
    // is released, so that sonde, having seen it, sees the records of all the earlier clauses.
    _Atomic uint64_t pending_time;
};

// Aggregations

// A row is a word made by row_head(), the key, and the value. A histogram has a row for each
// bucket in use, whose value is that bucket's count.
enum { ROW_FIELD_BITS = 20, ROW_FIELD_MAX = (1 << ROW_FIELD_BITS) - 1 };

static inline uint64_t row_head(uint64_t aggregation, uint64_t key_words, uint64_t bucket)
{
    return (bucket << ROW_FIELD_BITS | aggregation) << ROW_FIELD_BITS | key_words;
}

static inline uint32_t row_key_words(uint64_t head)
{
    return head & ROW_FIELD_MAX;
}

static inline uint32_t row_aggregation(uint64_t head)
{
    return head >> ROW_FIELD_BITS & ROW_FIELD_MAX;
}

static inline uint32_t row_bucket(uint64_t head)
{
    return head >> 2 * ROW_FIELD_BITS;
}

// In a key that native code made, this plus a probe's id may stand for the whole string field of
// that probe's function name. No length is so great.
#define ROW_FUNCTION_KEY UINT64_C(0x50defa9c00000000)

static inline bool row_word_is_function_key(uint64_t word)
{
    return word - ROW_FUNCTION_KEY <= UINT32_MAX;
}

// An index is aligned to at least the size that this many handles have.
enum { ROW_INDEX_LEAST = 64 };

// While a table is active, sonde looks at `newest_chunk` and `size` only to decide whether to take
// it. So those are relaxed, and all else is ordered by the flip.
struct row_table {
    volatile uint32_t index, index_mask; // an open-addressed array of the rows' handles
    _Atomic uint32_t newest_chunk;
    volatile uint32_t row_count;
    _Atomic uint64_t size; // of the rows
};

// The thread updates the active table. sonde makes the other one active, waits until `busy` is
// even or has moved, and then has the first to itself.
//
// Each side stores its own word and then loads the other's, and at least one must see the other's
// store. Only sequential consistency keeps a load behind a store, so all four accesses have it. The
// thread releases `busy` when it has done, which hands its rows over. The store to `active` hands
// the emptied table back.
struct row_tables {
    _Atomic uint32_t busy, active;
    struct row_table halves[2];
};

// Blocks

enum { SELF_WORDS = 128 };

// Whether a variable, when it has no key and holds a word, is kept in its thread's block.
static inline bool variable_is_in_block(uint64_t variable)
{
    return variable - VARIABLE_PER_THREAD < SELF_WORDS;
}

// See lang/runtime/pauses.h. sonde uses these only while the thread is stopped, which may be at any
// instruction. So they must change in one step, but are relaxed.
struct pauses {
    _Atomic uint64_t sum;
    uint64_t ended;         // when the last one did
    _Atomic uint64_t began; // when the present one did, or 0
    uint64_t goroutine;     // that it holds up, or 0
};

// What the hooks around a system call keep.
struct hooked_call {
    uint32_t open; // one more than the number of the call whose entry hook has run, or 0
    // The thread's own registers while a clause sees a failure as -1 and errno; and that result.
    uint64_t result, lent, shown;
};

// See lang/runtime/greenlets.c.
struct greenlet_thread {
    uint64_t running; // or 0, until a switch has named one
    // The stack of the greenlet that had no name, if it has open calls, and a hash of its words.
    struct range unnamed;
    uint64_t digest;
};

struct block {
    struct block_head head;
    uint64_t stack_top, thread_stack; // for native code to switch stacks
    volatile uint64_t canary;
    volatile uint32_t tid;
    volatile uint32_t owner; // of self-> elements; no other thread ever has the same
    // The thread releases a request after what describes it, and sonde an answer after its work.
    _Atomic uint32_t request;
    volatile uint32_t halt_count; // of `halts`
    volatile uint64_t destination;
    volatile uint64_t chill; // the nanoseconds that the thread has yet to wait

    struct row_tables rows;
    struct record_queue records;
    volatile uint32_t spare_frames, spare_frame_count;
    volatile struct pauses pauses;
    volatile uint64_t callee_time;    // the sum of the self times of the calls that have returned
    volatile uint32_t innermost_call; // on the thread's own stack
    volatile uint32_t spare_calls, spare_call_count;
    volatile uint32_t innermost_script; // of the calls of scripts that it is running, or 0
    volatile uint32_t spare_scripts, spare_script_count;
    volatile uint64_t calls_made;
    volatile struct range own_stack;
    volatile struct range side_stack; // the coroutine's that it last switched to, if that is known
    volatile struct greenlet_thread greenlets;
    volatile uint64_t random;
    volatile uint64_t owned_bytes;       // of self-> elements
    _Atomic uint64_t losses[LOSS_COUNT]; // see counter_add()
    volatile uint32_t spare_elements[POOL_CLASSES];
    _Atomic uint64_t no_bucket;         // stays empty, in place of one that cannot be mapped
    volatile uint64_t self[SELF_WORDS]; // the scalar self-> variables with the lowest ids
    volatile struct {
        uint32_t probe, origin;
        struct script_values script;
    } halts[HALT_CAUSES_MAX]; // the calls of breakpoint() in the present hook
    volatile struct heap_thread heap;
    volatile struct python_thread python;
    volatile uint64_t lua_stepping; // the key of the call that has just been on a probed line, or 0
    volatile struct hooked_call system_call;
    volatile uint64_t last_canary;
    // Keyless aggregations that only add. They are never reset: see counter_add().
    _Atomic uint64_t totals[];
};

// Native code calls with its stack pointer here, so that the return address lands in `stub_return`.
static inline uint64_t block_stack_top(uint64_t block_address)
{
    return block_address + offsetof(struct block, head.stub_return) + sizeof(uint64_t);
}

// The arena

// The frames of the calls that return through one stack slot. Only the thread that is running on
// that stack touches them. The key is released when the slot is left, and acquired by its next
// user.
struct frame_slot {
    _Atomic uint64_t key; // 0 if the slot is free; includes the SLOT_ marks
    union {
        struct {
            volatile uint32_t open, waiting; // lists of frames
        };
        volatile uint64_t callee_time; // instead, in the slot that stands for a goroutine
        volatile uint64_t paused;      // or in the one that has the sum of its pauses
    };
};

enum {
    FRAME_BUCKET_SLOTS = 4,
    FRAME_BUCKETS_SMALL = 1 << 10,
    FRAME_BUCKETS_MEDIUM = 1 << 14,
    FRAME_BUCKETS_LARGE = 1 << 17,
    FRAME_BUCKETS = FRAME_BUCKETS_SMALL + FRAME_BUCKETS_MEDIUM + FRAME_BUCKETS_LARGE,
    ROUTE_SLOTS = 1 << 16,
};

struct frame {
    volatile uint32_t next, probe;
    volatile uint64_t start;               // 0 if the entry was not seen
    volatile uint64_t paused, callee_time; // its thread's sums, at the start
    volatile int64_t offset;               // of the tail jump that it waits at
    union {
        volatile uint32_t owner; // the thread that entered
        volatile uint32_t call;  // instead, with call trees: its struct open_call
    };
    volatile uint32_t depth;          // how many frames wait behind it
    volatile uint64_t repeats;        // further calls, with no entry, that it stands for
    volatile uint64_t return_address; // at the tail jump that it waits at
    uint8_t captures[];
};

// The records that slowerthan() holds back, as a list of chunks.
struct withheld {
    volatile uint32_t first, last;
    volatile uint32_t size, lost;
};

// A node of a call tree. As with frames, only the thread that is running on its stack touches it.
struct open_call {
    volatile uint32_t parent, child; // its open callee
    volatile uint32_t root;          // the outermost member
    volatile uint32_t tags, depth, tid;
    volatile uint8_t is_open;
    volatile uint8_t is_member; // if not, it only hands tags down
    volatile uint8_t is_tail;
    volatile uint8_t has_jumped : 1, owns_tags : 1;
    volatile uint8_t has_notes : 1; // see lang/runtime/exceptions.h
    volatile uint8_t is_script : 1; // see lang/runtime/script.h
    volatile uint8_t is_parked : 1; // see lang/runtime/greenlets.c
    union {
        volatile uint32_t deferred_probe; // its return probe, if its frame has yet to be made
        volatile uint32_t script_call;    // instead, if it `is_script`
    };
    volatile uint64_t id;
    union {
        volatile uint64_t parent_id; // if `depth` is more than 1
        volatile uint64_t slow_age;  // instead, of a root
    };
    volatile uint64_t height, stack_id, goroutine; // as in a struct stack_place
    volatile uint64_t return_address;              // 0 if it has none
    volatile uint64_t start, paused, callee_time;
    volatile uint64_t lost_height; // of a callee that found no room, or 0
    struct withheld withheld;      // of a root
};

_Static_assert(sizeof(struct open_call) == 128, "a pool's pieces are found by stepping through it");

// What one clause's entry() expressions gave.
struct capture {
    volatile uint32_t fault; // one more than the enum fault that ended them, or 0
    volatile uint32_t saved; // the end of the bytes that were saved
    volatile uint64_t value;
    uint8_t bytes[];
};

// As much of a struct block_head as a muted thread uses.
struct blockless_head {
    volatile uint32_t mark;
    _Atomic uint32_t skipped; // relaxed, as any counter is
};

enum { BLOCKLESS_HEADS = 1 << 14 };

// Where no register can be spared for a thread's block, probe code looks that up by the thread
// pointer, or failing that by the thread's id. Each processor's block_finder.c owns this.
struct block_table {
    // The key of a thread that has had to use its id, or 0. It is only a hint, and so relaxed.
    _Atomic uint64_t last_miss;
    _Alignas(16) struct block_slot {
        _Atomic uint64_t key, block;
    } slots[BLOCK_TABLE_SLOTS];
};

struct arena_head {
    volatile uint64_t canary;
    struct process_facts facts;
    struct growth growth;
    volatile uint8_t has_timed_calls; // so the clock may be read while a thread waits
    // Threads that have no block point at these instead.
    struct blockless_head blockless[BLOCKLESS_HEADS];
    struct block_table blocks;
    struct pool_head records, rows, frames, calls;
    // A key of this bucket was put in a later one. Whoever looks for that key runs on the stack
    // that set the mark, so it is relaxed.
    _Atomic uint8_t overflowed[FRAME_BUCKETS];
    _Atomic uint64_t routes[ROUTE_SLOTS]; // released after the work that made the route true
    _Alignas(64) struct frame_slot slots[FRAME_BUCKETS][FRAME_BUCKET_SLOTS]; // mapped as needed
};
