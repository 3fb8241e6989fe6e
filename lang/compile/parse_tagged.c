// Structs, unions and enums. They are laid out as the System V ABI lays them out, so that a
// declaration copied from the target's source reads the target's memory.
#include "lang/compile/expression.h"
#include "lang/compile/library.h"
#include "lang/compile/parser.h"

struct layout {
    member_list members;
    uint64_t next_bit, end_bit, alignment;
    bool is_union, is_packed;
};

static void place(struct parser *parser, const char *at, struct layout *layout,
                  struct member member)
{
    const uint64_t alignment = layout->is_packed && !member.bit_width ? 1 : member.type->alignment;
    const uint64_t unit = 8 * alignment;
    const uint64_t bits = member.bit_width ? member.bit_width : 8 * member.type->size;
    uint64_t start = layout->is_union ? 0 : layout->next_bit;
    if (!member.bit_width || start % unit + bits > unit)
        start = align_up(start, unit);
    member.offset = align_down(start, unit) / 8;
    member.bit_offset = start % unit;
    layout->next_bit = start + bits;
    layout->end_bit = max_u64(layout->end_bit, layout->next_bit);
    if (layout->end_bit / 8 > UINT32_MAX)
        fail(parser->compiler, at, "the struct is too large: a type must be under 4 GiB");
    if (member.name || !member.bit_width) {
        layout->alignment = max_u64(layout->alignment, alignment);
        list_push(parser->compiler, &layout->members, member);
    }
}

static uint8_t parse_width(struct parser *parser, const struct declarator *field)
{
    const char *at = parser_position(parser);
    const int64_t width = parse_constant(parser, "a bit-field's width");
    if (!type_is_integer(field->type))
        fail(parser->compiler, field->at, "a bit-field must have an integer type, not %s",
             type_text(parser->compiler, field->type));
    if (width < (field->name ? 1 : 0))
        fail(parser->compiler, at, "a bit-field's width must be positive");
    if ((uint64_t)width > 8 * field->type->size)
        fail(parser->compiler, at, "the bit-field is wider than its type, %s", field->type->name);
    return width;
}

static void parse_member(struct parser *parser, struct layout *layout, struct specifiers specifiers)
{
    const struct declarator field = parse_plain_declarator(parser, specifiers.type);
    struct member member = {.name = field.name ? field.name->text : NULL, .type = field.type};
    const bool is_bit_field = parser_accept(parser, TOKEN_COLON);
    if (is_bit_field)
        member.bit_width = parse_width(parser, &field);
    else if (!field.name && !(specifiers.has_tag && type_has_members(field.type)))
        fail(parser->compiler, field.at, "a member must have a name");
    // An array with no size may end a struct.
    if (field.type->kind != TYPE_ARRAY || !layout->members.count ||
        lexer_peek_second(&parser->lexer).kind != TOKEN_CLOSE_BRACE)
        type_require_object(parser->compiler, field.at, field.type, "a member");
    if (is_bit_field && !member.bit_width)
        layout->next_bit = align_up(layout->next_bit, 8 * field.type->alignment);
    else
        place(parser, field.at, layout, member);
}

static struct type parse_members(struct parser *parser, enum type_kind kind,
                                 const struct name *name)
{
    struct layout layout = {.alignment = 1,
                            .is_union = kind == TYPE_UNION,
                            .is_packed = name && system_packs_struct(name->text)};
    do {
        const struct specifiers specifiers = parse_plain_specifiers(parser);
        do
            parse_member(parser, &layout, specifiers);
        while (parser_accept(parser, TOKEN_COMMA));
        parser_expect(parser, TOKEN_SEMICOLON);
    } while (!parser_sees(parser, TOKEN_CLOSE_BRACE));
    if (!layout.members.count)
        parser_reject(parser, "a member with a name");
    return (struct type){.kind = kind,
                         .size = align_up(layout.end_bit, 8 * layout.alignment) / 8,
                         .alignment = layout.alignment,
                         .count = layout.members.count,
                         .members = layout.members.items};
}

