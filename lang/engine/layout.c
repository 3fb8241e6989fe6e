#include "lang/engine/layout.h"

#include "lang/engine/engine.h"
#include "lang/runtime/adoption.h"
#include "lang/runtime/elements.h"
#include "lang/runtime/frames.h"
#include "lang/runtime/interpreters/names.h"
#include "lang/runtime/unwind/unwind.h"

#include <inttypes.h>
#include <string.h>
#include <sys/resource.h>

#define KB UINT64_C(1024)
#define MB (1024 * KB)
#define GB (1024 * MB)

enum {
    CACHE_LINE = 64,
    MOST_THREADS = (1 << 16) + 64, // with some for guests and for sonde's own use
    FEWEST_THREADS = 1200,
    CALLS_PER_THREAD = 16, // that there is room for, besides one very deep recursion
    // Probe code needs a tenth of this. If the holder is killed just as a signal finds a thread
    // there, the target's handler runs on the rest, which is otherwise never touched.
    STACK_SIZE = 62 * 1024,
    SPARE_SCRATCH_FRACTION = 8,
    URGENT_CHUNKS = 4,
    BYTES_PER_BUCKET = 64,
    LISTS_IN_THE_MAKING = 4096,
    TAGS_SIZE = 32 << 20,
    SCRIPT_CALLS_SIZE = 32 << 20,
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
    return place(end, align_up(size, LARGEST_PAGE_SIZE), LARGEST_PAGE_SIZE).offset;
}

// A zone that began before `end` has that much of fixed parts at its start.
static void place_zone(struct zone_extent *zone, uint64_t start, uint64_t *end, uint64_t least,
                       uint64_t size)
{
    const uint64_t fixed = *end - start, whole = align_up(fixed + size, LARGEST_PAGE_SIZE);
    *zone = (struct zone_extent){
        .extent = {start, whole},
        .least = min_u64(align_up(max_u64(fixed + least, 1), LARGEST_PAGE_SIZE), whole),
    };
    *end = start + whole + (whole ? LARGEST_PAGE_SIZE : 0);
}

static void place_array(struct layout *layout, enum zone_id id, uint64_t *end, uint64_t least,
                        uint64_t size)
{
    place_zone(&layout->zones[id], *end, end, least, size);
}

struct pool_needs {
    uint64_t least, shared, per_thread, reserve;
};

// A pool is as large as the options say, though its zone is whole pages.
static void place_pool(struct layout *layout, enum zone_id id, uint64_t *end,
                       struct pool_needs needs)
{
    // The globals need nothing for each thread, and are laid out before their number is known.
    const uint64_t per_thread =
        needs.per_thread ? min_u64(needs.per_thread, GB / layout->most_threads) : 0;
    const uint64_t wanted = needs.shared + needs.reserve +
                            max_u64(per_thread * layout->most_threads, 4 * needs.per_thread);
    const uint64_t size = min_u64(wanted, POOL_MAX_SIZE);
    struct zone_extent *zone = &layout->zones[id];
    place_array(layout, id, end, needs.least, size);
    zone->per_thread = per_thread;
    zone->reserve = min_u64(needs.reserve, size) + zone->extent.size - size;
}

// Scratch would be most of a block, so a program that only might come to use it gets a part.
static uint64_t scratch_size(const struct clause_table *table, const struct options *options)
{
    if (table->demands[DEMAND_SCRATCH])
        return options->scratchsize;
    return table->room[DEMAND_SCRATCH] ? options->scratchsize / SPARE_SCRATCH_FRACTION : 0;
}

static void lay_out_block(struct layout *layout, const uint64_t *room,
                          const struct options *options)
{
    struct settings *settings = &layout->settings;
    const uint64_t word = sizeof(uint64_t);
    const uint64_t scratch = scratch_size(layout->clause_table, options);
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
    settings->marks = sizeof(struct block) + layout->clause_table->total_words * word;
    layout->block.context = align_up(settings->marks + 1 + room[DEMAND_ORIGINS], CACHE_LINE);
    layout->block.size = align_up(STACK_SIZE + layout->block.context + end, LEAST_PAGE_SIZE);
}

