#include "probes/locations/variable.h"

#include "disasm/idioms.h"
#include "probes/dwarf/types.h"

#include <string.h>

enum { CONSTANT_SIZE_LIMIT = 1024 };

// Statements that have no code of their own get empty ranges. The first of those at an entry is the
// state before the function has done anything; elsewhere they are the last resort.
enum coverage variable_expression(const struct site *site, Dwarf_Die *variable,
                                  struct dwarf_expression *expression)
{
    enum coverage coverage = COVERS_NOTHING;
    struct dwarf_expression next;
    Dwarf_Addr base, start, end;
    if (!die_location(variable, DW_AT_location, &next.attribute))
        return COVERS_NOTHING;
    for (ptrdiff_t at = 0; (at = dwarf_getlocations(&next.attribute, at, &base, &start, &end,
                                                    &next.operations, &next.count)) > 0;) {
        const bool is_inside = range_contains((struct range){start, end}, site->address);
        if (!next.count || (!is_inside && start != site->address))
            continue;
        *expression = next;
        coverage = start == 0 && end == (Dwarf_Addr)-1 ? COVERS_SCOPE : COVERS_ADDRESS;
        if (is_inside || site->is_entry)
            break;
    }
    return coverage;
}

bool variable_exists(Dwarf_Die *variable)
{
    return dwarf_hasattr_integrate(variable, DW_AT_location) ||
           dwarf_hasattr_integrate(variable, DW_AT_const_value);
}

// Before a prologue has run, only the caller's stack and the argument registers hold anything.
static bool needs_prologue(const struct dwarf_expression *expression)
{
    return items_find(each, expression->operations, expression->count,
                      (each->atom == DW_OP_fbreg && (int64_t)each->number < 0) ||
                          register_is_preserved(expression_register(each)));
}

// Whether the variable was in a frame that has been given up, and that a signal or a probe may have
// overwritten since.
static bool is_abandoned(const struct site *site, const struct dwarf_expression *expression)
{
    if (CONVENTION_HAS_RED_ZONE || !site->function || site->address == site->start ||
        !items_find(each, expression->operations, expression->count,
                    each->atom == DW_OP_fbreg || expression_register(each) >= 0))
        return false;
    const struct flow *flow = module_flow_at(site->loaded->module, site->start);
    const struct instruction *here = flow ? flow_instruction_at(flow, site->address) : NULL,
                             *last = here;
    while (last && last->flow == FLOW_NEXT)
        last = flow_instruction_at(flow, instruction_end(last));
    return last && vector_find(exit, &flow->exits, exit->address == last->address) &&
           idiom_leaves_frame(flow->instructions.items, here - flow->instructions.items + 1);
}

// A Go function ends with the code that grows its stack, which its first branch leads to. That runs
// with no frame, yet the compiler describes it as it does the body just before it.
static bool is_growing_stack(const struct site *site)
{
    if (!site->function || site->address == site->start ||
        die_language(site->function) != LANGUAGE_GO)
        return false;
    struct module *module = site->loaded->module;
    const struct flow *flow = module_flow_at(module, site->start);
    const struct instruction *check =
        flow ? vector_find(each, &flow->instructions, each->flow == FLOW_BRANCH) : NULL;
    if (!check || site->address < check->target)
        return false;
    const struct instruction *call = vector_find(
        each, &flow->instructions, each->address >= check->target && each->flow == FLOW_CALL);
    const struct function *callee = call ? module_function_at(module, call->target) : NULL;
    return callee && callee->name && string_starts_with(callee->name, "runtime.morestack");
}

