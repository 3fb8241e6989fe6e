// All that --retainers takes from a process during its pause: the words that look like pointers,
// and what each part of memory is. The rest of the work is done once it runs again.
#pragma once

#include "base/error.h"
#include "lang/engine/heap_census.h"
#include "trace/sources/parting.h"

enum memory_span_kind {
    SPAN_GLOBALS,
    SPAN_LIBC_GLOBALS,
    SPAN_STACK,
    SPAN_CHUNKS,  // a heap of glibc's, in which all that is not a chunk is free
    SPAN_UNKNOWN, // it may have blocks whose bounds are not known, and free memory
};

struct memory_span {
    struct range range;
    enum memory_span_kind kind;
    uint64_t name; // the symbolizer's word for its start, or the thread's id
};

struct pointer {
    uint64_t at, value;
};

typedef VECTOR(struct range) chunk_vector;

// Each list but that of the blocks is in order of address.
struct snapshot {
    struct snapshot *next; // for whoever keeps them
    pid_t pid;
    live_block_vector blocks;
    VECTOR(struct memory_span) spans; // without dead stack, or an allocator's own tables
    chunk_vector chunks;              // those in use, as their users see them
    VECTOR(struct pointer) pointers;
    VECTOR(struct parting_thread) threads;
    struct arena arena;
    uint64_t scanned, paused;
    struct error error; // why it is not whole, if `has_failed`
    bool has_failed;
};

// The top bits of a pointer may be a tag.
static inline uint64_t pointer_untag(uint64_t word)
{
    return word & ((UINT64_C(1) << ADDRESS_BITS) - 1);
}

struct snapshot *snapshot_take(const struct parting *parting);
void snapshot_destroy(struct snapshot *snapshot);
