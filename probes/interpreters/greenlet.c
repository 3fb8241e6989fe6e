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

// The only variable that it loads, or 0.
static uint64_t only_variable(struct module *module, const struct flow *flow)
{
    uint64_t variable = 0;
    vector_each(each, &flow->instructions) {
        const struct effect_place to = module_effect_of(module, each).to;
        if (to.kind != PLACE_REGISTER || to.number >= REG_COUNT ||
            !idiom_loads(each, in_reg(register_of_number(to.number))))
            continue;
        if (variable && variable != each->target)
            return 0;
        variable = each->target;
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
