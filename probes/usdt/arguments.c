// A note lists its arguments as SIZE@OPERAND, with a minus for a signed size and an f for a float.
// Notes written in assembly may give bare operands.
#include "probes/usdt/operand.h"

#include <string.h>

#define NUMBER(kind_, name_, size_, is_signed_)                                                    \
    {                                                                                              \
        .kind = (kind_), .name = (name_), .size = (size_), .alignment = (size_),                   \
        .is_signed = (is_signed_), .is_complete = true                                             \
    }

// The first is also the type of argN, and of a bare operand.
static const struct type types[] = {
    NUMBER(TYPE_INTEGER, "int64_t", 8, true), NUMBER(TYPE_INTEGER, "uint64_t", 8, false),
    NUMBER(TYPE_INTEGER, "int32_t", 4, true), NUMBER(TYPE_INTEGER, "uint32_t", 4, false),
    NUMBER(TYPE_INTEGER, "int16_t", 2, true), NUMBER(TYPE_INTEGER, "uint16_t", 2, false),
    NUMBER(TYPE_INTEGER, "int8_t", 1, true),  NUMBER(TYPE_INTEGER, "uint8_t", 1, false),
    NUMBER(TYPE_FLOAT, "double", 8, true),    NUMBER(TYPE_FLOAT, "float", 4, true),
};

struct usdt_argument {
    const char *start, *operand, *end;
};

// The length of SIZE@, or 0 if the text does not start with one.
static size_t prefix_length(const char *text)
{
    const size_t sign = *text == '-', digits = strspn(text + sign, "0123456789");
    const size_t length = sign + digits + (text[sign + digits] == 'f');
    return digits && text[length] == '@' ? length + 1 : 0;
}

// Moves on from `argument`, whose end is where to look. An operand may itself hold spaces.
static bool next_argument(struct usdt_argument *argument)
{
    const char *at = argument->end + strspn(argument->end, " ");
    const size_t prefix = prefix_length(at);
    *argument = (struct usdt_argument){.start = at, .operand = at + prefix};
    for (bool is_inside = false; *at; at++) {
        is_inside = *at == '(' || *at == '[' || (is_inside && *at != ')' && *at != ']');
        if (*at == ' ' && !is_inside &&
            (!prefix || prefix_length(at + 1) || at[1] == '%' || at[1] == '$'))
            break;
    }
    argument->end = at;
    return at != argument->start && strcmp(argument->start, ":") != 0; // old headers' "none"
}

// NULL for a size that no word can hold.
static const struct type *type_of(const struct usdt_argument *argument)
{
    if (argument->operand == argument->start)
        return &types[0];
    const bool is_signed = *argument->start == '-', is_float = argument->operand[-2] == 'f';
    const uint64_t size = strtoull(argument->start + is_signed, NULL, 10);
    return array_find(type, types,
                      type->size == size && (type->kind == TYPE_FLOAT) == is_float &&
                          (is_float || type->is_signed == is_signed));
}

static bool find_argument(const struct usdt_note *note, unsigned index,
                          struct usdt_argument *argument, struct error *error)
{
    unsigned count = 0;
    for (*argument = (struct usdt_argument){.end = note->arguments}; next_argument(argument);
         count++)
        if (count == index)
            return true;
    if (count == 0)
        return error_set(error, "the probe %s has no arguments", note->name);
    return error_set(error, "the probe %s has only %u argument%s", note->name, count,
                     count == 1 ? "" : "s");
}

static const struct term *locate(const struct usdt_site *site, const struct usdt_argument *argument,
                                 const struct type *type, struct error *error)
{
    if (!type) {
        error_set(error, "sonde reads only integers of 1, 2, 4 or 8 bytes, floats and doubles");
        return NULL;
    }
    const char *operand =
        arena_copy_substring(site->arena, argument->operand, argument->end - argument->operand);
    const struct term *word = usdt_operand_term(site, operand, (uint8_t)type->size, error);
    const bool is_signed = type->kind == TYPE_INTEGER && type->is_signed;
    return word ? term_extend(site->arena, word, (uint8_t)type->size, is_signed) : NULL;
}

enum answer usdt_find_argument(const struct usdt_site *site, const struct value_query *query,
                               struct target_value *value, struct error *error)
{
    const struct usdt_note *note = site->note;
    struct usdt_argument argument;
    if (!find_argument(note, query->index, &argument, error))
        return ANSWER_ABSENT;
    const struct type *type = type_of(&argument);
    const struct term *term = locate(site, &argument, type, error);
    if (!term) {
        error_prefix(error, "argument %u of the probe %s is '%.*s', and ", query->index, note->name,
                     (int)min_u64(argument.end - argument.start, 200), argument.start);
        return ANSWER_ABSENT;
    }
    *value = (struct target_value){.type = query->kind == VALUE_RAW_ARGUMENT ? &types[0] : type};
    value_set_whole(site->arena, value, FRAGMENT_COMPUTED, term);
    return ANSWER_FOUND;
}

bool usdt_prototype(const struct usdt_note *note, struct text *text)
{
    const char *separator = "(";
    for (struct usdt_argument argument = {.end = note->arguments}; next_argument(&argument);
         separator = ", ") {
        const struct type *type = type_of(&argument);
        text_printf(text, "%s%s", separator, type ? type->name : "?");
    }
    text_append_string(text, *separator == '(' ? "(void)" : ")");
    return true;
}
