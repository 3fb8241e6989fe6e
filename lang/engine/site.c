#include "lang/engine/site.h"

#include "lang/runtime/hooks.h"

#include <string.h>

static void *append_zeros(site_bytes *bytes, size_t size)
{
    vector_reserve(bytes, bytes->count + size);
    bytes->count += size;
    return memset(bytes->items + bytes->count - size, 0, size);
}

static void append_probes(site_bytes *bytes, struct probe_list probes)
{
    for (size_t i = 0; i < probes.count; i++)
        memcpy(append_zeros(bytes, sizeof(uint32_t)), &probes.items[i]->id, sizeof(uint32_t));
}

// Field by field, so that no padding makes two encodings of one hook differ.
static void append_jump(site_bytes *bytes, const struct hook *hook)
{
    struct site_jump *jump =
        append_zeros(bytes, sizeof *jump + hook->own_count * sizeof *hook->own);
    jump->destination = hook->destination;
    jump->own_count = hook->own_count;
    for (size_t i = 0; i < hook->own_count; i++)
        jump->own[i] = hook->own[i];
}

void site_encode(site_bytes *bytes, const struct hook *hook)
{
    const unsigned needs = probe_list_needs(hook->fired) | probe_list_needs(hook->returns);
    bytes->count = 0;
    *(struct site *)append_zeros(bytes, sizeof(struct site)) = (struct site){
        .kind = hook->kind,
        .convention = hook->convention,
        .route = hook->route,
        .role = site_role_for(needs),
        .framed = hook->framed,
        .may_loop = hook->may_loop,
        .fired_count = hook->fired.count,
        .return_count = hook->returns.count,
        .address = hook->address,
        .offset = hook->offset,
    };
    append_probes(bytes, hook->fired);
    append_probes(bytes, hook->returns);
    if (hook->kind == HOOK_TAIL && hook->route == ROUTE_UNKNOWN)
        append_jump(bytes, hook);
}
