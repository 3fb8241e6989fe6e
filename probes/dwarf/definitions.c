#include "probes/dwarf/definitions.h"

#include "base/text.h"
#include "probes/dwarf/layout.h"
#include "probes/dwarf/names.h"
#include "probes/dwarf/types.h"

#include <string.h>

// A typedef for a struct that its unit only declares says nothing against any other.
static void add(struct definitions *definitions, struct debug_info *info, Dwarf_Die *die)
{
    Dwarf_Die type = *die;
    if (dwarf_tag(die) == DW_TAG_typedef && !die_bare_type(die, &type))
        type = *die;
    const bool is_opaque = die_is_declaration(&type);
    if (definitions->info &&
        (is_opaque || definitions->rival.addr || die->addr == definitions->first.addr))
        return;
    const uint64_t layout =
        definitions->is_enumerator ? die_number(die, DW_AT_const_value, 0) : layout_hash(&type);
    if (!definitions->info || definitions->is_opaque) {
        definitions->info = info;
        definitions->first = *die;
        definitions->layout = layout;
        definitions->is_opaque = is_opaque;
    } else if (layout != definitions->layout) {
        definitions->rival = *die;
    }
}

// Those at the top level of a file hide any that are within something.
static bool add_all(struct definitions *definitions, struct debug_info *info, const Dwarf_CU *unit,
                    struct named *all, bool allows_c)
{
    bool is_found = false;
    for (int is_nested = 0; is_nested <= 1 && !is_found; is_nested++) {
        for (struct named *named = all; named; named = named->next) {
            if ((named->enclosure != 0) != is_nested || (unit && named->die.cu != unit) ||
                (!allows_c && die_language(&named->die) == LANGUAGE_C))
                continue;
            add(definitions, info, &named->die);
            is_found = true;
        }
    }
    return is_found;
}

bool definitions_gather(struct definitions *definitions, struct debug_info *info,
                        const Dwarf_CU *unit)
{
    static const char *const keywords[] = {
        [NAMES_STRUCT] = "struct ", [NAMES_UNION] = "union ", [NAMES_ENUM] = "enum "};
    const char *name = definitions->name;
    if (definitions->is_enumerator)
        return add_all(definitions, info, unit, names_find(info, NAMES_ENUMERATOR, name), true);
    for (size_t space = 0; space < COUNT_OF(keywords); space++)
        if (string_starts_with(name, keywords[space]))
            return add_all(definitions, info, unit,
                           names_find(info, space, name + strlen(keywords[space])), true);
    bool is_found = add_all(definitions, info, unit, names_find(info, NAMES_TYPEDEF, name), true);
    // Outside C, a tag is a type's name by itself.
    for (size_t space = 0; !is_found && space < COUNT_OF(keywords); space++)
        is_found = add_all(definitions, info, unit, names_find(info, space, name), false);
    return is_found;
}

static const char *file_of(Dwarf_Die *die)
{
    Dwarf_Die unit = die_unit(die);
    const char *file = die_name(&unit) ? die_name(&unit) : die_file(die);
    return file ? file : "a file with no name";
}

static bool is_settled(struct definitions *definitions, struct error *error)
{
    if (!definitions->rival.addr)
        return definitions->info != NULL;
    return error_set(
        error,
        "%s has different definitions, in %s and %s, and no probe settles which is meant; %s",
        definitions->name, file_of(&definitions->first), file_of(&definitions->rival),
        definitions->is_enumerator
            ? "write its value"
            : "use args.NAME or locals.NAME, or declare the type in the script");
}

const struct type *definitions_choose(struct definitions *definitions, struct error *error)
{
    return is_settled(definitions, error) ? types_convert(definitions->info, &definitions->first)
                                          : NULL;
}

bool definitions_choose_value(struct definitions *definitions, int64_t *value, struct error *error)
{
    *value = (int64_t)definitions->layout;
    return is_settled(definitions, error);
}