static struct enumerator parse_enumerator(struct parser *parser, int64_t value)
{
    struct compiler *compiler = parser->compiler;
    const char *at = parser_position(parser);
    struct name *name = parser_expect_name(parser);
    const bool is_given = parser_accept(parser, TOKEN_ASSIGN);
    if (is_given)
        value = parse_constant(parser, "an enumerator's value");
    // As in GNU C, a flag may be in the top bit, but counting may not carry into it.
    const struct type *type = value <= INT32_MAX ? &type_int : &type_unsigned;
    if (value < INT32_MIN || value > UINT32_MAX || (!is_given && value == INT32_MAX + INT64_C(1)))
        fail(compiler, at, "the value of enumerator %s does not fit in an int", name->text);
    name_define(
        compiler, at, name, SCOPE_GLOBAL,
        &(struct symbol){.kind = SYMBOL_VALUE, .value = make_constant(compiler, at, type, value)});
    return (struct enumerator){name->text, value};
}

static struct type parse_enumerators(struct parser *parser)
{
    const char *at = parser_position(parser);
    LIST(struct enumerator) list = {0};
    do
        list_push(parser->compiler, &list,
                  parse_enumerator(parser, list.count ? vector_last(&list).value + 1 : 0));
    while (parser_accept(parser, TOKEN_COMMA) && !parser_sees(parser, TOKEN_CLOSE_BRACE));
    bool has_negative = false, needs_unsigned = false;
    vector_each(each, &list) {
        has_negative |= each->value < 0;
        needs_unsigned |= each->value > INT32_MAX;
    }
    if (has_negative && needs_unsigned)
        fail(parser->compiler, at, "the enum does not fit in either an int or an unsigned int");
    struct type type = needs_unsigned ? type_unsigned : type_int;
    type.kind = TYPE_ENUM;
    type.count = list.count;
    type.enumerators = list.items;
    return type;
}

static struct tagged_type *find_tag(struct compiler *compiler, const char *at, enum type_kind kind,
                                    struct name *name, bool is_definition)
{
    if (!name)
        return type_tagged(compiler, kind, NULL);
    if (!name->tag || (is_definition && name->tag->is_library))
        compiler_set(compiler, name->tag, type_tagged(compiler, kind, name));
    const struct tagged_type *tag = name->tag;
    if (tag->type.kind != kind ||
        (is_definition && (tag->type.is_complete || tag->is_being_defined)))
        fail(compiler, at, "%s is already declared", tag->type.name);
    return name->tag;
}

// NULL for an anonymous type. One of the target's may be in a namespace.
static struct name *parse_tag(struct parser *parser)
{
    if (parser_sees(parser, TOKEN_OPEN_BRACE))
        return NULL;
    return parser_sees(parser, TOKEN_NAME) ? lexer_take(&parser->lexer).name
                                           : parser_expect_name(parser);
}

const struct type *parse_tagged_type(struct parser *parser)
{
    const struct token word = lexer_take(&parser->lexer);
    const enum type_kind kind = word.kind == TOKEN_STRUCT  ? TYPE_STRUCT
                                : word.kind == TOKEN_UNION ? TYPE_UNION
                                                           : TYPE_ENUM;
    struct name *name = parse_tag(parser);
    const bool is_definition = parser_accept(parser, TOKEN_OPEN_BRACE);
    struct tagged_type *tagged = find_tag(parser->compiler, word.at, kind, name, is_definition);
    if (is_definition) {
        compiler_set(parser->compiler, tagged->is_being_defined, true);
        parser_enter(parser);
        parser->open_definitions++;
        const struct type layout =
            kind == TYPE_ENUM ? parse_enumerators(parser) : parse_members(parser, kind, name);
        parser->open_definitions--;
        parser_leave(parser);
        parser_expect(parser, TOKEN_CLOSE_BRACE);
        type_complete(parser->compiler, word.at, tagged, &layout);
    }
    return &tagged->type;
}
