#include "lang/engine/layout.h"

#include "lang/engine/clock.h"
#include "lang/runtime/buckets.h"
#include "lang/runtime/elements.h"
#include "lang/runtime/frames.h"
#include "lang/runtime/scripts/names.h"
#include "lang/runtime/unwind.h"

#define KB UINT64_C(1024)
#define MB (1024 * KB)

enum {
    CACHE_LINE = 64,
    EXPECTED_THREADS = 1200, // that there is room for, unless the options make their parts huge
    STACK_SIZE = 6 * 1024,
    SPARE_SCRATCH_FRACTION = 8,
    URGENT_CHUNKS = 4,
    BYTES_PER_BUCKET = 64,
    LISTS_IN_THE_MAKING = 4096,
    TAGS_SIZE = 32 << 20,
    UNWIND_TABLES_SIZE = 96 << 20,
};

// Takes `size` bytes at the end of what has been laid out.
static struct extent place(uint64_t *end, uint64_t size, uint64_t alignment)
{
    const struct extent extent = {align_up(*end, alignment), size};
    *end = extent.offset + size;
    return extent;
}

static uint64_t place_pages(uint64_t *end, uint64_t size)
{
    return place(end, align_up(size, MACHINE_PAGE_SIZE), MACHINE_PAGE_SIZE).offset;
}

static struct pool_extent place_pool(uint64_t *end, uint64_t size, uint64_t reserve)
{
    size = min_u64(size + reserve, POOL_MAX_SIZE);
    return (struct pool_extent){place_pages(end, size), size, min_u64(reserve, size)};
}

// Scratch would be most of a block, so a program that only might come to use it gets a part.
static uint64_t scratch_size(const struct roster *roster, const struct options *options)
{
    if (roster->demands[DEMAND_SCRATCH])
        return options->scratchsize;
    return roster->room[DEMAND_SCRATCH] ? options->scratchsize / SPARE_SCRATCH_FRACTION : 0;
}

static void lay_out_block(struct layout *layout, const uint64_t *room,
                          const struct options *options)
{
    struct settings *settings = &layout->settings;
    const uint64_t word = sizeof(uint64_t);
    const uint64_t scratch = scratch_size(layout->roster, options);
    uint64_t end = sizeof(struct context);
    settings->pages = place(&end, PAGE_CACHE_ENTRIES * word, word);
    settings->locals = place(&end, room[DEMAND_LOCALS], word);
    settings->tuples = place(&end, align_up(room[DEMAND_TUPLES], word), word);
    settings->frame = place(&end, room[DEMAND_FRAME], word);
    settings->record = place(&end, sizeof(struct record_head) + room[DEMAND_RECORD], word);
    settings->strings = place(&end, STRING_BUFFERS * align_up(settings->strsize + 1, word), word);
    settings->unwind_cache = place(&end, room[DEMAND_STACKS] * sizeof(struct unwind_cache), word);
    settings->heap_stack =
        place(&end, room[DEMAND_HEAP] * (options->ustackframes + 2) * word, word);
    settings->scratch = place(&end, align_up(scratch, word), word);

    layout->block.context_size = end;
    layout->block.head = STACK_SIZE;
    settings->marks = sizeof(struct block) + layout->roster->total_words * word;
    layout->block.context = align_up(settings->marks + 1 + room[DEMAND_ORIGINS], CACHE_LINE);
    layout->block.size = align_up(STACK_SIZE + layout->block.context + end, MACHINE_PAGE_SIZE);
}

