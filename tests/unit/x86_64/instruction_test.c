// Decoding, checked by example and against objdump.
#include "tests/unit/support/x86_64/listing.h"

#include <inttypes.h>

#define BYTES(literal) (const uint8_t *)(literal), sizeof(literal) - 1

enum { HERE = 0x10000 };

static void describes_each_form(void **state)
{
    (void)state;
    enum { PLAIN = 0, FILLER = 1, PINNED = 2 };
    static const struct {
        const char *name;
        const uint8_t *bytes;
        size_t length;
        enum flow_kind flow;
        unsigned traits;
        int distance; // of the target from the instruction's end; 0 if it has none
    } cases[] = {
        {"push", BYTES("\x55"), FLOW_NEXT, PLAIN, 0},
        {"movabs", BYTES("\x48\xb8\1\2\3\4\5\6\7\x08"), FLOW_NEXT, PLAIN, 0},
        {"load", BYTES("\x48\x8b\x05\x10\0\0\0"), FLOW_NEXT, PLAIN, 16},
        {"16-bit store", BYTES("\x66\xc7\x05\x10\0\0\0\1\2"), FLOW_NEXT, PLAIN, 16},
        {"load from eip", BYTES("\x67\x8b\x05\x10\0\0\0"), FLOW_NEXT, PINNED, 16},
        {"absolute load", BYTES("\x8b\x04\x25\x10\0\0\0"), FLOW_NEXT, PLAIN, 0},
        {"long nop", BYTES("\x66\x66\x2e\x0f\x1f\x84\0\0\0\0\0"), FLOW_NEXT, FILLER, 0},
        {"endbr64", BYTES("\xf3\x0f\x1e\xfa"), FLOW_NEXT, FILLER, 0},
        {"pause", BYTES("\xf3\x90"), FLOW_NEXT, PLAIN, 0},
        {"xchg with r8", BYTES("\x41\x90"), FLOW_NEXT, PLAIN, 0},
        {"rdssp", BYTES("\xf3\x48\x0f\x1e\xc8"), FLOW_NEXT, PLAIN, 0},
        {"rdpkru", BYTES("\x0f\x01\xee"), FLOW_NEXT, PLAIN, 0},
        {"vzeroupper", BYTES("\xc5\xf8\x77"), FLOW_NEXT, PLAIN, 0},
        {"kmovd", BYTES("\xc5\xfb\x93\xc0"), FLOW_NEXT, PLAIN, 0},
        {"vfmadd with rounding", BYTES("\x62\xf2\xf5\x78\xa8\xc2"), FLOW_NEXT, PLAIN, 0},
        {"vpcmpb", BYTES("\x62\xf3\x7d\x20\x3f\x05\x10\0\0\0\4"), FLOW_NEXT, PLAIN, 16},
        {"vprotd", BYTES("\x8f\xe8\x78\xc2\xc1\7"), FLOW_NEXT, PLAIN, 0},
        {"short jump", BYTES("\xeb\xf0"), FLOW_JUMP, PLAIN, -16},
        {"bnd jump", BYTES("\xf2\xe9\x10\0\0\0"), FLOW_JUMP, PLAIN, 16},
        {"near branch", BYTES("\x0f\x84\x10\0\0\0"), FLOW_BRANCH, PLAIN, 16},
        {"loop", BYTES("\xe2\xf0"), FLOW_BRANCH, PLAIN, -16},
        {"xbegin", BYTES("\xc7\xf8\x10\0\0\0"), FLOW_BRANCH, PINNED, 16},
        {"padded call", BYTES("\x66\x66\x48\xe8\x10\0\0\0"), FLOW_CALL, PLAIN, 16},
        {"relaxed call", BYTES("\x67\xe8\x10\0\0\0"), FLOW_CALL, PLAIN, 16},
        {"call through the GOT", BYTES("\xff\x15\x10\0\0\0"), FLOW_CALL_INDIRECT, PLAIN, 16},
        {"notrack jump", BYTES("\x3e\xff\xe0"), FLOW_JUMP_INDIRECT, PLAIN, 0},
        {"far jump", BYTES("\xff\x28"), FLOW_JUMP_INDIRECT, PINNED, 0},
        {"rep ret", BYTES("\xf3\xc3"), FLOW_RETURN, PLAIN, 0},
        {"ret and pop", BYTES("\xc2\x10\0"), FLOW_RETURN, PLAIN, 0},
        {"syscall", BYTES("\x0f\x05"), FLOW_NEXT, PINNED, 0},
        {"int3", BYTES("\xcc"), FLOW_NEXT, PINNED, 0},
        {"ud2", BYTES("\x0f\x0b"), FLOW_STOP, PINNED, 0},
        {"ud1", BYTES("\x67\x0f\xb9\x40\x16"), FLOW_STOP, PINNED, 0},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct instruction got;
        const size_t length = cases[i].length;
        const uint64_t target = cases[i].distance ? HERE + length + cases[i].distance : 0;
        if (!instruction_decode(cases[i].bytes, length, HERE, &got) || got.length != length ||
            got.flow != cases[i].flow || got.target != target ||
            (unsigned)(got.is_filler * FILLER | got.is_pinned * PINNED) != cases[i].traits)
            fail_msg("%s is decoded wrongly", cases[i].name);
        if (instruction_decode(cases[i].bytes, length - 1, HERE, &got))
            fail_msg("%s is decoded without its last byte", cases[i].name);
    }
}

