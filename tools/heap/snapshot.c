#include "tools/heap/snapshot.h"

#include "base/clock.h"
#include "tools/heap/metadata.h"
#include "trace/linux/memory.h"
#include "trace/linux/page_table.h"
#include "trace/linux/procfs.h"

#include <string.h>

// man/sonde-heap.1 states these.
#define LONGEST_PAUSE (5 * SECOND)
enum { SHARE_OF_FREE_MEMORY = 8 };

enum { WINDOW = 256 << 10, WORD = sizeof(uint64_t) };
// Most words are no pointer, and a bit for each hash of a granule tells that quickly.
enum { GRANULE_SHIFT = 20, FILTER_BITS = 1 << 18 };

// What a C library has mapped for a thread. Its own variables are at the top.
struct stack_mapping {
    struct range range;
    const struct parting_thread *thread;
};

struct pointer_scanner {
    const struct parting *parting;
    struct snapshot *snapshot;
    uint64_t deadline;
    size_t most_pointers;
    struct range extent;
    uint64_t cache_start; // where one of jemalloc's may have begun
    address_vector cached;
    VECTOR(struct stack_mapping) stacks; // in order
    struct page_table table;
    uint8_t filter[FILTER_BITS / 8];
    uint64_t words[WINDOW / WORD];
};

static void fill_filter(struct pointer_scanner *scanner)
{
    scanner->extent.start = UINT64_MAX;
    vector_each(region, &scanner->parting->regions) {
        const uint64_t first = region->range.start >> GRANULE_SHIFT;
        const uint64_t last = min_u64(region->range.end >> GRANULE_SHIFT, first + FILTER_BITS);
        for (uint64_t bit = first; bit <= last; bit++)
            scanner->filter[bit % FILTER_BITS / 8] |= 1 << bit % 8;
        scanner->extent =
            (struct range){min_u64(scanner->extent.start, region->range.start), region->range.end};
    }
}

static void keep_pointers(struct pointer_scanner *scanner, struct range window)
{
    struct snapshot *snapshot = scanner->snapshot;
    const size_t count = (window.end - window.start) / WORD;
    const uint64_t lowest = scanner->extent.start, breadth = scanner->extent.end - lowest;
    vector_reserve(&snapshot->pointers, snapshot->pointers.count + count);
    struct pointer *next = snapshot->pointers.items + snapshot->pointers.count;
    for (size_t i = 0; i < count; i++) {
        const uint64_t word = scanner->words[i], value = pointer_untag(word);
        const uint64_t at = window.start + i * WORD, bit = (value >> GRANULE_SHIFT) % FILTER_BITS;
        if (!word)
            continue;
        if (word == JEMALLOC_CACHE_START && at % LEAST_PAGE_SIZE == 0)
            scanner->cache_start = at;
        else if (word == JEMALLOC_CACHE_END && at - scanner->cache_start < JEMALLOC_LARGEST_CACHE)
            while (next > snapshot->pointers.items && next[-1].at > scanner->cache_start)
                next--;
        else if (value - lowest < breadth && scanner->filter[bit / 8] >> bit % 8 & 1)
            *next++ = (struct pointer){at, value};
    }
    snapshot->pointers.count = (size_t)(next - snapshot->pointers.items);
}

static bool check_limits(struct pointer_scanner *scanner)
{
    struct snapshot *snapshot = scanner->snapshot;
    if (clock_now() > scanner->deadline)
        snapshot->has_failed = !error_set(&snapshot->error, "its memory cannot be read in 5 s");
    if (snapshot->pointers.count + snapshot->chunks.count > scanner->most_pointers)
        snapshot->has_failed = !error_set(
            &snapshot->error, "this machine has too little free memory for its pointers");
    return !snapshot->has_failed;
}

// Pages that were never touched hold nothing, and are not touched now.
static void add_span(struct pointer_scanner *scanner, struct memory_span span,
                     struct chunk_walk *walk)
{
    struct snapshot *snapshot = scanner->snapshot;
    const size_t chunks_before = snapshot->chunks.count;
    struct range rest = {align_down(span.range.start, LEAST_PAGE_SIZE),
                         align_up(span.range.end, LEAST_PAGE_SIZE)};
    if (span.range.start >= span.range.end)
        return;
    while (check_limits(scanner)) {
        const struct range run = page_table_next(&scanner->table, rest, WINDOW);
        if (run.start >= run.end)
            break;
        rest.start = run.end;
        struct range window = {max_u64(run.start, span.range.start),
                               min_u64(run.end, span.range.end)};
        window.end = window.start + target_read(scanner->parting->memory, window.start,
                                                scanner->words, window.end - window.start);
        snapshot->scanned += window.end - window.start;
        keep_pointers(scanner, window);
        if (walk)
            chunk_walk_advance(walk, window, scanner->words, &snapshot->chunks);
    }
    if (walk && chunk_walk_is_whole(walk))
        span.kind = SPAN_CHUNKS;
    else
        snapshot->chunks.count = chunks_before;
    vector_push(&snapshot->spans, span);
}

