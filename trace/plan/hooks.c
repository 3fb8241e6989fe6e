#include "trace/plan/hooks.h"

#include "base/checkpoint.h"
#include "probes/interpreters/greenlet.h"

typedef VECTOR(const struct probe *) probe_vector;

// The probes at a function's entry and exits, or at one offset.
struct site_probes {
    const struct function *function;
    uint64_t address;
    probe_vector fired, returns;
};

struct site_table {
    struct map by_address;
    VECTOR(struct site_probes *) in_order;
};

struct placer {
    struct address_space space;
    struct patch_spec *spec;
    struct arena *arena;
    site_hook_vector *hooks;
    struct site_table functions, offsets;
};

static struct site_probes *site_at(struct site_table *table, const struct function *function,
                                   uint64_t address)
{
    struct site_probes *site = map_get(&table->by_address, address);
    if (!site) {
        site = memory_zeroed(sizeof *site);
        site->function = function;
        site->address = address;
        map_put(&table->by_address, address, site);
        vector_push(&table->in_order, site);
    }
    return site;
}

static void site_table_deinit(struct site_table *table)
{
    vector_each(site, &table->in_order) {
        vector_deinit(&(*site)->fired);
        vector_deinit(&(*site)->returns);
        free(*site);
    }
    vector_deinit(&table->in_order);
    map_deinit(&table->by_address);
}

static void add_enabling(struct placer *placer, struct enabling *enabling)
{
    spec_check(placer->spec, enabling);
    if (enabling->refusal || !point_is_in_code(enabling->kind))
        return;
    struct site_probes *site =
        enabling->kind == POINT_OFFSET
            ? site_at(&placer->offsets, enabling->function, enabling->address)
            : site_at(&placer->functions, enabling->function, enabling->function->range.start);
    probe_vector *probes = enabling->kind == POINT_RETURN ? &site->returns : &site->fired;
    vector_push(probes, enabling->probe);
    // A function that has frames of its own takes those of tail callers at no further cost.
    if ((enabling->kind == POINT_RETURN && spec_return_needs_entry(placer->spec, enabling)) ||
        (enabling->kind == POINT_ENTRY && probe_needs_call(enabling->probe)))
        spec_follow(placer->spec, enabling->function);
}

static bool is_framed(const struct patch_spec *spec, const struct function *function)
{
    return map_get(&spec->followed_set, function->range.start) &&
           !spec_exit_obstacle(spec, function) && !spec_entry_obstacle(spec, function);
}

static struct probe_list list_of(struct placer *placer, const probe_vector *probes)
{
    return (struct probe_list){
        arena_copy(placer->arena, probes->items, probes->count * vector_item_size(probes)),
        probes->count};
}

bool hooks_find_edges(const struct patch_spec *spec, uint64_t address, incoming_edge_vector *ways)
{
    return map_get(&spec->bypassed, address) && module_edges_to_return(spec->module, address, ways);
}

static void place(struct placer *placer, const struct function *function, uint64_t address,
                  enum edge edge, struct hook hook)
{
    const struct patch_spec *spec = placer->spec;
    hook.address = address + spec->bias;
    hook.convention = function && function->is_go ? CONVENTION_GO : CONVENTION_C;
    SCOPED_VECTOR incoming_edge_vector ways = {0};
    if (!hooks_find_edges(spec, address, &ways)) {
        vector_push(placer->hooks, {{hook.address, edge, hook, NULL}, placer->hooks->count});
        return;
    }
    vector_each(way, &ways)
        vector_push(placer->hooks,
                    {{way->address + spec->bias, way->edge, hook, NULL}, placer->hooks->count});
}

static void place_entry(struct placer *placer, const struct site_probes *site, struct hook hook)
{
    const struct flow *flow = module_flow(placer->spec->module, site->function);
    vector_each(exit, &flow->exits)
        if (exit->kind == EXIT_LOOP)
            place(placer, site->function, exit->address, exit->edge,
                  (struct hook){.kind = HOOK_LOOP, .framed = hook.framed});
    hook.kind = HOOK_ENTRY;
    hook.fired = list_of(placer, &site->fired);
    hook.may_loop = spec_has_exit(placer->spec, site->function, EXIT_LOOP);
    place(placer, site->function, spec_entry_of(placer->spec, site->function), EDGE_BEFORE, hook);
}

static void set_own_ranges(struct placer *placer, const struct flow *flow, struct hook *hook)
{
    const uint64_t bias = placer->spec->bias;
    struct range *own = arena_allocate(placer->arena, flow->parts.count * sizeof *own);
    for (size_t i = 0; i < flow->parts.count; i++)
        own[i] = (struct range){flow->parts.items[i].start + bias, flow->parts.items[i].end + bias};
    own[0].start++; // an indirect jump to the first byte is a new call
    hook->own = own;
    hook->own_count = flow->parts.count;
}