static void refuses_to_guess(void **state)
{
    (void)state;
    static const uint8_t cases[][20] = {
        "\x06",                     // push es
        "\x66\xe9\1\2\3\4",         // a 16-bit jump
        "\x66\xc5\xf8\x77",         // VEX after a prefix
        "\x62\xf4\x7c\x08\x01\xc0", // a map that is not known
        "\x66\x66\x66\x66\x66\x66\x66\x66\x66\x66\x66\x66\x66\x66\x66\x90", // too long
    };
    struct instruction instruction;
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        if (instruction_decode(cases[i], sizeof cases[i], HERE, &instruction))
            fail_msg("case %zu is decoded", i);
}

static void reads_and_rebases_operands(void **state)
{
    (void)state;
    struct instruction jump;
    assert_true(instruction_decode(BYTES("\x64\x43\xff\x64\xec\xf8"), HERE, &jump));
    const struct operand operand = jump.operand;
    assert_true(operand.is_memory && operand.segment == SEGMENT_FS && operand.base == R12);
    assert_true(operand.index == R13 && operand.scale == 8 && operand.displacement == -8);
    assert_int_equal(instruction_rebase(&jump, 0x1000).operand.displacement, -8);

    assert_true(instruction_decode(BYTES("\xff\x25\x10\0\0\0"), HERE, &jump));
    const struct instruction moved = instruction_rebase(&jump, 0x1000);
    assert_int_equal(moved.address, HERE + 0x1000);
    assert_int_equal(moved.operand.base, RIP);
    assert_int_equal(moved.operand.displacement, HERE + 0x1016);
    assert_int_equal(moved.target, HERE + 0x1016);
}

static void agrees_with_objdump(void **state)
{
    enum { WAIT = 0x9b }; // objdump shows it as one with the x87 instruction after it
    SCOPED_TEXT struct text path = {0};
    SCOPED_VECTOR listing expected = {0};
    binary_list(binary_library(*state, &path), &expected);
    SCOPED_MODULE struct module *module = binary_open(path.bytes);
    struct decoder *decoder = decoder_create();
    vector_each(listed, &expected) {
        const uint8_t *bytes = module_bytes(module, listed->address, INSTRUCTION_MAX_LENGTH);
        struct instruction got;
        if (!bytes || bytes[0] == WAIT)
            continue;
        if (!decoder_decode(decoder, bytes, INSTRUCTION_MAX_LENGTH, listed->address, &got) ||
            got.length != listed->length || got.target != (listed->target | listed->operand) ||
            (got.relative_at != 0) != (listed->operand != 0))
            fail_msg("%s differs at %" PRIx64, path.bytes, listed->address);
    }
    decoder_destroy(decoder);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(describes_each_form),
        cmocka_unit_test(refuses_to_guess),
        cmocka_unit_test(reads_and_rebases_operands),
        cmocka_unit_test_prestate(agrees_with_objdump, "libc.so.6"),
        cmocka_unit_test_prestate(agrees_with_objdump, "libstdc++.so.6"),
        cmocka_unit_test_prestate(agrees_with_objdump, "libmvec.so.1"),
    };
    return cmocka_run_group_tests_name("instruction", tests, NULL, NULL);
}
