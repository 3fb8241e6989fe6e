// Moved instructions: the bytes for each form, and what they do when they run.
#include "disasm/x86_64/relocate.h"
#include "tests/unit/support/binaries.h"

#include <string.h>
#include <sys/mman.h>

#define BYTES(literal) (const uint8_t *)(literal), sizeof(literal) - 1
#define SCOPED_ASSEMBLER SCOPED(asm_deinit)
#define FAR UINT64_C(0x7f0000000000)
// Stores the return address 0x100NN in the slot at the top of the stack.
#define STORE_RETURN(low) "\xc7\x04\x24" low "\x00\x01\x00\xc7\x44\x24\x04\0\0\0\0"
#define KEEP_TARGET "\xff\x34\x24\x48\x8d\x64\x24\x08"
#define JUMP_TO_TARGET "\xff\x64\x24\xf8"

enum { HERE = 0x10000, NEAR = HERE + 0x1000, PAGE = 4096 };

static struct instruction decode(const uint8_t *bytes, size_t length, uint64_t address)
{
    struct instruction instruction;
    assert_true(instruction_decode(bytes, length, address, &instruction));
    return instruction;
}

static void expect_bytes(const char *name, const struct assembler *as, const uint8_t *bytes,
                         size_t size)
{
    if (as->out_of_reach || as->bytes.count != size || memcmp(as->bytes.items, bytes, size) != 0)
        fail_msg("%s is relocated wrongly", name);
}

static void moves_each_form(void **state)
{
    (void)state;
    static const struct {
        const char *name;
        uint64_t origin;
        const uint8_t *original;
        size_t original_size;
        const uint8_t *moved;
        size_t moved_size;
    } cases[] = {
        {"plain", NEAR, BYTES("\x48\x89\xe5"), BYTES("\x48\x89\xe5")},
        {"return", FAR, BYTES("\xc2\x10\0"), BYTES("\xc2\x10\0")},
        {"load", NEAR, BYTES("\x8b\x05\x10\x20\0\0"), BYTES("\x8b\x05\x10\x10\0\0")},
        {"operand before an immediate", NEAR, BYTES("\x66\x81\x05\x10\x20\0\0\3\4"),
         BYTES("\x66\x81\x05\x10\x10\0\0\3\4")},
        {"EVEX operand", NEAR, BYTES("\x62\xf1\x7c\x48\x10\x05\x10\x20\0\0"),
         BYTES("\x62\xf1\x7c\x48\x10\x05\x10\x10\0\0")},
        {"short jump", NEAR, BYTES("\xeb\x13"), BYTES("\xe9\x10\xf0\xff\xff")},
        {"far jump", FAR, BYTES("\xeb\x13"), BYTES("\xff\x25\2\0\0\0\xcc\xcc\x15\0\1\0\0\0\0\0")},
        {"short branch", NEAR, BYTES("\x74\x14"), BYTES("\x0f\x84\x10\xf0\xff\xff")},
        {"hinted branch", NEAR, BYTES("\x3e\x0f\x8c\x0f\0\0\0"), BYTES("\x0f\x8c\x10\xf0\xff\xff")},
        {"far branch", FAR, BYTES("\x74\x14"),
         BYTES("\x0f\x85\x12\0\0\0\xff\x25\4\0\0\0\xcc\xcc\xcc\xcc\x16\0\1\0\0\0\0\0")},
        {"loop", NEAR, BYTES("\xe2\x1a"), BYTES("\xe2\x05\xe9\x05\0\0\0\xe9\x10\xf0\xff\xff")},
        {"jecxz", NEAR, BYTES("\x67\xe3\x1a"),
         BYTES("\x67\xe3\x05\xe9\x05\0\0\0\xe9\x10\xf0\xff\xff")},
        {"jump through a register", FAR, BYTES("\x3e\xff\xe0"), BYTES("\x3e\xff\xe0")},
        {"jump through the GOT", NEAR, BYTES("\xff\x25\x10\x20\0\0"),
         BYTES("\xff\x25\x10\x10\0\0")},
        {"call", NEAR, BYTES("\xe8\x20\0\0\0"),
         BYTES("\x50" STORE_RETURN("\x05") "\xe9\x10\xf0\xff\xff")},
        {"call through a register", NEAR, BYTES("\x41\xff\xd3"),
         BYTES("\x41\x53" KEEP_TARGET STORE_RETURN("\x03") JUMP_TO_TARGET)},
        {"call through the stack", NEAR, BYTES("\xff\x54\x24\x08"),
         BYTES("\xff\x74\x24\x08" KEEP_TARGET STORE_RETURN("\x04") JUMP_TO_TARGET)},
        {"call through the GOT", NEAR, BYTES("\xff\x15\x10\x20\0\0"),
         BYTES("\xff\x35\x10\x10\0\0" KEEP_TARGET STORE_RETURN("\x06") JUMP_TO_TARGET)},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        SCOPED_ASSEMBLER struct assembler as = {.origin = cases[i].origin};
        const struct instruction original = decode(cases[i].original, cases[i].original_size, HERE);
        relocate(&as, &original);
        expect_bytes(cases[i].name, &as, cases[i].moved, cases[i].moved_size);
    }
}

