// Where everything goes in the shared memory, worked out once from the program and its options.
// Mappings are sparse: a large part costs nothing until it is used.
#pragma once

#include "lang/runtime/context.h"

struct pool_extent {
    uint64_t offset, size, reserve;
};

struct layout {
    struct settings settings;
    struct clause_code *clauses; // the routines are struct routine pointers
    struct aggregation_code *aggregations;
    uint64_t calls;    // a bit for each enum call that the program makes
    uint32_t builtins; // likewise for each enum builtin

    struct {
        uint64_t variables, speculations, buckets, catalog, size;
        struct pool_extent elements, lists;
    } globals;
    struct {
        uint64_t head, blocks, block_count, size;
        struct pool_extent records, rows, frames;
    } arena;
    // A block is a stack, a struct block with its totals, and a context with its buffers.
    struct {
        uint64_t head, size;
        uint64_t context; // from the head
        uint64_t total_words, context_size;
    } block;
};

void layout_init(struct layout *layout, const struct program *program);
void layout_deinit(struct layout *layout);

static inline bool layout_has_call(const struct layout *layout, enum call call)
{
    return layout->calls >> call & 1;
}

// The view of an address space that has the two mappings at these addresses.
struct world layout_world(const struct layout *layout, uint64_t globals, uint64_t arena);