static void lay_out_globals(struct layout *layout, const uint64_t *room,
                            const struct options *options)
{
    struct settings *settings = &layout->settings;
    const uint64_t dynvarsize = options->dynvarsize;
    const uint64_t catalog_size = settings->adopted * sizeof(uint32_t);
    const uint64_t large_element =
        room[DEMAND_TUPLES] + max_u64(room[DEMAND_FRAME], settings->strsize);
    settings->globals_size = room[DEMAND_GLOBALS];
    settings->element_buckets = max_u64(dynvarsize / BYTES_PER_BUCKET, 64);
    const uint64_t lists = settings->element_buckets + LISTS_IN_THE_MAKING;

    uint64_t end = sizeof(struct globals_head);
    layout->globals.variables = place(&end, room[DEMAND_GLOBALS], CACHE_LINE).offset;
    layout->globals.speculations = place(&end, settings->nspec / 8 + 8, CACHE_LINE).offset;
    layout->globals.buckets = place(&end, 0, CACHE_LINE).offset;
    place_zone(&layout->zones[ZONE_VARIABLES], 0, &end, 0,
               settings->element_buckets * sizeof(uint64_t));
    place_pool(layout, ZONE_ELEMENTS, &end,
               (struct pool_needs){.shared = dynvarsize, .reserve = MB + 16 * large_element});
    place_pool(layout, ZONE_ELEMENT_LISTS, &end,
               (struct pool_needs){.shared = lists * ELEMENT_LIST_LENGTH * sizeof(uint32_t)});
    place_array(layout, ZONE_SCRIPT_NAMES, &end, offsetof(struct script_names, bytes),
                room[DEMAND_STACKS] * sizeof(struct script_names));
    place_array(layout, ZONE_UNWIND_TABLES, &end, 0, room[DEMAND_STACKS] * UNWIND_TABLES_SIZE);
    // With the pages between them, these three are one array.
    const uint64_t entries_size = CATALOG_DATA * sizeof(uint32_t);
    place_array(layout, ZONE_CATALOG_ENTRIES, &end, 0, entries_size - LARGEST_PAGE_SIZE);
    place_array(layout, ZONE_CATALOG_DATA, &end, 0,
                catalog_size - entries_size - LARGEST_PAGE_SIZE);
    place_array(layout, ZONE_ADOPTED, &end, sizeof(struct adopted_head) + 16 * KB,
                room[DEMAND_SCRIPTS] * ADOPTED_SIZE);
    settings->catalog_words =
        settings->adopted + room[DEMAND_SCRIPTS] * ADOPTED_SIZE / sizeof(uint32_t);
    layout->globals.size = end;
}

static uint64_t chunk_size_for(uint64_t largest_item, uint64_t least)
{
    return pool_piece_size(max_u64(sizeof(struct chunk) + largest_item, least));
}

// Each level of live blocks is four times the one before, but the last has what remains. That is
// at least half, and a third of all slots are spare, so that it has room for heapblocks.
static struct heap_shape shape_heap(const struct options *options)
{
    enum { GROWTH = 4 };
    const uint64_t buckets =
        align_up(options->heapblocks * 3 / 2 / HEAP_BUCKET_SLOTS + 1, HEAP_GROUP_BUCKETS);
    struct heap_shape shape = {.depth = options->ustackframes};
    for (uint64_t size = HEAP_FIRST_BUCKETS, end = size; end <= buckets / 2;
         size *= GROWTH, end += size)
        shape.starts[++shape.level_count] = end;
    shape.starts[++shape.level_count] = buckets;
    return shape;
}

