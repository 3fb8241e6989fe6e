#include "probes/locations/arguments.h"

#include "base/text.h"
#include "probes/dwarf/call.h"
#include "probes/dwarf/types.h"
#include "probes/locations/flatten.h"
#include "probes/locations/prologue.h"
#include "probes/locations/usage.h"
#include "probes/locations/variable.h"
#include "probes/module/contents.h"

#include <string.h>

struct entry_argument {
    Dwarf_Die *parameter;
    const struct type *type;
    bool has_home;         // one place for all of the body, which the prologue fills
    bool is_left_in_place; // that is its caller's memory
    struct byte_sources recorded, conventional;
};

struct function_entry {
    const struct site *site;
    bool is_gcc, is_go, is_rust, is_optimised;
    bool has_prologue;
    struct prologue prologue;
    size_t count;
    struct entry_argument *arguments;
    struct placement *placements;
};

static void entry_deinit(struct function_entry *entry)
{
    vector_deinit(&entry->prologue.moves);
    free(entry->arguments);
    free(entry->placements);
}

static bool is_known(struct byte_source source)
{
    return source.kind != SOURCE_UNKNOWN;
}

static bool is_on_stack(struct byte_source source)
{
    return source.kind == SOURCE_MEMORY && machine_number_of(source.term) == NUMBER_STACK;
}

// Some of the suffixes that compilers add do no more than make a name unique.
static bool is_specialised(const char *symbol)
{
    static const char *const marks[] = {".constprop", ".isra", ".part", ".clone", ".specialized"};
    return symbol && array_find(mark, marks, strstr(symbol, *mark));
}

// Link-time optimisation makes a function local, and leaves it described as external. It gives a
// suffix to one that it has had to make global again, by which time the signature may have changed.
static bool is_global(const struct site *site, const char *symbol)
{
    const struct elf_symbol *found =
        symbol ? symbols_find(module_symbols(site->loaded->module), symbol) : NULL;
    return found && found->value == site->start && found->binding != STB_LOCAL &&
           !strstr(symbol, ".llvm.");
}

enum call_linkage call_linkage(const struct site *site, const char *symbol)
{
    Dwarf_Die *function = site->function;
    const enum language language = die_language(function);
    const uint64_t stated = die_number(function, DW_AT_calling_convention, DW_CC_normal);
    if (language == LANGUAGE_GO)
        return strstr(die_producer(function), "regabi") ? LINKAGE_FIXED : LINKAGE_FOREIGN;
    if (language == LANGUAGE_OTHER || (stated != DW_CC_normal && stated != DW_CC_nocall))
        return LINKAGE_FOREIGN;
    if (is_specialised(symbol) || stated == DW_CC_nocall)
        return LINKAGE_CHANGED;
    // gcc renames a function whose signature it changes, and LLVM does not.
    if (die_is_from_gcc(function) || (language != LANGUAGE_RUST && !call_is_optimised(function)))
        return LINKAGE_FIXED;
    return is_global(site, symbol) ? LINKAGE_FIXED : LINKAGE_LOCAL;
}

// Go leaves padding out of a list of pieces, or puts it in the wrong place. So the pieces that have
// a place are matched with the numbers in the type.
static void lay_out_go_pieces(const struct site *site, Dwarf_Die *parameter,
                              fragment_vector *fragments)
{
    struct flat_type flat;
    uint64_t done = 0;
    size_t count = 0;
    flatten_type(site->info, parameter, &flat);
    for (size_t i = 0; i < flat.leaf_count; i++)
        done += flat.leaves[i].size;
    if (fragments->count < 2 || done == flat.size)
        return;
    SCOPED_VECTOR fragment_vector pieces = *fragments;
    *fragments = (fragment_vector){0};
    done = 0;
    vector_each(piece, &pieces) {
        if (piece->kind == FRAGMENT_MISSING)
            continue;
        const struct leaf *leaf = &flat.leaves[count];
        if (count == flat.leaf_count || piece->size != leaf->size || leaf->offset < done)
            break;
        vector_push(fragments, (struct fragment){FRAGMENT_MISSING, leaf->offset - done, NULL});
        vector_push(fragments, *piece);
        done = leaf->offset + leaf->size;
        count++;
    }
    if (flat.is_unknown || count != flat.leaf_count)
        fragments->count = 0;
}

