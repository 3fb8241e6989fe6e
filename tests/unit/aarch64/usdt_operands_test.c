// The operands of static probes, as gcc and clang write them for this processor.
#include "probes/usdt/notes.h"
#include "tests/unit/support/binaries.h"

#include <inttypes.h>
#include <string.h>

__asm__(
    IN_DATA(".balign 256; .skip 16; .type counter,@object; counter: .quad 0; .size counter, 8"));

static void spell(const struct term *term, struct text *text)
{
    const char sign = term->is_signed ? 's' : 'u';
    if (term->kind == TERM_CONSTANT) {
        text_printf(text, "%" PRId64, term->value);
    } else if (term->kind == TERM_REGISTER || term->kind == TERM_VECTOR) {
        text_printf(text, "%c%" PRId64, term->kind == TERM_VECTOR ? 'v' : 'r', term->value);
    } else if (term->kind == TERM_BINARY) {
        text_append_string(text, "(");
        spell(term->left, text);
        text_append_string(text, term->value == OP_ADD          ? "+"
                                 : term->value == OP_SHIFT_LEFT ? "<<"
                                 : term->is_signed              ? "s>>"
                                                                : ">>");
        spell(term->right, text);
        text_append_string(text, ")");
    } else {
        text_printf(text, "%c%d%c", sign, term->size, term->kind == TERM_LOAD ? '[' : '(');
        spell(term->left, text);
        text_append_string(text, term->kind == TERM_LOAD ? "]" : ")");
    }
}

// Gives the term, or else the error.
static const char *argument(struct module *module, const char *arguments, unsigned index,
                            struct text *text)
{
    SCOPED(arena_deinit) struct arena arena = {0};
    const struct usdt_site site = {.note =
                                       &(struct usdt_note){.name = "probe", .arguments = arguments},
                                   .loaded = &(struct loaded_module){.module = module},
                                   .arena = &arena};
    const struct value_query query = {.kind = VALUE_ARGUMENT, .index = index};
    struct target_value value;
    struct error error;
    text_truncate(text, 0);
    if (usdt_find_argument(&site, &query, &value, &error) == ANSWER_FOUND)
        spell(value.fragments->term, text);
    else
        text_append_string(text, error.text);
    return text_string(text);
}

static void reads_each_form(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"8@x0", "r0"},
        {"-4@x30", "s4(r30)"},
        {"1@w7", "u1(r7)"},
        {"8@sp", "r31"},
        {"8@xzr", "0"},
        {"-8@-5", "-5"},
        {"8@#0x10", "16"},
        {"8f@d3", "v6"},
        {"8@[x1]", "u8[r1]"},
        {"-4@[sp, 12]", "s4(u4[(r31+12)])"},
        {"8@[x29, #-24]", "u8[(r29+-24)]"},
        {"8@[x0, x1]", "u8[(r0+r1)]"},
        {"8@[x0, x1, lsl 3]", "u8[(r0+(r1<<3))]"},
        {"8@[x0, w1, sxtw #3]", "u8[(r0+(((r1<<32)s>>32)<<3))]"},
        {"8@[x0, w1, uxtw]", "u8[(r0+((r1<<32)>>32))]"},
        {"[sp, 16]", "u8[(r31+16)]"},
    };
    SCOPED_TEXT struct text text = {0};
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_string_equal(argument(NULL, cases[i][0], 0, &text), cases[i][1]);
}

static void adds_the_low_bits_of_a_symbol(void **state)
{
    (void)state;
    SCOPED_MODULE struct module *module = binary_open(SELF);
    SCOPED_TEXT struct text text = {0}, expected = {0};
    text_printf(&expected, "u8[(r2+%" PRIu64 ")]", (binary_address(module, "counter") + 8) & 0xfff);
    assert_string_equal(argument(module, "8@[x2, #:lo12:counter+8]", 0, &text),
                        text_string(&expected));
}

static void divides_arguments_that_hold_blanks(void **state)
{
    (void)state;
    SCOPED_TEXT struct text text = {0};
    assert_string_equal(argument(NULL, "-4@[sp, 12] 8@[x0, x1, lsl 3] 8@x2", 2, &text), "r2");
    assert_string_equal(argument(NULL, "x0 [sp, 8] x3", 2, &text), "r3");
    binary_expect_text(argument(NULL, "-4@[sp, 12] 8@x0", 2, &text), "only 2 arguments");
}

static void refuses_what_it_does_not_understand(void **state)
{
    (void)state;
    static const char *const cases[] = {"8@x31",
                                        "8@x-1",
                                        "8@%rdi",
                                        "8f@d16",
                                        "8@[]",
                                        "8@[x0, y]",
                                        "8@x0, x1",
                                        "8@[x0, x1, lsl 9]",
                                        "8@[x0, x1, ror 2]",
                                        "8@[x0], 8",
                                        "8@[x0, 8]!"};
    SCOPED_TEXT struct text text = {0};
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        binary_expect_text(argument(NULL, cases[i], 0, &text), "does not understand");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(reads_each_form),
        cmocka_unit_test(adds_the_low_bits_of_a_symbol),
        cmocka_unit_test(divides_arguments_that_hold_blanks),
        cmocka_unit_test(refuses_what_it_does_not_understand),
    };
    return cmocka_run_group_tests_name("usdt operands", tests, NULL, NULL);
}