static void add_unknown(struct pointer_scanner *scanner, struct range range)
{
    for (struct range rest = range;
         (rest.start = align_up(rest.start, JEMALLOC_BASE_ALIGNMENT)) < rest.end;) {
        const struct range run = page_table_next(&scanner->table, rest, LEAST_PAGE_SIZE);
        if (run.start >= run.end)
            break;
        const uint64_t size =
            run.start == rest.start ? jemalloc_base_size(scanner->parting->memory, run.start) : 0;
        if (size) {
            add_span(scanner, (struct memory_span){{range.start, run.start}, .kind = SPAN_UNKNOWN},
                     NULL);
            range.start = min_u64(run.start + size, range.end);
        }
        rest.start = size ? range.start : max_u64(run.start, rest.start + 1);
    }
    add_span(scanner, (struct memory_span){range, .kind = SPAN_UNKNOWN}, NULL);
}

// Returns whether it was touched, and is now in `words`.
static bool read_page(struct pointer_scanner *scanner, uint64_t page)
{
    const struct range touched = page_table_next(
        &scanner->table, (struct range){page, page + LEAST_PAGE_SIZE}, LEAST_PAGE_SIZE);
    return touched.start < touched.end &&
           target_read(scanner->parting->memory, page, scanner->words, LEAST_PAGE_SIZE) ==
               LEAST_PAGE_SIZE;
}

// The kernel may have joined a stack to its neighbours. But a thread's control block, which is in
// the last page, has the start and the size side by side. The range is empty if it has not.
static struct range find_stack(const struct pointer_scanner *scanner, uint64_t thread_pointer)
{
    // Where the block lies below the thread pointer, thread-local variables lie above it.
    enum { MOST_ABOVE = DESCRIPTOR_REACH ? 64 << 10 : 0 };
    const uint64_t start = thread_pointer - DESCRIPTOR_REACH;
    const uint64_t end = align_up(thread_pointer + 1, LEAST_PAGE_SIZE);
    uint64_t words[2 * LEAST_PAGE_SIZE / WORD];
    const size_t count = target_read(scanner->parting->memory, start, words, end - start) / WORD;
    for (size_t i = 0; i + 1 < count; i++)
        if (words[i] % LEAST_PAGE_SIZE == 0 && words[i + 1] % LEAST_PAGE_SIZE == 0 &&
            words[i + 1] < words[i] && words[i] < start &&
            words[i] + words[i + 1] - end <= MOST_ABOVE)
            return (struct range){words[i], words[i] + words[i + 1]};
    return (struct range){0};
}

static void find_stacks(struct pointer_scanner *scanner)
{
    vector_each(thread, &scanner->parting->threads) {
        const struct range range = find_stack(scanner, thread->thread_pointer);
        if (range.end)
            vector_push(&scanner->stacks, {range, thread});
    }
    vector_sort(&scanner->stacks, compare_by_address);
}

// glibc keeps the stacks of threads that have ended. On x86-64 a control block points to
// itself twice. Elsewhere such a stack is taken for memory in use.
static void add_unless_dead_stack(struct pointer_scanner *scanner, struct range range)
{
    enum { ALIGNMENT = 64, SELF = 2 };
    const uint64_t page = range.end - LEAST_PAGE_SIZE;
    const bool is_read = range.start < range.end && read_page(scanner, page);
    for (size_t i = 0; is_read && i < LEAST_PAGE_SIZE / WORD; i += ALIGNMENT / WORD) {
        const uint64_t at = page + i * WORD;
        const struct range stack = scanner->words[i] == at && scanner->words[i + SELF] == at
                                       ? find_stack(scanner, at)
                                       : (struct range){0};
        if (stack.end) {
            add_unknown(scanner, (struct range){range.start, stack.start});
            range.start = max_u64(at, range.start);
            break;
        }
    }
    add_unknown(scanner, range);
}

