#include "lang/compile/compiler.h"

#include "lang/compile/diagnostic.h"

#include <string.h>

struct change {
    void *place;
    const void *before;
    size_t size;
};

void compiler_remember(struct compiler *compiler, void *place, size_t size)
{
    list_push(compiler, &compiler->attempt->changes,
              (struct change){place, arena_copy(compiler->arena, place, size), size});
}

void compiler_undo(struct compiler *compiler)
{
    struct attempt *attempt = compiler->attempt;
    while (attempt->changes.count) {
        const struct change *change = &attempt->changes.items[--attempt->changes.count];
        memcpy(change->place, change->before, change->size);
    }
}

void compiler_spend(struct compiler *compiler, const char *at, size_t work)
{
    compiler->attempt->work += work;
    if (compiler->attempt->work > LIMIT_WORK)
        fail(compiler, at, "the program is too large: with inlines expanded, the limit is %d steps",
             LIMIT_WORK);
}

void *list_grow(struct compiler *compiler, void *items, size_t *capacity, size_t wanted,
                size_t item_size)
{
    if (items && wanted <= *capacity)
        return items;
    const size_t old_size = *capacity * item_size;
    *capacity = max_u64(max_u64(wanted, 2), *capacity * 2);
    void *grown = arena_allocate(compiler->arena, *capacity * item_size);
    return items ? memcpy(grown, items, old_size) : grown;
}