static void lay_out_heap(struct layout *layout, uint64_t *end)
{
    const struct heap_shape *shape = &layout->settings.heap;
    place_array(layout, ZONE_HEAP_INDEX, end, 20 * KB, sizeof(struct heap_index));
    place_array(layout, ZONE_HEAP_STACKS, end, 0, HEAP_MOST_STACKS * sizeof(struct heap_stack));
    place_array(layout, ZONE_HEAP_WORDS, end, 16 * KB, HEAP_STACK_WORDS * sizeof(uint64_t));
    place_array(layout, ZONE_HEAP_BUCKETS, end, shape->starts[1] * sizeof(struct heap_bucket),
                heap_bucket_count(shape) * sizeof(struct heap_bucket));
    place_array(layout, ZONE_HEAP_FOOTPRINT, end, offsetof(struct heap_footprint, leaves[2]),
                sizeof(struct heap_footprint));
    place_array(layout, ZONE_HEAP_POOLS, end, 0, HEAP_MOST_POOLS / 8);
}

// sonde maps each arena whole. If its own limits on addresses or file size are low, it therefore
// lays one out for fewer threads.
static uint64_t count_threads(const struct layout *layout)
{
    enum { SHARE_OF_SPACE = 16, SHARE_OF_FILE = 4 };
    const struct settings *settings = &layout->settings;
    struct rlimit space = {RLIM_INFINITY, RLIM_INFINITY}, file = space;
    getrlimit(RLIMIT_AS, &space);
    getrlimit(RLIMIT_FSIZE, &file);
    const uint64_t room = min_u64(space.rlim_cur / SHARE_OF_SPACE, file.rlim_cur / SHARE_OF_FILE);
    const uint64_t each =
        layout->block.size + settings->record_chunk_size + 3 * (uint64_t)settings->row_chunk_size;
    return min_u64(max_u64(room / each, FEWEST_THREADS), MOST_THREADS);
}

static void lay_out_pools(struct layout *layout, const uint64_t *room, uint64_t *end)
{
    const struct settings *settings = &layout->settings;
    const uint64_t record_chunk = settings->record_chunk_size, frame = settings->frame_size;
    const uint64_t row_chunk = settings->row_chunk_size, call = sizeof(struct open_call);
    const struct pool_needs none = {0};
    const struct pool_needs records = {4 * record_chunk, 4 * settings->bufsize, record_chunk,
                                       URGENT_CHUNKS * record_chunk};
    // A thread has two tables, each with an index.
    const struct pool_needs rows = {4 * row_chunk, 3 * settings->aggsize, 3 * row_chunk, 0};
    const struct pool_needs frames = {frame,
                                      min_u64(frame * 2 * FRAMES_LONGEST_LIST, 512 * MB) +
                                          room[DEMAND_TREES] * TAGS_SIZE +
                                          room[DEMAND_SCRIPTS] * SCRIPT_CALLS_SIZE,
                                      CALLS_PER_THREAD * frame, 0};
    const struct pool_needs calls = {0, MOST_OPEN_CALLS * call, CALLS_PER_THREAD * call, 0};
    place_pool(layout, ZONE_RECORDS, end, records);
    place_pool(layout, ZONE_ROWS, end, room[DEMAND_ROWS] ? rows : none);
    place_pool(layout, ZONE_FRAMES, end, frames);
    place_pool(layout, ZONE_CALLS, end, room[DEMAND_TREES] ? calls : none);
}