// A thread that is on another stack may come back to any depth of this one.
static void add_stack(struct pointer_scanner *scanner, struct range range, pid_t tid, uint64_t sp)
{
    if (range_contains(range, sp))
        range.start = max_u64(align_down(sp, WORD) - RED_ZONE, range.start);
    add_span(scanner, (struct memory_span){range, SPAN_STACK, tid}, NULL);
}

static void add_anonymous(struct pointer_scanner *scanner, struct range rest)
{
    for (size_t i = vector_count_leading(stack, &scanner->stacks, stack->range.end <= rest.start);
         i < scanner->stacks.count && scanner->stacks.items[i].range.end <= rest.end; i++) {
        const struct stack_mapping *stack = &scanner->stacks.items[i];
        const uint64_t start = max_u64(stack->range.start, rest.start);
        add_unless_dead_stack(scanner, (struct range){rest.start, start});
        add_stack(scanner, (struct range){start, stack->range.end}, stack->thread->tid,
                  stack->thread->sp);
        rest.start = max_u64(stack->range.end, start);
    }
    add_unless_dead_stack(scanner, rest);
}

static void add_region(struct pointer_scanner *scanner, const struct region *region)
{
    if (region->kind >= REGION_GLOBALS) {
        const enum memory_span_kind kind =
            region->kind == REGION_GLOBALS ? SPAN_GLOBALS : SPAN_LIBC_GLOBALS;
        add_span(scanner, (struct memory_span){region->range, kind, region->word}, NULL);
        return;
    }
    const struct parting *parting = scanner->parting;
    if (region->kind == REGION_MAIN_STACK) {
        const struct parting_thread *first =
            vector_find(each, &parting->threads, each->tid == parting->pid);
        add_stack(scanner, region->range, parting->pid, first ? first->sp : 0);
        return;
    }
    struct chunk_walk walk = chunk_walk_begin(parting->memory, region, &scanner->cached);
    if (walk.next)
        add_span(scanner, (struct memory_span){region->range, .kind = SPAN_UNKNOWN}, &walk);
    else
        add_anonymous(scanner, region->range);
}

static void drop_cached(struct pointer_scanner *scanner)
{
    chunk_vector *chunks = &scanner->snapshot->chunks;
    size_t kept = 0, next = 0;
    addresses_sort(&scanner->cached);
    vector_each(chunk, chunks) {
        while (next < scanner->cached.count && scanner->cached.items[next] < chunk->start)
            next++;
        if (next == scanner->cached.count || scanner->cached.items[next] != chunk->start)
            chunks->items[kept++] = *chunk;
    }
    chunks->count = kept;
}

struct snapshot *snapshot_take(const struct parting *parting)
{
    const uint64_t began = clock_now();
    struct snapshot *snapshot = memory_zeroed(sizeof *snapshot);
    snapshot->pid = parting->pid;
    engine_list_blocks(parting->engine, &snapshot->arena, &snapshot->blocks);
    if (!snapshot->blocks.count)
        return snapshot;
    SCOPED_MEMORY struct pointer_scanner *scanner = memory_zeroed(sizeof *scanner);
    scanner->parting = parting;
    scanner->snapshot = snapshot;
    scanner->deadline = began + LONGEST_PAUSE;
    scanner->most_pointers =
        procfs_available_bytes() / SHARE_OF_FREE_MEMORY / sizeof(struct pointer);
    page_table_open(&scanner->table, parting->tid);
    fill_filter(scanner);
    find_stacks(scanner);
    vector_each(thread, &parting->threads)
        vector_push(&snapshot->threads, *thread);
    vector_each(region, &parting->regions)
        add_region(scanner, region);
    if (!snapshot->scanned)
        snapshot->has_failed = !error_set(&snapshot->error, "its memory had gone");
    drop_cached(scanner);
    page_table_close(&scanner->table);
    vector_deinit(&scanner->cached);
    vector_deinit(&scanner->stacks);
    snapshot->paused = clock_now() - began;
    return snapshot;
}

void snapshot_destroy(struct snapshot *snapshot)
{
    vector_deinit(&snapshot->blocks);
    vector_deinit(&snapshot->spans);
    vector_deinit(&snapshot->chunks);
    vector_deinit(&snapshot->pointers);
    vector_deinit(&snapshot->threads);
    arena_deinit(&snapshot->arena);
    free(snapshot);
}
