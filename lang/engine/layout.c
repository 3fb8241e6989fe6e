#include "lang/engine/layout.h"

#include "lang/engine/clock.h"
#include "lang/runtime/buckets.h"
#include "lang/runtime/elements.h"
#include "lang/runtime/frames.h"

#define KB UINT64_C(1024)
#define MB (1024 * KB)

_Static_assert(CALL_COUNT <= 64 && BUILTIN_COUNT <= 32, "a layout has a bit for each");

enum {
    CACHE_LINE = 64,
    EXPECTED_THREADS = 1200, // that there is room for, unless the options make their parts huge
    STACK_SIZE = 6 * 1024,
    MOST_WORDS_IN_A_TOTAL = 256,
    MOST_TOTAL_WORDS = 2048,
    URGENT_CHUNKS = 4,
    BYTES_PER_BUCKET = 64,
    LISTS_IN_THE_MAKING = 4096,
};

// The most that any routine needs.
struct demands {
    uint64_t frame, tuples, record, captures;
    bool has_rows;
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

static void survey_routine(struct layout *layout, struct demands *demands,
                           const struct routine *routine)
{
    demands->frame = max_u64(demands->frame, routine->frame_size);
    demands->tuples = max_u64(demands->tuples, routine->tuples_size);
    demands->record = max_u64(demands->record, routine->record_size);
    for (size_t i = 0; i < routine->length; i++) {
        const struct operation *operation = &routine->operations[i];
        if (operation->opcode == OP_CALL)
            layout->calls |= UINT64_C(1) << operation->immediate;
        else if (operation->opcode == OP_BUILTIN)
            layout->builtins |= UINT32_C(1) << operation->immediate;
    }
}

static void survey_clauses(struct layout *layout, struct demands *demands,
                           const struct program *program)
{
    layout->settings.clause_count = program->clauses.count;
    layout->clauses = memory_zeroed((program->clauses.count + 1) * sizeof *layout->clauses);
    for (size_t i = 0; i < program->clauses.count; i++) {
        const struct clause *clause = program->clauses.items[i];
        struct clause_code *code = &layout->clauses[i];
        if (i > 0 && code[-1].body == (uintptr_t)clause->body) {
            *code = code[-1];
            code->needs = clause->needs;
            continue;
        }
        *code = (struct clause_code){(uintptr_t)clause->body, (uintptr_t)clause->capture,
                                     clause->needs, 0, clause->capture_size};
        layout->settings.uses_selftime |= (clause->needs & NEEDS_SELFTIME) != 0;
        survey_routine(layout, demands, clause->body);
        if (clause->capture) {
            const uint64_t size = sizeof(struct capture) + clause->capture_size;
            code->capture_offset = place(&demands->captures, size, sizeof(uint64_t)).offset;
            survey_routine(layout, demands, clause->capture);
        }
    }
}

static void survey_aggregations(struct layout *layout, struct demands *demands,
                                const struct program *program)
{
    const size_t count = program->aggregations.count;
    layout->aggregations = memory_zeroed((count + 1) * sizeof *layout->aggregations);
    for (size_t i = 0; i < count; i++) {
        const struct aggregation *aggregation = program->aggregations.items[i];
        const struct aggregate_shape *shape = &aggregation->shape;
        const size_t words = shape_words(shape);
        const bool is_histogram = shape_is_histogram(shape);
        struct aggregation_code *code = &layout->aggregations[i];
        *code = (struct aggregation_code){*shape, is_histogram ? 1 : words, NO_TOTALS};
        if (aggregation->key_count == 0 && (is_histogram || shape->function <= AGGREGATE_SUM) &&
            words <= MOST_WORDS_IN_A_TOTAL && layout->block.total_words < MOST_TOTAL_WORDS)
            code->totals = (int32_t)place(&layout->block.total_words, 1 + words, 1).offset;
        else
            demands->has_rows = true;
    }
}

static void lay_out_block(struct layout *layout, const struct demands *demands,
                          const struct program *program)
{
    struct settings *settings = &layout->settings;
    const uint64_t word = sizeof(uint64_t);
    const uint64_t scratch =
        layout_has_call(layout, CALL_ALLOCA) ? program->options.scratchsize : 0;
    uint64_t end = sizeof(struct context);
    settings->pages = place(&end, PAGE_CACHE_ENTRIES * word, word);
    settings->locals = place(&end, program->locals_size, word);
    settings->tuples = place(&end, align_up(demands->tuples, word), word);
    settings->frame = place(&end, demands->frame, word);
    settings->record = place(&end, sizeof(struct record_head) + demands->record, word);
    settings->strings = place(&end, STRING_BUFFERS * align_up(settings->strsize + 1, word), word);
    settings->scratch = place(&end, align_up(scratch, word), word);

    layout->block.context_size = end;
    layout->block.head = STACK_SIZE;
    layout->block.context =
        align_up(sizeof(struct block) + layout->block.total_words * word, CACHE_LINE);
    layout->block.size = align_up(STACK_SIZE + layout->block.context + end, MACHINE_PAGE_SIZE);
}

static void lay_out_globals(struct layout *layout, const struct demands *demands,
                            const struct program *program)
{
    struct settings *settings = &layout->settings;
    const uint64_t dynvarsize = program->options.dynvarsize;
    const uint64_t catalog_size = layout_has_call(layout, CALL_NAME) ? 64 * MB : 16 * MB;
    const uint64_t large_element = demands->tuples + max_u64(demands->frame, settings->strsize);
    settings->globals_size = program->globals_size;
    settings->catalog_words = catalog_size / sizeof(uint32_t);
    settings->element_buckets = max_u64(dynvarsize / BYTES_PER_BUCKET, 64);
    const uint64_t lists = settings->element_buckets + LISTS_IN_THE_MAKING;

    uint64_t end = sizeof(struct globals_head);
    layout->globals.variables = place(&end, program->globals_size, CACHE_LINE).offset;
    layout->globals.speculations = place(&end, settings->nspec / 8 + 8, CACHE_LINE).offset;
    layout->globals.buckets = place_pages(&end, settings->element_buckets * sizeof(uint64_t));
    layout->globals.elements = place_pool(&end, dynvarsize, MB + 16 * large_element);
    layout->globals.lists = place_pool(&end, lists * ELEMENT_LIST_LENGTH * sizeof(uint32_t), 0);
    layout->globals.catalog = place_pages(&end, catalog_size);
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

static void lay_out_arena(struct layout *layout, const struct demands *demands)
{
    struct settings *settings = &layout->settings;
    const uint64_t largest_row = demands->tuples + 8 * sizeof(uint64_t);
    settings->record_chunk_size = chunk_size_for(settings->record.size, 8 * KB);
    settings->row_chunk_size = chunk_size_for(largest_row, 4 * KB);
    settings->frame_size = pool_piece_size(sizeof(struct frame) + demands->captures);
    const uint64_t records = for_every_thread(settings->record_chunk_size) + 4 * settings->bufsize;
    const uint64_t rows = for_every_thread(settings->row_chunk_size) + 3 * settings->aggsize;
    const uint64_t frames = (uint64_t)2 * FRAMES_LONGEST_LIST * settings->frame_size;
    const uint64_t blocks = max_u64(for_every_thread(layout->block.size), 48 * MB);

    uint64_t end = ARENA_RESERVED;
    layout->arena.head = place_pages(&end, sizeof(struct arena_head));
    layout->arena.block_count = blocks / layout->block.size;
    layout->arena.blocks = place_pages(&end, blocks);
    layout->arena.records =
        place_pool(&end, records, (uint64_t)URGENT_CHUNKS * settings->record_chunk_size);
    layout->arena.rows = place_pool(&end, demands->has_rows ? rows : 0, 0);
    layout->arena.frames = place_pool(&end, min_u64(frames, 512 * MB), 0);
    layout->arena.size = end;
}

void layout_init(struct layout *layout, const struct program *program)
{
    const struct options *options = &program->options;
    *layout = (struct layout){.settings = {
                                  .strsize = max_u64(options->strsize, 1),
                                  .bufsize = options->bufsize,
                                  .aggsize = options->aggsize,
                                  .nspec = options->nspec,
                                  .cpu_source = machine_cpu_source(),
                                  .clock = clock_calibrate(),
                              }};
    struct demands demands = {0};
    survey_clauses(layout, &demands, program);
    survey_aggregations(layout, &demands, program);
    lay_out_block(layout, &demands, program);
    lay_out_globals(layout, &demands, program);
    lay_out_arena(layout, &demands);
}

void layout_deinit(struct layout *layout)
{
    free(layout->clauses);
    free(layout->aggregations);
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
        .clauses = layout->clauses,
        .aggregations = layout->aggregations,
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
    };
}
