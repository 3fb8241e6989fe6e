#include "probes/context/globals.h"

#include "probes/context/locals.h"
#include "probes/dwarf/names.h"
#include "probes/dwarf/types.h"
#include "probes/elf/cpu.h"
#include "probes/locations/variable.h"
#include "probes/module/contents.h"
#include "probes/module/demangle.h"
#include "probes/search/search.h"

#include <string.h>

struct global_lookup {
    const struct probe_context *context;
    const char *name;
    loaded_module_vector modules;
    struct target_value *value;
    struct error *error;
};

void globals_order_modules(struct module_list modules, const struct loaded_module *first,
                           loaded_module_vector *ordered)
{
    if (first)
        vector_push(ordered, first);
    for (int wants_executable = 1; wants_executable >= 0; wants_executable--)
        vector_each(loaded, &modules)
            if (loaded->is_executable == wants_executable &&
                !(first && first->module == loaded->module))
                vector_push(ordered, loaded);
}

static const struct elf_symbol *data_symbol(struct module *module, const char *name)
{
    const struct elf_symbol *symbol = symbols_find(module_symbols(module), name);
    return symbol && symbol->type != STT_FUNC && symbol->type != STT_GNU_IFUNC ? symbol : NULL;
}

// The address of the executable's copy of a library's variable, or NULL.
static const struct term *find_copy(const struct probe_context *context, const char *name)
{
    vector_each(loaded, &context->modules) {
        const struct elf_symbol *copy =
            loaded->is_executable ? data_symbol(loaded->module, name) : NULL;
        if (copy &&
            relocations_type_at(module_relocations(loaded->module), copy->value) == RELOCATION_COPY)
            return term_constant(context->arena, loaded->bias + copy->value);
    }
    return NULL;
}

// The address that the library's own code would use, which the loader may have bound elsewhere.
static const struct term *find_binding(struct arena *arena, const struct loaded_module *loaded,
                                       uint64_t address)
{
    const Elf64_Rela *slot =
        vector_find(each, &module_relocations(loaded->module)->all,
                    ELF64_R_TYPE(each->r_info) == RELOCATION_GLOBAL &&
                        relocation_names_own(each, &loaded->module->file, address));
    return slot ? term_load(arena, term_constant(arena, loaded->bias + slot->r_offset),
                            sizeof(uint64_t))
                : NULL;
}

// A library's exported variable is unused if the executable has copied or replaced it. This moves
// the value, which is the module's own variable, to the copy that is in use.
static void follow_binding(const struct probe_context *context, const struct loaded_module *loaded,
                           const char *name, struct target_value *value)
{
    const struct fragment *own = value->fragments;
    if (loaded->is_executable || value->fragment_count != 1 || own->kind != FRAGMENT_IN_MEMORY ||
        own->term->kind != TERM_CONSTANT)
        return;
    const uint64_t address = own->term->value - loaded->bias;
    const struct elf_symbol *symbol = data_symbol(loaded->module, name);
    const struct term *live = symbol && symbol->binding != STB_LOCAL && symbol->value == address
                                  ? find_copy(context, name)
                                  : NULL;
    live = live ? live : find_binding(context->arena, loaded, address);
    if (live)
        value_set_whole(context->arena, value, FRAGMENT_IN_MEMORY, live);
}

// From the worst to the best.
enum scope_rank {
    RANK_NONE,
    RANK_OTHER_FUNCTION,
    RANK_NESTED,
    RANK_OTHER_FILE,
    RANK_EXTERNAL,
    RANK_OWN_FILE,
    RANK_OWN_FUNCTION
};

static bool is_within(Dwarf_Die *function, Dwarf_Die *variable)
{
    Dwarf_Die origin = die_origin(function), declared = die_origin(variable);
    die_each_below(walk, &origin) {
        if (walk.die->addr == declared.addr)
            return true;
        walk.descends = walk.tag == DW_TAG_lexical_block;
    }
    return false;
}

static enum scope_rank rank_of(struct named *named, Dwarf_Die *function)
{
    Dwarf_Die declared = die_origin(&named->die);
    if (!variable_exists(&named->die))
        return RANK_NONE;
    if (function && is_within(function, &named->die))
        return RANK_OWN_FUNCTION;
    if (named->is_in_function)
        return RANK_OTHER_FUNCTION;
    if (function && !named->enclosure && die_origin(function).cu == declared.cu)
        return RANK_OWN_FILE;
    if (named->enclosure)
        return RANK_NESTED;
    return die_flag(&named->die, DW_AT_external) ? RANK_EXTERNAL : RANK_OTHER_FILE;
}

static bool read_definition(const struct global_lookup *lookup, const struct loaded_module *loaded,
                            Dwarf_Die *variable, struct target_value *value)
{
    const struct site site = {
        .info = info_of(loaded->module), .loaded = loaded, .arena = lookup->context->arena};
    return variable_read(&site, variable, value, lookup->error);
}