static const char *read_constant(struct arena *arena, Dwarf_Attribute *constant, uint64_t size,
                                 fragment_vector *fragments)
{
    uint8_t bytes[CONSTANT_SIZE_LIMIT] = {0};
    const char *string = dwarf_formstring(constant);
    Dwarf_Block block;
    int64_t number;
    if (size > sizeof bytes)
        return OPTIMISED_OUT;
    if (string) {
        memcpy(bytes, string, strnlen(string, size));
    } else if (dwarf_formblock(constant, &block) == 0) {
        memcpy(bytes, block.data, min_u64(block.length, size));
    } else if (die_constant(constant, &number)) {
        memset(bytes, number < 0 && dwarf_whatform(constant) == DW_FORM_sdata ? 0xff : 0, size);
        memcpy(bytes, &number, sizeof number);
    } else {
        return OPTIMISED_OUT;
    }
    fragments_add_bytes(arena, fragments, bytes, size);
    return NULL;
}

// An array whose length is settled at run time has no size, only a start.
static const char *locate_start(const struct site *site, struct dwarf_expression *expression,
                                fragment_vector *fragments)
{
    const char *obstacle = expression_locate(site, expression, 1, fragments);
    if (obstacle)
        return obstacle;
    fragments->items->size = 0;
    return fragments->items->kind == FRAGMENT_IN_MEMORY ? NULL : OPTIMISED_OUT;
}

const char *variable_locate(const struct site *site, Dwarf_Die *variable, const struct type *type,
                            fragment_vector *fragments)
{
    struct dwarf_expression expression;
    Dwarf_Attribute constant;
    const enum coverage coverage = variable_expression(site, variable, &expression);
    if (coverage == COVERS_SCOPE && needs_prologue(&expression) && frame_is_in_prologue(site))
        return FRAME_NOT_READY;
    if (coverage == COVERS_SCOPE && is_abandoned(site, &expression))
        return FRAME_NOT_READY;
    if (coverage != COVERS_NOTHING && is_growing_stack(site))
        return FRAME_NOT_READY;
    if (coverage != COVERS_NOTHING && type->kind == TYPE_ARRAY && !type->size)
        return locate_start(site, &expression, fragments);
    if (coverage != COVERS_NOTHING)
        return expression_locate(site, &expression, type->size, fragments);
    // A pointer to a string that is nowhere in memory has no value.
    if (dwarf_attr_integrate(variable, DW_AT_const_value, &constant) &&
        (type->kind == TYPE_ARRAY || !dwarf_formstring(&constant)))
        return read_constant(site->arena, &constant, type->size, fragments);
    return OPTIMISED_OUT;
}

static const char *name_to_show(const struct target_value *value)
{
    return value->name ? value->name : "(unnamed)";
}

bool variable_describe(struct debug_info *info, Dwarf_Die *variable, struct target_value *value,
                       struct error *error)
{
    *value = (struct target_value){.name = die_name(variable), .type = types_of(info, variable)};
    return (value->type && value->type->kind != TYPE_VOID && value->type->kind != TYPE_FUNCTION) ||
           error_set(error, "the type of '%s' is damaged, or has no fixed layout under 4 GiB",
                     name_to_show(value));
}

bool variable_read(const struct site *site, Dwarf_Die *variable, struct target_value *value,
                   struct error *error)
{
    SCOPED_VECTOR fragment_vector fragments = {0};
    if (!variable_describe(site->info, variable, value, error))
        return false;
    const char *obstacle = variable_locate(site, variable, value->type, &fragments);
    const bool has_gap = vector_find(each, &fragments, each->kind == FRAGMENT_MISSING);
    if (!obstacle && has_gap && !type_is_by_reference(value->type))
        obstacle = OPTIMISED_OUT;
    // Go may leave padding out of a list of pieces, so that the later ones are misplaced.
    if (!obstacle && has_gap && vector_last(&fragments).kind == FRAGMENT_MISSING &&
        die_language(variable) == LANGUAGE_GO)
        obstacle = "is only partly described here";
    if (obstacle)
        return error_set(error, "'%s' %s", name_to_show(value), obstacle);
    value_set_fragments(site->arena, value, &fragments);
    return true;
}
