// What the assembler writes is checked by running it, and by having capstone spell it.
#include "tests/unit/support/aarch64/sandbox.h"

enum { ROUNDS = 2000, HERE = 0x10000000, WORD = sizeof(uint64_t) };

static enum reg random_register(uint64_t *seed)
{
    return rig_random(seed) % SP;
}

// The code must change one register and nothing else.
static void expect_result(struct assembler *as, struct registers before, enum reg to,
                          uint64_t value)
{
    sandbox_finish(as);
    const struct registers after = sandbox_run(as, before);
    assert_int_equal(after.general[to], value);
    before.general[to] = value;
    assert_memory_equal(&after, &before, sizeof after);
    asm_deinit(as);
}

static void makes_any_constant(void **state)
{
    (void)state;
    for (uint64_t seed = 1, round = 0; round < ROUNDS; round++) {
        const enum reg to = random_register(&seed);
        uint64_t value = 0;
        // Quarters that are all zeros or all ones are left out.
        for (int quarter = 0; quarter < 4; quarter++) {
            const uint16_t parts[] = {0, UINT16_MAX, (uint16_t)rig_random(&seed)};
            value = value << 16 | parts[rig_random(&seed) % COUNT_OF(parts)];
        }
        struct assembler as = sandbox_begin(0);
        asm_constant(&as, to, value);
        expect_result(&as, sandbox_random_registers(&seed), to, value);
    }
}

static void adds_any_amount_within_reach(void **state)
{
    (void)state;
    for (uint64_t seed = 1, round = 0; round < ROUNDS; round++) {
        const struct registers before = sandbox_random_registers(&seed);
        const enum reg to = random_register(&seed), from = round % 3 ? random_register(&seed) : to;
        const int64_t masks[] = {0, 0xfff, 0xfff000, 0xffffff};
        const int64_t amount =
            (round / 4 % 2 ? -1 : 1) * ((int64_t)rig_random(&seed) & masks[round % 4]);
        struct assembler as = sandbox_begin(0);
        asm_add(&as, to, from, amount);
        expect_result(&as, before, to, before.general[from] + amount);
    }
}

static uint64_t calculate(enum alu kind, uint64_t left, uint64_t right)
{
    switch (kind) {
    case ALU_AND:
        return left & right;
    case ALU_ADD:
        return left + right;
    case ALU_MULTIPLY:
        return left * right;
    case ALU_OR:
        return left | right;
    case ALU_XOR:
        return left ^ right;
    case ALU_SUBTRACT:
        return left - right;
    case ALU_DIVIDE:
        return right ? left / right : 0;
    case ALU_DIVIDE_SIGNED:
        return right == UINT64_MAX ? -left : right ? (uint64_t)((int64_t)left / (int64_t)right) : 0;
    case ALU_SHIFT_LEFT:
        return left << right % 64;
    case ALU_SHIFT_RIGHT:
        return left >> right % 64;
    default:
        return (uint64_t)((int64_t)left >> right % 64);
    }
}

static void calculates_and_keeps_the_flags(void **state)
{
    (void)state;
    static const enum alu kinds[] = {ALU_AND,         ALU_ADD,           ALU_MULTIPLY,
                                     ALU_OR,          ALU_XOR,           ALU_SUBTRACT,
                                     ALU_DIVIDE,      ALU_DIVIDE_SIGNED, ALU_SHIFT_LEFT,
                                     ALU_SHIFT_RIGHT, ALU_SHIFT_SIGNED};
    for (uint64_t seed = 1, round = 0; round < ROUNDS; round++) {
        const struct registers before = sandbox_random_registers(&seed);
        const enum reg to = random_register(&seed), left = random_register(&seed),
                       right = random_register(&seed);
        const enum alu kind = kinds[round % COUNT_OF(kinds)];
        struct assembler as = sandbox_begin(0);
        asm_alu(&as, kind, to, left, right);
        expect_result(&as, before, to,
                      calculate(kind, before.general[left], before.general[right]));
    }
}

static void loads_at_any_displacement(void **state)
{
    (void)state;
    static const uint64_t word = UINT64_C(0x8899aabbccddeeff);
    for (uint64_t seed = 1, round = 0; round < ROUNDS; round++) {
        struct registers before = sandbox_random_registers(&seed);
        const enum reg to = random_register(&seed), base = round % 3 ? random_register(&seed) : to;
        const size_t size = (size_t)1 << rig_random(&seed) % 4;
        const bool is_signed = rig_random(&seed) % 2;
        const int64_t displacement = (int64_t)rig_random(&seed) >> (41 + round % 23);
        before.general[base] = (uintptr_t)&word - displacement;
        struct assembler as = sandbox_begin(0);
        asm_load_sized(&as, to, at_reg(base, displacement), size, is_signed);
        expect_result(&as, before, to, extend_word(word, size, is_signed));
    }
}

