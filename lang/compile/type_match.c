// Comparing types. Each unit and module of a target has its own copy of a struct.
#include "lang/compile/types.h"

#include <string.h>

// Bounds the walk over a target's types, which may be damaged.
enum { MEMBERS_COMPARED = 1 << 16 };

bool names_equal(const char *a, const char *b)
{
    return a == b || (a && b && strcmp(a, b) == 0);
}

static bool match(const struct type *a, const struct type *b, size_t *budget, unsigned depth,
                  bool by_name);

// What a member points to is compared by name alone, which is what ends a cycle.
static bool layouts_agree(const struct type *a, const struct type *b, size_t *budget,
                          unsigned depth)
{
    if (a->size != b->size || a->count != b->count || a->count > *budget)
        return false;
    *budget -= a->count;
    for (size_t i = 0; i < a->count; i++) {
        const struct member *x = &a->members[i], *y = &b->members[i];
        if (!names_equal(x->name, y->name) || x->offset != y->offset ||
            x->bit_offset != y->bit_offset || x->bit_width != y->bit_width ||
            !match(x->type, y->type, budget, depth + 1, x->type->kind == TYPE_POINTER))
            return false;
    }
    return true;
}

static bool match(const struct type *a, const struct type *b, size_t *budget, unsigned depth,
                  bool by_name)
{
    if (type_is_integer(a) && type_is_integer(b))
        return a->size == b->size && a->is_signed == b->is_signed;
    if (a->kind != b->kind || depth > 2 * LIMIT_DERIVATIONS)
        return false;
    if (a->element && b->element)
        return a->count == b->count && match(a->element, b->element, budget, depth + 1, by_name);
    if (!type_has_members(a))
        return a->size == b->size;
    a = type_origin(a);
    b = type_origin(b);
    if (a == b || (a->is_declared && b->is_declared) || !names_equal(a->name, b->name))
        return a == b;
    return by_name || !a->is_complete || !b->is_complete || layouts_agree(a, b, budget, depth);
}

bool types_match(const struct type *a, const struct type *b)
{
    return match(a, b, &(size_t){MEMBERS_COMPARED}, 0, false);
}

static bool is_tagged(const struct type *type)
{
    return (type_has_members(type) && !type->role) || type->kind == TYPE_ENUM;
}

bool types_identical(const struct type *a, const struct type *b)
{
    for (unsigned depth = 0; a && b && a != b && depth < LIMIT_DERIVATIONS; depth++) {
        if (a->kind != b->kind || a->size != b->size || a->count != b->count ||
            a->is_signed != b->is_signed || a->is_char != b->is_char ||
            !names_equal(a->name, b->name) || (is_tagged(a) && type_origin(a) != type_origin(b)))
            return false;
        a = a->element;
        b = b->element;
    }
    return a == b;
}

uint64_t type_hash(const struct type *type)
{
    for (unsigned depth = 0; type->element && depth < LIMIT_DERIVATIONS; depth++)
        type = type->element;
    return is_tagged(type) ? (uintptr_t)type_origin(type) : type->size;
}

bool types_point_alike(const struct type *a, const struct type *b)
{
    return a->element->kind == TYPE_VOID || b->element->kind == TYPE_VOID ||
           (type_is_text(a) && type_is_text(b)) || types_match(a->element, b->element);
}

bool type_holds(const struct type *outer, const struct type *inner)
{
    if (outer->is_signed == inner->is_signed)
        return outer->size >= inner->size;
    return outer->is_signed && outer->size > inner->size;
}
