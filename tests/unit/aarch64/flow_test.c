// The exits, jump tables and windows of functions, found with and without their symbols. None of
// them is run.
#include "tests/unit/support/flows.h"

#define PUSH "stp x29, x30, [sp, #-16]!; .cfi_adjust_cfa_offset 16;"
#define POP "ldp x29, x30, [sp], #16; .cfi_adjust_cfa_offset -16;"
#define FRAMED ".cfi_def_cfa_offset 16;"
#define TABLE "adrp x1, 3f; add x1, x1, :lo12:3f;"
#define BOUND "cmp w0, #1; b.hi 2f;"
// gcc's entries are signed distances from a label. clang's are unsigned, or else whole words.
#define GCC_JUMP "ldrb w1, [x1, w0, uxtw]; adr x0, 4f; add x1, x0, w1, sxtb #2; br x1; 4:"
#define GCC_ENTRIES IN_CONSTANTS("3: .byte (1b - 4b) / 4, (2b - 4b) / 4")
#define CASES "1: nop; 2: ret;"

// clang-format off
__asm__(IN_TEXT(
    ASSEMBLED(tail_into_middle, "b callee_middle")
    ASSEMBLED(callee, "add x0, x0, #1; callee_middle: ret")
    ASSEMBLED(two_returns, "cbz w0, 1f; ret; .balign 16; 1: .inst 0xd65f0bff") // retaa
    ASSEMBLED(tail_calls, "tbz w0, #3, callee; b abort")
    ASSEMBLED(tail_indirect, PUSH "bl callee;" POP "mov x16, x0; br x16")
    ASSEMBLED(epilogue_without_rules, PUSH "bl callee; ldp x29, x30, [sp], #16; br x0")
    ASSEMBLED(loops, "1: subs w0, w0, #1; b.ne 1b; ret")
    ASSEMBLED(never_returns, PUSH "bl abort; nop")
    ASSEMBLED(traps, "brk #1000")
    ASSEMBLED(falls_off, "cmp x2, x3; b.lo callee")
    ASSEMBLED(fallen_into, "ret")
    ASSEMBLED(holds_data, "ldr x0, 1f; ret; 1: .word 0xd65f03c0, 0xd65f03c0")

    ASSEMBLED(gcc_switch, BOUND TABLE GCC_JUMP CASES GCC_ENTRIES)
    ASSEMBLED(gcc_switch_back, "b 5f;" CASES "5: cmp w0, #1; b.hi 2b;" TABLE GCC_JUMP GCC_ENTRIES)
    ASSEMBLED(gcc_switch_apart, "cmp w0, #1; b.ls 5f; ret; 5:" TABLE GCC_JUMP CASES GCC_ENTRIES)
    ASSEMBLED(gcc_switch_scheduled, "cmp w0, #1; mov x2, x3; b.hi 2f;" TABLE GCC_JUMP CASES GCC_ENTRIES)
    ASSEMBLED(clang_switch, BOUND "mov w8, w0;" TABLE
        "adr x10, 1f; ldrh w11, [x1, x8, lsl #1]; add x10, x10, x11, lsl #2; br x10;" CASES
        IN_CONSTANTS("3: .hword 0, (2b - 1b) / 4"))
    ASSEMBLED(word_switch, BOUND TABLE "ldrsw x2, [x1, x0, lsl #2]; add x1, x1, x2; br x1;" CASES
        IN_CONSTANTS("3: .word 1b - 3b, 2b - 3b"))
    ASSEMBLED(go_switch, BOUND TABLE "ldr x27, [x1, x0, lsl #3]; br x27;" CASES IN_DATA("3: .quad 1b, 2b"))
    ASSEMBLED(computed_goto, PUSH "ldr x1, [x0]; br x1; 1:" POP "ret;" IN_DATA(".quad 1b"))
    ASSEMBLED(unbounded_switch, TABLE GCC_JUMP CASES GCC_ENTRIES)
    ASSEMBLED(offsets_a_label, "adr x1, 1f; add x1, x1, x0, lsl #2; br x1; 1: nop; nop; ret")

    ASSEMBLED(framed, PUSH "b.eq framed.cold; framed_resume:" POP "ret")
    IN_COLD_TEXT(ASSEMBLED(framed.cold, FRAMED "b.mi framed_resume;" POP "ret"))
    ASSEMBLED(calls_own_body, "bl 1f; ret; 1: add x0, x0, #1; ret")
    ASSEMBLED(shares_epilogue, PUSH "b callee_middle")

    ASSEMBLED(exclusive, "1: ldaxr w1, [x0]; add w1, w1, #1; stlxr w2, w1, [x0]; cbnz w2, 1b; ret")
    ASSEMBLED(system_call, "mov x8, #172; svc #0; ret")
    ASSEMBLED(scalable, "add x0, x0, #1; .inst 0x2518e3e0; add x0, x0, #1; ret"))); // ptrue p0.b
