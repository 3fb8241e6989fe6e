// Decoding, checked by example, against capstone, and against what the processor does.
#include "disasm/aarch64/liveness.h"
#include "tests/unit/support/aarch64/sandbox.h"

#include <capstone/capstone.h>

enum { HERE = 0x10000000, LENGTH = INSTRUCTION_MAX_LENGTH };

// The words that the GNU assembler makes of some lines, with a zero after them.
#define WORDS(lines)                                                                               \
    ({                                                                                             \
        const uint32_t *words_;                                                                    \
        __asm__("adr %0, 8f; b 9f; 8:" lines "; .inst 0; 9:" : "=r"(words_));                      \
        words_;                                                                                    \
    })

static struct instruction decode(uint32_t word)
{
    struct instruction instruction;
    assert_true(instruction_decode((const uint8_t *)&word, sizeof word, HERE, &instruction));
    return instruction;
}

static void describes_each_form(void **state)
{
    (void)state;
    enum { PLAIN = 0, FILLER = 1, PINNED = 2 };
    static const struct {
        const char *name;
        uint32_t word;
        enum flow_kind flow;
        unsigned traits;
        int distance; // of the target; 0 if it has none
        enum reg through;
    } cases[] = {
        {"nop", WORD_NOP, FLOW_NEXT, FILLER, 0, X0},
        {"bti c", 0xd503245f, FLOW_NEXT, FILLER, 0, X0},
        {"paciasp", WORD_PACIASP, FLOW_NEXT, PLAIN, 0, X0},
        {"adr", 0x30000040, FLOW_NEXT, PLAIN, 9, X0},
        {"adrp", 0xb0000000, FLOW_NEXT, PLAIN, 0, X0},
        {"literal load", 0x58ffffc1, FLOW_NEXT, PLAIN, -8, X0},
        {"b.al", 0x5400004e, FLOW_JUMP, PLAIN, 8, X0},
        {"bc.eq", 0x54000050, FLOW_BRANCH, PLAIN, 8, X0},
        {"br", 0xd61f0220, FLOW_JUMP_INDIRECT, PLAIN, 0, X17},
        {"braa", 0xd71f0a30, FLOW_JUMP_INDIRECT, PLAIN, 0, X17},
        {"blraaz", 0xd63f085f, FLOW_CALL_INDIRECT, PLAIN, 0, X2},
        {"ret x5", 0xd65f00a0, FLOW_RETURN, PLAIN, 0, X5},
        {"retaa", 0xd65f0bff, FLOW_RETURN, PLAIN, 0, X30},
        {"svc", WORD_SVC, FLOW_NEXT, PINNED, 0, X0},
        {"breakpoint", BREAKPOINT_CODE, FLOW_NEXT, PINNED, 0, X0},
        {"gcc's trap", 0xd4207d00, FLOW_STOP, PINNED, 0, X0},
        {"clang's trap", 0xd4200020, FLOW_STOP, PINNED, 0, X0},
        {"udf", 0, FLOW_STOP, PINNED, 0, X0},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const struct instruction got = decode(cases[i].word);
        const uint64_t target = cases[i].distance ? HERE + cases[i].distance : 0;
        if (got.flow != cases[i].flow || got.target != target ||
            got.operand.base != cases[i].through ||
            (unsigned)(got.is_filler * FILLER | got.is_pinned * PINNED) != cases[i].traits)
            fail_msg("%s is decoded wrongly", cases[i].name);
    }
    struct instruction none;
    assert_false(instruction_decode((const uint8_t *)&cases->word, LENGTH - 1, HERE, &none));
    assert_false(instruction_decode((const uint8_t *)&cases->word, LENGTH, HERE + 2, &none));
}

static enum flow_kind flow_by_name(const cs_insn *theirs)
{
    static const struct {
        const char *name;
        enum flow_kind flow;
    } flows[] = {{"b", FLOW_JUMP},      {"b.al", FLOW_JUMP},   {"b.nv", FLOW_JUMP},
                 {"cbz", FLOW_BRANCH},  {"cbnz", FLOW_BRANCH}, {"tbz", FLOW_BRANCH},
                 {"tbnz", FLOW_BRANCH}, {"bl", FLOW_CALL}};
    const __auto_type row = array_find(each, flows, strcmp(each->name, theirs->mnemonic) == 0);
    return row ? row->flow : string_starts_with(theirs->mnemonic, "b.") ? FLOW_BRANCH : FLOW_NEXT;
}

