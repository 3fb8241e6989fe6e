#include "probes/dwarf/call.h"

#include "base/text.h"
#include "probes/dwarf/types.h"
#include "probes/dwarf/variable.h"
#include "probes/elf/x86_64/machine.h"

#include <string.h>

enum { PARAMETER_LIMIT = 1024 };

// Go lists its results among the parameters.
static bool is_go_result(Dwarf_Die *parameter)
{
    return die_flag(parameter, DW_AT_variable_parameter);
}

static bool collect_parameter(void *context, Dwarf_Die *path, size_t depth)
{
    die_vector *parameters = context;
    const int tag = dwarf_tag(&path[depth]);
    if (tag == DW_TAG_formal_parameter && !is_go_result(&path[depth]) &&
        parameters->count < PARAMETER_LIMIT)
        vector_push(parameters, path[depth]);
    return tag == DW_TAG_GNU_formal_parameter_pack;
}

static Dwarf_Die *find_copy(const die_vector *copies, const Dwarf_Die *declared)
{
    vector_each(copy, copies)
        if (die_origin(copy).addr == declared->addr)
            return copy;
    return NULL;
}

void call_parameters(Dwarf_Die *function, die_vector *parameters)
{
    SCOPED_VECTOR die_vector own = {0}, declared = {0};
    Dwarf_Die origin = die_origin(function);
    die_walk(function, collect_parameter, &own);
    die_walk(&origin, collect_parameter, &declared);
    size_t matched = 0;
    vector_each(parameter, &declared) {
        const Dwarf_Die *copy = find_copy(&own, parameter);
        matched += copy != NULL;
        // gcc declares these for a constructor, and each of its variants takes only what it needs.
        if (copy ||
            !(die_is_named(parameter, "__in_chrg") || die_is_named(parameter, "__vtt_parm")))
            vector_push(parameters, copy ? *copy : *parameter);
    }
    if (matched == own.count || own.count < parameters->count)
        return;
    parameters->count = 0;
    vector_each(parameter, &own)
        vector_push(parameters, *parameter);
}

bool call_is_optimised_by_llvm(Dwarf_Die *function)
{
    return !die_is_from_gcc(function) && (die_flag(function, DW_AT_call_all_calls) ||
                                          die_flag(function, DW_AT_GNU_all_call_sites));
}

// gcc records its flags, of which the last -O counts.
static bool has_optimising_flag(const char *producer)
{
    bool optimises = false;
    for (const char *flag = producer; (flag = strstr(flag, " -O")); flag++)
        optimises = flag[strlen(" -O")] != '0';
    return optimises;
}

static bool has_moving_number(Dwarf_Die *function)
{
    SCOPED_VECTOR die_vector parameters = {0};
    call_parameters(function, &parameters);
    vector_each(parameter, &parameters) {
        Dwarf_Attribute location;
        Dwarf_Die type;
        if (die_location(parameter, DW_AT_location, &location) &&
            location.form != DW_FORM_exprloc && die_bare_type(parameter, &type) &&
            !die_is_record(&type))
            return true;
    }
    return false;
}

bool call_is_optimised(Dwarf_Die *function)
{
    if (die_is_from_gcc(function))
        return has_optimising_flag(die_producer(function));
    if (die_language(function) == LANGUAGE_GO)
        return !strstr(die_producer(function), " -N");
    return call_is_optimised_by_llvm(function) ||
           (die_language(function) == LANGUAGE_RUST && has_moving_number(function));
}

static bool is_in_frame(const struct site *site, Dwarf_Die *parameter)
{
    struct expression place;
    if (variable_expression(site, parameter, &place) != COVERS_SCOPE)
        return false;
    return place.operations->atom == DW_OP_fbreg ||
           (!expression_is_register(place.operations) &&
            machine_is_preserved(expression_register(place.operations)));
}

// Rust has no fixed convention, but passes numbers, pointers and slices as C does.
static bool is_plain_in_rust(struct debug_info *info, Dwarf_Die *die)
{
    const struct type *type = types_of(info, die);
    return type && (!type_is_by_reference(type) ||
                    (type->name && string_starts_with(type->name, "struct &")));
}

