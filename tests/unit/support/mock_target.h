// A made-up target: its types, a few probes, and where their values are. Its memory is this
// process's own.
#pragma once

#include "lang/compile/compile.h"
#include "tests/unit/support/cpu.h"

#include <fnmatch.h>
#include <string.h>

struct mock_node {
    int value;
    struct mock_node *next;
    const char *name;
    signed low : 3;
    unsigned high : 5;
    union {
        short half;
        unsigned char bytes[2];
    };
    unsigned colour;
};

static const struct mock_node mock_tail = {.value = 7, .name = "tail"};
static const struct mock_node mock_head = {
    -5, (struct mock_node *)&mock_tail, "head", -2, 19, {0x0102}, 6};
static const unsigned char mock_packed[] = {9, 0xfe, 0xff, 0xff, 0xff};
static const long mock_words[] = {-11, 22, 33};

#define MOCK_LIST(type, ...)                                                                       \
    (const type[])                                                                                 \
    {                                                                                              \
        __VA_ARGS__                                                                                \
    }
#define MOCK_COUNT(type, ...) (sizeof(MOCK_LIST(type, __VA_ARGS__)) / sizeof(type))
#define MOCK_TYPE(kind_, name_, size_, ...)                                                        \
    {                                                                                              \
        .kind = (kind_), .name = (name_), .size = (size_), .alignment = 1, .is_complete = true,    \
        __VA_ARGS__                                                                                \
    }
#define MOCK_POINTER(to) MOCK_TYPE(TYPE_POINTER, NULL, 8, .element = &(to))
#define MOCK_MEMBERS(...)                                                                          \
    .members = MOCK_LIST(struct member, __VA_ARGS__),                                              \
    .count = MOCK_COUNT(struct member, __VA_ARGS__)
#define MOCK_MEMBER(name_, type_, offset_)                                                         \
    {                                                                                              \
        .name = (name_), .type = &(type_), .offset = (offset_)                                     \
    }

static const struct type mock_char =
    MOCK_TYPE(TYPE_INTEGER, "char", 1, .is_signed = true, .is_char = true);
static const struct type mock_short = MOCK_TYPE(TYPE_INTEGER, "short", 2, .is_signed = true);
static const struct type mock_int = MOCK_TYPE(TYPE_INTEGER, "int", 4, .is_signed = true);
static const struct type mock_unsigned = MOCK_TYPE(TYPE_INTEGER, "unsigned int", 4);
static const struct type mock_long = MOCK_TYPE(TYPE_INTEGER, "long", 8, .is_signed = true);
static const struct type mock_wide = MOCK_TYPE(TYPE_INTEGER, "__int128", 16, .is_signed = true);
static const struct type mock_float = MOCK_TYPE(TYPE_FLOAT, "float", 4);
static const struct type mock_double = MOCK_TYPE(TYPE_FLOAT, "double", 8);
static const struct type mock_text = MOCK_POINTER(mock_char);
static const struct type mock_two_chars =
    MOCK_TYPE(TYPE_ARRAY, NULL, 2, .element = &mock_char, .count = 2);
static const struct type mock_longs =
    MOCK_TYPE(TYPE_ARRAY, NULL, 24, .element = &mock_long, .count = 3);
static const struct type mock_colour =
    MOCK_TYPE(TYPE_ENUM, "enum colour", 4, .count = 2,
              .enumerators = MOCK_LIST(struct enumerator, {"RED", 5}, {"green", 6}));
static const struct type mock_halves = MOCK_TYPE(
    TYPE_UNION, "union", 2,
    MOCK_MEMBERS(MOCK_MEMBER("half", mock_short, 0), MOCK_MEMBER("bytes", mock_two_chars, 0)));
static const struct type mock_pair =
    MOCK_TYPE(TYPE_STRUCT, "struct pair", 16,
              MOCK_MEMBERS(MOCK_MEMBER("a", mock_short, 0), MOCK_MEMBER("b", mock_short, 2),
                           {"bits", &mock_int, 4, 9, 4, false}, MOCK_MEMBER("c", mock_long, 8)));
static const struct type mock_label =
    MOCK_TYPE(TYPE_STRUCT, "struct label", 8, MOCK_MEMBERS(MOCK_MEMBER("text", mock_text, 0)));
static const struct type mock_tight =
    MOCK_TYPE(TYPE_STRUCT, "struct tight", 5,
              MOCK_MEMBERS(MOCK_MEMBER("tag", mock_char, 0), MOCK_MEMBER("n", mock_int, 1)));

#define MOCK_NODE(pointer)                                                                         \
    MOCK_TYPE(                                                                                     \
        TYPE_STRUCT, "struct node", sizeof(struct mock_node),                                      \
        MOCK_MEMBERS(MOCK_MEMBER("value", mock_int, 0), MOCK_MEMBER("next", pointer, 8),           \
                     MOCK_MEMBER("name", mock_text, 16), {"low", &mock_int, 24, 0, 3, false},      \
                     {"high", &mock_unsigned, 24, 3, 5, false},                                    \
                     MOCK_MEMBER(NULL, mock_halves, 26), MOCK_MEMBER("colour", mock_colour, 28)))