// capstone spells an address last, and it alone changes if the word is somewhere else.
static void finds_the_addresses_that_capstone_does(void **state)
{
    (void)state;
    csh capstone;
    assert_int_equal(cs_open(CS_ARCH_ARM64, CS_MODE_ARM, &capstone), CS_ERR_OK);
    cs_insn *here = cs_malloc(capstone), *there = cs_malloc(capstone);
    const uint64_t base = UINT64_C(1) << 40;
    size_t relative = 0;
    for (uint64_t seed = 1, round = 0; round < 30000; round++) {
        const uint32_t word = (uint32_t)rig_random(&seed), words[] = {word, word};
        const uint8_t *bytes = (const uint8_t *)words;
        size_t size = sizeof words;
        if (!cs_disasm_iter(capstone, &bytes, &size, &(uint64_t){base}, here) ||
            !cs_disasm_iter(capstone, &bytes, &size, &(uint64_t){2 * base}, there))
            continue;
        const bool moves = strcmp(here->op_str, there->op_str) != 0;
        const char *last = strrchr(here->op_str, ' ') ?: here->op_str;
        const uint64_t target = moves ? strtoull(last + strspn(last, " #"), NULL, 0) : 0;
        const enum flow_kind flow = decode(word).flow;
        relative += moves;
        if (encoding_target(word, base) != target ||
            (flow <= FLOW_CALL && flow != flow_by_name(here)))
            fail_msg("%08x is %s %s", word, here->mnemonic, here->op_str);
    }
    assert_true(relative > 3000);
    cs_free(here, 1);
    cs_free(there, 1);
    cs_close(&capstone);
}

// What the last of the words refers to, as a distance from their page; or -1.
static int64_t last_reference(const uint32_t *words)
{
    struct decoder *decoder = decoder_create();
    struct instruction last = {0};
    for (size_t i = 0; words[i]; i++)
        assert_true(
            decoder_decode(decoder, (const uint8_t *)&words[i], LENGTH, HERE + i * LENGTH, &last));
    decoder_destroy(decoder);
    return last.relative_at ? (int64_t)(last.target - HERE) : -1;
}

static void follows_a_page_for_as_long_as_its_register_has_it(void **state)
{
    (void)state;
#define AFTER_PAGE(lines) last_reference(WORDS(".inst 0xb0000001;" lines)) // the next page, in x1
    assert_int_equal(AFTER_PAGE("add x0, x1, #5"), 0x1005);
    assert_int_equal(AFTER_PAGE("ldr q0, [x1, #32]"), 0x1020);
    assert_int_equal(AFTER_PAGE("str x1, [sp]; ldr d1, [sp]; ldrh w0, [x1, #6]"), 0x1006);
    assert_int_equal(AFTER_PAGE("fadd d1, d2, d3; scvtf d1, x2; add x0, x1, #5"), 0x1005);
    assert_int_equal(AFTER_PAGE("cbz x2, .+64; add x0, x1, #5"), 0x1005);
    assert_int_equal(AFTER_PAGE("b .+64; add x0, x1, #5"), -1);
    assert_int_equal(AFTER_PAGE("bl .+64; add x0, x1, #5"), -1);
    assert_int_equal(AFTER_PAGE("ldrsw x1, [x1]; add x0, x1, #5"), -1);
    assert_int_equal(AFTER_PAGE("ldp x2, x1, [sp]; add x0, x1, #5"), -1);
    assert_int_equal(AFTER_PAGE("ldr x1, .+64; add x0, x1, #5"), -1);
    assert_int_equal(AFTER_PAGE("mrs x1, tpidr_el0; add x0, x1, #5"), -1);
    assert_int_equal(AFTER_PAGE("fmov x1, d0; add x0, x1, #5"), -1);
    assert_int_equal(AFTER_PAGE("umov w1, v0.b[0]; add x0, x1, #5"), -1);
    assert_int_equal(AFTER_PAGE(".inst 0xf8228061; add x0, x1, #5"), -1); // swp x2, x1, [x3]
}

static void takes_the_branches_that_the_processor_does(void **state)
{
    (void)state;
    for (uint64_t seed = 1, round = 0; round < 3000; round++) {
        const uint32_t noise = (uint32_t)rig_random(&seed);
        const uint32_t kinds[] = {0x54000000 | noise % 14, 0x34000000 | (noise & 0x8100001f),
                                  0x36000000 | (noise & 0x81f8001f)};
        const uint32_t word = kinds[round % COUNT_OF(kinds)] | 2 << 5;
        struct registers before = sandbox_random_registers(&seed);
        SCOPED_ASSEMBLER struct assembler as = sandbox_begin(0);
        asm_word(&as, word);
        asm_add(&as, X0, X0, 1);
        sandbox_finish(&as);
        const bool is_taken = sandbox_run(&as, before).general[X0] == before.general[X0];
        const struct instruction branch = decode(word);
        if (instruction_take_branch(&branch, &before) != is_taken)
            fail_msg("%08x is %s", word, is_taken ? "taken" : "not taken");
    }
}

