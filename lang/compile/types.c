#include "lang/compile/types.h"

#include "lang/compile/diagnostic.h"

#define NUMBER(kind_, name_, size_, is_signed_)                                                    \
    {                                                                                              \
        .kind = (kind_), .name = (name_), .size = (size_), .alignment = (size_),                   \
        .is_signed = (is_signed_), .is_char = (size_) == 1, .is_complete = true                    \
    }

const struct type type_void = {.kind = TYPE_VOID, .name = "void", .alignment = 1};
const struct type type_char = NUMBER(TYPE_INTEGER, "char", 1, true);
const struct type type_signed_char = NUMBER(TYPE_INTEGER, "signed char", 1, true);
const struct type type_unsigned_char = NUMBER(TYPE_INTEGER, "unsigned char", 1, false);
const struct type type_short = NUMBER(TYPE_INTEGER, "short", 2, true);
const struct type type_unsigned_short = NUMBER(TYPE_INTEGER, "unsigned short", 2, false);
const struct type type_int = NUMBER(TYPE_INTEGER, "int", 4, true);
const struct type type_unsigned = NUMBER(TYPE_INTEGER, "unsigned int", 4, false);
const struct type type_long = NUMBER(TYPE_INTEGER, "long", 8, true);
const struct type type_unsigned_long = NUMBER(TYPE_INTEGER, "unsigned long", 8, false);
const struct type type_long_long = NUMBER(TYPE_INTEGER, "long long", 8, true);
const struct type type_unsigned_long_long = NUMBER(TYPE_INTEGER, "unsigned long long", 8, false);
const struct type type_float = NUMBER(TYPE_FLOAT, "float", 4, true);
const struct type type_double = NUMBER(TYPE_FLOAT, "double", 8, true);
const struct type type_long_double = NUMBER(TYPE_FLOAT, "long double", 16, true);
const struct type type_void_pointer = {
    .kind = TYPE_POINTER, .size = 8, .alignment = 8, .is_complete = true, .element = &type_void};

static const struct type *derive(struct compiler *compiler, const char *at, struct type type)
{
    size_t depth = 0;
    for (const struct type *inner = type.element; inner; inner = inner->element)
        if (++depth > LIMIT_DERIVATIONS)
            fail(compiler, at, "a type may have at most %d levels of pointers and arrays",
                 LIMIT_DERIVATIONS);
    compiler_spend(compiler, at, 1);
    return arena_copy(compiler->arena, &type, sizeof type);
}

const struct type *type_pointer(struct compiler *compiler, const char *at,
                                const struct type *element)
{
    struct type type = type_void_pointer;
    type.element = element;
    return derive(compiler, at, type);
}

const struct type *type_array(struct compiler *compiler, const char *at, const struct type *element,
                              uint64_t count)
{
    type_require_object(compiler, at, element, "an array's element");
    if (count > UINT32_MAX || count * element->size > UINT32_MAX)
        fail(compiler, at, "the array is too large: a type must be under 4 GiB");
    return derive(compiler, at,
                  (struct type){.kind = TYPE_ARRAY,
                                .size = count * element->size,
                                .alignment = element->alignment,
                                .is_complete = count > 0,
                                .element = element,
                                .count = count});
}

const struct type *type_function(struct compiler *compiler, const char *at,
                                 const struct type *result)
{
    return derive(compiler, at,
                  (struct type){.kind = TYPE_FUNCTION, .alignment = 1, .element = result});
}

static const struct type *origin_of(const struct type *type)
{
    return type->origin ? type->origin : type;
}

const struct type *type_alias(struct compiler *compiler, const struct type *type, const char *name)
{
    struct type *alias = arena_copy(compiler->arena, type, sizeof *type);
    alias->name = name;
    alias->origin = origin_of(type);
    if (!type->is_complete && (type_has_members(type) || type->kind == TYPE_ENUM))
        list_push(compiler, &type_as_tagged(type)->early_typedefs, alias);
    return alias;
}