// As four units have it: two agree, one only declares it, and one has another of the same name.
static const struct type mock_node, mock_twin;
static const struct type mock_node_pointer = MOCK_POINTER(mock_node);
static const struct type mock_twin_pointer = MOCK_POINTER(mock_twin);
static const struct type mock_node = MOCK_NODE(mock_node_pointer);
static const struct type mock_twin = MOCK_NODE(mock_twin_pointer);
static const struct type mock_opaque = {.kind = TYPE_STRUCT, .name = "struct node", .alignment = 1};
static const struct type mock_opaque_pointer = MOCK_POINTER(mock_opaque);
static const struct type mock_rival =
    MOCK_TYPE(TYPE_STRUCT, "struct node", 8, MOCK_MEMBERS(MOCK_MEMBER("value", mock_long, 0)));
static const struct type mock_rival_pointer = MOCK_POINTER(mock_rival);
static const struct type mock_link =
    MOCK_TYPE(TYPE_POINTER, "link_t", 8, .element = &mock_node, .origin = &mock_node_pointer);

#define MOCK_TERM(...) (&(const struct term){__VA_ARGS__})
#define MOCK_NUMBER(number) MOCK_TERM(TERM_CONSTANT, .value = (int64_t)(number))
#define MOCK_REGISTER(name) MOCK_TERM(TERM_REGISTER, .value = name##_ARGUMENT_UREG)
#define MOCK_COMPUTED(size, term)                                                                  \
    {                                                                                              \
        FRAGMENT_COMPUTED, size, term                                                              \
    }
#define MOCK_MEMORY(size, address)                                                                 \
    {                                                                                              \
        FRAGMENT_IN_MEMORY, size, MOCK_NUMBER(address)                                             \
    }
#define MOCK_MISSING(size)                                                                         \
    {                                                                                              \
        FRAGMENT_MISSING, size, NULL                                                               \
    }
#define MOCK_VALUE(name, type, ...)                                                                \
    {                                                                                              \
        name, &(type), MOCK_LIST(struct fragment, __VA_ARGS__),                                    \
            MOCK_COUNT(struct fragment, __VA_ARGS__), 0                                            \
    }
#define MOCK_FIRST(size) MOCK_COMPUTED(size, MOCK_REGISTER(FIRST))
#define MOCK_SECOND(size) MOCK_COMPUTED(size, MOCK_REGISTER(SECOND))
#define MOCK_HEAD MOCK_COMPUTED(8, MOCK_NUMBER(&mock_head))

// The name of a value is the way that a script asks for it, after "entry " if that is where.
static const struct mock_value {
    const char *function;
    struct target_value value;
} mock_values[] = {
    {"f", MOCK_VALUE("args[0]", mock_int, MOCK_FIRST(4))},
    {"f", MOCK_VALUE("args.n", mock_int, MOCK_FIRST(4))},
    {"f", MOCK_VALUE("entry args.n", mock_short, MOCK_SECOND(2))},
    {"f", MOCK_VALUE("args.u", mock_unsigned, MOCK_FIRST(4))},
    {"f", MOCK_VALUE("args.this", mock_node_pointer, MOCK_HEAD)},
    {"f", MOCK_VALUE("args.p", mock_node_pointer, MOCK_HEAD)},
    {"f", MOCK_VALUE("args.twin", mock_twin_pointer, MOCK_HEAD)},
    {"f", MOCK_VALUE("args.opaque", mock_opaque_pointer, MOCK_HEAD)},
    {"f", MOCK_VALUE("args.rival", mock_rival_pointer, MOCK_HEAD)},
    {"f", MOCK_VALUE("args.real", mock_double, MOCK_COMPUTED(8, MOCK_NUMBER(0x4004000000000000)))},
    {"f", MOCK_VALUE("args.single", mock_float, MOCK_COMPUTED(4, MOCK_NUMBER(0x77c0600000)))},
    {"f", MOCK_VALUE("args.wide", mock_wide, MOCK_FIRST(8), MOCK_SECOND(8))},
    {"f", MOCK_VALUE("args.pair", mock_pair, MOCK_FIRST(8), MOCK_SECOND(8))},
    {"f", MOCK_VALUE("args.padded", mock_pair, MOCK_FIRST(6), MOCK_MISSING(2),
                     MOCK_MEMORY(8, mock_words))},
    {"f", MOCK_VALUE("args.label", mock_label, MOCK_SECOND(8))},
    {"f", MOCK_VALUE("args.half", mock_pair, MOCK_MISSING(8), MOCK_SECOND(8))},
    {"f", MOCK_VALUE("args.split", mock_int, MOCK_SECOND(1), MOCK_FIRST(3))},
    {"f", MOCK_VALUE("locals.gone", mock_int, MOCK_MISSING(4))},
    {"f",
     MOCK_VALUE("locals.sum", mock_long,
                MOCK_COMPUTED(8, MOCK_TERM(TERM_BINARY, .value = OP_ADD,
                                           .left = MOCK_TERM(TERM_LOAD, 1, true,
                                                             .left = MOCK_NUMBER(mock_words)),
                                           .right = MOCK_TERM(TERM_EXTEND, 1, false,
                                                              .left = MOCK_REGISTER(FIRST)))))},
    {"f", MOCK_VALUE("`head", mock_node, MOCK_MEMORY(sizeof mock_head, &mock_head))},
    {"f", MOCK_VALUE("`tight", mock_tight, MOCK_MEMORY(5, mock_packed))},
    {"f", MOCK_VALUE("libm-2.so.6`ns::words", mock_longs, MOCK_MEMORY(24, mock_words))},
    {"f", MOCK_VALUE("retval", mock_int, MOCK_FIRST(4))},
    {"f_same", MOCK_VALUE("args[0]", mock_int, MOCK_FIRST(4))},
    {"f_moved", MOCK_VALUE("args[0]", mock_int, MOCK_SECOND(4))},
    {"f_moved", MOCK_VALUE("retval", mock_text, MOCK_SECOND(8))},
    {"f_long", MOCK_VALUE("args[0]", mock_long, MOCK_SECOND(8))},
    {"note", MOCK_VALUE("arg0", mock_short, MOCK_SECOND(2))},
    {"note", MOCK_VALUE("entry arg0", mock_char, MOCK_SECOND(1))},
    {"note", MOCK_VALUE("arg11", mock_long, MOCK_MEMORY(8, &mock_words[2]))},
};

