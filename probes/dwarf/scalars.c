#include "probes/dwarf/scalars.h"

#include <dwarf.h>

#define NUMBER(kind_, name_, size_, is_signed_)                                                    \
    {                                                                                              \
        .kind = (kind_), .name = (name_), .size = (size_), .alignment = (size_),                   \
        .is_signed = (is_signed_), .is_char = (size_) == 1, .is_complete = true                    \
    }

const struct type scalar_void = {.kind = TYPE_VOID, .name = "void", .alignment = 1};
const struct type scalar_double = NUMBER(TYPE_FLOAT, "double", 8, true);
static const struct type scalar_float = NUMBER(TYPE_FLOAT, "float", 4, true);

const struct type *scalar_integer(uint64_t size, bool is_signed)
{
    static const struct type integers[] = {
        NUMBER(TYPE_INTEGER, "char", 1, true),  NUMBER(TYPE_INTEGER, "unsigned char", 1, false),
        NUMBER(TYPE_INTEGER, "short", 2, true), NUMBER(TYPE_INTEGER, "unsigned short", 2, false),
        NUMBER(TYPE_INTEGER, "int", 4, true),   NUMBER(TYPE_INTEGER, "unsigned int", 4, false),
        NUMBER(TYPE_INTEGER, "long", 8, true),  NUMBER(TYPE_INTEGER, "unsigned long", 8, false),
    };
    for (size_t i = 0; i < COUNT_OF(integers); i++)
        if (integers[i].size == size && integers[i].is_signed == is_signed)
            return &integers[i];
    return NULL;
}

static const struct type *scalar_real(uint64_t size)
{
    return size == scalar_float.size    ? &scalar_float
           : size == scalar_double.size ? &scalar_double
                                        : NULL;
}

struct type scalar_array(const struct type *element, uint64_t count)
{
    return (struct type){.kind = TYPE_ARRAY,
                         .size = count * element->size,
                         .alignment = element->alignment,
                         .is_complete = count > 0,
                         .element = element,
                         .count = count};
}

struct type scalar_pointer(const struct type *element)
{
    return (struct type){.kind = TYPE_POINTER,
                         .size = sizeof(uint64_t),
                         .alignment = sizeof(uint64_t),
                         .is_complete = true,
                         .element = element};
}

static struct type wrap(struct arena *arena, const char *name, const struct member *members,
                        size_t count)
{
    const struct member *last = &members[count - 1];
    return (struct type){.kind = TYPE_STRUCT,
                         .name = name,
                         .size = last->offset + last->type->size,
                         .alignment = last->type->alignment,
                         .is_complete = true,
                         .count = count,
                         .members = arena_copy(arena, members, count * sizeof *members)};
}

struct type scalar_opaque(struct arena *arena, const char *name, uint64_t size)
{
    const struct type bytes = scalar_array(scalar_integer(1, false), size);
    const struct member member = {.name = "bytes", .type = arena_copy(arena, &bytes, sizeof bytes)};
    return wrap(arena, name, &member, 1);
}

static struct type wrap_pair(struct arena *arena, const char *name, struct member first,
                             struct member second)
{
    second.offset = first.type->size;
    return wrap(arena, name, (struct member[]){first, second}, 2);
}

static const struct type *find_plain(uint64_t encoding, uint64_t size)
{
    switch (encoding) {
    case DW_ATE_signed:
    case DW_ATE_signed_char:
        return scalar_integer(size, true);
    case DW_ATE_unsigned:
    case DW_ATE_unsigned_char:
    case DW_ATE_boolean:
    case DW_ATE_address:
    case DW_ATE_UTF:
        return scalar_integer(size, false);
    case DW_ATE_float:
        return scalar_real(size);
    default:
        return NULL;
    }
}

struct type scalar_base(struct arena *arena, const char *name, uint64_t encoding, uint64_t size)
{
    const struct type *plain = find_plain(encoding, size);
    if (plain) {
        struct type type = *plain;
        type.name = name;
        type.is_char &= encoding != DW_ATE_boolean;
        return type;
    }
    if (size == 16 && (encoding == DW_ATE_signed || encoding == DW_ATE_unsigned))
        return wrap_pair(arena, name,
                         (struct member){.name = "low", .type = scalar_integer(8, false)},
                         (struct member){.name = "high", .type = find_plain(encoding, 8)});
    const struct type *part = size % 2 ? NULL : scalar_real(size / 2);
    if (encoding == DW_ATE_complex_float && part)
        return wrap_pair(arena, name, (struct member){.name = "real", .type = part},
                         (struct member){.name = "imag", .type = part});
    return scalar_opaque(arena, name, size);
}