static void place_exits(struct placer *placer, const struct site_probes *site, struct hook common)
{
    const struct flow *flow = module_flow(placer->spec->module, site->function);
    vector_each(exit, &flow->exits) {
        struct hook hook = common;
        hook.kind = exit->kind == EXIT_RETURN ? HOOK_RETURN : HOOK_TAIL;
        hook.offset = (int64_t)(exit->address - site->address);
        if (exit->kind == EXIT_INDIRECT)
            set_own_ranges(placer, flow, &hook);
        if (exit->kind == EXIT_INDIRECT || exit->kind == EXIT_TAIL)
            routes_direct_exit(placer->space, placer->spec, flow, exit, &hook);
        if (exit->kind != EXIT_LOOP)
            place(placer, site->function, exit->address, exit->edge, hook);
    }
}

static void place_function(struct placer *placer, const struct site_probes *site)
{
    const struct hook common = {
        .returns = list_of(placer, &site->returns),
        .framed = is_framed(placer->spec, site->function),
    };
    if (common.framed || site->fired.count)
        place_entry(placer, site, common);
    if (common.framed || site->returns.count)
        place_exits(placer, site, common);
}

// Following one function's tail calls adds more functions to follow.
static void follow_tail_calls(struct placer *placer)
{
    struct patch_spec *spec = placer->spec;
    for (size_t i = 0; i < spec->followed.count && checkpoint(); i++) {
        const struct function *function = spec->followed.items[i];
        const struct flow *flow = module_flow(spec->module, function);
        if (!is_framed(spec, function))
            continue;
        site_at(&placer->functions, function, function->range.start);
        vector_each(exit, &flow->exits)
            if (exit->kind == EXIT_INDIRECT || exit->kind == EXIT_TAIL)
                routes_direct_exit(placer->space, spec, flow, exit, &(struct hook){0});
    }
}

static void place_greenlet_switch(struct placer *placer)
{
    const struct patch_spec *spec = placer->spec;
    const struct greenlet_switch *found = greenlet_find_switch(spec->module);
    place(placer, found->function, found->function->range.start, EDGE_BEFORE,
          (struct hook){.kind = HOOK_LEAVE_GREENLET});
    vector_each(exit, &module_flow(spec->module, found->function)->exits)
        place(placer, found->function, exit->address, exit->edge,
              (struct hook){.kind = HOOK_ENTER_GREENLET,
                            .offset = (int64_t)(found->target + spec->bias)});
}

// The hooks that follow jumps and exceptions come last. A system call has returned, and a
// greenlet's calls are back, before anything else happens at the instruction.
static unsigned rank_of(enum hook_kind kind)
{
    static const uint8_t ranks[] = {
        [HOOK_LOADER] = 0, [HOOK_ENTRY] = 1, [HOOK_POINT] = 2, [HOOK_LOOP] = 3,
        [HOOK_RETURN] = 3, [HOOK_TAIL] = 3,  [HOOK_CATCH] = 4};
    const bool is_first = kind == HOOK_CALL_RETURN || kind == HOOK_ENTER_GREENLET;
    return is_first ? 0 : ranks[min_u64(kind, HOOK_CATCH)];
}

static int compare_hooks(const void *first, const void *second)
{
    const struct site_hook *a = first, *b = second;
    int order = compare_u64(a->placed.at, b->placed.at);
    if (!order)
        order = compare_u64(rank_of(a->placed.hook.kind), rank_of(b->placed.hook.kind));
    return order ? order : compare_u64(a->sequence, b->sequence);
}

void hooks_sort(site_hook_vector *hooks)
{
    vector_sort(hooks, compare_hooks);
}

void hooks_place(struct patch_spec *spec, struct address_space space,
                 const internal_hook_place_vector *internal, struct arena *arena,
                 site_hook_vector *hooks)
{
    struct placer placer = {space, spec, arena, .hooks = hooks};
    vector_each(enabling, &spec->enablings)
        if (checkpoint())
            add_enabling(&placer, enabling);
    follow_tail_calls(&placer);
    spec_settle(spec);

    vector_each(site, &placer.functions.in_order)
        if (checkpoint())
            place_function(&placer, *site);
    vector_each(site, &placer.offsets.in_order)
        place(&placer, (*site)->function, (*site)->address, EDGE_BEFORE,
              (struct hook){.kind = HOOK_POINT, .fired = list_of(&placer, &(*site)->fired)});
    vector_each(own, internal) {
        if (own->kind == HOOK_LEAVE_GREENLET) {
            place_greenlet_switch(&placer);
            continue;
        }
        const uint64_t types = own->kind == HOOK_GO_PANIC ? module_go_types(spec->module) : 0;
        place(
            &placer, own->function, own->function->range.start, EDGE_BEFORE,
            (struct hook){.kind = own->kind, .offset = types ? (int64_t)(types + spec->bias) : 0});
        vector_last(hooks).placed.internal_hook = own->internal_hook;
    }
    hooks_sort(hooks);
    site_table_deinit(&placer.functions);
    site_table_deinit(&placer.offsets);
}
