// AT&T syntax: %register, $expression, or %segment:expression(%base,%index,scale), where an
// expression is a sum of numbers and at most one symbol@modifier.
#include "probes/usdt/operand.h"

#include "probes/elf/cpu.h"
#include "probes/module/contents.h"

#include <ctype.h>
#include <errno.h>
#include <string.h>

enum { VECTOR_REGISTERS = 16, WORDS_PER_VECTOR = 2, NULL_PAGE_END = 4096 };

// In the order of a row's names.
enum register_width { WIDTH_64, WIDTH_32, WIDTH_16, WIDTH_8, WIDTH_HIGH_8, WIDTH_COUNT };

static const char *const register_names[][WIDTH_COUNT] = {
    [UREG_RAX] = {"rax", "eax", "ax", "al", "ah"}, [UREG_RBX] = {"rbx", "ebx", "bx", "bl", "bh"},
    [UREG_RCX] = {"rcx", "ecx", "cx", "cl", "ch"}, [UREG_RDX] = {"rdx", "edx", "dx", "dl", "dh"},
    [UREG_RSI] = {"rsi", "esi", "si", "sil"},      [UREG_RDI] = {"rdi", "edi", "di", "dil"},
    [UREG_RBP] = {"rbp", "ebp", "bp", "bpl"},      [UREG_RSP] = {"rsp", "esp", "sp", "spl"},
    [UREG_R8] = {"r8", "r8d", "r8w", "r8b"},       [UREG_R9] = {"r9", "r9d", "r9w", "r9b"},
    [UREG_R10] = {"r10", "r10d", "r10w", "r10b"},  [UREG_R11] = {"r11", "r11d", "r11w", "r11b"},
    [UREG_R12] = {"r12", "r12d", "r12w", "r12b"},  [UREG_R13] = {"r13", "r13d", "r13w", "r13b"},
    [UREG_R14] = {"r14", "r14d", "r14w", "r14b"},  [UREG_R15] = {"r15", "r15d", "r15w", "r15b"},
};

struct operand_parser {
    const struct usdt_site *site;
    const char *at;
    struct error *error;
};

struct operand_sum {
    uint64_t number;
    const char *symbol; // or NULL
    const char *modifier;
};

static const struct term *constant(const struct operand_parser *parser, uint64_t value)
{
    return term_constant(parser->site->arena, value);
}

static const struct term *combine(const struct operand_parser *parser, const struct term *left,
                                  enum opcode opcode, const struct term *right)
{
    return term_binary(parser->site->arena, left, opcode, right, false);
}

static const struct term *add(const struct operand_parser *parser, const struct term *left,
                              const struct term *right)
{
    return left ? combine(parser, left, OP_ADD, right) : right;
}

static const struct term *not_understood(const struct operand_parser *parser)
{
    error_set(parser->error, "sonde does not understand that form of operand");
    return NULL;
}

static bool accept(struct operand_parser *parser, const char *text)
{
    parser->at += strspn(parser->at, " \t");
    const bool is_next = string_starts_with(parser->at, text);
    parser->at += is_next ? strlen(text) : 0;
    return is_next;
}

static const char *read_word(struct operand_parser *parser)
{
    const char *start = parser->at;
    while (isalnum((unsigned char)*parser->at) || *parser->at & 0x80 ||
           (*parser->at && strchr("_.$", *parser->at)))
        parser->at++;
    return arena_copy_substring(parser->site->arena, start, parser->at - start);
}

static bool parse_number(const char *word, int base, uint64_t *value)
{
    char *end;
    errno = 0;
    *value = strtoull(word, &end, base);
    return isdigit((unsigned char)*word) && !*end && errno == 0;
}

static const struct term *general_register(const struct operand_parser *parser, const char *name,
                                           enum register_width *width)
{
    for (size_t ureg = 0; ureg < COUNT_OF(register_names); ureg++)
        for (*width = WIDTH_64; *width < WIDTH_COUNT && register_names[ureg][*width]; ++*width)
            if (strcmp(register_names[ureg][*width], name) == 0)
                return term_leaf(parser->site->arena, TERM_REGISTER, (int64_t)ureg);
    return NULL;
}

// The size before the @ governs, whichever width of the register the compiler has named.
static const struct term *read_register(struct operand_parser *parser)
{
    const char *name = read_word(parser);
    enum register_width width;
    uint64_t number;
    const struct term *whole = general_register(parser, name, &width);
    if (whole)
        return width == WIDTH_HIGH_8 ? combine(parser, whole, OP_SHIFT_RIGHT, constant(parser, 8))
                                     : whole;
    if (*name && strchr("xyz", *name) && string_starts_with(name + 1, "mm") &&
        parse_number(name + strlen("xmm"), 10, &number) && number < VECTOR_REGISTERS)
        return term_leaf(parser->site->arena, TERM_VECTOR, (int64_t)number * WORDS_PER_VECTOR);
    error_set(parser->error, "sonde cannot read the register %%%s", name);
    return NULL;
}

static bool read_addend(struct operand_parser *parser, bool is_negative,
                        struct operand_sum *expression)
{
    const char *word = read_word(parser);
    uint64_t number;
    if (parse_number(word, 0, &number)) {
        expression->number += is_negative ? -number : number;
        return true;
    }
    if (!*word || isdigit((unsigned char)*word) || is_negative || expression->symbol)
        return not_understood(parser);
    expression->symbol = word;
    expression->modifier = accept(parser, "@") ? read_word(parser) : "";
    return true;
}