static const char *file_of(Dwarf_Die *variable)
{
    Dwarf_Die origin = die_origin(variable), unit = die_unit(&origin);
    return die_name(&unit) ? die_name(&unit) : "a file with no name";
}

static bool check_unique(const struct global_lookup *lookup, const struct loaded_module *loaded,
                         struct named *best, Dwarf_Die *function)
{
    const enum scope_rank rank = rank_of(best, function);
    for (struct named *other = best->next; other; other = other->next) {
        struct target_value value;
        if (rank_of(other, function) == rank &&
            read_definition(lookup, loaded, &other->die, &value) && value.fragment_count &&
            lookup->value->fragment_count &&
            !term_equals(value.fragments->term, lookup->value->fragments->term))
            return error_set(lookup->error,
                             "%s has more than one '%s', in %s and %s; read it from a probe in "
                             "the file or function that has the one you want",
                             module_name(loaded->module), lookup->name, file_of(&best->die),
                             file_of(&other->die));
    }
    return true;
}

static bool demangles_to(const char *symbol, const char *name)
{
    SCOPED_TEXT struct text full = {0};
    return demangle(symbol, DEMANGLED_NAME, &full) && strcmp(text_string(&full), name) == 0;
}

// For a name such as ns::count, the symbol leads from the declaration to the definition.
static struct named *find_entries(struct debug_info *info, const char *name)
{
    struct named *all = names_find(info, NAMES_VARIABLE, names_unqualified(name));
    if (names_unqualified(name) == name)
        return all;
    for (struct named *named = all; named; named = named->next) {
        const char *symbol = die_linkage_name(&named->die);
        if (symbol && (names_is_within(named, name) || demangles_to(symbol, name)))
            return names_find(info, NAMES_VARIABLE, symbol);
    }
    return names_find(info, NAMES_VARIABLE, name);
}

// This and the next two give ANSWER_USUAL if the module has no such variable.
static enum answer find_described(const struct global_lookup *lookup,
                                  const struct loaded_module *loaded)
{
    const struct probe_context *context = lookup->context;
    struct named *best = NULL, *all = find_entries(info_of(loaded->module), lookup->name);
    Dwarf_Die *function =
        all && context->point && context->point->function && loaded == context->loaded
            ? locals_function(context)
            : NULL;
    enum scope_rank best_rank = RANK_NONE;
    for (struct named *named = all; named; named = named->next) {
        const enum scope_rank rank = rank_of(named, function);
        best = rank > best_rank ? named : best;
        best_rank = max_u64(rank, best_rank);
    }
    if (!best)
        return ANSWER_USUAL;
    if (!read_definition(lookup, loaded, &best->die, lookup->value) ||
        !check_unique(lookup, loaded, best, function))
        return ANSWER_ABSENT;
    const char *symbol = die_linkage_name(&best->die);
    follow_binding(lookup->context, loaded, symbol ? symbol : lookup->name, lookup->value);
    return ANSWER_FOUND;
}

// A module that only uses a variable may still have its type.
static const struct type *find_declared_type(const struct global_lookup *lookup, uint64_t size)
{
    vector_each(loaded, &lookup->modules) {
        struct debug_info *info = info_of((*loaded)->module);
        for (struct named *named = names_find(info, NAMES_VARIABLE, lookup->name); named;
             named = named->next) {
            const struct type *type = types_of(info, &named->die);
            if (type && type->is_complete && type->size == size && !named->enclosure &&
                die_flag(&named->die, DW_AT_external))
                return type;
        }
    }
    return NULL;
}

static const struct type *type_for_symbol(const struct global_lookup *lookup,
                                          const struct elf_symbol *symbol)
{
    const struct type *type = find_declared_type(lookup, symbol->size);
    type = type ? type : scalar_integer(symbol->size, true);
    if (type)
        return type;
    const struct type bytes =
        scalar_array(scalar_integer(1, true), min_u64(symbol->size, UINT32_MAX));
    return arena_copy(lookup->context->arena, &bytes, sizeof bytes);
}

static bool has_namesake(struct module *module, const struct elf_symbol *symbol)
{
    const struct symbols *symbols = module_symbols(module);
    return vector_find(other, &symbols->all,
                       other->value != symbol->value && strcmp(other->name, symbol->name) == 0);
}