static void lay_out_globals(struct layout *layout, const uint64_t *room,
                            const struct options *options)
{
    struct settings *settings = &layout->settings;
    const uint64_t dynvarsize = options->dynvarsize;
    const uint64_t catalog_size = settings->catalog_words * sizeof(uint32_t);
    const uint64_t large_element =
        room[DEMAND_TUPLES] + max_u64(room[DEMAND_FRAME], settings->strsize);
    settings->globals_size = room[DEMAND_GLOBALS];
    settings->element_buckets = max_u64(dynvarsize / BYTES_PER_BUCKET, 64);
    const uint64_t lists = settings->element_buckets + LISTS_IN_THE_MAKING;

    uint64_t end = sizeof(struct globals_head);
    layout->globals.variables = place(&end, room[DEMAND_GLOBALS], CACHE_LINE).offset;
    layout->globals.speculations = place(&end, settings->nspec / 8 + 8, CACHE_LINE).offset;
    layout->globals.buckets = place_pages(&end, settings->element_buckets * sizeof(uint64_t));
    layout->globals.elements = place_pool(&end, dynvarsize, MB + 16 * large_element);
    layout->globals.lists = place_pool(&end, lists * ELEMENT_LIST_LENGTH * sizeof(uint32_t), 0);
    layout->globals.catalog = place_pages(&end, catalog_size);
    layout->globals.script_names =
        place_pages(&end, room[DEMAND_STACKS] * sizeof(struct script_names));
    layout->globals.unwind_tables =
        place(&end, room[DEMAND_STACKS] * UNWIND_TABLES_SIZE, MACHINE_PAGE_SIZE);
    layout->globals.size = end;
}

static uint64_t chunk_size_for(uint64_t largest_item, uint64_t least)
{
    return pool_piece_size(max_u64(sizeof(struct chunk) + largest_item, least));
}

// Room for every thread to have a part of this size, within reason.
static uint64_t for_every_thread(uint64_t size)
{
    return max_u64(min_u64(EXPECTED_THREADS * size, 512 * MB), 4 * size);
}

// Each level of live blocks is four times the one before, but the last has what remains. That is
// at least half, and a third of all slots are spare, so that it has room for heapblocks.
static struct heap_shape shape_heap(const struct options *options)
{
    enum { FIRST_LEVEL = 512, GROWTH = 4 };
    const uint64_t buckets =
        align_up(options->heapblocks * 3 / 2 / HEAP_BUCKET_SLOTS + 1, HEAP_GROUP_BUCKETS);
    struct heap_shape shape = {.depth = options->ustackframes};
    for (uint64_t size = FIRST_LEVEL, end = size; end <= buckets / 2; size *= GROWTH, end += size)
        shape.starts[++shape.level_count] = end;
    shape.starts[++shape.level_count] = buckets;
    return shape;
}

static void lay_out_heap(struct layout *layout, uint64_t *end)
{
    layout->settings.heap = shape_heap(&layout->roster->program->options);
    const uint64_t buckets = heap_bucket_count(&layout->settings.heap);
    layout->arena.heap_stacks = place_pages(end, sizeof(struct heap_stacks));
    layout->arena.heap_buckets = place_pages(end, buckets * sizeof(struct heap_bucket));
    layout->arena.heap_groups = place_pages(end, buckets / HEAP_GROUP_BUCKETS);
}

static void lay_out_arena(struct layout *layout, const uint64_t *room)
{
    struct settings *settings = &layout->settings;
    const uint64_t largest_row = room[DEMAND_TUPLES] + 8 * sizeof(uint64_t);
    settings->record_chunk_size = chunk_size_for(settings->record.size, 8 * KB);
    settings->row_chunk_size = chunk_size_for(largest_row, 4 * KB);
    settings->frame_size = pool_piece_size(sizeof(struct frame) + room[DEMAND_CAPTURES]);
    const uint64_t records = for_every_thread(settings->record_chunk_size) + 4 * settings->bufsize;
    const uint64_t rows = for_every_thread(settings->row_chunk_size) + 3 * settings->aggsize;
    const uint64_t frames = (uint64_t)2 * FRAMES_LONGEST_LIST * settings->frame_size;
    const uint64_t blocks = max_u64(for_every_thread(layout->block.size), 48 * MB);

    uint64_t end = ARENA_RESERVED;
    layout->arena.head = place_pages(&end, sizeof(struct arena_head));
    layout->arena.unwind_maps = place_pages(&end, room[DEMAND_STACKS] * sizeof(struct unwind_maps));
    layout->arena.block_count = blocks / layout->block.size;
    layout->arena.blocks = place_pages(&end, blocks);
    layout->arena.records =
        place_pool(&end, records, (uint64_t)URGENT_CHUNKS * settings->record_chunk_size);
    layout->arena.rows = place_pool(&end, room[DEMAND_ROWS] ? rows : 0, 0);
    layout->arena.frames =
        place_pool(&end, min_u64(frames, 512 * MB) + room[DEMAND_TREES] * TAGS_SIZE, 0);
    layout->arena.calls =
        place_pool(&end, room[DEMAND_TREES] * MOST_OPEN_CALLS * sizeof(struct open_call), 0);
    if (room[DEMAND_HEAP])
        lay_out_heap(layout, &end);
    layout->arena.size = end;
}