static void lay_out_arena(struct layout *layout, const uint64_t *room)
{
    struct settings *settings = &layout->settings;
    const uint64_t largest_row = room[DEMAND_TUPLES] + 8 * sizeof(uint64_t);
    settings->record_chunk_size = chunk_size_for(settings->record.size, 8 * KB);
    settings->row_chunk_size = chunk_size_for(largest_row, 4 * KB);
    settings->frame_size = pool_piece_size(sizeof(struct frame) + room[DEMAND_CAPTURES]);
    if (room[DEMAND_HEAP])
        settings->heap = shape_heap(&layout->clause_table->program->options);
    layout->most_threads = count_threads(layout);

    uint64_t end = ARENA_RESERVED;
    layout->arena.unwind_maps = place_pages(&end, room[DEMAND_STACKS] * sizeof(struct unwind_maps));
    layout->arena.scripts = place_pages(&end, room[DEMAND_SCRIPTS] * sizeof(struct script_process));
    layout->arena.heap_groups =
        place_pages(&end, heap_bucket_count(&settings->heap) / HEAP_GROUP_BUCKETS);
    layout->arena.head = end;
    place_zone(&layout->zones[ZONE_HEAD], ARENA_RESERVED - ARENA_SPARE, &end,
               offsetof(struct arena_head, slots[FRAME_BUCKETS_SMALL]), sizeof(struct arena_head));
    lay_out_pools(layout, room, &end);
    if (room[DEMAND_HEAP])
        lay_out_heap(layout, &end);
    // These are last, so that an arena which no target maps can do without them.
    const uint64_t blocks = min_u64(layout->most_threads * layout->block.size, 32 * GB);
    layout->arena.block_count = blocks / layout->block.size;
    place_array(layout, ZONE_BLOCKS, &end, layout->block.size, blocks);
    layout->arena.size = end;
}

void layout_init(struct layout *layout, const struct clause_table *table)
{
    const struct options *options = &table->program->options;
    layout->clause_table = table;
    layout->settings = (struct settings){
        .strsize = max_u64(options->strsize, 1),
        // Under the other policies bufsize is the consumer's to enforce, and a thread's queue only
        // has to hold what comes between two reads.
        .bufsize = options->bufsize + (options->bufpolicy == BUFFER_SWITCH ? 0 : 4 * MB),
        .aggsize = options->aggsize,
        .nspec = options->nspec,
        .clause_count = table->clauses.capacity,
        .adopted = CATALOG_DATA + (table->uses_names ? 48 * MB : 16 * MB) / sizeof(uint32_t),
        .cpu_source = machine_cpu_source(),
        .clock = clock_calibrate(),
    };
    layout_update(layout);
}

void layout_update(struct layout *layout)
{
    const struct clause_table *table = layout->clause_table;
    layout->settings.uses_trees = table->room[DEMAND_TREES];
    layout->settings.uses_selftime = table->room[DEMAND_SELFTIME] && !table->room[DEMAND_TREES];
    lay_out_block(layout, table->room, &table->program->options);
    lay_out_globals(layout, table->room, &table->program->options);
    lay_out_arena(layout, table->room);
}

// The result may be for another address space, and so is only arithmetic here.
static void *pointer_at(uint64_t mapping, uint64_t offset)
{
    return (void *)(uintptr_t)(mapping + offset);
}

static struct pool pool_in(const struct layout *layout, const struct zone *zone, void *head)
{
    return (struct pool){head, *zone, layout->zones[zone->id].reserve};
}

#define IN_ARENA_HEAD(field)                                                                       \
    pointer_at(arena, layout->arena.head + offsetof(struct arena_head, field))
#define IN_GLOBALS_HEAD(field) pointer_at(globals, offsetof(struct globals_head, field))