static void stores_at_any_displacement(void **state)
{
    (void)state;
    for (uint64_t seed = 1, round = 0; round < ROUNDS; round++) {
        struct registers before = sandbox_random_registers(&seed);
        uint64_t words[3] = {0};
        const size_t size = (size_t)1 << rig_random(&seed) % 4;
        const int64_t displacement = (int64_t)rig_random(&seed) >> (33 + round % 31);
        before.general[X1] = (uintptr_t)&words[1] - displacement;
        SCOPED_ASSEMBLER struct assembler as = sandbox_begin(0);
        asm_store_sized(&as, at_reg(X1, displacement), X2, size, X3);
        sandbox_finish(&as);
        sandbox_run(&as, before);
        assert_int_equal(words[1], extend_word(before.general[X2], size, false));
        assert_int_equal(words[0] | words[2], 0);
    }
}

static void is_spelt_as_meant(void **state)
{
    (void)state;
    SCOPED_ASSEMBLER struct assembler as = {.origin = HERE};
    asm_move(&as, SP, X16);
    asm_move(&as, X0, SP);
    asm_move(&as, X3, X3);
    asm_extract(&as, X1, X2, 8, 4, true);
    asm_compare(&as, X4, X5);
    asm_set(&as, X6, CC_LO);
    asm_alu_shifted(&as, ALU_ADD, X7, X8, X9, 4);
    asm_store_pair(&as, at_reg(SP, -48), X16, X17, INDEX_BEFORE);
    asm_load_pair(&as, X16, X17, at_reg(SP, 48), INDEX_AFTER);
    asm_load_literal(&as, X10, HERE);
    asm_call(&as, HERE);
    asm_branch(&as, branch_if_bit(X11, 40, true), HERE);
    asm_land(&as, asm_branch_forward(&as, branch_if(CC_GE)));
    asm_return(&as, X17);
    SCOPED_TEXT struct text spelt = {0};
    for (size_t at = 0; at < as.bytes.count; at += INSTRUCTION_MAX_LENGTH) {
        struct instruction instruction;
        assert_true(instruction_decode(as.bytes.items + at, INSTRUCTION_MAX_LENGTH, HERE + at,
                                       &instruction));
        instruction_spell(&instruction, &spelt);
        text_append_string(&spelt, "\n");
    }
    assert_string_equal(text_string(&spelt), "mov     sp, x16\n"
                                             "mov     x0, sp\n"
                                             "sbfx    x1, x2, #8, #4\n"
                                             "cmp     x4, x5\n"
                                             "cset    x6, lo\n"
                                             "add     x7, x8, x9, lsl #4\n"
                                             "stp     x16, x17, [sp, #-0x30]!\n"
                                             "ldp     x16, x17, [sp], #0x30\n"
                                             "ldr     x10, #0x10000000\n"
                                             "bl      #0x10000000\n"
                                             "tbnz    x11, #0x28, #0x10000000\n"
                                             "b.ge    #0x10000030\n"
                                             "ret     x17\n");
}

static bool reaches(uint32_t branch, int64_t distance)
{
    SCOPED_ASSEMBLER struct assembler as = {.origin = HERE};
    asm_branch(&as, branch, HERE + distance);
    return !as.out_of_reach;
}

static void knows_what_is_out_of_reach(void **state)
{
    (void)state;
    const struct {
        uint32_t branch;
        int64_t reach;
    } cases[] = {{0x14000000, 128 << 20},
                 {branch_if(CC_NE), 1 << 20},
                 {branch_if_zero(X1, true), 1 << 20},
                 {branch_if_bit(X1, 3, false), 32 << 10}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const uint32_t branch = cases[i].branch;
        assert_true(reaches(branch, cases[i].reach - 4) && reaches(branch, -cases[i].reach));
        assert_false(reaches(branch, cases[i].reach) || reaches(branch, -cases[i].reach - 4));
        assert_false(reaches(branch, 2));
    }
    SCOPED_ASSEMBLER struct assembler sum = {0}, store = {0}, pair = {0}, odd_pair = {0};
    asm_add(&sum, X0, X0, 1 << 24);
    asm_store(&store, at_reg(X0, -257), X1);
    asm_store_pair(&pair, at_reg(X0, 512), X1, X2, INDEX_OFFSET);
    asm_store_pair(&odd_pair, at_reg(X0, WORD / 2), X1, X2, INDEX_OFFSET);
    assert_true(sum.out_of_reach && store.out_of_reach && pair.out_of_reach);
    assert_true(odd_pair.out_of_reach);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(makes_any_constant),
        cmocka_unit_test(adds_any_amount_within_reach),
        cmocka_unit_test(calculates_and_keeps_the_flags),
        cmocka_unit_test(loads_at_any_displacement),
        cmocka_unit_test(stores_at_any_displacement),
        cmocka_unit_test(is_spelt_as_meant),
        cmocka_unit_test(knows_what_is_out_of_reach),
    };
    return cmocka_run_group_tests_name("assembler", tests, NULL, NULL);
}
