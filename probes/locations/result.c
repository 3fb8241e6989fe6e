// Debug information does not say where a function's result is, so the convention must be sure to
// hold, or else the code must bear it out.
#include "probes/dwarf/call.h"
#include "probes/dwarf/types.h"
#include "probes/locations/arguments.h"
#include "probes/locations/rust_scalars.h"
#include "probes/locations/usage.h"
#include "probes/locations/variable.h"
#include "probes/module/contents.h"

#include <string.h>

enum { WORD = sizeof(uint64_t) };

#define DROPPED "the optimiser may have dropped it, since no caller is seen to use it"
#define NO_ADDRESS "it is in memory, and the optimiser may have dropped its address"
#define FOREIGN "the function does not follow the calling convention"

// From version 15, LLVM marks a function whose result it has dropped as DW_CC_nocall. The mark is
// lost from one that has a separate declaration, as methods do.
static bool is_sure_to_be_kept(const struct site *site, enum call_linkage linkage)
{
    static const struct {
        const char *prefix;
        long first;
    } versions[] = {{"rustc version 1.", 65}, {"clang version ", 15}};
    if (linkage != LINKAGE_LOCAL)
        return linkage == LINKAGE_FIXED;
    for (size_t i = 0; i < COUNT_OF(versions); i++) {
        const char *version = strstr(die_producer(site->function), versions[i].prefix);
        if (version &&
            strtol(version + strlen(versions[i].prefix), NULL, 10) >= versions[i].first &&
            !dwarf_hasattr_integrate(site->function, DW_AT_specification))
            return true;
    }
    return usage_is_never_called_directly(site);
}

static int register_of(const struct fragment *fragment)
{
    const struct term *term = fragment->term;
    return machine_number_of(term->kind == TERM_BINARY ? term->left : term);
}

// LLVM closes up the parts of a result that it keeps, so each register must be accounted for.
static bool is_read_by_callers(const struct site *site, const struct target_value *value)
{
    return !items_find(each, value->fragments, value->fragment_count,
                       each->kind != FRAGMENT_COMPUTED ||
                           (each->term->kind != TERM_CONSTANT &&
                            !usage_is_read_by_caller(site, register_of(each))));
}

static bool is_slice(const struct type *type)
{
    return type->name && (string_starts_with(type->name, "struct &") ||
                          string_starts_with(type->name, "struct *"));
}

static bool brings_parameter(const struct site *site, int number)
{
    SCOPED_VECTOR die_vector parameters = {0};
    struct site entry = *site;
    struct dwarf_expression place;
    entry.address = site->start;
    call_parameters(site->function, &parameters);
    vector_each(parameter, &parameters)
        if (variable_expression(&entry, parameter, &place) != COVERS_NOTHING &&
            items_find(each, place.operations, place.count, expression_register(each) == number))
            return true;
    return false;
}

// LLVM may spare a local function the trouble of returning the address of a result in memory. It
// is then the first argument, which a clause can note at the entry and the shell cannot.
static const char *find_address(const struct site *site, enum call_linkage linkage,
                                struct placement *placement)
{
    static const enum dwarf_register arguments[] = {ARGUMENT_NUMBERS};
    if (linkage == LINKAGE_FIXED ||
        (RESULT_ADDRESS_IS_RETURNED
             ? indirect_is_returned(site, placement->first_register) ||
                   (linkage == LINKAGE_LOCAL && usage_is_never_called_directly(site))
             : usage_is_read_by_function(site, NUMBER_RESULT_ADDRESS)))
        return NULL;
    if (linkage == LINKAGE_FOREIGN || die_is_from_gcc(site->function) ||
        !usage_is_read_by_function(site, *arguments) || brings_parameter(site, *arguments))
        return NO_ADDRESS;
    const struct term address = {TERM_AT_ENTRY,
                                 .left = machine_register(site->arena, *arguments, 0)};
    value_set_whole(site->arena, &placement->value, FRAGMENT_IN_MEMORY,
                    arena_copy(site->arena, &address, sizeof address));
    return NULL;
}

static bool is_in_frame(const struct site *site, Dwarf_Die *parameter)
{
    struct dwarf_expression place;
    if (variable_expression(site, parameter, &place) != COVERS_SCOPE)
        return false;
    return place.operations->atom == DW_OP_fbreg ||
           (!expression_is_register(place.operations) &&
            register_is_preserved(expression_register(place.operations)));
}

