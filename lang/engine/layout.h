// Where everything goes in the shared memory, worked out from the roster and the options.
// Mappings are sparse: a large part costs nothing until it is used.
#pragma once

#include "lang/engine/roster.h"

struct pool_extent {
    uint64_t offset, size, reserve;
};

struct layout {
    struct settings settings;
    const struct roster *roster;

    struct {
        uint64_t variables, speculations, buckets, catalog, script_names, size;
        struct pool_extent elements, lists;
        struct extent unwind_tables;
    } globals;
    struct {
        uint64_t head, unwind_maps, blocks, block_count, size;
        struct pool_extent records, rows, frames, calls;
        uint64_t heap_stacks, heap_buckets, heap_groups;
    } arena;
    // A block is a stack, a struct block with its totals and marks, and a context with its buffers.
    struct {
        uint64_t head, size;
        uint64_t context; // from the head
        uint64_t context_size;
    } block;
};

void layout_init(struct layout *layout, const struct roster *roster);
// For a roster whose room has changed. Nothing may have been put in the memory yet.
void layout_update(struct layout *layout);

// The offset from a block of the byte that says that its thread has come to an admitted clause.
static inline uint32_t layout_mark_of(const struct layout *layout, const struct clause *clause)
{
    return layout->settings.marks + layout->roster->clause_codes[clause->index].mark;
}

// The view of an address space that has the two mappings at these addresses.
struct world layout_world(const struct layout *layout, uint64_t globals, uint64_t arena);
