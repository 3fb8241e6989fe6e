// The exits and parts of functions, found with and without their symbols. None of them is run.
#include "tests/unit/support/flows.h"

#define PUSH "push %rbx; .cfi_adjust_cfa_offset 8;"
#define POP "pop %rbx; .cfi_adjust_cfa_offset -8;"
#define FRAMED ".cfi_def_cfa_offset 16;"
#define SWITCH(table)                                                                              \
    "lea " table "(%rip), %rdx; movslq (%rdx,%rdi,4), %rax; add %rdx, %rax; jmp *%rax;"

// clang-format off
__asm__(IN_TEXT(
    ASSEMBLED(tail_into_middle, "jmp callee_middle")
    ASSEMBLED(callee, "nop; callee_middle: ret")
    ASSEMBLED(two_returns, "test %edi, %edi; jz 1f; ret; .balign 16; 1: rep ret")
    ASSEMBLED(tail_calls, "test %edi, %edi; jz callee; jmp abort@PLT")
    ASSEMBLED(tail_indirect, PUSH "call callee;" POP "notrack jmp *%rax")
    ASSEMBLED(epilogue_without_rules, PUSH "call callee; pop %rbx; jmp *%rax")
    ASSEMBLED(switches_stack, ".cfi_def_cfa %rdi, 0; mov %r8, %rsp; jmp *%rdx")
    ASSEMBLED(loops, "1: dec %edi; jnz 1b; ret")
    ASSEMBLED(restarts, "2: cmp 16(%r14), %rsp; jbe 1f; ret; 1: call callee; jmp 2b")
    ASSEMBLED(never_returns, PUSH "call abort@PLT; nop")
    ASSEMBLED(traps, "ud2")
    ".balign 16\n"
    ASSEMBLED(falls_off, "cmp %rdx, %rcx; jb callee")
    ".balign 16\n"
    ASSEMBLED(fallen_into, "ret")
    ASSEMBLED(skips_lock, "test %edi, %edi; jz 1f; lock; 1: incl (%rsi); ret")
    ASSEMBLED(recovers, "ret; call callee; ret")
    ASSEMBLED(holds_data, "mov 1f(%rip), %eax; ret; 1: .byte 0xc3, 0xc3, 0xc3, 0xc3")

    ASSEMBLED(bounded_switch, "cmp $1, %edi; ja 1f;" SWITCH("3f") "1: nop; 2: ret;"
        IN_CONSTANTS("3: .long 1b-3b, 2b-3b"))
    ASSEMBLED(unbounded_switch, SWITCH("3f") "1: nop; 2: ret;" IN_CONSTANTS("3: .long 1b-3b, 2b-3b"))
    ASSEMBLED(table_in_text, SWITCH("3f") "3: .long 1f-3b, 2f-3b; 1: ret; 2: ret")
    ASSEMBLED(absolute_switch, "cmp $1, %edi; ja 1f; lea 3f(%rip), %rax; jmp *(%rax,%rdi,8); 1: nop; 2: ret;"
        IN_DATA("3: .quad 1b, 2b"))
    ASSEMBLED(computed_goto, PUSH "jmp *(%rdi); 1:" POP "ret;" IN_DATA(".quad 1b"))

    ASSEMBLED(framed, PUSH "jz framed.cold; framed_resume:" POP "ret")
    IN_COLD_TEXT(ASSEMBLED(framed.cold, FRAMED "js framed_resume;" POP "ret"))
    ASSEMBLED(emptied, PUSH "ja framed.cold; jz 1f;" POP "ret; 1:")
    ASSEMBLED(frameless, "jz frameless.cold; frameless_resume: ret")
    IN_COLD_TEXT(ASSEMBLED(frameless.cold, "js frameless_resume; ret"))
    ASSEMBLED(cold_case, PUSH SWITCH("3f") "1:" POP "ret;" IN_CONSTANTS("3: .long 1b-3b, cold_case.cold-3b"))
    IN_COLD_TEXT(ASSEMBLED(cold_case.cold, FRAMED POP "ret"))

    ASSEMBLED(undecodable, "jz 1f; ret; 1: .byte 0x06; ret")
    ASSEMBLED(retpoline, "call 2f; 1: pause; jmp 1b; 2: mov %rax, (%rsp); ret")
    ASSEMBLED(calls_own_body, "call 1f; ret; 1: inc %rax; ret")
    ASSEMBLED(shares_epilogue, PUSH "jmp callee_middle")
    ASSEMBLED(overlaps, "jz 1f+1; 1: mov $0xc3c3c3c3, %eax; ret")

    ".type sizeless,@function\n sizeless: .cfi_startproc; jz 1f; ret; 1: ret; .cfi_endproc; ret\n"
    ".type bare,@function\n bare: ret; .balign 16; ret\n"
    ASSEMBLED(last, "ret")
    ASSEMBLED(mostly_padding, "ret; .fill 1 << 20, 1, 0xcc; ret")
    ASSEMBLED(outer, "ret;" ".type inner,@function; inner: ret; .size inner, 1")));