struct tagged_type *type_tagged(struct compiler *compiler, enum type_kind kind,
                                const struct name *name)
{
    const char *word = kind == TYPE_STRUCT ? "struct" : kind == TYPE_UNION ? "union" : "enum";
    const char *text = name ? arena_printf(compiler->arena, "%s %s", word, name->text) : word;
    return compiler_new(compiler, struct tagged_type,
                        .type = {.kind = kind, .name = text, .alignment = 1});
}

struct tagged_type *type_as_tagged(const struct type *type)
{
    return (struct tagged_type *)origin_of(type);
}

static uint64_t member_key(const struct tagged_type *tagged, const struct name *name)
{
    return (uint64_t)tagged->serial << 32 | name->serial;
}

// Indexes the members of `part`, which is at `offset` in the tagged type.
static void index_members(struct compiler *compiler, const char *at,
                          const struct tagged_type *tagged, const struct type *part,
                          uint64_t offset)
{
    compiler_spend(compiler, at, part->count);
    for (size_t i = 0; i < part->count; i++) {
        struct member member = part->members[i];
        member.offset += offset;
        if (!member.name) {
            index_members(compiler, at, tagged, member.type, member.offset);
            continue;
        }
        const uint64_t key = member_key(tagged, name_of(compiler, member.name));
        if (map_get(&compiler->members, key))
            fail(compiler, at, "%s has two members named '%s'", tagged->type.name, member.name);
        map_put(&compiler->members, key, arena_copy(compiler->arena, &member, sizeof member));
    }
}

static void take_layout(struct compiler *compiler, struct type *type, struct type layout)
{
    layout.name = type->name;
    layout.origin = type->origin;
    layout.is_complete = true;
    compiler_set(compiler, *type, layout);
}

void type_complete(struct compiler *compiler, const char *at, struct tagged_type *tagged,
                   const struct type *complete)
{
    tagged->serial = ++compiler->next_serial;
    if (type_has_members(complete))
        index_members(compiler, at, tagged, complete, 0);
    take_layout(compiler, &tagged->type, *complete);
    vector_each(alias, &tagged->early_typedefs)
        take_layout(compiler, *alias, *complete);
}

const struct member *type_member(struct compiler *compiler, const char *at, const struct type *type,
                                 const struct name *name)
{
    if (!type_has_members(type))
        fail(compiler, at, "%s has no members: it is not a struct or union",
             type_text(compiler, type));
    if (!type->is_complete)
        fail(compiler, at, "%s has no definition; declare its members in the script", type->name);
    const struct member *member =
        map_get(&compiler->members, member_key(type_as_tagged(type), name));
    if (!member)
        fail(compiler, at, "'%s' is not a member of %s", name->text, type->name);
    return member;
}

void type_require_object(struct compiler *compiler, const char *at, const struct type *type,
                         const char *what)
{
    if (type->kind == TYPE_VOID)
        fail(compiler, at, "%s cannot be void", what);
    if (type->kind == TYPE_FUNCTION)
        fail(compiler, at, "%s cannot be a function", what);
    if (!type->is_complete && type->kind == TYPE_ARRAY)
        fail(compiler, at, "%s cannot be an array with no size and no key types", what);
    if (!type->is_complete)
        fail(compiler, at, "%s cannot have the incomplete type %s", what, type->name);
}

const char *type_text(struct compiler *compiler, const struct type *type)
{
    SCOPED_TEXT struct text text = {0};
    type_spell(type, &text);
    return arena_copy_string(compiler->arena, text_string(&text));
}

bool types_match(const struct type *a, const struct type *b)
{
    if (type_is_integer(a) && type_is_integer(b))
        return a->size == b->size && a->is_signed == b->is_signed;
    if (a->kind != b->kind)
        return false;
    if (a->element)
        return a->count == b->count && types_match(a->element, b->element);
    return origin_of(a) == origin_of(b);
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