static void reports_an_operand_out_of_reach(void **state)
{
    (void)state;
    SCOPED_ASSEMBLER struct assembler as = {.origin = FAR};
    const struct instruction load = decode(BYTES("\x8b\x05\x10\0\0\0"), HERE);
    relocate(&as, &load);
    assert_true(as.out_of_reach);
}

static void addresses_through_an_unused_register(void **state)
{
    (void)state;
    static const struct {
        const char *name;
        enum reg spare;
        const uint8_t *original;
        size_t original_size;
        const uint8_t *moved;
        size_t moved_size;
    } cases[] = {
        {"load", RSI, BYTES("\x8b\x05\1\2\3\4"), BYTES("\x8b\x86\1\2\3\4")},
        {"load of rsi, with REX.B", RDI, BYTES("\x49\x8b\x35\1\2\3\4"),
         BYTES("\x48\x8b\xb7\1\2\3\4")},
        {"andn of rsi and rdi, with VEX.B", RBX, BYTES("\xc4\xc2\xc0\xf2\x35\1\2\3\4"),
         BYTES("\xc4\xe2\xc0\xf2\xb3\1\2\3\4")},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        SCOPED_ASSEMBLER struct assembler as = {.origin = FAR};
        const struct instruction original = decode(cases[i].original, cases[i].original_size, HERE);
        assert_int_equal(relocate_through_register(&as, &original), cases[i].spare);
        expect_bytes(cases[i].name, &as, cases[i].moved, cases[i].moved_size);
    }
}

static void counts_what_a_return_pops(void **state)
{
    (void)state;
    const struct instruction plain = decode(BYTES("\xf3\xc3"), HERE),
                             popping = decode(BYTES("\xc2\x08\x80"), HERE);
    assert_int_equal(relocate_return_extra(&plain), 0);
    assert_int_equal(relocate_return_extra(&popping), 0x8008);
}

typedef uint64_t routine(uint64_t flags, uint64_t count);

// The routine is prologue, instruction, epilogue. Its twin runs the prologue and a moved
// instruction on another page, and then jumps to the same epilogue.
struct twins {
    uint8_t *pages;
    routine *original, *moved;
    struct instruction instruction;
};

