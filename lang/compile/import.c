#include "lang/compile/import.h"

#include <string.h>

const struct environment *import_environment(struct compiler *compiler)
{
    compiler->has_asked_environment = true;
    return compiler->environment;
}

static const struct type *find_type(struct compiler *compiler, const char *name)
{
    const struct environment *environment = import_environment(compiler);
    return environment ? environment->find_type(environment->context, name) : NULL;
}

// As in C++, a tag will do for a typedef.
bool import_typedef(struct compiler *compiler, struct name *name)
{
    static const char *const prefixes[] = {"", "struct ", "union ", "enum "};
    if (name->symbols[SCOPE_GLOBAL] || name->is_assigned)
        return false;
    const struct type *type = NULL;
    for (size_t i = 0; !type && i < COUNT_OF(prefixes); i++)
        type = find_type(compiler, arena_printf(compiler->arena, "%s%s", prefixes[i], name->text));
    if (type)
        compiler_set(compiler, name->symbols[SCOPE_GLOBAL],
                     compiler_new(compiler, struct symbol, .kind = SYMBOL_TYPE,
                                  .owner = OWNER_ADDITION, .type = type));
    return type;
}

const struct type *import_definition(struct compiler *compiler, const struct type *type)
{
    if (type->is_complete || !(type_has_members(type) || type->kind == TYPE_ENUM))
        return type;
    struct tagged_type *tagged = type_as_tagged(type);
    const char *name = type_origin(type)->name;
    if (!name || (tagged && tagged->is_being_defined))
        return type;
    const struct type *definition = find_type(compiler, name);
    if (!definition || !definition->is_complete || definition->kind != type->kind)
        return type;
    if (!tagged)
        return definition;
    type_adopt(compiler, tagged, definition);
    return type;
}

const struct expression *import_enumerator(struct compiler *compiler, const char *at,
                                           const struct name *name)
{
    const bool has_capital = strpbrk(name->text, "ABCDEFGHIJKLMNOPQRSTUVWXYZ");
    if (name->is_assigned || !(has_capital || compiler->has_asked_environment))
        return NULL;
    const struct environment *environment = import_environment(compiler);
    int64_t value;
    if (!environment || !environment->find_enumerator(environment->context, name->text, &value))
        return NULL;
    return make_constant(compiler, at, value == (int32_t)value ? &type_int : &type_long, value);
}