static enum answer find_symbol(const struct global_lookup *lookup,
                               const struct loaded_module *loaded)
{
    struct arena *arena = lookup->context->arena;
    const struct elf_symbol *symbol = data_symbol(loaded->module, lookup->name);
    if (!symbol)
        return ANSWER_USUAL;
    const struct term *address = symbol->type == STT_TLS
                                     ? machine_thread_variable(arena, loaded, symbol->value)
                                     : term_constant(arena, loaded->bias + symbol->value);
    if (!address || (symbol->binding == STB_LOCAL && has_namesake(loaded->module, symbol)))
        return answer_for(error_set(
            lookup->error, "'%s' %s", lookup->name,
            address ? "is the name of several static variables, and only debug information "
                      "could tell them apart; build with -g"
                    : NO_THREAD_BLOCK));
    *lookup->value =
        (struct target_value){.name = symbol->name, .type = type_for_symbol(lookup, symbol)};
    value_set_whole(arena, lookup->value, FRAGMENT_IN_MEMORY, address);
    follow_binding(lookup->context, loaded, lookup->name, lookup->value);
    return ANSWER_FOUND;
}

// A definition with no location is of a variable that the compiler removed.
static enum answer find_removed(const struct global_lookup *lookup,
                                const struct loaded_module *loaded)
{
    for (struct named *named = names_find(info_of(loaded->module), NAMES_VARIABLE, lookup->name);
         named; named = named->next)
        if (!die_is_declaration(&named->die) && !die_flag(&named->die, DW_AT_external))
            return answer_for(error_set(lookup->error, "'%s' of %s is optimised out", lookup->name,
                                        file_of(&named->die)));
    return ANSWER_USUAL;
}

static bool explain_unknown(const struct global_lookup *lookup, const char *module)
{
    if (!lookup->modules.count)
        return module ? error_set(lookup->error, "the process has not loaded '%s'", module)
                      : error_set(lookup->error, "`%s needs a process; give one with -p or -c",
                                  lookup->name);
    struct debug_info *info = info_of(lookup->modules.items[0]->module);
    const char *bare = names_unqualified(lookup->name);
    const char *nearest = bare != lookup->name && names_find(info, NAMES_VARIABLE, bare)
                              ? bare
                              : names_nearest(info, NAMES_VARIABLE, lookup->name);
    error_set(lookup->error, nearest ? "; did you mean %s?" : "%s", nearest ? nearest : "");
    if (!info->dwarf || info->damage) {
        info_explain_absence(info, "its variables", lookup->error);
        error_prefix(lookup->error, ", and ");
    }
    return error_prefix(lookup->error, "%s has no variable '%s'", module ? module : "the process",
                        lookup->name);
}

enum answer globals_find(const struct probe_context *context, const struct value_query *query,
                         struct target_value *value, struct error *error)
{
    SCOPED_VECTOR loaded_module_vector all = {0}, named = {0};
    globals_order_modules(context->modules, context->loaded, &all);
    vector_each(loaded, &all)
        if (!query->module || search_module(*loaded, query->module))
            vector_push(&named, *loaded);
    const struct global_lookup lookup = {context, query->name, named, value, error};
    vector_each(loaded, &named) {
        enum answer answer = find_described(&lookup, *loaded);
        if (answer == ANSWER_USUAL)
            answer = find_symbol(&lookup, *loaded);
        if (answer == ANSWER_USUAL)
            answer = find_removed(&lookup, *loaded);
        if (answer != ANSWER_USUAL)
            return answer;
    }
    return answer_for(explain_unknown(&lookup, query->module));
}

static bool find_fixed_address(Dwarf_Die *variable, Dwarf_Addr *address)
{
    Dwarf_Attribute location, indexed;
    Dwarf_Op *operations;
    size_t count;
    if (!dwarf_attr(variable, DW_AT_location, &location) ||
        dwarf_getlocation(&location, &operations, &count) != 0 || count != 1)
        return false;
    *address = operations->number;
    return operations->atom == DW_OP_addr ||
           (operations->atom == DW_OP_addrx &&
            dwarf_getlocation_attr(&location, operations, &indexed) == 0 &&
            dwarf_formaddr(&indexed, address) == 0);
}

void globals_each_in_unit(const struct probe_context *context,
                          void (*visit)(void *visitor, const struct type *type, uint64_t address),
                          void *visitor)
{
    enum { MOST_ENTRIES = 20000 };
    SCOPED_VECTOR die_vector scopes = {0};
    Dwarf_Die *function = locals_function(context), die;
    if (function && die_language(function) != LANGUAGE_C && dwarf_diecu(function, &die, NULL, NULL))
        vector_push(&scopes, die);
    for (size_t i = 0, seen = 0; i < scopes.count; i++) {
        for (int end = dwarf_child(&scopes.items[i], &die); !end && seen++ < MOST_ENTRIES;
             end = dwarf_siblingof(&die, &die)) {
            Dwarf_Addr address;
            const struct type *type;
            if (dwarf_tag(&die) == DW_TAG_namespace)
                vector_push(&scopes, die);
            else if (dwarf_tag(&die) == DW_TAG_variable && find_fixed_address(&die, &address) &&
                     address && (type = types_of(info_of(context->loaded->module), &die)))
                visit(visitor, type, context->loaded->bias + address);
        }
    }
}
