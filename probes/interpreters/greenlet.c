#include "probes/interpreters/greenlet.h"

#include "base/text.h"
#include "disasm/effects.h"
#include "disasm/idioms.h"
#include "probes/module/contents.h"

struct search {
    bool is_done;
    struct greenlet_switch found;
};

static const struct module_cache search_cache = {sizeof(struct search), NULL};

bool greenlet_is_module(struct module *module)
{
    return string_starts_with(module_name(module), "_greenlet.") ||
           string_starts_with(module_name(module), "greenlet.");
}

// The only zeroed variable that it loads, or 0. It may first take the address of a neighbour.
static uint64_t only_variable(struct module *module, const struct flow *flow)
{
    uint64_t variable = 0, anchor = 0;
    int holder = -1;
    vector_each(each, &flow->instructions) {
        const struct effect effect = module_effect_of(module, each);
        const bool is_anchored = holder >= 0 && effect.kind == EFFECT_COPY &&
                                 effect.from.kind == PLACE_MEMORY && effect.from.number == holder;
        if (holder >= 0 && effect.changes & register_bit(holder))
            holder = -1;
        if (effect.to.kind != PLACE_REGISTER || effect.to.number >= REG_COUNT)
            continue;
        if (idiom_takes_address(each)) {
            holder = effect.to.number;
            anchor = each->target;
        }
        const uint64_t loaded = idiom_loads(each, in_reg(register_of_number(effect.to.number)))
                                    ? each->target
                                : is_anchored ? anchor + effect.from.offset
                                              : 0;
        if (!loaded || module_bytes(module, loaded, sizeof loaded))
            continue;
        if (variable && variable != loaded)
            return 0;
        variable = loaded;
    }
    return variable;
}

static struct greenlet_switch switch_at(struct module *module, uint64_t address)
{
    const struct function *function = module_function_at(module, address);
    const struct flow *flow = function ? module_flow(module, function) : NULL;
    if (!flow || flow->incomplete || !flow_instruction_at(flow, address) ||
        !only_variable(module, flow) || vector_find(exit, &flow->exits, exit->kind != EXIT_RETURN))
        return (struct greenlet_switch){0};
    return (struct greenlet_switch){function, only_variable(module, flow)};
}

const struct greenlet_switch *greenlet_find_switch(struct module *module)
{
    struct search *search = module_cache(module, &search_cache);
    size_t count;
    const struct load_segment *segments = module_segments(module, &count);
    for (size_t i = 0; !search->is_done && i < count; i++) {
        const struct range range = segments[i].range;
        const size_t size = range.end - range.start;
        const uint8_t *code =
            segments[i].executable ? module_bytes(module, range.start, size) : NULL;
        for (size_t at = 0; code && !search->found.function && at < size; at++)
            if (idiom_shifts_stack(code + at, size - at))
                search->found = switch_at(module, range.start + at);
    }
    search->is_done = true;
    return &search->found;
}