static inline const char *mock_spell(const struct value_query *query, struct text *text)
{
    text_append_string(text, query->at_entry ? "entry " : "");
    if (query->kind == VALUE_RAW_ARGUMENT || query->kind == VALUE_ARGUMENT)
        text_printf(text, query->kind == VALUE_ARGUMENT ? "args[%u]" : "arg%u", query->index);
    else if (query->kind == VALUE_GLOBAL)
        text_printf(text, "%s`%s", query->module ? query->module : "", query->name);
    else if (query->kind == VALUE_RETURNED)
        text_append_string(text, "retval");
    else
        text_printf(text, "%s.%s", query->kind == VALUE_LOCAL ? "locals" : "args", query->name);
    return text_string(text);
}

static inline enum answer mock_find(void *function, const struct value_query *query,
                                    struct target_value *value, struct error *error)
{
    SCOPED_TEXT struct text text = {0};
    const char *name = mock_spell(query, &text);
    for (size_t i = 0; i < COUNT_OF(mock_values); i++) {
        if (!strcmp(mock_values[i].function, function) &&
            !strcmp(mock_values[i].value.name, name)) {
            *value = mock_values[i].value;
            return ANSWER_FOUND;
        }
    }
    if (query->kind == VALUE_RAW_ARGUMENT || query->kind == VALUE_RETURNED)
        return ANSWER_USUAL;
    error_set(error, "%s has no %s", (const char *)function, name);
    return ANSWER_ABSENT;
}

static inline struct value_resolver mock_resolver(const char *function)
{
    return (struct value_resolver){.find = mock_find, .context = (void *)function};
}

static const char *const mock_functions[] = {"f_bare", "f", "f_same", "f_moved", "f_long", "note"};

static inline void mock_each_resolver(void *questions, const struct description *description,
                                      bool (*visit)(void *visitor,
                                                    const struct value_resolver *resolver),
                                      void *visitor)
{
    ++*(unsigned *)questions;
    for (size_t i = 0; i < COUNT_OF(mock_functions); i++) {
        const struct value_resolver resolver = mock_resolver(mock_functions[i]);
        if ((!*description->function || !fnmatch(description->function, mock_functions[i], 0)) &&
            visit(visitor, &resolver))
            return;
    }
}

static inline const struct type *mock_find_type(void *questions, const struct type_query *query,
                                                struct error *error)
{
    (void)error;
    static const struct type *const types[] = {&mock_node, &mock_pair, &mock_colour, &mock_link};
    ++*(unsigned *)questions;
    for (size_t i = 0; i < COUNT_OF(types); i++)
        if (!strcmp(types[i]->name, query->name))
            return types[i];
    return NULL;
}

static inline bool mock_find_enumerator(void *questions, const struct type_query *query,
                                        int64_t *value, struct error *error)
{
    (void)error;
    ++*(unsigned *)questions;
    for (size_t i = 0; i < mock_colour.count; i++) {
        *value = mock_colour.enumerators[i].value;
        if (!strcmp(mock_colour.enumerators[i].name, query->name))
            return true;
    }
    return false;
}

// It counts the questions that it is asked.
static inline struct environment mock_environment(unsigned *questions)
{
    return (struct environment){.find_type = mock_find_type,
                                .find_enumerator = mock_find_enumerator,
                                .each_resolver = mock_each_resolver,
                                .context = questions};
}