static struct twins make_twins(const uint8_t *code, size_t size, size_t prologue)
{
    uint8_t *pages =
        mmap(NULL, 2 * PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    assert_true(pages != MAP_FAILED);
    // Sanitizers read the bytes before a function, so neither starts its mapping.
    uint8_t *original = memcpy(pages + 16, code, size);
    const struct instruction instruction =
        decode(code + prologue, size - prologue, (uint64_t)original + prologue);
    SCOPED_ASSEMBLER struct assembler as = {.origin = (uint64_t)pages + PAGE};
    asm_bytes(&as, code, prologue);
    relocate(&as, &instruction);
    asm_jump(&as, instruction_end(&instruction));
    memcpy(pages + PAGE, as.bytes.items, as.bytes.count);
    assert_int_equal(mprotect(pages, 2 * PAGE, PROT_READ | PROT_EXEC), 0);
    return (struct twins){pages, (routine *)original, (routine *)(pages + PAGE), instruction};
}

static void check_branch(uint8_t prefix, uint8_t opcode)
{
    // Loads the flags and rcx, branches, and returns 2 * rcx + whether the branch was taken.
    const uint8_t code[] = {0x57, 0x9d, 0x48, 0x89, 0xf1, prefix, opcode, 5, 0x48, 0x8d,
                            0x04, 0x09, 0xc3, 0x48, 0x8d, 0x44,   0x09,   1, 0xc3};
    static const uint64_t counts[] = {0, 1, 2, UINT64_C(1) << 32, (UINT64_C(1) << 32) + 1};
    const struct twins twins = make_twins(code, sizeof code, 5);
    for (unsigned bits = 0; bits < 32; bits++) {
        const uint64_t flags = (bits & 1) | (bits & 2) << 1 | (bits & 12) << 4 | (bits & 16) << 7;
        for (size_t i = 0; i < COUNT_OF(counts); i++) {
            struct registers registers = {.general[RCX] = counts[i], .flags = flags};
            const bool taken = instruction_take_branch(&twins.instruction, &registers);
            const uint64_t expected = twins.original(flags, counts[i]);
            assert_int_equal(twins.moved(flags, counts[i]), expected);
            assert_int_equal(2 * registers.general[RCX] + taken, expected);
        }
    }
    munmap(twins.pages, 2 * PAGE);
}

static void branches_as_the_processor_does(void **state)
{
    (void)state;
    for (unsigned opcode = 0x70; opcode <= 0x7f; opcode++)
        check_branch(0x3e, opcode);
    for (unsigned opcode = 0xe0; opcode <= OPCODE_JRCXZ; opcode++) {
        check_branch(0x3e, opcode);
        check_branch(0x67, opcode);
    }
}

static void runs_like_the_original(void **state)
{
    (void)state;
#define GIVE_RETURN_ADDRESS "\x48\x8b\x04\x24\xc3"
    static const struct {
        size_t prologue;
        const uint8_t *code;
        size_t size;
    } cases[] = {
        {0, BYTES("\x48\x8b\x05\1\0\0\0\xc3"
                  "constant")},
        {0, BYTES("\x48\x8d\x05\0\0\0\0\xc3")},
        {0, BYTES("\xe8\1\0\0\0\xc3" GIVE_RETURN_ADDRESS)},
        // The callee's address arrives in rsi: directly, on the stack, and in the red zone.
        {0, BYTES("\xff\xd6\xc3" GIVE_RETURN_ADDRESS)},
        {1, BYTES("\x56\xff\x14\x24\x5e\xc3" GIVE_RETURN_ADDRESS)},
        {5, BYTES("\x48\x89\x74\x24\xf8\xff\x54\x24\xf8\xc3" GIVE_RETURN_ADDRESS)},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const struct twins twins = make_twins(cases[i].code, cases[i].size, cases[i].prologue);
        const uint64_t callee =
            (uint64_t)twins.original + cases[i].size - strlen(GIVE_RETURN_ADDRESS);
        assert_int_equal(twins.moved(0, callee), twins.original(0, callee));
        munmap(twins.pages, 2 * PAGE);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(moves_each_form),
        cmocka_unit_test(reports_an_operand_out_of_reach),
        cmocka_unit_test(addresses_through_an_unused_register),
        cmocka_unit_test(counts_what_a_return_pops),
        cmocka_unit_test(branches_as_the_processor_does),
        cmocka_unit_test(runs_like_the_original),
    };
    return cmocka_run_group_tests_name("relocate", tests, NULL, NULL);
}
