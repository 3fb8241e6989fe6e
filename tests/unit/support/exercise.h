// Asks a module everything, for the tests and the fuzzer that feed it damaged files.
#pragma once

#include "lang/runtime/unwind/unwind.h"
#include "probes/providers/match.h"
#include "probes/symbolizer/symbolizer.h"
#include "probes/unwind/table.h"

struct exercise {
    struct module *module;
    address_vector sites;
};

static inline void exercise_point(void *context, const struct point *point)
{
    struct exercise *exercise = context;
    if (point->refusal)
        return;
    vector_push(&exercise->sites, point->address);
    const struct flow *flow = module_flow(exercise->module, point->function);
    for (size_t i = 0; point->kind == POINT_RETURN && i < flow->exits.count; i++) {
        uint64_t slot;
        bool binds;
        vector_push(&exercise->sites, flow->exits.items[i].address);
        module_plt_slot(exercise->module, flow->exits.items[i].target, &slot, &binds);
        module_function_at(exercise->module, flow->exits.items[i].target);
    }
}

// Every word of this stack is an address in the module.
static inline bool exercise_read(void *module, uint64_t address, uint64_t *word)
{
    const struct unwind_module *loaded = module;
    *word = loaded->start + address * 37 % (loaded->end - loaded->start);
    return true;
}

// Builds the unwind table, and walks and names a stack from some of its rows.
static inline void exercise_stacks(struct module *module)
{
    enum { BASE = 1 << 20, SIZE = 1 << 14, ROWS = 64, FRAMES = 8 };
    static struct unwind_map map;
    static struct unwind_cache cache;
    SCOPED_MEMORY struct unwind_table *table = unwind_table_build(module);
    SCOPED_VECTOR frame_name_vector names = {0};
    struct symbolizer *symbolizer = symbolizer_create();
    map.generation++;
    map.count = 1;
    map.modules[0] = (struct unwind_module){BASE, BASE + SIZE, (uintptr_t)table,
                                            symbolizer_add_module(symbolizer, module), 0};
    const struct unwinder unwinder = {
        &map, 0, (uintptr_t)table + table->size, &cache, exercise_read, map.modules};
    const uint64_t registers[UNWIND_REGISTERS] = {
        [UNWIND_STACK_POINTER] = BASE, [UNWIND_FRAME_POINTER] = BASE + SIZE};
    for (size_t row = 0; row < min_u64(table->row_count, ROWS); row++) {
        struct unwind_cursor cursor;
        enum stack_end end;
        unwind_begin(&cursor, &unwinder, registers, BASE + table->rows[row].start, false);
        for (size_t i = 0; i < FRAMES && unwind_next(&cursor, &end); i++)
            continue;
        symbolizer_name_frame(symbolizer, cursor.word, NAME_LINES, &names);
    }
    symbolizer_destroy(symbolizer);
}

// Returns how many windows it got, or -1 if the image was refused.
static inline long exercise_image(const void *image, size_t size, struct error *error)
{
    static const struct description descriptions[] = {
        {.provider = "pid", .module = "", .function = "*", .name = "*r*"},
        {.provider = "pid", .module = "", .function = "*time", .name = ""},
        {.provider = "uprobe", .module = "damaged", .function = "0x900", .name = ""},
    };
    struct exercise exercise = {.module = module_open_image(image, size, "damaged", error)};
    if (!exercise.module)
        return -1;
    module_mentions(exercise.module, "makecontext");
    module_errno_slot(exercise.module);
    exercise_stacks(exercise.module);
    const struct loaded_module loaded = {.module = exercise.module};
    for (size_t i = 0; i < COUNT_OF(descriptions); i++)
        providers_match(&descriptions[i], &loaded, exercise_point, &exercise, error);
    providers_explain_mismatch(
        &(struct description){.provider = "", .module = "", .function = "tyme", .name = "entry"},
        &loaded, 1, error);
    addresses_sort(&exercise.sites);
    SCOPED_VECTOR window_vector windows = {0};
    const struct window_request request = {.sites = &exercise.sites, .jumps = true, .hosts = true};
    module_choose_windows(exercise.module, &request, &windows);
    vector_deinit(&exercise.sites);
    module_close(exercise.module);
    return (long)windows.count;
}