// Under the other policies bufsize is the consumer's to enforce, and a thread's queue only has to
// hold what comes between two reads.
static uint64_t queue_size(const struct options *options)
{
    return options->bufpolicy == BUFFER_SWITCH ? options->bufsize : options->bufsize + 4 * MB;
}

void layout_init(struct layout *layout, const struct roster *roster)
{
    const struct options *options = &roster->program->options;
    layout->roster = roster;
    layout->settings = (struct settings){
        .strsize = max_u64(options->strsize, 1),
        .bufsize = queue_size(options),
        .aggsize = options->aggsize,
        .nspec = options->nspec,
        .clause_count = roster->clauses.capacity,
        .catalog_words = (roster->uses_names ? 64 * MB : 16 * MB) / sizeof(uint32_t),
        .cpu_source = machine_cpu_source(),
        .clock = clock_calibrate(),
    };
    layout_update(layout);
}

void layout_update(struct layout *layout)
{
    const struct roster *roster = layout->roster;
    layout->settings.uses_trees = roster->room[DEMAND_TREES];
    layout->settings.uses_selftime = roster->room[DEMAND_SELFTIME] && !roster->room[DEMAND_TREES];
    lay_out_block(layout, roster->room, &roster->program->options);
    lay_out_globals(layout, roster->room, &roster->program->options);
    lay_out_arena(layout, roster->room);
}

// The result may be for another address space, and so is only arithmetic here.
static void *pointer_at(uint64_t mapping, uint64_t offset)
{
    return (void *)(uintptr_t)(mapping + offset);
}

static struct pool pool_in(uint64_t mapping, uint64_t head, struct pool_extent extent)
{
    return (struct pool){pointer_at(mapping, head), pointer_at(mapping, extent.offset), extent.size,
                         extent.reserve};
}

struct world layout_world(const struct layout *layout, uint64_t globals, uint64_t arena)
{
    const uint64_t head = layout->arena.head;
    return (struct world){
        .settings = layout->settings,
        .clauses = layout->roster->clause_codes,
        .aggregations = layout->roster->aggregation_codes,
        .catalog = pointer_at(globals, layout->globals.catalog),
        .facts = pointer_at(arena, head + offsetof(struct arena_head, facts)),
        .globals = pointer_at(globals, 0),
        .variables = pointer_at(globals, layout->globals.variables),
        .speculations = pointer_at(globals, layout->globals.speculations),
        .element_buckets = pointer_at(globals, layout->globals.buckets),
        .elements =
            pool_in(globals, offsetof(struct globals_head, elements), layout->globals.elements),
        .element_lists =
            pool_in(globals, offsetof(struct globals_head, element_lists), layout->globals.lists),
        .arena = pointer_at(arena, head),
        .records =
            pool_in(arena, head + offsetof(struct arena_head, records), layout->arena.records),
        .rows = pool_in(arena, head + offsetof(struct arena_head, rows), layout->arena.rows),
        .frames = pool_in(arena, head + offsetof(struct arena_head, frames), layout->arena.frames),
        .calls = pool_in(arena, head + offsetof(struct arena_head, calls), layout->arena.calls),
        .heap = {pointer_at(arena, layout->arena.heap_stacks),
                 pointer_at(arena, layout->arena.heap_buckets),
                 pointer_at(arena, layout->arena.heap_groups)},
        .unwind_maps = pointer_at(arena, layout->arena.unwind_maps),
        .unwind_tables = globals + layout->globals.unwind_tables.offset,
        .script_names = pointer_at(globals, layout->globals.script_names),
        .unwind_tables_size = layout->globals.unwind_tables.size,
    };
}