// Code that is not optimised does so, although Rust may leave a struct where the caller put it.
static bool keeps_parameters_in_frame(const struct site *site)
{
    SCOPED_VECTOR die_vector parameters = {0};
    call_parameters(site->function, &parameters);
    vector_each(parameter, &parameters) {
        const struct type *type = types_of(site->info, parameter);
        if (!is_in_frame(site, parameter) && die_name(parameter) &&
            (!type || !type_is_by_reference(type) || !variable_exists(parameter)))
            return false;
    }
    return vector_find(parameter, &parameters, is_in_frame(site, parameter));
}

// Rust has no fixed convention, so what its rules leave in doubt must be shown by a caller. An
// aggregate is in memory, unless it fits in one register.
static const char *place_rust_struct(const struct site *site, enum call_linkage linkage,
                                     struct placement *placement)
{
    const struct type *type = placement->value.type;
    struct rust_scalars scalars = rust_scalars_of(site->info, site->function);
    const bool is_large = type->size > 2 * WORD && type->alignment <= WORD;
    *placement = (struct placement){.first_register = -1, .value.type = type};
    if (!is_large &&
        (scalars.form == RUST_UNKNOWN ||
         (scalars.form == RUST_AGGREGATE && usage_is_read_by_caller(site, NUMBER_SECOND_RESULT))))
        return "Rust has no fixed place for such a type";
    if (is_large || (scalars.form == RUST_AGGREGATE && type->size > WORD)) {
        machine_place_in_memory(site->arena, placement);
        return find_address(site, linkage, placement);
    }
    if (scalars.form == RUST_AGGREGATE)
        scalars =
            (struct rust_scalars){RUST_SCALARS, true, 1, {{LEAF_INTEGER, .size = type->size}}};
    // One integer is in the same register whether or not it counts as an aggregate.
    scalars.is_certain |= scalars.count == 1 && scalars.leaves->kind == LEAF_INTEGER;
    machine_place_scalars(site->arena, scalars.leaves, scalars.count, placement);
    if (placement->obstacle || (scalars.is_certain && is_sure_to_be_kept(site, linkage)) ||
        is_read_by_callers(site, &placement->value))
        return placement->obstacle;
    return "Rust has no fixed place for a struct, and no caller shows where it is";
}

// Rust returns numbers, pointers and slices as C does.
static const char *place_in_rust(const struct site *site, enum call_linkage linkage,
                                 struct placement *placement)
{
    const struct target_value *value = &placement->value;
    if (type_is_by_reference(value->type) && !is_slice(value->type))
        return place_rust_struct(site, linkage, placement);
    if (placement->obstacle || is_sure_to_be_kept(site, linkage) || is_read_by_callers(site, value))
        return placement->obstacle;
    const bool is_optimised = !keeps_parameters_in_frame(site);
    return value->fragment_count == 1 &&
                   usage_is_computed(site, placement->first_register, is_optimised)
               ? NULL
               : DROPPED;
}

static const char *check_in_c(const struct site *site, enum call_linkage linkage,
                              struct placement *placement)
{
    const struct target_value *value = &placement->value;
    SCOPED_VECTOR die_vector parameters = {0};
    const bool is_in_memory = value->fragment_count && value->fragments->kind == FRAGMENT_IN_MEMORY;
    const bool is_number = !type_is_by_reference(value->type);
    call_parameters(site->function, &parameters);
    // gcc does not mark the Windows convention, which has only numbers and large structs in the
    // same place.
    if (!is_number &&
        (linkage == LINKAGE_FOREIGN ||
         (!is_in_memory && die_is_from_gcc(site->function) && linkage == LINKAGE_FIXED &&
          arguments_defy_convention(site, &parameters,
                                    machine_may_pass_by_address(value->type->size)))))
        return FOREIGN;
    if (is_in_memory)
        return find_address(site, linkage, placement);
    return is_sure_to_be_kept(site, linkage) || is_read_by_callers(site, value) ? NULL : DROPPED;
}

