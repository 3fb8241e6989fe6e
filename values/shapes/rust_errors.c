#include "values/shapes/rust_errors.h"

#include "probes/dwarf/names.h"
#include "probes/module/contents.h"

enum { WORD = sizeof(uint64_t) };

// io::Error

// The word has no room for the enum that it stands for, so it names that in a PhantomData.
static const struct shape *unpacked_shape(const struct type *type)
{
    Dwarf_Die die;
    if (!details_entry(type, &die))
        return NULL;
    die_each_child(field, &die) {
        const struct type *data =
            die_is_named(&field, "__1")
                ? details_template_type(types_of(type->entry->info, &field), 0)
                : NULL;
        if (data)
            return shape_of(data);
    }
    return NULL;
}

// The two low bits are a tag. The rest is an address, or has a number in its high half.
struct shape rust_errors_packed(struct arena *arena, struct shape_part self)
{
    static const char *const by_tag[] = {"SimpleMessage", "Custom", "Os", "Simple"};
    const struct shape *unpacked = self.type->size == WORD ? unpacked_shape(self.type) : NULL;
    const struct term *word = part_word(arena, self);
    if (!unpacked || unpacked->kind != SHAPE_VARIANT)
        return NO_SHAPE;
    const struct shape_cases known = unpacked->list_cases(unpacked);
    SCOPED_VECTOR shape_case_vector cases = {0};
    for (size_t tag = 0; tag < COUNT_OF(by_tag); tag++) {
        const struct shape_case *found =
            vector_find(each, &known, strcmp(each->name, by_tag[tag]) == 0);
        const struct type *type = found ? found->part.type : NULL;
        if (!type || !word || type_is_by_reference(type))
            return NO_SHAPE;
        const struct shape_part number = {NULL, type, IS_COMPUTED,
                                          .term = APPLY_N(word, SHIFT_RIGHT, 32)};
        vector_push(&cases,
                    (struct shape_case){by_tag[tag], tag, tag,
                                        type->kind == TYPE_POINTER
                                            ? part_at(type->element, APPLY_N(word, SUBTRACT, tag))
                                            : number});
    }
    struct shape shape = {SHAPE_VARIANT, .selector = APPLY_N(word, AND, COUNT_OF(by_tag) - 1)};
    shape_set_cases(arena, &shape, cases_keep(arena, &cases, NULL));
    return shape;
}

// dyn Error. Each vtable of this trait has its type's own type_id(), so no two types share one.

struct error_list {
    struct debug_info *info;
    const struct term *data;
    shape_case_vector cases;
};

static void add_error(struct error_list *list, const char *name, uint64_t vtable, Dwarf_Die *die)
{
    const struct type *type = types_convert(list->info, die);
    // What takes no room is only named.
    if (type && list->cases.count < SHAPE_MOST_CASES)
        vector_push(&list->cases,
                    (struct shape_case){name, vtable, vtable,
                                        part_at(type->size ? type : NULL, list->data)});
}

// Each is a variable named "<T as Trait>::{vtable}".
static void add_described(struct error_list *list)
{
    for (struct named *each = names_find(list->info, NAMES_VTABLE, "Error"); each;
         each = each->next) {
        const char *name = die_name(&each->die);
        Dwarf_Attribute location;
        Dwarf_Op *operations;
        size_t count;
        Dwarf_Die table, held;
        if (die_location(&each->die, DW_AT_location, &location) &&
            dwarf_getlocation(&location, &operations, &count) == 0 && count == 1 &&
            operations->atom == DW_OP_addr && operations->number &&
            die_reference(&each->die, DW_AT_type, &table) &&
            die_reference(&table, DW_AT_containing_type, &held))
            add_error(list,
                      arena_copy_substring(&list->info->arena, name + 1,
                                           (char *)memrchr(name, ' ', strlen(name)) - name -
                                               strlen("< as")),
                      operations->number, &held);
    }
}

// A vtable starts with a destructor, a size and an alignment. Gives 0 if those are not found.
static uint64_t string_vtable_around(struct module *module, uint64_t slot)
{
    enum { MOST_SLOTS = 12 };
    static const uint64_t layout[] = {3 * (uint64_t)WORD, WORD};
    for (uint64_t at = slot - sizeof layout; slot - at < (uint64_t)MOST_SLOTS * WORD; at -= WORD) {
        const uint8_t *bytes = module_bytes(module, at, sizeof layout);
        if (bytes && memcmp(bytes, layout, sizeof layout) == 0)
            return at - WORD;
    }
    return 0;
}

// "text".into() makes a type that is private to the library, and so is not described. It holds one
// String, and its vtables are found by what points to the function that displays it. Another type
// may share that, so those that are described come first.
static void add_string_errors(struct error_list *list)
{
    struct module *module = list->info->module;
    struct named *string = names_find(list->info, NAMES_STRUCT, "String");
    while (string && !names_is_within(string, "alloc::string::String"))
        string = string->next;
    vector_each(symbol, &module_symbols(module)->all) {
        if (!string || !strstr(symbol->name, "StringError") ||
            !pattern_matches("*alloc*boxed*From*from*StringError*Display*3fmt*", symbol->name))
            continue;
        vector_each(relocation, &module_relocations(module)->all) {
            const uint64_t vtable = (uint64_t)relocation->r_addend == symbol->value
                                        ? string_vtable_around(module, relocation->r_offset)
                                        : 0;
            if (vtable && !vector_find(known, &list->cases, known->low == vtable))
                add_error(list, "StringError", vtable, &string->die);
        }
    }
}

static struct shape_cases list_errors(const struct type *type)
{
    struct arena *arena = &type->entry->info->arena;
    const struct shape_part pointer = FIND((struct shape_part){.type = type}, "pointer");
    struct error_list list = {type->entry->info, .data = part_pointer(arena, pointer)};
    add_described(&list);
    add_string_errors(&list);
    const struct shape_cases cases =
        cases_keep(arena, &list.cases, &(struct shape_case){.part = pointer});
    vector_deinit(&list.cases);
    return cases;
}

struct shape rust_errors_dynamic(struct arena *arena, struct shape_part self)
{
    const struct term *data = POINTER_OF(self, "pointer");
    struct shape shape = {SHAPE_VARIANT, .is_set = APPLY_N(data, NOT_EQUAL, 0),
                          .unset_name = "null", .is_dynamic = true,
                          .selector = APPLY(POINTER_OF(self, "vtable"), SUBTRACT, BIAS)};
    shape_defer_cases(&shape, self.type, list_errors);
    return data ? shape : NO_SHAPE;
}