struct runtime_env layout_env(const struct layout *layout, uint64_t globals, uint64_t arena)
{
    struct runtime_env env = {
        .settings = layout->settings,
        .clauses = layout->clause_table->clause_codes,
        .aggregations = layout->clause_table->aggregation_codes,
        .facts = IN_ARENA_HEAD(facts),
        .globals = pointer_at(globals, 0),
        .variables = pointer_at(globals, layout->globals.variables),
        .speculations = pointer_at(globals, layout->globals.speculations),
        .element_buckets = pointer_at(globals, layout->globals.buckets),
        .arena = pointer_at(arena, layout->arena.head),
        .unwind_maps = pointer_at(arena, layout->arena.unwind_maps),
    };
    struct zone *zones = env.zones;
    for (enum zone_id id = 0; id < ZONE_COUNT; id++) {
        const struct extent extent = layout->zones[id].extent;
        zones[id] =
            (struct zone){pointer_at(zone_is_global(id) ? globals : arena, extent.offset),
                          extent.size, IN_ARENA_HEAD(growth.mapped[id]), IN_ARENA_HEAD(growth), id};
    }
    env.catalog = (void *)zones[ZONE_CATALOG_ENTRIES].start;
    env.elements = pool_in(layout, &zones[ZONE_ELEMENTS], IN_GLOBALS_HEAD(elements));
    env.element_lists = pool_in(layout, &zones[ZONE_ELEMENT_LISTS], IN_GLOBALS_HEAD(element_lists));
    env.records = pool_in(layout, &zones[ZONE_RECORDS], IN_ARENA_HEAD(records));
    env.rows = pool_in(layout, &zones[ZONE_ROWS], IN_ARENA_HEAD(rows));
    env.frames = pool_in(layout, &zones[ZONE_FRAMES], IN_ARENA_HEAD(frames));
    env.calls = pool_in(layout, &zones[ZONE_CALLS], IN_ARENA_HEAD(calls));
    env.heap = (struct heap_tables){
        (void *)zones[ZONE_HEAP_INDEX].start,        (void *)zones[ZONE_HEAP_STACKS].start,
        (void *)zones[ZONE_HEAP_WORDS].start,        (void *)zones[ZONE_HEAP_BUCKETS].start,
        (void *)zones[ZONE_HEAP_FOOTPRINT].start,    (void *)zones[ZONE_HEAP_POOLS].start,
        pointer_at(arena, layout->arena.heap_groups)};
    env.unwind_tables = (uintptr_t)zones[ZONE_UNWIND_TABLES].start;
    env.unwind_tables_size = zones[ZONE_UNWIND_TABLES].size;
    env.script_names = (void *)zones[ZONE_SCRIPT_NAMES].start;
    if (layout->clause_table->room[DEMAND_SCRIPTS])
        env.scripts = pointer_at(arena, layout->arena.scripts);
    return env;
}

// The check that no buffer is too small to be of use.

static bool require(const char *option, uint64_t size, uint64_t needed, const char *what,
                    struct error *error)
{
    return size >= needed ||
           error_set(error, "%s is %" PRIu64 ", too small for %s; raise it to at least %" PRIu64,
                     option, size, what, needed);
}

// A buffer that fills keeps room for END, as DTrace's does.
static uint64_t room_for_end(const struct program *program)
{
    uint64_t size = 0;
    vector_each(clause, &program->clauses)
        if (strcmp((*clause)->description.name, "END") == 0 && (*clause)->body->record_size)
            size += RECORD_OVERHEAD + (*clause)->body->record_size;
    return size;
}

bool engine_check_sizes(const struct program *program, struct error *error)
{
    const struct options *options = &program->options;
    uint64_t record = sizeof(struct record_head), row = 0;
    // With every string empty, a record has a word for the action and one for each field.
    vector_each(action, &program->actions)
        record = max_u64(record, sizeof(struct record_head) +
                                     (1 + (*action)->field_count) * sizeof(uint64_t));
    // A row has its head, its keys and a value.
    vector_each(aggregation, &program->aggregations)
        row = max_u64(row, (2 + (*aggregation)->key_count) * sizeof(uint64_t));
    const uint64_t end = options->bufpolicy == BUFFER_FILL ? room_for_end(program) : 0;
    return options_check_lowered(options, error) &&
           require("bufsize", options->bufsize, record, "a record", error) &&
           require("bufsize", options->bufsize, end, "what END may record", error) &&
           require("aggsize", options->aggsize, row, "a row", error);
}