// Unoptimised code keeps every parameter in its frame, and so has dropped none. Rust may leave a
// struct where the caller put it.
static bool is_unoptimised(const struct site *site, const die_vector *parameters)
{
    const bool is_rust = die_language(site->function) == LANGUAGE_RUST;
    size_t in_frame = 0;
    vector_each(parameter, parameters) {
        if (is_in_frame(site, parameter))
            in_frame++;
        else if (is_rust ? is_plain_in_rust(site->info, parameter) || !variable_exists(parameter)
                         : die_name(parameter) != NULL)
            return false;
    }
    return is_rust ? in_frame > 0 : !call_is_optimised_by_llvm(site->function);
}

// How many of a Rust function's first parameters are where C would have them. A result that is not
// plain may take a register ahead of them all.
static size_t count_plain_in_rust(const struct site *site, const die_vector *parameters)
{
    if (!is_plain_in_rust(site->info, site->function))
        return 0;
    uint64_t words = 0;
    for (size_t i = 0; i < parameters->count; i++) {
        if (!is_plain_in_rust(site->info, &parameters->items[i]))
            return i;
        const struct type *type = types_of(site->info, &parameters->items[i]);
        words += (type->size + 7) / 8;
        // Past the registers, a slice may be split where a struct is not.
        if (type_is_by_reference(type) && words > ARGUMENT_REGISTERS)
            return i;
    }
    return parameters->count;
}

// Some of the suffixes that compilers add do no more than make a name unique.
static bool is_specialised(const char *symbol)
{
    static const char *const marks[] = {".constprop", ".isra", ".part", ".clone", ".specialized"};
    for (size_t i = 0; symbol && i < COUNT_OF(marks); i++)
        if (strstr(symbol, marks[i]))
            return true;
    return false;
}

static bool uses_go_registers(Dwarf_Die *function)
{
    return strstr(die_producer(function), "regabi");
}

enum trust {
    TRUST_NONE,      // the convention does not apply
    TRUST_CONFIRMED, // it applies if the locations bear it out
    TRUST_USED,      // it applies, but a caller may not bother with an argument that is never used
    TRUST_FULL,
};

static enum trust trust_in_convention(const struct site *site, const char *symbol,
                                      const die_vector *parameters)
{
    Dwarf_Die *function = site->function;
    const enum language language = die_language(function);
    // A generic function of Go has a hidden parameter, which may not be listed.
    if (language == LANGUAGE_GO)
        return !uses_go_registers(function)     ? TRUST_NONE
               : !symbol || strchr(symbol, '[') ? TRUST_CONFIRMED
                                                : TRUST_FULL;
    if (language == LANGUAGE_OTHER || is_specialised(symbol) ||
        die_number(function, DW_AT_calling_convention, DW_CC_normal) != DW_CC_normal)
        return TRUST_NONE;
    // gcc renames a function whose signature it changes, and LLVM does not.
    if (die_is_from_gcc(function))
        return TRUST_FULL;
    if (language == LANGUAGE_RUST && !is_plain_in_rust(site->info, function))
        return TRUST_NONE;
    if (is_unoptimised(site, parameters))
        return TRUST_FULL;
    return die_flag(function, DW_AT_external) ? TRUST_USED : TRUST_CONFIRMED;
}

enum evidence { CONTRADICTS, SAYS_NOTHING, CONFIRMS };

static enum evidence weigh(const struct site *site, Dwarf_Die *parameter,
                           const struct placement *placement)
{
    struct expression place;
    const enum coverage coverage = variable_expression(site, parameter, &place);
    if (placement->obstacle)
        return SAYS_NOTHING;
    const int number = coverage == COVERS_NOTHING ? -1 : expression_register(place.operations);
    if (number >= 0 && number == placement->first_register)
        return CONFIRMS;
    if (number >= 0 && expression_is_register(place.operations) &&
        (coverage == COVERS_ADDRESS || !machine_is_preserved(number)))
        return CONTRADICTS;
    return placement->first_register < 0 && dwarf_hasattr(parameter, DW_AT_location) ? CONFIRMS
                                                                                     : SAYS_NOTHING;
}

static enum evidence weigh_all(const struct site *site, const die_vector *parameters,
                               const struct placement *placements)
{
    enum evidence evidence = CONFIRMS;
    for (size_t i = 0; i < parameters->count; i++)
        evidence = min_u64(evidence, weigh(site, &parameters->items[i], &placements[i]));
    return evidence;
}

