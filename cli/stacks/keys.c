#include "cli/stacks/keys.h"

void profile_add_key(struct profile *profile, struct namer *namer, const struct field *stack,
                     enum name_detail detail, const char *if_empty, const int64_t *values)
{
    SCOPED_VECTOR frame_name_vector names = {0};
    SCOPED_VECTOR VECTOR(struct profile_frame) frames = {0};
    namer_name_stack(namer, stack->bytes, stack->size, detail, &names);
    vector_each(name, &names)
        vector_push(&frames, {name->function, name->module, name->file, name->line});
    if (!frames.count)
        vector_push(&frames, {.function = if_empty});
    profile_add(profile, frames.items, frames.count, values);
}