static bool read_expression(struct operand_parser *parser, struct operand_sum *expression)
{
    bool is_negative = accept(parser, "-");
    do {
        if (!read_addend(parser, is_negative, expression))
            return false;
        is_negative = accept(parser, "-") || accept(parser, "+-");
    } while (is_negative || accept(parser, "+"));
    return true;
}

static bool resolve(const struct operand_parser *parser, const struct operand_sum *expression,
                    uint64_t *value)
{
    const struct loaded_module *loaded = parser->site->loaded;
    *value = expression->number;
    if (!expression->symbol)
        return true;
    const struct elf_symbol *symbol =
        usdt_symbol_find(parser->site, expression->symbol, parser->error);
    if (!symbol)
        return false;
    const bool is_tls = strcasecmp(expression->modifier, "tpoff") == 0 ||
                        strcasecmp(expression->modifier, "dtpoff") == 0;
    if (is_tls != (symbol->type == STT_TLS) || (*expression->modifier && !is_tls))
        return not_understood(parser);
    *value += symbol->value;
    // In an executable, the linker makes both kinds count from the thread pointer.
    GElf_Phdr segment;
    if (is_tls && loaded->is_executable && elf_file_thread_segment(&loaded->module->file, &segment))
        *value += machine_thread_block_offset(&segment);
    else if (!is_tls)
        *value += loaded->bias;
    return true;
}

static const struct term *read_immediate(struct operand_parser *parser)
{
    struct operand_sum expression = {0};
    uint64_t value;
    return read_expression(parser, &expression) && resolve(parser, &expression, &value)
               ? constant(parser, value)
               : NULL;
}

static const struct term *read_address_register(struct operand_parser *parser, bool *is_narrow)
{
    enum register_width width;
    const struct term *term = general_register(parser, read_word(parser), &width);
    *is_narrow |= width == WIDTH_32;
    return width <= WIDTH_32 ? term : NULL;
}

// Adds what stands after the opening parenthesis to `sum`, which may be NULL.
static const struct term *read_registers(struct operand_parser *parser, const struct term *sum)
{
    const struct term *base = NULL, *index = NULL;
    bool is_narrow = false;
    uint64_t scale = 1;
    if ((accept(parser, "%") && !(base = read_address_register(parser, &is_narrow))) ||
        (accept(parser, ",") &&
         !(accept(parser, "%") && (index = read_address_register(parser, &is_narrow)))) ||
        (accept(parser, ",") && accept(parser, "") &&
         !parse_number(read_word(parser), 10, &scale)) ||
        !accept(parser, ")") || (!base && !index))
        return not_understood(parser);
    if (base)
        sum = add(parser, sum, base);
    if (index)
        sum = add(parser, sum, combine(parser, index, OP_MULTIPLY, constant(parser, scale)));
    return is_narrow ? term_extend(parser->site->arena, sum, 4, false) : sum;
}

static const struct term *load(const struct operand_parser *parser, const struct term *address,
                               uint8_t size)
{
    return address ? term_load(parser->site->arena, address, size) : NULL;
}

// The word in the GOT holds the symbol's address. There is none if the linker knew that address.
static const struct term *through_got(const struct operand_parser *parser,
                                      struct operand_sum expression, uint8_t size)
{
    const struct loaded_module *loaded = parser->site->loaded;
    const uint64_t slot = usdt_symbol_slot(loaded->module, expression.symbol);
    uint64_t address;
    if (slot)
        return load(parser, constant(parser, loaded->bias + slot), size);
    expression.modifier = "";
    return resolve(parser, &expression, &address) ? constant(parser, address) : NULL;
}

static const struct term *read_memory(struct operand_parser *parser, uint8_t size)
{
    const bool is_tls = accept(parser, "%fs:");
    struct operand_sum expression = {0};
    uint64_t displacement;
    if (*parser->at != '(' && !read_expression(parser, &expression))
        return NULL;
    const bool is_relative = accept(parser, "(%rip)");
    if (is_relative && expression.symbol && !expression.number &&
        strcasecmp(expression.modifier, "gotpcrel") == 0)
        return through_got(parser, expression, size);
    if (!resolve(parser, &expression, &displacement))
        return NULL;
    const struct term *address = constant(parser, displacement);
    // No instruction gives a bare distance from %rip a meaning, and a small number is Intel's
    // syntax.
    if (!is_relative && accept(parser, "("))
        address = read_registers(parser, displacement ? address : NULL);
    else if (!expression.symbol && (is_relative || (!is_tls && displacement < NULL_PAGE_END)))
        return not_understood(parser);
    if (address && is_tls)
        address = add(parser, term_leaf(parser->site->arena, TERM_THREAD, 0), address);
    return load(parser, address, size);
}

const struct term *usdt_operand_term(const struct usdt_site *site, const char *text, uint8_t size,
                                     struct error *error)
{
    struct operand_parser parser = {site, text, error};
    const struct term *term;
    // Of the segments, only %fs and %gs have a base.
    if (accept(&parser, "%gs:")) {
        error_set(error, "sonde cannot read through %%gs");
        return NULL;
    }
    if (accept(&parser, "%ds:") || accept(&parser, "%es:") || accept(&parser, "%ss:") ||
        accept(&parser, "%cs:") || string_starts_with(parser.at, "%fs:") ||
        (*parser.at != '%' && *parser.at != '$'))
        term = read_memory(&parser, size);
    else
        term = *parser.at++ == '%' ? read_register(&parser) : read_immediate(&parser);
    return term && parser.at[strspn(parser.at, " \t")] ? not_understood(&parser) : term;
}