static void read_location(const struct function_entry *entry, const struct site *site,
                          const struct entry_argument *argument, struct byte_sources *sources)
{
    SCOPED_VECTOR fragment_vector fragments = {0};
    if (variable_locate(site, argument->parameter, argument->type, &fragments))
        fragments.count = 0;
    if (entry->is_go)
        lay_out_go_pieces(site, argument->parameter, &fragments);
    sources->count = min_u64(argument->type->size, SOURCE_LIMIT);
    sources_from_fragments(sources, fragments.items, fragments.count);
}

static bool uses_frame(const struct dwarf_expression *expression)
{
    return items_find(each, expression->operations, expression->count,
                      each->atom == DW_OP_fbreg ||
                          register_is_preserved(expression_register(each)));
}

static bool has_flag(const struct function_entry *entry, const char *flag)
{
    const char *found = strstr(die_producer(entry->site->function), flag);
    return found && found[strlen(flag)] != '-';
}

// Only gcc's location views tell the state at the entry from that after an assignment which needed
// no code, and not if it optimises at link time. A constant or calculation may else be a later
// value.
static bool tells_entry_apart(const struct function_entry *entry, Dwarf_Die *parameter)
{
    struct dwarf_expression place;
    if (!entry->is_gcc || string_starts_with(die_producer(entry->site->function), "GNU GIMPLE"))
        return false;
    return variable_expression(entry->site, parameter, &place) == COVERS_ADDRESS
               ? dwarf_hasattr(parameter, DW_AT_GNU_locviews)
               : !has_flag(entry, " -gno-variable-location-views");
}

static bool is_as_passed(const struct function_entry *entry, const struct entry_argument *argument,
                         struct byte_source source)
{
    if (machine_may_bring_argument(source) || (entry->is_go && source.kind == SOURCE_WORD))
        return true;
    if (source.kind != SOURCE_WORD || machine_number_of(source.term) >= 0)
        return false;
    Dwarf_Die type;
    return tells_entry_apart(entry, argument->parameter) ||
           (source.term->kind == TERM_CONSTANT &&
            die_reference(argument->parameter, DW_AT_type, &type) &&
            dwarf_tag(&type) == DW_TAG_const_type);
}

static bool is_in_one_piece(const struct site *site, Dwarf_Die *parameter)
{
    struct dwarf_expression place;
    return variable_expression(site, parameter, &place) != COVERS_NOTHING &&
           place.operations[place.count - 1].atom != DW_OP_piece;
}

// Fills gaps from the location that holds after the prologue.
static void read_later_record(struct function_entry *entry, struct entry_argument *argument)
{
    struct byte_sources later;
    if (!entry->has_prologue)
        prologue_follow(&entry->prologue, entry->site);
    entry->has_prologue = true;
    if (!entry->prologue.is_followed || !argument->recorded.count)
        return;
    read_location(entry, &entry->prologue.body, argument, &later);
    argument->is_left_in_place |= prologue_is_callers(&entry->prologue, later.items[0]) &&
                                  is_in_one_piece(&entry->prologue.body, argument->parameter);
    for (size_t i = 0; i < later.count; i++) {
        const struct byte_source source = prologue_trace_back(&entry->prologue, later.items[i]);
        if (!is_known(argument->recorded.items[i]) && machine_may_bring_argument(source))
            argument->recorded.items[i] = source;
    }
}