// clang-format on

static void finds_every_exit(void **state)
{
    static const char *const cases[][2] = {
        {"two_returns", "return return"},
        {"tail_calls", "tail-taken tail"},
        {"tail_into_middle", "tail"},
        {"tail_indirect", "indirect"},
        {"epilogue_without_rules", "indirect"},
        {"loops", "loop-taken return"},
        {"never_returns", ""},
        {"traps", ""},
        {"falls_off", "tail-taken tail-after"},
        {"holds_data", "return"},
        {"framed", "return | return"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        flow_expect_exits(*(struct module **)*state, cases[i][0], cases[i][1]);
}

static void proves_jumps_through_tables_to_be_no_exits(void **state)
{
    static const char *const cases[][2] = {
        {"gcc_switch", "return"},
        {"gcc_switch_back", "return"},
        {"clang_switch", "return"},
        {"word_switch", "return"},
        {"go_switch", "return"},
        {"computed_goto", "return"},
        {"gcc_switch_scheduled", "return"},
        {"gcc_switch_apart", "return return"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        flow_expect_exits(*(struct module **)*state, cases[i][0], cases[i][1]);
}

static void says_what_it_cannot_know(void **state)
{
    (void)state;
    assert_true(flow_of(self, "unbounded_switch")->is_opaque);
    assert_true(flow_of(self, "offsets_a_label")->is_opaque);
    binary_expect_text(flow_of(self, "calls_own_body")->incomplete, "own body");
    binary_expect_text(flow_of(self, "shares_epilogue")->incomplete, "frame still");
}

static void follows_a_plt_entry(void **state)
{
    (void)state;
    uint64_t slot = 0;
    bool binds = true;
    const uint64_t entry = vector_last(&flow_of(self, "tail_calls")->exits).target;
    assert_true(module_plt_slot(self, entry, &slot, &binds));
    assert_false(binds);
    assert_non_null(module_bytes(self, slot, sizeof slot));
    assert_false(module_plt_slot(self, binary_address(self, "tail_into_middle"), &slot, &binds));
}

// Each instruction gets a jump, a breakpoint, or is refused.
static void chooses_a_window_for_each_instruction(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"callee", "jj"},       {"loops", "jjj"},     {"exclusive", "jrrjj"},
        {"system_call", "jrj"}, {"scalable", "jbbj"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        SCOPED_VECTOR address_vector sites = {0};
        SCOPED_VECTOR window_vector windows = {0};
        SCOPED_TEXT struct text kinds = {0};
        vector_each(instruction, &flow_of(self, cases[i][0])->instructions)
            vector_push(&sites, instruction->address);
        module_choose_windows(self, &(struct window_request){.sites = &sites, .jumps = true},
                              &windows);
        vector_each(window, &windows)
            text_printf(&kinds, "%c", "jsbr"[window->kind]);
        assert_string_equal(text_string(&kinds), cases[i][1]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_prestate(finds_every_exit, &self),
        cmocka_unit_test_prestate(finds_every_exit, &stripped),
        cmocka_unit_test_prestate(proves_jumps_through_tables_to_be_no_exits, &self),
        cmocka_unit_test_prestate(proves_jumps_through_tables_to_be_no_exits, &stripped),
        cmocka_unit_test(says_what_it_cannot_know),
        cmocka_unit_test(follows_a_plt_entry),
        cmocka_unit_test(chooses_a_window_for_each_instruction),
    };
    return cmocka_run_group_tests_name("flow", tests, flows_open, flows_close);
}