// clang-format on

static void finds_every_exit(void **state)
{
    static const struct {
        const char *function, *exits;
    } cases[] = {
        {"two_returns", "return return"},
        {"tail_calls", "tail-taken tail"},
        {"tail_into_middle", "tail"},
        {"tail_indirect", "indirect"},
        {"epilogue_without_rules", "indirect"},
        {"switches_stack", ""},
        {"loops", "loop-taken return"},
        {"restarts", "return loop"},
        {"never_returns", ""},
        {"traps", ""},
        {"falls_off", "tail-taken tail-after"},
        {"skips_lock", "return"},
        {"recovers", "return return"},
        {"holds_data", "return"},
        {"bounded_switch", "return"},
        {"unbounded_switch", "indirect return"},
        {"table_in_text", "indirect return return"},
        {"absolute_switch", "return"},
        {"computed_goto", "return"},
        {"framed", "return | return"},
        {"emptied", "return"},
        {"frameless", "return | return"},
        {"cold_case", "return | return"},
        {"sizeless", "return return"},
        {"mostly_padding", "return return"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        flow_expect_exits(*(struct module **)*state, cases[i].function, cases[i].exits);
}

static void says_why_exits_may_be_missing(void **state)
{
    (void)state;
    binary_expect_text(flow_of(self, "undecodable")->incomplete, "cannot be decoded");
    binary_expect_text(flow_of(self, "calls_own_body")->incomplete, "own body");
    assert_null(flow_of(self, "retpoline")->incomplete);
    binary_expect_text(flow_of(self, "shares_epilogue")->incomplete, "frame still");
    binary_expect_text(flow_of(self, "overlaps")->incomplete, "overlap");
    assert_int_equal(flow_of(self, "undecodable")->exits.count, 1);
}

static void gives_cold_parts_to_their_functions(void **state)
{
    struct module *module = *(struct module **)*state;
    static const char *const names[][2] = {{"framed.cold", "framed"},
                                           {"frameless.cold", "frameless"},
                                           {"cold_case.cold", "cold_case"}};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        assert_int_equal(module_function_at(module, binary_address(self, names[i][0]))->range.start,
                         binary_address(self, names[i][1]));
}

static void falls_through_padding_into_the_next_function(void **state)
{
    (void)state;
    assert_int_equal(vector_last(&flow_of(self, "falls_off")->exits).target,
                     binary_address(self, "fallen_into"));
}

static void leaves_out_padding_and_what_may_not_be_its_own(void **state)
{
    (void)state;
    assert_int_equal(flow_of(self, "two_returns")->instructions.count, 4);
    assert_int_equal(flow_of(self, "bare")->instructions.count, 1);
    assert_int_equal(flow_of(self, "outer")->instructions.count, 1);
    assert_int_equal(flow_of(self, "bare")->parts.items[0].end, binary_address(self, "last"));
}

static void follows_a_plt_entry(void **state)
{
    (void)state;
    uint64_t slot = 0, other;
    bool binds = true;
    const uint64_t entry = vector_last(&flow_of(self, "tail_calls")->exits).target;
    assert_null(module_function_at(self, entry));
    assert_true(module_plt_slot(self, entry, &slot, &binds));
    assert_false(binds);
    assert_non_null(module_bytes(self, slot, sizeof slot));
    assert_false(module_plt_slot(self, binary_address(self, "tail_into_middle"), &other, &binds));
}

static void knows_a_function_that_is_entered_midway(void **state)
{
    (void)state;
    assert_true(
        module_is_entered_midway(self, module_function_at(self, binary_address(self, "callee"))));
    assert_false(module_is_entered_midway(
        self, module_function_at(self, binary_address(self, "fallen_into"))));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_prestate(finds_every_exit, &self),
        cmocka_unit_test_prestate(finds_every_exit, &stripped),
        cmocka_unit_test_prestate(gives_cold_parts_to_their_functions, &self),
        cmocka_unit_test_prestate(gives_cold_parts_to_their_functions, &stripped),
        cmocka_unit_test(says_why_exits_may_be_missing),
        cmocka_unit_test(falls_through_padding_into_the_next_function),
        cmocka_unit_test(leaves_out_padding_and_what_may_not_be_its_own),
        cmocka_unit_test(follows_a_plt_entry),
        cmocka_unit_test(knows_a_function_that_is_entered_midway),
    };
    return cmocka_run_group_tests_name("flow", tests, flows_open, flows_close);
}