// Only classes that no later version of the architecture has added to, since capstone may know more
// than the processor does. None uses the stack pointer, and memory is at a constant offset from x1.
static bool is_tame(uint32_t word)
{
    const bool selects = (word & 0x1fc00000) == 0x1a800000 || (word & 0x1fe00000) == 0x1a400000;
    const bool multiplies = (word & 0x7fe00000) == 0x1b000000,
               extracts = (word & 0x1f800000) == 0x13800000;
    if (is_load_or_store(word))
        return !moves_vector(word) && rd(word) != X1 && ra(word) != X1 && ra(word) != rd(word) &&
               (is_pair(word)
                    ? !field(word, 30, 1)
                    : has_unsigned_offset(word) || (is_single(word) && !field(word, 21, 1)));
    return rd(word) != SP && rn(word) != SP &&
           (is_add_immediate(word) || is_logical_immediate(word) || is_move_wide(word) ||
            is_bitfield(word) || (word & 0x1e000000) == 0x0a000000 || selects || multiplies ||
            extracts);
}

static uint32_t random_instruction(csh capstone, uint64_t *seed)
{
    for (;;) {
        uint32_t word = (uint32_t)rig_random(seed);
        cs_insn *known;
        if (is_load_or_store(word))
            word = (word & ~(UINT32_C(31) << 5)) | X1 << 5;
        if (is_tame(word) &&
            cs_disasm(capstone, (const uint8_t *)&word, sizeof word, HERE, 1, &known)) {
            cs_free(known, 1);
            return word;
        }
    }
}

// Code that goes back to a program destroys a register that it believes dead. So changing those
// that are not read must change nothing else, and nothing at all for those that are replaced.
static void knows_which_registers_matter(void **state)
{
    (void)state;
    enum { REACH = 512, SIZE = 40 << 10 };
    static _Alignas(16) uint8_t memory[2][SIZE];
    csh capstone;
    assert_int_equal(cs_open(CS_ARCH_ARM64, CS_MODE_ARM, &capstone), CS_ERR_OK);
    for (uint64_t seed = 1, round = 0; round < 3000; round++) {
        const uint32_t word = random_instruction(capstone, &seed);
        const struct register_use use = encoding_register_use(word);
        struct registers before[2] = {sandbox_random_registers(&seed)}, after[2];
        before[0].general[X1] = (uintptr_t)memory[0] + REACH;
        before[1] = before[0];
        for (unsigned reg = X0; reg < SP; reg++)
            before[1].general[reg] ^= use.reads >> reg & 1 ? 0 : UINT64_MAX;
        SCOPED_ASSEMBLER struct assembler as = sandbox_begin(0);
        asm_word(&as, word);
        sandbox_finish(&as);
        after[0] = sandbox_run(&as, before[0]);
        if (is_load_or_store(word))
            memcpy(memory[1], memory[0], SIZE);
        after[1] = sandbox_run(&as, before[1]);
        bool agrees = after[0].flags == after[1].flags &&
                      (!is_load_or_store(word) || !memcmp(memory[0], memory[1], SIZE));
        for (unsigned reg = X0; reg < SP; reg++) {
            const bool is_kept = after[0].general[reg] == before[0].general[reg] &&
                                 after[1].general[reg] == before[1].general[reg];
            agrees &= after[0].general[reg] == after[1].general[reg] ||
                      (is_kept && !(use.replaces >> reg & 1));
        }
        if (!agrees)
            fail_msg("%08x does more than read %08x and replace %08x", word, use.reads,
                     use.replaces);
    }
    cs_close(&capstone);
}

static const uint8_t *own_bytes(void *context, uint64_t address, size_t size)
{
    (void)context, (void)size;
    return (const uint8_t *)address;
}

static void finds_registers_that_every_path_replaces(void **state)
{
    (void)state;
    const uint32_t veneers = 1 << X16 | 1 << X17;
#define DEAD(lines) liveness_dead_registers(own_bytes, NULL, (uintptr_t)WORDS(lines))
    assert_int_equal(DEAD("mov x3, #1; add x4, x4, x3; br x9"), 1 << X3);
    assert_int_equal(DEAD("movk x3, #1; bfi x4, x5, #1, #2; br x9"), 0);
    assert_int_equal(DEAD("ret"), veneers);
    assert_int_equal(DEAD("blr x16"), 1 << X17);
    assert_int_equal(DEAD("cbz x0, 1f; mov x1, #1; mov x2, #1; br x9; 1: mov x2, x1; br x9"),
                     1 << X2);
    assert_int_equal(DEAD("1: ldr x1, [x0], #8; cbnz x1, 1b; mov x2, #0; br x9"),
                     1 << X1 | 1 << X2);
    assert_int_equal(DEAD("svc #0; mov x5, #0; mov x9, #0; br x9"), 1 << X9);
    assert_int_equal(DEAD("1: b 1b"), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(describes_each_form),
        cmocka_unit_test(finds_the_addresses_that_capstone_does),
        cmocka_unit_test(follows_a_page_for_as_long_as_its_register_has_it),
        cmocka_unit_test(takes_the_branches_that_the_processor_does),
        cmocka_unit_test(knows_which_registers_matter),
        cmocka_unit_test(finds_registers_that_every_path_replaces),
    };
    return cmocka_run_group_tests_name("instruction", tests, NULL, NULL);
}
