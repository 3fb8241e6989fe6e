#include "tests/unit/support/flows.h"

#include <string.h>

struct module *self, *stripped;

int flows_open(void **state)
{
    (void)state;
    self = binary_open(SELF);
    stripped = binary_open_stripped(SELF);
    return 0;
}

int flows_close(void **state)
{
    (void)state;
    module_close(self);
    module_close(stripped);
    return 0;
}

const struct flow *flow_of(struct module *module, const char *name)
{
    const struct function *function = module_function_at(module, binary_address(self, name));
    assert_non_null(function);
    assert_int_equal(function->range.start, binary_address(self, name));
    return module_flow(module, function);
}

static void describe(const struct flow *flow, struct text *text)
{
    static const char *const kinds[] = {"return", "tail", "indirect", "loop"};
    static const char *const edges[] = {"", "-taken", "-after"};
    vector_each(part, &flow->parts) {
        text_append_string(text, part == flow->parts.items ? "" : "| ");
        vector_each(exit, &flow->exits)
            if (range_contains(*part, exit->address))
                text_printf(text, "%s%s ", kinds[exit->kind], edges[exit->edge]);
    }
    text_truncate(text, text->length ? text->length - 1 : 0);
}

void flow_expect_exits(struct module *module, const char *name, const char *exits)
{
    SCOPED_TEXT struct text found = {0};
    const struct flow *flow = flow_of(module, name);
    describe(flow, &found);
    if (flow->incomplete || flow->is_opaque || strcmp(text_string(&found), exits) != 0)
        fail_msg("%s has \"%s\" (%s)", name, text_string(&found),
                 flow->incomplete
                     ?: flow->is_opaque ? "opaque"
                                        : "complete");
}
