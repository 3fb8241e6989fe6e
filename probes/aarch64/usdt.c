// An operand is a register, a number, or [base], [base, offset] or [base, index, extension shift].
// The offset may be the low bits of a symbol's address, whose page the base then has.
#include "probes/elf/cpu.h"
#include "probes/module/contents.h"
#include "probes/usdt/operand.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

// Takes the words of an operand in turn.
struct operand_words {
    const struct usdt_site *site;
    char *rest;
};

static const char *next_word(struct operand_words *words)
{
    return strtok_r(NULL, " \t,[]#", &words->rest) ?: "";
}

static bool is_number(const char *word, int base, uint64_t *value)
{
    char *end;
    *value = strtoull(word, &end, base);
    return (isdigit((unsigned char)*word) || *word == '-') && end != word && !*end;
}

static const struct term *term_of(struct arena *arena, const char *word)
{
    enum { VECTORS = VECTOR_WORDS / 2 };
    uint64_t number;
    if (is_number(word, 0, &number))
        return term_constant(arena, number);
    if (strcmp(word, "xzr") == 0 || strcmp(word, "wzr") == 0)
        return term_constant(arena, 0);
    if (strcmp(word, "sp") == 0)
        return term_leaf(arena, TERM_REGISTER, UREG_STACK);
    if (!*word || !is_number(word + 1, 10, &number))
        return NULL;
    if (strchr("xw", *word))
        return number < SP ? term_leaf(arena, TERM_REGISTER, (int64_t)number) : NULL;
    return strchr("vqdshb", *word) && number < VECTORS
               ? term_leaf(arena, TERM_VECTOR, 2 * (int64_t)number)
               : NULL;
}

static const struct term *shifted(struct arena *arena, const struct term *term, enum opcode shift,
                                  uint64_t by, bool is_signed)
{
    return by ? term_binary(arena, term, shift, term_constant(arena, by), is_signed) : term;
}

static const struct term *read_index(struct operand_words *words, const char *name)
{
    struct arena *arena = words->site->arena;
    const struct term *index = term_of(arena, name);
    const char *extension = next_word(words), *amount = next_word(words);
    const unsigned unused = *name == 'w' ? 32 : 0;
    uint64_t shift = 0;
    static const char *const extensions[] = {"", "lsl", "sxtw", "uxtw", "sxtx"};
    if (!array_find(each, extensions, strcmp(*each, extension) == 0))
        return NULL;
    if (!index || (*amount && (!is_number(amount, 10, &shift) || shift > 4)))
        return NULL;
    index = shifted(arena, shifted(arena, index, OP_SHIFT_LEFT, unused, false), OP_SHIFT_RIGHT,
                    unused, *extension == 's');
    return shifted(arena, index, OP_SHIFT_LEFT, shift, false);
}

static const struct term *read_low_bits(const struct usdt_site *site, char *name,
                                        struct error *error)
{
    enum { LOW_BITS = 0xfff };
    const size_t length = strcspn(name, "+-");
    const uint64_t addend = strtoull(name + length, NULL, 0);
    name[length] = '\0';
    const struct elf_symbol *symbol = usdt_symbol_find(site, name, error);
    return symbol ? term_constant(site->arena, (symbol->value + addend) & LOW_BITS) : NULL;
}

const struct term *usdt_operand_term(const struct usdt_site *site, const char *text, uint8_t size,
                                     struct error *error)
{
    static const char low_bits[] = ":lo12:";
    struct operand_words words = {site, arena_copy(site->arena, text, strlen(text) + 1)};
    const bool is_memory = text[strspn(text, " \t")] == '[';
    const struct term *term = term_of(site->arena, next_word(&words));
    const char *second = next_word(&words);
    if (term && is_memory && *second) {
        const bool is_symbol = string_starts_with(second, low_bits);
        const struct term *offset =
            is_symbol ? read_low_bits(site, (char *)second + strlen(low_bits), error)
                      : read_index(&words, second);
        if (is_symbol && !offset)
            return NULL;
        term = offset ? term_binary(site->arena, term, OP_ADD, offset, false) : NULL;
    }
    const char *end = strchr(text, ']');
    if (!term || *(is_memory ? next_word(&words) : second) ||
        (end && end[1 + strspn(end + 1, " \t")])) {
        error_set(error, "sonde does not understand the operand");
        return NULL;
    }
    return is_memory ? term_load(site->arena, term, size) : term;
}