static void append_part(const struct site *site, fragment_vector *fragments,
                        const struct placement *placement, uint64_t room)
{
    static const uint8_t zeros[WORD] = {0};
    const struct target_value *value = &placement->value;
    if (placement->obstacle)
        vector_push(fragments, (struct fragment){FRAGMENT_MISSING, value->type->size, NULL});
    for (size_t i = 0; !placement->obstacle && value->type->size && i < value->fragment_count; i++)
        vector_push(fragments, value->fragments[i]);
    fragments_add_bytes(site->arena, fragments, zeros, room - value->type->size);
}

// `wanted` is the name of one result, or NULL for them all.
static const char *place_in_go(const struct site *site, enum call_linkage linkage,
                               const char *wanted, struct placement *placement)
{
    SCOPED_VECTOR die_vector parameters = {0}, results = {0};
    SCOPED_VECTOR fragment_vector fragments = {0};
    call_parameters(site->function, &parameters);
    call_go_results(site->function, &results);
    const struct type *tuple = types_of_results(site->info, &results);
    if (!tuple || linkage != LINKAGE_FIXED)
        return tuple ? FOREIGN : "its type is damaged";
    SCOPED_MEMORY struct placement *parts = memory_zeroed(results.count * sizeof *parts);
    machine_place_go_results(site->info, site->arena, &parameters, &results,
                             go_function_at(&site->loaded->module->go, site->start), parts);
    for (size_t i = 0; i < results.count; i++) {
        const struct member *member = &tuple->members[i];
        if (wanted ? strcmp(member->name, wanted) == 0 : results.count == 1) {
            *placement = parts[i];
            placement->value.name = member->name;
            placement->value.result_count = !wanted;
            return placement->obstacle;
        }
        append_part(site, &fragments, &parts[i],
                    (i + 1 < results.count ? member[1].offset : tuple->size) - member->offset);
    }
    placement->value = (struct target_value){.type = tuple, .result_count = results.count};
    value_set_fragments(site->arena, &placement->value, &fragments);
    return NULL;
}

static const char *place(const struct site *site, const char *symbol, const char *wanted,
                         struct placement *placement)
{
    const enum language language = die_language(site->function);
    const enum call_linkage linkage = call_linkage(site, symbol);
    if (language == LANGUAGE_GO)
        return place_in_go(site, linkage, wanted, placement);
    *placement = machine_place_result(site->info, site->arena, site->function);
    // A part that was split off returns whatever the rest of the function needs from it.
    if (language == LANGUAGE_OTHER || (symbol && strstr(symbol, ".part")))
        return FOREIGN;
    if (!placement->value.type)
        return "its type is damaged";
    if (language == LANGUAGE_RUST)
        return place_in_rust(site, linkage, placement);
    return placement->obstacle ? placement->obstacle : check_in_c(site, linkage, placement);
}

bool result_is_named(const struct site *site, const char *name)
{
    SCOPED_VECTOR die_vector results = {0};
    if (site->function && name)
        call_go_results(site->function, &results);
    return vector_find(each, &results, die_is_named(each, name));
}

bool result_find(const struct site *site, const char *symbol, const char *wanted,
                 struct target_value *value, struct error *error)
{
    const char *name = die_name(site->function);
    const struct type *type = types_of(site->info, site->function);
    struct placement placement = {0};
    name = name ? name : "the function";
    if (die_language(site->function) == LANGUAGE_GO) {
        if (!call_has_result(site->function))
            return error_set(error, "no result of %s is described; arg1 is the raw register", name);
    } else if (type && type->kind == TYPE_VOID) {
        return error_set(error, "%s returns void; arg1 is the raw register", name);
    }
    const char *obstacle = place(site, symbol, wanted, &placement);
    *value = placement.value;
    return !obstacle ||
           error_set(error, "the result of %s cannot be had: %s; arg1 is the raw register", name,
                     obstacle);
}

void result_move_to_caller(struct arena *arena, struct target_value *value)
{
    SCOPED_VECTOR fragment_vector moved = {0};
    const int64_t popped = source_at(machine_entry_frame(arena)).offset;
    for (size_t i = 0; i < value->fragment_count; i++) {
        struct fragment fragment = value->fragments[i];
        if (fragment.kind == FRAGMENT_IN_MEMORY &&
            machine_number_of(source_at(fragment.term).term) == NUMBER_STACK)
            fragment.term = term_offset(arena, fragment.term, -popped);
        vector_push(&moved, fragment);
    }
    value_set_fragments(arena, value, &moved);
}