static void read_record(struct function_entry *entry, struct entry_argument *argument)
{
    struct byte_sources *recorded = &argument->recorded;
    struct dwarf_expression place;
    const bool is_single =
        variable_expression(entry->site, argument->parameter, &place) == COVERS_SCOPE;
    // With this option, gcc names a register that has the parameter at some time or other.
    const bool is_vague = is_single && entry->is_optimised &&
                          place.operations->atom != DW_OP_fbreg &&
                          has_flag(entry, " -fno-var-tracking");
    bool has_gap = false;
    argument->has_home = is_single && !entry->is_go && (!entry->is_optimised || uses_frame(&place));
    read_location(entry, entry->site, argument, recorded);
    for (struct byte_source *byte = recorded->items; byte < recorded->items + recorded->count;
         byte++) {
        if (argument->has_home || is_vague || !is_as_passed(entry, argument, *byte))
            *byte = (struct byte_source){0};
        has_gap |= !is_known(*byte);
    }
    argument->is_left_in_place =
        is_on_stack(recorded->items[0]) && is_in_one_piece(entry->site, argument->parameter);
    // LLVM starts the list of an argument that is on the stack only after the prologue.
    if (argument->has_home ? !is_vague
                           : has_gap && !entry->is_gcc && !entry->is_go &&
                                 dwarf_hasattr(argument->parameter, DW_AT_location))
        read_later_record(entry, argument);
}

static void entry_init(struct function_entry *entry, const struct site *site,
                       const die_vector *parameters)
{
    *entry = (struct function_entry){
        .site = site,
        .is_gcc = die_is_from_gcc(site->function),
        .is_go = die_language(site->function) == LANGUAGE_GO,
        .is_rust = die_language(site->function) == LANGUAGE_RUST,
        .is_optimised = call_is_optimised(site->function),
        .count = parameters->count,
        .arguments = memory_zeroed((parameters->count + 1) * sizeof *entry->arguments),
        .placements = memory_zeroed((parameters->count + 1) * sizeof *entry->placements),
    };
    if (entry->is_go)
        machine_place_go_arguments(site->info, site->arena, parameters, entry->placements);
    else
        machine_place_arguments(site->info, site->arena, site->function, parameters,
                                entry->placements);
    for (size_t i = 0; i < entry->count; i++) {
        struct entry_argument *argument = &entry->arguments[i];
        const struct target_value *placed = &entry->placements[i].value;
        argument->parameter = &parameters->items[i];
        argument->type = types_of(site->info, argument->parameter);
        if (!argument->type)
            continue;
        read_record(entry, argument);
        argument->conventional.count = argument->recorded.count;
        // An old-style definition is given a double for a float.
        if (placed->type == argument->type)
            sources_from_fragments(&argument->conventional, placed->fragments,
                                   placed->fragment_count);
    }
}

// The form of a location can show the Windows convention even if it cannot be traced to the entry:
// it goes by its address, or is on the caller's stack, where the usual one says otherwise.
static bool has_foreign_form(const struct function_entry *entry,
                             const struct entry_argument *argument)
{
    const struct byte_source placed = argument->conventional.items[0];
    struct dwarf_expression place;
    if (placed.kind == SOURCE_UNKNOWN || !entry->is_gcc ||
        variable_expression(entry->site, argument->parameter, &place) != COVERS_SCOPE)
        return false;
    const Dwarf_Op *first = place.operations;
    const int number = expression_register(first);
    if (first->atom == DW_OP_fbreg)
        return placed.kind == SOURCE_WORD && (int64_t)first->number >= 0;
    return (placed.kind == SOURCE_WORD || is_on_stack(placed)) && number >= 0 &&
           number != NUMBER_STACK && place.count == 1 && !expression_is_register(first) &&
           first->number == 0;
}

// Padding may be recorded as anything, and the convention has a constant for some.
static bool defies_convention(const struct function_entry *entry)
{
    for (const struct entry_argument *each = entry->arguments;
         each < entry->arguments + entry->count; each++) {
        if (has_foreign_form(entry, each))
            return true;
        for (size_t i = 0; i < each->recorded.count; i++)
            if (machine_may_bring_argument(each->recorded.items[i]) &&
                machine_may_bring_argument(each->conventional.items[i]) &&
                !source_equals(each->recorded.items[i], each->conventional.items[i]))
                return true;
    }
    return false;
}