static bool follows_convention(const struct site *site, const char *symbol,
                               const die_vector *parameters, size_t index,
                               const struct placement *placements)
{
    const enum trust trust = trust_in_convention(site, symbol, parameters);
    if (trust == TRUST_NONE ||
        (trust == TRUST_USED && !dwarf_hasattr(&parameters->items[index], DW_AT_location)))
        return false;
    return weigh_all(site, parameters, placements) >=
           (trust == TRUST_CONFIRMED ? CONFIRMS : SAYS_NOTHING);
}

bool call_argument(const struct site *site, const char *symbol, const die_vector *parameters,
                   size_t index, struct target_value *value, struct error *error)
{
    Dwarf_Die *parameter = &parameters->items[index];
    if (!variable_describe(site->info, parameter, value, error))
        return false;
    SCOPED_MEMORY struct placement *placements =
        memory_zeroed(parameters->count * sizeof *placements);
    if (die_language(site->function) == LANGUAGE_GO)
        machine_place_go_arguments(site->info, site->arena, parameters, placements);
    else
        machine_place_arguments(site->info, site->arena, site->function, parameters, placements);
    if (die_language(site->function) == LANGUAGE_RUST)
        for (size_t i = count_plain_in_rust(site, parameters); i < parameters->count; i++)
            placements[i].obstacle =
                "Rust has no fixed place for a struct, or for what follows one";
    const struct placement *placement = &placements[index];
    const bool is_conventional = follows_convention(site, symbol, parameters, index, placements);
    if (is_conventional && !placement->obstacle) {
        *value = placement->value;
        value->name = die_name(parameter);
        return true;
    }
    if (variable_read(site, parameter, value, error))
        return true;
    const struct error cause = *error;
    return error_set(
        error, "%s, and %s; try a line probe, or arg0 to arg9 for the registers", cause.text,
        is_conventional ? placement->obstacle : "the calling convention may not hold for it");
}

bool call_go_result(Dwarf_Die *function, Dwarf_Die *result)
{
    // The copy of a function that is also inlined may list its results in any order, or not at all.
    Dwarf_Die origin = die_origin(function), *const lists[] = {&origin, function};
    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        die_each_child(child, lists[i])
        {
            *result = child;
            if (dwarf_tag(&child) == DW_TAG_formal_parameter && is_go_result(&child))
                return true;
        }
    }
    return false;
}

// From version 15, LLVM marks a function whose result it has dropped as DW_CC_nocall.
static bool marks_changes(Dwarf_Die *function)
{
    enum { FIRST_VERSION = 15 };
    const char *version = strstr(die_producer(function), "clang version ");
    return version && strtol(version + strlen("clang version "), NULL, 10) >= FIRST_VERSION;
}

static const char *result_obstacle(const struct site *site, const char *symbol,
                                   const struct type *type)
{
    SCOPED_VECTOR die_vector parameters = {0};
    call_parameters(site->function, &parameters);
    const enum trust trust = trust_in_convention(site, symbol, &parameters);
    if (trust == TRUST_NONE)
        return "the function does not follow the calling convention";
    if (trust == TRUST_CONFIRMED && (type_is_by_reference(type) || !marks_changes(site->function)))
        return "LLVM may drop the result of a function that is local to its file";
    return NULL;
}

bool call_result(const struct site *site, const char *symbol, struct target_value *value,
                 struct error *error)
{
    const char *name = die_name(site->function);
    const bool is_go = die_language(site->function) == LANGUAGE_GO;
    Dwarf_Die result = *site->function;
    name = name ? name : "the function";
    if (is_go && !call_go_result(site->function, &result))
        return error_set(error, "no result of %s is described; arg1 is the raw register", name);
    const struct type *type = types_of(site->info, &result);
    if (type && type->kind == TYPE_VOID)
        return error_set(error, "%s returns void; arg1 is the raw register", name);
    struct placement placement = is_go ? machine_place_go_result(site->info, site->arena, &result)
                                       : machine_place_result(site->info, site->arena, &result);
    if (!placement.obstacle && !is_go)
        placement.obstacle = result_obstacle(site, symbol, type);
    if (is_go && !uses_go_registers(site->function))
        placement.obstacle = "Go returns it on the stack";
    *value = placement.value;
    return !placement.obstacle ||
           error_set(error, "the result of %s cannot be had: %s; arg1 is the raw register", name,
                     placement.obstacle);
}
