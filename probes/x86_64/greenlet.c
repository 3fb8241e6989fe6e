#include "probes/interpreters/greenlet.h"

#include "base/text.h"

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

enum { REX_W = 0x48, REX_R = 0x04, ADD = 0x01, LOAD = 0x8b, SHIFT_LENGTH = 6 };

// add %REG, %rsp; add %REG, %rbp
static bool shifts_stack(const uint8_t *code)
{
    return (code[0] & ~REX_R) == REX_W && code[1] == ADD && (code[2] & 0xc7) == 0xc4 &&
           code[3] == code[0] && code[4] == ADD && code[5] == code[2] + 1;
}

// The only variable that it loads, or 0.
static uint64_t only_variable(const struct flow *flow)
{
    uint64_t variable = 0;
    vector_each(each, &flow->instructions) {
        if (!each->relative_at || (each->bytes[0] & ~REX_R) != REX_W || each->bytes[1] != LOAD)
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
    if (!flow || flow->incomplete || !flow_instruction_at(flow, address) || !only_variable(flow) ||
        vector_find(exit, &flow->exits, exit->kind != EXIT_RETURN))
        return (struct greenlet_switch){0};
    return (struct greenlet_switch){function, only_variable(flow)};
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
        for (size_t at = 0; code && !search->found.function && at + SHIFT_LENGTH <= size; at++)
            if (shifts_stack(code + at))
                search->found = switch_at(module, range.start + at);
    }
    search->is_done = true;
    return &search->found;
}