bool arguments_defy_convention(const struct site *site, const die_vector *parameters,
                               bool may_take_address)
{
    SCOPED(entry_deinit) struct function_entry entry;
    struct site start = *site;
    start.address = site->start;
    start.is_entry = true;
    entry_init(&entry, &start, parameters);
    const int number = NUMBER_FOREIGN_ADDRESS;
    for (const struct entry_argument *each = entry.arguments; each < entry.arguments + entry.count;
         each++)
        for (size_t i = 0; i < each->recorded.count; i++)
            may_take_address &= !machine_may_bring_argument(each->recorded.items[i]) &&
                                machine_number_of(each->conventional.items[i].term) != number;
    return defies_convention(&entry) ||
           (may_take_address && usage_is_read_by_function(&start, number));
}

static bool share_a_place(struct byte_source a, struct byte_source b)
{
    return source_equals(a, b) && is_known(a) && a.term->kind != TERM_CONSTANT;
}

// Forgets the bytes whose record conflicts with another argument's. That shows an assignment from
// one to the other, and there is no telling which was the source.
static void forget_conflicts(struct function_entry *entry, size_t index,
                             bool (*conflict)(struct byte_source earlier, struct byte_source later))
{
    struct byte_sources *own = &entry->arguments[index].recorded;
    for (size_t other = 0; other < entry->count; other++) {
        const struct byte_sources *theirs = &entry->arguments[other].recorded;
        for (size_t i = 0; other != index && i < own->count; i++)
            for (size_t j = 0; j < theirs->count && is_known(own->items[i]); j++)
                if (other < index ? conflict(theirs->items[j], own->items[i])
                                  : conflict(own->items[i], theirs->items[j]))
                    own->items[i] = (struct byte_source){0};
    }
}

static bool is_read_on_stack(const struct function_entry *entry, struct byte_source first,
                             uint64_t size)
{
    const uint64_t offset =
        first.offset - source_at(machine_entry_frame(entry->site->arena)).offset;
    return indirect_is_stack_read(entry->site, (struct range){offset, offset + size});
}

// A caller may not bother with a register that is never read, even where the signature is fixed.
static void keep_what_is_read(const struct function_entry *entry, struct entry_argument *argument)
{
    int last = -1;
    bool is_read = false;
    for (size_t i = 0; i < argument->recorded.count; i++) {
        const struct byte_source placed = argument->conventional.items[i];
        struct byte_source *byte = &argument->recorded.items[i];
        const int number = is_known(placed) ? machine_number_of(placed.term) : -1;
        if (!is_known(placed) || source_equals(*byte, placed))
            continue;
        if (number != last)
            is_read =
                number == NUMBER_STACK
                    ? is_read_on_stack(entry, argument->conventional.items[0], argument->type->size)
                    : usage_is_read_by_function(entry->site, number);
        last = number;
        *byte = is_read ? placed : (struct byte_source){0};
    }
}

// Of a struct that is passed by its address, LLVM may give the slot that has the address. gcc may
// give a register that gets it later, which forget_unread sees to.
static bool may_be_misplaced(const struct function_entry *entry,
                             const struct entry_argument *argument, enum call_linkage linkage)
{
    return argument->is_left_in_place && type_is_by_reference(argument->type) &&
           is_on_stack(argument->recorded.items[0]) &&
           (linkage == LINKAGE_FOREIGN || entry->is_rust) &&
           machine_may_pass_by_address(argument->type->size);
}

