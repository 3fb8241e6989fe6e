// An instruction is run where it is, and then as it is relocated, beyond the reach of any literal.
// Both must leave the same registers.
#include "disasm/aarch64/relocate.h"
#include "tests/unit/support/aarch64/sandbox.h"

enum { ROUNDS = 1500, LENGTH = INSTRUCTION_MAX_LENGTH, HOME = 1 << 20, AWAY = 3 << 20 };

static struct instruction emit_original(struct assembler *as, uint32_t word)
{
    struct instruction instruction;
    assert_true(instruction_decode((const uint8_t *)&word, LENGTH, asm_here(as), &instruction));
    asm_word(as, word);
    return instruction;
}

static void expect_alike(struct assembler *home, struct assembler *away, struct registers before,
                         uint32_t word)
{
    sandbox_finish(home);
    sandbox_finish(away);
    const struct registers expected = sandbox_run(home, before), got = sandbox_run(away, before);
    if (memcmp(&expected, &got, sizeof got))
        fail_msg("%08x does something else when it is moved", word);
    asm_deinit(home);
    asm_deinit(away);
}

// Shows the vector register that a literal load names in two general ones.
static void emit_show_vector(struct assembler *as, uint32_t load)
{
    asm_word(as, 0x9e660000 | rd(load) << 5 | X0); // fmov x0, dN
    asm_word(as, 0x9eae0000 | rd(load) << 5 | X1); // fmov x1, vN.d[1]
    asm_word(as, 0x6f00e400 | rd(load));           // movi vN.2d, #0
}

static void addresses_and_literals_are_the_same(void **state)
{
    (void)state;
    // adr and adrp; loads of w, x, a signed w, s, d and q; and a prefetch.
    static const uint32_t kinds[] = {0x10000000, 0x70000000, 0x90000000, 0xf0000000,
                                     0x18000000, 0x58000000, 0x98000000, 0x1c000000,
                                     0x5c000000, 0x9c000000, 0xd8000000};
    uint64_t seed = 1, *words = (uint64_t *)sandbox_memory();
    for (size_t i = 0; i < (2 * (size_t)HOME + LARGEST_PAGE_SIZE) / sizeof *words; i++)
        words[i] = rig_random(&seed);
    for (size_t round = 0; round < ROUNDS; round++) {
        uint32_t word = kinds[round % COUNT_OF(kinds)] | (rig_random(&seed) & 0xffffff);
        const bool is_vector = is_literal_load(word) && moves_vector(word);
        if (is_vector) // the caller keeps values in v8 to v15
            word &= ~UINT32_C(8);
        struct assembler home = sandbox_begin(HOME), away = sandbox_begin(AWAY);
        const struct instruction instruction = emit_original(&home, word);
        relocate(&away, &instruction);
        if (is_vector) {
            emit_show_vector(&home, word);
            emit_show_vector(&away, word);
        }
        expect_alike(&home, &away, sandbox_random_registers(&seed), word);
    }
}

static void conditions_are_the_same(void **state)
{
    (void)state;
    for (uint64_t seed = 1, round = 0; round < ROUNDS; round++) {
        const uint32_t noise = (uint32_t)rig_random(&seed);
        const uint32_t kinds[] = {0x54000000 | noise % 14, 0x34000000 | (noise & 0x8100001f),
                                  0x36000000 | (noise & 0x81f8001f)};
        const uint32_t word = kinds[round % COUNT_OF(kinds)] | 2 << 5;
        struct assembler home = sandbox_begin(HOME), away = sandbox_begin(AWAY);
        const struct instruction branch = emit_original(&home, word);
        asm_add(&home, X0, X0, 1);
        const struct pending_jump not_taken = relocate_condition(&away, &branch);
        asm_jump(&away, branch.target);
        asm_land(&away, not_taken);
        asm_jump(&away, instruction_end(&branch));
        expect_alike(&home, &away, sandbox_random_registers(&seed), word);
    }
}

// The callee is the rest of the original code, which sees the return address.
static void calls_return_to_the_original(void **state)
{
    (void)state;
    for (uint64_t seed = 1, through = X0; through <= SP; through++) {
        const bool is_direct = through == SP;
        const uint32_t word = is_direct ? 0x94000002 : 0xd63f0000 | (uint32_t)through << 5;
        struct assembler home = sandbox_begin(HOME), away = sandbox_begin(AWAY);
        const struct instruction call = emit_original(&home, word);
        asm_word(&home, 0);
        struct registers before = sandbox_random_registers(&seed);
        before.general[through] = asm_here(&home);
        if (through == X30) // which a call may change
            asm_constant(&home, X17, 0);
        relocate(&away, &call);
        if (is_direct)
            asm_jump(&away, call.target);
        else
            relocate_call_jump(&away, &call);
        expect_alike(&home, &away, before, word);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(addresses_and_literals_are_the_same),
        cmocka_unit_test(conditions_are_the_same),
        cmocka_unit_test(calls_return_to_the_original),
    };
    return cmocka_run_group_tests_name("relocate", tests, NULL, NULL);
}
