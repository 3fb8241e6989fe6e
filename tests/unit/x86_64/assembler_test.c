// Encodings, with the bytes that the GNU assembler gives for the same instructions.
#include "base/text.h"
#include "lang/x86_64/general/instructions.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

enum { ORIGIN = 0x10000 };

// Checks what has been emitted, and starts again.
static void expect(struct assembler *as, const char *hex)
{
    SCOPED_TEXT struct text bytes = {0};
    vector_each(byte, &as->bytes)
        text_printf(&bytes, "%02x", *byte);
    assert_string_equal(text_string(&bytes), hex);
    assert_false(as->out_of_reach);
    asm_deinit(as);
}

static void operands_of_every_form(void **state)
{
    (void)state;
    const struct {
        enum reg to;
        struct operand from;
        const char *hex;
    } loads[] = {
        {R9, in_reg(R15), "4d8bcf"},
        {RAX, at_reg(RBX, 0), "488b03"},
        {RAX, at_reg(RBP, 0), "488b4500"},
        {RAX, at_reg(R13, 0), "498b4500"},
        {RAX, at_reg(RSP, 0), "488b0424"},
        {RAX, at_reg(R12, -128), "498b442480"},
        {RCX, at_reg(RDX, 128), "488b8a80000000"},
        {RAX, at_index(RBX, R12, 8, 1), "4a8b44e301"},
        {RAX, at_index(NO_REG, RCX, 4, 16), "488b048d10000000"},
        {RSP, at_gs(8), "65488b242508000000"},
        {RAX, at_address(ORIGIN + 7), "488b0500000000"},
    };
    struct assembler as = {.origin = ORIGIN};
    for (size_t i = 0; i < COUNT_OF(loads); i++) {
        asm_load(&as, loads[i].to, loads[i].from);
        expect(&as, loads[i].hex);
    }
}

static void sizes_and_immediates(void **state)
{
    (void)state;
    struct assembler as = {.origin = ORIGIN};
    asm_constant(&as, R8, UINT32_MAX);
    expect(&as, "41b8ffffffff");
    asm_constant(&as, RAX, UINT64_MAX);
    expect(&as, "48c7c0ffffffff");
    asm_constant(&as, RAX, UINT64_C(1) << 32);
    expect(&as, "48b80000000001000000");
    emit_store_sized(&as, at_reg(RAX, 0), RBP, 1);
    expect(&as, "408828");
    emit_store_sized(&as, at_reg(RAX, 0), R12, 2);
    expect(&as, "66448920");
    emit_load_extended(&as, RCX, in_reg(RSI), 1, true);
    expect(&as, "480fbece");
    emit_store_immediate(&as, at_address(ORIGIN), 1, 4);
    expect(&as, "c705f6ffffff01000000");
    asm_push(&as, in_reg(R12));
    asm_pop(&as, at_reg(RDI, 0));
    expect(&as, "41548f07");
}

static void jumps_and_their_reach(void **state)
{
    (void)state;
    struct assembler as = {.origin = ORIGIN};
    asm_jump(&as, ORIGIN);
    expect(&as, "e9fbffffff");
    asm_jump(&as, UINT64_C(1) << 40);
    expect(&as, "ff2502000000cccc0000000000010000");
    const struct pending_jump branch = asm_branch_forward(&as, CC_L);
    asm_code(&as, OPCODE_RET);
    asm_land(&as, branch);
    expect(&as, "0f8c01000000c3");

    const struct pending_jump too_short = asm_short_forward(&as, OPCODE_JRCXZ);
    asm_align(&as, 256);
    asm_land(&as, too_short);
    assert_true(as.out_of_reach);
    as.out_of_reach = false;
    asm_lea(&as, RAX, at_address(UINT64_C(1) << 40));
    assert_true(as.out_of_reach);
    asm_deinit(&as);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(operands_of_every_form),
        cmocka_unit_test(sizes_and_immediates),
        cmocka_unit_test(jumps_and_their_reach),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
