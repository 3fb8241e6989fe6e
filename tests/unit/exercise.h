// Asks a module everything, for the tests and the fuzzer that feed it damaged files.
#pragma once

#include "probes/provider.h"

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
    const struct scope scope = {.module = exercise.module};
    for (size_t i = 0; i < COUNT_OF(descriptions); i++)
        providers_match(&descriptions[i], &scope, exercise_point, &exercise, error);
    providers_explain_mismatch(
        &(struct description){.provider = "", .module = "", .function = "tyme", .name = "entry"},
        &scope, 1, error);
    addresses_sort(&exercise.sites);
    SCOPED_VECTOR window_vector windows = {0};
    const struct window_request request = {
        .sites = &exercise.sites, .jumps = true, .breakpoints = true, .hosts = true};
    module_choose_windows(exercise.module, &request, &windows);
    vector_deinit(&exercise.sites);
    module_close(exercise.module);
    return (long)windows.count;
}