// Returns whether the convention's place is to be taken whole. Otherwise it corrects the record.
static bool reconcile(struct function_entry *entry, const char *symbol, size_t index)
{
    struct entry_argument *argument = &entry->arguments[index];
    const struct placement *placement = &entry->placements[index];
    const enum call_linkage linkage = call_linkage(entry->site, symbol);
    const bool is_defied = defies_convention(entry);
    if (entry->is_go) {
        forget_conflicts(entry, index, share_a_place);
        return false;
    }
    if (!entry->is_rust && linkage == LINKAGE_FIXED && !placement->obstacle &&
        dwarf_hasattr(argument->parameter, DW_AT_location)) {
        if (entry->is_optimised && !(entry->is_gcc && is_defied)) {
            keep_what_is_read(entry, argument);
            // gcc passes all of a struct in registers, if it passes any of it.
            for (size_t i = 0; entry->is_gcc && i < argument->recorded.count; i++)
                if (is_known(argument->recorded.items[i]))
                    return true;
            return placement->value.type != argument->type &&
                   usage_is_read_by_function(entry->site, placement->first_register);
        }
        if (!is_defied)
            return true;
    }
    // The Windows convention gives a function slots on its caller's stack, which it may fill late.
    const bool may_spill = entry->is_optimised && argument->has_home && is_defied &&
                           (linkage == LINKAGE_FOREIGN || entry->is_gcc);
    if (may_be_misplaced(entry, argument, linkage) ||
        (may_spill && machine_may_be_spill_slot(argument->recorded.items[0])))
        argument->recorded = (struct byte_sources){.count = argument->recorded.count};
    // LLVM drops arguments and splits them, but keeps their order.
    if (!entry->is_gcc && linkage != LINKAGE_FOREIGN)
        forget_conflicts(entry, index, machine_is_misordered);
    else if (entry->is_optimised &&
             (argument->has_home || !tells_entry_apart(entry, argument->parameter)))
        forget_conflicts(entry, index, share_a_place);
    return false;
}

// An optimised caller need not store what the function will not read: with LLVM, a whole struct,
// and with gcc, any member of a class that goes by its address.
static void forget_unread(const struct function_entry *entry, struct entry_argument *argument)
{
    struct byte_sources *recorded = &argument->recorded;
    const struct byte_source first = recorded->items[0];
    bool is_read[SOURCE_LIMIT] = {0}, is_all_read = false;
    if (!entry->is_optimised || entry->is_go || first.kind != SOURCE_MEMORY ||
        !type_is_by_reference(argument->type))
        return;
    const int number = machine_number_of(first.term);
    if (is_on_stack(first))
        is_all_read = entry->is_gcc || is_read_on_stack(entry, first, argument->type->size);
    else if (!entry->is_gcc && first.term->kind == TERM_LOAD)
        is_all_read = is_read_on_stack(entry, source_at(first.term->left), sizeof(uint64_t));
    else if (!entry->is_gcc)
        is_all_read = usage_is_read_by_function(entry->site, number);
    else if (first.offset == 0)
        indirect_mark_read(entry->site, number, is_read, recorded->count);
    for (size_t i = 0; !is_all_read && i < recorded->count; i++)
        if (!is_read[i])
            recorded->items[i] = (struct byte_source){0};
}

bool arguments_find(const struct site *site, const char *symbol, const die_vector *parameters,
                    size_t index, struct target_value *value, struct error *error)
{
    if (!variable_describe(site->info, &parameters->items[index], value, error))
        return false;
    SCOPED(entry_deinit) struct function_entry entry;
    entry_init(&entry, site, parameters);
    struct entry_argument *argument = &entry.arguments[index];
    const struct target_value *placed = &entry.placements[index].value;
    if (reconcile(&entry, symbol, index)) {
        value->type = placed->type;
        argument->recorded.count = min_u64(placed->type->size, SOURCE_LIMIT);
        sources_from_fragments(&argument->recorded, placed->fragments, placed->fragment_count);
    }
    forget_unread(&entry, argument);
    return sources_to_value(&argument->recorded, site->arena, value) ||
           error_set(error,
                     "'%s' is optimised out here, or its place at the entry is not certain; try a "
                     "line probe, or arg0 to arg9 for the registers",
                     value->name ? value->name : "(unnamed)");
}
